package dev.tenon.formats.tensorflow.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Layout.Unpack;
import dev.tenon.core.nn.Searches.Bucketize;
import dev.tenon.core.tensor.DType;
import dev.tenon.formats.tensorflow.graph.Lowers;
import dev.tenon.formats.tensorflow.graph.TfNode;
import java.util.List;
import java.util.stream.LongStream;

/**
 * Histograms. Whatever the type of the values, TensorFlow finds a bin in f64, as {@code (value -
 * low) / (high / bins - low / bins)}. In f32 a value near an edge would land in the wrong bin.
 */
final class HistogramOps {
  /** The most bins whose edges are stored as a list. */
  private static final int MOST_LISTED_BINS = 1 << 16;

  /** Up to here, f32 holds every integer. */
  private static final int EXACT_INTEGERS = 1 << 24;

  private HistogramOps() {}

  /** Values beyond the range count in the first or the last bin. */
  @Lowers(
      value = "HistogramFixedWidth",
      limits = "To convert, the range and the number of bins must be constant")
  static Value histogram(TfNode node, Builder b) {
    Value values = b.flatten(node.input(0));
    Value range = node.input(1);
    Value bins = node.input(2);
    Check.type(DType::isReal, values);
    Check.rank(range, 1);
    if (range.isConstant()) {
      double[] ends = range.tensor().toDoubles();
      Check.that(ends.length == 2 && ends[0] < ends[1], "the range must be two rising numbers");
    }
    if (bins.isConstant()) Check.that(node.constant(2) > 0, "there must be at least one bin");
    b.require(
        b.less(b.gather(range, b.index(0), 0), b.gather(range, b.index(1), 0)),
        "the range {0} of the histogram is empty",
        range);
    if (values.dtype().isFloat())
      b.require(b.equal(values, values), "a value of the histogram is NaN");
    // LiteRT has no f64 arithmetic, so the edges are worked out here wherever they can be.
    Value bin =
        bins.isConstant() && node.constant(2) <= MOST_LISTED_BINS && isFixedInF32(range)
            ? b.emit(
                new Bucketize(
                    b.cast(values, DType.F32), edges(range.tensor().toDoubles(), node.constant(2))))
            : divide(
                b.cast(values, DType.F64), b.cast(range, DType.F64), b.cast(bins, DType.F64), b);
    return b.cast(ScatterOps.tally(b, bin, bins), node.dtype("dtype", DType.I32));
  }

  /** Whether the range is a finite constant, and f32 holds every value within it. */
  private static boolean isFixedInF32(Value range) {
    double most = range.dtype().isInteger() ? EXACT_INTEGERS : Float.MAX_VALUE;
    return range.isConstant()
        && range.dtype() != DType.F64
        && range.tensor().allMatch(end -> Math.abs(end) <= most);
  }

  private static Value divide(Value values, Value range, Value bins, Builder b) {
    List<Value> ends = b.emitAll(new Unpack(range, 0, 2));
    Value width = b.sub(b.div(ends.getLast(), bins), b.div(ends.getFirst(), bins));
    Value place = b.div(b.sub(values, ends.getFirst()), width);
    return b.cast(b.min(b.relu(place), b.add(bins, -1)), DType.I32);
  }

  /** For each bin but the first, the least f32 that falls in it or in a later one. */
  private static List<Double> edges(double[] range, long bins) {
    double width = range[1] / bins - range[0] / bins;
    return LongStream.range(1, bins)
        .mapToObj(bin -> leastReaching(bin, (float) range[0], (float) range[1], width))
        .toList();
  }

  /** Bisects the range until its ends are neighbouring floats. */
  private static double leastReaching(long bin, float low, float high, double width) {
    float below = low;
    float reaching = high;
    while (Math.nextUp(below) < reaching) {
      float middle = (float) (((double) below + reaching) / 2);
      if (((double) middle - low) / width >= bin) reaching = middle;
      else below = middle;
    }
    return reaching;
  }
}
