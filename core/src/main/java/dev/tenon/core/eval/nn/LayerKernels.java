package dev.tenon.core.eval.nn;

import dev.tenon.core.eval.kernel.Evaluates;
import dev.tenon.core.nn.Layers.Conv;
import dev.tenon.core.nn.Layers.DepthwiseConv;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Layers.Pool;
import dev.tenon.core.nn.Layers.TransposedConv;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Weighted;
import dev.tenon.core.nn.Window;
import dev.tenon.core.nn.Windowed;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Strides;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;
import dev.tenon.core.tensor.TensorType;
import java.util.ArrayList;
import java.util.List;
import java.util.function.LongFunction;
import java.util.stream.LongStream;

/** Reference kernels of convolutions, matrix products and pooling. */
final class LayerKernels {
  private LayerKernels() {}

  /** A cell of a window that lies on the input: the row-major numbers of the pixel and the cell. */
  private record Tap(long pixel, long cell) {}

  @Evaluates
  static Tensor conv(Conv op, TensorType type) {
    long depth = op.filter().shape().size(-1);
    long channels = op.input().shape().size(-1);
    long perGroup = type.shape().size(-1) / op.groups();
    long cells = op.extents().count();
    return convolve(
        op,
        type,
        taps(op, type),
        (sum, tap, o) ->
            sum.add(
                tap.pixel * channels + o / perGroup * depth,
                1,
                (o * cells + tap.cell) * depth,
                1,
                depth));
  }

  @Evaluates
  static Tensor depthwiseConv(DepthwiseConv op, TensorType type) {
    long channels = op.input().shape().size(-1);
    long outputs = type.shape().size(-1);
    return convolve(
        op,
        type,
        taps(op, type),
        (sum, tap, o) ->
            sum.add(
                tap.pixel * channels + o / (outputs / channels), 1, tap.cell * outputs + o, 1, 1));
  }

  @Evaluates
  static Tensor transposedConv(TransposedConv op, TensorType type) {
    Shape extents = Windowed.spatial(op.filter());
    Window window = op.window().explicit(type.shape().slice(1, op.input().rank() - 1), extents);
    long depth = op.filter().shape().size(-1);
    long cells = extents.count();
    Source source =
        (axis, position, cell) -> {
          long scaled = position + window.before().get(axis) - cell * window.dilations().get(axis);
          return scaled % window.strides().get(axis) == 0
              ? scaled / window.strides().get(axis)
              : -1;
        };
    return convolve(
        op,
        type,
        taps(op.input().shape(), extents, type.shape(), source),
        (sum, tap, o) -> sum.add(tap.pixel * depth, 1, (o * cells + tap.cell) * depth, 1, depth));
  }

  @Evaluates
  static Tensor fullyConnected(FullyConnected op, TensorType type) {
    long depth = op.filter().shape().size(1);
    return convolve(
        op,
        type,
        row -> List.of(new Tap(row, 0)),
        (sum, tap, o) -> sum.add(tap.pixel * depth, 1, o * depth, 1, depth));
  }

  /** Adds what one tap gives to one output channel. */
  private interface Term {
    void add(ProductSum sum, Tap tap, long output);
  }

  private static Tensor convolve(
      Weighted op, TensorType type, LongFunction<List<Tap>> taps, Term term) {
    TensorBuffer out = new TensorBuffer(type);
    ProductSum sum = new ProductSum(op.input(), op.filter());
    long outputs = type.shape().size(-1);
    for (long pixel = 0; pixel * outputs < out.count(); pixel++) {
      List<Tap> under = taps.apply(pixel);
      for (long o = 0; o < outputs; o++) {
        for (Tap tap : under) term.add(sum, tap, o);
        sum.addBias(op.bias(), o);
        sum.moveTo(out, pixel * outputs + o);
      }
    }
    return out.freeze();
  }

  @Evaluates
  static Tensor matMul(MatMul op, TensorType type) {
    Shape batch = type.shape().slice(0, type.shape().rank() - 2);
    long rows = type.shape().size(-2);
    long columns = type.shape().size(-1);
    long depth = op.depth().size();
    long[] lhsBatch = Strides.broadcast(op.lhs().shape().slice(0, op.lhs().rank() - 2), batch);
    long[] rhsBatch = Strides.broadcast(op.rhs().shape().slice(0, op.rhs().rank() - 2), batch);
    TensorBuffer out = new TensorBuffer(type);
    ProductSum sum = new ProductSum(op.lhs(), op.rhs());
    for (long n = 0; n < batch.count(); n++) {
      long[] at = Strides.coordinates(n, batch.sizes());
      long a = Strides.offset(at, lhsBatch) * rows * depth;
      long b = Strides.offset(at, rhsBatch) * depth * columns;
      for (long i = 0; i < rows; i++) {
        for (long j = 0; j < columns; j++) {
          sum.add(
              a + (op.transposeLhs() ? i : i * depth),
              op.transposeLhs() ? rows : 1,
              b + (op.transposeRhs() ? j * depth : j),
              op.transposeRhs() ? 1 : columns,
              depth);
          sum.moveTo(out, (n * rows + i) * columns + j);
        }
      }
    }
    return out.freeze();
  }

  @Evaluates
  static Tensor pool(Pool op, TensorType type) {
    Reduce.Kind kind = op.kind() == Pool.Kind.MAX ? Reduce.Kind.MAX : Reduce.Kind.MEAN;
    long channels = type.shape().size(-1);
    LongFunction<List<Tap>> taps = taps(op, type);
    TensorBuffer out = new TensorBuffer(type);
    for (long pixel = 0; pixel * channels < out.count(); pixel++) {
      List<Tap> under = taps.apply(pixel);
      for (long c = 0; c < channels; c++) {
        long channel = c;
        ReductionKernels.combine(
            kind,
            op.input().tensor(),
            under.size(),
            i -> under.get((int) i).pixel * channels + channel,
            out,
            pixel * channels + c);
      }
    }
    return out.freeze();
  }

  /** The input position that a window's cell reads for an output position, along a spatial axis. */
  private interface Source {
    long of(int axis, long position, long cell);

    /** The cells that may lie on an input of this size. */
    default LongStream cells(int axis, long position, long extent, long size) {
      return LongStream.range(0, extent);
    }
  }

  /** A pool's window may be far larger than its input, so the cells on padding are not visited. */
  private record Forward(Window window) implements Source {
    @Override
    public long of(int axis, long position, long cell) {
      return position * window.strides().get(axis)
          + cell * window.dilations().get(axis)
          - window.before().get(axis);
    }

    @Override
    public LongStream cells(int axis, long position, long extent, long size) {
      long start = of(axis, position, 0);
      long step = window.dilations().get(axis);
      return LongStream.range(
          Math.max(0, Math.ceilDiv(-start, step)),
          Math.min(extent, Math.ceilDiv(size - start, step)));
    }
  }

  private static LongFunction<List<Tap>> taps(Windowed op, TensorType type) {
    return taps(op.input().shape(), op.extents(), type.shape(), new Forward(op.explicitWindow()));
  }

  /** For each output pixel, the taps that do not fall on padding. */
  private static LongFunction<List<Tap>> taps(
      Shape input, Shape extents, Shape output, Source source) {
    long[] inputSizes = input.sizes();
    long[] pixels = output.slice(0, output.rank() - 1).sizes();
    return pixel -> {
      long[] at = Strides.coordinates(pixel, pixels);
      List<Tap> taps = List.of(new Tap(at[0], 0));
      for (int axis = 0; axis < extents.rank(); axis++) {
        long size = inputSizes[axis + 1];
        long extent = extents.size(axis);
        List<Tap> wider = new ArrayList<>();
        long[] cells = source.cells(axis, at[axis + 1], extent, size).toArray();
        for (Tap tap : taps) {
          for (long cell : cells) {
            long from = source.of(axis, at[axis + 1], cell);
            if (from >= 0 && from < size)
              wider.add(new Tap(tap.pixel * size + from, tap.cell * extent + cell));
          }
        }
        taps = wider;
      }
      return taps;
    };
  }
}
