package dev.tenon.compiler.quantize;

import dev.tenon.compiler.quantize.calibrate.Distribution;
import dev.tenon.compiler.quantize.calibrate.Moments;
import dev.tenon.compiler.quantize.calibrate.Patches;
import dev.tenon.core.nn.ElementwiseOps.Clamp;
import dev.tenon.core.nn.Weighted;
import java.util.List;
import java.util.function.IntToDoubleFunction;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Whether stored statistics can have come from a layer's weights. The moments of its input give the
 * mean and the deviation of each output channel, and what was seen of the output must suit them.
 * This is all that tells a file of version 1 from that of a model with other weights.
 */
record Fit(Verdict verdict, Trend trend) {
  /** An unlikely fit rests on a normal distribution, and an impossible one on nothing. */
  enum Verdict {
    HOLDS,
    UNLIKELY,
    IMPOSSIBLE
  }

  /** With fewer patches, their moments say little of the whole tensor's RMS. */
  private static final int LEAST_PATCHES = 32;

  private static final double MOST_RMS_RATIO = 1.5;

  /** The midpoints of ten equally likely bands of the standard normal distribution. */
  private static final double[] NORMAL = {
    -1.755, -1.045, -0.677, -0.386, -0.126, 0.126, 0.386, 0.677, 1.045, 1.755
  };

  /**
   * The regression of the channels' extremes on their predicted means. Its slope is about 1 for the
   * right weights, and about 0 for others that are merely of the same size.
   */
  static final class Trend {
    private static final double LEAST_SLOPE = 0.4;
    private static final double STANDARD_ERRORS = 4;
    private static final int LEAST_POINTS = 12;

    private double xx;
    private double xy;
    private double yy;
    private int points;

    /** Skewed channels can hide the trend in some layers, but one that shows it is proof. */
    private boolean shown;

    void add(double x, double y) {
      xx += x * x;
      xy += x * y;
      yy += y * y;
      points++;
    }

    void add(Trend other) {
      xx += other.xx;
      xy += other.xy;
      yy += other.yy;
      points += other.points;
      shown |=
          other.points >= LEAST_POINTS
              && other.slope() > Math.max(LEAST_SLOPE, STANDARD_ERRORS * other.error());
    }

    private double slope() {
      return xy / xx;
    }

    private double error() {
      return Math.sqrt(Math.max(0, yy - slope() * xy) / (points - 2) / xx);
    }

    boolean isAbsent() {
      return !shown
          && points >= LEAST_POINTS
          && slope() < LEAST_SLOPE
          && 1 - slope() > STANDARD_ERRORS * error();
    }
  }

  boolean holds() {
    return verdict == Verdict.HOLDS;
  }

  /** The output was observed after the scalings, and then after the clamp if there is one. */
  static Fit of(
      Patches patches,
      Moments moments,
      List<Scaling> scalings,
      @Nullable Clamp clamp,
      Distribution output) {
    Weighted layer = patches.layer();
    Trend trend = new Trend();
    if (!layer.bias().isConstant() || moments.count() == 0) return new Fit(Verdict.HOLDS, trend);
    int channels = Distribution.channelsOf(layer.bias().shape());
    if (!moments.describe(patches) || output.channels() != channels)
      return new Fit(Verdict.IMPOSSIBLE, trend);
    double low = clamp == null ? Double.NEGATIVE_INFINITY : clamp.low();
    double high = clamp == null ? Double.POSITIVE_INFINITY : clamp.high();
    double[] means = new double[channels];
    double[] deviations = new double[channels];
    predict(patches, moments, scalings, means, deviations);
    // Only moments that span the whole patch give the true deviation.
    boolean whole = moments.span() == patches.depth();
    double slack = 0.01 * output.magnitude();
    boolean holds = true;
    for (int c = 0; c < channels; c++) {
      double above =
          (output.max(c) >= high ? Double.POSITIVE_INFINITY : output.max(c)) - means[c] + slack;
      double below =
          means[c]
              - (output.min(c) <= low || low > 0 ? Double.NEGATIVE_INFINITY : output.min(c))
              + slack;
      // The second test is the Bhatia-Davis inequality.
      holds &=
          above >= 0 && below >= 0 && !(whole && deviations[c] * deviations[c] > above * below);
    }
    if (!holds) return new Fit(Verdict.IMPOSSIBLE, trend);
    if (whole && moments.count() >= LEAST_PATCHES) {
      if (!hasRms(output, means, deviations, low, high)) return new Fit(Verdict.UNLIKELY, trend);
      regress(output::max, high, means, deviations, trend);
      regress(output::min, low, means, deviations, trend);
    }
    return new Fit(Verdict.HOLDS, trend);
  }

  private static void predict(
      Patches patches,
      Moments moments,
      List<Scaling> scalings,
      double[] means,
      double[] deviations) {
    Weighted layer = patches.layer();
    float[] weights = layer.filter().tensor().toFloats();
    float[] biases = layer.bias().tensor().toFloats();
    int depth = patches.depth();
    boolean rowsFirst = layer.filterOutputAxis() == 0;
    double[] row = new double[depth];
    for (int c = 0; c < means.length; c++) {
      int group = c / (biases.length / patches.groups());
      double mean = 0;
      double square = 0;
      for (int i = 0; i < depth; i++) {
        row[i] = weights[rowsFirst ? c * depth + i : i * biases.length + c];
        mean += row[i] * moments.mean(group, i);
        for (int j = 0; moments.span() == depth && j <= i; j++)
          square += (j == i ? 1 : 2) * row[i] * row[j] * moments.product(group, i, j);
      }
      deviations[c] = Math.sqrt(Math.max(0, square - mean * mean));
      means[c] = mean + biases[c];
      for (Scaling scaling : scalings) {
        means[c] = scaling.apply(c, means[c]);
        deviations[c] *= Math.abs(scaling.gain(c));
      }
    }
  }

  /** Each channel is taken to be normal, which matters only under a clamp. */
  private static boolean hasRms(
      Distribution output, double[] means, double[] deviations, double low, double high) {
    double squares = 0;
    double variance = 0;
    for (int c = 0; c < means.length; c++) {
      variance += deviations[c] * deviations[c] / means.length;
      for (double z : NORMAL)
        squares += Math.pow(Math.clamp(means[c] + z * deviations[c], low, high), 2);
    }
    double predicted = Math.sqrt(squares / NORMAL.length / means.length);
    double seen = output.rms();
    return Math.max(predicted, seen)
        <= MOST_RMS_RATIO * Math.min(predicted, seen) + 0.2 * Math.sqrt(variance);
  }

  /**
   * Adds the channels' extremes on one side, where neither the clamp nor the 0 that every range
   * holds has replaced them. Both variables are centred, in units of the layer's deviation.
   */
  private static void regress(
      IntToDoubleFunction extreme, double bound, double[] means, double[] deviations, Trend trend) {
    int[] free =
        IntStream.range(0, means.length)
            .filter(
                c ->
                    extreme.applyAsDouble(c) != 0
                        && extreme.applyAsDouble(c) != bound
                        && deviations[c] > 0)
            .toArray();
    if (free.length < 2) return;
    double unit = IntStream.of(free).mapToDouble(c -> deviations[c]).average().orElseThrow();
    double centre = IntStream.of(free).mapToDouble(c -> means[c]).average().orElseThrow();
    double seen = IntStream.of(free).mapToDouble(extreme).average().orElseThrow();
    double reach = (seen - centre) / unit;
    for (int c : free)
      trend.add(
          (means[c] + reach * deviations[c] - seen) / unit,
          (extreme.applyAsDouble(c) - seen) / unit);
  }
}
