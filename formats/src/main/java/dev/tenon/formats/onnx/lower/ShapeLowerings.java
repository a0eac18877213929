package dev.tenon.formats.onnx.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Layout.Tile;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Shapes.Range;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.formats.onnx.graph.LowersOnnx;
import dev.tenon.formats.onnx.graph.OnnxNode;
import dev.tenon.formats.onnx.graph.OnnxValue;
import java.util.List;

/** Constants, and the ops that read a shape or rearrange whole tensors. */
final class ShapeLowerings {
  private static final List<String> CONSTANT_ATTRIBUTES =
      List.of(
          "value",
          "sparse_value",
          "value_float",
          "value_floats",
          "value_int",
          "value_ints",
          "value_string",
          "value_strings");

  private ShapeLowerings() {}

  @LowersOnnx("Constant")
  static Value constant(OnnxNode node, Builder b) {
    List<String> given = CONSTANT_ATTRIBUTES.stream().filter(node::has).toList();
    Check.that(given.size() == 1, "a constant needs one value, but has %s", given);
    return Value.of(node.tensor(given.getFirst()));
  }

  @LowersOnnx("Identity")
  static OnnxValue identity(OnnxNode node, Builder b) {
    return node.any(0);
  }

  @LowersOnnx("ConstantOfShape")
  static Value constantOfShape(OnnxNode node, Builder b) {
    Value fill =
        node.has("value") ? b.reshape(Value.of(node.tensor("value"))) : b.scalar(DType.F32, 0);
    return b.broadcastTo(fill, node.sizes(0));
  }

  @LowersOnnx("Shape")
  static Value shape(OnnxNode node, Builder b) {
    Value x = node.any(0).tensor();
    long start = node.has("start") ? node.attribute("start").integer() : 0;
    long end = node.has("end") ? node.attribute("end").integer() : x.rank();
    int from = Math.clamp(start < 0 ? start + x.rank() : start, 0, x.rank());
    int to = Math.clamp(end < 0 ? end + x.rank() : end, from, x.rank());
    return b.cast(to - from == x.rank() ? b.shapeOf(x) : b.extents(x, from, to), DType.I64);
  }

  @LowersOnnx("Size")
  static Value size(OnnxNode node, Builder b) {
    Value sizes = b.cast(b.shapeOf(node.any(0).tensor()), DType.I64);
    return b.reduce(Reduce.Kind.PROD, sizes, List.of(0), false);
  }

  /** A range that would run against its step is empty, where the IR's is an error. */
  @LowersOnnx("Range")
  static Value range(OnnxNode node, Builder b) {
    Value start = node.scalar(0);
    Value limit = node.scalar(1);
    Value delta = node.scalar(2);
    boolean rises = delta.isConstant() && delta.tensor().getDouble(0) > 0;
    boolean counts =
        rises
            && start.isAll(0)
            && limit.dtype().isInteger()
            && limit.contents().getFirst().surelyAtLeast(0);
    if (!counts) {
      limit =
          rises
              ? b.max(limit, start)
              : b.select(b.less(delta, 0), b.min(limit, start), b.max(limit, start));
    }
    return b.emit(new Range(start, limit, delta));
  }

  /** An entry of 0 stands for the input's extent on that axis, unless {@code allowzero} is set. */
  @LowersOnnx("Reshape")
  static Value reshape(OnnxNode node, Builder b) {
    Value x = node.input(0);
    Value shape = node.sizes("shape", 1);
    if (shape == null) throw Code.INVALID_OP.refuse("the shape is missing");
    List<Dim> dims = Check.integers(shape);
    if (node.flag("allowzero", false) || dims.isEmpty()) return b.reshape(x, shape);
    Value[] entries = new Value[dims.size()];
    boolean changed = false;
    for (int axis = 0; axis < entries.length; axis++) {
      Dim dim = dims.get(axis);
      Check.that(axis < x.rank() || !dim.is(0), "%s has no axis %d to copy", x, axis);
      Value entry = b.gather(shape, b.index(axis), 0);
      // A size that is tracked is 0 only when an input is empty, and it is then meant as 0.
      if (axis >= x.rank() || !(dim.is(0) || dim.isUnknown())) {
        entries[axis] = entry;
      } else {
        changed = true;
        entries[axis] =
            dim.is(0) ? b.extent(x, axis) : b.select(b.equal(entry, 0), b.extent(x, axis), entry);
      }
    }
    return b.reshape(x, changed ? b.vector(entries) : shape);
  }

  @LowersOnnx("Flatten")
  static Value flatten(OnnxNode node, Builder b) {
    Value x = node.input(0);
    return b.flatten(x, node.integer("axis", 1) == x.rank() ? x.rank() : node.axis(1, x.rank()));
  }

  @LowersOnnx("Squeeze")
  static Value squeeze(OnnxNode node, Builder b) {
    Value axes = node.sizes("axes", 1);
    Value x = node.input(0);
    return axes == null ? b.squeeze(x) : b.squeeze(x, axes.tensor().toLongs());
  }

  @LowersOnnx("Unsqueeze")
  static Value unsqueeze(OnnxNode node, Builder b) {
    Value given = node.sizes("axes", 1);
    if (given == null) throw Code.INVALID_OP.refuse("the axes are missing");
    Value x = node.input(0);
    long[] axes = given.tensor().toLongs();
    List<Integer> sorted = Check.sortedAxes(axes, x.rank() + axes.length);
    Check.that(sorted.size() == axes.length, "the axes %s repeat", Axes.of(axes));
    for (int axis : sorted) x = b.expandDims(x, axis);
    return x;
  }

  @LowersOnnx("Transpose")
  static Value transpose(OnnxNode node, Builder b) {
    Value x = node.input(0);
    return b.transpose(x, node.integers("perm", List.copyOf(Axes.range(0, x.rank()).reversed())));
  }

  /** Exporters join empty tensors of any shape, such as a cache that has not begun. */
  @LowersOnnx("Concat")
  static Value concat(OnnxNode node, Builder b) {
    List<Value> parts =
        node.inputsFrom(0).stream().filter(x -> !x.shape().product().is(0)).toList();
    if (parts.isEmpty()) parts = node.inputsFrom(0);
    Check.that(!parts.isEmpty(), "there is nothing to join");
    return b.concat(parts, node.axis(1, parts.getFirst().rank()));
  }

  /** Unlike the IR's broadcast, this one also keeps the input's extent where the shape says 1. */
  @LowersOnnx("Expand")
  static Value expand(OnnxNode node, Builder b) {
    Value x = node.input(0);
    Value shape = node.sizes(1);
    List<Dim> dims = Check.integers(shape);
    Value[] extents = new Value[Math.max(x.rank(), dims.size())];
    for (int back = 1; back <= extents.length; back++) {
      Dim own = back <= x.rank() ? x.dim(-back) : Dim.ONE;
      Dim wanted = back <= dims.size() ? dims.get(dims.size() - back) : Dim.ONE;
      Value ownExtent = own.is(1) ? b.index(1) : b.extent(x, x.rank() - back);
      Value entry = wanted.is(1) ? b.index(1) : b.gather(shape, b.index(dims.size() - back), 0);
      extents[extents.length - back] =
          wanted.is(1)
                  || wanted.surelyEquals(own)
                  || (own.isStatic() && !own.is(1) && !wanted.isStatic())
              ? ownExtent
              : own.is(1) || wanted.isStatic()
                  ? entry
                  : b.select(b.equal(entry, 1), ownExtent, entry);
    }
    return extents.length == 0 ? x : b.broadcastTo(x, b.vector(extents));
  }

  @LowersOnnx("Tile")
  static Value tile(OnnxNode node, Builder b) {
    if (node.opset() < 6) throw node.unsupported("the form before opset 6");
    return b.emit(new Tile(node.input(0), node.sizes(1)));
  }
}
