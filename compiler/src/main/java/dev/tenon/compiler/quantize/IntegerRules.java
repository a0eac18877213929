package dev.tenon.compiler.quantize;

import static dev.tenon.core.decompose.Decompositions.named;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Composites.Attention;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Cast;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.ElementwiseOps.Select;
import dev.tenon.core.nn.Integers.Reinterpret;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Layers.Pool;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Reductions.Softmax;
import dev.tenon.core.nn.Windowed;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Rewrites of float ops into forms that lose less in integers. They run before calibration, so the
 * tensors that they add get ranges too.
 */
final class IntegerRules {
  static final List<Rule> RULES =
      List.of(
          named("norm"),
          Rule.of("attention", Attention.class, IntegerRules::attention),
          Rule.of("globalAverage", Pool.class, IntegerRules::globalAverage),
          Rule.of("computedWeights", FullyConnected.class, IntegerRules::computedWeights),
          Rule.of("smallIntegers", Cast.class, IntegerRules::smallIntegers),
          Rule.of("softenMask", Softmax.class, IntegerRules::softenMask));

  /** What is added to a logit to mask it. The usual -1e9 would leave no level for the others. */
  static final double MASK = -128;

  private static final double LEAST_MASK = 1e4;

  private IntegerRules() {}

  private static Value attention(Attention op, RewriteSite site) {
    Builder b = site.builder();
    Value query = op.scale() == 1 ? op.query() : b.mul(op.query(), op.scale());
    Value scores = b.emit(new MatMul(query, op.key(), false, true).withoutSwaps());
    if (!op.bias().isAll(0)) scores = b.add(scores, op.bias());
    Value weights = b.emit(new Softmax(Softmax.Kind.SOFTMAX, scores));
    if (op.kind() == Attention.Kind.SAFE_ATTENTION)
      weights =
          b.select(
              b.compare(Compare.Kind.NOT_EQUAL, weights, weights), b.like(weights, 0), weights);
    return b.emit(new MatMul(weights, op.value(), false, false).withoutSwaps());
  }

  /** A pool keeps its input's scale, but an average is much smaller than what it averages. */
  private static @Nullable Value globalAverage(Pool op, RewriteSite site) {
    boolean global =
        op.kind() == Pool.Kind.AVERAGE
            && !op.window().same()
            && !op.window().hasExplicitPadding()
            && !op.window().isDilated()
            && op.extents().surelyEquals(Windowed.spatial(op.input()));
    return global
        ? site.builder()
            .reduce(Reduce.Kind.MEAN, op.input(), Axes.range(1, op.input().rank() - 1), true)
        : null;
  }

  /** Only the matrix product has a kernel for two activations. */
  private static @Nullable Value computedWeights(FullyConnected op, RewriteSite site) {
    Builder b = site.builder();
    if (op.filter().isConstant()) {
      return op.bias().isConstant()
          ? null
          : b.add(
              b.emit(op.with(op.filter(), b.zeros(op.bias().dtype(), op.bias().shape()))),
              op.bias());
    }
    if (op.input().rank() < 2) return null;
    Value product = b.emit(new MatMul(op.input(), op.filter(), false, true));
    return op.bias().isAll(0) ? product : b.add(product, op.bias());
  }

  /** Truth values and bytes, such as pixels, are quantized tensors already. */
  private static @Nullable Value smallIntegers(Cast op, RewriteSite site) {
    Builder b = site.builder();
    Value x = op.input();
    if (op.to() != DType.F32 || x.isConstant()) return null;
    if (x.dtype() == DType.BOOL) return b.select(x, b.scalar(DType.F32, 1), b.scalar(DType.F32, 0));
    return x.dtype().bits() == Byte.SIZE
        ? b.emit(
            new Dequantize(
                b.emit(
                    new Reinterpret(
                        x,
                        b.shapeOf(x),
                        new TensorType(x.dtype(), Shape.SCALAR, Quantization.perTensor(1, 0))))))
        : null;
  }

  private static @Nullable Value softenMask(Softmax op, RewriteSite site) {
    Value logits =
        op.kind() == Softmax.Kind.SOFTMAX ? soften(op.input(), site.builder()) : op.input();
    return logits == op.input() ? null : site.builder().emit(new Softmax(op.kind(), logits));
  }

  /** The logits or their mask, with each huge constant of the usual spellings brought down. */
  private static Value soften(Value x, Builder b) {
    if (!Dataflow.isReal(x)) return x;
    if (x.isConstant()) {
      if (x.tensor().allMatch(each -> each > -LEAST_MASK)) return x;
      Tensor values = x.tensor().resolved();
      return Value.of(
          Tensor.ofDoubles(
              x.type(), i -> values.getDouble(i) > -LEAST_MASK ? values.getDouble(i) : MASK));
    }
    return switch (x.producer()) {
      case Binary(var kind, var lhs, var rhs) when kind == Binary.Kind.MUL && isHuge(rhs) ->
          b.mul(lhs, Math.copySign(MASK, rhs.tensor().getDouble(0)));
      case Binary sum when sum.kind() == Binary.Kind.ADD || sum.kind() == Binary.Kind.SUB ->
          softenOperands(x, sum, b);
      case Select select -> softenOperands(x, select, b);
      case Op.Moves moves when moves instanceof Op.Single single -> softenOperands(x, single, b);
      case null, default -> x;
    };
  }

  private static Value softenOperands(Value result, Op.Single op, Builder b) {
    Op.Single softened =
        (Op.Single) OpSchema.map(op, operand -> soften(operand, b), region -> region);
    return softened.operands().equals(op.operands()) ? result : b.emit(softened);
  }

  private static boolean isHuge(Value x) {
    return x.isConstant() && x.rank() == 0 && Math.abs(x.tensor().getDouble(0)) >= LEAST_MASK;
  }
}
