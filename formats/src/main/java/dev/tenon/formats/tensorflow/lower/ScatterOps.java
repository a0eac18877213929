package dev.tenon.formats.tensorflow.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.compose.SegmentIds;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Indexing.GatherNd;
import dev.tenon.core.nn.Reductions.Cumulative;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Scatters.Scatter;
import dev.tenon.core.nn.Scatters.ScatterNd;
import dev.tenon.core.nn.Scatters.Segment;
import dev.tenon.core.nn.Searches.NonZero;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.formats.tensorflow.graph.Lowers;
import dev.tenon.formats.tensorflow.graph.TfNode;
import java.util.List;
import java.util.stream.IntStream;

/** Scatters, segment reductions and counts. */
final class ScatterOps {
  private ScatterOps() {}

  @Lowers("ScatterNd")
  static Value scatterNd(TfNode node, Builder b) {
    IndexingOps.requireStrictIndices(node);
    return b.emit(new ScatterNd(rowsOfCoordinates(b, node.input(0)), node.input(1), node.input(2)));
  }

  @Lowers(
      value = {
        "TensorScatterUpdate",
        "TensorScatterAdd",
        "TensorScatterSub",
        "TensorScatterMax",
        "TensorScatterMin"
      },
      limits = "As for `GatherNd`")
  static Value tensorScatter(TfNode node, Builder b) {
    IndexingOps.requireStrictIndices(node);
    Scatter.Kind kind =
        switch (node.op()) {
          case "TensorScatterUpdate" -> Scatter.Kind.REPLACE;
          case "TensorScatterAdd", "TensorScatterSub" -> Scatter.Kind.SUM;
          case "TensorScatterMax" -> Scatter.Kind.MAX;
          case "TensorScatterMin" -> Scatter.Kind.MIN;
          default -> throw node.misrouted();
        };
    Value updates = node.is("TensorScatterSub") ? b.neg(node.input(2)) : node.input(2);
    return b.emit(new Scatter(kind, node.input(0), rowsOfCoordinates(b, node.input(1)), updates));
  }

  /** TensorFlow reads a vector as one position along the first axis for each update. */
  private static Value rowsOfCoordinates(Builder b, Value indices) {
    return indices.rank() < 2 ? b.reshape(indices, -1, 1) : indices;
  }

  @Lowers("SparseToDense")
  static Value sparseToDense(TfNode node, Builder b) {
    Value indices = rowsOfCoordinates(b, node.input(0));
    Value values = b.broadcastTo(node.input(2), b.extents(indices, 0, 1));
    if (node.flag("validate_indices", true)) {
      Value strides = b.emit(new Cumulative(Cumulative.Kind.PROD, node.input(1), 0, true, true));
      Value places = b.reduce(Reduce.Kind.SUM, b.mul(indices, strides), List.of(1), false);
      Value before =
          b.slice(b.vector(b.like(places, -1), places), 0, b.index(0), b.extent(places, 0));
      b.require(
          b.less(before, places),
          "the indices {0} are negative, repeated or out of order",
          indices);
    }
    return b.emit(
        new Scatter(
            Scatter.Kind.REPLACE, b.broadcastTo(node.input(3), node.input(1)), indices, values));
  }

  @Lowers({
    "UnsortedSegmentSum",
    "UnsortedSegmentProd",
    "UnsortedSegmentMax",
    "UnsortedSegmentMin",
    "SegmentSumV2",
    "SegmentProdV2",
    "SegmentMaxV2",
    "SegmentMinV2"
  })
  static Value unsortedSegment(TfNode node, Builder b) {
    if (node.is("SegmentSumV2", "SegmentProdV2", "SegmentMaxV2", "SegmentMinV2"))
      SegmentIds.requireSorted(b, node.input(1));
    return b.emit(new Segment(kind(node), node.input(0), node.input(1), b.reshape(node.input(2))));
  }

  @Lowers({"SegmentSum", "SegmentProd", "SegmentMax", "SegmentMin", "SegmentMean"})
  static Value sortedSegment(TfNode node, Builder b) {
    return segments(node, b, node.input(0), node.input(1), countOf(b, node.input(1)));
  }

  /** Embedding bags: rows are picked, then combined by segment. */
  @Lowers({
    "SparseSegmentSum",
    "SparseSegmentMean",
    "SparseSegmentSqrtN",
    "SparseSegmentSumWithNumSegments",
    "SparseSegmentMeanWithNumSegments",
    "SparseSegmentSqrtNWithNumSegments"
  })
  static Value sparseSegment(TfNode node, Builder b) {
    Value count =
        node.is(
                "SparseSegmentSumWithNumSegments",
                "SparseSegmentMeanWithNumSegments",
                "SparseSegmentSqrtNWithNumSegments")
            ? node.input(3)
            : countOf(b, node.input(2));
    return segments(node, b, b.gather(node.input(0), node.input(1), 0), node.input(2), count);
  }

  private static Value countOf(Builder b, Value ids) {
    Check.rank(ids, 1);
    return b.add(
        b.reduce(Reduce.Kind.MAX, b.vector(b.index(-1), b.cast(ids, DType.I32)), List.of(0), false),
        1);
  }

  /** Here an empty segment's maximum, minimum and mean are 0. */
  private static Value segments(TfNode node, Builder b, Value x, Value ids, Value count) {
    SegmentIds.requireSorted(b, ids);
    Segment.Kind kind = kind(node);
    Value combined = b.emit(new Segment(kind, x, ids, count));
    Value sizes = b.along(0, x.rank(), tally(b, ids, count));
    Value divisor = b.cast(b.max(sizes, b.index(1)), x.dtype());
    if (node.is("SegmentMean", "SparseSegmentMean", "SparseSegmentMeanWithNumSegments"))
      return b.div(combined, divisor);
    if (node.is("SparseSegmentSqrtN", "SparseSegmentSqrtNWithNumSegments"))
      return b.div(combined, b.sqrt(divisor));
    return kind == Segment.Kind.MAX || kind == Segment.Kind.MIN
        ? b.select(b.equal(sizes, 0), b.like(x, 0), combined)
        : combined;
  }

  /** The means and the sparse forms all begin with a sum. */
  private static Segment.Kind kind(TfNode node) {
    return switch (node.op()) {
      case "SegmentProd", "SegmentProdV2", "UnsortedSegmentProd" -> Segment.Kind.PROD;
      case "SegmentMax", "SegmentMaxV2", "UnsortedSegmentMax" -> Segment.Kind.MAX;
      case "SegmentMin", "SegmentMinV2", "UnsortedSegmentMin" -> Segment.Kind.MIN;
      default -> Segment.Kind.SUM;
    };
  }

  /** How often each id occurs, as i32. */
  static Value tally(Builder b, Value ids, Value count) {
    return b.emit(
        new Segment(Segment.Kind.SUM, b.broadcastTo(b.index(1), b.shapeOf(ids)), ids, count));
  }

  @Lowers("DynamicPartition")
  static List<Value> partition(TfNode node, Builder b) {
    int count = node.integer("num_partitions");
    Value ids = node.input(1);
    b.require(
        b.within(ids, b.like(ids, 0), b.like(ids, count - 1)),
        "a partition of {0} is outside 0 to " + (count - 1),
        ids);
    return IntStream.range(0, count)
        .mapToObj(
            i ->
                b.emit(new GatherNd(node.input(0), b.emit(new NonZero(b.equal(node.input(1), i))))))
        .toList();
  }

  @Lowers({"DynamicStitch", "ParallelDynamicStitch"})
  static Value stitch(TfNode node, Builder b) {
    int parts = node.inputs().size() / 2;
    Value places = b.concat(node.inputs().subList(0, parts).stream().map(b::flatten).toList(), 0);
    Value slices =
        b.concat(
            IntStream.range(0, parts)
                .mapToObj(
                    i -> {
                      Value data = node.input(parts + i);
                      return b.reshapeTo(
                          data,
                          b.extent(b.flatten(node.input(i)), 0),
                          b.extents(data, node.input(i).rank(), data.rank()));
                    })
                .toList(),
            0);
    Value zeros =
        b.broadcastTo(
            b.zeros(slices.dtype(), Shape.SCALAR),
            b.vector(countOf(b, places), b.extents(slices, 1, slices.rank())));
    return b.emit(new Scatter(Scatter.Kind.REPLACE, zeros, b.expandDims(places, 1), slices));
  }
}
