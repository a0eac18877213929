package dev.tenon.core.eval.math;

import static java.lang.StrictMath.PI;
import static java.lang.StrictMath.abs;
import static java.lang.StrictMath.copySign;
import static java.lang.StrictMath.exp;
import static java.lang.StrictMath.log;
import static java.lang.StrictMath.pow;
import static java.lang.StrictMath.rint;
import static java.lang.StrictMath.sin;
import static java.lang.StrictMath.sqrt;
import static java.lang.StrictMath.tan;

import dev.tenon.core.hlo.HloElementwise.Special;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import java.util.function.DoubleUnaryOperator;

/** CHLO's functions of a real number. Formula numbers are those of dlmf.nist.gov. */
public final class SpecialFunctions {
  /** The Bernoulli numbers B2, B4, ..., which are the coefficients of Stirling's series. */
  private static final double[] BERNOULLI = {
    1 / 6.0, -1 / 30.0, 1 / 42.0, -1 / 30.0, 5 / 66.0, -691 / 2730.0, 7 / 6.0, -3617 / 510.0
  };

  /** From here on, those terms give every bit of a double. */
  private static final double STIRLING = 10;

  private SpecialFunctions() {}

  public static double apply(Special.Kind kind, double x) {
    return switch (kind) {
      case ACOS, ACOSH, ASIN, ASINH, ATAN, ATANH, COSH, SINH ->
          Scalars.real(Unary.Kind.valueOf(kind.name())).applyAsDouble(x);
      case BESSEL_I1E -> copySign(scaledBessel(abs(x)), x);
      case DIGAMMA -> digamma(x);
      case ERF_INV -> copySign(inverseErf(abs(x)), x);
      case LGAMMA -> logGamma(x);
    };
  }

  static double asinh(double x) {
    return apply(Special.Kind.ASINH, x);
  }

  /** By reflection (5.5.3), recurrence (5.5.1) and Stirling's series (5.11.1). */
  private static double logGamma(double x) {
    if (Double.isInfinite(x)) return Double.POSITIVE_INFINITY;
    if (x == 1 || x == 2) return 0;
    if (x <= 0) return log(PI / abs(sin(PI * (x - rint(x))))) - logGamma(1 - x);
    double product = 1;
    for (; x < STIRLING; x++) product *= x;
    double sum = 0;
    for (int k = BERNOULLI.length; k > 0; k--)
      sum += BERNOULLI[k - 1] / (2 * k * (2 * k - 1) * pow(x, 2 * k - 1));
    return (x - 0.5) * log(x) - x + log(2 * PI) / 2 + sum - log(product);
  }

  /** By reflection (5.5.4), recurrence (5.5.2) and the asymptotic series (5.11.2). */
  private static double digamma(double x) {
    if (x <= 0) return x == rint(x) ? Double.NaN : digamma(1 - x) - PI / tan(PI * (x - rint(x)));
    double sum = 0;
    for (; x < STIRLING; x++) sum += 1 / x;
    for (int k = BERNOULLI.length; k > 0; k--) sum += BERNOULLI[k - 1] / (2 * k * pow(x, 2 * k));
    return log(x) - 0.5 / x - sum;
  }

  /** exp(-x) I1(x), by the power series (10.25.2), and far out by the asymptotic one (10.40.1). */
  private static double scaledBessel(double x) {
    boolean far = x > 25;
    double term = far ? 1 / sqrt(2 * PI * x) : x / 2 * exp(-x);
    double sum = term;
    for (int k = 1; abs(term) > 1e-17 * sum; k++) {
      term *= far ? (pow(2 * k - 1, 2) - 4) / (8 * k * x) : x * x / (4 * k * (k + 1));
      sum += term;
    }
    return sum;
  }

  /** By Newton's method; near 1 on the logarithm of erfc, which is nearly a parabola there. */
  private static double inverseErf(double p) {
    if (!(p < 1)) return p == 1 ? Double.POSITIVE_INFINITY : Double.NaN;
    DoubleUnaryOperator f = Scalars.real(p < 0.5 ? Unary.Kind.ERF : Unary.Kind.ERFC);
    double x = p < 0.5 ? p : sqrt(-log(1 - p));
    for (int step = 0; step < 8; step++) {
      double slope = 2 / sqrt(PI) * exp(-x * x);
      double y = f.applyAsDouble(x);
      x += (p < 0.5 ? p - y : log(y / (1 - p)) * y) / slope;
    }
    return x;
  }
}
