package dev.tenon.compiler.quantize;

import dev.tenon.compiler.quantize.calibrate.Moments;
import dev.tenon.compiler.quantize.calibrate.Patches;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;
import dev.tenon.core.tensor.TensorType;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.Arrays;
import java.util.Comparator;
import java.util.function.IntToDoubleFunction;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Rounds a filter to its scales. Where the moments of the layer's input are known, each weight's
 * error is made up for by those not yet rounded, so that it is the output's error that is least
 * (Babai's nearest plane, which is also what GPTQ does), and the mean of what remains is left for
 * the bias.
 */
final class Rounding {
  /**
   * Shares of the mean variance that are added to each: always, and for each column per patch seen.
   */
  private static final double DAMPING = 0.01;

  private static final double SCARCITY_DAMPING = 0.1;

  /**
   * Weights and integers pass to and from memory in arrays of this length, which are quick at once.
   */
  private static final int PIECE = 1 << 14;

  /**
   * What a layer is given.
   *
   * @param gains by which each input channel has been multiplied since it was observed
   */
  record Inputs(Patches patches, Moments moments, IntToDoubleFunction gains) {
    double gain(int group, int column) {
      return gains.applyAsDouble(patches.channel(group, column));
    }
  }

  private final WeightMatrix filter;
  private final WeightScales scales;
  private final MemorySegment stored;
  private final float[] weights;
  private final byte[] levels;
  private final double[] shifts;
  private double noise;

  Rounding(WeightMatrix filter, WeightScales scales, @Nullable Inputs inputs) {
    this.filter = filter;
    this.scales = scales;
    stored = new TensorBuffer(TensorType.of(DType.I8, filter.size())).bytes();
    weights = new float[Math.min(filter.size(), PIECE)];
    levels = new byte[weights.length];
    shifts = new double[filter.rows];
    int groups = inputs == null ? 1 : inputs.patches().groups();
    int span = inputs == null ? 0 : inputs.moments().span();
    if (span == 0) nearest();
    double signal = 0;
    float[] means = new float[inputs == null ? 0 : filter.depth];

    for (int group = 0; group < groups; group++) {
      int firstRow = group * (filter.rows / groups);
      int endRow = firstRow + filter.rows / groups;
      for (int first = 0; inputs != null && span > 0 && first < filter.depth; first += span) {
        compensate(inputs, group, firstRow, endRow, first, Math.min(filter.depth, first + span));
      }
      for (int column = 0; inputs != null && column < means.length; column++)
        means[column] = (float) (inputs.moments().mean(group, column) * inputs.gain(group, column));
      for (int row = firstRow; row < endRow; row++) signal += measure(row, means);
    }
    noise = signal == 0 ? 0 : Math.sqrt(noise / signal);
  }

  Tensor weights(DType type) {
    return filter.restore(stored, type);
  }

  /** What the row's bias must gain for the mean output to stay as it was. */
  double shift(int row) {
    return shifts[row];
  }

  /** The RMS error of the weights, over their RMS. */
  double noise() {
    return noise;
  }

  private void nearest() {

    for (int from = 0; from < filter.size(); from += Math.min(PIECE, filter.size() - from)) {
      int length = Math.min(PIECE, filter.size() - from);
      filter.read(from, weights, length);
      for (int done = 0; done < length; ) {
        int block = (from + done) / scales.block();
        int end = Math.min(length, (block + 1) * scales.block() - from);
        nearest(weights, levels, done, end, scales.scales()[block]);
        done = end;
      }
      MemorySegment.copy(levels, 0, stored, ValueLayout.JAVA_BYTE, from, length);
    }
  }

  private void nearest(float[] values, byte[] to, int from, int end, float scale) {
    int least = scales.least();
    int most = scales.most();
    float inverse = 1 / scale;
    for (int i = from; i < end; i++)
      to[i] = (byte) Math.max(least, Math.min(most, WeightScales.round(values[i] * inverse)));
  }

  /** Adds a row's error to the totals, and gives its sum of squares. */
  private double measure(int row, float[] means) {
    double signal = 0;
    double error = 0;
    double shift = 0;
    int start = row * filter.depth;
    for (int first = 0; first < filter.depth; first += Math.min(PIECE, filter.depth - first)) {
      int from = start + first;
      int length = Math.min(PIECE, filter.depth - first);
      filter.read(from, weights, length);
      MemorySegment.copy(stored, ValueLayout.JAVA_BYTE, from, levels, 0, length);
      for (int i = 0; i < length; ) {
        int block = (from + i) / scales.block();
        float scale = scales.scales()[block];
        for (int end = Math.min(length, (block + 1) * scales.block() - from); i < end; i++) {
          double weight = weights[i];
          double miss = weight - levels[i] * scale;
          signal += weight * weight;
          error += miss * miss;
          if (means.length > 0) shift += miss * means[first + i];
        }
      }
    }
    shifts[row] = shift;
    noise += error;
    return signal;
  }

  /** Rounds one span of columns, the most variable first. */
  private void compensate(Inputs inputs, int group, int firstRow, int endRow, int first, int end) {
    int[] order =
        IntStream.range(first, end)
            .boxed()
            .sorted(Comparator.comparingDouble(column -> covariance(inputs, group, column, column)))
            .mapToInt(column -> column)
            .toArray();
    double[][] factor = factor(inputs, group, order);
    double[] carried = new double[order.length];
    for (int row = firstRow; row < endRow; row++) {
      Arrays.fill(carried, 0);
      for (int j = order.length - 1; j >= 0; j--) {
        int at = row * filter.depth + order[j];
        float scale = scales.scales()[at / scales.block()];
        double[] column = factor[j];
        byte level =
            (byte)
                Math.clamp(
                    Math.round((filter.get(at) + carried[j] / column[j]) / scale),
                    scales.least(),
                    scales.most());
        stored.set(ValueLayout.JAVA_BYTE, at, level);
        double miss = filter.get(at) - level * scale;
        for (int k = 0; k < j; k++) carried[k] += miss * column[k];
      }
    }
  }

  private static double covariance(Inputs inputs, int group, int a, int b) {
    Moments moments = inputs.moments();
    return (moments.product(group, a, b) - moments.mean(group, a) * moments.mean(group, b))
        * inputs.gain(group, a)
        * inputs.gain(group, b);
  }

  /** The lower Cholesky factor of the damped covariance. */
  private static double[][] factor(Inputs inputs, int group, int[] order) {
    double variance =
        IntStream.of(order)
            .mapToDouble(column -> Math.abs(covariance(inputs, group, column, column)))
            .average()
            .orElse(0);
    double damping =
        variance * (DAMPING + SCARCITY_DAMPING * order.length / (double) inputs.moments().count())
            + Double.MIN_NORMAL;
    // Inputs that never vary leave only rounding errors as covariances, which must not steer
    // anything.
    damping +=
        1e-9
            * IntStream.of(order)
                .mapToDouble(
                    column ->
                        inputs.moments().product(group, column, column)
                            * Math.pow(inputs.gain(group, column), 2))
                .max()
                .orElse(0);
    double[][] lower = new double[order.length][];
    for (int i = 0; i < order.length; i++) {
      double[] row = new double[i + 1];
      lower[i] = row;
      for (int j = 0; j <= i; j++) {
        double rest = covariance(inputs, group, order[i], order[j]);
        double[] other = lower[j];
        for (int k = 0; k < j; k++) rest -= row[k] * other[k];
        row[j] = j < i ? rest / other[j] : Math.sqrt(Math.max(rest, 0) + damping);
      }
    }
    return lower;
  }
}
