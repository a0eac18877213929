package dev.tenon.core.decompose;

import dev.tenon.core.build.Builder;
import dev.tenon.core.collect.Lists;
import dev.tenon.core.compose.WindowSlices;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Indexing.Slice;
import dev.tenon.core.nn.Layers.Conv;
import dev.tenon.core.nn.Layers.Pool;
import dev.tenon.core.nn.Layers.TransposedConv;
import dev.tenon.core.nn.Rearrangements.Dilate;
import dev.tenon.core.nn.Rearrangements.Reverse;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Window;
import dev.tenon.core.nn.Windowed;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import java.util.Collections;
import java.util.List;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Convolutions and pools in terms of those with fewer axes or plainer windows. */
public final class WindowDecompositions {
  static final List<Rule> RULES =
      List.of(
          Rule.of("pool", Pool.class, WindowDecompositions::pool),
          Rule.of("convByPlanes", Conv.class, WindowDecompositions::convByPlanes),
          Rule.of("transposedConv", TransposedConv.class, WindowDecompositions::transposedConv));

  private WindowDecompositions() {}

  /** A pool is separable, even an average that leaves out the padding. */
  private static Value pool(Pool op, RewriteSite site) {
    Builder b = site.builder();
    Value x = op.input();
    Window window = op.window();
    int rank = window.rank();
    if (rank > 2) return poolByPlanes(op, b);
    WindowSlices taps = new WindowSlices(window, op.extents());
    if (op.kind() == Pool.Kind.MAX) return combine(b, taps, Reduce.Kind.MAX, x);
    Value ones =
        b.broadcastTo(b.like(x, 1), b.vector(b.index(1), b.extents(x, 1, rank + 1), b.index(1)));
    return b.div(combine(b, taps, Reduce.Kind.SUM, x), combine(b, taps, Reduce.Kind.SUM, ones));
  }

  /** A pool over all spatial axes but the first, and then one over that. */
  public static Value poolByPlanes(Pool op, Builder b) {
    Value x = op.input();
    Window window = op.window();
    int rank = window.rank();
    Value planes =
        b.emit(new Pool(op.kind(), planes(b, x), op.extents().from(1), window.slice(1, rank)));
    Value rows =
        b.reshapeTo(
            planes,
            b.extents(x, 0, 2),
            b.extent(planes, Axes.range(1, rank)),
            b.extent(x, rank + 1));
    Value pooled =
        b.emit(
            new Pool(
                op.kind(),
                rows,
                Shape.of(op.extents().dim(0), Dim.ONE),
                window.slice(0, 1).withUnitAxis(1)));
    return b.reshapeTo(pooled, b.extents(pooled, 0, 2), b.extents(planes, 1, rank + 1));
  }

  private static Value combine(Builder b, WindowSlices taps, Reduce.Kind kind, Value x) {
    for (int axis = 0; axis < taps.window().rank(); axis++) {
      x =
          taps.along(b, x, axis, kind.identity()).stream()
              .reduce((lhs, rhs) -> b.binary(kind.step(), lhs, rhs))
              .orElseThrow();
    }
    return x;
  }

  /** The sum, over the filter's first spatial axis, of convolutions over the others. */
  private static @Nullable Value convByPlanes(Conv op, RewriteSite site) {
    int rank = op.window().rank();
    if (rank < 3) return null;
    Builder b = site.builder();
    List<Value> taps = new WindowSlices(op.window(), op.extents()).along(b, op.input(), 0, 0);
    Value sum =
        IntStream.range(0, taps.size())
            .mapToObj(
                cell ->
                    b.emit(
                        new Conv(
                            planes(b, taps.get(cell)),
                            b.gather(op.filter(), b.index(cell), 1),
                            cell == 0 ? op.bias() : b.zeros(op.bias().dtype(), op.bias().shape()),
                            op.window().slice(1, rank))))
            .reduce(b::add)
            .orElseThrow();
    return b.reshapeTo(sum, b.extents(taps.getFirst(), 0, 2), b.extents(sum, 1, rank + 1));
  }

  /** Moves the first spatial axis into the batch. */
  private static Value planes(Builder b, Value x) {
    return b.reshapeTo(x, b.extent(x, List.of(0, 1)), b.extents(x, 2, x.rank()));
  }

  /**
   * Padding is cropped from an unpadded result. Without any, it is a convolution of the spread
   * input with the mirrored filter.
   */
  private static Value transposedConv(TransposedConv op, RewriteSite site) {
    Builder b = site.builder();
    Window window = op.window();
    Value shape = b.cast(op.outputShape(), DType.I32);
    WindowSlices taps = new WindowSlices(window, Windowed.spatial(op.filter()));
    IntFunction<Value> extent = axis -> b.gather(shape, b.index(axis + 1), 0);
    if (window.same() || window.hasExplicitPadding()) {
      IntFunction<Value> side =
          which ->
              b.vector(
                  b.index(0),
                  b.vector(
                      IntStream.range(0, window.rank())
                          .mapToObj(axis -> taps.padding(b, extent.apply(axis), axis).get(which))
                          .toArray(Value[]::new)),
                  b.index(0));
      Value total = b.add(side.apply(0), side.apply(1));
      Value whole =
          b.emit(
              new TransposedConv(
                  op.input(),
                  op.filter(),
                  op.bias(),
                  b.add(shape, total),
                  Window.of(window.strides(), window.dilations(), false)));
      return total.isAll(0) ? whole : b.emit(new Slice(whole, side.apply(0), shape));
    }
    List<Integer> steps = Lists.concat(List.of(1), Lists.concat(window.strides(), List.of(1)));
    Value x =
        Collections.max(steps) == 1
            ? op.input()
            : b.emit(new Dilate(op.input(), b.like(op.input(), 0), steps));
    for (int axis = 0; axis < window.rank(); axis++) {
      Value before = b.index(window.span(axis, taps.extents().size(axis)) - 1);
      x = b.pad(x, axis + 1, before, b.sub(extent.apply(axis), b.extent(x, axis + 1)), 0);
    }
    Value mirrored = b.emit(new Reverse(op.filter(), Axes.range(1, window.rank() + 1)));
    return b.emit(
        new Conv(
            x,
            mirrored,
            op.bias(),
            Window.of(Collections.nCopies(window.rank(), 1), window.dilations(), false)));
  }
}
