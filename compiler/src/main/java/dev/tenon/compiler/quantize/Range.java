package dev.tenon.compiler.quantize;

import dev.tenon.compiler.quantize.calibrate.Distribution;
import dev.tenon.compiler.quantize.calibrate.Histogram.Bin;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Tensor;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.function.UnaryOperator;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;

/** Gathers what flows into a group of values, and chooses a grid for it. */
final class Range {
  /** Products of two scales must still be normal floats. */
  static final double LEAST_SCALE = 1e-18;

  /**
   * Clipping counts more than it measures: its errors all have one sign, and unseen data goes
   * further.
   */
  static final double CLIPPING_WEIGHT = 4;

  /**
   * The same where a model has outliers by design. A transformer's few huge numbers steer its
   * attention, so little but what an activation would discard may be clipped.
   */
  static final double OUTLIER_CLIPPING_WEIGHT = 1000;

  /** With 16 bits, one is well spent on data that goes beyond the samples. */
  private static final double WIDE_HEADROOM = 2;

  private static final int ROUNDS = 3;

  private final DType storage;
  private final List<Distribution> seen = new ArrayList<>();
  private double requiredLow;
  private double requiredHigh;

  Range(DType storage) {
    this.storage = storage;
  }

  /** The grid that just holds a constant. */
  static Affine of(Tensor constant, DType storage) {
    Distribution all = Distribution.of(constant);
    return grid(storage, all.min(), all.max());
  }

  void require(double number) {
    requiredLow = Math.min(requiredLow, number);
    requiredHigh = Math.max(requiredHigh, number);
  }

  void require(Affine grid) {
    require(low(grid));
    require(high(grid));
  }

  void include(Distribution distribution) {
    seen.add(distribution);
  }

  static double low(Affine grid) {
    return grid.dequantize((int) grid.storage().min());
  }

  static double high(Affine grid) {
    return grid.dequantize((int) grid.storage().max());
  }

  private double min() {
    return seen.stream().mapToDouble(Distribution::min).reduce(requiredLow, Math::min);
  }

  private double max() {
    return seen.stream().mapToDouble(Distribution::max).reduce(requiredHigh, Math::max);
  }

  /** Clips nothing that was seen. */
  Affine whole() {
    return lattice().orElseGet(() -> roomy(min(), max()));
  }

  /**
   * Clips nothing, and has a level on each side of each threshold. A number that saturated at one
   * could never pass it, and a loop that waits for that would not end.
   */
  Affine beyond(List<Double> thresholds) {
    Affine tight = whole();
    if (lattice().isPresent()) return tight;
    for (double threshold : thresholds) {
      if (!(Math.abs(threshold) < Evidence.HUGE)) continue;
      require(threshold - 2.0 * tight.scale());
      require(threshold + 2.0 * tight.scale());
    }
    return whole();
  }

  /** Logits far below their row's greatest all give 0, so they need not be told apart. */
  Affine forSoftmax(Distribution peaks, Dim classes) {
    // A peak near the mask is that of a row that is wholly masked. 16 bits have room even for
    // those.
    double leastPeak =
        peaks.bins().stream()
            .mapToDouble(Bin::value)
            .filter(peak -> peak > IntegerRules.MASK * (storage == DType.I16 ? 8 : 0.5))
            .min()
            .orElse(min());
    double margin =
        Math.log(classes.isStatic() ? (double) classes.size() : 1024)
            + storage.bits() * Math.log(2)
            - 1;
    return roomy(Math.max(min(), Math.min(0, leastPeak - margin)), max());
  }

  /**
   * Trades clipping against rounding, for the least squared error in {@code response}: the function
   * of the value that later ops see.
   */
  Affine leastError(UnaryOperator<double[]> response, double clippingWeight) {
    Optional<Affine> exact = lattice();
    if (exact.isPresent() || min() == max()) return whole();
    List<Bin> bins = bins();
    int n = bins.size();
    double[] x = bins.stream().mapToDouble(Bin::value).toArray();
    double[] y = response.apply(x);
    if (!DoubleStream.of(y).allMatch(Double::isFinite)) y = x;
    double[] below = clipping(bins, y, 0, 1);
    double[] above = clipping(bins, y, n - 1, -1);
    double sensitivity = 0;
    for (int i = 0; i < n; i++) {
      int from = Math.max(0, i - 1);
      int to = Math.min(n - 1, i + 1);
      double slope = (y[to] - y[from]) / (x[to] - x[from]);
      if (x[i] != 0) sensitivity += bins.get(i).count() * slope * slope;
    }
    int first = 0;
    int last = n - 1;
    for (int round = 0; round < ROUNDS && sensitivity > 0; round++) {
      double least = Double.POSITIVE_INFINITY;
      for (int i = 0, end = last; i < n && x[i] <= requiredLow; i++) {
        double error = rounding(x[i], x[end]) * sensitivity + clippingWeight * below[i];
        if (error < least) {
          least = error;
          first = i;
        }
      }
      least = Double.POSITIVE_INFINITY;
      for (int i = n - 1; i >= 0 && x[i] >= requiredHigh; i--) {
        double error = rounding(x[first], x[i]) * sensitivity + clippingWeight * above[i];
        if (error < least) {
          least = error;
          last = i;
        }
      }
    }
    return roomy(x[first], x[last]);
  }

  /** For each bin, the error of moving all those on one side of it onto it. */
  private static double[] clipping(List<Bin> bins, double[] y, int start, int step) {
    double[] errors = new double[y.length];
    double count = 0;
    double distance = 0;
    for (int i = start + step; i >= 0 && i < y.length; i += step) {
      count += bins.get(i - step).count();
      double move = y[i] - y[i - step];
      errors[i] = errors[i - step] + move * (2 * distance + count * move);
      distance += count * move;
    }
    return errors;
  }

  private double rounding(double low, double high) {
    double step = step(storage, low, high);
    return step * step / 12;
  }

  /** Rising, with each channel's extremes, since the histogram may have missed a rare outlier. */
  private List<Bin> bins() {
    SortedMap<Double, Double> counts = new TreeMap<>();
    DoubleStream.of(0, requiredLow, requiredHigh, min(), max())
        .forEach(x -> counts.put(x + 0.0, 0.0));
    for (Distribution each : seen) {
      each.bins().forEach(bin -> counts.merge(bin.value() + 0.0, bin.count(), Double::sum));
      // Cut to a few bits, so that there are few more bins than the histogram has.
      int[] extremes = new int[2 * each.channels()];
      for (int channel = 0; channel < each.channels(); channel++) {
        extremes[2 * channel] = Float.floatToIntBits((float) each.min(channel)) & -1 << 17;
        extremes[2 * channel + 1] = Float.floatToIntBits((float) each.max(channel)) & -1 << 17;
      }
      Arrays.sort(extremes);
      for (int first = 0, end = 1; first < extremes.length; first = end++) {
        while (end < extremes.length && extremes[end] == extremes[first]) end++;
        counts.merge(
            Float.intBitsToFloat(extremes[first]) + 0.0, (double) (end - first), Double::sum);
      }
    }
    return counts.entrySet().stream()
        .map(entry -> new Bin(entry.getKey(), entry.getValue()))
        .toList();
  }

  /** Pixels, and all else that was once 8 bits, lie on a grid that holds them with no error. */
  private Optional<Affine> lattice() {
    if (seen.size() != 1 || storage != DType.I8) return Optional.empty();
    double[] levels =
        DoubleStream.concat(
                DoubleStream.of(0), seen.getFirst().levels().stream().mapToDouble(x -> x))
            .distinct()
            .sorted()
            .toArray();
    double gap =
        IntStream.range(1, levels.length)
            .mapToDouble(i -> levels[i] - levels[i - 1])
            .min()
            .orElse(0);
    double width = max() - min();
    if (gap == 0 || width / gap > 255.01) return Optional.empty();
    long steps = Math.round(width / gap);
    double step = width / (double) steps;
    if (!DoubleStream.of(levels).allMatch(x -> Math.abs(x / step - Math.rint(x / step)) < 0.01))
      return Optional.empty();
    double scale = Math.max(LEAST_SCALE, step / Math.floor(255.0 / (double) steps));
    double spare = 255 * scale - width;
    return Optional.of(
        new Affine(
            storage,
            (float) scale,
            Math.clamp(Math.round(-128 - (min() + spare * min() / width) / scale), -128, 127)));
  }

  private Affine roomy(double low, double high) {
    double room = storage == DType.I16 ? WIDE_HEADROOM : 1;
    return grid(storage, low * room, high * room);
  }

  /** The step of the grid that clips nothing between two numbers. */
  static double wholeStep(DType storage, double low, double high) {
    return step(storage, low, high) * (storage == DType.I16 ? WIDE_HEADROOM : 1);
  }

  private static double step(DType storage, double low, double high) {
    return storage == DType.I16 ? Math.max(-low, high) / 32767 : (high - low) / 255;
  }

  /** The range must hold 0, which the grid then holds exactly. 16 bits are symmetric. */
  private static Affine grid(DType storage, double low, double high) {
    if (low == high) return grid(storage, -1, 1);
    double scale = Math.max(LEAST_SCALE, step(storage, low, high));
    return new Affine(
        storage,
        (float) scale,
        storage == DType.I16 ? 0 : Math.clamp(Math.round(-128 - low / scale), -128, 127));
  }

  /** The RMS error of rounding to the grid, over the RMS of the numbers. */
  static double noise(Distribution distribution, Affine grid) {
    double error = 0;
    double signal = 0;
    for (Bin bin : distribution.bins()) {
      signal += bin.count() * bin.value() * bin.value();
      if (bin.value() != 0)
        error +=
            bin.count()
                * Math.min(bin.value() * bin.value(), (double) grid.scale() * grid.scale() / 12);
    }
    return signal == 0 ? 0 : Math.sqrt(error / signal);
  }
}
