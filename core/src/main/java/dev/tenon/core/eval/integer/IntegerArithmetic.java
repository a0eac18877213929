package dev.tenon.core.eval.integer;

import static dev.tenon.core.eval.integer.IntegerKernels.centred;
import static dev.tenon.core.eval.integer.IntegerKernels.fold;
import static dev.tenon.core.eval.integer.IntegerKernels.integers;
import static dev.tenon.core.eval.integer.IntegerKernels.lacking;
import static dev.tenon.core.eval.integer.IntegerKernels.map;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.fixed.Addition;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.fixed.FixedPoint;
import dev.tenon.core.fixed.Multiplier;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Clamp;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.Integers.Quantized;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import java.util.function.IntBinaryOperator;
import java.util.function.UnaryOperator;

/** Integer kernels of the functions of two numbers, and of clamps. */
public final class IntegerArithmetic {
  private IntegerArithmetic() {}

  @EvaluatesQuantized
  static Tensor binary(Binary op, Quantized q) {
    if (op.kind() == Binary.Kind.PRELU && !op.rhs().type().isQuantized()) return leakyRelu(op, q);
    IntBinaryOperator function = function(op, q);
    long zero = q.output().zero();
    Shape shape = op.infer().shape();
    Tensor x = centred(op.lhs()).broadcastTo(shape);
    Tensor y = centred(op.rhs()).broadcastTo(shape);
    return integers(shape, i -> function.applyAsInt((int) x.getLong(i), (int) y.getLong(i)) + zero);
  }

  /** The operands and the result count steps from their zero points. The result is not clamped. */
  public static IntBinaryOperator function(Binary op, Quantized q) {
    Affine out = q.output();
    Affine a = Affine.of(op.lhs().type());
    Affine b = Affine.of(op.rhs().type());
    if (a.storage() != b.storage()) throw lacking(q);
    return switch (op.kind()) {
      case ADD, SUB -> {
        Addition addition = Addition.of(a, b, out);
        int sign = op.kind() == Binary.Kind.ADD ? 1 : -1;
        yield (x, y) -> addition.apply(x, y, sign);
      }
      case MUL -> {
        // From 16 bits to 8, both sides are fractions, whatever their scales.
        if (a.storage().bits() > out.storage().bits())
          yield (x, y) -> (int) FixedPoint.shiftRight(FixedPoint.INT16.multiply(x, y), Byte.SIZE);
        Multiplier factor = Multiplier.of(a.scale() * b.scale() / out.scale());
        yield (x, y) -> factor.apply(x * y);
      }
      case DIV -> quotient(Multiplier.of(a.scale() / (b.scale() * out.scale())));
      case SQUARED_DIFFERENCE -> {
        Addition parts = Addition.of(a, b, out);
        double unit = 2.0 * Math.max(a.scale(), b.scale());
        Multiplier factor = Multiplier.of(unit * unit / Math.scalb(out.scale(), 14));
        yield (x, y) -> {
          int difference = parts.lhs().apply(x << 7) - parts.rhs().apply(y << 7);
          return factor.apply(difference * difference);
        };
      }
      case PRELU -> {
        Multiplier above = Multiplier.of(a.scale() / out.scale());
        Multiplier below = Multiplier.of(a.scale() * b.scale() / out.scale());
        yield (x, y) -> x >= 0 ? above.apply(x) : below.apply(x * y);
      }
      // These compare the stored integers, whatever their scales.
      case MAXIMUM -> (x, y) -> Math.max(x + a.zero(), y + b.zero()) - out.zero();
      case MINIMUM -> (x, y) -> Math.min(x + a.zero(), y + b.zero()) - out.zero();
      default -> throw lacking(q);
    };
  }

  private static Tensor leakyRelu(Binary op, Quantized q) {
    if (op.rhs().rank() > 0) throw lacking(q);
    Affine out = q.output();
    float scale = Affine.of(op.lhs().type()).scale();
    Multiplier above = Multiplier.of(scale / out.scale());
    Multiplier below = Multiplier.of(scale * (float) op.rhs().tensor().getDouble(0) / out.scale());
    return map(centred(op.lhs()), x -> (x >= 0 ? above : below).apply(x) + out.zero());
  }

  /** Multiplies by the divisor's reciprocal, with both first shifted as far left as they go. */
  private static IntBinaryOperator quotient(Multiplier factor) {
    return (dividend, divisor) -> {
      if (divisor == 0) throw Code.BAD_INPUT.refuse("a quantized tensor is divided by zero");
      int x = divisor < 0 ? -dividend : dividend;
      int zeros = Integer.numberOfLeadingZeros(Math.abs(divisor));
      long reciprocal =
          FixedPoint.INT32.reciprocalOfOnePlus((Math.abs(divisor) << zeros) - Integer.MIN_VALUE);
      int headroom = Integer.numberOfLeadingZeros(x < 0 ? ~x : x) - 1;
      int unscaled = new Multiplier((int) reciprocal, headroom).apply(x);
      return factor.shifted(zeros - 31 - headroom).apply(unscaled);
    };
  }

  @EvaluatesQuantized
  static Tensor clamp(Clamp op, Quantized q) {
    Affine out = q.output();
    Multiplier factor = Multiplier.of(Affine.of(op.input().type()).scale() / out.scale());
    int min = out.quantize((float) op.low());
    int max = out.quantize((float) op.high());
    return map(centred(op.input()), x -> Math.clamp(factor.apply(x) + out.zero(), min, max));
  }

  /** Each side is scaled to a unit of 1/256, so that nearer numbers count as equal. */
  public static Tensor compare(Compare op) {
    UnaryOperator<Value> common =
        x -> {
          Multiplier factor = Multiplier.of(Affine.of(x.type()).scale());
          return Value.of(map(centred(x), each -> factor.apply(each << 8)));
        };
    return fold(OpSchema.map(op, common, region -> region));
  }
}
