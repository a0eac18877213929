package dev.tenon.engine.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Clamp;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Integers.RoundBlocks;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Shapes.Reshape;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Recovers weights in blocks, and the rounding of blocks, from the simpler ops in which a .tflite
 * has to spell them. Both are a product over an axis of blocks, and then a reshape that merges it.
 */
public final class SpelledBlocks {
  private SpelledBlocks() {}

  /** Null if the op is the end of neither. */
  public static @Nullable Value of(Op op, Builder b) {
    if (!(op instanceof Reshape reshape)
        || !(reshape.input().producer() instanceof Binary(var kind, var steps, var scales))
        || kind != Binary.Kind.MUL
        || steps.dtype() != DType.F32
        || steps.rank() < 2
        || !steps.dim(-1).isStatic()
        || !scales.shape().equals(steps.shape().with(steps.rank() - 1, Dim.ONE))) return null;
    Shape shape = reshape.infer().shape();
    long blockSize = steps.shape().size(-1);
    if (shape.rank() == 0
        || !shape.dim(-1).isStatic()
        || blockSize == 0
        || blockSize > Integer.MAX_VALUE
        || shape.size(-1) % blockSize != 0) return null;
    Value unrounded = unrounded(steps, scales);
    if (unrounded != null)
      return b.emit(new RoundBlocks(b.reshape(unrounded, reshape.shape()), (int) blockSize));
    Tensor weights = shape.rank() == 2 ? weights(steps, scales, shape) : null;
    return weights == null ? null : b.emit(new Dequantize(Value.of(weights)));
  }

  /** From {@code (integers - zeros) * scales}, in which there may be no zeros. */
  private static @Nullable Tensor weights(Value steps, Value scales, Shape shape) {
    Value zeros = null;
    if (steps.producer() instanceof Binary(var kind, var lhs, var rhs) && kind == Binary.Kind.SUB) {
      steps = lhs;
      zeros = rhs;
    }
    Tensor integers = integers(steps);
    if (integers == null
        || !shape.isStatic()
        || integers.count() != shape.count()
        || !ValueStorage.isKnown(scales)) return null;
    Tensor points =
        zeros == null
            ? Tensor.zeros(new TensorType(integers.dtype(), scales.shape()))
            : integers(zeros);
    double unit = PlanSite.unit(Value.of(integers));
    if (points == null
        || !points.shape().equals(scales.shape())
        || points.dtype() != integers.dtype()
        || (zeros != null && PlanSite.unit(Value.of(points)) != unit)) return null;
    Tensor shares = ValueStorage.tensor(scales).resolved();
    Tensor products =
        unit == 1 ? shares : Tensor.ofDoubles(shares.type(), i -> unit * shares.getDouble(i));
    Quantization grid = Quantization.of(products, points, 1, (int) steps.shape().size(-1));
    return integers.as(new TensorType(integers.dtype(), shape, grid));
  }

  /** The signed constant behind a dequantize that has one scale and no zero point. */
  private static @Nullable Tensor integers(Value value) {
    if (!(value.producer() instanceof Dequantize(Value stored)) || !stored.isConstant())
      return null;
    Quantization q = stored.type().quantization();
    boolean signed = stored.dtype() == DType.I4 || stored.dtype() == DType.I8;
    return signed && q != null && q.axis() < 0 && q.isSymmetric() ? stored.tensor() : null;
  }

  /** The x of {@code round(x * (127 / range)) * (range / 127)}, where the range is that of x. */
  private static @Nullable Value unrounded(Value steps, Value step) {
    if (!(steps.producer() instanceof Unary(var round, var scaled) && round == Unary.Kind.ROUND)
        || !(scaled.producer() instanceof Binary(var times, var x, var inverse))
        || times != Binary.Kind.MUL
        || !(inverse.producer() instanceof Binary(var over, var most, var range))
        || over != Binary.Kind.DIV
        || !most.isAll(RoundBlocks.STEPS)
        || !(step.producer() instanceof Binary(var kind, var same, var factor))
        || same != range
        || !(kind == Binary.Kind.DIV
            ? factor.isAll(RoundBlocks.STEPS)
            : kind == Binary.Kind.MUL && factor.isAll(1 / RoundBlocks.STEPS))) return null;
    return x.shape().equals(steps.shape()) && isRangeOf(x, range) ? x : null;
  }

  private static boolean isRangeOf(Value x, Value range) {
    return range.producer() instanceof Clamp(var largest, double low, double high)
        && low == RoundBlocks.LEAST_RANGE
        && high == Double.POSITIVE_INFINITY
        && largest.producer() instanceof Reduce(var kind, var sizes, var axes, boolean keepsAxis)
        && kind == Reduce.Kind.MAX
        && keepsAxis
        && axes.equals(List.of(x.rank() - 1))
        && new Unary(Unary.Kind.ABS, x).equals(sizes.producer());
  }
}
