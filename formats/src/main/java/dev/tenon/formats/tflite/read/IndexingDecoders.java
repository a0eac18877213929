package dev.tenon.formats.tflite.read;

import static dev.tenon.formats.tflite.schema.Builtin.BATCH_TO_SPACE_ND;
import static dev.tenon.formats.tflite.schema.Builtin.BUCKETIZE;
import static dev.tenon.formats.tflite.schema.Builtin.DILATE;
import static dev.tenon.formats.tflite.schema.Builtin.DYNAMIC_UPDATE_SLICE;
import static dev.tenon.formats.tflite.schema.Builtin.GATHER_ND;
import static dev.tenon.formats.tflite.schema.Builtin.NON_MAX_SUPPRESSION_V4;
import static dev.tenon.formats.tflite.schema.Builtin.NON_MAX_SUPPRESSION_V5;
import static dev.tenon.formats.tflite.schema.Builtin.REVERSE_SEQUENCE;
import static dev.tenon.formats.tflite.schema.Builtin.REVERSE_V2;
import static dev.tenon.formats.tflite.schema.Builtin.SCATTER_ND;
import static dev.tenon.formats.tflite.schema.Builtin.SEGMENT_SUM;
import static dev.tenon.formats.tflite.schema.Builtin.SPACE_TO_BATCH_ND;
import static dev.tenon.formats.tflite.schema.Builtin.SPARSE_TO_DENSE;
import static dev.tenon.formats.tflite.schema.Builtin.TOPK_V2;
import static dev.tenon.formats.tflite.schema.Builtin.UNIQUE;
import static dev.tenon.formats.tflite.schema.Builtin.UNSORTED_SEGMENT_MAX;
import static dev.tenon.formats.tflite.schema.Builtin.UNSORTED_SEGMENT_MIN;
import static dev.tenon.formats.tflite.schema.Builtin.UNSORTED_SEGMENT_PROD;
import static dev.tenon.formats.tflite.schema.Builtin.UNSORTED_SEGMENT_SUM;
import static dev.tenon.formats.tflite.schema.Builtin.WHERE;

import dev.tenon.core.build.Builder;
import dev.tenon.core.compose.SegmentIds;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Indexing.GatherNd;
import dev.tenon.core.nn.Rearrangements.BatchToSpace;
import dev.tenon.core.nn.Rearrangements.Dilate;
import dev.tenon.core.nn.Rearrangements.Reverse;
import dev.tenon.core.nn.Rearrangements.ReverseSequence;
import dev.tenon.core.nn.Rearrangements.SpaceToBatch;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Scatters.Scatter;
import dev.tenon.core.nn.Scatters.ScatterNd;
import dev.tenon.core.nn.Scatters.Segment;
import dev.tenon.core.nn.Scatters.UpdateSlice;
import dev.tenon.core.nn.Searches.Bucketize;
import dev.tenon.core.nn.Searches.NonMaxSuppression;
import dev.tenon.core.nn.Searches.NonZero;
import dev.tenon.core.nn.Searches.TopK;
import dev.tenon.core.nn.Searches.Unique;
import dev.tenon.core.tensor.DType;
import dev.tenon.formats.tflite.schema.Buffers;
import dev.tenon.formats.tflite.schema.Options;
import java.util.List;

/** Decoders of the operators that pick, write or find elements. */
final class IndexingDecoders {
  private IndexingDecoders() {}

  @Decodes(GATHER_ND)
  static Value gatherNd(LiteNode node, Builder b) {
    return b.emit(new GatherNd(node.input(0), node.input(1)));
  }

  @Decodes(DYNAMIC_UPDATE_SLICE)
  static Value updateSlice(LiteNode node, Builder b) {
    return node.join(b, new UpdateSlice(node.input(0), node.input(1), node.input(2)));
  }

  @Decodes(SCATTER_ND)
  static Value scatterNd(LiteNode node, Builder b) {
    return b.emit(new ScatterNd(node.input(0), LiteNode.stored(b, node.input(1)), node.input(2)));
  }

  /** Indices of rank 0 or 1 are positions in a vector. */
  @Decodes(SPARSE_TO_DENSE)
  static Value sparseToDense(LiteNode node, Builder b) {
    Value indices = node.input(0).rank() < 2 ? b.reshape(node.input(0), -1, 1) : node.input(0);
    Value values = b.broadcastTo(LiteNode.stored(b, node.input(2)), b.extents(indices, List.of(0)));
    Value background = b.broadcastTo(LiteNode.stored(b, node.scalar(b, 3)), node.input(1));
    return b.emit(new Scatter(Scatter.Kind.REPLACE, background, indices, values));
  }

  @Decodes(SEGMENT_SUM)
  static Value sortedSegments(LiteNode node, Builder b) {
    Value ids = node.input(1);
    SegmentIds.requireSorted(b, ids);
    Value last = b.reduce(Reduce.Kind.MAX, b.vector(b.like(ids, -1), ids), List.of(0), false);
    return b.emit(new Segment(Segment.Kind.SUM, node.input(0), ids, b.add(last, 1)));
  }

  @Decodes({
    UNSORTED_SEGMENT_SUM,
    UNSORTED_SEGMENT_PROD,
    UNSORTED_SEGMENT_MAX,
    UNSORTED_SEGMENT_MIN
  })
  static Value segments(LiteNode node, Builder b) {
    Segment.Kind kind = Segment.Kind.valueOf(node.builtin().name().replaceFirst(".*_", ""));
    return b.emit(new Segment(kind, node.input(0), node.input(1), node.scalar(b, 2)));
  }

  @Decodes(TOPK_V2)
  static List<Value> topK(LiteNode node, Builder b) {
    List<Value> found =
        node.emitOnStored(b, new TopK(node.input(0), b.cast(node.scalar(b, 1), DType.I32)));
    return List.of(found.getFirst(), b.cast(found.getLast(), node.result(1).dtype()));
  }

  @Decodes(UNIQUE)
  static List<Value> unique(LiteNode node, Builder b) {
    return b.emitAll(
        new Unique(
            LiteNode.stored(b, node.input(0)),
            Buffers.dtype(node.options().integer("idx_out_type"))));
  }

  @Decodes(WHERE)
  static Value nonZero(LiteNode node, Builder b) {
    return b.emit(new NonZero(LiteNode.stored(b, node.input(0))));
  }

  @Decodes(BUCKETIZE)
  static Value bucketize(LiteNode node, Builder b) {
    return b.emit(
        new Bucketize(
            node.input(0),
            node.options().numbers("boundaries").stream().map(Number::doubleValue).toList()));
  }

  @Decodes({NON_MAX_SUPPRESSION_V4, NON_MAX_SUPPRESSION_V5})
  static List<Value> nonMaxSuppression(LiteNode node, Builder b) {
    boolean soft = node.builtin() == NON_MAX_SUPPRESSION_V5;
    Value sigma = soft ? node.input(5) : b.like(node.input(0), 0);
    List<Value> found =
        b.emitAll(
            new NonMaxSuppression(
                node.input(0),
                node.input(1),
                node.input(2),
                node.input(3),
                node.input(4),
                sigma,
                true));
    return soft ? found : List.of(found.getFirst(), found.getLast());
  }

  @Decodes(REVERSE_V2)
  static Value reverse(LiteNode node, Builder b) {
    if (!node.input(1).isConstant())
      return node.along(
          b,
          1,
          node.input(0).rank(),
          (on, axis) -> on.emit(new Reverse(node.input(0), List.of(axis))));
    return b.emit(
        new Reverse(node.input(0), Check.sortedAxes(node.constants(1), node.input(0).rank())));
  }

  @Decodes(REVERSE_SEQUENCE)
  static Value reverseSequence(LiteNode node, Builder b) {
    Options o = node.options();
    return b.emit(
        new ReverseSequence(
            node.input(0), node.input(1), o.integer("seq_dim"), o.integer("batch_dim")));
  }

  @Decodes(DILATE)
  static Value dilate(LiteNode node, Builder b) {
    return node.join(b, new Dilate(node.input(0), node.scalar(b, 2), node.integers(1)));
  }

  @Decodes(SPACE_TO_BATCH_ND)
  static Value spaceToBatch(LiteNode node, Builder b) {
    return node.emit(b, new SpaceToBatch(node.input(0), node.input(2), node.integers(1)));
  }

  @Decodes(BATCH_TO_SPACE_ND)
  static Value batchToSpace(LiteNode node, Builder b) {
    return b.emit(new BatchToSpace(node.input(0), node.input(2), node.integers(1)));
  }
}
