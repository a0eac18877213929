package dev.tenon.formats.onnx.quantized;

import static java.util.Objects.requireNonNull;

import dev.tenon.core.build.Builder;
import dev.tenon.core.compose.QuantizedConstants;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.Layers.Conv;
import dev.tenon.core.nn.Layers.DepthwiseConv;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Layers.Pool;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Weighted;
import dev.tenon.core.nn.Window;
import dev.tenon.core.nn.Windowed;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import java.util.List;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Writes float ops in the forms that have integer kernels. */
final class KernelSpellings {
  /** An average over more cells than this is not worth a filter. */
  private static final long MOST_CELLS = 1024;

  private KernelSpellings() {}

  /**
   * The same result by other ops, or null if the op is best as it is.
   *
   * @param keepsGrid whether an operand is already on the grid that the result is to have
   */
  static @Nullable Value of(Op op, Predicate<Value> keepsGrid, Builder b) {
    return switch (op) {
      case Conv(var x, var filter, var bias, var window) when window.rank() == 1 ->
          withoutRow(
              new Conv(b.expandDims(x, 1), b.expandDims(filter, 1), bias, window.withUnitAxis(0)),
              b);
      case Pool(var kind, var x, var extents, var window) when window.rank() == 1 ->
          withoutRow(
              new Pool(kind, b.expandDims(x, 1), extents.padTo(2), window.withUnitAxis(0)), b);
      case Conv conv
          when conv.window().rank() == 2 && conv.groups() > 1 && conv.filter().dim(3).is(1) ->
          b.emit(
              new DepthwiseConv(
                  conv.input(),
                  b.transpose(conv.filter(), List.of(3, 1, 2, 0)),
                  conv.bias(),
                  conv.window()));
      case MatMul product -> dense(product, b);
      case Binary(var kind, var x, var bias) when kind == Binary.Kind.ADD -> biased(x, bias, b);
      case Pool pool when pool.kind() == Pool.Kind.AVERAGE && !keepsGrid.test(pool.input()) ->
          average(pool, b);
      default -> null;
    };
  }

  private static Value withoutRow(Op.Single op, Builder b) {
    return b.squeeze(b.emit(op), 1);
  }

  /** A product with stored weights as a layer, which may have a scale for each column. */
  static @Nullable Value dense(MatMul op, Builder b) {
    if (op.rhs().rank() != 2 || QuantizedConstants.behind(op.rhs()) == null) return null;
    int last = op.lhs().rank() - 1;
    Value x = op.transposeLhs() ? b.moveAxis(op.lhs(), last, last - 1) : op.lhs();
    Tensor weights = requireNonNull(QuantizedConstants.behind(op.rhs()));
    if (!op.transposeRhs()) weights = QuantizedConstants.transposed(weights, List.of(1, 0));
    Value filter = b.emit(new Dequantize(Value.of(weights)));
    return b.emit(new FullyConnected(x, filter, b.zeros(DType.F32, Shape.of(filter.dim(0)))));
  }

  /** A bias that is added before the sum is rounded belongs to the layer. */
  private static @Nullable Value biased(Value x, Value addend, Builder b) {
    Tensor bias = QdqLayer.floats(addend);
    if (bias == null || addend.rank() > x.rank()) return null;
    Value result = x.producer() instanceof MatMul product ? dense(product, b) : x;
    if (result == null
        || !(result.producer() instanceof Weighted layer)
        || !layer.bias().isConstant()
        || !bias.shape().fitsInto(layer.bias().shape().padTo(x.rank()))) return null;
    return b.emit(layer.with(layer.filter(), b.add(layer.bias(), b.reshape(Value.of(bias), -1))));
  }

  /** LiteRT's pool cannot change the scale, but its mean and its depthwise convolution can. */
  private static @Nullable Value average(Pool op, Builder b) {
    Window window = op.window();
    Value x = op.input();
    if (window.same() || window.hasExplicitPadding()) return null;
    if (!window.isDilated() && op.extents().surelyEquals(Windowed.spatial(x)))
      return b.reduce(Reduce.Kind.MEAN, x, Axes.range(1, x.rank() - 1), true);
    long cells = op.extents().count();
    if (window.rank() != 2 || !x.dim(3).isStatic() || cells > MOST_CELLS) return null;
    Affine share = new Affine(DType.I8, 1f / (float) cells, 0);
    Shape shape = op.extents().padTo(3).concat(Shape.of(x.dim(3)));
    Value ones = Value.of(Tensor.ofLongs(Bytes.type(share, shape), _ -> 1));
    return b.emit(
        new DepthwiseConv(
            x, b.emit(new Dequantize(ones)), b.zeros(DType.F32, Shape.of(x.dim(3))), window));
  }
}
