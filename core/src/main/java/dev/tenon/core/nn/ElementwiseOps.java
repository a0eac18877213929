package dev.tenon.core.nn;

import dev.tenon.core.ir.AxisMap;
import dev.tenon.core.ir.AxisMap.Setting;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Mnemonic;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.TensorType;
import java.util.function.Predicate;

/** Ops that compute each element from those at the same place, with NumPy's broadcasting. */
public final class ElementwiseOps {
  private ElementwiseOps() {}

  /** A function of one number. */
  @Mnemonic("nn.*")
  public record Unary(Kind kind, Value input) implements Op.Elementwise {
    /** The weight of x^3 in GELU's tanh form (Hendrycks and Gimpel, 2016). */
    public static final double GELU_CUBIC = 0.044715;

    /** The functions, with the element types that each accepts. */
    public enum Kind {
      NEG(DType::isNumber),
      SQUARE(DType::isNumber),
      ABS(DType::isReal),
      SIGN(DType::isReal),
      /** Logical for bool, and bitwise for integers. */
      NOT(type -> type == DType.BOOL || type.isInteger()),
      FLOOR,
      CEIL,
      /** To the nearest integer, and ties to even. */
      ROUND,
      SQRT,
      RSQRT,
      EXP,
      LOG,
      SIN,
      COS,
      TANH,
      SIGMOID,
      ERF,
      ERFC,
      /** log(1 + x) and exp(x) - 1, which keep the digits of a small x. */
      LOG1P,
      EXPM1,
      CBRT,
      TAN,
      ASIN,
      ACOS,
      ATAN,
      SINH,
      COSH,
      ASINH,
      ACOSH,
      ATANH,
      SOFTPLUS,
      ELU,
      GELU,
      /** GELU's approximation by tanh. */
      GELU_TANH,
      HARD_SWISH;

      private final Predicate<DType> accepts;

      Kind() {
        this(DType::isFloat);
      }

      Kind(Predicate<DType> accepts) {
        this.accepts = accepts;
      }
    }

    @Override
    public TensorType infer() {
      return new TensorType(Check.type(kind.accepts, input), input.shape());
    }
  }

  /** A function of two numbers. Integer results wrap around. */
  @Mnemonic("nn.*")
  public record Binary(Kind kind, Value lhs, Value rhs) implements Op.Broadcasting {
    /** The functions, with the element types that each accepts. */
    public enum Kind {
      ADD(DType::isNumber),
      SUB(DType::isNumber),
      MUL(DType::isNumber),
      /** Integers truncate toward zero. */
      DIV(DType::isNumber),
      FLOOR_DIV(DType::isReal),
      /** The remainder with the sign of the divisor. */
      FLOOR_MOD(DType::isReal),
      /** The remainder with the sign of the dividend. */
      REMAINDER(DType::isReal),
      POW(DType::isReal),
      /** The angle of the point whose y is the left and whose x is the right. */
      ATAN2(DType::isFloat),
      /** The count is clamped to between 0 and one less than the width, as it is for the next. */
      SHIFT_LEFT(DType::isInteger),
      /** A signed type keeps its sign. */
      SHIFT_RIGHT(DType::isInteger),
      /** NaN if either is, as is the minimum. */
      MAXIMUM(DType::isReal),
      MINIMUM(DType::isReal),
      SQUARED_DIFFERENCE(DType::isReal),
      /** The left where it is not negative, else the product. */
      PRELU(DType::isFloat),
      /** Logical for bool, and bitwise for integers, as are the next two. */
      AND(Kind::isBits),
      OR(Kind::isBits),
      XOR(Kind::isBits);

      private final Predicate<DType> accepts;

      Kind(Predicate<DType> accepts) {
        this.accepts = accepts;
      }

      private static boolean isBits(DType type) {
        return type == DType.BOOL || type.isInteger();
      }

      public boolean commutes() {
        return switch (this) {
          case ADD, MUL, MAXIMUM, MINIMUM, SQUARED_DIFFERENCE, AND, OR, XOR -> true;
          default -> false;
        };
      }
    }

    @Override
    public boolean keepsQuantization() {
      return kind == Kind.MAXIMUM || kind == Kind.MINIMUM;
    }

    @Override
    public TensorType infer() {
      return new TensorType(Check.type(kind.accepts, lhs, rhs), lhs.shape().broadcast(rhs.shape()));
    }
  }

  /** With a NaN, only {@code NOT_EQUAL} holds. */
  @Mnemonic("nn.*")
  public record Compare(Kind kind, Value lhs, Value rhs) implements Op.Broadcasting {
    /** The relations. */
    public enum Kind {
      EQUAL,
      NOT_EQUAL,
      LESS,
      LESS_EQUAL,
      GREATER,
      GREATER_EQUAL
    }

    @Override
    public TensorType infer() {
      boolean ordered = kind != Kind.EQUAL && kind != Kind.NOT_EQUAL;
      Check.type(type -> !ordered || type.isReal() || type == DType.BOOL, lhs, rhs);
      return new TensorType(DType.BOOL, lhs.shape().broadcast(rhs.shape()));
    }
  }

  @Mnemonic("nn.select")
  public record Select(Value condition, Value ifTrue, Value ifFalse) implements Op.Broadcasting {
    @Override
    public boolean keepsQuantization() {
      return true;
    }

    @Override
    public TensorType infer() {
      Check.type(DType.BOOL::equals, condition);
      Shape shape = condition.shape().broadcast(ifTrue.shape()).broadcast(ifFalse.shape());
      return new TensorType(Check.alike(ifTrue, ifFalse), shape);
    }
  }

  /**
   * ReLU and all its bounded variants; NaN stays NaN. No other op has an activation attribute: the
   * .tflite writer and the engine each fuse a clamp into its producer, so no rule has to think of
   * it.
   */
  @Mnemonic("nn.clamp")
  public record Clamp(Value input, double low, double high) implements Op.Elementwise {
    @Override
    public TensorType infer() {
      Check.that(low <= high, "the lower bound %s is above the upper bound %s", low, high);
      return new TensorType(Check.type(DType::isReal, input), input.shape());
    }

    public boolean is(double otherLow, double otherHigh) {
      return low == otherLow && high == otherHigh;
    }
  }

  /**
   * Converts as C does. Floats truncate to integers, and complex numbers lose the imaginary part.
   */
  @Mnemonic("nn.cast")
  public record Cast(Value input, DType to) implements Op.Elementwise {
    @Override
    public TensorType infer() {
      Check.that(input.dtype() != DType.STRING && to != DType.STRING, "strings cannot be cast");
      return input.type().with(to);
    }
  }

  @Mnemonic("nn.quantize")
  public record Quantize(Value input, DType storage, Quantization quantization)
      implements Op.Single, Op.Permutable {
    @Override
    public TensorType infer() {
      Check.type(DType::isFloat, input);
      return new TensorType(storage, input.shape(), quantization);
    }

    @Override
    public AxisMap axisMap() {
      return AxisMap.keeping(input);
    }
  }

  /** Widens quantized or half-precision numbers to f32. It is never folded: weights stay small. */
  @Mnemonic("nn.dequantize")
  public record Dequantize(Value input) implements Op.Single, Op.Permutable {
    @Override
    public TensorType infer() {
      Check.type(DType::isFloat, input);
      return input.type().with(DType.F32);
    }

    @Override
    public AxisMap axisMap() {
      return AxisMap.keeping(input);
    }
  }

  /**
   * Reads the bytes as another type. A narrower one adds a last axis, and a wider one takes it
   * away.
   */
  @Mnemonic("nn.bitcast")
  public record Bitcast(Value input, DType to) implements Op.Single {
    @Override
    public TensorType infer() {
      int from = input.dtype().bits();
      Check.that(from >= Byte.SIZE && to.bits() >= Byte.SIZE, "%s cannot be read as %s", input, to);
      Shape shape = input.shape();
      if (from > to.bits()) return new TensorType(to, shape.concat(Shape.of(from / to.bits())));
      if (from == to.bits()) return new TensorType(to, shape);
      Check.same(
          Check.leastRank(input, 1).dim(-1),
          Dim.of(to.bits() / from),
          "the last extent and the ratio of the widths");
      return new TensorType(to, shape.slice(0, shape.rank() - 1));
    }
  }

  /**
   * Rounds to the grid that quantizing to a range would give, as models do in quantization-aware
   * training. The bounds are scalars, or vectors along the last axis.
   *
   * @param narrow leave out the lowest level, so that the grid can be symmetric
   */
  @Mnemonic("nn.fake_quant")
  public record FakeQuant(Value input, Value min, Value max, int bits, boolean narrow)
      implements Op.Single, Op.Permutable {
    /**
     * Evenly spaced levels from {@code low} to {@code high}, of which number {@code zeroPoint} is
     * 0.
     */
    public record Grid(float low, float high, float step, int zeroPoint) {}

    @Override
    public TensorType infer() {
      Check.that(bits >= 2 && bits <= 16, "%d bits are not between 2 and 16", bits);
      Shape bounds = min.rank() == 0 ? Shape.SCALAR : Shape.of(Check.leastRank(input, 1).dim(-1));
      Check.shape(min, bounds);
      Check.shape(max, bounds);
      return new TensorType(Check.type(DType.F32::equals, input, min, max), input.shape());
    }

    public int firstLevel() {
      return narrow ? 1 : 0;
    }

    public int lastLevel() {
      return (1 << bits) - 1;
    }

    /**
     * The grid of a channel with constant bounds. It is moved so that 0 lies on it, in f32 as
     * TensorFlow does.
     */
    public Grid grid(long channel) {
      float from = (float) min.tensor().resolved().getDouble(channel);
      float step =
          ((float) max.tensor().resolved().getDouble(channel) - from)
              / (lastLevel() - firstLevel());
      int zero =
          step == 0
              ? firstLevel()
              : Math.clamp(Math.round(firstLevel() - from / step), firstLevel(), lastLevel());
      return new Grid((firstLevel() - zero) * step, (lastLevel() - zero) * step, step, zero);
    }

    @Override
    public AxisMap axisMap() {
      return min.rank() == 0
          ? AxisMap.keeping(input, Setting.FIXED, Setting.FIXED)
          : AxisMap.alongLast(operands());
    }
  }
}
