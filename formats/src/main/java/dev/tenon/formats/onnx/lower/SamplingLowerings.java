package dev.tenon.formats.onnx.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.compose.Interpolation;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Window;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.formats.onnx.graph.LowersOnnx;
import dev.tenon.formats.onnx.graph.OnnxNode;
import dev.tenon.formats.onnx.lower.Sampler.Tap;
import java.util.ArrayList;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;

/** Ops that warp an image by a grid of positions or offsets. */
final class SamplingLowerings {
  /** What lies outside the image. */
  private enum Outside {
    ZEROS,
    BORDER,
    REFLECTION
  }

  private static final double CUBIC_SHARPNESS = -0.75;

  private SamplingLowerings() {}

  /** The grid's coordinates run from -1 to 1, and the first is that of the last axis. */
  @LowersOnnx({"GridSample", "com.microsoft.GridSample"})
  static Value gridSample(OnnxNode node, Builder b) {
    DType type = node.input(0).dtype();
    int rank = Check.leastRank(node.input(0), 3).rank() - 2;
    Check.same(Check.rank(node.input(1), rank + 2).dim(-1), Dim.of(rank), "the spatial axes");
    Check.same(node.input(0).dim(0), node.input(1).dim(0), "the batch sizes");
    Check.type(DType::isReal, node.input(0));
    DType exact =
        type == DType.F64 || (type.isInteger() && type.bits() > 16) ? DType.F64 : DType.F32;
    Value grid = b.cast(node.input(1), exact);
    Value y =
        OnnxWindow.channelsLast(
            b,
            b.cast(node.input(0), exact),
            x -> {
              Sampler sampler = new Sampler(b, x, b.along(0, rank + 1, b.iota(b.extent(x, 0))));
              List<List<Tap>> taps = new ArrayList<>();
              for (int axis = 0; axis < rank; axis++) {
                Value coordinate = b.gather(grid, b.index(rank - 1 - axis), rank + 1);
                taps.add(taps(node, b, sampler, coordinate, axis));
              }
              return sampler.combine(b, Binary.Kind.ADD, taps);
            });
    return b.cast(
        type.isInteger() ? b.clamp(y, (double) type.min(), (double) type.max()) : y, type);
  }

  private static List<Tap> taps(
      OnnxNode node, Builder b, Sampler sampler, Value coordinate, int axis) {
    boolean corners = node.flag("align_corners", false);
    Value extent = sampler.extent(b, axis);
    Value share = b.add(coordinate, 1);
    Value at =
        corners
            ? b.mul(b.mul(share, 0.5), b.add(extent, -1))
            : b.mul(b.add(b.mul(share, extent), -1), 0.5);
    String mode = node.text("mode", "linear");
    List<Tap> taps =
        switch (mode) {
          case "nearest" -> List.of(new Tap(b.unary(Unary.Kind.ROUND, at), b.like(at, 1)));
          case "linear", "bilinear" -> Sampler.linear(b, at);
          case "cubic", "bicubic" ->
              IntStream.rangeClosed(-1, 2)
                  .mapToObj(offset -> b.add(b.floor(at), offset))
                  .map(
                      tap ->
                          new Tap(
                              tap, Interpolation.cubic(b, b.abs(b.sub(tap, at)), CUBIC_SHARPNESS)))
                  .toList();
          default -> throw node.unsupported("the mode '%s'", mode);
        };
    UnaryOperator<Tap> padding =
        switch (node.choice("padding_mode", Outside.ZEROS)) {
          case ZEROS -> tap -> sampler.inside(b, tap, axis);
          case BORDER -> tap -> tap;
          case REFLECTION ->
              tap ->
                  new Tap(
                      Interpolation.reflected(b, tap.position(), extent, !corners), tap.weight());
        };
    return taps.stream().map(padding).toList();
  }

  /** Each axis adds its coordinates times one column of the matrices, and the last is a shift. */
  @LowersOnnx("AffineGrid")
  static Value affineGrid(OnnxNode node, Builder b) {
    Value matrices = NormLowerings.widened(b, node.input(0));
    int rank = Check.integers(node.sizes(1)).size() - 2;
    Check.shape(matrices, Shape.of(Dim.UNKNOWN, Dim.of(rank), Dim.of(rank + 1L)));
    for (int axis = 0; axis < rank; axis++) matrices = b.expandDims(matrices, 1);
    Value grid = b.gather(matrices, b.index(rank), rank + 2);
    for (int axis = 0; axis < rank; axis++) {
      Value count = b.gather(node.sizes(1), b.index(axis + 2), 0);
      Value doubled = b.cast(b.mul(b.iota(count), 2), grid.dtype());
      Value extent = b.cast(count, grid.dtype());
      Value share =
          node.flag("align_corners", false)
              ? b.div(doubled, b.max(b.add(extent, -1), b.like(extent, 1)))
              : b.div(b.add(doubled, 1), extent);
      Value column = b.gather(matrices, b.index(rank - 1 - axis), rank + 2);
      grid = b.add(grid, b.mul(column, b.along(axis + 1, rank + 2, b.add(share, -1))));
    }
    return b.cast(grid, node.input(0).dtype());
  }

  /**
   * Each window's cells are sampled into a row of their own, which a plain convolution then maps.
   * Meanwhile the groups of channels that share offsets count as separate images.
   */
  @LowersOnnx("DeformConv")
  static Value deformConv(OnnxNode node, Builder b) {
    Value x = NormLowerings.widened(b, node.input(0));
    Value weights = b.cast(node.input(1), x.dtype());
    Value offsets = b.cast(node.input(2), x.dtype());
    int last = Check.leastRank(weights, 3).rank() - 1;
    Check.rank(x, last + 1);
    Check.rank(offsets, last + 1);
    Shape extents = ConvolutionLowerings.extents(node, weights);
    Window window = OnnxWindow.window(node, last - 1);
    Check.shape(
        offsets, offsets.shape().slice(0, 2).concat(window.output(x.shape().from(2), extents)));
    int sets = node.integer("offset_group", 1);
    Check.that(sets > 0, "the number of offset groups is %d", sets);
    Value batch = b.extent(x, 0);
    Value count = b.mul(batch, sets);
    Value depth = b.div(b.extent(x, 1), b.index(sets));
    Value cells = b.index(extents.count());
    Value size = b.extents(offsets, 2, last + 1);
    Value images = b.moveAxis(b.reshapeTo(x, count, depth, b.extents(x, 2, last + 1)), 1, last);
    Sampler sampler = new Sampler(b, images, b.along(0, last + 1, b.iota(count)));
    Value shifts = b.reshapeTo(offsets, count, cells, b.index(last - 1), size);
    List<List<Tap>> taps = new ArrayList<>();
    for (int axis : Axes.range(0, last - 1)) {
      Value shift = b.gather(shifts, b.index(axis), 2);
      Value at = b.add(b.cast(regular(b, shift, window, extents, axis), x.dtype()), shift);
      taps.add(Sampler.linear(b, at).stream().map(tap -> sampler.inside(b, tap, axis)).toList());
    }
    Value samples = sampler.combine(b, Binary.Kind.ADD, taps);
    if (node.has(4)) {
      Value mask = b.reshapeTo(b.cast(node.input(4), x.dtype()), count, cells, size, b.index(1));
      samples = b.mul(samples, mask);
    }
    Value area = b.extent(offsets, Axes.range(2, last + 1));
    Value apart = b.reshapeTo(samples, batch, b.index(sets), cells, area, depth);
    Value rows =
        b.reshapeTo(b.transpose(apart, List.of(0, 3, 2, 1, 4)), batch, area, cells, b.extent(x, 1));
    Value filter = b.expandDims(b.moveAxis(b.flatten(weights, 1, 2), 1, 2), 1);
    Value bias =
        node.has(3)
            ? b.cast(node.input(3), x.dtype())
            : b.zeros(x.dtype(), Shape.of(filter.dim(0)));
    Window whole = Window.of(List.of(1, 1), List.of(1, 1), false);
    Value y =
        ConvolutionLowerings.grouped(
            b, rows, filter, bias, whole, ConvolutionLowerings.groups(node));
    Value image = b.reshapeTo(y, batch, size, b.extent(filter, 0));
    return b.cast(b.moveAxis(image, last, 1), node.input(0).dtype());
  }

  /** Where on an axis the cells would lie without offsets, for a tensor of [images, cells, ...]. */
  private static Value regular(Builder b, Value like, Window window, Shape extents, int axis) {
    Value cell =
        b.floorMod(
            b.div(b.positions(like, 1), b.index(extents.from(axis + 1).count())),
            b.index(extents.size(axis)));
    Value corner = b.mul(b.positions(like, axis + 2), window.strides().get(axis));
    return b.add(
        b.add(b.mul(cell, window.dilations().get(axis)), -window.before().get(axis)), corner);
  }
}
