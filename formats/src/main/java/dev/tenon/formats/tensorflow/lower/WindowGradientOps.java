package dev.tenon.formats.tensorflow.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.compose.Padding;
import dev.tenon.core.compose.WindowSlices;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Layers.DepthwiseConv;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Layers.Pool;
import dev.tenon.core.nn.Rearrangements.Reverse;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Window;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Strides;
import dev.tenon.formats.tensorflow.graph.Lowers;
import dev.tenon.formats.tensorflow.graph.TfNode;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;

/** The gradients of convolutions and pools that are not a transposed convolution. */
final class WindowGradientOps {
  /** How near to its window's maximum TensorFlow's 3-D pool still counts an element as that. */
  private static final double TIE = 1e-5;

  private WindowGradientOps() {}

  /** The filter's gradient is the patches of the input, transposed, times the result's gradient. */
  @Lowers({
    "Conv2DBackpropFilter",
    "Conv3DBackpropFilterV2",
    "Conv3DBackpropFilter",
    "DepthwiseConv2dNativeBackpropFilter"
  })
  static Value filter(TfNode node, Builder b) {
    long[] sizes =
        node.is("Conv3DBackpropFilter") ? node.input(1).shape().sizes() : node.constants(1);
    int rank = sizes.length;
    Check.that(rank == 4 || rank == 5, "a filter cannot have %d axes", rank);
    DataFormat format = DataFormat.of(node, rank);
    Value x = format.channelsLast(b, node.input(0));
    Value g = format.channelsLast(b, node.input(2));
    Shape filter = Shape.of(sizes);
    List<Value> cells =
        new WindowSlices(format.window(node, node.integers("strides")), filter.slice(0, rank - 2))
            .all(b, x, 0);
    long depth = sizes[rank - 2];
    long outputs = sizes[rank - 1];
    if (node.is("DepthwiseConv2dNativeBackpropFilter")) {
      Value rows = b.reshape(g, -1, depth, outputs);
      List<Value> sums =
          cells.stream()
              .map(
                  cell ->
                      b.reduce(
                          Reduce.Kind.SUM,
                          b.mul(b.reshape(cell, -1, depth, 1), rows),
                          List.of(0),
                          false))
              .toList();
      return b.reshape(b.concat(sums, 0), sizes);
    }
    long groups = x.dim(-1).isStatic() && depth > 0 ? x.dim(-1).size() / depth : 1;
    Check.that(
        groups > 0 && outputs % groups == 0,
        "the filter %s does not suit the channels of %s",
        filter,
        x);
    if (groups == 1) {
      Value patches = b.reshape(b.concat(cells, rank - 1), -1, cells.size() * depth);
      return b.reshape(b.emit(new MatMul(patches, b.reshape(g, -1, outputs), true, false)), sizes);
    }
    Value patches =
        b.concat(cells.stream().map(cell -> b.reshape(cell, -1, groups, depth)).toList(), 2);
    Value rows = b.reshape(g, -1, groups, outputs / groups);
    Value grouped =
        b.emit(new MatMul(b.moveAxis(patches, 1, 0), b.moveAxis(rows, 1, 0), true, false));
    return b.reshape(b.moveAxis(grouped, 0, 1), sizes);
  }

  /** A depthwise convolution of the spread gradient with the mirrored filter. */
  @Lowers("DepthwiseConv2dNativeBackpropInput")
  static Value depthwiseInput(TfNode node, Builder b) {
    DataFormat format = DataFormat.of(node, 4);
    long[] w = Check.rank(node.input(1), 4).sizes();
    WindowSlices slices =
        new WindowSlices(format.window(node, node.integers("strides")), Shape.of(w[0], w[1]));
    Value mirrored =
        b.reshape(b.emit(new Reverse(node.input(1), List.of(0, 1))), 1, w[0], w[1], w[2] * w[3]);
    Window plain = Window.of(List.of(1, 1), slices.window().dilations(), false);
    return format.around(
        b,
        node.input(2),
        g -> {
          Value spread = spread(b, g, slices, spatialSizes(b, node.input(0), format));
          Value each =
              b.emit(
                  new DepthwiseConv(
                      spread, mirrored, b.zeros(g.dtype(), Shape.of(w[2] * w[3])), plain));
          if (w[3] == 1) return each;
          Value copies = b.reshapeTo(each, b.extents(each, 0, 3), b.indices(w[2], w[3]));
          return b.reduce(Reduce.Kind.SUM, copies, List.of(4), false);
        });
  }

  /** Each window shares its gradient among the cells that it has inside the input. */
  @Lowers({"AvgPoolGrad", "AvgPool3DGrad"})
  static Value averagePool(TfNode node, Builder b) {
    DataFormat format = DataFormat.of(node, node.is("AvgPoolGrad") ? 4 : 5);
    WindowSlices slices = pool(node, format, node.integers("ksize"), node.integers("strides"));
    List<Value> sizes = spatialSizes(b, node.input(0), format);
    List<Integer> ones = Collections.nCopies(sizes.size(), 1);
    return format.around(
        b,
        node.input(1),
        g -> {
          for (int axis = 0; axis < sizes.size() && slices.window().same(); axis++) {
            long cells = slices.extents().size(axis);
            Value start =
                b.sub(
                    b.mul(b.positions(g, axis + 1), slices.window().strides().get(axis)),
                    slices.padding(b, sizes.get(axis), axis).getFirst());
            Value inside =
                b.sub(
                    b.min(b.add(start, b.index(cells)), sizes.get(axis)), b.max(start, b.index(0)));
            g = b.mul(g, b.div(b.like(g, (double) cells), b.cast(inside, g.dtype())));
          }
          return b.emit(
              new Pool(
                  Pool.Kind.AVERAGE,
                  spread(b, g, slices, sizes),
                  slices.extents(),
                  Window.of(ones, ones, false)));
        });
  }

  /** The first maximum of a window takes its gradient. In three dimensions each of them does. */
  @Lowers(
      value = {"MaxPoolGrad", "MaxPoolGradV2", "MaxPool3DGrad"},
      limits = "Over the spatial axes")
  static Value maxPool(TfNode node, Builder b) {
    boolean volume = node.is("MaxPool3DGrad");
    DataFormat format = DataFormat.of(node, volume ? 5 : 4);
    WindowSlices slices =
        node.is("MaxPoolGradV2")
            ? pool(node, format, node.constants(3), node.constants(4))
            : pool(node, format, node.integers("ksize"), node.integers("strides"));
    Value x = format.channelsLast(b, node.input(0));
    Value maxima = format.channelsLast(b, node.input(1));
    List<Value> sizes =
        IntStream.range(1, x.rank() - 1).mapToObj(axis -> b.extent(x, axis)).toList();
    // Padding is NaN, which equals no maximum.
    List<Value> cells = slices.all(b, x, Double.NaN);
    return format.around(
        b,
        node.input(2),
        g -> {
          List<Value> shares = new ArrayList<>();
          for (Value cell : cells) {
            Value hit = volume ? b.less(b.abs(b.sub(cell, maxima)), TIE) : b.equal(cell, maxima);
            long[] offset = Strides.coordinates(shares.size(), slices.extents().sizes());
            shares.add(
                placed(
                    b,
                    b.select(hit, g, b.like(g, 0)),
                    slices,
                    sizes,
                    offset,
                    new long[offset.length]));
            if (!volume) g = b.select(hit, b.like(g, 0), g);
          }
          return shares.stream().reduce(b::add).orElseThrow();
        });
  }

  private static WindowSlices pool(TfNode node, DataFormat format, long[] extents, long[] strides) {
    return new WindowSlices(
        format.window(node, strides),
        Shape.of(format.spatial(extents, 1).stream().mapToLong(size -> size).toArray()));
  }

  private static List<Value> spatialSizes(Builder b, Value shape, DataFormat format) {
    Check.integers(shape, format.rank());
    int first = format.channelsFirst() ? 2 : 1;
    return IntStream.range(first, first + format.rank() - 2)
        .mapToObj(axis -> b.gather(b.cast(shape, DType.I32), b.index(axis), 0))
        .toList();
  }

  /** The gradient, so laid out that a window with no stride or padding gives the input's sizes. */
  private static Value spread(Builder b, Value g, WindowSlices slices, List<Value> sizes) {
    long[] reach = new long[sizes.size()];
    Arrays.setAll(reach, axis -> slices.window().span(axis, slices.extents().size(axis)) - 1);
    return placed(b, g, slices, sizes, reach, reach);
  }

  /**
   * Puts each window's gradient at an offset from the place where the window begins, in zeros of
   * the input's spatial sizes and a margin.
   */
  private static Value placed(
      Builder b, Value g, WindowSlices slices, List<Value> sizes, long[] offset, long[] margin) {
    Value[] low = new Value[g.rank()];
    Arrays.fill(low, b.index(0));
    Value[] high = low.clone();
    for (int axis = 0; axis < sizes.size(); axis++) {
      low[axis + 1] =
          b.sub(b.index(offset[axis]), slices.padding(b, sizes.get(axis), axis).getFirst());
      Value covered =
          b.add(b.mul(b.add(b.extent(g, axis + 1), -1), slices.window().strides().get(axis)), 1);
      high[axis + 1] =
          b.sub(b.add(sizes.get(axis), b.index(margin[axis])), b.add(low[axis + 1], covered));
    }
    return Padding.general(
        b,
        g,
        b.like(g, 0),
        b.vector(low),
        b.vector(high),
        Axes.framed(slices.window().strides(), 1));
  }
}
