package dev.tenon.formats.onnx.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.compose.Positions;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Indexing.StridedSlice;
import dev.tenon.core.nn.Layout.Split;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.formats.onnx.graph.LowersOnnx;
import dev.tenon.formats.onnx.graph.OnnxNode;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;

/** Ops that take parts of a tensor along its axes. */
final class SliceLowerings {
  private SliceLowerings() {}

  @LowersOnnx({"Slice", "DynamicSlice"})
  static Value slice(OnnxNode node, Builder b) {
    Value x = node.input(0);
    Value starts = node.sizes("starts", 1);
    Value ends = node.sizes("ends", 2);
    if (starts == null || ends == null)
      throw Code.INVALID_OP.refuse("the starts or ends are missing");
    int count = Check.integers(starts).size();
    Check.integers(ends, count);
    Value given = node.sizes("axes", 3);
    List<Integer> axes =
        given == null
            ? Axes.range(0, count)
            : Arrays.stream(given.tensor().toLongs())
                .mapToObj(axis -> Check.axis(axis, x.rank()))
                .toList();
    Check.axes(axes, x.rank());
    Check.that(axes.size() == count, "there are %d starts for the axes %s", count, axes);
    Value steps = node.has(4) ? node.sizes(4) : b.broadcastTo(b.index(1), b.indices(count));
    Check.integers(steps, count);
    if (count == 0) return x;

    Value[] begin = new Value[x.rank()];
    Value[] end = new Value[x.rank()];
    Value[] stride = new Value[x.rank()];
    int beginMask = 0;
    int endMask = 0;
    for (int axis = 0; axis < x.rank(); axis++) {
      int at = axes.indexOf(axis);
      begin[axis] = at < 0 ? b.index(0) : b.gather(starts, b.index(at), 0);
      end[axis] = at < 0 ? b.index(Integer.MAX_VALUE) : b.gather(ends, b.index(at), 0);
      stride[axis] = at < 0 ? b.index(1) : b.gather(steps, b.index(at), 0);
      boolean rises = stride[axis].isConstant() && stride[axis].tensor().getLong(0) > 0;
      // Going backward from before the first element, ONNX starts at it and Python takes nothing.
      if (!rises && !begin[axis].isAll(-1))
        begin[axis] = b.max(begin[axis], b.neg(b.extent(x, axis)));
      if (rises && begin[axis].isAll(0)) beginMask |= 1 << axis;
      // Exporters write "to the end" as the largest or the smallest integer.
      boolean falls = stride[axis].isConstant() && !rises;
      if ((rises && is(end[axis], Integer.MAX_VALUE)) || (falls && isFarBelow(end[axis]))) {
        endMask |= 1 << axis;
        end[axis] = b.index(0);
      }
    }
    return b.emit(
        new StridedSlice(
            x, b.vector(begin), b.vector(end), b.vector(stride), beginMask, endMask, 0));
  }

  private static boolean is(Value scalar, long number) {
    return scalar.contents().getFirst().is(number);
  }

  private static boolean isFarBelow(Value scalar) {
    return is(scalar, Integer.MIN_VALUE) || is(scalar, -Integer.MAX_VALUE);
  }

  /** With no sizes the pieces are equal, except that from opset 18 on the last may be smaller. */
  @LowersOnnx("Split")
  static List<Value> split(OnnxNode node, Builder b) {
    Value x = node.input(0);
    int axis = node.axis(0, x.rank());
    int pieces = node.outputCount();
    Value sizes = node.sizes("split", 1);
    if (sizes != null && !sizes.dim(0).is(0)) {
      Check.integers(sizes, pieces);
      return b.emitAll(
          new Split(x, sizes.shape().isStatic() ? sizes : b.reshape(sizes, pieces), axis));
    }
    Check.that(node.integer("num_outputs", pieces) == pieces, "num_outputs is not %d", pieces);
    Dim extent = x.dim(axis);
    if (node.opset() < 18 || !extent.over(Dim.of(pieces)).isUnknown())
      return b.split(x, axis, pieces);
    Value each = b.div(b.add(b.extent(x, axis), pieces - 1), b.index(pieces));
    List<Value> all = new ArrayList<>(Collections.nCopies(pieces - 1, each));
    all.add(b.index(-1));
    return b.emitAll(new Split(x, b.vector(all.toArray(Value[]::new)), axis));
  }

  @LowersOnnx("Gather")
  static Value gather(OnnxNode node, Builder b) {
    Value x = node.input(0);
    int axis = node.axis(0, x.rank());
    return b.gather(x, fromFront(node.input(1), b.extent(x, axis), b), axis);
  }

  /**
   * Indices with the negative ones counted from the end. One that is out of range stays so. The
   * extent is i32, and broadcasts against them.
   */
  static Value fromFront(Value indices, Value extent, Builder b) {
    Check.type(DType::isInteger, indices);
    if (indices.isConstant()) {
      Value narrow = Positions.narrowed(b, indices);
      if (indices.tensor().allMatch(index -> index >= 0)) return narrow;
      if (indices.tensor().allMatch(index -> index < 0)) return b.add(narrow, extent);
    }
    return b.select(b.less(indices, 0), b.add(indices, b.cast(extent, indices.dtype())), indices);
  }
}
