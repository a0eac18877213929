package dev.tenon.core.compose;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.tensor.DType;
import java.util.List;

/** What the ways of resampling an image share: kernels, edges and weighted sums of pixels. */
public final class Interpolation {
  private Interpolation() {}

  /** The kernel of linear interpolation. */
  public static Value triangle(Builder b, Value distance) {
    return b.relu(b.sub(b.like(distance, 1), distance));
  }

  /** Keys' cubic convolution kernel. */
  public static Value cubic(Builder b, Value distance, double a) {
    return piecewise(
        b, distance, List.of(1.0, 0.0, -a - 3, a + 2), List.of(-4 * a, 8 * a, -5 * a, a));
  }

  /** One polynomial up to a distance of 1, another up to 2, and then zero. */
  public static Value piecewise(Builder b, Value distance, List<Double> near, List<Double> far) {
    return b.select(
        b.less(distance, 1),
        b.polynomial(distance, near),
        b.select(b.less(distance, 2), b.polynomial(distance, far), b.like(distance, 0)));
  }

  /** Rows that sum to 1, or stay 0. */
  public static Value normalized(Builder b, Value weights) {
    Value total = b.reduce(Reduce.Kind.SUM, weights, List.of(1), true);
    return b.div(weights, b.select(b.equal(total, 0), b.like(total, 1), total));
  }

  /**
   * Brings whole positions onto an axis by mirroring it as often as it takes. A symmetric mirror
   * repeats the edge.
   */
  public static Value reflected(Builder b, Value at, Value extent, boolean symmetric) {
    Value period = b.mul(symmetric ? extent : b.add(extent, -1), 2);
    Value phase = b.floorMod(at, b.max(period, b.like(period, 1)));
    return b.min(phase, b.sub(symmetric ? b.add(period, -1) : period, phase));
  }

  /** Sums weighted pixels along an axis. Their positions and weights are [result, tap]. */
  public static Value weigh(Builder b, Value x, int axis, Value pixels, Value weights) {
    for (int later = axis + 1; later < x.rank(); later++) weights = b.expandDims(weights, 2);
    Value terms = b.mul(b.gather(x, b.cast(pixels, DType.I32), axis), weights);
    return b.reduce(Reduce.Kind.SUM, terms, List.of(axis + 1), false);
  }

  /**
   * The same as {@link #weigh}, but a tap without weight reads a zero that is appended to the axis.
   * Its own pixel is outside the result's window, and might be NaN or infinite.
   */
  public static Value weighNonzero(Builder b, Value x, int axis, Value pixels, Value weights) {
    Value taken = b.select(b.equal(weights, 0), b.cast(b.extent(x, axis), pixels.dtype()), pixels);
    return weigh(b, b.pad(x, axis, b.index(0), b.index(1), 0), axis, taken, weights);
  }
}
