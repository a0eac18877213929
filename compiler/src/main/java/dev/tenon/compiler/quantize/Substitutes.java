package dev.tenon.compiler.quantize;

import static dev.tenon.core.decompose.Decompositions.named;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Clamp;
import dev.tenon.core.nn.ElementwiseOps.Select;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.nn.Layers.TransposedConv;
import dev.tenon.core.nn.Reductions.Cumulative;
import dev.tenon.core.nn.Reductions.L2Normalize;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Reductions.Softmax;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Ops in terms of those with integer kernels. Only an op that no kernel takes is offered to them.
 */
final class Substitutes {
  static final List<Rule> RULES =
      List.of(
          Rule.of("activationForIntegers", Unary.class, Substitutes::activationForIntegers),
          Rule.of("quotientByProduct", Binary.class, Substitutes::quotientByProduct),
          Rule.of("sumByMean", Reduce.class, Substitutes::sumByMean),
          Rule.of("l2NormalizeByRsqrt", L2Normalize.class, Substitutes::l2NormalizeByRsqrt),
          Rule.of("softmaxOnMatrix", Softmax.class, Substitutes::softmaxOnMatrix),
          Rule.of("runningSum", Cumulative.class, Substitutes::runningSum),
          named("negation"),
          named("square"),
          named("hardSwish"),
          named("squaredDifference"),
          named("preluByRelu"),
          named("softmax").when(op -> ((Softmax) op).kind() == Softmax.Kind.LOG_SOFTMAX),
          // Convolutions over three axes have kernels only for floats.
          named("convByPlanes"),
          named("transposedConv").when(op -> ((TransposedConv) op).input().rank() >= 5));

  /** GELU's tanh form is x sigmoid(a x + b x^3), which is within 5e-4 of the exact one. */
  private static final double GELU_LINEAR = 2 * Math.sqrt(2 / Math.PI);

  private static final double GELU_CUBIC = Unary.GELU_CUBIC * GELU_LINEAR;

  /** The square of this is the size of a running sum's matrix. */
  private static final int MOST_SUMMED = 256;

  private Substitutes() {}

  private static @Nullable Value activationForIntegers(Unary op, RewriteSite site) {
    Builder b = site.builder();
    Value x = op.input();
    if (!Dataflow.isReal(x)) return null;
    return switch (op.kind()) {
      case GELU, GELU_TANH ->
          b.mul(
              x,
              b.unary(
                  Unary.Kind.SIGMOID,
                  b.mul(x, b.add(b.mul(b.mul(x, x), GELU_CUBIC), GELU_LINEAR))));
      case ELU -> b.add(b.relu(x), b.add(b.exp(b.min(x, b.like(x, 0))), -1));

      default -> null;
    };
  }

  private static @Nullable Value quotientByProduct(Binary op, RewriteSite site) {
    Builder b = site.builder();
    Value x = op.lhs();
    Value y = op.rhs();
    if (op.kind() != Binary.Kind.DIV || !Dataflow.isReal(x)) return null;
    if (y.isConstant()) return b.mul(x, b.div(b.like(y, 1), y));
    if (y.producer() instanceof Unary(var kind, var square) && kind == Unary.Kind.SQRT)
      return b.mul(x, b.unary(Unary.Kind.RSQRT, square));
    return isPositive(y) && !Emulation.FUNCTION.serves(op)
        ? b.mul(b.mul(x, b.unary(Unary.Kind.RSQRT, y)), b.unary(Unary.Kind.RSQRT, y))
        : null;
  }

  /** Whether a divisor is a count, a sum of exponentials or the like, which is never negative. */
  private static boolean isPositive(Value x) {
    if (x.isConstant()) return x.tensor().allMatch(each -> each >= 0);
    return switch (x.producer()) {
      case Unary unary ->
          Set.of(Unary.Kind.EXP, Unary.Kind.ABS, Unary.Kind.SIGMOID, Unary.Kind.SQRT)
              .contains(unary.kind());
      case Binary(var kind, var lhs, var rhs) ->
          kind == Binary.Kind.MAXIMUM
              ? isPositive(rhs) || isPositive(lhs)
              : (kind == Binary.Kind.MUL && lhs == rhs)
                  || ((kind == Binary.Kind.ADD || kind == Binary.Kind.MUL)
                      && rhs.isConstant()
                      && isPositive(rhs)
                      && isPositive(lhs));
      case Clamp clamp -> clamp.low() >= 0;
      case Reduce reduce -> isPositive(reduce.input());
      case Select select -> isPositive(select.ifTrue()) && isPositive(select.ifFalse());
      case Op.Moves moves -> moves.data().stream().allMatch(Substitutes::isPositive);
      case null, default -> false;
    };
  }

  private static @Nullable Value sumByMean(Reduce op, RewriteSite site) {
    Shape summed = op.input().shape().select(op.axes());
    if (op.kind() != Reduce.Kind.SUM
        || !Dataflow.isReal(op.input())
        || !summed.isStatic()
        || summed.count() == 0) return null;
    return site.builder()
        .mul(
            site.builder().reduce(Reduce.Kind.MEAN, op.input(), op.axes(), op.keepDims()),
            (double) summed.count());
  }

  private static Value l2NormalizeByRsqrt(L2Normalize op, RewriteSite site) {
    Builder b = site.builder();
    Value x = op.input();
    Value squares = b.reduce(Reduce.Kind.SUM, b.mul(x, x), List.of(x.rank() - 1), true);
    Value least = b.like(x, L2Normalize.LEAST_LENGTH * L2Normalize.LEAST_LENGTH);
    return b.mul(x, b.unary(Unary.Kind.RSQRT, b.max(squares, least)));
  }

  private static @Nullable Value softmaxOnMatrix(Softmax op, RewriteSite site) {
    Builder b = site.builder();
    Value x = op.input();
    return x.rank() > 2
        ? b.reshapeTo(b.emit(new Softmax(op.kind(), b.flatten(x, x.rank() - 1))), b.shapeOf(x))
        : null;
  }

  /** A product with a triangle of ones. */
  private static @Nullable Value runningSum(Cumulative op, RewriteSite site) {
    Value x = op.input();
    Dim length = x.dim(op.axis());
    if (op.kind() != Cumulative.Kind.SUM
        || !Dataflow.isReal(x)
        || !length.isStatic()
        || length.is(0)
        || length.size() > MOST_SUMMED) return null;
    long n = length.size();
    Tensor ones =
        Tensor.ofDoubles(
            TensorType.of(DType.F32, n, n),
            i -> (i / n - i % n) * (op.reverse() ? -1 : 1) >= (op.exclusive() ? 1 : 0) ? 1 : 0);
    Builder b = site.builder();
    Value rows = b.moveAxis(x, op.axis(), x.rank() - 1);
    return b.moveAxis(
        b.emit(new FullyConnected(rows, Value.of(ones), b.zeros(DType.F32, Shape.of(n)))),
        x.rank() - 1,
        op.axis());
  }
}
