package dev.tenon.compiler.quantize.calibrate;

import dev.tenon.compiler.quantize.calibrate.Histogram.Bin;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.DoubleUnaryOperator;
import java.util.function.Function;
import java.util.stream.IntStream;

/**
 * What one f32 tensor held over all samples, in constant space: the exact extremes of each channel,
 * a histogram of some of the elements, and their distinct values if those are few.
 */
public final class Distribution {
  public static final int MOST_CHANNELS = 1 << 14;
  private static final int LEAST_LANES = 1024;
  private static final int MOST_COUNTED = 1024;
  private static final int MOST_LEVELS = 256;
  private static final int INFINITE = Float.floatToRawIntBits(Float.POSITIVE_INFINITY);

  private static final int MAPPED_POINTS = 64;

  /** A bin's middle times this is nearer to 0 than any number in the bin. */
  private static final double BIN_MARGIN = 0.97;

  private final int channels;

  /**
   * The greatest magnitudes above and below zero, as float bits, which order as integers do. There
   * are several lanes for each channel, so that the loop over them is long enough to vectorize.
   */
  private final int[] above;

  private final int[] below;
  private final int[] chunk;
  private Histogram histogram = new Histogram();

  /** More than {@link #MOST_LEVELS} of them stands for many. */
  private final Set<Float> levels = new HashSet<>();

  /** For tensors of this shape, whose last axis holds the channels. */
  Distribution(Shape shape) {
    channels = channelsOf(shape);
    above = new int[Math.ceilDiv(LEAST_LANES, channels) * channels];
    below = new int[above.length];
    chunk = new int[above.length];
  }

  /** A function of a channel's number and of one of its elements. */
  public interface ByChannel {
    double apply(int channel, double x);
  }

  /** How many channels are told apart in tensors of the shape. */
  public static int channelsOf(Shape shape) {
    boolean known = shape.rank() > 0 && shape.dim(-1).isStatic() && shape.size(-1) <= MOST_CHANNELS;
    return known ? Math.max(1, (int) shape.size(-1)) : 1;
  }

  /** With a range, and nothing known of how the numbers lie in it. */
  public static Distribution between(double low, double high) {
    Distribution range = ofManyLevels(1);
    range.reach(0, low);
    range.reach(0, high);
    return range;
  }

  private static Distribution ofManyLevels(int channels) {
    Distribution made = new Distribution(Shape.of(channels));
    made.forgetLevels();
    return made;
  }

  private void forgetLevels() {
    IntStream.rangeClosed(0, MOST_LEVELS).forEach(i -> levels.add((float) i));
  }

  private void reach(int channel, double x) {
    int bits = Float.floatToRawIntBits((float) x);
    above[channel] = Math.max(above[channel], bits);
    below[channel] = Math.max(below[channel], bits ^ Integer.MIN_VALUE);
  }

  /** Of all these together. Their channels are told apart only if they have equally many. */
  public static Distribution union(List<Distribution> parts, boolean sameChannels) {
    int count = parts.getFirst().channels;
    boolean apart = sameChannels && parts.stream().allMatch(part -> part.channels == count);
    Distribution all = new Distribution(Shape.of(apart ? count : 1));
    for (Distribution part : parts) {
      for (int c = 0; c < part.channels; c++) {
        all.reach(apart ? c : 0, part.min(c));
        all.reach(apart ? c : 0, part.max(c));
      }
      all.histogram.merge(part.histogram);
      all.levels.addAll(part.levels);
    }
    return all;
  }

  /** A copy for the same numbers in a tensor of the shape. */
  public Distribution forShape(Shape shape, boolean sameChannels) {
    return union(List.of(this), sameChannels && channels == channelsOf(shape));
  }

  /** Of a function of each element; empty if that is not finite. */
  public Optional<Distribution> map(DoubleUnaryOperator function) {
    List<Bin> bins = bins();
    // The extremes hold 0 even if no element came near it, so the histogram gives that end.
    double low =
        min() < 0 ? min() : BIN_MARGIN * bins.stream().mapToDouble(Bin::value).min().orElse(0);
    double high =
        max() > 0 ? max() : BIN_MARGIN * bins.stream().mapToDouble(Bin::value).max().orElse(0);
    Distribution mapped = ofManyLevels(1);
    for (int i = 0; i <= MAPPED_POINTS; i++)
      mapped.reach(0, function.applyAsDouble(low + (high - low) * i / MAPPED_POINTS));
    for (Bin bin : bins) {
      double y = function.applyAsDouble(bin.value());
      mapped.reach(0, y);
      mapped.histogram.add(Float.floatToRawIntBits((float) y), (long) bin.count());
    }
    return Optional.of(mapped).filter(Distribution::isFinite);
  }

  /**
   * Of {@code count} monotonic functions, each of which applies to its own channel if there are as
   * many, and else to any element. It is empty if the range would be set by a 0 that the extremes
   * hold, and that the elements may never come near.
   */
  public Optional<Distribution> mapEach(int count, ByChannel function) {
    Distribution mapped = ofManyLevels(count == channels ? count : 1);
    double certain = 0;
    double[] all = {min(), max()};
    for (int c = 0; c < count; c++) {
      for (double x : count == channels ? new double[] {min(c), max(c)} : all) {
        double y = function.apply(c, x);
        mapped.reach(c % mapped.channels, y);
        if (x != 0) certain = Math.max(certain, Math.abs(y));
      }
    }
    return mapped.isFinite() && mapped.magnitude() <= 2 * certain
        ? Optional.of(mapped)
        : Optional.empty();
  }

  public static Distribution of(Tensor tensor) {
    Distribution distribution = new Distribution(Shape.SCALAR);
    distribution.observe(tensor);
    return distribution;
  }

  void observe(Tensor tensor) {
    observeExtremes(tensor);
    countSome(tensor);
  }

  /** Takes whole rows of channels. */
  void observeExtremes(Tensor rows) {
    MemorySegment data = rows.bytes();
    for (long at = 0; at < rows.count(); at += chunk.length) {
      int length = (int) Math.min(chunk.length, rows.count() - at);
      MemorySegment.copy(data, ValueLayout.JAVA_INT_UNALIGNED, at * Float.BYTES, chunk, 0, length);
      widen(above, below, chunk, length);
    }
  }

  /**
   * The elements are chosen by the data alone, so it does not matter how samples are shared out.
   */
  void countSome(Tensor tensor) {
    MemorySegment data = tensor.bytes();
    long count = tensor.count();
    long stride = Math.max(1, Math.ceilDiv(count, MOST_COUNTED));
    while (stride > 1 && (stride % 2 == 0 || gcd(stride, channels) > 1)) stride++;
    int[] first =
        data.asSlice(0, Math.min(count, 64) * Float.BYTES).toArray(ValueLayout.JAVA_INT_UNALIGNED);
    for (long at = Math.floorMod(Arrays.hashCode(first), stride); at < count; at += stride)
      count(data.getAtIndex(ValueLayout.JAVA_INT_UNALIGNED, at), stride);
  }

  private static void widen(int[] above, int[] below, int[] bits, int length) {
    for (int i = 0; i < length; i++) {
      above[i] = Math.max(above[i], bits[i]);
      below[i] = Math.max(below[i], bits[i] ^ Integer.MIN_VALUE);
    }
  }

  private void count(int bits, long weight) {
    histogram.add(bits, weight);
    if (levels.size() <= MOST_LEVELS) levels.add(Float.intBitsToFloat(bits) + 0f);
  }

  private static long gcd(long a, long b) {
    return b == 0 ? a : gcd(b, a % b);
  }

  private int greatest() {
    int greatest = 0;
    for (int i = 0; i < above.length; i++)
      greatest = Math.max(greatest, Math.max(above[i], below[i]));
    return greatest;
  }

  public boolean isFinite() {
    return greatest() < INFINITE;
  }

  /** Whether all the elements of an f32 tensor are. */
  public static boolean isFinite(Tensor tensor) {
    return of(tensor).isFinite();
  }

  public int channels() {
    return channels;
  }

  /** The least element of a channel, or 0 if that is less. */
  public double min(int channel) {
    return -extreme(below, channel, channels);
  }

  /** The greatest element of a channel, or 0 if that is more. */
  public double max(int channel) {
    return extreme(above, channel, channels);
  }

  public double min() {
    return -extreme(below, 0, 1);
  }

  public double max() {
    return extreme(above, 0, 1);
  }

  public double magnitude() {
    return Float.intBitsToFloat(greatest());
  }

  private static float extreme(int[] lanes, int first, int step) {
    int bits = 0;
    for (int i = first; i < lanes.length; i += step) bits = Math.max(bits, lanes[i]);
    return Float.intBitsToFloat(bits);
  }

  /** The elements that were counted, in no order. */
  public List<Bin> bins() {
    double min = min();
    double max = max();
    return histogram.bins().stream()
        .map(bin -> new Bin(Math.clamp(bin.value(), min, max), bin.count()))
        .toList();
  }

  /** Of the elements that were counted, or 0 if none was. */
  public double rms() {
    List<Bin> bins = bins();
    double squares =
        bins.stream().mapToDouble(bin -> bin.count() * bin.value() * bin.value()).sum();
    return Math.sqrt(squares / Math.max(1, bins.stream().mapToDouble(Bin::count).sum()));
  }

  /**
   * The magnitude that this share of the counted elements is below, or 0 if none was counted. Zeros
   * are left out, since every grid holds them exactly.
   */
  public double magnitudeQuantile(double share) {
    List<Bin> rising =
        bins().stream()
            .filter(bin -> bin.value() != 0)
            .sorted(Comparator.comparingDouble(bin -> Math.abs(bin.value())))
            .toList();
    double rest = share * rising.stream().mapToDouble(Bin::count).sum();
    for (Bin bin : rising) {
      rest -= bin.count();
      if (rest <= 0) return Math.abs(bin.value());
    }
    return 0;
  }

  /** The distinct elements, rising, or none if there are too many for 8 bits. */
  public List<Float> levels() {
    return levels.size() > MOST_LEVELS ? List.of() : levels.stream().sorted().toList();
  }

  Map<String, Tensor> toArrays() {
    List<Float> few = levels();
    return Map.of(
        "min", Tensor.ofDoubles(TensorType.of(DType.F32, channels), i -> min((int) i)),
        "max", Tensor.ofDoubles(TensorType.of(DType.F32, channels), i -> max((int) i)),
        "histogram", histogram.toTensor(),
        "levels", Tensor.ofDoubles(TensorType.of(DType.F32, few.size()), i -> few.get((int) i)));
  }

  static Distribution of(Function<String, Tensor> arrays) {
    float[] min = arrays.apply("min").toFloats();
    float[] max = arrays.apply("max").toFloats();
    Distribution read = new Distribution(Shape.of(min.length));
    Statistics.require(read.channels == min.length && read.channels == max.length);
    for (int i = 0; i < min.length; i++) {
      read.below[i] = Float.floatToRawIntBits(Math.abs(min[i]));
      read.above[i] = Float.floatToRawIntBits(Math.abs(max[i]));
    }
    read.histogram = Histogram.of(arrays.apply("histogram"));
    for (float level : arrays.apply("levels").toFloats()) read.levels.add(level);
    if (read.levels.isEmpty() && !read.histogram.bins().isEmpty()) read.forgetLevels();
    return read;
  }
}
