package dev.tenon.formats.onnx.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.compose.WindowSlices;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.Layers.Pool;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Scatters.Scatter;
import dev.tenon.core.nn.Window;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.formats.onnx.graph.LowersOnnx;
import dev.tenon.formats.onnx.graph.OnnxNode;
import java.util.List;
import java.util.function.UnaryOperator;

/** Pools over windows or over whole images, and the inverse of a max pool. */
final class PoolLowerings {
  private PoolLowerings() {}

  @LowersOnnx("MaxPool")
  static List<Value> maxPool(OnnxNode node, Builder b) {
    Value x = node.input(0);
    Value y = max(node, b, x);
    return node.hasOutput(1)
        ? List.of(y, OnnxWindow.channelsLast(b, x, image -> winners(node, b, image)))
        : List.of(y);
  }

  /** The max pool that a node's attributes describe, in ONNX's layout. */
  static Value max(OnnxNode node, Builder b, Value x) {
    return OnnxWindow.channelsLast(
        b, x, image -> pool(b, Pool.Kind.MAX, sliding(node, image), image));
  }

  private static OnnxWindow sliding(OnnxNode node, Value image) {
    return OnnxWindow.of(node, image, Shape.of(node.attribute("kernel_shape").integers()));
  }

  private static Value pool(Builder b, Pool.Kind kind, OnnxWindow sliding, Value image) {
    return sliding.slide(
        b,
        image,
        kind == Pool.Kind.MAX ? Double.NEGATIVE_INFINITY : 0,
        (x, window) -> b.emit(new Pool(kind, x, sliding.extents(), window)));
  }

  /** Where in the flattened input each window's first maximum is. */
  private static Value winners(OnnxNode node, Builder b, Value image) {
    OnnxWindow sliding = sliding(node, image);
    int last = image.rank() - 1;
    List<Integer> spatial = Axes.range(1, last);
    Value pixel = b.index(0);
    for (int axis : node.flag("storage_order", false) ? spatial.reversed() : spatial)
      pixel = b.add(b.mul(pixel, b.extent(image, axis)), b.positions(image, axis));
    List<Value> values = taps(b, sliding, image, Double.NEGATIVE_INFINITY);
    List<Value> pixels = taps(b, sliding, b.expandDims(pixel, 0), -1);
    Value most = pool(b, Pool.Kind.MAX, sliding, image);
    Value winner = b.index(-1);
    for (int cell = values.size() - 1; cell >= 0; cell--) {
      Value loses =
          b.binary(Binary.Kind.OR, b.less(values.get(cell), most), b.less(pixels.get(cell), 0));
      winner = b.select(loses, winner, pixels.get(cell));
    }
    Value plane =
        b.add(b.mul(b.positions(image, 0), b.extent(image, last)), b.positions(image, last));
    return b.cast(b.add(winner, b.mul(plane, b.extent(image, spatial))), DType.I64);
  }

  private static List<Value> taps(Builder b, OnnxWindow sliding, Value image, double fill) {
    return sliding.slide(
        b, image, fill, (x, window) -> new WindowSlices(window, sliding.extents()).all(b, x, fill));
  }

  @LowersOnnx("AveragePool")
  static Value averagePool(OnnxNode node, Builder b) {
    return average(node, b, node.input(0));
  }

  /** The average pool that a node's attributes describe, in ONNX's layout. */
  static Value average(OnnxNode node, Builder b, Value x) {
    return OnnxWindow.channelsLast(
        b,
        x,
        image -> {
          OnnxWindow sliding = sliding(node, image);
          if (node.flag("count_include_pad", false)) {
            Value padded = sliding.padded(b, image, 0);
            return b.emit(
                new Pool(Pool.Kind.AVERAGE, padded, sliding.extents(), sliding.unpadded()));
          }
          Value mean = pool(b, Pool.Kind.AVERAGE, sliding, image);
          if (!sliding.lower()) return mean;
          // That mean counted the padding, so it is divided by the share of real cells.
          Value plane = b.vector(b.index(1), b.extents(image, 1, x.rank() - 1), b.index(1));
          Value ones = b.broadcastTo(b.like(image, 1), plane);
          return b.div(mean, pool(b, Pool.Kind.AVERAGE, sliding, ones));
        });
  }

  @LowersOnnx("LpPool")
  static Value lpPool(OnnxNode node, Builder b) {
    return norms(
        node, b, powers -> OnnxWindow.channelsLast(b, powers, x -> windowSums(node, b, x)));
  }

  private static Value windowSums(OnnxNode node, Builder b, Value image) {
    OnnxWindow sliding = sliding(node, image);
    Value x = sliding.padded(b, image, 0);
    for (int axis = 0; axis < sliding.extents().rank(); axis++)
      x = b.pad(x, axis + 1, b.index(0), b.index(sliding.overhang().get(axis)), 0);
    Window valid = Window.of(sliding.window().strides(), sliding.window().dilations(), false);
    Value mean = b.emit(new Pool(Pool.Kind.AVERAGE, x, sliding.extents(), valid));
    return b.mul(mean, (double) sliding.extents().count());
  }

  @LowersOnnx("GlobalLpPool")
  static Value globalLpPool(OnnxNode node, Builder b) {
    return norms(node, b, powers -> global(b, Reduce.Kind.SUM, powers));
  }

  private static Value norms(OnnxNode node, Builder b, UnaryOperator<Value> sums) {
    double p = node.opset() < 2 ? node.real("p", 2) : node.integer("p", 2);
    Check.that(p > 0, "p is %s", p);
    Value x = NormLowerings.widened(b, node.input(0));
    Value y =
        p == 2
            ? b.sqrt(sums.apply(b.mul(x, x)))
            : b.binary(
                Binary.Kind.POW,
                sums.apply(b.binary(Binary.Kind.POW, b.abs(x), b.like(x, p))),
                b.like(x, 1 / p));
    return b.cast(y, node.input(0).dtype());
  }

  @LowersOnnx({"GlobalAveragePool", "GlobalMaxPool"})
  static Value globalPool(OnnxNode node, Builder b) {
    return global(
        b, node.type().equals("GlobalMaxPool") ? Reduce.Kind.MAX : Reduce.Kind.MEAN, node.input(0));
  }

  static Value global(Builder b, Reduce.Kind kind, Value x) {
    return b.reduce(kind, x, Axes.range(2, Check.leastRank(x, 2).rank()), true);
  }

  /** The indices count through the result, whose shape is that of the pool's input. */
  @LowersOnnx("MaxUnpool")
  static Value maxUnpool(OnnxNode node, Builder b) {
    Value x = node.input(0);
    List<Integer> cells = node.integers("kernel_shape");
    Check.shape(node.input(1), Check.rank(x, cells.size() + 2));
    Window window = OnnxWindow.window(node, cells.size());
    Value shape = b.extents(x, 0, 2);
    for (int axis = 0; axis < cells.size(); axis++) {
      Value reach = b.mul(b.add(b.extent(x, axis + 2), -1), window.strides().get(axis));
      long rest = (long) cells.get(axis) - window.before().get(axis) - window.after().get(axis);
      shape = b.vector(shape, b.add(reach, b.index(rest)));
    }
    if (node.has(2)) shape = node.sizes(2);
    Check.integers(shape, x.rank());
    Value count = b.reduce(Reduce.Kind.PROD, shape, List.of(0), false);
    Value blank = b.broadcastTo(b.like(x, 0), b.vector(count));
    Value places = b.checked(b.reshape(node.sizes(1), -1, 1), count);
    return b.reshape(b.emit(new Scatter(Scatter.Kind.REPLACE, blank, places, b.flatten(x))), shape);
  }
}
