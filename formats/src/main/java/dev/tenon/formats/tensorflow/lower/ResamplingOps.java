package dev.tenon.formats.tensorflow.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.compose.Interpolation;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.formats.tensorflow.graph.Lowers;
import dev.tenon.formats.tensorflow.graph.TfNode;
import java.util.List;
import java.util.Locale;
import java.util.function.UnaryOperator;

/**
 * The ways to resample images that the IR has no op for. Each weighs source pixels along one axis,
 * then along the other, and computes positions in f32 as TensorFlow does. All give f32.
 */
final class ResamplingOps {
  /** TensorFlow reads the cubic's weights from a table with so many steps between two pixels. */
  private static final int CUBIC_STEPS = 1024;

  private ResamplingOps() {}

  @Lowers("ResizeBicubic")
  static Value bicubic(TfNode node, Builder b) {
    boolean centers = node.flag("half_pixel_centers", false);
    Value x = image(node, b);
    for (int axis = 1; axis <= 2; axis++) {
      Value last = b.add(real(b, b.extent(x, axis)), -1);
      Value at = centers ? b.add(sources(node, b, axis, 0.5), -0.5) : sources(node, b, axis, 0);
      Value fraction =
          b.mul(
              b.unary(Unary.Kind.ROUND, b.mul(b.sub(at, b.floor(at)), CUBIC_STEPS)),
              1.0 / CUBIC_STEPS);
      Value neighbours = real(b, b.indices(-1, 0, 1, 2));
      Value wanted = b.add(b.floor(at), neighbours);
      Value taken = b.min(b.relu(wanted), last);
      Value weights =
          Interpolation.cubic(b, b.abs(b.sub(fraction, neighbours)), centers ? -0.5 : -0.75);
      if (centers)
        weights =
            Interpolation.normalized(b, b.select(b.equal(wanted, taken), weights, b.like(x, 0)));
      x = Interpolation.weigh(b, x, axis, taken, weights);
    }
    return x;
  }

  /**
   * Each source pixel counts by how much of it the result pixel covers. The last reaches on without
   * end.
   */
  @Lowers("ResizeArea")
  static Value area(TfNode node, Builder b) {
    Value x = image(node, b);
    for (int axis = 1; axis <= 2; axis++) {
      Value starts = sources(node, b, axis, 0);
      Value pixels = neighbours(b, b.floor(starts), step(node, b, axis));
      Value covered =
          b.relu(b.sub(b.min(sources(node, b, axis, 1), b.add(pixels, 1)), b.max(starts, pixels)));
      Value last = b.add(real(b, b.extent(x, axis)), -1);
      x =
          Interpolation.weighNonzero(
              b, x, axis, b.min(pixels, last), Interpolation.normalized(b, covered));
    }
    return x;
  }

  /**
   * What {@code tf.image.resize} uses for antialiasing, and for the kernels that have no op of
   * their own.
   */
  @Lowers("ScaleAndTranslate")
  static Value scaleAndTranslate(TfNode node, Builder b) {
    String name = node.string("kernel_type", "lanczos3").toLowerCase(Locale.ROOT);
    Value x = image(node, b);
    for (int axis = 1; axis <= 2; axis++) {
      Value extent = real(b, b.extent(x, axis));
      Value step = b.div(b.like(x, 1), b.gather(node.input(2), b.index(axis - 1), 0));
      Value shift = b.mul(step, b.gather(node.input(3), b.index(axis - 1), 0));
      Value at = b.sub(b.mul(b.add(positions(node, b, axis), 0.5), step), shift);
      Value width = node.flag("antialias", true) ? b.max(step, b.like(x, 1)) : b.like(x, 1);
      Value reach = b.mul(width, radius(name));
      Value first = b.relu(b.unary(Unary.Kind.CEIL, b.add(b.sub(at, reach), -0.5)));
      Value pixels = neighbours(b, first, b.min(b.mul(reach, 2), extent));
      Value distance = b.abs(b.mul(b.sub(b.add(pixels, 0.5), at), b.div(b.like(x, 1), width)));
      Value counts = b.and(b.less(pixels, extent), b.within(at, b.like(x, 0), extent));
      Value weights =
          Interpolation.normalized(b, b.select(counts, kernel(b, name, distance), b.like(x, 0)));
      x = Interpolation.weighNonzero(b, x, axis, pixels, weights);
    }
    return x;
  }

  /** The distance beyond which a kernel is zero. */
  private static double radius(String kernel) {
    return switch (kernel) {
      case "box", "triangle", "lanczos1" -> 1;
      case "gaussian" -> 1.5;
      case "lanczos3" -> 3;
      case "lanczos5" -> 5;
      default -> 2;
    };
  }

  private static Value kernel(Builder b, String name, Value distance) {
    Value zero = b.like(distance, 0);
    return switch (name) {
      case "lanczos1", "lanczos3", "lanczos5" -> {
        double radius = radius(name);
        Value angle = b.mul(distance, Math.PI);
        Value sines =
            b.mul(
                b.unary(Unary.Kind.SIN, angle),
                b.unary(Unary.Kind.SIN, b.mul(angle, 1.0 / radius)));
        Value lobes =
            b.select(
                b.less(distance, 1e-3),
                b.like(zero, 1),
                b.div(b.mul(sines, radius), b.mul(angle, angle)));
        yield b.select(b.less(distance, radius), lobes, zero);
      }
      case "gaussian" ->
          b.select(
              b.less(distance, radius(name)), b.exp(b.mul(b.mul(distance, distance), -2)), zero);
      case "box" ->
          b.mul(b.add(b.unary(Unary.Kind.SIGN, b.sub(b.like(zero, 0.5), distance)), 1), 0.5);
      case "triangle" -> Interpolation.triangle(b, distance);
      case "keyscubic" -> Interpolation.cubic(b, distance, -0.5);
      case "mitchellcubic" ->
          Interpolation.piecewise(
              b,
              distance,
              List.of(8 / 9.0, 0.0, -2.0, 7 / 6.0),
              List.of(16 / 9.0, -10 / 3.0, 2.0, -7 / 18.0));
      default ->
          throw Code.UNSUPPORTED_OP.refuse("the resampling kernel '%s' is not supported", name);
    };
  }

  @Lowers("CropAndResize")
  static Value cropAndResize(TfNode node, Builder b) {
    Value x = image(node, b);
    Check.shape(node.input(1), Shape.of(Dim.UNKNOWN, Dim.of(4)));
    List<Value> corners = b.split(node.input(1), 1, 4);
    boolean nearest = node.string("method", "bilinear").equals("nearest");
    Axis rows =
        Axis.of(
            b,
            corners.get(0),
            corners.get(2),
            b.extent(x, 1),
            b.gather(node.input(3), b.index(0), 0),
            2);
    Axis columns =
        Axis.of(
            b,
            corners.get(1),
            corners.get(3),
            b.extent(x, 2),
            b.gather(node.input(3), b.index(1), 0),
            1);
    Value pixels = b.flatten(x, 3);
    Value firstRow = b.along(0, 3, b.mul(node.input(2), b.extent(x, 1)));
    Value crops =
        rows.sample(
            b,
            nearest,
            row ->
                columns.sample(
                    b,
                    nearest,
                    column ->
                        b.gather(
                            pixels,
                            b.add(b.mul(b.add(firstRow, row), b.extent(x, 2)), column),
                            0)));
    return b.select(
        b.expandDims(b.and(rows.inside, columns.inside), 3),
        crops,
        b.like(x, node.real("extrapolation_value", 0)));
  }

  /** Positions along one axis of each box, which broadcast to [boxes, rows, columns]. */
  private record Axis(Value at, Value inside) {
    static Axis of(Builder b, Value from, Value to, Value extent, Value count, int otherAxis) {
      Value last = b.add(real(b, extent), -1);
      Value gaps = b.add(real(b, count), -1);
      Value step = b.div(b.mul(b.sub(to, from), last), b.max(gaps, b.like(gaps, 1)));
      Value first = b.mul(b.select(b.equal(gaps, 0), b.mul(b.add(from, to), 0.5), from), last);
      Value at = b.expandDims(b.add(first, b.mul(real(b, b.iota(count)), step)), otherAxis);
      Value inside = b.within(at, b.like(at, 0), last);
      return new Axis(b.select(inside, at, b.like(at, 0)), inside);
    }

    Value sample(Builder b, boolean nearest, UnaryOperator<Value> pixel) {
      if (nearest) return pixel.apply(b.cast(b.add(at, 0.5), DType.I32));
      Value low = pixel.apply(b.cast(at, DType.I32));
      Value high = pixel.apply(b.cast(b.unary(Unary.Kind.CEIL, at), DType.I32));
      return b.add(low, b.mul(b.sub(high, low), b.expandDims(b.sub(at, b.floor(at)), 3)));
    }
  }

  private static Value image(TfNode node, Builder b) {
    Check.rank(node.input(0), 4);
    return real(b, node.input(0));
  }

  private static Value real(Builder b, Value x) {
    return b.cast(x, DType.F32);
  }

  /** The result's positions along an axis, as a column. */
  private static Value positions(TfNode node, Builder b, int axis) {
    return b.expandDims(real(b, b.iota(b.gather(node.input(1), b.index(axis - 1), 0))), 1);
  }

  /** Where the result's positions, moved by an offset, lie in the source. */
  private static Value sources(TfNode node, Builder b, int axis, double offset) {
    return b.mul(b.add(positions(node, b, axis), offset), step(node, b, axis));
  }

  /** How far apart the result's positions lie in the source. */
  private static Value step(TfNode node, Builder b, int axis) {
    Value from = real(b, b.extent(node.input(0), axis));
    Value to = real(b, b.gather(node.input(1), b.index(axis - 1), 0));
    Value trim =
        node.flag("align_corners", false)
            ? b.clamp(b.add(b.min(from, to), -1), 0, 1)
            : b.like(to, 0);
    return b.div(b.sub(from, trim), b.sub(to, trim));
  }

  /** For each result, as a row, enough pixels from its first on to cover so long a stretch. */
  private static Value neighbours(Builder b, Value first, Value length) {
    Value count = b.add(b.cast(b.unary(Unary.Kind.CEIL, length), DType.I32), 1);
    return b.add(first, real(b, b.iota(count)));
  }
}
