package dev.tenon.core.decompose;

import dev.tenon.core.build.Builder;
import dev.tenon.core.hlo.HloElementwise.Special;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.DType;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** CHLO's special functions to the precision of f32. Formula numbers are those of dlmf.nist.gov. */
final class SpecialDecompositions {
  static final List<Rule> RULES =
      List.of(Rule.of("special", Special.class, SpecialDecompositions::special));

  /** After this many steps of the recurrence, three terms of Stirling's series are enough. */
  private static final int STEPS = 6;

  /** Below this, the power series of I1 is summed, and above it the asymptotic one. */
  private static final double FAR = 12;

  private SpecialDecompositions() {}

  private static @Nullable Value special(Special op, RewriteSite site) {
    DType type = op.operand().dtype();
    if (!type.isFloat() || (type == DType.F64 && !op.kind().hasTwin())) return null;
    Builder b = site.builder();
    if (op.kind().hasTwin()) return b.unary(Unary.Kind.valueOf(op.kind().name()), op.operand());
    Value x = b.cast(op.operand(), DType.F32);
    return b.cast(
        switch (op.kind()) {
          case LGAMMA, DIGAMMA -> gamma(b, x, op.kind() == Special.Kind.DIGAMMA);
          case ERF_INV -> b.mul(b.unary(Unary.Kind.SIGN, x), inverseErf(b, b.abs(x)));
          default -> b.mul(b.unary(Unary.Kind.SIGN, x), scaledBessel(b, b.abs(x)));
        },
        type);
  }

  /**
   * The logarithm of gamma or its derivative, by reflection (5.5.3), recurrence and series
   * (5.11.1).
   */
  private static Value gamma(Builder b, Value x, boolean derivative) {
    Value reflected = b.compare(Compare.Kind.LESS_EQUAL, x, b.like(x, 0));
    Value y = b.select(reflected, b.sub(b.like(x, 1), x), x);
    Value z = b.add(y, STEPS);
    Value r = b.div(b.like(x, 1), z);
    Value value =
        derivative
            ? b.sub(
                b.log(z),
                b.mul(r, b.polynomial(r, List.of(0.5, 1 / 12.0, 0.0, -1 / 120.0, 0.0, 1 / 252.0))))
            : b.add(
                b.mul(b.add(z, -0.5), b.add(b.log(z), -1)),
                b.polynomial(
                    r,
                    List.of(
                        StrictMath.log(2 * Math.PI) / 2 - 0.5,
                        1 / 12.0,
                        0.0,
                        -1 / 360.0,
                        0.0,
                        1 / 1260.0)));
    for (int k = 0; k < STEPS; k++)
      value = b.sub(value, derivative ? b.div(b.like(x, 1), b.add(y, k)) : b.log(b.add(y, k)));
    Value angle = b.mul(b.sub(x, b.unary(Unary.Kind.ROUND, x)), Math.PI);
    Value sine = b.unary(Unary.Kind.SIN, angle);
    if (derivative) {
      Value mirrored = b.sub(value, b.div(b.mul(b.unary(Unary.Kind.COS, angle), Math.PI), sine));
      return b.select(
          reflected, b.select(b.equal(angle, 0), b.like(x, Double.NaN), mirrored), value);
    }
    Value mirrored = b.sub(b.log(b.div(b.like(x, Math.PI), b.abs(sine))), value);
    return b.select(
        b.equal(b.abs(x), Double.POSITIVE_INFINITY),
        b.abs(x),
        b.select(reflected, mirrored, value));
  }

  /** By Newton's method; near 1 on the logarithm of erfc, which is nearly a parabola there. */
  private static Value inverseErf(Builder b, Value p) {
    Value rest = b.sub(b.like(p, 1), p);
    Value small = b.less(p, 0.5);
    Value x = b.select(small, b.mul(p, Math.sqrt(Math.PI) / 2), b.sqrt(b.neg(b.log(rest))));
    for (int step = 0; step < 4; step++) {
      Value tail = b.unary(Unary.Kind.ERFC, x);
      Value miss =
          b.select(
              small, b.sub(p, b.unary(Unary.Kind.ERF, x)), b.mul(b.log(b.div(tail, rest)), tail));
      x = b.add(x, b.mul(b.mul(miss, b.exp(b.mul(x, x))), Math.sqrt(Math.PI) / 2));
    }
    return b.select(b.equal(p, 1), b.like(p, Double.POSITIVE_INFINITY), x);
  }

  /** exp(-x) I1(x), by the power series (10.25.2) and the asymptotic one (10.40.1). */
  private static Value scaledBessel(Builder b, Value x) {
    List<Double> near = new ArrayList<>(List.of(FAR / 2));
    List<Double> far = new ArrayList<>(List.of(1 / Math.sqrt(2 * Math.PI)));
    for (int k = 1; k <= 18; k++) near.add(near.getLast() * FAR * FAR / (4 * k * (k + 1)));
    for (int k = 1; k <= 6; k++) far.add(far.getLast() * ((2 * k - 1) * (2 * k - 1) - 4) / (8 * k));
    Value u = b.mul(b.min(x, b.like(x, FAR)), 1 / FAR);
    return b.select(
        b.less(x, FAR),
        b.mul(b.mul(u, b.exp(b.neg(x))), b.polynomial(b.mul(u, u), near)),
        b.div(b.polynomial(b.div(b.like(x, 1), x), far), b.sqrt(x)));
  }
}
