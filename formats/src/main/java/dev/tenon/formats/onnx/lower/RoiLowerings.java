package dev.tenon.formats.onnx.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Regions;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.formats.onnx.graph.LowersOnnx;
import dev.tenon.formats.onnx.graph.OnnxNode;
import dev.tenon.formats.onnx.lower.Sampler.Tap;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BiFunction;

/**
 * Pools regions of interest into a fixed number of bins. The size of a bin depends on the data, so
 * a loop takes one sample from every bin at a time, until the largest bin has no more.
 */
final class RoiLowerings {
  /** The usual sampling ratio of 2 needs no loop. */
  private static final int MOST_UNROLLED = 4;

  /**
   * The bins of each region along one axis. All broadcast to [regions, rows, columns].
   *
   * @param first the position of a bin's first sample
   * @param step the distance to the next
   */
  private record Bins(Value first, Value step, Value samples) {
    Value at(Builder b, Value sample) {
      return b.add(first, b.mul(step, sample));
    }

    /** The most samples that any bin has, as an i32. */
    Value most(Builder b) {
      Value all = b.vector(b.like(samples, 0), b.flatten(samples));
      return b.cast(b.reduce(Reduce.Kind.MAX, all, List.of(0), false), DType.I32);
    }
  }

  private RoiLowerings() {}

  /** A sample up to one pixel outside the image moves to its edge, and any other counts as 0. */
  @LowersOnnx("RoiAlign")
  static Value roiAlign(OnnxNode node, Builder b) {
    Value x = images(node, b);
    Check.shape(node.input(1), Shape.of(Check.rank(node.input(2), 1).dim(0), Dim.of(4)));
    String mode = node.text("mode", "avg");
    if (!mode.matches("avg|max")) throw node.unsupported("the mode '%s'", mode);
    Binary.Kind kind = mode.equals("avg") ? Binary.Kind.ADD : Binary.Kind.MAXIMUM;
    Sampler sampler = sampler(b, x, node.sizes(2));
    List<Integer> size = List.of(node.integer("output_height", 1), node.integer("output_width", 1));
    List<Bins> bins = List.of(aligned(node, b, x, 0, size), aligned(node, b, x, 1, size));
    BiFunction<Builder, List<Value>, Value> read =
        (inner, at) -> {
          List<List<Tap>> taps =
              Axes.range(0, 2).stream()
                  .map(i -> taps(inner, at.get(i), sampler.extent(inner, i)))
                  .toList();
          return sampler.combine(inner, kind, taps);
        };
    Value y = sweep(node, b, x, size, bins, kind, read);
    if (kind == Binary.Kind.ADD) {
      Value count = b.mul(bins.get(0).samples, bins.get(1).samples);
      y = b.div(y, b.expandDims(b.max(count, b.like(count, 1)), count.rank()));
    }
    return finish(node, b, bins, y);
  }

  private static Bins aligned(OnnxNode node, Builder b, Value x, int axis, List<Integer> size) {
    String usual = node.opset() < 16 ? "output_half_pixel" : "half_pixel";
    String mapping = node.text("coordinate_transformation_mode", usual);
    if (!mapping.matches("(output_)?half_pixel")) throw node.unsupported("the mode '%s'", mapping);
    boolean centered = mapping.equals("half_pixel");
    Value start = b.add(corner(node, b, x, 1 - axis), centered ? -0.5 : 0);
    Value length = b.sub(b.add(corner(node, b, x, 3 - axis), centered ? -0.5 : 0), start);
    Value bin = b.div(centered ? length : b.max(length, b.like(x, 1)), b.like(x, size.get(axis)));
    int ratio = node.integer("sampling_ratio", 0);
    Value samples = ratio > 0 ? b.like(x, ratio) : b.unary(Unary.Kind.CEIL, bin);
    Value step = b.div(bin, b.max(samples, b.like(x, 1)));
    Value first = b.add(b.add(start, b.mul(numbers(b, x, axis, size), bin)), b.mul(step, 0.5));
    return new Bins(first, step, samples);
  }

  private static List<Tap> taps(Builder b, Value at, Value extent) {
    Value near = b.within(at, b.like(at, -1), extent);
    return Sampler.linear(b, b.min(b.relu(at), b.add(extent, -1))).stream()
        .map(tap -> tap.only(b, near))
        .toList();
  }

  /** A region is its image's number and two corners, which are rounded to pixels. */
  @LowersOnnx("MaxRoiPool")
  static Value maxRoiPool(OnnxNode node, Builder b) {
    Value x = images(node, b);
    Check.shape(node.input(1), Shape.of(Dim.UNKNOWN, Dim.of(5)));
    List<Integer> size = OnnxWindow.list(node, "pooled_shape", 2, 0);
    Sampler sampler = sampler(b, x, b.cast(b.gather(node.input(1), b.index(0), 1), DType.I32));
    List<Bins> bins = new ArrayList<>();
    for (int axis = 0; axis < 2; axis++) {
      Value start = rounded(b, corner(node, b, x, 2 - axis));
      Value length = b.add(b.sub(rounded(b, corner(node, b, x, 4 - axis)), start), 1);
      Value bin = b.div(b.max(length, b.like(x, 1)), b.like(x, size.get(axis)));
      Value number = numbers(b, x, axis, size);
      Value first = b.relu(b.add(b.floor(b.mul(number, bin)), start));
      Value end = b.add(b.unary(Unary.Kind.CEIL, b.mul(b.add(number, 1), bin)), start);
      bins.add(new Bins(first, b.like(x, 1), b.sub(b.min(end, sampler.extent(b, axis)), first)));
    }
    return finish(node, b, bins, sweep(node, b, x, size, bins, Binary.Kind.MAXIMUM, sampler::read));
  }

  /** To the nearest whole number, and ties away from zero. */
  private static Value rounded(Builder b, Value x) {
    return b.mul(b.unary(Unary.Kind.SIGN, x), b.floor(b.add(b.abs(x), 0.5)));
  }

  private static Value images(OnnxNode node, Builder b) {
    Check.rank(node.input(0), 4);
    return b.moveAxis(NormLowerings.widened(b, node.input(0)), 1, 3);
  }

  private static Sampler sampler(Builder b, Value x, Value images) {
    return new Sampler(b, x, b.along(0, 3, b.checked(images, b.extent(x, 0))));
  }

  /** One column of the regions, in pixels. */
  private static Value corner(OnnxNode node, Builder b, Value x, int column) {
    Value given = b.gather(b.cast(node.input(1), x.dtype()), b.index(column), 1);
    return b.along(0, 3, b.mul(given, node.real("spatial_scale", 1)));
  }

  /** The numbers of the bins along one axis. */
  private static Value numbers(Builder b, Value x, int axis, List<Integer> size) {
    Check.that(size.get(axis) > 0, "the result's size %s is not positive", size);
    return b.along(axis + 1, 3, b.cast(b.iota(b.index(size.get(axis))), x.dtype()));
  }

  /** Whether each bin has the sample in some row and column, shaped to broadcast over channels. */
  private static Value has(Builder b, List<Bins> bins, List<Value> sample) {
    Value has =
        b.and(
            b.less(sample.get(0), bins.get(0).samples), b.less(sample.get(1), bins.get(1).samples));
    return b.expandDims(has, has.rank());
  }

  /** Combines the samples of each bin. They are read at a vertical and a horizontal position. */
  private static Value sweep(
      OnnxNode node,
      Builder b,
      Value x,
      List<Integer> size,
      List<Bins> bins,
      Binary.Kind kind,
      BiFunction<Builder, List<Value>, Value> read) {
    Value identity = b.like(x, kind == Binary.Kind.ADD ? 0 : Double.NEGATIVE_INFINITY);
    Value shape = b.vector(b.extent(node.input(1), 0), b.indices(size), b.extent(x, 3));
    Value columns = bins.get(1).most(b);
    Value count = b.mul(bins.get(0).most(b), columns);
    Regions.Step pass =
        (inner, counter, state) -> {
          Value row = inner.cast(inner.div(counter, columns), x.dtype());
          Value column = inner.cast(inner.floorMod(counter, columns), x.dtype());
          List<Value> at = List.of(bins.get(0).at(inner, row), bins.get(1).at(inner, column));
          Value samples =
              inner.select(has(inner, bins, List.of(row, column)), read.apply(inner, at), identity);
          return List.of(inner.binary(kind, state.getFirst(), samples));
        };
    List<Value> state = List.of(b.broadcastTo(identity, shape));
    if (!count.isConstant() || count.tensor().getLong(0) > MOST_UNROLLED)
      return Regions.repeat(b, count, state, pass).getFirst();
    for (int i = 0; i < count.tensor().getLong(0); i++) state = pass.build(b, b.index(i), state);
    return state.getFirst();
  }

  /** A bin without samples gives 0. */
  private static Value finish(OnnxNode node, Builder b, List<Bins> bins, Value y) {
    Value zero = b.like(y, 0);
    Value filled = b.select(has(b, bins, List.of(zero, zero)), y, zero);
    return b.cast(b.moveAxis(filled, 3, 1), node.input(0).dtype());
  }
}
