package dev.tenon.core.compose;

import dev.tenon.core.build.Builder;
import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Indexing.StridedSlice;
import dev.tenon.core.nn.Window;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.Shape;
import java.util.List;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/** The cells of a sliding window as strided slices, for ops that no layer expresses. */
public record WindowSlices(Window window, Shape extents) {
  /**
   * The scalar amounts that the window pads a spatial axis of the given extent with: before, and
   * after.
   */
  public List<Value> padding(Builder b, Value extent, int axis) {
    if (!window.same())
      return List.of(b.index(window.before().get(axis)), b.index(window.after().get(axis)));
    int stride = window.strides().get(axis);
    Value rest = stride == 1 ? b.index(0) : b.floorMod(b.add(extent, -1), b.index(stride));
    Value total =
        b.max(b.sub(b.index(window.span(axis, extents.size(axis)) - 1), rest), b.index(0));
    Value before = b.floorDiv(total, b.index(2));
    return List.of(before, b.sub(total, before));
  }

  /** For each cell along one spatial axis, the elements that it meets as the window slides. */
  public List<Value> along(Builder b, Value x, int axis, double fill) {
    List<Value> amounts = padding(b, b.extent(x, axis + 1), axis);
    Value padded = b.pad(x, axis + 1, amounts.get(0), amounts.get(1), fill);
    int rank = x.rank();
    int all = (1 << rank) - 1;
    int others = all & ~(1 << (axis + 1));
    long cells = extents.size(axis);
    Limit.OPERATORS.check(extents.count(), "a window as slices");
    long dilation = window.dilations().get(axis);
    IntFunction<Value> tap =
        cell ->
            b.emit(
                new StridedSlice(
                    padded,
                    b.perAxis(rank, axis + 1, b.index(cell * dilation), 0),
                    b.perAxis(rank, axis + 1, b.index((cell + 1 - cells) * dilation), 0),
                    b.perAxis(rank, axis + 1, b.index(window.strides().get(axis)), 1),
                    others,
                    cell == cells - 1 ? all : others,
                    0));
    return IntStream.range(0, Limit.narrow(cells)).mapToObj(tap).toList();
  }

  /** The same for every cell of the window, in row-major order. */
  public List<Value> all(Builder b, Value x, double fill) {
    List<Value> taps = List.of(x);
    for (int axis : Axes.range(0, window.rank())) {
      taps = taps.stream().flatMap(each -> along(b, each, axis, fill).stream()).toList();
    }
    return taps;
  }
}
