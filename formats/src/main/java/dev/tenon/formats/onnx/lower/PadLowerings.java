package dev.tenon.formats.onnx.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.compose.Interpolation;
import dev.tenon.core.compose.Padding;
import dev.tenon.core.compose.Positions;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Images.DepthToSpace;
import dev.tenon.core.nn.Images.SpaceToDepth;
import dev.tenon.core.nn.Indexing.Slice;
import dev.tenon.core.nn.Layout.MirrorPad;
import dev.tenon.core.nn.Layout.Pack;
import dev.tenon.core.nn.Scatters.ScatterNd;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.formats.onnx.graph.LowersOnnx;
import dev.tenon.formats.onnx.graph.OnnxNode;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;

/** Ops that pad or crop a tensor, or trade its channels for pixels. */
final class PadLowerings {
  private enum Mode {
    CONSTANT,
    REFLECT,
    EDGE,
    WRAP
  }

  private PadLowerings() {}

  /** Negative amounts crop, and do so before the rest is mirrored or repeated. */
  @LowersOnnx("Pad")
  static Value pad(OnnxNode node, Builder b) {
    Value x = node.input(0);
    int rank = x.rank();
    if (rank == 0) return x;
    Value pads = node.sizes(node.opset() < 2 ? "paddings" : "pads", 1);
    if (pads == null) throw Code.INVALID_OP.refuse("the pads are missing");
    pads = b.flatten(pads);
    int count = node.has(3) ? Check.integers(node.sizes(3)).size() : rank;
    Check.integers(pads, 2 * count);
    Value low = forAllAxes(node, b, b.slice(pads, 0, 0, count));
    Value high = forAllAxes(node, b, b.slice(pads, 0, count, count));
    Mode mode = node.choice("mode", Mode.CONSTANT);
    if (mode == Mode.CONSTANT) {
      Value fill =
          node.has(2) && !node.input(2).shape().product().is(0)
              ? node.scalar(2)
              : node.has("value") ? b.like(x, node.real("value", 0)) : zero(b, x);
      return padOrCrop(b, x, fill, low, high);
    }
    Value none = b.indices(new long[rank]);
    x = padOrCrop(b, x, zero(b, x), b.min(low, none), b.min(high, none));
    low = b.max(low, none);
    high = b.max(high, none);
    if (mirrors(mode, x, low) && mirrors(mode, x, high))
      return b.emit(new MirrorPad(x, b.emit(new Pack(List.of(low, high), 1)), mode == Mode.EDGE));
    for (int axis = 0; axis < rank; axis++) {
      Value before = b.gather(low, b.index(axis), 0);
      Value after = b.gather(high, b.index(axis), 0);
      if (before.isAll(0) && after.isAll(0)) continue;
      Value extent = b.extent(x, axis);
      Value at = b.sub(b.iota(b.add(extent, b.add(before, after))), before);
      x = b.gather(x, source(b, mode, at, extent), axis);
    }
    return x;
  }

  private static Value zero(Builder b, Value x) {
    return b.zeros(x.dtype(), Shape.SCALAR);
  }

  private static Value padOrCrop(Builder b, Value x, Value fill, Value low, Value high) {
    return Padding.general(b, x, fill, low, high, Collections.nCopies(x.rank(), 1));
  }

  /** From amounts for the axes that a node lists, to amounts for every axis. */
  private static Value forAllAxes(OnnxNode node, Builder b, Value amounts) {
    if (!node.has(3)) return amounts;
    int rank = node.input(0).rank();
    Value axes = SliceLowerings.fromFront(node.sizes(3), b.index(rank), b);
    if (!axes.isConstant()) {
      Value places = b.expandDims(b.checked(axes, b.index(rank)), 1);
      return b.emit(new ScatterNd(places, amounts, b.indices(rank)));
    }
    List<Integer> listed = Axes.of(axes.tensor().toLongs());
    Check.axes(listed, rank);
    List<Integer> picks = Axes.range(0, rank).stream().map(i -> listed.indexOf(i) + 1).toList();
    return b.gather(b.vector(b.index(0), amounts), b.indices(picks), 0);
  }

  /** Whether the IR's mirror gives this padding. It reflects once, and so repeats an edge once. */
  private static boolean mirrors(Mode mode, Value x, Value amounts) {
    if (mode == Mode.WRAP || !amounts.isConstant() || x.dtype() == DType.STRING) return false;
    long[] all = amounts.tensor().toLongs();
    return IntStream.range(0, x.rank())
        .allMatch(
            axis ->
                mode == Mode.EDGE
                    ? all[axis] <= 1
                    : !x.dim(axis).isStatic() || all[axis] < x.dim(axis).size());
  }

  /** The position on an axis that each position before, on or after it takes its element from. */
  private static Value source(Builder b, Mode mode, Value at, Value extent) {
    return switch (mode) {
      case WRAP -> b.floorMod(at, b.max(extent, b.index(1)));
      case REFLECT -> Interpolation.reflected(b, at, extent, false);
      default -> Positions.clamped(b, at, b.add(extent, -1));
    };
  }

  /** The odd element is cropped from the back, or padded there. */
  @LowersOnnx("CenterCropPad")
  static Value centerCropPad(OnnxNode node, Builder b) {
    Value x = node.input(0);
    List<Integer> axes = node.integers("axes", Axes.range(0, x.rank()));
    Check.integers(node.sizes(1), axes.size());
    Value[] wanted = new Value[x.rank()];
    Value[] change = new Value[x.rank()];
    Arrays.setAll(wanted, axis -> b.extent(x, axis));
    Arrays.fill(change, b.index(0));
    for (int i = 0; i < axes.size(); i++) {
      int axis = Check.axis(axes.get(i), x.rank());
      wanted[axis] = b.gather(node.sizes(1), b.index(i), 0);
      change[axis] = b.sub(wanted[axis], b.extent(x, axis));
    }
    Value low = b.div(b.vector(change), b.index(2));
    return b.reshapeTo(padOrCrop(b, x, zero(b, x), low, b.sub(b.vector(change), low)), wanted);
  }

  /** The border is left, top, right and bottom. A scale gives the height and the width instead. */
  @LowersOnnx("Crop")
  static Value crop(OnnxNode node, Builder b) {
    Value x = node.input(0);
    Check.rank(x, 4);
    List<Integer> border = OnnxWindow.list(node, "border", 4, 0);
    Value corner = b.indices(0, 0, border.get(1), border.get(0));
    Value limit = b.sub(b.shapeOf(x), b.indices(0, 0, border.get(3), border.get(2)));
    if (!node.has("scale")) return Padding.box(b, x, corner, limit);
    List<Integer> size = OnnxWindow.list(node, "scale", 2, 0);
    return b.emit(new Slice(x, corner, b.indices(-1, -1, size.get(0), size.get(1))));
  }

  /** In the mode CRD the channel comes before the place in the block, and in the IR after it. */
  @LowersOnnx("DepthToSpace")
  static Value depthToSpace(OnnxNode node, Builder b) {
    int block = node.integer("blocksize");
    Check.that(block > 0, "the block size is %d", block);
    String mode = node.text("mode", "DCR");
    if (!mode.matches("DCR|CRD")) throw node.unsupported("the mode '%s'", mode);
    return OnnxWindow.channelsLast(
        b,
        node.input(0),
        x -> {
          if (mode.equals("DCR")) return b.emit(new DepthToSpace(x, block));
          Check.rank(x, 4);
          Value channels = b.reshape(b.iota(b.extent(x, 3)), -1, (long) block * block);
          Value order = b.flatten(b.moveAxis(channels, 0, 1));
          return b.emit(new DepthToSpace(b.gather(x, order, 3), block));
        });
  }

  @LowersOnnx("SpaceToDepth")
  static Value spaceToDepth(OnnxNode node, Builder b) {
    int block = node.integer("blocksize");
    return OnnxWindow.channelsLast(b, node.input(0), x -> b.emit(new SpaceToDepth(x, block)));
  }
}
