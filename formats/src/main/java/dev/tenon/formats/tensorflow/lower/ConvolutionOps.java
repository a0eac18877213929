package dev.tenon.formats.tensorflow.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Layers.Conv;
import dev.tenon.core.nn.Layers.DepthwiseConv;
import dev.tenon.core.nn.Layers.Pool;
import dev.tenon.core.nn.Layers.TransposedConv;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Window;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.formats.tensorflow.graph.Lowers;
import dev.tenon.formats.tensorflow.graph.TfNode;
import dev.tenon.formats.tensorflow.graph.TfValue;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;

/** Convolutions and pooling. TensorFlow's filters are [spatial..., in, out]. */
final class ConvolutionOps {
  private ConvolutionOps() {}

  @Lowers({"Conv2D", "Conv3D"})
  static Value conv(TfNode node, Builder b) {
    int rank = Check.leastRank(node.input(1), 4).rank();
    Value filter = b.moveAxis(node.input(1), rank - 1, 0);
    DataFormat format = DataFormat.of(node, rank);
    Window window = format.window(node, node.integers("strides"));
    return format.around(
        b, node.input(0), x -> b.emit(new Conv(x, filter, noBias(b, filter, 0), window)));
  }

  @Lowers("DepthwiseConv2dNative")
  static Value depthwise(TfNode node, Builder b) {
    long[] w = Check.rank(node.input(1), 4).sizes();
    Value filter = b.reshape(node.input(1), 1, w[0], w[1], w[2] * w[3]);
    DataFormat format = DataFormat.of(node, 4);
    Window window = format.window(node, node.integers("strides"));
    return format.around(
        b, node.input(0), x -> b.emit(new DepthwiseConv(x, filter, noBias(b, filter, 3), window)));
  }

  @Lowers({"Conv2DBackpropInput", "Conv3DBackpropInputV2"})
  static Value transposedConv(TfNode node, Builder b) {
    int rank = Check.leastRank(node.input(1), 4).rank();
    DataFormat format = DataFormat.of(node, rank);
    Window window = format.window(node, node.integers("strides"));
    Value sizes = b.cast(node.input(0), DType.I32);
    boolean whole = sizes.dim(0).is(rank);
    Value spatial = whole ? b.slice(sizes, 0, format.channelsFirst() ? 2 : 1, rank - 2) : sizes;
    Value given = node.input(1);
    Value filter = b.moveAxis(given, rank - 2, 0);
    Dim channels = whole ? sizes.contents().get(format.channelAxis()) : Dim.UNKNOWN;
    Dim groups = (channels.isStatic() ? channels : given.dim(rank - 2)).over(filter.dim(0));
    int pieces = groups.isStatic() ? Limit.narrow(groups.size()) : 1;
    return format.around(
        b,
        node.input(2),
        x -> {
          Value shape = b.vector(b.extents(x, 0, 1), spatial, b.extents(filter, 0, 1));
          List<Value> inputs = pieces == 1 ? List.of(x) : b.split(x, rank - 1, pieces);
          List<Value> filters = pieces == 1 ? List.of(filter) : b.split(filter, rank - 1, pieces);
          return b.concat(
              IntStream.range(0, pieces)
                  .mapToObj(
                      i ->
                          b.emit(
                              new TransposedConv(
                                  inputs.get(i),
                                  filters.get(i),
                                  noBias(b, filter, 0),
                                  shape,
                                  window)))
                  .toList(),
              rank - 1);
        });
  }

  @Lowers(
      value = {"MaxPool", "MaxPoolV2", "MaxPool3D", "AvgPool", "AvgPool3D"},
      limits = "Over the spatial axes, or for `MaxPool` over the channels alone")
  static Value pool(TfNode node, Builder b) {
    boolean asInputs = node.is("MaxPoolV2");
    DataFormat format = DataFormat.of(node, node.is("MaxPool3D", "AvgPool3D") ? 5 : 4);
    long[] strides = asInputs ? node.constants(2) : node.integers("strides");
    long[] perAxis = asInputs ? node.constants(1) : node.integers("ksize");
    Pool.Kind kind = node.is("AvgPool", "AvgPool3D") ? Pool.Kind.AVERAGE : Pool.Kind.MAX;
    if (kind == Pool.Kind.MAX
        && perAxis.length == 4
        && perAxis[format.channelAxis()] > 1
        && Arrays.equals(perAxis, strides)
        && Arrays.stream(perAxis).filter(size -> size > 1).count() == 1) {
      return format.around(
          b, node.input(0), x -> maxOfChannels(b, x, perAxis[format.channelAxis()]));
    }
    Window window = format.window(node, strides);
    List<Integer> sizes = format.spatial(perAxis, 1);
    Shape extents = Shape.generate(sizes.size(), axis -> Dim.of(sizes.get(axis)));
    return format.around(b, node.input(0), x -> b.emit(new Pool(kind, x, extents, window)));
  }

  private static Value maxOfChannels(Builder b, Value x, long width) {
    Value grouped =
        b.reshapeTo(x, b.extents(x, 0, 3), b.div(b.extent(x, 3), b.index(width)), b.index(width));
    return b.reduce(Reduce.Kind.MAX, grouped, List.of(4), false);
  }

  private static Value noBias(Builder b, Value filter, int outputAxis) {
    return b.zeros(filter.dtype(), Shape.of(filter.dim(outputAxis)));
  }

  /** The first version takes a tensor for its shape. */
  @Lowers("Conv3DBackpropInput")
  static List<TfValue> transposedLike(TfNode node, Builder b) {
    return node.lowerAs(
        "Conv3DBackpropInputV2", b.shapeOf(node.input(0)), node.input(1), node.input(2));
  }
}
