package dev.tenon.driver.verify;

import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Strides;
import dev.tenon.core.tensor.Tensor;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/**
 * One output of one call, beside what the source gave. Where the source gave NaN there is nothing
 * to agree with, since runtimes differ in how NaN passes through a maximum; and where it
 * overflowed, a rule may have avoided that.
 */
final class Comparison {
  /** Approximations of tanh and its kin are this far off near zero, however small the result. */
  private static final double FLOOR = 1e-6;

  /**
   * A difference above this share of the output says nothing about the conversion, noise or not.
   */
  private static final double MOST_NOISE = 0.05;

  /** An element that noise moves by this share of the whole output's range has no sure value. */
  private static final double MOST_SWING = 0.25;

  private static final int SAMPLED = 1000;

  private final Tensor got;
  private final Tensor want;
  private final boolean continuous;
  private final double largest;
  private final double accumulation;
  private double relative;
  private double absolute;

  private double worstGap;
  private long compared;
  private long misses;
  private long worstMiss = -1;

  /**
   * Compares every element.
   *
   * @param range the output's largest magnitude in any call
   * @param accumulation how many times a small model's tolerance this model gets
   */
  Comparison(Tensor got, Tensor want, double range, double accumulation) {
    this.got = got;
    this.accumulation = accumulation;
    // An output that merely happens to be tiny in this call is not held to its own size.
    this.largest = Math.max(range(want), Math.min(range, 1));
    this.want = want;
    this.continuous = want.dtype().part().isFloat() || want.type().isQuantized();
    if (!sameType()) return;
    if (continuous) chooseTolerance();
    double worstExcess = 0;
    for (long i = 0; i < want.count(); i++) {
      if (isUndefined(i)) continue;
      compared++;
      double gap = gap(got, i);
      worstGap = Math.max(worstGap, gap);
      double excess = gap - tolerance(i);
      if (excess > 0) misses++;
      if (excess > worstExcess) {
        worstExcess = excess;
        worstMiss = i;
      }
    }
  }

  /** The largest finite magnitude among numbers. */
  static double range(Tensor tensor) {
    double range = 0;
    for (long i = 0; tensor.dtype().isNumber() && i < tensor.count(); i++) {
      double size = Math.abs(tensor.getDouble(i)) + Math.abs(tensor.getImaginary(i));
      if (Double.isFinite(size)) range = Math.max(range, size);
    }
    return range;
  }

  static boolean hasNaN(Tensor tensor) {
    return tensor.dtype().isFloat() && !tensor.allMatch(x -> !Double.isNaN(x));
  }

  private boolean sameType() {
    return got.type().mayEqual(want.type());
  }

  /**
   * A typical element sets the absolute part. The largest would let a mask of -1e9 hide all else.
   */
  private void chooseTolerance() {

    if (want.type().isQuantized()) {
      absolute = 1; // Kernels may round differently by one step.
      return;
    }
    // An odd step does not keep meeting the same channel.
    long step = want.count() / SAMPLED | 1;
    double[] sample =
        LongStream.range(0, Math.ceilDiv(want.count(), step))
            .mapToDouble(i -> size(i * step))
            .filter(x -> x > 0 && Double.isFinite(x))
            .sorted()
            .toArray();
    relative =
        accumulation
            * switch (want.dtype().part()) {
              case F16 -> 0x1p-9;
              case BF16 -> 0x1p-6;
              case F64 -> 1e-10;
              default -> 4e-5;
            };
    double floor = want.dtype().part() == DType.F64 ? relative : FLOOR;
    absolute =
        (sample.length == 0 ? 0 : relative * sample[sample.length / 2])
            + (largest > 0 ? Math.min(floor, largest / 1000) : floor);
  }

  private double size(long i) {
    return Math.abs(want.getDouble(i)) + Math.abs(want.getImaginary(i));
  }

  private boolean isUndefined(long i) {
    if (!continuous || Double.isFinite(size(i))) return false;
    return Double.isNaN(size(i))
        || (Double.isFinite(got.getDouble(i)) && got.getDouble(i) * want.getDouble(i) > 0);
  }

  private double tolerance(long i) {
    return continuous && Double.isFinite(size(i)) ? absolute + relative * size(i) : 0;
  }

  /** How far another tensor's element is from the source's. Discrete ones are 0 or 1 apart. */
  private double gap(Tensor other, long i) {
    if (want.dtype() == DType.STRING) return other.getString(i).equals(want.getString(i)) ? 0 : 1;
    if (!continuous) return other.getLong(i) == want.getLong(i) ? 0 : 1;
    return distance(other.getDouble(i), want.getDouble(i))
        + distance(other.getImaginary(i), want.getImaginary(i));
  }

  private static double distance(double a, double b) {
    return a == b ? 0 : Double.isNaN(a - b) ? Double.POSITIVE_INFINITY : Math.abs(a - b);
  }

  /** Whether the two agree without any allowance for how the model amplifies rounding. */
  boolean isClose() {
    return sameType() && misses == 0;
  }

  /**
   * Whether rounding alone moves the source's output as far.
   *
   * @param jittered this output from runs of the source in which every op rounded differently
   */
  boolean isWithin(List<Tensor> jittered) {
    List<Tensor> alike =
        jittered.stream().filter(each -> each.type().mayEqual(want.type())).toList();
    // A size that depends on a threshold can move every element after it.
    if (alike.size() < jittered.size()) return got.dtype() == want.dtype();
    if (!sameType()) return false;
    // Both count elements by their binary exponent.
    Map<Integer, Long> noisy = new HashMap<>();
    Map<Integer, Long> unexplained = new HashMap<>();
    for (long i = 0; i < want.count(); i++) {
      if (isUndefined(i)) continue;
      double noise = 0;
      for (Tensor run : alike) noise = Math.max(noise, gap(run, i));
      double excess = gap(got, i) - tolerance(i);
      noisy.merge(Math.getExponent(noise), 1L, Long::sum);
      // Where noise leaves hardly a digit, as beside a pole, no value is the right one.
      boolean swamped = continuous && noise > MOST_SWING * largest;
      if (excess > 2 * noise && !swamped)
        unexplained.merge(Math.getExponent(excess), 1L, Long::sum);
    }
    // At a threshold the noise may flip other elements, but then many more, and about as far.
    return unexplained.entrySet().stream()
        .allMatch(
            each ->
                2 * each.getValue()
                    <= IntStream.rangeClosed(-1, 3)
                        .mapToLong(up -> noisy.getOrDefault(each.getKey() + up, 0L))
                        .sum());
  }

  /**
   * The same for a single run with noise. If that scrambles most of the output, as inputs far out
   * of range can, then only the sizes of the two differences can be compared.
   */
  boolean isLike(Tensor nudged) {
    Comparison noise = new Comparison(nudged, want, largest, accumulation);
    boolean scrambled =
        noise.sameType() && 2 * noise.misses > noise.compared && noise.error() > MOST_NOISE;
    return (sameType() && scrambled && error() <= 2 * noise.error()) || isWithin(List.of(nudged));
  }

  /** Whether agreement here is evidence: something was compared, and noise did not swamp it. */
  boolean isTelling() {
    return sameType()
        && (compared > 0 || want.count() == 0)
        && (misses <= MOST_NOISE * (double) compared || (error() <= MOST_NOISE && continuous));
  }

  /** The largest difference, as a share of the largest magnitude. */
  double error() {
    return continuous && worstGap > 0 ? worstGap / (largest > 0 ? largest : 1) : 0;
  }

  String describe() {
    if (!sameType()) return "is " + got.type() + ", not " + want.type();
    String at = Arrays.toString(Strides.coordinates(worstMiss, want.shape().sizes()));
    return String.format(
        Locale.ROOT,
        "is %s at %s, not %s (%d of %d elements differ)",
        got.format(worstMiss),
        at,
        want.format(worstMiss),
        misses,
        compared);
  }
}
