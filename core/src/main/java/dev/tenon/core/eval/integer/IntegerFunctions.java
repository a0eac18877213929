package dev.tenon.core.eval.integer;

import static dev.tenon.core.eval.integer.IntegerKernels.byRow;
import static dev.tenon.core.eval.integer.IntegerKernels.centred;
import static dev.tenon.core.eval.integer.IntegerKernels.lacking;
import static dev.tenon.core.eval.integer.IntegerKernels.map;
import static dev.tenon.core.eval.integer.IntegerKernels.stored;
import static dev.tenon.core.fixed.FixedPoint.INT16;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.eval.math.Scalars;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.fixed.FixedPoint;
import dev.tenon.core.fixed.LookupTable;
import dev.tenon.core.fixed.Multiplier;
import dev.tenon.core.ir.Check;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Integers.Quantized;
import dev.tenon.core.nn.Reductions.L2Normalize;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import java.util.Arrays;
import java.util.function.DoubleUnaryOperator;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/** Integer kernels of the functions of one number. */
public final class IntegerFunctions {
  /** The sigmoid in steps of 1/24 from 0, with 16 fraction bits. Tanh comes from it too. */
  private static final int[] SIGMOID =
      IntStream.range(0, 256).map(IntegerFunctions::knot).toArray();

  private IntegerFunctions() {}

  /** Each knot is raised by half the error in the middle of its piece. */
  private static int knot(int i) {
    DoubleUnaryOperator f = at -> 65536 / (1 + StrictMath.exp(-at / 24));
    double error = f.applyAsDouble(i + 0.5) - (f.applyAsDouble(i) + f.applyAsDouble(i + 1)) / 2;
    return i == 255 ? 65535 : (int) Math.round(f.applyAsDouble(i) + error / 2);
  }

  @EvaluatesQuantized
  static Tensor unary(Unary op, Quantized q) {
    return map(op.input().tensor(), function(op, q));
  }

  /** From a stored integer to a stored integer, which is not clamped. */
  public static IntUnaryOperator function(Unary op, Quantized q) {
    Affine in = Affine.of(op.input().type());
    Affine out = q.output();
    if (in.storage() != out.storage()) throw lacking(q);
    boolean wide = in.storage() == DType.I16;
    return switch (op.kind()) {
      case ABS -> {
        Multiplier factor = Multiplier.of(in.scale() / out.scale());
        yield x -> factor.apply(Math.abs(x - in.zero())) + out.zero();
      }
      case SIGMOID -> wide ? sigmoid(in) : table(op, out);
      case TANH -> wide ? tanh(in) : table(op, out);
      case HARD_SWISH -> hardSwish(in, out);
      case RSQRT -> wide ? table(op, out) : rsqrt(in, out);
      case EXP, LOG, ELU, GELU, GELU_TANH, SQRT -> table(op, out);
      default -> throw lacking(q);
    };
  }

  /** Samples the float function: at every 8-bit integer, or at the knots of a 16-bit table. */
  private static IntUnaryOperator table(Unary op, Affine out) {
    Affine in = Affine.of(op.input().type());
    DoubleUnaryOperator exact = Scalars.real(op.kind());
    // Where these are undefined, LiteRT's tables hold the end of the range.
    DoubleUnaryOperator function =
        switch (op.kind()) {
          case LOG ->
              x -> x <= 0 ? out.dequantize((int) out.storage().min()) : exact.applyAsDouble(x);
          case RSQRT ->
              x -> x <= 0 ? out.dequantize((int) out.storage().max()) : exact.applyAsDouble(x);
          default -> exact;
        };
    if (in.storage() == DType.I16) return new LookupTable(in, out, function)::apply;
    int first = (int) in.storage().min();
    float inverse = 1 / out.scale();
    int[] table = new int[256];
    Arrays.setAll(
        table,
        i ->
            (int)
                (Affine.round((float) function.applyAsDouble(in.dequantize(first + i)) * inverse)
                    + out.zero()));
    return x -> table[x - first];
  }

  private static IntUnaryOperator sigmoid(Affine in) {
    return toTableUnits(in, false).andThen(IntegerFunctions::sigmoid);
  }

  private static IntUnaryOperator tanh(Affine in) {
    return toTableUnits(in, true).andThen(IntegerFunctions::tanh);
  }

  /** Rescales to units of 1/12288. Only the usual powers of two are rescaled exactly. */
  private static IntUnaryOperator toTableUnits(Affine in, boolean tanh) {
    double log = StrictMath.log(in.scale()) / StrictMath.log(2) + 12;
    long power = Math.round(log);
    if (Math.abs(log - power) < 1e-3 && (power == 0 || (tanh && power == 1)))
      return x -> x * (3 << power);
    double factor = in.scale() * 12288.0;
    int shift = Math.clamp(Math.getExponent(32767 / factor), 0, 31);
    int whole = (int) Math.scalb(factor, shift);
    return x -> (x * whole + (int) ((1L << shift) / 2)) >> shift;
  }

  /** From units of 1/12288 to a 16-bit fraction. */
  static int sigmoid(int x) {
    int y = interpolate(Math.abs(x), 9, 0x7fff << 10);
    return (x >= 0 ? y + (1 << 9) : (1 << 25) - y + (1 << 9) - 1) >> 10;
  }

  /** From units of 1/12288 to a 16-bit fraction. */
  static int tanh(int x) {
    int y = interpolate(Math.abs(x), 8, 0xffff << 8);
    return (x >= 0 ? y - (1 << 23) + (1 << 7) : -y + (1 << 23) + (1 << 7) - 1) >> 8;
  }

  private static int interpolate(int x, int bits, int beyond) {
    int piece = x >>> bits;
    if (piece >= SIGMOID.length - 1) return beyond;
    return (SIGMOID[piece] << bits)
        + (x & ((1 << bits) - 1)) * (SIGMOID[piece + 1] - SIGMOID[piece]);
  }

  /** x times a gate that rises from 0 at -3 to 1 at 3, all in 16 bits. */
  private static IntUnaryOperator hardSwish(Affine in, Affine out) {
    float fine = in.scale() / 128;
    Multiplier toOutput = Multiplier.of(fine / out.scale());
    Multiplier toGate = Multiplier.of(fine / (3f / 32768));
    Check.that(toOutput.shift() <= 0, "the result's scale %s is too fine", out.scale());
    return stored -> {
      long x = (stored - in.zero()) * 128L;
      long gate =
          INT16.multiply(INT16.shift(x, Math.max(0, toGate.shift() - 1)), toGate.shortMantissa());
      gate = (INT16.shift(gate, Math.min(1, toGate.shift())) + 32768) >> 1;
      long product = gate * INT16.multiply(x, toOutput.shortMantissa()) / 32768;
      return (int) FixedPoint.shiftRight(product, -toOutput.shift()) + out.zero();
    };
  }

  private static IntUnaryOperator rsqrt(Affine in, Affine out) {
    Multiplier factor = Multiplier.of(1.0 / ((float) Math.sqrt(in.scale()) * out.scale()));
    return x -> {
      if (x < in.zero()) throw Code.BAD_INPUT.refuse("a quantized rsqrt has a negative input");
      if (x == in.zero()) return Integer.MAX_VALUE;
      return factor.shifted(-20).apply(Multiplier.inverseRoot(x - in.zero()).shifted(20).apply(1))
          + out.zero();
    };
  }

  /** The result has the scale 1/128, whatever it is said to have. */
  @EvaluatesQuantized
  static Tensor l2Normalize(L2Normalize op, Quantized q) {

    return byRow(
        centred(op.input()),
        row -> {
          Multiplier factor =
              Multiplier.inverseRoot((int) LongStream.of(row).map(x -> x * x).sum());
          return LongStream.of(row)
              .map(
                  x ->
                      (q.storage() == DType.U8
                          ? factor.apply((int) x * 128) + 128
                          : factor.shifted(7).apply((int) x)))
              .toArray();
        });
  }
}
