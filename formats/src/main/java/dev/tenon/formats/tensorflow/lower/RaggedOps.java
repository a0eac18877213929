package dev.tenon.formats.tensorflow.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.compose.Positions;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Layout.Pack;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.formats.tensorflow.graph.Lowers;
import dev.tenon.formats.tensorflow.graph.TfNode;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Ragged tensors, which a graph holds as flat values and a partition for each ragged axis. */
final class RaggedOps {
  private RaggedOps() {}

  @Lowers(
      value = "RaggedRange",
      outputs = {"rt_nested_splits", "rt_dense_values"})
  static List<Value> range(TfNode node, Builder b) {
    List<Value> bounds = b.broadcastTogether(node.inputs().stream().map(b::vector).toList());
    Value starts = bounds.get(0);
    Value delta = node.input(2);
    Check.rank(starts, 1);
    b.require(
        b.compare(Compare.Kind.NOT_EQUAL, delta, b.like(delta, 0)), "a step of the ranges is 0");
    Value span = b.sub(bounds.get(1), starts);
    Value steps =
        delta.dtype().isFloat()
            ? b.unary(Unary.Kind.CEIL, b.div(span, delta))
            : delta.isAll(1) ? span : b.neg(b.floorDiv(b.neg(span), delta));
    Value lengths = b.clamp(steps, 0, delta.dtype().isFloat() ? 0x1p30 : Integer.MAX_VALUE);
    RowPartition rows = RowPartition.ofLengths(b, b.cast(lengths, DType.I32));
    Value ids = rows.rowIds(b);
    Value step = delta.rank() == 0 ? delta : b.gather(bounds.get(2), ids, 0);
    return List.of(
        b.cast(rows.splits(), node.dtype("Tsplits", DType.I64)),
        b.add(b.gather(starts, ids, 0), b.mul(b.cast(rows.columns(b), starts.dtype()), step)));
  }

  /** Each axis of the indices but the first becomes a partition with rows of one length. */
  @Lowers(
      value = "RaggedGather",
      outputs = {"output_nested_splits*OUTPUT_RAGGED_RANK", "output_dense_values"})
  static List<Value> gather(TfNode node, Builder b) {
    int depth = node.inputs().size() - 2;
    Value indices = node.input(depth + 1);
    List<RowPartition> levels = nested(node, b, depth, Compare.Kind.LESS_EQUAL);
    List<Value> splits = new ArrayList<>();
    for (int axis = 1; axis < indices.rank(); axis++) {
      Value rows = b.extent(indices, Axes.range(0, axis));
      splits.add(b.mul(b.iota(b.add(rows, 1)), b.extent(indices, axis)));
    }
    Value picked = b.checked(Positions.narrowed(b, b.flatten(indices)), levels.getFirst().rows(b));
    for (RowPartition level : levels) {
      RowPartition result = RowPartition.ofLengths(b, b.gather(level.lengths(b), picked, 0));
      splits.add(result.splits());
      Value starts = b.gather(level.splits(), picked, 0);
      picked = b.add(b.gather(starts, result.rowIds(b), 0), result.columns(b));
    }
    return Stream.concat(
            splits.stream().map(each -> b.cast(each, node.input(0).dtype())),
            Stream.of(b.gather(node.input(depth), picked, 0)))
        .toList();
  }

  /** The partitions of a node whose first inputs are splits, outermost first, and then values. */
  private static List<RowPartition> nested(
      TfNode node, Builder b, int depth, Compare.Kind relation) {
    Check.that(depth > 0, "%s has no row splits", node.op());
    Check.leastRank(node.input(depth), 1);
    List<RowPartition> levels =
        IntStream.range(0, depth).mapToObj(i -> RowPartition.ofSplits(b, node.input(i))).toList();
    for (int i = 0; i < depth; i++) {
      Value below = i + 1 < depth ? levels.get(i + 1).rows(b) : b.extent(node.input(depth), 0);
      levels.get(i).requireCovers(b, relation, below);
    }
    return levels;
  }

  @Lowers(
      value = "RaggedTensorToSparse",
      outputs = {"sparse_indices", "sparse_values", "sparse_dense_shape"})
  static List<Value> toSparse(TfNode node, Builder b) {
    int depth = node.inputs().size() - 1;
    List<RowPartition> levels = nested(node, b, depth, Compare.Kind.EQUAL);
    Value values = node.input(depth);
    Value flat = b.flatten(values);
    List<Value> coordinates = new ArrayList<>();
    List<Value> sizes = new ArrayList<>();
    Value at = b.iota(b.extent(flat, 0));
    for (int axis = values.rank() - 1; axis > 0; axis--) {
      sizes.addFirst(b.extent(values, axis));
      Value divisor = b.max(sizes.getFirst(), b.index(1));
      coordinates.addFirst(b.floorMod(at, divisor));
      at = b.floorDiv(at, divisor);
    }
    for (RowPartition level : levels.reversed()) {
      sizes.addFirst(level.width(b));
      coordinates.addFirst(b.gather(level.columns(b), at, 0));
      at = b.gather(level.rowIds(b), at, 0);
    }
    sizes.addFirst(levels.getFirst().rows(b));
    coordinates.addFirst(at);
    return List.of(
        b.cast(b.emit(new Pack(List.copyOf(coordinates), 1)), DType.I64),
        flat,
        b.cast(b.vector(sizes.toArray(Value[]::new)), DType.I64));
  }

  /**
   * Each cell of the result follows the partitions down to its value. A cell that has none goes to
   * an extra, empty row of each partition, and from there to the default, which follows the values.
   */
  @Lowers("RaggedTensorToTensor")
  static Value toTensor(TfNode node, Builder b) {
    Value values = node.input(1);
    List<RowPartition> levels = partitions(node, b);
    int rank = levels.size() + Check.leastRank(values, 1).rank();
    Value shape =
        node.input(0).rank() == 0 ? b.broadcastTo(b.index(-1), b.indices(rank)) : node.input(0);
    Check.integers(shape, rank);
    for (int axis = 1; axis < values.rank(); axis++) {
      Value own = b.extent(values, axis);
      b.require(
          b.equal(size(b, shape, levels.size() + axis, own), own),
          "the shape {0} does not suit the values of the ragged tensor",
          shape);
    }
    Value rows = levels.getFirst().rows(b);
    Value at = b.min(b.iota(size(b, shape, 0, rows)), rows);
    for (int i = 0; i < levels.size(); i++) {
      RowPartition level = levels.get(i);
      Value below = i + 1 < levels.size() ? levels.get(i + 1).rows(b) : b.extent(values, 0);
      level.requireCovers(b, Compare.Kind.LESS_EQUAL, below);
      Value column = b.iota(size(b, shape, i + 1, level.width(b)));
      Value row = b.expandDims(at, i + 1);
      Value length = b.gather(b.vector(level.lengths(b), b.index(0)), row, 0);
      at = b.select(b.less(column, length), b.add(b.gather(level.splits(), row, 0), column), below);
    }
    Value filler =
        b.broadcastTo(node.input(2), b.vector(b.index(1), b.extents(values, 1, values.rank())));
    return b.gather(b.concat(List.of(values, filler), 0), at, 0);
  }

  /** An entry of a requested shape, where a negative one asks for the natural size. */
  private static Value size(Builder b, Value shape, int axis, Value natural) {
    Value asked = Positions.narrowed(b, b.gather(shape, b.index(axis), 0));
    Dim known = asked.contents().getFirst();
    if (known.isNegative()) return natural;
    return known.surelyAtLeast(0) ? asked : b.select(b.less(asked, 0), natural, asked);
  }

  private static List<RowPartition> partitions(TfNode node, Builder b) {
    List<RowPartition> levels = new ArrayList<>();
    Value rows = null;
    int input = 3;
    for (var type : node.attribute("row_partition_types").getList().getSList()) {
      Value given = node.input(input++);
      if (rows == null && type.toStringUtf8().equals("FIRST_DIM_SIZE")) {
        rows = Positions.narrowed(b, b.reshape(given));
        continue;
      }
      if (type.toStringUtf8().equals("ROW_SPLITS")) levels.add(RowPartition.ofSplits(b, given));
      else if (rows != null && type.toStringUtf8().equals("VALUE_ROWIDS"))
        levels.add(RowPartition.ofRowIds(b, given, rows));
      else
        throw Code.INVALID_OP.refuse(
            "a partition of the type %s is not valid here", type.toStringUtf8());
      rows = levels.getLast().elements(b);
    }
    Check.that(!levels.isEmpty(), "the ragged tensor has no partition");
    return levels;
  }

  @Lowers(
      value = "RaggedFillEmptyRows",
      outputs = {
        "output_value_rowids",
        "output_values",
        "empty_row_indicator",
        "reverse_index_map"
      })
  static List<Value> fillEmptyRows(TfNode node, Builder b) {
    Check.rank(node.input(0), 1);
    List<Value> filled =
        new ArrayList<>(
            SparseTensor.of(
                    b.expandDims(node.input(0), 1), node.input(1), b.vector(node.input(2)), b)
                .withRowsFilled(b, node.input(3)));
    filled.set(0, b.flatten(filled.getFirst()));
    return filled;
  }
}
