package dev.tenon.core.nn;

import dev.tenon.core.collect.Lists;
import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.ir.Check;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.BiFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * How a filter or pool slides over the spatial axes.
 *
 * @param same pad so that each output extent is {@code ceil(input / stride)}, with the odd cell
 *     after; {@code before} and {@code after} are then zero
 */
public record Window(
    List<Integer> strides,
    List<Integer> dilations,
    List<Integer> before,
    List<Integer> after,
    boolean same) {

  public Window {
    int rank = strides.size();
    Check.that(
        dilations.size() == rank && before.size() == rank && after.size() == rank,
        "the strides, dilations and padding differ in length");
    Check.that(
        Stream.concat(strides.stream(), dilations.stream()).allMatch(step -> step > 0),
        "the strides %s and dilations %s must be positive",
        strides,
        dilations);
    Check.that(
        Stream.concat(before.stream(), after.stream()).allMatch(pad -> same ? pad == 0 : pad >= 0),
        "the padding %s and %s is negative, or given with SAME",
        before,
        after);
  }

  /** TensorFlow's SAME or VALID padding. */
  public static Window of(List<Integer> strides, List<Integer> dilations, boolean same) {
    List<Integer> none = Collections.nCopies(strides.size(), 0);
    return new Window(strides, dilations, none, none, same);
  }

  public Window padded(List<Integer> newBefore, List<Integer> newAfter) {
    return new Window(strides, dilations, newBefore, newAfter, false);
  }

  public int rank() {
    return strides.size();
  }

  public boolean isDilated() {
    return dilations.stream().anyMatch(step -> step != 1);
  }

  public boolean hasExplicitPadding() {
    return Stream.concat(before.stream(), after.stream()).anyMatch(pad -> pad != 0);
  }

  /** The extent that a dilated filter covers. */
  public long span(int axis, long filter) {
    return (Limit.narrow(filter) - 1L) * dilations.get(axis) + 1;
  }

  /** The output's spatial extents, given the input's and the filter's. */
  public Shape output(Shape input, Shape filter) {
    return Shape.generate(rank(), axis -> output(axis, input.dim(axis), filter.size(axis)));
  }

  private Dim output(int axis, Dim input, long filter) {
    Check.that(filter > 0, "the window is empty");
    long stride = strides.get(axis);
    long growth = same ? 0 : (long) before.get(axis) + after.get(axis) - span(axis, filter) + 1;
    if (stride == 1 && growth == 0) return input;
    Check.that(
        !input.isStatic() || input.size() + growth > -stride,
        "a window of %d does not fit an extent of %s",
        span(axis, filter),
        input);
    return input.plus(growth).ceilDiv(stride);
  }

  /** This window with SAME worked out for the input's spatial extents. */
  public Window explicit(Shape input, Shape filter) {
    if (!same) return this;
    List<Integer> low = new ArrayList<>();
    List<Integer> high = new ArrayList<>();
    for (int axis = 0; axis < rank(); axis++) {
      long stride = strides.get(axis);
      long rest = stride == 1 ? 1 : Math.floorMod(input.size(axis) - 1, stride) + 1;
      int total = Limit.narrow(Math.max(0, span(axis, filter.size(axis)) - rest));
      low.add(total / 2);
      high.add(total - total / 2);
    }
    return padded(low, high);
  }

  /** Whether {@link #explicit} can be worked out: with a stride, SAME depends on the extent. */
  public boolean isDecidedBy(Shape input) {
    return IntStream.range(0, rank()).allMatch(i -> strides.get(i) == 1 || input.dim(i).isStatic());
  }

  /** The window of a run of its axes. */
  public Window slice(int from, int to) {
    return new Window(
        strides.subList(from, to),
        dilations.subList(from, to),
        before.subList(from, to),
        after.subList(from, to),
        same);
  }

  /** This window with one more axis, along which it neither skips nor pads. */
  public Window withUnitAxis(int axis) {
    BiFunction<List<Integer>, Integer, List<Integer>> insert =
        (list, entry) ->
            Lists.concat(
                list.subList(0, axis), Lists.concat(List.of(entry), list.subList(axis, rank())));
    return new Window(
        insert.apply(strides, 1),
        insert.apply(dilations, 1),
        insert.apply(before, 0),
        insert.apply(after, 0),
        same);
  }
}
