package dev.tenon.core.eval.math;

import java.util.stream.IntStream;

/** The discrete Fourier transform of one length, in doubles. */
public final class Fourier {
  private final int length;
  private final double[] cos;
  private final double[] sin;

  /** The inverse is not scaled. */
  public Fourier(int length, boolean inverse) {
    this.length = length;
    double turn = (inverse ? 2 : -2) * Math.PI / length;
    cos = IntStream.range(0, length).mapToDouble(i -> StrictMath.cos(turn * i)).toArray();
    sin = IntStream.range(0, length).mapToDouble(i -> StrictMath.sin(turn * i)).toArray();
  }

  /** Transforms, in place, the elements at {@code first}, {@code first + step} and so on. */
  public void apply(double[] re, double[] im, int first, int step) {
    double[][] spectrum = transform(re, im, first, step, length);
    for (int k = 0; k < length; k++) {
      re[first + k * step] = spectrum[0][k];
      im[first + k * step] = spectrum[1][k];
    }
  }

  /** Cooley and Tukey's decimation in time, by the least prime factor. */
  private double[][] transform(double[] re, double[] im, int first, int step, int n) {
    if (n == 1) return new double[][] {{re[first]}, {im[first]}};
    int radix = 2;
    while (n % radix != 0) radix++;
    int part = n / radix;
    double[][] out = new double[2][n];
    for (int r = 0; r < radix; r++) {
      double[][] sub = transform(re, im, first + r * step, step * radix, part);
      for (int k = 0; k < n; k++) {
        int angle = (int) ((long) r * k % n) * (length / n);
        out[0][k] += sub[0][k % part] * cos[angle] - sub[1][k % part] * sin[angle];
        out[1][k] += sub[0][k % part] * sin[angle] + sub[1][k % part] * cos[angle];
      }
    }
    return out;
  }
}
