package dev.tenon.core.eval.integer;

import static dev.tenon.core.eval.integer.IntegerKernels.byRow;
import static dev.tenon.core.eval.integer.IntegerKernels.lacking;
import static dev.tenon.core.fixed.FixedPoint.INT16;
import static dev.tenon.core.fixed.FixedPoint.INT32;

import dev.tenon.core.fixed.Affine;
import dev.tenon.core.fixed.FixedPoint;
import dev.tenon.core.fixed.LookupTable;
import dev.tenon.core.fixed.Multiplier;
import dev.tenon.core.nn.Integers.Quantized;
import dev.tenon.core.nn.Integers.ScaledSoftmax;
import dev.tenon.core.nn.Reductions.Softmax;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import java.util.function.UnaryOperator;
import java.util.stream.LongStream;

/** Softmax in fixed point. The result's scale is set by its type, whatever it is said to be. */
public final class IntegerSoftmax {
  /** The integer bits of an element's distance from the greatest, and of the sum of their exps. */
  private static final int DISTANCE_BITS = 5;

  private static final int SUM_BITS = 12;

  private static final Affine FRACTION = new Affine(DType.I16, 2f / 65535, 0);

  /** Over [-10, 0]. */
  private static final LookupTable EXP =
      new LookupTable(
          new Affine(DType.I16, 10f / 65535, Short.MAX_VALUE), FRACTION, StrictMath::exp);

  /** Over [0, 1]. */
  private static final LookupTable RECIPROCAL_OF_ONE_PLUS =
      new LookupTable(
          new Affine(DType.I16, 1f / 65535, Short.MIN_VALUE), FRACTION, x -> 1 / (1 + (float) x));

  private IntegerSoftmax() {}

  @EvaluatesQuantized
  static Tensor softmax(Softmax op, Quantized q) {
    if (op.kind() == Softmax.Kind.SOFTMAX) return scaled(new ScaledSoftmax(op.input(), 1), q);
    if (q.storage() == DType.I16 || op.input().dtype() != q.storage()) throw lacking(q);
    Multiplier factor = toDistance(Affine.of(op.input().type()).scale());
    return byRow(op.input().tensor(), row -> logarithms(belowGreatest(row), factor, q.storage()));
  }

  @EvaluatesQuantized
  static Tensor scaled(ScaledSoftmax op, Quantized q) {
    return byRow(op.input().tensor(), ofRow(op, q));
  }

  /** From a row of stored integers to another, which is not clamped. */
  public static UnaryOperator<long[]> ofRow(ScaledSoftmax op, Quantized q) {
    double unit = Affine.of(op.input().type()).scale() * op.beta();
    if (op.input().dtype() == DType.I16) {
      Multiplier factor = Multiplier.of((float) unit / (10.0 / 65535));
      return row -> byTables(belowGreatest(row), factor);
    }
    Multiplier factor = toDistance(unit);
    return row -> bySeries(belowGreatest(row), factor, q.storage());
  }

  private static Multiplier toDistance(double unit) {
    return Multiplier.of(Math.min(Math.scalb(unit, 31 - DISTANCE_BITS), Integer.MAX_VALUE));
  }

  private static long[] bySeries(long[] row, Multiplier factor, DType storage) {
    long[] exps = exps(row, factor);
    int sum = sum(exps);
    int zeros = Integer.numberOfLeadingZeros(sum);
    long reciprocal = INT32.reciprocalOfOnePlus((sum << zeros) - Integer.MIN_VALUE);
    int shift = SUM_BITS - zeros + 31 - storage.bits();
    return LongStream.of(exps)
        .map(exp -> FixedPoint.shiftRight(INT32.multiply(reciprocal, exp), shift) + storage.min())
        .toArray();
  }

  /** In sixteenths, down from the top of the range. */
  private static long[] logarithms(long[] row, Multiplier factor, DType storage) {
    long logOfSum = log(sum(exps(row, factor)));
    return LongStream.of(row)
        .map(
            x ->
                x < -radius(factor)
                    ? storage.min()
                    : FixedPoint.shiftRight(
                            factor.apply((int) x) - logOfSum, 31 - DISTANCE_BITS - 4)
                        + storage.max())
        .toArray();
  }

  /**
   * The logarithm of a sum, with a distance's integer bits. A power of the square root of 2 brings
   * the sum near the fourth root of 1/2, where a rational function is exact enough.
   */
  private static long log(int sum) {
    double root = Math.sqrt(Math.sqrt(2));
    int zeros = Integer.numberOfLeadingZeros(sum);
    int room = Integer.numberOfLeadingZeros((int) scale(sum, Math.sqrt(0.5))) - 1;
    long r =
        Math.min(
            INT32.shift(scale(INT32.shift(sum, zeros - 1), Math.sqrt(0.5)), 1),
            INT32.shift(sum, room));
    long quarters = Math.max(4 * (SUM_BITS - zeros) + 1, 4 * (SUM_BITS - room) - 1);
    long q = 2 * (r - fraction(1 / root));
    long square = INT32.multiply(q, q);
    long numerator = INT32.multiply(q, r) + scale(INT32.multiply(q, square), root * 11 / 240);
    long denominator =
        INT32.multiply(
                (r + fraction(1 / root) + 1) / 2,
                fraction(2 / root - root) + q + scale(square, root / 20))
            + scale(q, root / 4);
    int bits = DISTANCE_BITS + 1;
    return INT32.shift(
        scale(quarters << (29 - bits), StrictMath.log(2))
            + INT32.multiply(INT32.shift(numerator, -bits), INT32.reciprocalOfOnePlus(denominator)),
        1);
  }

  private static long fraction(double real) {
    return Math.round(real * 0x1p31);
  }

  private static long scale(long x, double factor) {
    return INT32.multiply(x, fraction(factor));
  }

  /** A distance that would not fit its integer bits counts as infinite. */
  private static long radius(Multiplier factor) {
    return (long) Math.scalb(31.0, 31 - DISTANCE_BITS - factor.shift());
  }

  private static long[] exps(long[] row, Multiplier factor) {
    long radius = radius(factor);
    return LongStream.of(row)
        .map(x -> x < -radius ? 0 : INT32.exp(factor.apply((int) x), DISTANCE_BITS))
        .toArray();
  }

  private static int sum(long[] exps) {
    return (int)
        INT32.saturate(LongStream.of(exps).map(x -> FixedPoint.shiftRight(x, SUM_BITS)).sum());
  }

  private static long[] byTables(long[] row, Multiplier factor) {
    long[] exps =
        LongStream.of(row)
            .map(
                x ->
                    EXP.apply((int) INT16.saturate((long) factor.apply((int) x) + Short.MAX_VALUE)))
            .toArray();
    int sum = (int) INT32.saturate(LongStream.of(exps).sum());
    int zeros = Integer.numberOfLeadingZeros(sum);
    long normal =
        (((long) sum << (zeros - 1)) + (1 << 13)) >> 14; // In [1, 2], with 16 fraction bits.
    long reciprocal = RECIPROCAL_OF_ONE_PLUS.apply((int) INT16.saturate(normal - (3 << 15)));
    int shift = 31 - zeros;
    return LongStream.of(exps)
        .map(exp -> (exp * reciprocal + (1L << (shift - 1))) >> shift)
        .toArray();
  }

  private static long[] belowGreatest(long[] row) {
    long max = LongStream.of(row).max().orElseThrow();
    return LongStream.of(row).map(x -> x - max).toArray();
  }
}
