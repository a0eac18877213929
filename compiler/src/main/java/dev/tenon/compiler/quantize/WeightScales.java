package dev.tenon.compiler.quantize;

import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Tensor;
import java.util.Collections;
import java.util.Comparator;
import java.util.function.IntToDoubleFunction;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * The scales of a {@link WeightMatrix}: one for each run of {@code block} neighbours in a row,
 * whose integers go from {@code least} to {@code most}.
 */
@SuppressWarnings("ArrayRecordComponent") // It is never compared.
record WeightScales(float[] scales, int block, int least, int most) {
  private static final int USUAL_BLOCK = 32;
  private static final int CANDIDATES = 16;

  /**
   * Symmetric 8 bits, with one scale for each row.
   *
   * @param searches tries scales near the plain one, which maps the greatest magnitude to 127
   */
  static WeightScales int8(WeightMatrix filter, boolean perTensor, boolean searches) {
    int run = perTensor ? filter.size() : filter.depth;
    float[] scales = new float[filter.rows];
    for (int row = 0; row < scales.length; row++) {
      scales[row] =
          perTensor && row > 0 ? scales[0] : int8(filter, row * run, (row + 1) * run, searches);
    }
    return new WeightScales(scales, filter.depth, -127, 127);
  }

  private static float int8(WeightMatrix filter, int from, int to, boolean searches) {
    float magnitude = Math.abs(filter.extreme(from, to));
    if (magnitude < 127 * Range.LEAST_SCALE) return (float) Range.LEAST_SCALE;
    // Weights from quantization-aware training are on a grid already, whatever was folded into
    // them.
    for (int top = 127; top > 0; top--) {
      if (liesOn(filter, from, to, magnitude / (float) top)) return magnitude / (float) top;
    }
    return searches
        ? best(filter, from, to, -127, 127, null, i -> magnitude / (128 - 0.37 * i))
        : magnitude / 127;
  }

  private static boolean liesOn(WeightMatrix filter, int from, int to, float step) {
    for (int i = from; i < to; i++) {
      float steps = filter.get(i) / step;
      if (Math.abs(steps - Math.rint(steps)) > 1e-3) return false;
    }
    return true;
  }

  /**
   * 4 bits. A block's scale may be negative, so that its extreme gets the level that has no twin.
   *
   * @param forKernel keeps the scales to those of LiteRT's kernel, which are positive f16 numbers
   * @param importance the weight of each column's squared error, or null if they are alike
   */
  static WeightScales int4(
      WeightMatrix filter, boolean perTensor, boolean forKernel, float @Nullable [] importance) {
    int block = perTensor || filter.axis() > 0 ? filter.depth : blockSize(filter.depth);
    int run = perTensor ? filter.size() : block;
    float[] scales = new float[filter.size() / block];
    for (int i = 0; i < scales.length; i++) {
      float extreme = filter.extreme(i * block, (i + 1) * block);
      float reach =
          perTensor
              ? Math.abs(i == 0 ? filter.extreme(0, run) : 0)
              : forKernel ? Math.abs(extreme) : -extreme;
      scales[i] =
          perTensor && i > 0
              ? scales[0]
              : reach == 0
                  ? 0
                  : best(
                      filter,
                      i * run,
                      (i + 1) * run,
                      -8,
                      7,
                      importance,
                      k -> reach / (7 + k * (perTensor ? 0.5 : 0.2)));
    }
    WeightScales chosen = new WeightScales(scales, block, -8, 7);
    float unit = forKernel ? 1 : chosen.greatest();
    for (int i = 0; i < scales.length; i++) {
      float share = Float.float16ToFloat(Float.floatToFloat16(scales[i] / unit));
      scales[i] = unit * (Math.abs(share) < 0x1p-14f ? 0x1p-14f : share);
    }
    return chosen;
  }

  /** Whether the rows are whole blocks of the usual size, and f16 can hold their scales. */
  static boolean suitsKernel(Tensor filter) {
    return filter.shape().size(1) % USUAL_BLOCK == 0
        && filter.allMatch(weight -> Math.abs(weight) < 0x1p15)
        && !filter.allMatch(weight -> Math.abs(weight) < 0x1p-7);
  }

  /**
   * The divisor of the depth that is nearest the usual size, but not so small that scales weigh
   * much.
   */
  private static int blockSize(int depth) {
    return IntStream.rangeClosed(USUAL_BLOCK * 3 / 4, depth)
        .filter(size -> depth % size == 0)
        .boxed()
        .min(Comparator.comparingInt(size -> Math.abs(size - USUAL_BLOCK)))
        .orElse(depth);
  }

  /** The greatest magnitude of a scale. Those of blocks are f16 multiples of it. */
  float greatest() {
    float greatest = (float) Range.LEAST_SCALE;
    for (float scale : scales) greatest = Math.max(greatest, Math.abs(scale));
    return greatest;
  }

  private static float best(
      WeightMatrix filter,
      int from,
      int to,
      int least,
      int most,
      float @Nullable [] importance,
      IntToDoubleFunction candidate) {
    float[] values = new float[Math.min(to - from, Tensor.PIECE)];
    float best = 0;
    double leastError = Double.POSITIVE_INFINITY;
    for (int k = 0; k < CANDIDATES; k++) {
      float scale = (float) candidate.applyAsDouble(k);
      float inverse = 1 / scale;
      float steps = 0;
      for (int at = from; at < to; at += Math.min(values.length, to - at)) {
        int length = Math.min(values.length, to - at);
        if (k == 0 || values.length < to - from) filter.read(at, values, length);
        int column = importance == null ? 0 : at % filter.depth;
        for (int i = 0; i < length; i++) {
          float exact = values[i] * inverse;
          float miss = exact - (float) Math.max(least, Math.min(most, round(exact)));
          steps += importance == null ? miss * miss : miss * miss * importance[column + i];
        }
      }
      double error = (double) steps * scale * scale;
      if (error < leastError) {
        leastError = error;
        best = scale;
      }
    }
    return best;
  }

  /** To the nearest integer, for a number below 2^22. Unlike Math.round, it is quick at once. */
  static int round(float x) {
    return Float.floatToRawIntBits(x + 0x1.8p23f) - Float.floatToRawIntBits(0x1.8p23f);
  }

  /** The parameters of 8-bit weights. */
  Quantization parameters(int axis, boolean perTensor, IntToDoubleFunction scale) {
    if (perTensor || scales.length == 1) return Quantization.perTensor(scale.applyAsDouble(0), 0);
    return new Quantization(
        IntStream.range(0, scales.length).mapToDouble(scale).boxed().toList(),
        Collections.nCopies(scales.length, 0L),
        axis,
        0);
  }
}
