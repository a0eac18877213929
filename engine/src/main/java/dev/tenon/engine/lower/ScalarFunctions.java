package dev.tenon.engine.lower;

import static java.lang.Double.doubleToRawLongBits;
import static java.lang.Double.longBitsToDouble;

import dev.tenon.core.eval.integer.IntegerArithmetic;
import dev.tenon.core.eval.integer.IntegerFunctions;
import dev.tenon.core.eval.math.Scalars;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.fixed.Multiplier;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Cast;
import dev.tenon.core.nn.ElementwiseOps.Clamp;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.ElementwiseOps.Quantize;
import dev.tenon.core.nn.ElementwiseOps.Select;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Integers.OnStored;
import dev.tenon.core.nn.Integers.Quantized;
import dev.tenon.core.nn.Integers.Requantize;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import java.util.function.DoubleBinaryOperator;
import java.util.function.DoubleUnaryOperator;
import java.util.function.IntBinaryOperator;
import java.util.function.IntUnaryOperator;
import java.util.function.LongBinaryOperator;
import java.util.function.LongUnaryOperator;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The elementwise ops as loops over arrays of elements, in the form that an {@link ElementCursor}
 * gives. Their results are exactly the reference evaluator's, whose functions they call.
 */
final class ScalarFunctions {
  /** Has an array for each operand, and replaces the first's elements by the results. */
  interface Loop {
    void run(long[][] operands, int count);
  }

  private ScalarFunctions() {}

  /** Null for an op that has none. */
  static @Nullable Loop of(Op op) {
    return switch (op) {
      case Quantized q -> quantized(q);
      case Requantize requantize ->
          requantize(Affine.of(requantize.input().type()), Affine.of(requantize.infer()));
      case Quantize quantize
          when !quantize.input().type().isQuantized() && quantize.storage() == DType.I16 -> {
        Affine grid = Affine.of(quantize.infer());
        yield each(x -> grid.quantize((float) longBitsToDouble(x)));
      }
      case Dequantize(Value input)
          when input.type().isQuantized() && input.dtype() == DType.I16 -> {
        Affine grid = Affine.of(input.type());
        yield each(x -> doubleToRawLongBits(grid.dequantize((int) x)));
      }
      case OnStored(Cast(Value input, DType to)) -> cast(input.dtype(), to);
      default -> op.operands().stream().anyMatch(x -> x.type().isQuantized()) ? null : plain(op);
    };
  }

  private static @Nullable Loop plain(Op op) {
    return switch (op) {
      case Unary(Unary.Kind kind, Value x) when x.dtype().isFloat() -> {
        DoubleUnaryOperator f = Scalars.real(kind);
        yield each(bits -> doubleToRawLongBits(f.applyAsDouble(longBitsToDouble(bits))));
      }
      case Unary(Unary.Kind kind, Value x) -> each(Scalars.integer(kind, x.dtype()));
      case Binary(Binary.Kind kind, Value a, _) -> pairs(binary(kind, a.dtype()));
      case Compare(Compare.Kind kind, Value a, _) -> compare(kind, a.dtype().isFloat());
      case Cast(Value x, DType to) -> cast(x.dtype(), to);
      case Clamp(Value x, double low, double high) when x.dtype().isFloat() ->
          each(bits -> doubleToRawLongBits(Math.clamp(longBitsToDouble(bits), low, high)));
      case Clamp(Value x, double low, double high) -> {
        long least = element(x.dtype(), low);
        long most = element(x.dtype(), high);
        yield each(value -> Math.min(Math.max(value, least), most));
      }
      case Select _ ->
          (x, count) -> {
            for (int i = 0; i < count; i++) x[0][i] = x[0][i] != 0 ? x[1][i] : x[2][i];
          };
      default -> null;
    };
  }

  static LongBinaryOperator binary(Binary.Kind kind, DType type) {
    if (!type.isFloat()) return Scalars.integer(kind, type);
    DoubleBinaryOperator f = Scalars.real(kind, type);
    return (a, b) -> doubleToRawLongBits(f.applyAsDouble(longBitsToDouble(a), longBitsToDouble(b)));
  }

  /** The element of a type that is nearest to a number. */
  static long element(DType type, double number) {
    return type.isFloat() ? doubleToRawLongBits(number) : Tensor.scalar(type, number).getLong(0);
  }

  /** Masks compare each position with each other, so integers have a loop with no call in it. */
  private static Loop compare(Compare.Kind kind, boolean floats) {
    // One bit for each way in which a may relate to b: less, equal, greater or unordered.
    int holds =
        switch (kind) {
          case LESS -> 0b0001;
          case EQUAL -> 0b0010;
          case GREATER -> 0b0100;
          case LESS_EQUAL -> 0b0011;
          case GREATER_EQUAL -> 0b0110;
          case NOT_EQUAL -> 0b1101;
        };
    if (floats) {
      return pairs(
          (first, second) -> {
            double a = longBitsToDouble(first);
            double b = longBitsToDouble(second);
            return (holds >> (a < b ? 0 : a == b ? 1 : a > b ? 2 : 3)) & 1;
          });
    }
    return (x, count) -> {
      for (int i = 0; i < count; i++)
        x[0][i] = (holds >> (1 + Integer.signum(Long.compare(x[0][i], x[1][i])))) & 1;
    };
  }

  private static Loop cast(DType from, DType to) {
    // Storing the element rounds it or wraps it around.
    if (from.isFloat() == to.isFloat()) return (_, _) -> {};
    if (to == DType.F32) return each(x -> doubleToRawLongBits((float) x));
    if (to == DType.F64) return each(x -> doubleToRawLongBits((double) x));
    if (to == DType.BOOL) return each(x -> longBitsToDouble(x) == 0 ? 0 : 1);
    if (to.bits() < 32) return each(x -> (int) longBitsToDouble(x));
    long least = to.min();
    long most = to.max();
    return each(x -> Math.clamp((long) longBitsToDouble(x), least, most));
  }

  private static Loop requantize(Affine from, Affine to) {
    Multiplier factor = Multiplier.of((double) from.scale() / to.scale());
    long zeroIn = from.zero();
    long zeroOut = to.zero();
    long least = to.storage().min();
    long most = to.storage().max();
    return (x, count) -> {
      for (int i = 0; i < count; i++)
        x[0][i] = Math.min(Math.max(factor.apply((int) (x[0][i] - zeroIn)) + zeroOut, least), most);
    };
  }

  private static @Nullable Loop quantized(Quantized q) {
    if (q.op() instanceof Select(_, Value a, Value b)) {
      boolean oneGrid =
          Stream.of(a, b)
              .allMatch(x -> x.type().isQuantized() && Affine.of(x.type()).equals(q.output()));
      return oneGrid ? plain(q.op()) : null;
    }
    if (!q.operands().stream().allMatch(x -> x.type().isQuantized())) return null;
    long least = q.min();
    long most = q.max();
    if (q.op() instanceof Unary unary) {
      IntUnaryOperator f = IntegerFunctions.function(unary, q);
      return each(x -> Math.min(Math.max(f.applyAsInt((int) x), least), most));
    }
    if (!(q.op() instanceof Binary binary)) return null;
    IntBinaryOperator f = IntegerArithmetic.function(binary, q);
    long zeroA = Affine.of(binary.lhs().type()).zero();
    long zeroB = Affine.of(binary.rhs().type()).zero();
    long zero = q.output().zero();
    return (x, count) -> {
      for (int i = 0; i < count; i++) {
        long steps = f.applyAsInt((int) (x[0][i] - zeroA), (int) (x[1][i] - zeroB));
        x[0][i] = Math.min(Math.max(steps + zero, least), most);
      }
    };
  }

  private static Loop each(LongUnaryOperator f) {
    return (x, count) -> {
      for (int i = 0; i < count; i++) x[0][i] = f.applyAsLong(x[0][i]);
    };
  }

  private static Loop pairs(LongBinaryOperator f) {
    return (x, count) -> {
      for (int i = 0; i < count; i++) x[0][i] = f.applyAsLong(x[0][i], x[1][i]);
    };
  }
}
