package dev.tenon.formats.tensorflow.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.compose.Positions;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.Indexing.GatherNd;
import dev.tenon.core.nn.Scatters.Scatter;
import dev.tenon.core.nn.Scatters.Segment;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.tensorflow.graph.Lowers;
import dev.tenon.formats.tensorflow.graph.TfNode;
import java.util.List;

/** Arithmetic and reductions on sparse tensors. */
final class SparseMathOps {
  private static final String FIXED_AXES = "The axes must be constant";

  private SparseMathOps() {}

  /** Only stored values take part, and a cell to which none contributes is 0. */
  @Lowers(
      value = {"SparseReduceSum", "SparseReduceMax"},
      limits = FIXED_AXES)
  static Value reduce(TfNode node, Builder b) {
    SparseTensor x = SparseTensor.of(node, 0, b);
    Value ids = b.broadcastTo(b.index(0), b.shapeOf(x.values()));
    Value count = b.index(1);
    for (int axis : keptAxes(node, x)) {
      Value size = Positions.narrowed(b, x.size(b, axis));
      ids = b.add(b.mul(ids, size), b.checked(Positions.narrowed(b, x.coordinates(b, axis)), size));
      count = b.mul(count, size);
    }
    Value cells = b.emit(new Segment(kind(node), x.values(), ids, count));
    if (kind(node) == Segment.Kind.MAX)
      cells = b.select(b.equal(ScatterOps.tally(b, ids, count), 0), b.like(cells, 0), cells);
    return b.reshape(cells, reduced(node, b, x, x.shape(), 1));
  }

  @Lowers(
      value = {"SparseReduceSumSparse", "SparseReduceMaxSparse"},
      outputs = {"output_indices", "output_values", "output_shape"},
      limits = FIXED_AXES)
  static List<Value> reduceToSparse(TfNode node, Builder b) {
    SparseTensor x = SparseTensor.of(node, 0, b);
    SparseTensor.Groups groups = x.grouped(b, keptAxes(node, x));
    Value firsts = groups.combine(b, Segment.Kind.MIN, b.iota(b.extent(groups.ids(), 0)));
    return List.of(
        reduced(node, b, x, b.gather(groups.sorted().indices(), firsts, 0), 0),
        groups.combine(b, kind(node), groups.sorted().values()),
        reduced(node, b, x, x.shape(), 1));
  }

  private static Segment.Kind kind(TfNode node) {
    return node.is("SparseReduceMax", "SparseReduceMaxSparse")
        ? Segment.Kind.MAX
        : Segment.Kind.SUM;
  }

  private static List<Integer> keptAxes(TfNode node, SparseTensor x) {
    return Axes.others(Check.sortedAxes(node.constants(3), x.rank()), x.rank());
  }

  /** Sizes or coordinates, in which those of the reduced axes are left out, or kept as a number. */
  private static Value reduced(TfNode node, Builder b, SparseTensor x, Value perAxis, int number) {
    List<Integer> kept = keptAxes(node, x);
    if (!node.flag("keep_dims", false))
      return b.gather(perAxis, b.indices(kept), perAxis.rank() - 1);
    Tensor stays =
        Tensor.ofLongs(
            TensorType.of(DType.BOOL, x.rank()), axis -> kept.contains((int) axis) ? 1 : 0);
    return b.select(Value.of(stays), perAxis, b.like(perAxis, number));
  }

  /** The results come in the order of the sorted indices. */
  @Lowers("SparseSoftmax")
  static Value softmax(TfNode node, Builder b) {
    SparseTensor x = SparseTensor.of(node, 0, b).sorted(b);
    SparseTensor.Groups rows = x.grouped(b, Axes.range(0, x.rank() - 1));
    Value powers = b.exp(b.sub(x.values(), rows.spread(b, Segment.Kind.MAX, x.values())));
    return b.div(powers, rows.spread(b, Segment.Kind.SUM, powers));
  }

  @Lowers("SparseTensorDenseAdd")
  static Value addDense(TfNode node, Builder b) {
    SparseTensor x = SparseTensor.of(node, 0, b);
    Value dense = node.input(3);
    Check.rank(dense, x.rank());
    requireSameShape(b, x.shape(), b.cast(b.shapeOf(dense), DType.I64));
    return b.emit(new Scatter(Scatter.Kind.SUM, dense, x.indices(), x.values()));
  }

  /** The dense operand broadcasts to the sparse one, whose indices the result keeps. */
  @Lowers({"SparseDenseCwiseAdd", "SparseDenseCwiseMul", "SparseDenseCwiseDiv"})
  static Value withDense(TfNode node, Builder b) {
    SparseTensor x = SparseTensor.of(node, 0, b);
    Value dense = node.input(3);
    Check.that(dense.rank() <= x.rank(), "%s has more axes than the sparse tensor", dense);
    x.requireInside(b);
    if (dense.rank() > 0) {
      Value axes = b.indices(Axes.range(x.rank() - dense.rank(), x.rank()));
      Value sizes = b.cast(b.shapeOf(dense), DType.I64);
      Value repeats = b.equal(sizes, 1);
      b.require(
          b.equal(b.select(repeats, sizes, b.gather(x.shape(), axes, 0)), sizes),
          "the shape {0} does not broadcast to the sparse tensor's {1}",
          sizes,
          x.shape());
      dense =
          b.emit(
              new GatherNd(
                  dense, b.select(repeats, b.like(sizes, 0), b.gather(x.indices(), axes, 1))));
    }
    return switch (node.op()) {
      case "SparseDenseCwiseAdd" -> b.add(x.values(), dense);
      case "SparseDenseCwiseMul" -> b.mul(x.values(), dense);
      case "SparseDenseCwiseDiv" -> b.div(x.values(), dense);
      default -> throw node.misrouted();
    };
  }

  /** The threshold drops only a sum of two stored values. */
  @Lowers(
      value = "SparseAdd",
      outputs = {"sum_indices", "sum_values", "sum_shape"})
  static List<Value> add(TfNode node, Builder b) {
    SparseTensor.Groups cells = union(node, b);
    Value sums = cells.combine(b, Segment.Kind.SUM, cells.sorted().values());
    Value kept =
        b.binary(
            Binary.Kind.OR,
            isAlone(b, cells),
            b.compare(Compare.Kind.LESS_EQUAL, node.input(6), b.abs(sums)));
    return new SparseTensor(cells.keys(), sums, cells.sorted().shape())
        .picked(b, SparseTensor.positionsOf(b, kept))
        .parts();
  }

  /** A value that only one operand stores meets the other's 0. */
  @Lowers(
      value = {"SparseSparseMaximum", "SparseSparseMinimum"},
      outputs = {"output_indices", "output_values"})
  static List<Value> extreme(TfNode node, Builder b) {
    boolean most = node.is("SparseSparseMaximum");
    SparseTensor.Groups cells = union(node, b);
    Value stored =
        cells.combine(b, most ? Segment.Kind.MAX : Segment.Kind.MIN, cells.sorted().values());
    Value other = b.select(isAlone(b, cells), b.like(stored, 0), stored);
    return List.of(cells.keys(), most ? b.max(stored, other) : b.min(stored, other));
  }

  /** The entries of a node's two sparse operands, grouped by their indices. */
  private static SparseTensor.Groups union(TfNode node, Builder b) {
    SparseTensor x = SparseTensor.of(node, 0, b);
    SparseTensor y = SparseTensor.of(node, 3, b);
    requireSameShape(b, x.shape(), y.shape());
    return SparseTensor.joined(b, List.of(x, y), x.shape()).grouped(b, Axes.range(0, x.rank()));
  }

  private static Value isAlone(Builder b, SparseTensor.Groups cells) {
    return b.equal(ScatterOps.tally(b, cells.ids(), b.extent(cells.keys(), 0)), 1);
  }

  private static void requireSameShape(Builder b, Value first, Value second) {
    b.require(b.equal(first, second), "the operands have the shapes {0} and {1}", first, second);
  }
}
