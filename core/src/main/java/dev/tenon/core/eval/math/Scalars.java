package dev.tenon.core.eval.math;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import java.util.function.DoubleBinaryOperator;
import java.util.function.DoubleUnaryOperator;
import java.util.function.LongBinaryOperator;
import java.util.function.LongUnaryOperator;

/** What the elementwise functions and reductions compute on single numbers. */
public final class Scalars {
  private static final double ROOT_PI = Math.sqrt(Math.PI);

  /** Below this the series for erf converges quickly, and above it the fraction for erfc does. */
  private static final double ERF_SWITCH = 2;

  private Scalars() {}

  /** A complex number. */
  public record Complex(double re, double im) {
    public static Complex at(Tensor tensor, long index) {
      return new Complex(tensor.getDouble(index), tensor.getImaginary(index));
    }

    public Complex apply(Binary.Kind kind, Complex b) {
      return switch (kind) {
        case ADD -> new Complex(re + b.re, im + b.im);
        case SUB -> new Complex(re - b.re, im - b.im);
        case MUL -> new Complex(re * b.re - im * b.im, re * b.im + im * b.re);
        case DIV -> {
          double size = StrictMath.hypot(b.re, b.im);
          Complex product = apply(Binary.Kind.MUL, new Complex(b.re / size, -b.im / size));
          yield new Complex(product.re / size, product.im / size);
        }
        default -> throw new IllegalArgumentException(kind.name());
      };
    }
  }

  public static DoubleUnaryOperator real(Unary.Kind kind) {
    return switch (kind) {
      case NEG -> x -> -x;
      case SQUARE -> x -> x * x;
      case ABS -> Math::abs;
      case SIGN -> Math::signum;
      case FLOOR -> Math::floor;
      case CEIL -> Math::ceil;
      case ROUND -> Math::rint;
      case SQRT -> Math::sqrt;
      case RSQRT -> x -> 1 / Math.sqrt(x);
      case EXP -> StrictMath::exp;
      case LOG -> StrictMath::log;
      case SIN -> StrictMath::sin;
      case COS -> StrictMath::cos;
      case TANH -> StrictMath::tanh;
      case SIGMOID -> x -> 1 / (1 + StrictMath.exp(-x));
      case ERF -> Scalars::erf;
      case ERFC -> Scalars::erfc;
      case LOG1P -> StrictMath::log1p;
      case EXPM1 -> StrictMath::expm1;
      case CBRT -> StrictMath::cbrt;
      case TAN -> StrictMath::tan;
      case ASIN -> StrictMath::asin;
      case ACOS -> StrictMath::acos;
      case ATAN -> StrictMath::atan;
      case SINH -> StrictMath::sinh;
      case COSH -> StrictMath::cosh;
      case ASINH -> x -> Math.copySign(asinh(Math.abs(x)), x);
      case ACOSH -> x -> x < 1 ? Double.NaN : asinh(Math.sqrt(x - 1) * Math.sqrt(x + 1));
      case ATANH -> x -> (StrictMath.log1p(x) - StrictMath.log1p(-x)) / 2;
      case SOFTPLUS -> x -> Math.max(x, 0) + StrictMath.log1p(StrictMath.exp(-Math.abs(x)));
      case ELU -> x -> x < 0 ? StrictMath.expm1(x) : x;
      case GELU -> x -> x / 2 * erfc(-x / Math.sqrt(2));
      case GELU_TANH ->
          x ->
              x
                  / 2
                  * (1
                      + StrictMath.tanh(
                          Math.sqrt(2 / Math.PI) * (x + Unary.GELU_CUBIC * x * x * x)));
      case HARD_SWISH -> x -> x * Math.clamp(x + 3, 0, 6) / 6;
      case NOT -> throw new IllegalArgumentException(kind.name());
    };
  }

  public static LongUnaryOperator integer(Unary.Kind kind, DType type) {
    return switch (kind) {
      case NEG -> x -> -x;
      case SQUARE -> x -> x * x;
      case ABS -> x -> type.isSigned() ? Math.abs(x) : x;
      case SIGN -> x -> Integer.signum(type.compare(x, 0));
      case NOT -> x -> type == DType.BOOL ? x ^ 1 : ~x;
      default -> throw new IllegalArgumentException(kind.name());
    };
  }

  public static DoubleBinaryOperator real(Binary.Kind kind, DType type) {
    return switch (kind) {
      case ADD -> (a, b) -> a + b;
      case SUB -> (a, b) -> a - b;
      case MUL -> (a, b) -> a * b;
      case DIV -> (a, b) -> a / b;
      // The quotient is rounded to the element type first: 1 // 0.1f is 10.
      case FLOOR_DIV -> (a, b) -> Math.floor(type == DType.F64 ? a / b : (float) (a / b));
      case FLOOR_MOD -> (a, b) -> a % b != 0 && (a % b < 0) != (b < 0) ? a % b + b : a % b;
      // C, unlike Java, has 1 to any power and -1 to an infinite one as 1.
      case POW -> (a, b) -> a == 1 || (a == -1 && Double.isInfinite(b)) ? 1 : StrictMath.pow(a, b);
      case MAXIMUM -> Math::max;
      case MINIMUM -> Math::min;
      case SQUARED_DIFFERENCE -> (a, b) -> (a - b) * (a - b);
      case PRELU -> (a, b) -> a >= 0 ? a : a * b;
      case REMAINDER -> (a, b) -> a % b;
      case ATAN2 -> StrictMath::atan2;
      case AND, OR, XOR, SHIFT_LEFT, SHIFT_RIGHT -> throw new IllegalArgumentException(kind.name());
    };
  }

  public static LongBinaryOperator integer(Binary.Kind kind, DType type) {
    boolean signed = type.isSigned();
    return switch (kind) {
      case ADD -> (a, b) -> a + b;
      case SUB -> (a, b) -> a - b;
      case MUL -> (a, b) -> a * b;
      case DIV -> (a, b) -> signed ? a / divisor(b) : Long.divideUnsigned(a, divisor(b));
      case FLOOR_DIV ->
          (a, b) -> signed ? Math.floorDiv(a, divisor(b)) : Long.divideUnsigned(a, divisor(b));
      case FLOOR_MOD ->
          (a, b) -> signed ? Math.floorMod(a, divisor(b)) : Long.remainderUnsigned(a, divisor(b));
      case POW -> (a, b) -> power(a, b, signed);
      case MAXIMUM -> (a, b) -> type.compare(a, b) >= 0 ? a : b;
      case MINIMUM -> (a, b) -> type.compare(a, b) <= 0 ? a : b;
      case SQUARED_DIFFERENCE -> (a, b) -> (a - b) * (a - b);
      case AND -> (a, b) -> a & b;
      case OR -> (a, b) -> a | b;
      case XOR -> (a, b) -> a ^ b;
      case REMAINDER -> (a, b) -> signed ? a % divisor(b) : Long.remainderUnsigned(a, divisor(b));
      case SHIFT_LEFT -> (a, b) -> a << shift(b, type);
      case SHIFT_RIGHT -> (a, b) -> signed ? a >> shift(b, type) : a >>> shift(b, type);
      case PRELU, ATAN2 -> throw new IllegalArgumentException(kind.name());
    };
  }

  private static int shift(long count, DType type) {
    return Math.clamp(count < 0 && type.isUnsigned() ? Long.MAX_VALUE : count, 0, type.bits() - 1);
  }

  /** log(x + sqrt(x^2 + 1)) for x >= 0, in forms that neither overflow nor cancel. */
  private static double asinh(double x) {
    return x > 1e9
        ? StrictMath.log(x) + StrictMath.log(2)
        : StrictMath.log1p(x + x * x / (1 + Math.sqrt(1 + x * x)));
  }

  private static long divisor(long value) {
    if (value == 0) throw Code.BAD_INPUT.refuse("an integer is divided by zero");
    return value;
  }

  private static long power(long base, long exponent, boolean signed) {
    if (signed && exponent < 0) {
      throw Code.BAD_INPUT.refuse("an integer is raised to the negative power %d", exponent);
    }
    long result = 1;
    for (; exponent != 0; exponent >>>= 1, base *= base) {
      if ((exponent & 1) != 0) result *= base;
    }
    return result;
  }

  /** By the series 2/sqrt(pi) exp(-x^2) sum 2^n x^(2n+1) / (2n+1)!!, whose terms never cancel. */
  private static double erf(double x) {
    if (!(Math.abs(x) < ERF_SWITCH)) return Math.copySign(1 - tail(Math.abs(x)), x);
    double sum = x;
    double term = x;
    for (int n = 1; Math.abs(term) > 1e-17 * Math.abs(sum); n++) {
      term *= 2 * x * x / (2 * n + 1);
      sum += term;
    }
    return 2 / ROOT_PI * StrictMath.exp(-x * x) * sum;
  }

  private static double erfc(double x) {
    return x >= ERF_SWITCH ? tail(x) : 1 - erf(x);
  }

  /** erfc by Laplace's continued fraction x + (1/2)/(x + (2/2)/(x + (3/2)/(x + ...))). */
  private static double tail(double x) {
    double fraction = x;
    for (int n = 64; n > 0; n--) fraction = x + n / 2.0 / fraction;
    return StrictMath.exp(-x * x) / ROOT_PI / fraction;
  }
}
