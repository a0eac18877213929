package dev.tenon.core.eval.math;

import static java.lang.StrictMath.abs;
import static java.lang.StrictMath.atan2;
import static java.lang.StrictMath.cbrt;
import static java.lang.StrictMath.copySign;
import static java.lang.StrictMath.cos;
import static java.lang.StrictMath.cosh;
import static java.lang.StrictMath.exp;
import static java.lang.StrictMath.expm1;
import static java.lang.StrictMath.hypot;
import static java.lang.StrictMath.log;
import static java.lang.StrictMath.log1p;
import static java.lang.StrictMath.pow;
import static java.lang.StrictMath.sin;
import static java.lang.StrictMath.sinh;
import static java.lang.StrictMath.sqrt;

import dev.tenon.core.eval.math.Scalars.Complex;
import dev.tenon.core.hlo.HloElementwise.HloBinary;
import dev.tenon.core.hlo.HloElementwise.HloUnary;
import dev.tenon.core.hlo.HloElementwise.Special;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import java.util.function.UnaryOperator;

/**
 * Functions of a complex number, on their principal branches. The inverse ones follow W. Kahan's
 * "Branch Cuts for Complex Elementary Functions".
 */
public final class ComplexFunctions {
  private static final Complex ONE = new Complex(1, 0);

  /** Beyond this, tanh is 1 to the last bit. */
  private static final double SATURATED = 22;

  private ComplexFunctions() {}

  public static Complex apply(HloUnary.Kind kind, Complex z) {
    double x = z.re();
    double y = z.im();
    return switch (kind) {
      case ABS -> new Complex(hypot(x, y), 0);
      case REAL -> new Complex(x, 0);
      case IMAG -> new Complex(y, 0);
      case NEGATE -> new Complex(-x, -y);
      case SIGN -> x == 0 && y == 0 ? z : new Complex(x / hypot(x, y), y / hypot(x, y));
      case EXPONENTIAL -> polar(exp(x), y);
      case EXPONENTIAL_MINUS_ONE ->
          new Complex(expm1(x) * cos(y) - 2 * pow(sin(y / 2), 2), y == 0 ? y : exp(x) * sin(y));
      case LOG -> new Complex(log(hypot(x, y)), atan2(y, x));
      case LOG_PLUS_ONE ->
          new Complex(
              hypot(x, y) < 0.5 ? log1p(x * (2 + x) + y * y) / 2 : log(hypot(1 + x, y)),
              atan2(y, 1 + x));
      case LOGISTIC -> over(ONE, ONE.apply(Binary.Kind.ADD, polar(exp(-x), -y)));
      case SQRT -> root(x, y);
      case RSQRT -> over(ONE, root(x, y));
      case CBRT -> polar(cbrt(hypot(x, y)), atan2(y, x) / 3);
      case SINE -> new Complex(sin(x) * cosh(y), cos(x) * sinh(y));
      case COSINE -> new Complex(cos(x) * cosh(y), -sin(x) * sinh(y));
      case TAN -> turned(z, w -> apply(HloUnary.Kind.TANH, w));
      case TANH -> {
        if (abs(x) > SATURATED)
          yield new Complex(copySign(1, x), 4 * sin(y) * cos(y) * exp(-2 * abs(x)));
        double size = pow(sinh(x), 2) + pow(cos(y), 2);
        yield new Complex(sinh(x) * cosh(x) / size, sin(y) * cos(y) / size);
      }
      default -> throw new IllegalArgumentException(kind.name());
    };
  }

  public static Complex apply(HloBinary.Kind kind, Complex a, Complex b) {
    return switch (kind) {
      case ADD -> a.apply(Binary.Kind.ADD, b);
      case SUBTRACT -> a.apply(Binary.Kind.SUB, b);
      case MULTIPLY -> times(a, b);
      case DIVIDE -> over(a, b);
      case MAXIMUM -> order(a, b) > 0 ? a : b;
      case MINIMUM -> order(a, b) < 0 ? a : b;
      case POWER -> {
        if (b.re() == 0 && b.im() == 0) yield ONE;
        if (a.re() == 0 && a.im() == 0 && b.re() > 0) yield new Complex(0, 0);
        double size = hypot(a.re(), a.im());
        double angle = atan2(a.im(), a.re());
        yield polar(pow(size, b.re()) * exp(-b.im() * angle), b.re() * angle + b.im() * log(size));
      }
      case ATAN2 -> { // -i log((b + ia) / sqrt(a^2 + b^2))
        Complex squares = times(a, a).apply(Binary.Kind.ADD, times(b, b));
        Complex log =
            apply(
                HloUnary.Kind.LOG,
                over(
                    new Complex(b.re() - a.im(), b.im() + a.re()),
                    root(squares.re(), squares.im())));
        yield new Complex(log.im(), -log.re());
      }
      default -> throw new IllegalArgumentException(kind.name());
    };
  }

  public static Complex apply(Special.Kind kind, Complex z) {
    double x = z.re();
    double y = z.im();
    Complex above = root(1 + x, y);
    Complex below = kind == Special.Kind.ACOSH ? root(x - 1, y) : root(1 - x, -y);
    return switch (kind) {
      case COSH -> new Complex(cosh(x) * cos(y), sinh(x) * sin(y));
      case SINH -> new Complex(sinh(x) * cos(y), cosh(x) * sin(y));
      case ASIN ->
          new Complex(
              atan2(x, times(below, above).re()),
              SpecialFunctions.asinh(times(conjugate(below), above).im()));
      case ACOS ->
          new Complex(
              2 * atan2(below.re(), above.re()),
              SpecialFunctions.asinh(times(conjugate(above), below).im()));
      case ACOSH ->
          new Complex(
              SpecialFunctions.asinh(times(conjugate(below), above).re()),
              2 * atan2(below.im(), above.re()));
      case ATANH ->
          new Complex(
              copySign(log1p(4 * abs(x) / (pow(1 - abs(x), 2) + y * y)) / 4, x),
              atan2(2 * y, (1 - x) * (1 + x) - y * y) / 2);
      case ASINH -> turned(z, w -> apply(Special.Kind.ASIN, w));
      case ATAN -> turned(z, w -> apply(Special.Kind.ATANH, w));
      default -> throw new IllegalArgumentException(kind.name());
    };
  }

  /** By the real parts, then by the imaginary: negative, zero or positive; NaN if neither. */
  public static double order(Complex a, Complex b) {
    return a.re() != b.re() ? a.re() - b.re() : a.im() == b.im() ? 0 : a.im() - b.im();
  }

  public static Complex times(Complex a, Complex b) {
    return a.apply(Binary.Kind.MUL, b);
  }

  /** Smith's method, which is exact when the divisor is real. */
  public static Complex over(Complex a, Complex b) {
    if (b.im() == 0) return new Complex(a.re() / b.re(), a.im() / b.re());
    if (abs(b.re()) < abs(b.im()))
      return over(new Complex(a.im(), -a.re()), new Complex(b.im(), -b.re()));
    double ratio = b.im() / b.re();
    double size = b.re() + b.im() * ratio;
    return new Complex((a.re() + a.im() * ratio) / size, (a.im() - a.re() * ratio) / size);
  }

  public static Complex conjugate(Complex z) {
    return new Complex(z.re(), -z.im());
  }

  static Complex polar(double size, double angle) {
    return angle == 0
        ? new Complex(size, angle)
        : new Complex(size * cos(angle), size * sin(angle));
  }

  /** {@code -i f(iz)}, which takes a circular function to its hyperbolic twin and back. */
  private static Complex turned(Complex z, UnaryOperator<Complex> f) {
    Complex w = f.apply(new Complex(-z.im(), z.re()));
    return new Complex(w.im(), -w.re());
  }

  private static Complex root(double x, double y) {
    if (Double.isInfinite(y)) return new Complex(Double.POSITIVE_INFINITY, y);
    double large = sqrt(abs(x) / 2 + hypot(x, y) / 2);
    double small = large == 0 ? 0 : abs(y) / (2 * large);
    return x >= 0 ? new Complex(large, copySign(small, y)) : new Complex(small, copySign(large, y));
  }
}
