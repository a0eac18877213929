package dev.tenon.core.nn;

import dev.tenon.core.ir.AxisMap;
import dev.tenon.core.ir.AxisMap.Setting;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Mnemonic;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.TensorType;
import java.util.List;
import java.util.function.IntUnaryOperator;
import java.util.function.LongUnaryOperator;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Ops that pick elements by position. A position out of range is an error unless stated. */
public final class Indexing {
  private Indexing() {}

  /** A box with a corner and a size. A size of -1 reaches to the end. */
  @Mnemonic("nn.slice")
  public record Slice(Value input, Value begin, Value size)
      implements Op.Single, Op.Moves, Op.Permutable {
    @Override
    public TensorType infer() {
      List<Dim> from = Check.integers(begin, input.rank());
      List<Dim> sizes = Check.integers(size, input.rank());
      return input
          .type()
          .with(
              Shape.generate(
                  input.rank(),
                  axis -> {
                    Dim rest = input.dim(axis).plus(from.get(axis).times(-1));
                    Dim length = sizes.get(axis).is(-1) ? rest : sizes.get(axis);
                    Check.that(
                        !from.get(axis).isNegative()
                            && (!rest.isStatic()
                                || !length.isStatic()
                                || length.size() <= rest.size()),
                        "a slice of %s at %s does not fit %s",
                        sizes,
                        from,
                        input);
                    return length;
                  }));
    }

    @Override
    public AxisMap axisMap() {
      return AxisMap.keeping(input, Setting.PER_INPUT_AXIS, Setting.PER_INPUT_AXIS);
    }
  }

  /**
   * Python's slicing, with an entry for every axis: negative bounds count from the end, and bounds
   * are clamped. Bit {@code i} of a mask ignores that axis' begin, ignores its end, or takes the
   * single position {@code begin} and drops the axis.
   */
  @Mnemonic("nn.strided_slice")
  public record StridedSlice(
      Value input, Value begin, Value end, Value strides, int beginMask, int endMask, int dropMask)
      implements Op.Single, Op.Moves, Op.Permutable {

    /** What is taken along one axis. */
    public record Span(Dim first, Dim stride, Dim length) {}

    @Override
    public TensorType infer() {
      Shape lengths = new Shape(spans().stream().map(Span::length).toList());
      return input
          .type()
          .with(
              lengths.without(
                  IntStream.range(0, input.rank()).filter(this::drops).boxed().toList()));
    }

    public boolean drops(int axis) {
      return has(dropMask, axis);
    }

    public List<Span> spans() {
      List<Dim> from = Check.integers(begin, input.rank());
      List<Dim> to = Check.integers(end, input.rank());
      List<Dim> steps = Check.integers(strides, input.rank());
      return IntStream.range(0, input.rank())
          .mapToObj(i -> span(i, from.get(i), to.get(i), steps.get(i)))
          .toList();
    }

    private Span span(int axis, Dim from, Dim to, Dim stride) {
      Check.that(!stride.is(0), "a stride is 0");
      Dim extent = input.dim(axis);
      if (drops(axis)) {
        if (!from.isStatic() || !extent.isStatic()) return new Span(Dim.UNKNOWN, Dim.ONE, Dim.ONE);
        long n = extent.size();
        Check.that(
            from.size() >= -n && from.size() < n, "index %s is out of range for %s", from, input);
        return new Span(Dim.of(Math.floorMod(from.size(), n)), Dim.ONE, Dim.ONE);
      }
      boolean noBegin = has(beginMask, axis);
      boolean noEnd = has(endMask, axis);
      if (stride.is(1) && (noBegin || from.is(0)) && (noEnd || to.surelyEquals(extent))) {
        return new Span(Dim.of(0), stride, extent);
      }
      if (!extent.isStatic()
          || !stride.isStatic()
          || !(noBegin || from.isStatic())
          || !(noEnd || to.isStatic())) {
        if (stride.isStatic() && stride.size() > 0) {
          Dim first = noBegin ? Dim.ZERO : clamped(from, extent);
          Dim length = (noEnd ? extent : clamped(to, extent)).minus(first).max(Dim.ZERO);
          return new Span(Dim.UNKNOWN, stride, length.ceilDiv(stride.size()));
        }
        return new Span(
            Dim.UNKNOWN, stride, stride.is(-1) && noBegin && noEnd ? extent : Dim.UNKNOWN);
      }
      long n = extent.size();
      long step = stride.size();
      long low = step > 0 ? 0 : -1;
      long high = low + n;
      LongUnaryOperator bound = at -> Math.clamp(at < 0 ? at + n : at, low, high);
      long first = noBegin ? (step > 0 ? low : high) : bound.applyAsLong(from.size());
      long last = noEnd ? (step > 0 ? high : low) : bound.applyAsLong(to.size());
      return new Span(Dim.of(first), stride, Dim.of(Math.max(0, Math.ceilDiv(last - first, step))));
    }

    /** A bound as a position from the front, if it is known which end it counts from. */
    private static Dim clamped(Dim bound, Dim extent) {
      // No extent reaches the largest i32, which stands for "to the end".
      if (bound.surelyAtLeast(Integer.MAX_VALUE)) return extent;
      if (bound.surelyAtLeast(0)) return bound.min(extent);
      return bound.surelyAtMost(Dim.of(-1)) ? bound.plus(extent).max(Dim.ZERO) : Dim.UNKNOWN;
    }

    private static boolean has(int mask, int axis) {
      return (mask >> axis & 1) != 0;
    }

    @Override
    public AxisMap axisMap() {
      Setting rows = Setting.PER_INPUT_AXIS;
      return AxisMap.dropping(
          input,
          Axes.range(0, input.rank()).stream().filter(this::drops).toList(),
          rows,
          rows,
          rows);
    }

    @Override
    public Op renumbered(IntUnaryOperator from, IntUnaryOperator to) {
      return new StridedSlice(
          input,
          begin,
          end,
          strides,
          moved(beginMask, from),
          moved(endMask, from),
          moved(dropMask, from));
    }

    private int moved(int mask, IntUnaryOperator position) {
      return IntStream.range(0, input.rank())
          .filter(axis -> has(mask, axis))
          .map(axis -> 1 << position.applyAsInt(axis))
          .sum();
    }
  }

  /** Picks along one axis. The first {@code batchAxes} of both operands go together. */
  @Mnemonic("nn.gather")
  public record Gather(Value input, Value indices, int axis, int batchAxes)
      implements Op.Single, Op.Moves, Op.Permutable {
    @Override
    public TensorType infer() {
      Check.axes(List.of(axis), input.rank());
      Check.type(DType::isInteger, indices);
      Check.that(
          batchAxes >= 0
              && batchAxes <= Math.min(axis, indices.rank())
              && input.shape().slice(0, batchAxes).mayEqual(indices.shape().slice(0, batchAxes)),
          "%s and %s do not share %d batch axes",
          input,
          indices,
          batchAxes);
      Shape x = input.shape();
      return input
          .type()
          .with(x.slice(0, axis).concat(indices.shape().from(batchAxes)).concat(x.from(axis + 1)));
    }

    @Override
    public @Nullable AxisMap axisMap() {
      if (batchAxes > 0 || indices.rank() > 1) return null;
      return AxisMap.dropping(
          input, indices.rank() == 0 ? List.of(axis) : List.of(), Setting.FIXED);
    }

    @Override
    public Op renumbered(IntUnaryOperator from, IntUnaryOperator to) {
      return new Gather(input, indices, from.applyAsInt(axis), 0);
    }
  }

  /**
   * Inserts an axis that is {@code on} at each index. An index out of range gives all {@code off}.
   */
  @Mnemonic("nn.one_hot")
  public record OneHot(Value indices, Value depth, Value on, Value off, int axis)
      implements Op.Single {
    @Override
    public TensorType infer() {
      Check.type(DType::isInteger, indices);
      Check.type(DType::isInteger, depth);
      List.of(depth, on, off).forEach(scalar -> Check.rank(scalar, 0));
      Check.axes(List.of(axis), indices.rank() + 1);
      return new TensorType(
          Check.alike(on, off), indices.shape().insert(axis, depth.contents().getFirst()));
    }
  }

  /** Picks slices. The last axis of the indices holds the leading coordinates of each. */
  @Mnemonic("nn.gather_nd")
  public record GatherNd(Value input, Value indices) implements Op.Single, Op.Moves {
    @Override
    public TensorType infer() {
      return input.type().with(slices(input.shape(), indices));
    }
  }

  /** The shape of all the slices of a tensor that rows of coordinates pick. */
  static Shape slices(Shape tensor, Value indices) {
    Check.type(DType::isInteger, indices);
    long depth = Check.leastRank(indices, 1).size(-1);
    Check.that(
        depth <= tensor.rank(), "%d coordinates are too many for the shape %s", depth, tensor);
    return indices.shape().slice(0, indices.rank() - 1).concat(tensor.from((int) depth));
  }
}
