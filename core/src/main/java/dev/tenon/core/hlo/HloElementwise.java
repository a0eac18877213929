package dev.tenon.core.hlo;

import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Mnemonic;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.TensorType;
import java.util.List;
import java.util.function.Predicate;

/** StableHLO's and CHLO's elementwise ops. Their operands have one shape. */
public final class HloElementwise {

  private HloElementwise() {}

  private static boolean isInexact(DType type) {
    return type.part().isFloat();
  }

  private static boolean isBits(DType type) {
    return type == DType.BOOL || type.isInteger();
  }

  private static boolean isNumeric(DType type) {
    return type != DType.STRING;
  }

  /** A function of one number. */
  @Mnemonic("stablehlo.*")
  public record HloUnary(Kind kind, Value operand) implements Op.Single {
    /** The functions, with the element types that each accepts. */
    public enum Kind {
      ABS(DType::isNumber),
      NEGATE(DType::isNumber),
      SIGN(DType::isNumber),
      NOT(HloElementwise::isBits),
      COUNT_LEADING_ZEROS(DType::isInteger),
      POPCNT(DType::isInteger),
      CEIL(DType::isFloat),
      FLOOR(DType::isFloat),
      ROUND_NEAREST_AFZ(DType::isFloat),
      ROUND_NEAREST_EVEN(DType::isFloat),
      IS_FINITE(DType::isFloat),
      CBRT(HloElementwise::isInexact),
      COSINE(HloElementwise::isInexact),
      EXPONENTIAL(HloElementwise::isInexact),
      EXPONENTIAL_MINUS_ONE(HloElementwise::isInexact),
      IMAG(HloElementwise::isInexact),
      LOG(HloElementwise::isInexact),
      LOG_PLUS_ONE(HloElementwise::isInexact),
      LOGISTIC(HloElementwise::isInexact),
      REAL(HloElementwise::isInexact),
      RSQRT(HloElementwise::isInexact),
      SINE(HloElementwise::isInexact),
      SQRT(HloElementwise::isInexact),
      TAN(HloElementwise::isInexact),
      TANH(HloElementwise::isInexact);

      @SuppressWarnings("ImmutableEnumChecker") // The predicates have no state.
      private final Predicate<DType> accepts;

      Kind(Predicate<DType> accepts) {
        this.accepts = accepts;
      }
    }

    @Override
    public TensorType infer() {
      DType type = Check.type(kind.accepts, operand);
      return operand
          .type()
          .with(
              switch (kind) {
                case IS_FINITE -> DType.BOOL;
                case ABS, REAL, IMAG -> type.part();
                default -> type;
              });
    }
  }

  /** A function of two numbers. As in XLA, an integer over zero is -1, and leaves itself over. */
  @Mnemonic("stablehlo.*")
  public record HloBinary(Kind kind, Value lhs, Value rhs) implements Op.Single {
    /** The functions, with the element types that each accepts. */
    public enum Kind {
      ADD(DType::isNumber),
      MULTIPLY(DType::isNumber),
      MAXIMUM(DType::isNumber),
      MINIMUM(DType::isNumber),
      SUBTRACT(DType::isNumber),
      DIVIDE(DType::isNumber),
      POWER(DType::isNumber),
      REMAINDER(DType::isReal),
      AND(HloElementwise::isBits),
      OR(HloElementwise::isBits),
      XOR(HloElementwise::isBits),
      SHIFT_LEFT(DType::isInteger),
      SHIFT_RIGHT_ARITHMETIC(DType::isInteger),
      SHIFT_RIGHT_LOGICAL(DType::isInteger),
      ATAN2(HloElementwise::isInexact),
      COMPLEX(type -> type == DType.F32 || type == DType.F64);

      @SuppressWarnings("ImmutableEnumChecker") // The predicates have no state.
      private final Predicate<DType> accepts;

      Kind(Predicate<DType> accepts) {
        this.accepts = accepts;
      }
    }

    @Override
    public TensorType infer() {
      DType type = Check.type(kind.accepts, lhs, rhs);
      DType paired = type == DType.F32 ? DType.C64 : DType.C128;
      return new TensorType(
          kind == Kind.COMPLEX ? paired : type, HloCheck.sameShape(List.of(lhs, rhs)));
    }
  }

  /** The special functions of CHLO. nn has the first eight too, but only for real numbers. */
  @Mnemonic("chlo.*")
  public record Special(Kind kind, Value operand) implements Op.Single {
    /** The functions. */
    public enum Kind {
      ACOS,
      ACOSH,
      ASIN,
      ASINH,
      ATAN,
      ATANH,
      COSH,
      SINH,
      BESSEL_I1E,
      DIGAMMA,
      ERF_INV,
      LGAMMA;

      /** Whether nn has it too. These are also the ones that take complex numbers. */
      public boolean hasTwin() {
        return compareTo(SINH) <= 0;
      }
    }

    @Override
    public TensorType infer() {
      return operand
          .type()
          .with(Check.type(kind.hasTwin() ? HloElementwise::isInexact : DType::isFloat, operand));
    }
  }

  /** In the total order of floats, -NaN < -infinity < -0 < 0 < infinity < NaN. */
  @Mnemonic("stablehlo.compare")
  public record HloCompare(Value lhs, Value rhs, Compare.Kind direction, boolean totalOrder)
      implements Op.Single {
    @Override
    public TensorType infer() {
      Check.type(totalOrder ? DType::isFloat : HloElementwise::isNumeric, lhs, rhs);
      return new TensorType(DType.BOOL, HloCheck.sameShape(List.of(lhs, rhs)));
    }
  }

  /** The predicate may also be a scalar. */
  @Mnemonic("stablehlo.select")
  public record HloSelect(Value pred, Value onTrue, Value onFalse) implements Op.Single {
    @Override
    public TensorType infer() {
      Check.type(DType.BOOL::equals, pred);
      Shape shape =
          HloCheck.sameShape(
              pred.rank() == 0 ? List.of(onTrue, onFalse) : List.of(onTrue, onFalse, pred));
      return new TensorType(Check.type(HloElementwise::isNumeric, onTrue, onFalse), shape);
    }
  }

  /** Rounds to a narrower float format, without its subnormal numbers, and converts back. */
  @Mnemonic("stablehlo.reduce_precision")
  public record ReducePrecision(Value operand, int exponentBits, int mantissaBits)
      implements Op.Single {
    @Override
    public TensorType infer() {
      Check.that(
          exponentBits >= 1 && mantissaBits >= 0,
          "e%dm%d is not a format",
          exponentBits,
          mantissaBits);
      return operand.type().with(Check.type(DType::isFloat, operand));
    }

    public int ownExponentBits() {
      return switch (operand.dtype()) {
        case F16 -> 5;
        case F64 -> 11;
        default -> 8;
      };
    }
  }

  /** Unlike nn.quantize, it rounds ties to even and keeps to the stored range {@code min..max}. */
  @Mnemonic("stablehlo.uniform_quantize")
  public record UniformQuantize(
      Value operand, DType storage, Quantization quantization, long min, long max)
      implements Op.Single {
    @Override
    public TensorType infer() {
      Check.type(DType::isFloat, operand);
      Check.that(min <= max, "the stored range %d to %d is empty", min, max);
      return new TensorType(storage, operand.shape(), quantization);
    }
  }
}
