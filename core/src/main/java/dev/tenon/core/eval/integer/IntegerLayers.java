package dev.tenon.core.eval.integer;

import static dev.tenon.core.eval.integer.IntegerKernels.centred;
import static dev.tenon.core.eval.integer.IntegerKernels.fold;
import static dev.tenon.core.eval.integer.IntegerKernels.integers;
import static dev.tenon.core.eval.integer.IntegerKernels.lacking;
import static dev.tenon.core.eval.integer.IntegerKernels.map;
import static dev.tenon.core.eval.integer.IntegerKernels.stored;

import dev.tenon.core.fixed.Affine;
import dev.tenon.core.fixed.Multiplier;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Integers.Quantized;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Layers.Pool;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Weighted;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.LongStream;

/** Integer kernels that sum many elements. The plain op on integers gives the exact sums. */
final class IntegerLayers {
  private IntegerLayers() {}

  @EvaluatesQuantized
  static Tensor weighted(Weighted op, Quantized q) {
    Tensor bias = op.bias().tensor();
    Tensor sums = sums(op.with(op.filter(), Value.of(integers(bias.shape(), bias::getLong))));
    List<Multiplier> multipliers = q.multipliers();
    boolean wide = bias.dtype() == DType.I64;
    long zero = q.output().zero();
    return integers(
        sums.shape(),
        i -> {
          Multiplier factor = multipliers.get((int) (i % multipliers.size()));
          long sum = sums.getLong(i);
          return zero + (wide ? factor.applyWide(sum) : factor.apply((int) sum));
        });
  }

  @EvaluatesQuantized
  static Tensor matMul(MatMul op, Quantized q) {
    Affine out = q.output();
    float product = Affine.of(op.lhs().type()).scale() * Affine.of(op.rhs().type()).scale();
    Multiplier factor = Multiplier.of((double) product / out.scale());
    Tensor sums = sums(op);
    boolean wide = op.lhs().dtype() == DType.I16;
    return integers(
        sums.shape(),
        i ->
            (long) out.zero()
                + (wide ? factor.applyWide(sums.getLong(i)) : factor.apply((int) sums.getLong(i))));
  }

  private static Tensor sums(Op op) {
    return fold(OpSchema.map(op, x -> x.type().isQuantized() ? Value.of(centred(x)) : x, r -> r));
  }

  /** Pooling works on the stored integers, whatever scale the result is said to have. */
  @EvaluatesQuantized
  static Tensor pool(Pool op, Quantized unused) {
    Tensor x = op.input().tensor();
    Value exact = Value.of(Tensor.ofDoubles(x.type().with(DType.F64), x::getDouble));
    Tensor pooled = fold(op.with(exact, op.window()));
    return integers(pooled.shape(), i -> (long) Affine.round(pooled.getDouble(i)));
  }

  @EvaluatesQuantized
  static Tensor reduce(Reduce op, Quantized q) {
    Affine out = q.output();
    Multiplier ratio = Multiplier.of((double) Affine.of(op.input().type()).scale() / out.scale());
    long count = op.input().shape().select(op.axes()).count();
    return switch (op.kind()) {
      case MAX, MIN -> fold(new Reduce(op.kind(), stored(op.input()), op.axes(), op.keepDims()));
      case SUM, MEAN -> {
        Multiplier factor = op.kind() == Reduce.Kind.MEAN && count > 0 ? ratio.over(count) : ratio;
        Tensor sums = sums(new Reduce(Reduce.Kind.SUM, op.input(), op.axes(), op.keepDims()));
        yield map(sums, sum -> factor.apply(sum) + out.zero());
      }
      case PROD -> product(op, q, count);
      default -> throw lacking(q);
    };
  }

  /** The result's scale is spread over the factors, so that the running product stays small. */
  private static Tensor product(Reduce op, Quantized q, long count) {
    Affine out = q.output();
    Multiplier factor =
        Multiplier.of(
            Affine.of(op.input().type()).scale()
                / StrictMath.pow(out.scale(), 1.0 / (double) count));
    List<Integer> order = new ArrayList<>(Axes.others(op.axes(), op.input().rank()));
    order.addAll(op.axes());
    Tensor x = centred(op.input()).transpose(order);
    return integers(
        op.infer().shape(),
        i -> {
          long product =
              LongStream.range(i * count, (i + 1) * count)
                  .map(x::getLong)
                  .reduce((a, b) -> factor.applyWide(a * b))
                  .orElse(1);
          return (long) factor.applyWide(product) + out.zero();
        });
  }
}
