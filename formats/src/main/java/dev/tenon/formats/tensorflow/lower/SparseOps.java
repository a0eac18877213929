package dev.tenon.formats.tensorflow.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.compose.Positions;
import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Reductions.Cumulative;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.formats.tensorflow.graph.Lowers;
import dev.tenon.formats.tensorflow.graph.TfNode;
import java.util.ArrayList;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;

/** Ops that rearrange the entries of sparse tensors. */
final class SparseOps {
  private SparseOps() {}

  @Lowers(
      value = "SparseReorder",
      outputs = {"output_indices", "output_values"})
  static List<Value> reorder(TfNode node, Builder b) {
    return SparseTensor.of(node, 0, b).sorted(b).parts().subList(0, 2);
  }

  @Lowers(
      value = "SparseReshape",
      outputs = {"output_indices", "output_shape"})
  static List<Value> reshape(TfNode node, Builder b) {
    Value from = b.reshape(node.input(1), SparseTensor.rank(node.input(0), node.input(1)));
    Value asked = node.input(2);
    Value one = b.like(asked, 1);
    UnaryOperator<Value> product = sizes -> b.reduce(Reduce.Kind.PROD, sizes, List.of(0), false);
    Value open = b.equal(asked, -1);
    Value rest =
        b.floorDiv(product.apply(from), b.max(product.apply(b.select(open, one, asked)), one));
    Value to = b.select(open, rest, asked);
    Value opened = b.reduce(Reduce.Kind.SUM, b.cast(open, DType.I32), List.of(0), false);
    b.require(
        b.and(
            b.and(b.less(opened, 2), b.less(b.neg(one), to)),
            b.equal(product.apply(from), product.apply(to))),
        "a sparse tensor of the shape {0} cannot be reshaped to {1}",
        from,
        asked);
    Value places =
        b.reduce(Reduce.Kind.SUM, b.mul(node.input(0), strides(b, from)), List.of(1), true);
    return List.of(b.floorMod(b.floorDiv(places, b.max(strides(b, to), one)), b.max(to, one)), to);
  }

  private static Value strides(Builder b, Value shape) {
    return b.emit(new Cumulative(Cumulative.Kind.PROD, shape, 0, true, true));
  }

  @Lowers(
      value = "SparseConcat",
      outputs = {"output_indices", "output_values", "output_shape"})
  static List<Value> concat(TfNode node, Builder b) {
    int count = node.inputs().size() / 3;
    List<SparseTensor> parts = new ArrayList<>();
    Value first =
        SparseTensor.of(node.input(0), node.input(count), node.input(2 * count), b).shape();
    int rank = SparseTensor.rank(node.input(0), first);
    Value along = along(b, rank, node.integer("concat_dim"));
    Value offset = b.zeros(DType.I64, Shape.of(rank));
    for (int i = 0; i < count; i++) {
      SparseTensor part =
          SparseTensor.of(node.input(i), node.input(count + i), node.input(2 * count + i), b);
      if (i > 0) {
        b.require(
            b.equal(b.select(along, first, part.shape()), first),
            "sparse tensors of the shapes {0} and {1} cannot be joined",
            first,
            part.shape());
      }
      parts.add(new SparseTensor(b.add(part.indices(), offset), part.values(), part.shape()));
      offset = b.select(along, b.add(offset, part.shape()), offset);
    }
    return SparseTensor.joined(b, parts, b.select(along, offset, first)).sorted(b).parts();
  }

  /** For each axis, whether it is the given one. */
  private static Value along(Builder b, int rank, long axis) {
    return b.equal(b.iota(b.index(rank)), Check.axis(axis, rank));
  }

  @Lowers(
      value = "SparseSlice",
      outputs = {"output_indices", "output_values", "output_shape"})
  static List<Value> slice(TfNode node, Builder b) {
    SparseTensor x = SparseTensor.of(node, 0, b);
    return x.slice(b, b.reshape(node.input(3), x.rank()), b.reshape(node.input(4), x.rank()))
        .parts();
  }

  /** Where the axis does not divide evenly, the first pieces are longer by one. */
  @Lowers(
      value = "SparseSplit",
      outputs = {"output_indices*num_split", "output_values*num_split", "output_shape*num_split"},
      limits = "The axis must be constant")
  static List<Value> split(TfNode node, Builder b) {
    SparseTensor x = SparseTensor.of(node, 1, b);
    int axis = Check.axis(node.constant(0), x.rank());
    int count = node.integer("num_split");
    Check.that(count > 0, "a tensor cannot be split into %d pieces", count);
    Limit.REPEATED_PARTS.check(count, "a split");
    Value length = x.size(b, axis);
    b.require(
        b.less(b.like(length, count - 1), length),
        "an axis of {0} is too short for " + count + " pieces",
        length);
    Value along = along(b, x.rank(), axis);
    Value least = b.floorDiv(length, b.like(length, count));
    Value longer = b.sub(length, b.mul(least, count));
    List<SparseTensor> pieces = new ArrayList<>();
    Value start = b.zeros(DType.I64, Shape.of(x.rank()));
    for (int i = 0; i < count; i++) {
      Value size = b.add(least, b.cast(b.less(b.like(longer, i), longer), DType.I64));
      pieces.add(x.slice(b, start, b.select(along, size, x.shape())));
      start = b.select(along, b.add(start, size), start);
    }
    return IntStream.range(0, 3)
        .boxed()
        .flatMap(i -> pieces.stream().map(piece -> piece.parts().get(i)))
        .toList();
  }

  @Lowers(
      value = "SparseFillEmptyRows",
      outputs = {"output_indices", "output_values", "empty_row_indicator", "reverse_index_map"})
  static List<Value> fillEmptyRows(TfNode node, Builder b) {
    return SparseTensor.of(node, 0, b).withRowsFilled(b, node.input(3));
  }

  /** The entries that no old one went to hold the default value. */
  @Lowers(
      value = {"SparseFillEmptyRowsGrad", "RaggedFillEmptyRowsGrad"},
      outputs = {"d_values", "d_default_value"})
  static List<Value> fillEmptyRowsGradient(TfNode node, Builder b) {
    Value g = node.input(1);
    Value moved = Positions.narrowed(b, node.input(0));
    Value added = b.equal(ScatterOps.tally(b, moved, b.extent(g, 0)), 0);
    return List.of(
        b.gather(g, moved, 0),
        b.reduce(Reduce.Kind.SUM, b.select(added, g, b.like(g, 0)), List.of(0), false));
  }
}
