package dev.tenon.core.decompose;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.DType;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Transcendental functions in terms of exp, log, tanh and atan2, in forms that neither overflow nor
 * cancel.
 */
final class FunctionDecompositions {
  static final List<Rule> RULES =
      List.of(Rule.of("function", Unary.class, FunctionDecompositions::function));

  private static final double LN_2 = StrictMath.log(2);

  /** Beyond this, 1 is lost beside x^2 even in f64. */
  private static final double HUGE = 1e9;

  private FunctionDecompositions() {}

  private static @Nullable Value function(Unary op, RewriteSite site) {
    if (!op.input().dtype().isFloat()) return null;
    Builder b = site.builder();
    Value x = op.input().dtype() == DType.F64 ? op.input() : b.cast(op.input(), DType.F32);
    Value one = b.like(x, 1);
    Value y =
        switch (op.kind()) {
          case EXPM1 -> b.mul(b.unary(Unary.Kind.TANH, b.mul(x, 0.5)), b.add(b.exp(x), 1));
          case LOG1P -> x.dtype() == DType.F64 ? null : log1p(b, x);
          case SOFTPLUS -> b.add(b.relu(x), b.unary(Unary.Kind.LOG1P, b.exp(b.neg(b.abs(x)))));
          case CBRT -> withSignOf(b, x, b.binary(Binary.Kind.POW, b.abs(x), b.like(x, 1 / 3.0)));
          case TAN -> b.div(b.unary(Unary.Kind.SIN, x), b.unary(Unary.Kind.COS, x));
          case ASIN -> b.binary(Binary.Kind.ATAN2, x, otherLeg(b, x));
          case ACOS -> b.binary(Binary.Kind.ATAN2, otherLeg(b, x), x);
          case ATAN -> b.binary(Binary.Kind.ATAN2, x, one);
          case SINH -> b.mul(b.unary(Unary.Kind.TANH, x), b.unary(Unary.Kind.COSH, x));
          case COSH -> {
            Value root = b.exp(b.mul(x, 0.5)); // exp(x) itself overflows before its half does.
            yield b.add(b.mul(b.mul(root, 0.5), root), b.div(b.div(b.like(x, 0.5), root), root));
          }
          case ASINH -> {
            Value square = b.mul(x, x);
            Value excess = b.add(b.abs(x), b.div(square, b.add(b.sqrt(b.add(square, 1)), 1)));
            yield withSignOf(b, x, area(b, b.abs(x), excess));
          }
          case ACOSH ->
              area(b, x, b.add(b.add(x, -1), b.mul(b.sqrt(b.add(x, -1)), b.sqrt(b.add(x, 1)))));
          case ATANH ->
              b.mul(b.sub(b.unary(Unary.Kind.LOG1P, x), b.unary(Unary.Kind.LOG1P, b.neg(x))), 0.5);
          default -> null;
        };
    return y == null ? null : b.cast(y, op.input().dtype());
  }

  /** Near 0 it is the Pade approximant x(6 + x) / (6 + 4x), whose relative error is x^3 / 36. */
  private static Value log1p(Builder b, Value x) {
    Value near = b.div(b.mul(x, b.add(x, 6)), b.add(b.mul(x, 4), 6));
    return b.select(b.less(b.abs(x), 1 / 32.0), near, b.log(b.add(x, 1)));
  }

  /** sqrt(1 - x^2). */
  private static Value otherLeg(Builder b, Value x) {
    return b.sqrt(b.mul(b.sub(b.like(x, 1), x), b.add(x, 1)));
  }

  /** log(1 + excess), where the excess tends to 2x and may have overflowed. */
  private static Value area(Builder b, Value x, Value excess) {
    return b.select(b.less(x, HUGE), b.unary(Unary.Kind.LOG1P, excess), b.add(b.log(x), LN_2));
  }

  private static Value withSignOf(Builder b, Value x, Value size) {
    return b.mul(b.unary(Unary.Kind.SIGN, x), size);
  }
}
