package dev.tenon.compiler.quantize.search;

import java.util.stream.IntStream;

/** A figure beside the relative error, in the terms that one kind of output is judged by. */
public enum Measure {
  /** The share of rows whose greatest element is in the same place. */
  TOP_1,
  /** The mean cosine between a row and the float model's. */
  COSINE,
  /** The mean Kullback-Leibler divergence of a row of logits from the float model's, in nats. */
  DIVERGENCE,
  /** The share of elements that are equal. */
  EQUAL;

  /** Of the row that lies from {@code from} up to {@code to} in both arrays. */
  double ofRow(double[] got, double[] want, int from, int to) {
    return switch (this) {
      case TOP_1 -> top(got, from, to) == top(want, from, to) ? 1 : 0;
      case COSINE -> cosine(got, want, from, to);
      case DIVERGENCE -> divergence(got, want, from, to);
      case EQUAL ->
          IntStream.range(from, to).filter(i -> got[i] == want[i]).count() / (double) (to - from);
    };
  }

  private static int top(double[] values, int from, int to) {
    int best = from;
    for (int i = from; i < to; i++) {
      if (values[i] > values[best]) best = i;
    }
    return best;
  }

  private static double cosine(double[] got, double[] want, int from, int to) {
    double product = 0;
    double ours = 0;
    double theirs = 0;
    for (int i = from; i < to; i++) {
      product += got[i] * want[i];
      ours += got[i] * got[i];
      theirs += want[i] * want[i];
    }
    if (ours == 0 || theirs == 0) return ours == theirs ? 1 : 0;
    return product / Math.sqrt(ours * theirs);
  }

  private static double divergence(double[] got, double[] want, int from, int to) {
    double ourTop = got[top(got, from, to)];
    double theirTop = want[top(want, from, to)];
    double ours = 0;
    double theirs = 0;
    double gap = 0;
    for (int i = from; i < to; i++) {
      double weight = Math.exp(want[i] - theirTop);
      ours += Math.exp(got[i] - ourTop);
      theirs += weight;
      if (weight > 0) gap += weight * (want[i] - theirTop - got[i] + ourTop);
    }
    return gap / theirs + Math.log(ours / theirs);
  }
}
