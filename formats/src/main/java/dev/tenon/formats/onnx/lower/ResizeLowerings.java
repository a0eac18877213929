package dev.tenon.formats.onnx.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.compose.Interpolation;
import dev.tenon.core.compose.Positions;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Images.Resize;
import dev.tenon.core.tensor.DType;
import dev.tenon.formats.onnx.graph.LowersOnnx;
import dev.tenon.formats.onnx.graph.OnnxNode;
import dev.tenon.formats.onnx.lower.ResizedAxis.Mapping;
import java.util.ArrayList;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Resizing. The height and the width of an image use the IR's op where that gives the same pixels.
 * Every other axis is resampled alone, with a gather.
 */
final class ResizeLowerings {
  private enum Mode {
    NEAREST,
    LINEAR,
    /** The name that the first Upsample had for the one before. */
    BILINEAR,
    CUBIC
  }

  private enum Rounding {
    ROUND_PREFER_FLOOR,
    ROUND_PREFER_CEIL,
    FLOOR,
    CEIL
  }

  private final OnnxNode node;
  private final Builder b;
  private final Mode mode;
  private final Mapping mapping;

  private ResizeLowerings(OnnxNode node, Builder b) {
    this.node = node;
    this.b = b;
    mode = node.choice("mode", Mode.NEAREST);
    mapping = Mapping.of(node);
  }

  @LowersOnnx({"Resize", "Upsample"})
  static Value resize(OnnxNode node, Builder b) {
    return resized(node, b, node.input(0));
  }

  /** The tensor as a node resizes it. Integers that are interpolated are rounded and saturated. */
  static Value resized(OnnxNode node, Builder b, Value x) {
    ResizeLowerings resize = new ResizeLowerings(node, b);
    DType type = x.dtype();
    if (resize.mode == Mode.NEAREST) return resize.allAxes(x);
    Value y = resize.allAxes(type == DType.F64 ? x : b.cast(x, DType.F32));
    if (type.isInteger())
      y = b.clamp(b.unary(Unary.Kind.ROUND, y), (double) type.min(), (double) type.max());
    return b.cast(y, type);
  }

  private Value allAxes(Value input) {
    List<ResizedAxis> changed =
        new ArrayList<>(ResizedAxis.all(node, b, input).stream().filter(this::changes).toList());
    Value x = input;
    if ((x.rank() == 3 || x.rank() == 4) && x.dtype().isReal()) {
      int spatial = x.rank() - 2;
      List<Integer> indices = changed.stream().map(ResizedAxis::index).toList();
      int top = indices.contains(1) && !indices.contains(x.rank() - 1) ? 1 : 2;
      List<ResizedAxis> plane =
          changed.stream()
              .filter(axis -> axis.index() >= top && axis.index() < top + spatial)
              .toList();
      Value image = plane.isEmpty() ? null : image(x, top, plane);
      if (image != null) {
        x = image;
        changed.removeAll(plane);
      }
    }
    for (ResizedAxis axis : changed)
      x = mode == Mode.NEAREST ? b.gather(x, nearest(axis), axis.index()) : interpolated(x, axis);
    if (mapping != Mapping.TF_CROP_AND_RESIZE) return x;
    for (ResizedAxis axis : changed) {
      Value at = axis.sources(node, b);
      Value inside = b.along(axis.index(), x.rank(), b.within(at, b.like(at, 0), axis.last(b)));
      x = b.select(inside, x, b.like(x, node.real("extrapolation_value", 0)));
    }
    return x;
  }

  private boolean changes(ResizedAxis axis) {
    return axis.factor() != 1
        || (mapping == Mapping.TF_CROP_AND_RESIZE
            && !(axis.bound(node, b, 0).isAll(0) && axis.bound(node, b, 1).isAll(1)));
  }

  /**
   * The IR's resize of the spatial axes, which begin at {@code top}, or null if none of its forms
   * fits. A signal is resized as an image of one row.
   */
  private @Nullable Value image(Value x, int top, List<ResizedAxis> plane) {
    if (mode == Mode.CUBIC || mapping == Mapping.TF_CROP_AND_RESIZE) return null;
    Resize.Kind kind = mode == Mode.NEAREST ? Resize.Kind.NEAREST : Resize.Kind.BILINEAR;
    boolean line = x.rank() == 3;
    int height = line ? top - 1 : top;
    Value[] size = {line ? b.index(1) : b.extent(x, height), b.extent(x, height + 1)};
    plane.forEach(axis -> size[axis.index() - height] = axis.to());
    Value to = b.vector(size);
    Resize form =
        Stream.of(
                new Resize(kind, x, to, false, false),
                new Resize(kind, x, to, false, true),
                new Resize(kind, x, to, true, false))
            .filter(each -> plane.stream().allMatch(axis -> agrees(each, axis)))
            .findFirst()
            .orElse(null);
    if (form == null) return null;
    if (kind == Resize.Kind.BILINEAR && mapping == Mapping.PYTORCH_HALF_PIXEL) {
      for (ResizedAxis axis : plane) x = firstIfSingle(x, axis);
    }
    UnaryOperator<Value> resize =
        image -> {
          Value y =
              b.emit(
                  new Resize(
                      kind,
                      line ? b.expandDims(image, 1) : image,
                      to,
                      form.alignCorners(),
                      form.halfPixelCenters()));
          return line ? b.squeeze(y, 1) : y;
        };
    return top == 1 ? resize.apply(x) : OnnxWindow.channelsLast(b, x, resize);
  }

  /** PyTorch's mapping takes a result of one pixel from the start of the axis, not its middle. */
  private Value firstIfSingle(Value x, ResizedAxis axis) {
    Value single = b.equal(axis.to(), 1);
    if (axis.factor() > 0 || surelyNot(single)) return x;
    return b.slice(x, axis.index(), b.index(0), b.select(single, b.index(1), b.index(-1)));
  }

  private boolean agrees(Resize form, ResizedAxis axis) {
    if (form.kind() == Resize.Kind.NEAREST) return picksAlike(form, axis);
    if (antialiases(axis)) return false;
    if (form.alignCorners()) return mapping == Mapping.ALIGN_CORNERS;
    return axis.proportional()
        && (form.halfPixelCenters() ? mapping.isCentered() : mapping == Mapping.ASYMMETRIC);
  }

  /** With open sizes, only a resize that repeats each pixel is sure to pick as the IR's does. */
  private boolean picksAlike(Resize form, ResizedAxis axis) {
    if (axis.factor() > 0 && repeats()) {
      // Without the half, 1 / factor must be exact or a position may be rounded to the one before.
      return form.halfPixelCenters() || (!form.alignCorners() && Long.bitCount(axis.factor()) == 1);
    }
    if (!axis.from().isConstant() || !axis.to().isConstant()) return false;
    Value picks = nearest(axis);
    if (!picks.isConstant()) return false;
    long from = axis.from().tensor().getLong(0);
    long[] wanted = picks.tensor().toLongs();
    return IntStream.range(0, wanted.length)
        .allMatch(at -> form.nearest(at, from, wanted.length) == wanted[at]);
  }

  private boolean repeats() {
    return switch (rounding()) {
      case FLOOR -> mapping == Mapping.ASYMMETRIC || mapping == Mapping.TF_HALF_PIXEL_FOR_NN;
      case ROUND_PREFER_FLOOR, ROUND_PREFER_CEIL -> mapping.isCentered();
      case CEIL -> false;
    };
  }

  private Rounding rounding() {
    return node.opset() < 11
        ? Rounding.FLOOR
        : node.choice("nearest_mode", Rounding.ROUND_PREFER_FLOOR);
  }

  private Value nearest(ResizedAxis axis) {
    Value at = axis.sources(node, b);
    Value below = b.floor(at);
    Value above = b.unary(Unary.Kind.CEIL, at);
    Value fraction = b.sub(at, below);
    Value picked =
        switch (rounding()) {
          // Before opset 11 the rounding is not stated. ONNX Runtime rounds up where it shrinks.
          case FLOOR -> node.opset() < 11 ? b.select(b.less(axis.scale(), 1), above, below) : below;
          case CEIL -> above;
          case ROUND_PREFER_CEIL -> b.select(b.less(fraction, 0.5), below, above);
          case ROUND_PREFER_FLOOR -> b.select(b.less(b.like(at, 0.5), fraction), above, below);
        };
    return pixels(picked, axis);
  }

  private Value pixels(Value positions, ResizedAxis axis) {
    return Positions.clamped(b, b.cast(positions, DType.I32), b.add(axis.from(), -1));
  }

  private boolean antialiases(ResizedAxis axis) {
    return node.flag("antialias", false)
        && axis.factor() == 0
        && !surelyNot(b.less(axis.scale(), 1));
  }

  private static boolean surelyNot(Value condition) {
    return condition.isConstant() && !condition.tensor().getBoolean(0);
  }

  /** Against aliasing, the kernel is stretched by as much as the axis shrinks. */
  private Value interpolated(Value x, ResizedAxis axis) {
    Value at = b.expandDims(axis.sources(node, b), 1);
    Value squeeze = antialiases(axis) ? b.min(axis.scale(), b.like(at, 1)) : b.like(at, 1);
    Value radius = b.div(b.like(at, mode == Mode.CUBIC ? 2 : 1), squeeze);
    Value reach = b.cast(b.unary(Unary.Kind.CEIL, radius), DType.I32);
    Value offsets = b.sub(b.iota(b.mul(reach, 2)), b.add(reach, -1));
    Value taps = b.add(b.floor(at), b.cast(offsets, DType.F32));
    Value distance = b.mul(b.abs(b.sub(taps, at)), squeeze);
    Value weights =
        mode == Mode.CUBIC
            ? Interpolation.cubic(b, distance, node.real("cubic_coeff_a", -0.75))
            : Interpolation.triangle(b, distance);
    boolean excludes = node.flag("exclude_outside", false);
    if (excludes)
      weights = b.select(b.within(taps, b.like(at, 0), axis.last(b)), weights, b.like(at, 0));
    if (excludes || antialiases(axis)) weights = Interpolation.normalized(b, weights);
    return Interpolation.weighNonzero(
        b, x, axis.index(), pixels(taps, axis), b.cast(weights, x.dtype()));
  }
}
