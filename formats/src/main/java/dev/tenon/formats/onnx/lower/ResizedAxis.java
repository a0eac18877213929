package dev.tenon.formats.onnx.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Layout.Concat;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.formats.onnx.graph.OnnxNode;
import java.util.List;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/**
 * One axis of a resize. Positions on it are computed in f32, as ONNX Runtime does, since the
 * rounding decides which pixel is nearest.
 *
 * @param from the input's extent, as an i32 scalar
 * @param to the result's extent
 * @param scale the ratio of the two, or the one that the node states, which they may only round to
 * @param factor the scale if that is a known whole number, and otherwise 0
 * @param proportional whether the scale is known to be the ratio of the extents
 */
record ResizedAxis(
    int index, Value from, Value to, Value scale, long factor, boolean proportional) {
  /** The values of {@code coordinate_transformation_mode}. */
  enum Mapping {
    HALF_PIXEL,
    HALF_PIXEL_SYMMETRIC,
    PYTORCH_HALF_PIXEL,
    ALIGN_CORNERS,
    ASYMMETRIC,
    TF_HALF_PIXEL_FOR_NN,
    TF_CROP_AND_RESIZE;

    static Mapping of(OnnxNode node) {
      return node.opset() < 11
          ? ASYMMETRIC
          : node.choice("coordinate_transformation_mode", HALF_PIXEL);
    }

    /** Whether the mapping is that of {@code HALF_PIXEL}, in all but corner cases. */
    boolean isCentered() {
      return this == HALF_PIXEL || this == HALF_PIXEL_SYMMETRIC || this == PYTORCH_HALF_PIXEL;
    }
  }

  /** The axes that a node names, in its order. */
  static List<ResizedAxis> all(OnnxNode node, Builder b, Value x) {
    List<Integer> axes =
        node.integers("axes", Axes.range(0, x.rank())).stream()
            .map(axis -> Check.axis(axis, x.rank()))
            .toList();
    Check.axes(axes, x.rank());
    IntFunction<ResizedAxis> axis;
    if (node.has(3) && !node.input(3).shape().product().is(0)) {
      Value sizes = node.sizes(3);
      Check.integers(sizes, axes.size());
      axis = i -> sized(b, x, axes.get(i), b.gather(sizes, b.index(i), 0));
      String policy = node.text("keep_aspect_ratio_policy", "stretch");
      if (!policy.equals("stretch")) {
        if (!policy.matches("not_larger|not_smaller"))
          throw node.unsupported("the policy '%s'", policy);
        Value scale =
            b.reduce(
                policy.equals("not_larger") ? Reduce.Kind.MIN : Reduce.Kind.MAX,
                b.div(real(b, sizes), real(b, b.extents(x, axes))),
                List.of(0),
                false);
        axis = i -> scaled(b, x, axes.get(i), scale, 0.5);
      }
    } else {
      Value scales = scales(node, b);
      Check.shape(scales, Shape.of(axes.size()));
      axis = i -> scaled(b, x, axes.get(i), element(b, scales, i), 0);
    }
    return IntStream.range(0, axes.size()).mapToObj(axis).toList();
  }

  private static Value scales(OnnxNode node, Builder b) {
    if (node.has("height_scale")) {
      float height = (float) node.real("height_scale", 1);
      return Value.of(
          Tensor.floats(Shape.of(4), 1, 1, height, (float) node.real("width_scale", 1)));
    }
    if (node.has("scales")) return Value.of(node.tensor("scales"));
    return real(b, node.input(node.opset() < 11 ? 1 : 2));
  }

  /** Exporters join constant scales for the batch and the channels to computed ones. */
  private static Value element(Builder b, Value vector, int position) {
    if (vector.producer() instanceof Concat(var parts, var _)) {
      for (int i = 0, first = 0; i < parts.size() && parts.get(i).dim(0).isStatic(); i++) {
        int length = (int) parts.get(i).dim(0).size();
        if (position < first + length) return element(b, parts.get(i), position - first);
        first += length;
      }
    }
    return b.gather(vector, b.index(position), 0);
  }

  private static ResizedAxis sized(Builder b, Value x, int axis, Value to) {
    Value from = b.extent(x, axis);
    Dim wanted = to.contents().getFirst();
    Dim ratio = wanted.surelyEquals(x.dim(axis)) ? Dim.ONE : wanted.over(x.dim(axis));
    Value scale = b.div(real(b, to), real(b, from));
    return new ResizedAxis(axis, from, to, scale, ratio.isStatic() ? ratio.size() : 0, true);
  }

  private static ResizedAxis scaled(Builder b, Value x, int axis, Value scale, double rounding) {
    Value from = b.extent(x, axis);
    double known = scale.isConstant() ? scale.tensor().getDouble(0) : Double.NaN;
    Check.that(!scale.isConstant() || known > 0, "the scale %s is not positive", known);
    if (known == Math.rint(known)) {
      Value to = b.mul(from, b.index((long) known));
      return new ResizedAxis(axis, from, to, scale, (long) known, true);
    }
    Value exact = b.mul(real(b, from), scale);
    Value to = b.cast(rounding == 0 ? exact : b.add(exact, rounding), DType.I32);
    boolean proportional = to.isConstant() && b.div(real(b, to), real(b, from)).isAll(known);
    return new ResizedAxis(axis, from, to, scale, 0, proportional);
  }

  private static Value real(Builder b, Value x) {
    return b.cast(x, DType.F32);
  }

  /** The position of the input's last pixel, in f32. */
  Value last(Builder b) {
    return real(b, b.add(from, -1));
  }

  /** Where in the input each of the result's positions lies. */
  Value sources(OnnxNode node, Builder b) {
    Value at = real(b, b.iota(to));
    Value length = real(b, to);
    Value gaps = b.max(b.add(length, -1), b.like(at, 1));
    Value centers = b.div(b.add(at, 0.5), scale);
    return switch (Mapping.of(node)) {
      case ASYMMETRIC -> b.div(at, scale);
      case ALIGN_CORNERS -> b.div(b.mul(at, last(b)), gaps);
      case HALF_PIXEL -> b.add(centers, -0.5);
      case PYTORCH_HALF_PIXEL -> b.select(b.equal(to, 1), at, b.add(centers, -0.5));
      case TF_HALF_PIXEL_FOR_NN -> b.select(b.equal(scale, 1), at, centers);
      case HALF_PIXEL_SYMMETRIC -> {
        Value extent = real(b, from);
        Value lost = b.sub(b.like(at, 1), b.div(length, b.mul(scale, extent)));
        yield b.add(b.add(b.mul(b.mul(extent, 0.5), lost), centers), -0.5);
      }
      case TF_CROP_AND_RESIZE -> {
        Value start = bound(node, b, 0);
        Value end = bound(node, b, 1);
        yield b.select(
            b.equal(to, 1),
            b.add(at, b.mul(b.mul(b.add(start, end), 0.5), last(b))),
            b.add(
                b.mul(start, last(b)), b.div(b.mul(b.mul(at, b.sub(end, start)), last(b)), gaps)));
      }
    };
  }

  /** The start (0) or the end (1) of the region that is cropped, as a share of the axis. */
  Value bound(OnnxNode node, Builder b, int side) {
    int rank = node.input(0).rank();
    List<Integer> axes =
        node.integers("axes", Axes.range(0, rank)).stream().map(i -> Check.axis(i, rank)).toList();
    Check.shape(node.input(1), Shape.of(2L * axes.size()));
    return element(b, real(b, node.input(1)), side * axes.size() + axes.indexOf(index));
  }
}
