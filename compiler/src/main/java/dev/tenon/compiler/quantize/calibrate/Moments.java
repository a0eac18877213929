package dev.tenon.compiler.quantize.calibrate;

import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.Arrays;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.DoubleStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/**
 * The first and second moments of a layer's {@link Patches}, which say how an error in its weights
 * becomes an error in its output. Products are kept only between columns of the same span, a run of
 * neighbours, since all pairs would cost too much in a wide layer.
 */
public final class Moments {
  /** How many patches are taken from each sample. */
  private static final int FOR_MEANS = 2;

  private static final int FOR_PRODUCTS = 16;

  private final int depth;
  private final int span;
  private final double[] sums;

  /** For each column, its products with those of its span, up to itself. */
  private final double[][] products;

  private long count;

  /** With a span of 0, only means are kept. */
  Moments(int groups, int depth, int span) {
    this.depth = depth;
    this.span = Math.min(span, depth);
    sums = new double[groups * depth];
    products = new double[span == 0 ? 0 : sums.length][];
    Arrays.setAll(products, i -> new double[i % depth % this.span + 1]);
  }

  void observe(Patches patches, Tensor input) {
    double[] run = new double[span];
    patches.sample(input, span == 0 ? FOR_MEANS : FOR_PRODUCTS, patch -> add(patch, run));
  }

  private void add(float[] patch, double[] run) {
    count++;
    for (int i = 0; i < sums.length; i++) sums[i] += patch[i];
    for (int i = 0; i < products.length; i++) {
      double[] row = products[i];
      double x = patch[i];
      run[row.length - 1] = x;
      if (x == 0) continue;
      for (int j = 0; j < row.length; j++) row[j] += x * run[j];
    }
  }

  Moments copy() {
    Moments copy = new Moments(sums.length / depth, depth, span);
    copy.merge(this);
    return copy;
  }

  boolean hasLayoutOf(Moments other) {
    return depth == other.depth && span == other.span && sums.length == other.sums.length;
  }

  void merge(Moments other) {
    Statistics.require(hasLayoutOf(other));
    count += other.count;
    Arrays.setAll(sums, i -> sums[i] + other.sums[i]);
    for (int i = 0; i < products.length; i++) {
      for (int j = 0; j < products[i].length; j++) products[i][j] += other.products[i][j];
    }
  }

  /** Whether these are usable moments of such patches. */
  public boolean describe(Patches patches) {
    return count > 0
        && depth == patches.depth()
        && sums.length == patches.groups() * depth
        && DoubleStream.of(sums).allMatch(Double::isFinite);
  }

  public long count() {
    return count;
  }

  public int span() {
    return span;
  }

  public double mean(int group, int column) {
    return sums[group * depth + column] / (double) count;
  }

  /** The mean product of two columns of one span. */
  public double product(int group, int a, int b) {
    return products[group * depth + Math.max(a, b)][Math.min(a, b) % span] / (double) count;
  }

  Map<String, Tensor> toArrays() {
    double[] flat = Stream.of(products).flatMapToDouble(DoubleStream::of).toArray();
    return Map.of(
        "layout", Tensor.vector(DType.I64, count, depth, span),
        "sums", Tensor.ofDoubles(TensorType.of(DType.F64, sums.length), i -> sums[(int) i]),
        "products", Tensor.ofDoubles(TensorType.of(DType.F64, flat.length), i -> flat[(int) i]));
  }

  static Moments of(Function<String, Tensor> arrays) {
    long[] layout = arrays.apply("layout").toLongs();
    double[] sums = arrays.apply("sums").toDoubles();
    double[] flat = arrays.apply("products").toDoubles();
    Statistics.require(
        layout.length == 3
            && layout[1] > 0
            && layout[1] <= sums.length
            && sums.length % layout[1] == 0
            && layout[2] >= 0
            && layout[2] <= layout[1]);
    long stored =
        layout[2] == 0
            ? 0
            : LongStream.range(0, sums.length).map(i -> i % layout[1] % layout[2] + 1).sum();
    Statistics.require(flat.length == stored);
    Moments read = new Moments(sums.length / (int) layout[1], (int) layout[1], (int) layout[2]);
    read.count = layout[0];
    System.arraycopy(sums, 0, read.sums, 0, sums.length);
    int at = 0;
    for (double[] row : read.products) {
      System.arraycopy(flat, at, row, 0, row.length);
      at += row.length;
    }
    return read;
  }
}
