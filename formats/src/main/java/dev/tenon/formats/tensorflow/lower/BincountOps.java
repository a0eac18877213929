package dev.tenon.formats.tensorflow.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.compose.Positions;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.Layout.Pack;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Scatters.Segment;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.formats.tensorflow.graph.Lowers;
import dev.tenon.formats.tensorflow.graph.TfNode;
import java.util.List;

/** Counts of the values in dense, ragged and sparse tensors, as a whole or row by row. */
final class BincountOps {
  /**
   * The values to count, as a vector.
   *
   * @param rows the i32 row of each value
   * @param height the number of rows, as a vector that is empty if the result has no such axis
   */
  private record Entries(Value values, Value rows, Value height) {
    static Entries inOneRow(Builder b, Value values) {
      return new Entries(values, b.broadcastTo(b.index(0), b.shapeOf(values)), b.indices());
    }
  }

  private BincountOps() {}

  /** Values of {@code size} or more are left out. The size and the weights are the last inputs. */
  @Lowers({"Bincount", "DenseBincount", "RaggedBincount", "SparseBincount"})
  static Value bincount(TfNode node, Builder b) {
    Entries entries = entries(node, b);
    Value x = entries.values;
    Value size = b.cast(b.reshape(node.input(node.inputs().size() - 2)), DType.I32);
    Value bins = b.add(b.cast(x, DType.I32), b.mul(entries.rows, size));
    Value ids = b.select(b.less(x, b.cast(size, x.dtype())), bins, b.index(-1));
    Value shape = b.vector(entries.height, size);
    Value count = b.reduce(Reduce.Kind.PROD, shape, List.of(0), false);
    return b.reshapeTo(totals(node, b, weights(node, b, x), ids, count), shape);
  }

  /**
   * The same counts as a sparse tensor, whose width follows the largest value unless it is given.
   */
  @Lowers(
      value = {"DenseCountSparseOutput", "RaggedCountSparseOutput", "SparseCountSparseOutput"},
      outputs = {"output_indices", "output_values", "output_dense_shape"})
  static List<Value> countToSparse(TfNode node, Builder b) {
    Entries entries = entries(node, b);
    Value x = b.cast(entries.values, DType.I64);
    long most = node.has("maxlength") ? node.attribute("maxlength").getI() : -1;
    long least = node.has("minlength") ? node.attribute("minlength").getI() : -1;
    Value width =
        most >= 0
            ? b.like(x, (double) most)
            : b.reduce(
                Reduce.Kind.MAX,
                b.vector(b.like(x, (double) Math.max(least, 1)), b.add(x, 1)),
                List.of(0),
                false);
    Value shape = b.vector(b.cast(entries.height, DType.I64), width);
    boolean byRow = shape.dim(0).is(2);
    Value indices =
        b.emit(new Pack(byRow ? List.of(b.cast(entries.rows, DType.I64), x) : List.of(x), 1));
    SparseTensor all = new SparseTensor(indices, weights(node, b, x), shape);
    SparseTensor kept =
        most > 0 ? all.picked(b, SparseTensor.positionsOf(b, b.less(x, width))) : all;
    SparseTensor.Groups bins = kept.grouped(b, Axes.range(0, kept.rank()));
    return List.of(
        bins.keys(),
        totals(node, b, bins.sorted().values(), bins.ids(), b.extent(bins.keys(), 0)),
        shape);
  }

  private static Entries entries(TfNode node, Builder b) {
    Entries entries =
        switch (node.op()) {
          case "Bincount" -> Entries.inOneRow(b, b.flatten(node.input(0)));
          case "DenseBincount", "DenseCountSparseOutput" -> dense(b, node.input(0));
          case "RaggedBincount", "RaggedCountSparseOutput" ->
              ragged(b, node.input(0), node.input(1));
          case "SparseBincount", "SparseCountSparseOutput" ->
              sparse(b, SparseTensor.of(node, 0, b));
          default -> throw node.misrouted();
        };
    Value x = entries.values;
    b.require(b.less(b.like(x, -1), x), "a value to count is negative: {0}", x);
    return entries;
  }

  private static Entries dense(Builder b, Value x) {
    if (x.rank() != 2) return Entries.inOneRow(b, b.flatten(x));
    return new Entries(
        b.flatten(x),
        b.flatten(b.broadcastTo(b.positions(x, 0), b.shapeOf(x))),
        b.extents(x, 0, 1));
  }

  private static Entries ragged(Builder b, Value splits, Value values) {
    RowPartition rows = RowPartition.ofSplits(b, splits);
    Value flat = b.flatten(values);
    rows.requireCovers(b, Compare.Kind.EQUAL, b.extent(flat, 0));
    return new Entries(flat, rows.rowIds(b), b.vector(rows.rows(b)));
  }

  private static Entries sparse(Builder b, SparseTensor x) {
    if (x.rank() == 1) return Entries.inOneRow(b, x.values());
    Value height = Positions.narrowed(b, x.size(b, 0));
    return new Entries(
        x.values(),
        b.checked(Positions.narrowed(b, x.coordinates(b, 0)), height),
        b.vector(height));
  }

  /** No weights at all stand for ones, which may only show at run time. */
  private static Value weights(TfNode node, Builder b, Value x) {
    Value given = b.flatten(node.inputs().getLast());
    if (node.flag("binary_output", false) || given.dim(0).is(0))
      return b.broadcastTo(b.like(given, 1), b.shapeOf(x));
    if (given.dim(0).surelyEquals(x.dim(0))) return given;
    Value length = b.extent(given, 0);
    Value missing = b.sub(b.extent(x, 0), length);
    b.require(
        b.binary(Binary.Kind.OR, b.equal(length, 0), b.equal(missing, 0)),
        "there are {0} weights for {1} values",
        length,
        b.extent(x, 0));
    return b.pad(given, 0, b.index(0), missing, 1);
  }

  /** Plain counts are made in integers, which stay exact. */
  private static Value totals(TfNode node, Builder b, Value weights, Value ids, Value count) {
    boolean binary = node.flag("binary_output", false);
    if (!binary && !node.inputs().getLast().shape().product().is(0))
      return b.emit(new Segment(Segment.Kind.SUM, weights, ids, count));
    Value counts = ScatterOps.tally(b, ids, count);
    return b.cast(binary ? b.min(counts, b.index(1)) : counts, weights.dtype());
  }
}
