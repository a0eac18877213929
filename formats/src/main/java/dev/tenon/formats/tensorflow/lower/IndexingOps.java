package dev.tenon.formats.tensorflow.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.compose.RunTimeAxes;
import dev.tenon.core.compose.Subscript;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Indexing.Gather;
import dev.tenon.core.nn.Indexing.GatherNd;
import dev.tenon.core.nn.Indexing.OneHot;
import dev.tenon.core.nn.Indexing.Slice;
import dev.tenon.core.nn.Reductions.Cumulative;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Scatters.Scatter;
import dev.tenon.core.nn.Scatters.UpdateSlice;
import dev.tenon.core.tensor.Axes;
import dev.tenon.formats.tensorflow.graph.Lowers;
import dev.tenon.formats.tensorflow.graph.TfNode;
import java.util.List;

/** Ops that pick elements by position. */
final class IndexingOps {
  private IndexingOps() {}

  @Lowers("Slice")
  static Value slice(TfNode node, Builder b) {
    return b.emit(new Slice(node.input(0), node.input(1), node.input(2)));
  }

  /** The corner is moved as little as makes the box fit. */
  @Lowers("XlaDynamicSlice")
  static Value dynamicSlice(TfNode node, Builder b) {
    Value size = node.input(2);
    Value last = b.sub(b.cast(b.shapeOf(node.input(0)), size.dtype()), size);
    return b.emit(new Slice(node.input(0), b.min(b.relu(node.input(1)), last), size));
  }

  @Lowers("XlaDynamicUpdateSlice")
  static Value updateSlice(TfNode node, Builder b) {
    return b.emit(new UpdateSlice(node.input(0), node.input(1), node.input(2)));
  }

  @Lowers("StridedSlice")
  static Value stridedSlice(TfNode node, Builder b) {
    return subscript(node, b, node.input(0));
  }

  static Value subscript(TfNode node, Builder b, Value x) {
    return new Subscript(
            node.integer("begin_mask", 0),
            node.integer("end_mask", 0),
            node.integer("ellipsis_mask", 0),
            node.integer("new_axis_mask", 0),
            node.integer("shrink_axis_mask", 0))
        .apply(b, x, node.input(1), node.input(2), node.input(3));
  }

  @Lowers("TensorStridedSliceUpdate")
  static Value updateStridedSlice(TfNode node, Builder b) {
    return replaceSlice(node, node.input(0), b);
  }

  /** The slice is taken of the elements' serial numbers, which shows where the values go. */
  static Value replaceSlice(TfNode node, Value old, Builder b) {
    Value targets = subscript(node, b, serials(b, old));
    Value updates = b.flatten(b.broadcastTo(node.input(4), b.shapeOf(targets)));
    Value flat =
        b.emit(
            new Scatter(Scatter.Kind.REPLACE, b.flatten(old), b.reshape(targets, -1, 1), updates));
    return b.reshape(flat, b.shapeOf(old));
  }

  /** Each element's position in row-major order. */
  static Value serials(Builder b, Value x) {
    return b.reshape(b.iota(b.extent(x, Axes.range(0, x.rank()))), b.shapeOf(x));
  }

  @Lowers({"Gather", "GatherV2", "ResourceGather"})
  static Value gather(TfNode node, Builder b) {
    Value x = node.input(0);
    Value indices = node.input(1);
    int given = node.integer("batch_dims", 0);
    int batchAxes = given < 0 ? given + indices.rank() : given;
    // TensorFlow reads an axis of 0 beside batch axes as "the first after them".
    return RunTimeAxes.along(
        b,
        node.op().equals("GatherV2") ? node.input(2) : b.index(0),
        x.rank(),
        (on, axis) -> on.emit(new Gather(x, indices, axis == 0 ? batchAxes : axis, batchAxes)));
  }

  @Lowers("OneHot")
  static Value oneHot(TfNode node, Builder b) {
    int axis = Check.axis(node.integer("axis", -1), node.input(0).rank() + 1);
    return b.emit(new OneHot(node.input(0), node.input(1), node.input(2), node.input(3), axis));
  }

  @Lowers(
      value = "GatherNd",
      limits = "The last extent of the indices must be fixed; not `bad_indices_policy=\"IGNORE\"`")
  static Value gatherNd(TfNode node, Builder b) {
    requireStrictIndices(node);
    return b.emit(new GatherNd(node.input(0), node.input(1)));
  }

  @Lowers("UnravelIndex")
  static Value unravelIndex(TfNode node, Builder b) {
    Value sizes = node.input(0).rank() == 0 ? node.input(1) : b.expandDims(node.input(1), 1);
    Value strides = b.emit(new Cumulative(Cumulative.Kind.PROD, sizes, 0, true, true));
    Value total = b.reduce(Reduce.Kind.PROD, node.input(1), List.of(0), false);
    b.require(
        b.within(node.input(0), b.like(total, 0), b.add(total, -1)),
        "an index of {0} is outside the shape {1}",
        node.input(0),
        node.input(1));
    return b.floorMod(b.floorDiv(node.input(0), strides), sizes);
  }

  static void requireStrictIndices(TfNode node) {
    if (node.string("bad_indices_policy", "").equals("IGNORE")) {
      throw Code.UNSUPPORTED_OP
          .refuse("%s cannot ignore indices that are out of range", node.op())
          .hint("mask those indices before it");
    }
  }
}
