package dev.tenon.core.eval.hlo;

import dev.tenon.core.eval.kernel.Evaluates;
import dev.tenon.core.eval.math.ComplexFunctions;
import dev.tenon.core.eval.math.Scalars;
import dev.tenon.core.eval.math.Scalars.Complex;
import dev.tenon.core.eval.math.SpecialFunctions;
import dev.tenon.core.eval.nn.ElementwiseKernels;
import dev.tenon.core.hlo.HloElementwise.HloBinary;
import dev.tenon.core.hlo.HloElementwise.HloCompare;
import dev.tenon.core.hlo.HloElementwise.HloSelect;
import dev.tenon.core.hlo.HloElementwise.HloUnary;
import dev.tenon.core.hlo.HloElementwise.ReducePrecision;
import dev.tenon.core.hlo.HloElementwise.Special;
import dev.tenon.core.hlo.HloElementwise.UniformQuantize;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Select;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.function.LongFunction;
import java.util.function.LongUnaryOperator;

/**
 * Reference kernels of StableHLO's elementwise ops. Floats are computed as doubles, and rounded
 * once.
 */
final class HloElementwiseKernels {
  private HloElementwiseKernels() {}

  @Evaluates
  static Tensor unary(HloUnary op, TensorType type) {
    Tensor x = op.operand().tensor();
    if (x.dtype().isComplex())
      return ofComplex(type, i -> ComplexFunctions.apply(op.kind(), Complex.at(x, i)));
    return x.dtype().isFloat()
        ? Tensor.ofDoubles(type, i -> real(op.kind(), x.getDouble(i)))
        : Tensor.ofLongs(type, i -> integer(op.kind(), x.dtype(), x.getLong(i)));
  }

  private static double real(HloUnary.Kind kind, double x) {
    return switch (kind) {
      case ABS -> Math.abs(x);
      case NEGATE -> -x;
      case SIGN -> Math.signum(x);
      case CEIL -> Math.ceil(x);
      case FLOOR -> Math.floor(x);
      case ROUND_NEAREST_AFZ -> Math.abs(x % 1) == 0.5 ? x + Math.copySign(0.5, x) : Math.rint(x);
      case ROUND_NEAREST_EVEN -> Math.rint(x);
      case IS_FINITE -> Double.isFinite(x) ? 1 : 0;
      case CBRT -> StrictMath.cbrt(x);
      case COSINE -> StrictMath.cos(x);
      case EXPONENTIAL -> StrictMath.exp(x);
      case EXPONENTIAL_MINUS_ONE -> StrictMath.expm1(x);
      case IMAG -> 0;
      case LOG -> StrictMath.log(x);
      case LOG_PLUS_ONE -> StrictMath.log1p(x);
      case LOGISTIC -> 1 / (1 + StrictMath.exp(-x));
      case REAL -> x;
      case RSQRT -> 1 / Math.sqrt(x);
      case SINE -> StrictMath.sin(x);
      case SQRT -> Math.sqrt(x);
      case TAN -> StrictMath.tan(x);
      case TANH -> StrictMath.tanh(x);
      case NOT, COUNT_LEADING_ZEROS, POPCNT -> throw new IllegalArgumentException(kind.name());
    };
  }

  private static long integer(HloUnary.Kind kind, DType type, long x) {
    int spare = Long.SIZE - type.bits();
    return switch (kind) {
      case ABS -> type.isSigned() ? Math.abs(x) : x;
      case NEGATE -> -x;
      case SIGN -> Integer.signum(type.compare(x, 0));
      case NOT -> type == DType.BOOL ? x ^ 1 : ~x;
      case COUNT_LEADING_ZEROS -> Long.numberOfLeadingZeros(x << spare >>> spare) - spare;
      case POPCNT -> Long.bitCount(x << spare);
      default -> throw new IllegalArgumentException(kind.name());
    };
  }

  @Evaluates
  static Tensor binary(HloBinary op, TensorType type) {
    Tensor a = op.lhs().tensor();
    Tensor b = op.rhs().tensor();
    if (op.kind() == HloBinary.Kind.COMPLEX)
      return ofComplex(type, i -> new Complex(a.getDouble(i), b.getDouble(i)));
    if (a.dtype().isComplex())
      return ofComplex(
          type, i -> ComplexFunctions.apply(op.kind(), Complex.at(a, i), Complex.at(b, i)));
    return a.dtype().isFloat()
        ? Tensor.ofDoubles(type, i -> real(op.kind(), a.getDouble(i), b.getDouble(i)))
        : Tensor.ofLongs(type, i -> integer(op.kind(), a.dtype(), a.getLong(i), b.getLong(i)));
  }

  private static double real(HloBinary.Kind kind, double a, double b) {
    return switch (kind) {
      case ADD -> a + b;
      case SUBTRACT -> a - b;
      case MULTIPLY -> a * b;
      case DIVIDE -> a / b;
      case REMAINDER -> a % b;
      case MAXIMUM -> Math.max(a, b);
      case MINIMUM -> Math.min(a, b);
      case POWER -> Scalars.real(Binary.Kind.POW, DType.F64).applyAsDouble(a, b);
      case ATAN2 -> StrictMath.atan2(a, b);
      default -> throw new IllegalArgumentException(kind.name());
    };
  }

  private static long integer(HloBinary.Kind kind, DType type, long a, long b) {
    int spare = Long.SIZE - type.bits();
    boolean tooFar = Long.compareUnsigned(b, type.bits()) >= 0;
    return switch (kind) {
      case ADD -> a + b;
      case SUBTRACT -> a - b;
      case MULTIPLY -> a * b;
      case DIVIDE -> b == 0 ? -1 : type.isSigned() ? a / b : Long.divideUnsigned(a, b);
      case REMAINDER -> b == 0 ? a : type.isSigned() ? a % b : Long.remainderUnsigned(a, b);
      case MAXIMUM -> type.compare(a, b) >= 0 ? a : b;
      case MINIMUM -> type.compare(a, b) <= 0 ? a : b;
      case POWER -> {
        // A negative power is a fraction, and truncates to 0, unless the base is 1 or -1.
        if (type.isSigned() && b < 0 && Math.abs(a) != 1) yield 0;
        yield Scalars.integer(Binary.Kind.POW, DType.U64).applyAsLong(a, b);
      }
      case AND -> a & b;
      case OR -> a | b;
      case XOR -> a ^ b;
      case SHIFT_LEFT -> tooFar ? 0 : a << b;
      case SHIFT_RIGHT_LOGICAL -> tooFar ? 0 : (a << spare >>> spare) >>> b;
      case SHIFT_RIGHT_ARITHMETIC -> (a << spare >> spare) >> (tooFar ? Long.SIZE - 1 : b);
      case ATAN2, COMPLEX -> throw new IllegalArgumentException(kind.name());
    };
  }

  @Evaluates
  static Tensor special(Special op, TensorType type) {
    Tensor x = op.operand().tensor();
    return x.dtype().isComplex()
        ? ofComplex(type, i -> ComplexFunctions.apply(op.kind(), Complex.at(x, i)))
        : Tensor.ofDoubles(type, i -> SpecialFunctions.apply(op.kind(), x.getDouble(i)));
  }

  @Evaluates
  static Tensor compare(HloCompare op, TensorType type) {
    DType element = op.lhs().dtype();
    Tensor a = op.totalOrder() ? ElementBits.of(op.lhs().tensor()) : op.lhs().tensor();
    Tensor b = op.totalOrder() ? ElementBits.of(op.rhs().tensor()) : op.rhs().tensor();
    return Tensor.ofLongs(
        type,
        i -> {
          double order;
          if (op.totalOrder()) {
            order =
                Long.compare(
                    ElementBits.rank(a.getLong(i), element),
                    ElementBits.rank(b.getLong(i), element));
          } else {
            order =
                element.isComplex()
                    ? ComplexFunctions.order(Complex.at(a, i), Complex.at(b, i))
                    : ElementwiseKernels.order(a, i, b, i);
          }
          boolean holds =
              switch (op.direction()) {
                case EQUAL -> order == 0;
                case NOT_EQUAL -> order != 0;
                case LESS -> order < 0;
                case LESS_EQUAL -> order <= 0;
                case GREATER -> order > 0;
                case GREATER_EQUAL -> order >= 0;
              };
          return holds ? 1 : 0;
        });
  }

  @Evaluates
  static Tensor select(HloSelect op, TensorType type) {
    return ElementwiseKernels.select(new Select(op.pred(), op.onTrue(), op.onFalse()), type);
  }

  @Evaluates
  static Tensor reducePrecision(ReducePrecision op, TensorType type) {
    int ownExponentBits = op.ownExponentBits();
    int leastExponent = 2 - (1 << (ownExponentBits - 1));
    return Tensor.ofDoubles(
        type,
        i -> {
          double x = op.operand().tensor().getDouble(i);
          int shift =
              Math.min(op.mantissaBits(), Double.PRECISION)
                  - Math.max(Math.getExponent(x), leastExponent);
          double rounded = Math.scalb(Math.rint(Math.scalb(x, shift)), -shift);
          if (op.exponentBits() >= ownExponentBits || Double.isNaN(x)) return rounded;
          int bias = (1 << (op.exponentBits() - 1)) - 1;
          if (Math.getExponent(rounded) > bias) return Math.copySign(Double.POSITIVE_INFINITY, x);
          return Math.getExponent(rounded) < 1 - bias ? Math.copySign(0, x) : rounded;
        });
  }

  @Evaluates
  static Tensor quantize(UniformQuantize op, TensorType type) {
    Quantization q = op.quantization();
    LongUnaryOperator parameter = q.parameterIndex(type.shape());
    return Tensor.ofDoubles(
        type,
        i -> {
          int at = (int) parameter.applyAsLong(i);
          float steps =
              (float) op.operand().tensor().getDouble(i) / q.scales().get(at).floatValue()
                  + q.zeroPoints().get(at).floatValue();
          return Math.rint(Math.clamp(steps, (double) op.min(), (double) op.max()));
        });
  }

  /** A real type takes the real parts. */
  static Tensor ofComplex(TensorType type, LongFunction<Complex> element) {
    return type.dtype().isComplex()
        ? ElementwiseKernels.ofComplex(type, element)
        : Tensor.ofDoubles(type, i -> element.apply(i).re());
  }
}
