package dev.tenon.formats.onnx.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.compose.WindowSlices;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Composites.Norm;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Reductions.LocalResponseNorm;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Window;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.formats.onnx.graph.LowersOnnx;
import dev.tenon.formats.onnx.graph.OnnxNode;
import java.util.List;
import java.util.function.IntFunction;
import org.jspecify.annotations.Nullable;

/** Normalizations. Their statistics are in f32 at least, since squares overflow an f16. */
final class NormLowerings {
  private static final double EPSILON = 1e-5;

  private NormLowerings() {}

  /** The tensor in f32, unless it is in f64. */
  static Value widened(Builder b, Value x) {
    return Check.type(DType::isFloat, x) == DType.F64 ? x : b.cast(x, DType.F32);
  }

  private static Value mean(Builder b, Value x, List<Integer> axes) {
    return b.reduce(Reduce.Kind.MEAN, x, axes, true);
  }

  private static Value centered(Builder b, Value x, List<Integer> axes) {
    return b.sub(x, mean(b, x, axes));
  }

  private static Value meanSquare(Builder b, Value x, List<Integer> axes) {
    return mean(b, b.mul(x, x), axes);
  }

  private static Value inverseRoot(OnnxNode node, Builder b, Value variance) {
    return b.unary(Unary.Kind.RSQRT, b.add(variance, node.real("epsilon", EPSILON)));
  }

  private static Value standardized(OnnxNode node, Builder b, Value x, List<Integer> axes) {
    Value d = centered(b, x, axes);
    return b.mul(d, inverseRoot(node, b, meanSquare(b, d, axes)));
  }

  /** An input with a number for each channel, which is made to broadcast against the tensor. */
  private static Value perChannel(OnnxNode node, Builder b, int input, Value x) {
    Value given = b.cast(node.input(input), x.dtype());
    if (x.rank() < 2) return given;
    // Before opset 9, a batch norm may have its own statistics for each pixel too.
    Check.shape(given, node.flag("spatial", true) ? Shape.of(x.dim(1)) : x.shape().from(1));
    return given.rank() == 1 ? b.along(1, x.rank(), given) : given;
  }

  /** It becomes a multiply and an add, which the optimizer folds into the layer before. */
  @LowersOnnx("BatchNormalization")
  static List<Value> batchNorm(OnnxNode node, Builder b) {
    Value x = widened(b, node.input(0));
    boolean training = node.opset() < 14 ? node.hasOutput(1) : node.flag("training_mode", false);
    if (training && !node.flag("spatial", true)) throw node.unsupported("training with spatial=0");
    List<Integer> others = Axes.others(List.of(1), x.rank());
    Value mean = training ? mean(b, x, others) : perChannel(node, b, 3, x);
    Value variance = training ? meanSquare(b, b.sub(x, mean), others) : perChannel(node, b, 4, x);
    Value gain = b.mul(perChannel(node, b, 1, x), inverseRoot(node, b, variance));
    Value sum = b.add(b.mul(x, gain), b.sub(perChannel(node, b, 2, x), b.mul(mean, gain)));
    Value y = b.cast(sum, node.input(0).dtype());
    return training
        ? List.of(y, running(node, b, 3, mean), running(node, b, 4, variance))
        : List.of(y);
  }

  private static Value running(OnnxNode node, Builder b, int input, Value current) {
    double momentum = node.real("momentum", 0.9);
    Value old = b.mul(b.cast(node.input(input), current.dtype()), momentum);
    return b.cast(b.add(old, b.mul(b.flatten(current), 1 - momentum)), node.input(input).dtype());
  }

  @LowersOnnx("InstanceNormalization")
  static Value instanceNorm(OnnxNode node, Builder b) {
    Value x = widened(b, node.input(0));
    Value unit = standardized(node, b, x, Axes.range(2, Check.leastRank(x, 2).rank()));
    Value y = b.add(b.mul(unit, perChannel(node, b, 1, x)), perChannel(node, b, 2, x));
    return b.cast(y, node.input(0).dtype());
  }

  /** The scale and the bias are for each group before opset 21, and then for each channel. */
  @LowersOnnx("GroupNormalization")
  static Value groupNorm(OnnxNode node, Builder b) {
    int count = node.integer("num_groups");
    Value y =
        OnnxWindow.channelsLast(
            b,
            widened(b, node.input(0)),
            x -> normalizeGroups(node, b, x, count, node.opset() < 21));
    return b.cast(y, node.input(0).dtype());
  }

  /** A group norm of a channels-last tensor. The scale and the bias are inputs 1 and 2. */
  static Value normalizeGroups(OnnxNode node, Builder b, Value x, int count, boolean perGroup) {
    Check.that(count > 0, "the number of groups is %d", count);
    Value groups = b.index(count);
    int last = x.rank() - 1;
    Value width = b.div(b.extent(x, last), groups);
    Value apart = b.reshapeTo(x, b.extent(x, 0), b.extent(x, Axes.range(1, last)), groups, width);
    Value columns = perGroup ? b.index(1) : width;
    IntFunction<Value> weights =
        input -> b.reshapeTo(b.cast(node.input(input), x.dtype()), groups, columns);
    Value unit = standardized(node, b, apart, List.of(1, 3));
    return b.reshapeTo(b.add(b.mul(unit, weights.apply(1)), weights.apply(2)), b.shapeOf(x));
  }

  @LowersOnnx("LayerNormalization")
  static List<Value> layerNorm(OnnxNode node, Builder b) {
    Value x = widened(b, node.input(0));
    Value offset = node.has(2) ? node.input(2) : null;
    Value y =
        b.cast(
            normalize(node, b, Norm.Kind.LAYER, x, node.input(1), offset), node.input(0).dtype());
    if (node.outputCount() == 1) return List.of(y);
    List<Integer> axes = Axes.range(node.axis(-1, x.rank()), x.rank());
    Value inverse = inverseRoot(node, b, meanSquare(b, centered(b, x, axes), axes));
    DType stash = node.dtype("stash_type", DType.F32);
    return List.of(y, b.cast(mean(b, x, axes), stash), b.cast(inverse, stash));
  }

  @LowersOnnx("RMSNormalization")
  static Value rmsNorm(OnnxNode node, Builder b) {
    Value scale = node.input(1);
    Value y = normalize(node, b, Norm.Kind.RMS, widened(b, node.input(0)), scale, null);
    return b.cast(y, scale.dtype());
  }

  /** A norm over the axes from a node's {@code axis} on, in the element type of the input. */
  static Value normalize(
      OnnxNode node, Builder b, Norm.Kind kind, Value x, Value scale, @Nullable Value offset) {
    List<Integer> axes = Axes.range(node.axis(-1, x.rank()), x.rank());
    Value gain = b.cast(scale, x.dtype());
    Value shift = offset == null ? null : b.cast(offset, x.dtype());
    if (axes.size() == 1
        && gain.rank() == 1
        && gain.shape().isStatic()
        && !gain.dim(0).is(1)
        && (shift == null || shift.shape().equals(gain.shape()))) {
      Value added = shift == null ? b.zeros(x.dtype(), gain.shape()) : shift;
      return b.emit(new Norm(kind, x, gain, added, node.real("epsilon", EPSILON)));
    }
    Value d = kind == Norm.Kind.LAYER ? centered(b, x, axes) : x;
    Value y = b.mul(b.mul(d, inverseRoot(node, b, meanSquare(b, d, axes))), gain);
    return shift == null ? y : b.add(y, shift);
  }

  /** A row of zeros stays as it is. */
  @LowersOnnx("LpNormalization")
  static Value lpNorm(OnnxNode node, Builder b) {
    int p = node.integer("p", 2);
    Check.that(p == 1 || p == 2, "p is %d, but must be 1 or 2", p);
    Value x = widened(b, node.input(0));
    Value sum =
        b.reduce(
            Reduce.Kind.SUM,
            p == 1 ? b.abs(x) : b.mul(x, x),
            List.of(node.axis(-1, x.rank())),
            true);
    Value length = b.select(b.equal(sum, 0), b.like(x, 1), p == 1 ? sum : b.sqrt(sum));
    return b.cast(b.div(x, length), node.input(0).dtype());
  }

  /** The form before opset 9 has two flags in place of the axes. */
  @LowersOnnx("MeanVarianceNormalization")
  static Value meanVarianceNorm(OnnxNode node, Builder b) {
    Value x = widened(b, node.input(0));
    List<Integer> usual =
        node.flag("across_channels", false) ? List.of(0, 1, 2, 3) : List.of(0, 2, 3);
    List<Integer> axes =
        node.integers("axes", usual).stream()
            .map(axis -> Check.axis(axis, x.rank()))
            .sorted()
            .toList();
    Value y = centered(b, x, axes);
    if (node.flag("normalize_variance", true))
      y = b.div(y, b.add(b.sqrt(meanSquare(b, y, axes)), 1e-9));
    return b.cast(y, node.input(0).dtype());
  }

  /** A window of an even size reaches one channel further up than down. */
  @LowersOnnx("LRN")
  static Value localResponseNorm(OnnxNode node, Builder b) {
    Value x = widened(b, node.input(0));
    int size = node.integer("size");
    Check.that(size > 0, "the size is %d", size);
    double alpha = node.real("alpha", 1e-4) / size;
    double beta = node.real("beta", 0.75);
    double bias = node.real("bias", 1);
    Value y;
    if (size % 2 == 1 && x.rank() == 4) {
      y =
          OnnxWindow.channelsLast(
              b, x, image -> b.emit(new LocalResponseNorm(image, size / 2, bias, alpha, beta)));
    } else {
      Check.leastRank(x, 2);
      WindowSlices taps = new WindowSlices(Window.of(List.of(1), List.of(1), true), Shape.of(size));
      Value sum = taps.along(b, b.mul(x, x), 0, 0).stream().reduce(b::add).orElseThrow();
      y = b.div(x, b.binary(Binary.Kind.POW, b.add(b.mul(sum, alpha), bias), b.like(x, beta)));
    }
    return b.cast(y, node.input(0).dtype());
  }
}
