package dev.tenon.formats.tensorflow.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.compose.Positions;
import dev.tenon.core.compose.Sorting;
import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Scatters.Segment;
import dev.tenon.core.nn.Searches.NonZero;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.formats.tensorflow.graph.TfNode;
import java.util.List;

/**
 * A sparse tensor as a graph holds it. Its sizes may be beyond 32 bits, as with hashed ids.
 *
 * @param indices a row of i64 coordinates for each value
 * @param shape the i64 sizes of the dense tensor, of which there is a fixed number
 */
record SparseTensor(Value indices, Value values, Value shape) {
  /**
   * The entries in order, with the number of each one's group.
   *
   * @param keys the coordinates that the entries of a group share, a row for each group
   */
  record Groups(SparseTensor sorted, Value ids, Value keys) {
    Value combine(Builder b, Segment.Kind kind, Value values) {
      return b.emit(new Segment(kind, values, ids, b.extent(keys, 0)));
    }

    /** Gives each entry the combination of its group. */
    Value spread(Builder b, Segment.Kind kind, Value values) {
      return b.gather(combine(b, kind, values), ids, 0);
    }
  }

  /** The three inputs of a node from the given one on. */
  static SparseTensor of(TfNode node, int first, Builder b) {
    return of(node.input(first), node.input(first + 1), node.input(first + 2), b);
  }

  static SparseTensor of(Value indices, Value values, Value shape, Builder b) {
    Dim count = Check.rank(indices, 2).dim(0);
    Check.same(count, Check.rank(values, 1).dim(0), "the numbers of indices and values");
    if (!count.surelyEquals(values.dim(0))) {
      b.require(
          b.equal(b.extent(indices, 0), b.extent(values, 0)),
          "a sparse tensor has {0} indices, but {1} values",
          b.extent(indices, 0),
          b.extent(values, 0));
    }
    Value rank = b.index(rank(indices, shape));
    return new SparseTensor(
        b.cast(b.reshapeTo(indices, b.extent(indices, 0), rank), DType.I64),
        values,
        b.cast(b.reshapeTo(shape, rank), DType.I64));
  }

  static int rank(Value indices, Value shape) {
    return Limit.narrow(
        Check.same(
                Check.rank(indices, 2).dim(1),
                Check.rank(shape, 1).dim(0),
                "the ranks of a sparse tensor's indices and shape")
            .size());
  }

  /** The entries of several tensors, one after the other, under another shape. */
  static SparseTensor joined(Builder b, List<SparseTensor> parts, Value shape) {
    return new SparseTensor(
        b.concat(parts.stream().map(SparseTensor::indices).toList(), 0),
        b.concat(parts.stream().map(SparseTensor::values).toList(), 0),
        shape);
  }

  /** The i32 positions at which a vector is true. */
  static Value positionsOf(Builder b, Value mask) {
    return b.cast(b.flatten(b.emit(new NonZero(mask))), DType.I32);
  }

  int rank() {
    return rank(indices, shape);
  }

  List<Value> parts() {
    return List.of(indices, values, shape);
  }

  Value coordinates(Builder b, int axis) {
    return b.gather(indices, b.index(axis), 1);
  }

  Value size(Builder b, int axis) {
    return b.gather(shape, b.index(axis), 0);
  }

  SparseTensor picked(Builder b, Value positions) {
    return new SparseTensor(b.gather(indices, positions, 0), b.gather(values, positions, 0), shape);
  }

  SparseTensor sorted(Builder b) {
    return picked(b, Sorting.lexicographicOrder(b, indices));
  }

  void requireInside(Builder b) {
    b.require(
        b.within(indices, b.like(shape, 0), b.add(shape, -1)),
        "an index of a sparse tensor is outside its shape {0}",
        shape);
  }

  /** Sorts the entries by some of their coordinates, and groups those that agree in them. */
  Groups grouped(Builder b, List<Integer> axes) {
    Value count = b.extent(indices, 0);
    // Without axes, a column of zeros puts all entries into one group.
    Value columns =
        axes.isEmpty()
            ? b.broadcastTo(b.like(indices, 0), b.vector(count, b.index(1)))
            : b.gather(indices, b.indices(axes), 1);
    Value order = Sorting.lexicographicOrder(b, columns);
    Value keys = b.gather(columns, order, 0);
    Value before = b.slice(b.pad(keys, 0, b.index(1), b.index(0), -1), 0, b.index(0), count);
    Value first =
        b.reduce(
            Reduce.Kind.ANY, b.compare(Compare.Kind.NOT_EQUAL, keys, before), List.of(1), false);
    Value seen = RowPartition.ofLengths(b, b.cast(first, DType.I32)).splits();
    return new Groups(
        picked(b, order),
        b.add(b.slice(seen, 0, b.index(1), count), -1),
        b.gather(keys, positionsOf(b, first), 0));
  }

  /** The entries in a box, which is first cut to the shape, with coordinates from its corner. */
  SparseTensor slice(Builder b, Value start, Value size) {
    Value kept = b.max(b.min(size, b.sub(shape, start)), b.like(shape, 0));
    Value moved = b.sub(indices, start);
    Value inside = b.within(moved, b.like(shape, 0), b.add(size, -1));
    return new SparseTensor(moved, values, kept)
        .picked(b, positionsOf(b, b.reduce(Reduce.Kind.ALL, inside, List.of(1), false)));
  }

  /**
   * Puts a value at the start of each empty row. The results are the indices and the values in the
   * order of their rows, whether each row was empty, and where each old entry went.
   */
  List<Value> withRowsFilled(Builder b, Value filler) {
    Value count = Positions.narrowed(b, size(b, 0));
    Value rows = b.checked(Positions.narrowed(b, coordinates(b, 0)), count);
    Value empty = b.equal(ScatterOps.tally(b, rows, count), 0);
    Value added = positionsOf(b, empty);
    Value firstAxis = b.perAxis(rank(), 0, b.index(1), 0);
    SparseTensor fillers =
        new SparseTensor(
            b.cast(b.mul(b.expandDims(added, 1), firstAxis), DType.I64),
            b.broadcastTo(filler, b.shapeOf(added)),
            shape);
    Value order = Sorting.risingOrder(b, b.vector(rows, added));
    SparseTensor all = joined(b, List.of(this, fillers), shape).picked(b, order);
    Value moved = b.slice(Sorting.risingOrder(b, order), 0, b.index(0), b.extent(rows, 0));
    return List.of(all.indices, all.values, empty, b.cast(moved, DType.I64));
  }
}
