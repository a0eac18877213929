package dev.tenon.formats.onnx.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.compose.WindowSlices;
import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Layout.Pad;
import dev.tenon.core.nn.Window;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.formats.onnx.graph.OnnxNode;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.BiFunction;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;

/**
 * The window that the attributes of a convolution or a pool describe, on a channels-last input.
 *
 * @param window has the padding that the node states
 * @param lower whether the odd cell of SAME padding goes first, which a window cannot say
 * @param overhang how far past that padding the last window may reach, with {@code ceil_mode}
 */
record OnnxWindow(Window window, Shape extents, boolean lower, List<Integer> overhang) {
  /** The values of {@code auto_pad}. */
  enum AutoPad {
    NOTSET,
    VALID,
    SAME_UPPER,
    SAME_LOWER;

    /** Some exporters write an empty string for the default. */
    static AutoPad of(OnnxNode node) {
      return node.text("auto_pad", "").isEmpty() ? NOTSET : node.choice("auto_pad", NOTSET);
    }

    boolean isSame() {
      return this == SAME_UPPER || this == SAME_LOWER;
    }
  }

  static OnnxWindow of(OnnxNode node, Value x, Shape extents) {
    int rank = extents.rank();
    Shape image = Check.rank(x, rank + 2).slice(1, rank + 1);
    AutoPad mode = AutoPad.of(node);
    Window window = window(node, rank);
    List<Integer> none = Collections.nCopies(rank, 0);
    if (mode == AutoPad.SAME_LOWER && window.isDecidedBy(image)) {
      Window upper = window.explicit(image, extents);
      return new OnnxWindow(upper.padded(upper.after(), upper.before()), extents, false, none);
    }
    if (mode.isSame() || !node.flag("ceil_mode", false))
      return new OnnxWindow(window, extents, mode == AutoPad.SAME_LOWER, none);
    return new OnnxWindow(
        window,
        extents,
        false,
        IntStream.range(0, rank)
            .mapToObj(axis -> overhang(window, axis, image.dim(axis), extents.size(axis)))
            .toList());
  }

  /** The strides, dilations and padding. Both kinds of SAME padding come out as the IR's. */
  static Window window(OnnxNode node, int rank) {
    AutoPad mode = AutoPad.of(node);
    Window window =
        Window.of(list(node, "strides", rank, 1), list(node, "dilations", rank, 1), mode.isSame());
    if (mode != AutoPad.NOTSET) return window;
    List<Integer> pads = list(node, "pads", 2 * rank, 0);
    return window.padded(pads.subList(0, rank), pads.subList(rank, 2 * rank));
  }

  /** An attribute with a fixed number of entries, which are all alike if it is absent. */
  static List<Integer> list(OnnxNode node, String name, int length, int absent) {
    List<Integer> given = node.integers(name, List.of());
    if (given.isEmpty()) return Collections.nCopies(length, absent);
    Check.that(given.size() == length, "'%s' is %s, but needs %d entries", name, given, length);
    return given;
  }

  /** Rounding up adds one window at most, and none that would start after the input's end. */
  private static int overhang(Window window, int axis, Dim extent, long cells) {
    long stride = window.strides().get(axis);
    long span = window.span(axis, cells);
    long after = window.after().get(axis);
    long most = Math.clamp(span - 1 - after, 0, stride - 1);
    if (!extent.isStatic()) return (int) most;
    long needed = Math.floorMod(span - extent.size() - window.before().get(axis) - after, stride);
    return needed <= most ? (int) needed : 0;
  }

  /** Applies a layer for channels-last tensors to one whose channels are the second axis. */
  static Value channelsLast(Builder b, Value x, UnaryOperator<Value> layer) {
    Value y = layer.apply(b.moveAxis(x, 1, Check.leastRank(x, 2).rank() - 1));
    return b.moveAxis(y, y.rank() - 1, 1);
  }

  /** Builds a layer with all of the padding. The fill is for padding that no window can express. */
  <T> T slide(Builder b, Value x, double fill, BiFunction<Value, Window, T> layer) {
    if (lower) return layer.apply(padded(b, x, fill), unpadded());
    if (window.same()) return layer.apply(x, window);
    List<Integer> after =
        IntStream.range(0, window.rank())
            .mapToObj(axis -> Limit.narrow((long) window.after().get(axis) + overhang.get(axis)))
            .toList();
    return layer.apply(x, window.padded(window.before(), after));
  }

  /** The input with the padding that the node states. */
  Value padded(Builder b, Value x, double fill) {
    List<Value> amounts = new ArrayList<>(List.of(b.indices(0, 0)));
    for (int axis = 0; axis < window.rank(); axis++) {
      List<Value> sides = new WindowSlices(window, extents).padding(b, b.extent(x, axis + 1), axis);
      amounts.addAll(lower ? sides.reversed() : sides);
    }
    amounts.add(b.indices(0, 0));
    Value all = b.vector(amounts.toArray(Value[]::new));
    return all.isAll(0) ? x : b.emit(new Pad(x, b.reshape(all, x.rank(), 2), b.like(x, fill)));
  }

  /** The window for an input that is {@link #padded} already. */
  Window unpadded() {
    return window.padded(Collections.nCopies(window.rank(), 0), overhang);
  }
}
