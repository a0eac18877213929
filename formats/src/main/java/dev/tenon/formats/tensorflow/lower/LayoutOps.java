package dev.tenon.formats.tensorflow.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.compose.RunTimeAxes;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Layout.DynamicTranspose;
import dev.tenon.core.nn.Layout.MirrorPad;
import dev.tenon.core.nn.Layout.Pack;
import dev.tenon.core.nn.Layout.Pad;
import dev.tenon.core.nn.Layout.Split;
import dev.tenon.core.nn.Layout.Tile;
import dev.tenon.core.nn.Layout.Unpack;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Shapes.Range;
import dev.tenon.core.nn.Shapes.ShapeOf;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.formats.tensorflow.graph.Lowers;
import dev.tenon.formats.tensorflow.graph.StoredList;
import dev.tenon.formats.tensorflow.graph.TensorList;
import dev.tenon.formats.tensorflow.graph.TfNode;
import java.util.ArrayList;
import java.util.List;

/** Ops that read shapes, make tensors of a shape, or rearrange whole tensors. */
final class LayoutOps {
  private LayoutOps() {}

  @Lowers({"Shape", "ShapeN", "VariableShape"})
  static List<Value> shape(TfNode node, Builder b) {
    return node.inputs().stream()
        .map(x -> b.emit(new ShapeOf(x, node.dtype("out_type", DType.I32))))
        .toList();
  }

  @Lowers("Size")
  static Value size(TfNode node, Builder b) {
    return b.reduce(Reduce.Kind.PROD, shape(node, b).getFirst(), List.of(0), false);
  }

  @Lowers("Rank")
  static Value rank(TfNode node, Builder b) {
    return b.index(node.input(0).rank());
  }

  @Lowers("Reshape")
  static Value reshape(TfNode node, Builder b) {
    return b.reshape(node.input(0), b.vector(node.input(1)));
  }

  @Lowers("ExpandDims")
  static Value expandDims(TfNode node, Builder b) {
    Value x = node.input(0);
    return RunTimeAxes.along(b, node.input(1), x.rank() + 1, (on, axis) -> on.expandDims(x, axis));
  }

  @Lowers(
      value = "Squeeze",
      limits = "Without `squeeze_dims`, the later ops must show which open sizes are 1")
  static Value squeeze(TfNode node, Builder b) {
    long[] axes = node.integers("squeeze_dims");
    return axes.length > 0
        ? b.squeeze(node.input(0), axes)
        : node.importer().squeezes().squeeze(node, b);
  }

  @Lowers({"Transpose", "ConjugateTranspose"})
  static Value transpose(TfNode node, Builder b) {
    Value x =
        node.op().equals("Transpose") ? node.input(0) : ComplexOps.conjugate(b, node.input(0));
    DynamicTranspose op = new DynamicTranspose(x, node.input(1));
    if (!node.input(1).isConstant()) RunTimeAxes.require(b, node.input(1), x.rank());
    return node.input(1).isConstant()
        ? b.transpose(x, op.fixed().permutation())
        : b.emit(
            new DynamicTranspose(
                x, b.floorMod(b.cast(node.input(1), DType.I32), b.index(x.rank()))));
  }

  /** The last element is the given end itself, unless it is also the first. */
  @Lowers("LinSpace")
  static Value linSpace(TfNode node, Builder b) {
    Value start = node.input(0);
    Value count = b.cast(node.input(2), DType.I32);
    Value steps = b.max(b.add(count, -1), b.index(1));
    Value step = b.div(b.sub(node.input(1), start), b.cast(steps, start.dtype()));
    Value positions = b.iota(count);
    return b.select(
        b.equal(positions, steps),
        node.input(1),
        b.add(start, b.mul(b.cast(positions, start.dtype()), step)));
  }

  @Lowers("InvertPermutation")
  static Value invertPermutation(TfNode node, Builder b) {
    Value given = node.input(0);
    Value inverse = RunTimeAxes.inverse(b, given);
    b.require(
        b.equal(b.gather(given, inverse, 0), b.cast(b.iota(b.extent(given, 0)), given.dtype())),
        "{0} is not a permutation",
        given);
    return inverse;
  }

  @Lowers("BroadcastArgs")
  static Value broadcastArgs(TfNode node, Builder b) {
    return b.broadcastShapes(node.input(0), node.input(1));
  }

  @Lowers({"Concat", "ConcatV2"})
  static Value concat(TfNode node, Builder b) {
    List<Value> parts = new ArrayList<>(node.inputs());
    Value position = node.op().equals("Concat") ? parts.removeFirst() : parts.removeLast();
    Check.that(!parts.isEmpty(), "there is nothing to join");
    return RunTimeAxes.along(
        b, position, parts.getFirst().rank(), (on, axis) -> on.concat(List.copyOf(parts), axis));
  }

  @Lowers("Pack")
  static Value pack(TfNode node, Builder b) {
    return b.emit(
        new Pack(node.inputs(), Check.axis(node.integer("axis", 0), node.input(0).rank() + 1)));
  }

  @Lowers("Unpack")
  static List<Value> unpack(TfNode node, Builder b) {
    return b.emitAll(
        new Unpack(
            node.input(0),
            Check.axis(node.integer("axis", 0), node.input(0).rank()),
            node.integer("num")));
  }

  @Lowers("Split")
  static List<Value> split(TfNode node, Builder b) {
    Value x = node.input(1);
    return RunTimeAxes.allAlong(
        b, node.input(0), x.rank(), (on, axis) -> on.split(x, axis, node.integer("num_split")));
  }

  @Lowers("SplitV")
  static List<Value> splitV(TfNode node, Builder b) {
    Value x = node.input(0);
    Value sizes =
        node.input(1).dim(0).isStatic()
            ? node.input(1)
            : b.reshape(node.input(1), node.integer("num_split"));
    return RunTimeAxes.allAlong(
        b, node.input(2), x.rank(), (on, axis) -> on.emitAll(new Split(x, sizes, axis)));
  }

  @Lowers("Fill")
  static Value fill(TfNode node, Builder b) {
    return b.broadcastTo(node.input(1), b.vector(node.input(0)));
  }

  @Lowers({"ZerosLike", "OnesLike"})
  static Object fillLike(TfNode node, Builder b) {
    if (node.is("ZerosLike") && node.value(0) instanceof TensorList list)
      return list instanceof StoredList stored ? stored.zeroed(b) : list;
    Value x = node.input(0);
    return b.broadcastTo(
        node.op().equals("OnesLike") ? b.like(x, 1) : b.zeros(x.dtype(), Shape.SCALAR),
        b.shapeOf(x));
  }

  @Lowers("BroadcastTo")
  static Value broadcastTo(TfNode node, Builder b) {
    return b.broadcastTo(node.input(0), node.input(1));
  }

  @Lowers("Tile")
  static Value tile(TfNode node, Builder b) {
    return b.emit(new Tile(node.input(0), node.input(1)));
  }

  @Lowers("Range")
  static Value range(TfNode node, Builder b) {
    return b.emit(new Range(node.input(0), node.input(1), node.input(2)));
  }

  @Lowers({"Pad", "PadV2"})
  static Value pad(TfNode node, Builder b) {
    Value fill =
        node.op().equals("PadV2") ? node.input(2) : b.zeros(node.input(0).dtype(), Shape.SCALAR);
    return b.emit(new Pad(node.input(0), node.input(1), fill));
  }

  @Lowers("MirrorPad")
  static Value mirrorPad(TfNode node, Builder b) {
    return b.emit(
        new MirrorPad(node.input(0), node.input(1), node.string("mode").equals("SYMMETRIC")));
  }
}
