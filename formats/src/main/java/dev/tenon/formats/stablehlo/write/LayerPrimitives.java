package dev.tenon.formats.stablehlo.write;

import static java.util.Collections.nCopies;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Regions;
import dev.tenon.core.compose.WindowSlices;
import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.hlo.HloIndexing.DynamicSlice;
import dev.tenon.core.hlo.HloLinear.Convolution;
import dev.tenon.core.hlo.HloLinear.DotGeneral;
import dev.tenon.core.hlo.HloReductions.ReduceWindow;
import dev.tenon.core.hlo.Sliding;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.Layers.Conv;
import dev.tenon.core.nn.Layers.DepthwiseConv;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Layers.Pool;
import dev.tenon.core.nn.Layers.TransposedConv;
import dev.tenon.core.nn.Rearrangements.Reverse;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Window;
import dev.tenon.core.nn.Windowed;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Layers as convolutions, general products and reductions over windows. */
final class LayerPrimitives {
  static final List<Rule> RULES =
      List.of(
          Rule.of("conv", Conv.class, LayerPrimitives::conv),
          Rule.of("depthwise", DepthwiseConv.class, LayerPrimitives::depthwise),
          Rule.of("transposedConv", TransposedConv.class, LayerPrimitives::transposedConv),
          Rule.of("dense", FullyConnected.class, LayerPrimitives::dense),
          Rule.of("product", MatMul.class, LayerPrimitives::product),
          Rule.of("pool", Pool.class, LayerPrimitives::pool));

  private static final int MANY_TAPS = 64;

  private LayerPrimitives() {}

  private static Value conv(Conv op, RewriteSite site) {
    return convolve(
        site.builder(), op, op.filter(), op.bias(), Axes.range(0, op.filter().rank()), op.groups());
  }

  private static Value depthwise(DepthwiseConv op, RewriteSite site) {
    return convolve(
        site.builder(),
        op,
        op.filter(),
        op.bias(),
        List.of(3, 1, 2, 0),
        op.input().shape().size(3));
  }

  private static Value convolve(
      Builder b, Windowed op, Value filter, Value bias, List<Integer> filterAxes, long groups) {
    Padded padded = Padded.of(b, op, op.input(), 0);
    Window window = padded.window;
    if (isLongFilterOfOneSignal(op, filter)) return biased(b, filterByTaps(b, op, filter), bias);
    List<Integer> axes = Axes.range(0, filter.rank());
    Sliding sliding =
        new Sliding(
            window.strides(),
            window.before(),
            window.after(),
            nCopies(window.rank(), 1),
            window.dilations());
    return biased(
        b,
        b.emit(
            new Convolution(
                padded.input, filter, axes, filterAxes, axes, sliding, Limit.narrow(groups), 1)),
        bias);
  }

  /** One channel in and one out, along the last spatial axis alone, as in resampling audio. */
  private static boolean isLongFilterOfOneSignal(Windowed op, Value filter) {
    Shape x = op.input().shape();
    long taps = op.extents().size(-1);
    return taps >= MANY_TAPS
        && x.isStatic()
        && op.input().dtype() == DType.F32
        && filter.shape().product().is(taps)
        && x.count() == x.size(0) * x.size(-2)
        && !op.explicitWindow().slice(0, op.window().rank() - 1).hasExplicitPadding();
  }

  /**
   * Adds up shifted copies of the signal. XLA's convolution for the CPU has no matrix product to
   * make of such a filter, and is about six times slower. It also adds the taps in another order
   * than TensorFlow, which shows wherever a filter cancels nearly all of its input.
   */
  private static Value filterByTaps(Builder outer, Windowed op, Value filter) {
    Window window = op.explicitWindow();
    int stride = window.strides().getLast();
    Shape result = op.infer().shape();
    Value signal = outer.flatten(op.input(), 1);
    long length = signal.shape().size(1) + window.before().getLast() + window.after().getLast();
    long[] amounts = {
      0, 0, window.before().getLast(), window.after().getLast() + Math.floorMod(-length, stride)
    };
    // With the samples dealt out by their phase, each tap meets one unbroken run of them.
    Value phases =
        outer.moveAxis(
            outer.reshape(
                outer.pad(signal, amounts, 0),
                result.size(0),
                Math.ceilDiv(length, stride),
                stride),
            2,
            0);
    Value weights = outer.flatten(filter);
    Shape run = Shape.of(1, result.size(0), result.size(-2));
    Value sum =
        Regions.repeat(
                outer,
                outer.extent(weights, 0),
                List.of(outer.zeros(DType.F32, run)),
                (b, tap, sums) -> {
                  Value offset = b.mul(tap, window.dilations().getLast());
                  List<Value> start =
                      List.of(
                          b.binary(Binary.Kind.REMAINDER, offset, b.index(stride)),
                          b.index(0),
                          b.div(offset, b.index(stride)));
                  Value weight = b.emit(new DynamicSlice(weights, List.of(tap), Shape.of(1)));
                  return List.of(
                      b.add(
                          sums.getFirst(),
                          b.mul(b.emit(new DynamicSlice(phases, start, run)), weight)));
                })
            .getFirst();
    return outer.reshape(sum, result.sizes());
  }

  /**
   * An input with a window whose padding is spelled out. Padding that depends on an open size is
   * made real.
   */
  private record Padded(Value input, Window window) {
    static Padded of(Builder b, Windowed op, Value input, double fill) {
      Window window = op.window();
      if (!window.same() || window.isDecidedBy(Windowed.spatial(input)))
        return new Padded(input, op.explicitWindow());
      Value x = input;
      for (int axis = 0; axis < window.rank(); axis++) {
        List<Value> amounts =
            new WindowSlices(window, op.extents()).padding(b, b.extent(x, axis + 1), axis);
        x = b.pad(x, axis + 1, amounts.get(0), amounts.get(1), fill);
      }
      return new Padded(x, Window.of(window.strides(), window.dilations(), false));
    }
  }

  /** With open sizes it is left to the general decomposition. */
  private static @Nullable Value transposedConv(TransposedConv op, RewriteSite site) {
    Shape output = site.shape().slice(1, site.shape().rank() - 1);
    Shape input = Windowed.spatial(op.input());
    if (!output.isStatic() || !input.isStatic()) return null;
    Builder b = site.builder();
    Shape filter = Windowed.spatial(op.filter());
    Window window = op.window().explicit(output, filter);
    List<Integer> low = new ArrayList<>();
    List<Integer> high = new ArrayList<>();
    for (int axis = 0; axis < window.rank(); axis++) {
      int before = window.before().get(axis);
      low.add(Limit.narrow(window.span(axis, filter.size(axis)) - 1 - before));
      high.add(
          Limit.narrow(
              output.size(axis)
                  + before
                  - 1
                  - (input.size(axis) - 1) * window.strides().get(axis)));
    }
    List<Integer> axes = Axes.range(0, window.rank() + 2);
    Value mirrored = b.emit(new Reverse(op.filter(), Axes.range(1, window.rank() + 1)));
    Sliding sliding =
        new Sliding(nCopies(window.rank(), 1), low, high, window.strides(), window.dilations());
    return biased(
        b,
        b.emit(new Convolution(op.input(), mirrored, axes, axes, axes, sliding, 1, 1)),
        op.bias());
  }

  private static Value dense(FullyConnected op, RewriteSite site) {
    Builder b = site.builder();
    return biased(
        b,
        b.emit(
            new DotGeneral(
                op.input(),
                op.filter(),
                List.of(),
                List.of(),
                List.of(op.input().rank() - 1),
                List.of(1))),
        op.bias());
  }

  private static Value biased(Builder b, Value x, Value bias) {
    return bias.isAll(0) ? x : b.add(x, bias);
  }

  private static Value product(MatMul op, RewriteSite site) {
    Builder b = site.builder();
    Value lhs = op.lhs();
    Value rhs = op.rhs();
    List<Integer> batch = rhs.rank() == 2 ? List.of() : Axes.range(0, site.shape().rank() - 2);
    if (!batch.isEmpty()) {
      Value leading =
          b.shapeOf(
              b.broadcastTogether(
                      Stream.of(lhs, rhs)
                          .map(x -> b.broadcastTo(b.index(0), b.extents(x, 0, x.rank() - 2)))
                          .toList())
                  .getFirst());
      lhs =
          Primitives.spread(b, lhs, b.vector(leading, b.extents(lhs, lhs.rank() - 2, lhs.rank())));
      rhs =
          Primitives.spread(b, rhs, b.vector(leading, b.extents(rhs, rhs.rank() - 2, rhs.rank())));
    }
    return b.emit(
        new DotGeneral(
            lhs,
            rhs,
            batch,
            batch,
            List.of(lhs.rank() - (op.transposeLhs() ? 2 : 1)),
            List.of(rhs.rank() - (op.transposeRhs() ? 1 : 2))));
  }

  private static Value pool(Pool op, RewriteSite site) {
    Builder b = site.builder();
    if (op.kind() == Pool.Kind.MAX) return slide(b, op, op.input(), Reduce.Kind.MAX);
    Value x = b.cast(op.input(), Primitives.summed(op.input().dtype()));
    Value cells = b.like(x, (double) op.extents().count());
    if (op.window().same() || op.window().hasExplicitPadding()) {
      cells =
          slide(
              b,
              op,
              b.broadcastTo(
                  b.like(x, 1), b.vector(b.index(1), b.extents(x, 1, x.rank() - 1), b.index(1))),
              Reduce.Kind.SUM);
    }
    return b.cast(b.div(slide(b, op, x, Reduce.Kind.SUM), cells), op.input().dtype());
  }

  private static Value slide(Builder b, Pool op, Value x, Reduce.Kind kind) {
    Padded padded = Padded.of(b, op, x, kind.identity());
    Window window = padded.window;
    Sliding sliding =
        new Sliding(
            Axes.framed(window.strides(), 1),
            Axes.framed(window.before(), 0),
            Axes.framed(window.after(), 0),
            nCopies(x.rank(), 1),
            Axes.framed(window.dilations(), 1));
    Shape extents = Shape.of(1).concat(op.extents()).concat(Shape.of(1));
    return b.emitAll(
            new ReduceWindow(
                List.of(padded.input),
                List.of(b.like(x, kind.identity())),
                extents,
                sliding,
                Primitives.combining(b, kind.step(), x.dtype())))
        .getFirst();
  }
}
