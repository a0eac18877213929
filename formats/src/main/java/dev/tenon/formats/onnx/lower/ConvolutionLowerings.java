package dev.tenon.formats.onnx.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.compose.Padding;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Indexing.Slice;
import dev.tenon.core.nn.Layers.Conv;
import dev.tenon.core.nn.Layers.DepthwiseConv;
import dev.tenon.core.nn.Layers.TransposedConv;
import dev.tenon.core.nn.Rearrangements.Reverse;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Scatters.ScatterNd;
import dev.tenon.core.nn.Shapes.Range;
import dev.tenon.core.nn.Window;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.formats.onnx.graph.LowersOnnx;
import dev.tenon.formats.onnx.graph.OnnxNode;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Convolutions. ONNX's filters are [out, in, spatial...], or transposed [in, out, spatial...]. */
final class ConvolutionLowerings {
  private ConvolutionLowerings() {}

  @LowersOnnx("Conv")
  static Value conv(OnnxNode node, Builder b) {
    return convolve(node, b, node.input(0), node.input(1), node.has(2) ? node.input(2) : null);
  }

  @LowersOnnx("com.microsoft.FusedConv")
  static Value fusedConv(OnnxNode node, Builder b) {
    node.understands(
        4,
        "activation",
        "activation_params",
        "auto_pad",
        "dilations",
        "group",
        "kernel_shape",
        "pads",
        "strides");
    Value y = node.has(3) ? b.add(conv(node, b), node.input(3)) : conv(node, b);
    if (!node.has("activation")) return y;
    return ActivationFunction.named(node, node.text("activation", ""))
        .taking(ActivationFunction.numbers(node, "activation_params"))
        .apply(b, y);
  }

  /** The convolution that a node's attributes describe, with all tensors in ONNX's layouts. */
  static Value convolve(OnnxNode node, Builder b, Value x, Value weights, @Nullable Value bias) {
    int rank = Check.leastRank(weights, 3).rank();
    Value filter = b.moveAxis(weights, 1, rank - 1);
    Shape extents = extents(node, weights);
    int groups = groups(node);
    Value offsets = bias == null ? b.zeros(x.type().expressed(), Shape.of(filter.dim(0))) : bias;
    return OnnxWindow.channelsLast(
        b,
        x,
        image ->
            OnnxWindow.of(node, image, extents)
                .slide(
                    b,
                    image,
                    0,
                    (input, window) -> grouped(b, input, filter, offsets, window, groups)));
  }

  static int groups(OnnxNode node) {
    int groups = node.integer("group", 1);
    Check.that(groups > 0, "the number of groups is %d", groups);
    return groups;
  }

  static Shape extents(OnnxNode node, Value weights) {
    Shape extents = weights.shape().from(2);
    Check.that(
        node.integers("kernel_shape", List.of()).isEmpty()
            || Shape.of(node.attribute("kernel_shape").integers()).mayEqual(extents),
        "kernel_shape does not match the filter %s",
        weights);
    return extents;
  }

  /** A channels-last convolution, which is depthwise where each group has one input channel. */
  static Value grouped(Builder b, Value x, Value filter, Value bias, Window window, int groups) {
    Dim channels = filter.dim(-1).times(groups);
    Check.same(x.dim(-1), channels, "the channels of the input and of the filter's groups");
    // The IR works out the groups from the input's channels, so those must be static.
    if (!x.dim(-1).isStatic())
      x = b.reshapeTo(x, b.extents(x, 0, x.rank() - 1), b.index(channels.size()));
    if (groups == 1 || !filter.dim(-1).is(1) || window.rank() > 2)
      return b.emit(new Conv(x, filter, bias, window));
    Check.that(filter.dim(0).size() % groups == 0, "%s does not have %d groups", filter, groups);
    if (window.rank() == 2)
      return b.emit(new DepthwiseConv(x, b.transpose(filter, List.of(3, 1, 2, 0)), bias, window));
    Value row = b.expandDims(filter, 1);
    return b.squeeze(grouped(b, b.expandDims(x, 1), row, bias, window.withUnitAxis(0), groups), 1);
  }

  /**
   * The part of a transposed convolution's whole result that is kept, along one axis.
   *
   * @param before how many cells are cut from the front
   * @param excess how many cells are added at the back, or if negative cut from it
   */
  private record Kept(Value before, Value length, Value excess) {
    static Kept of(OnnxNode node, Builder b, Value x, Window window, long cells, int axis) {
      int rank = window.rank();
      int stride = window.strides().get(axis);
      long extra = OnnxWindow.list(node, "output_padding", rank, 0).get(axis);
      Check.that(extra >= 0, "output_padding is negative");
      Value scaled = b.mul(b.extent(x, axis + 1), stride);
      Value rim = b.index(window.span(axis, cells) - stride);
      List<Integer> stated = node.integers("output_shape", List.of());
      if (stated.isEmpty() && !window.same()) {
        Value before = b.index(window.before().get(axis));
        Value excess = b.index(extra - window.after().get(axis));
        return new Kept(before, b.add(scaled, b.add(b.sub(rim, before), excess)), excess);
      }
      Check.that(
          stated.isEmpty() || stated.size() == rank || stated.size() == rank + 2,
          "output_shape is %s, but there are %d spatial axes",
          stated,
          rank);
      Value length = stated.isEmpty() ? scaled : b.index(stated.get(stated.size() - rank + axis));
      Value cut = stated.isEmpty() ? rim : b.add(rim, b.sub(scaled, length));
      Value total = b.max(b.add(cut, b.index(extra)), b.index(0));
      boolean upper = OnnxWindow.AutoPad.of(node) == OnnxWindow.AutoPad.SAME_UPPER;
      Value before = b.div(upper ? total : b.add(total, 1), b.index(2));
      return new Kept(before, length, b.sub(before, cut));
    }
  }

  @LowersOnnx("ConvTranspose")
  static Value transposedConv(OnnxNode node, Builder b) {
    Value weights = node.input(1);
    int rank = Check.leastRank(weights, 3).rank() - 2;
    Check.rank(node.input(0), rank + 2);
    Shape extents = extents(node, weights);
    Window window = OnnxWindow.window(node, rank);
    int groups = groups(node);
    Value filter = transposedFilter(b, weights, groups);
    Value bias = node.has(2) ? node.input(2) : b.zeros(filter.dtype(), Shape.of(filter.dim(0)));
    return OnnxWindow.channelsLast(
        b,
        node.input(0),
        x -> {
          List<Kept> kept =
              IntStream.range(0, rank)
                  .mapToObj(axis -> Kept.of(node, b, x, window, extents.size(axis), axis))
                  .toList();
          Window forward = groups == 1 ? forwardWindow(window, extents, kept) : null;
          if (forward == null) return spreadAndConvolve(b, x, filter, bias, window, kept, groups);
          Value shape =
              b.vector(
                  b.extent(x, 0),
                  b.vector(kept.stream().map(Kept::length).toArray(Value[]::new)),
                  b.extent(filter, 0));
          return b.emit(new TransposedConv(x, filter, bias, shape, forward));
        });
  }

  /** From [in, out / groups, spatial...] to [out, spatial..., in / groups]. */
  private static Value transposedFilter(Builder b, Value weights, int groups) {
    int rank = weights.rank();
    if (groups == 1) return b.moveAxis(weights, 0, rank - 1);
    Check.that(weights.dim(0).size() % groups == 0, "%s does not have %d groups", weights, groups);
    Value depth = b.index(weights.dim(0).size() / groups);
    Value apart = b.reshapeTo(weights, b.index(groups), depth, b.extents(weights, 1, rank));
    return b.reshapeTo(
        b.moveAxis(apart, 1, rank),
        b.mul(b.extent(weights, 1), groups),
        b.extents(weights, 2, rank),
        depth);
  }

  /** The window of the convolution that maps the kept part back to the input, if there is one. */
  private static @Nullable Window forwardWindow(Window window, Shape extents, List<Kept> kept) {
    List<Integer> before = new ArrayList<>();
    List<Integer> after = new ArrayList<>();
    boolean same = true;
    for (int axis = 0; axis < window.rank(); axis++) {
      Kept part = kept.get(axis);
      if (!part.before.isConstant() || !part.excess.isConstant()) return null;
      int cut = (int) part.before.tensor().getLong(0);
      int excess = (int) part.excess.tensor().getLong(0);
      int stride = window.strides().get(axis);
      if (excess >= stride) return null;
      long rim = window.span(axis, extents.size(axis)) - stride;
      same &= rim > 0 && cut == rim / 2 && cut - excess == rim;
      before.add(cut);
      after.add(Math.max(0, -excess));
    }
    // LiteRT has an operator for SAME padding, but must crop any other.
    return same
        ? Window.of(window.strides(), window.dilations(), true)
        : window.padded(before, after);
  }

  /** Any transposed convolution is a plain one of the spread input with the mirrored filter. */
  private static Value spreadAndConvolve(
      Builder b, Value x, Value filter, Value bias, Window window, List<Kept> kept, int groups) {
    int rank = window.rank();
    Value[] low = new Value[rank + 2];
    Arrays.fill(low, b.index(0));
    Value[] high = low.clone();
    for (int axis = 0; axis < rank; axis++) {
      Value reach = b.index(window.span(axis, filter.dim(axis + 1).size()) - 1);
      low[axis + 1] = b.sub(reach, kept.get(axis).before);
      high[axis + 1] = b.add(reach, kept.get(axis).excess);
    }
    return grouped(
        b,
        Padding.general(
            b, x, b.like(x, 0), b.vector(low), b.vector(high), Axes.framed(window.strides(), 1)),
        b.emit(new Reverse(filter, Axes.range(1, rank + 1))),
        bias,
        Window.of(Collections.nCopies(rank, 1), window.dilations(), false),
        groups);
  }

  /** Each element of [batch, channels * cells, blocks] is added to its pixel of a padded image. */
  @LowersOnnx("Col2Im")
  static Value columnsToImage(OnnxNode node, Builder b) {
    Value x = node.input(0);
    Check.rank(x, 3);
    int rank = Check.integers(node.sizes(1)).size();
    Check.integers(node.sizes(2), rank);
    Window window = OnnxWindow.window(node, rank);
    Value before = b.indices(window.before());
    Value padded = b.add(node.sizes(1), b.add(before, b.indices(window.after())));
    Value cells = b.indices(0);
    Value corners = b.indices(0);
    for (int axis = 0; axis < rank; axis++) {
      Value extent = b.gather(padded, b.index(axis), 0);
      Value block = b.gather(node.sizes(2), b.index(axis), 0);
      int dilation = window.dilations().get(axis);
      Value limit = b.sub(extent, b.mul(b.add(block, -1), dilation));
      Value starts = b.emit(new Range(b.index(0), limit, b.index(window.strides().get(axis))));
      cells = withAxis(b, cells, extent, b.mul(b.iota(block), dilation));
      corners = withAxis(b, corners, extent, starts);
    }
    Value channels = b.div(b.extent(x, 1), b.extent(cells, 0));
    Value planes = b.mul(b.extent(x, 0), channels);
    Value rows = b.reshapeTo(x, planes, b.mul(b.extent(cells, 0), b.extent(corners, 0)));
    Value pixels = b.reshape(b.add(b.expandDims(cells, 1), corners), -1, 1);
    Value area = b.reduce(Reduce.Kind.PROD, padded, List.of(0), false);
    Value sums = b.emit(new ScatterNd(pixels, b.moveAxis(rows, 0, 1), b.vector(area, planes)));
    Value image = b.reshapeTo(b.moveAxis(sums, 0, 1), b.extent(x, 0), channels, padded);
    return b.emit(
        new Slice(
            image, b.vector(b.indices(0, 0), before), b.vector(b.indices(-1, -1), node.sizes(1))));
  }

  /** Row-major offsets for each pair of an offset so far and a position on one more axis. */
  private static Value withAxis(Builder b, Value offsets, Value extent, Value positions) {
    return b.flatten(b.add(b.expandDims(b.mul(offsets, extent), 1), positions));
  }
}
