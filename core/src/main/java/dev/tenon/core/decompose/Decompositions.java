package dev.tenon.core.decompose;

import dev.tenon.core.build.Builder;
import dev.tenon.core.collect.Lists;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Clamp;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.DType;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The table of ops in terms of simpler ones. Every target takes {@link #RULES}, and picks by name
 * what else it needs.
 */
public final class Decompositions {
  private static final List<Rule> OWN =
      List.of(
          Rule.of("clamp", Clamp.class, Decompositions::clamp),
          Rule.of("prelu", Binary.class, Decompositions::prelu),
          Rule.of("errorFunction", Unary.class, Decompositions::errorFunction));

  /** The rules for ops that most targets lack. They never undo each other. */
  public static final List<Rule> RULES =
      Lists.concat(
          ArithmeticDecompositions.RULES,
          CompositeDecompositions.RULES,
          FunctionDecompositions.RULES,
          HloDecompositions.RULES,
          SpecialDecompositions.RULES,
          LayoutDecompositions.RULES,
          RandomDecompositions.RULES,
          ScatterDecompositions.RULES,
          SuppressionDecompositions.RULES,
          WindowDecompositions.RULES,
          RecurrentDecompositions.RULES,
          TableDecompositions.RULES,
          OWN);

  /** The whole table. */
  public static final List<Rule> ALL = Lists.concat(RULES, CommonDecompositions.RULES);

  /**
   * For z >= 0 and t = 1 / (1 + z/2), erfc(z) = t exp(P(t) - z^2) within a relative 1.2e-7. These
   * are P's coefficients from the constant up (Numerical Recipes, 2nd edition, section 6.2).
   */
  public static final List<Double> ERFC_EXPONENT =
      List.of(
          -1.26551223,
          1.00002368,
          0.37409196,
          0.09678418,
          -0.18628806,
          0.27886807,
          -1.13520398,
          1.48851587,
          -0.82215223,
          0.17087277);

  /** The Taylor series of erf(x) / x in x^2, without its factor 2 / sqrt(pi). */
  public static final List<Double> ERF_SERIES =
      List.of(1.0, -1 / 3.0, 1 / 10.0, -1 / 42.0, 1 / 216.0, -1 / 1320.0);

  private Decompositions() {}

  public static Rule named(String name) {
    for (Rule rule : ALL) if (rule.name().equals(name)) return rule;
    throw new IllegalArgumentException("there is no decomposition named " + name);
  }

  private static Value clamp(Clamp op, RewriteSite site) {
    Builder b = site.builder();
    Value x = op.input();
    if (op.low() == 0 && op.high() < Double.POSITIVE_INFINITY) {
      x = b.relu(x); // It may still fuse into the layer before.
    } else if (op.low() > Double.NEGATIVE_INFINITY) {
      x = b.max(x, b.like(x, op.low()));
    }
    return op.high() < Double.POSITIVE_INFINITY ? b.min(x, b.like(x, op.high())) : x;
  }

  private static @Nullable Value prelu(Binary op, RewriteSite site) {
    Builder b = site.builder();
    Value x = op.lhs();
    return op.kind() == Binary.Kind.PRELU ? b.select(b.less(x, 0), b.mul(x, op.rhs()), x) : null;
  }

  /** The approximation is only good enough for f32 and narrower. */
  private static @Nullable Value errorFunction(Unary op, RewriteSite site) {
    if ((op.kind() != Unary.Kind.ERF && op.kind() != Unary.Kind.ERFC)
        || op.input().dtype() == DType.F64) return null;
    Builder b = site.builder();
    Value x = b.cast(op.input(), DType.F32);
    Value z = b.abs(x);
    Value square = b.mul(z, z);
    Value t = b.div(b.like(x, 2), b.add(z, 2));
    Value tail = b.mul(t, b.exp(b.sub(b.polynomial(t, ERFC_EXPONENT), square)));
    Value erfc = b.select(b.less(x, 0), b.sub(b.like(x, 2), tail), tail);
    if (op.kind() == Unary.Kind.ERFC) return b.cast(erfc, op.input().dtype());
    // Near zero, 1 - erfc would lose every digit.
    Value series = b.mul(b.mul(x, 2 / Math.sqrt(Math.PI)), b.polynomial(square, ERF_SERIES));
    Value erf = b.select(b.less(z, b.like(x, 0.5)), series, b.sub(b.like(x, 1), erfc));
    return b.cast(erf, op.input().dtype());
  }
}
