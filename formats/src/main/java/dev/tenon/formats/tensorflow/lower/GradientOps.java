package dev.tenon.formats.tensorflow.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.compose.Padding;
import dev.tenon.core.compose.Positions;
import dev.tenon.core.compose.WindowSlices;
import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Indexing.StridedSlice;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Rearrangements.Reverse;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Scatters.Segment;
import dev.tenon.core.nn.Searches.NonZero;
import dev.tenon.core.nn.Shapes.ExpandDims;
import dev.tenon.core.nn.Window;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.tensorflow.graph.Lowers;
import dev.tenon.formats.tensorflow.graph.TfNode;
import dev.tenon.formats.tensorflow.graph.TfValue;
import java.util.ArrayList;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** The gradients of activations, norms, slices and resizes, as {@code GradientTape} emits them. */
final class GradientOps {

  private GradientOps() {}

  /** The first input is the gradient. The second is the activation's result, or else its input. */
  @Lowers({"EluGrad", "SeluGrad", "LeakyReluGrad", "SoftplusGrad", "SoftsignGrad"})
  static Value activation(TfNode node, Builder b) {
    Value g = node.input(0);
    Value at = node.input(1);
    return switch (node.op()) {
      case "EluGrad" -> b.select(b.less(at, 0), b.mul(g, b.add(at, 1)), g);
      case "SeluGrad" ->
          b.select(
              b.less(at, 0),
              b.mul(g, b.add(at, MathOps.SELU_SCALE * MathOps.SELU_ALPHA)),
              b.mul(g, MathOps.SELU_SCALE));
      case "LeakyReluGrad" ->
          b.select(b.less(b.like(at, 0), at), g, b.mul(g, node.real("alpha", 0.2f)));
      case "SoftplusGrad" -> b.mul(g, b.unary(Unary.Kind.SIGMOID, at));
      case "SoftsignGrad" -> b.div(g, b.unary(Unary.Kind.SQUARE, b.add(b.abs(at), 1)));
      default -> throw node.misrouted();
    };
  }

  @Lowers("BiasAddGrad")
  static Value bias(TfNode node, Builder b) {
    Value g = node.input(0);
    int channels = DataFormat.of(node, Check.leastRank(g, 2).rank()).channelAxis();
    return b.reduce(Reduce.Kind.SUM, g, Axes.others(List.of(channels), g.rank()), false);
  }

  /** For each of two shapes, the axes along which a broadcast repeats it. */
  @Lowers(
      value = "BroadcastGradientArgs",
      outputs = {"r0", "r1"},
      limits =
          "An open size that both shapes share is not listed when it is 1, which changes no sum")
  static List<Value> broadcastAxes(TfNode node, Builder b) {
    int rank = Math.max(Check.integers(node.input(0)).size(), Check.integers(node.input(1)).size());
    List<Value> shapes = new ArrayList<>();
    for (Value shape : node.inputs()) {
      Tensor ones =
          Tensor.ofLongs(TensorType.of(shape.dtype(), rank - shape.shape().count()), _ -> 1);
      shapes.add(b.vector(Value.of(ones), shape));
    }
    List<Dim> left = shapes.get(0).contents();
    List<Dim> right = shapes.get(1).contents();
    Check.that(
        IntStream.range(0, rank)
            .allMatch(
                i -> left.get(i).is(1) || right.get(i).is(1) || left.get(i).mayEqual(right.get(i))),
        "the shapes %s and %s do not broadcast",
        left,
        right);
    boolean equal =
        node.input(0).contents().equals(node.input(1).contents()) && !left.contains(Dim.UNKNOWN);
    Tensor mayRepeat =
        Tensor.ofLongs(
            TensorType.of(DType.BOOL, rank),
            i ->
                equal
                        || (left.get((int) i).surelyEquals(right.get((int) i))
                            && !left.get((int) i).is(1))
                    ? 0
                    : 1);
    return shapes.stream()
        .map(shape -> b.select(Value.of(mayRepeat), b.equal(shape, 1), b.scalar(DType.BOOL, 0)))
        .map(
            repeated -> b.cast(b.reshape(b.emit(new NonZero(repeated)), -1), node.input(0).dtype()))
        .toList();
  }

  /** Where each part of a concatenation begins, given the axis and then the parts' shapes. */
  @Lowers("ConcatOffset")
  static List<Value> concatOffsets(TfNode node, Builder b) {
    int rank = Check.integers(node.input(1)).size();
    int axis = Check.axis(node.constant(0), rank);
    List<Value> offsets = new ArrayList<>();
    Value start = b.index(0);
    for (Value shape : node.inputs().subList(1, node.inputs().size())) {
      offsets.add(b.cast(b.perAxis(rank, axis, start, 0), shape.dtype()));
      start = b.add(start, b.cast(b.gather(shape, b.index(axis), 0), DType.I32));
    }
    return offsets;
  }

  @Lowers("StridedSliceGrad")
  static Value stridedSlice(TfNode node, Builder b) {
    Value g = node.input(4);
    Value zeros = b.broadcastTo(b.like(g, 0), node.input(0));
    Value padded =
        asPadding(
            IndexingOps.subscript(node, b.region(), Value.parameter(zeros.type())),
            g,
            node.input(0),
            b);
    return padded != null ? padded : IndexingOps.replaceSlice(node, zeros, b);
  }

  /**
   * The gradient of a slice with known corners and rising steps is a pad, which needs no scatter.
   */
  private static @Nullable Value asPadding(Value sliced, Value g, Value shape, Builder b) {
    while (sliced.producer() instanceof ExpandDims expand) sliced = expand.input();
    if (!(sliced.producer() instanceof StridedSlice slice) || slice.input().rank() == 0)
      return null;
    List<StridedSlice.Span> spans = slice.spans();
    Value[] kept = new Value[spans.size()];
    Value whole = b.cast(shape, DType.I32);
    for (int axis = 0; axis < kept.length; axis++) {
      StridedSlice.Span span = spans.get(axis);
      boolean all = span.length().surelyEquals(slice.input().dim(axis));
      if (!span.first().isStatic() || !span.stride().surelyAtLeast(1) || !span.stride().isStatic())
        return null;
      if (!all && !(span.length().isStatic() && span.length().size() > 0)) return null;
      kept[axis] = all ? b.gather(whole, b.index(axis), 0) : b.index(span.length().size());
    }
    List<Integer> steps = spans.stream().map(span -> Limit.narrow(span.stride().size())).toList();
    Value low = b.indices(spans.stream().mapToLong(span -> span.first().size()).toArray());
    Value covered = b.add(b.mul(b.add(b.vector(kept), -1), b.indices(steps)), 1);
    return Padding.general(
        b, b.reshapeTo(g, kept), b.like(g, 0), low, b.sub(b.sub(whole, low), covered), steps);
  }

  /** Each mirrored margin is folded back onto the elements that it copied. */
  @Lowers(value = "MirrorPadGrad", limits = "The amounts must be constant")
  static Value mirrorPad(TfNode node, Builder b) {
    Value g = node.input(0);
    long[] amounts = node.constants(1);
    Check.shape(node.input(1), Shape.of(g.rank(), 2));
    int edge = node.string("mode").equals("REFLECT") ? 1 : 0;
    for (int axis = 0; axis < g.rank(); axis++) {
      Value before = b.index(amounts[2 * axis]);
      Value after = b.index(amounts[2 * axis + 1]);
      Value length = b.sub(b.extent(g, axis), b.add(before, after));
      Value sum = b.slice(g, axis, before, length);
      Value room = b.add(length, -edge);
      if (!before.isAll(0)) {
        Value margin = b.emit(new Reverse(b.slice(g, axis, b.index(0), before), List.of(axis)));
        sum = b.add(sum, b.pad(margin, axis, b.index(edge), b.sub(room, before), 0));
      }
      if (!after.isAll(0)) {
        Value margin =
            b.emit(new Reverse(b.slice(g, axis, b.add(before, length), after), List.of(axis)));
        sum = b.add(sum, b.pad(margin, axis, b.sub(room, after), b.index(edge), 0));
      }
      g = sum;
    }
    return g;
  }

  /** A resize is linear along each axis, and resizing an identity matrix shows its weights. */
  @Lowers({"ResizeBilinearGrad", "ResizeBicubicGrad", "ResizeNearestNeighborGrad"})
  static Value resize(TfNode node, Builder b) {
    boolean nearest = node.is("ResizeNearestNeighborGrad");
    String forward =
        nearest
            ? "ResizeNearestNeighbor"
            : node.is("ResizeBicubicGrad") ? "ResizeBicubic" : "ResizeBilinear";
    Check.rank(node.input(0), 4);
    Value g = b.cast(node.input(0), DType.F32);
    for (int axis = 1; axis <= 2; axis++) {
      Value from =
          nearest ? b.gather(node.input(1), b.index(axis - 1), 0) : b.extent(node.input(1), axis);
      Value to = b.extent(g, axis);
      Value identity = b.cast(b.equal(b.expandDims(b.iota(from), 1), b.iota(from)), DType.F32);
      Value column = b.reshapeTo(identity, b.index(1), from, b.index(1), from);
      TfValue resized = node.lowerAs(forward, column, b.vector(to, b.index(1))).getFirst();
      Value weights = b.reshapeTo(node.importer().tensor(resized, b), to, from);
      g = b.moveAxis(b.emit(new MatMul(b.moveAxis(g, axis, 3), weights, false, false)), 3, axis);
    }
    return b.cast(g, node.input(nearest ? 0 : 1).dtype());
  }

  /** The inputs are the gradient, x, the scale, and the mean and variance that the norm used. */
  @Lowers(
      value = {"FusedBatchNormGrad", "FusedBatchNormGradV2", "FusedBatchNormGradV3"},
      outputs = {"x_backprop", "scale_backprop", "offset_backprop"},
      limits = "Without the reserve outputs, which are empty")
  static List<Value> batchNorm(TfNode node, Builder b) {
    DType wide = node.input(2).dtype();
    Value g = b.cast(node.input(0), wide);
    int channel = DataFormat.of(node, Check.leastRank(g, 2).rank()).channelAxis();
    List<Integer> others = Axes.others(List.of(channel), g.rank());
    UnaryOperator<Value> spread = vector -> b.along(channel, g.rank(), vector);
    Value inverse = b.unary(Unary.Kind.RSQRT, b.add(node.input(4), node.real("epsilon", 1e-4f)));
    Value unit =
        b.mul(
            b.sub(b.cast(node.input(1), wide), spread.apply(node.input(3))), spread.apply(inverse));
    Value ofScale = b.reduce(Reduce.Kind.SUM, b.mul(g, unit), others, false);
    Value ofOffset = b.reduce(Reduce.Kind.SUM, g, others, false);
    Value direct = g;
    if (node.flag("is_training", true)) {
      // The batch's own mean and variance depend on x too.
      Value count = b.cast(b.extent(g, others), wide);
      Value throughMoments =
          b.add(
              spread.apply(b.div(ofOffset, count)),
              b.mul(unit, spread.apply(b.div(ofScale, count))));
      direct = b.sub(g, throughMoments);
    }
    Value ofInput = b.mul(direct, spread.apply(b.mul(node.input(2), inverse)));
    return List.of(b.cast(ofInput, node.input(0).dtype()), ofScale, ofOffset);
  }

  /** With n = bias + alpha sum(x^2), it is g / n^beta - 2 alpha beta x sum(g y / n). */
  @Lowers("LRNGrad")
  static Value localResponseNorm(TfNode node, Builder b) {
    Value g = node.input(0);
    Value x = node.input(1);
    Check.rank(x, 4);
    WindowSlices neighbours =
        new WindowSlices(
            Window.of(List.of(1), List.of(1), true),
            Shape.of(2L * node.integer("depth_radius", 5) + 1));
    UnaryOperator<Value> sum =
        each ->
            b.moveAxis(
                neighbours.along(b, b.moveAxis(each, 3, 1), 0, 0).stream()
                    .reduce(b::add)
                    .orElseThrow(),
                1,
                3);
    double alpha = node.real("alpha", 1);
    double beta = node.real("beta", 0.5f);
    Value norm = b.add(b.mul(sum.apply(b.mul(x, x)), alpha), node.real("bias", 1));
    Value indirect =
        b.mul(b.mul(x, 2 * alpha * beta), sum.apply(b.div(b.mul(g, node.input(2)), norm)));
    return b.sub(b.mul(g, b.binary(Binary.Kind.POW, norm, b.like(x, -beta))), indirect);
  }

  /**
   * The inputs are the gradient, the rows that were picked, their segments, and the table's rows.
   */
  @Lowers({"SparseSegmentSumGrad", "SparseSegmentMeanGrad", "SparseSegmentSqrtNGrad"})
  static Value sparseSegment(TfNode node, Builder b) {
    Value g = node.input(0);
    Value segments = node.input(2);
    Value shares = b.gather(g, segments, 0);
    if (!node.is("SparseSegmentSumGrad")) {
      Value ones = b.broadcastTo(b.like(g, 1), b.shapeOf(segments));
      Value counts =
          b.gather(
              b.emit(new Segment(Segment.Kind.SUM, ones, segments, b.extent(g, 0))), segments, 0);
      shares =
          b.div(
              shares,
              b.along(0, g.rank(), node.is("SparseSegmentMeanGrad") ? counts : b.sqrt(counts)));
    }
    Value rows = b.checked(Positions.narrowed(b, node.input(1)), node.input(3));
    return b.emit(new Segment(Segment.Kind.SUM, shares, rows, node.input(3)));
  }
}
