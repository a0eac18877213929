package dev.tenon.formats.tflite.write;

import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.Indexing.Gather;
import dev.tenon.core.nn.Indexing.GatherNd;
import dev.tenon.core.nn.Scatters.ScatterNd;
import dev.tenon.core.nn.Scatters.Segment;
import dev.tenon.core.nn.Scatters.UpdateSlice;
import dev.tenon.core.nn.Searches.Bucketize;
import dev.tenon.core.nn.Searches.NonMaxSuppression;
import dev.tenon.core.nn.Searches.NonZero;
import dev.tenon.core.nn.Searches.TopK;
import dev.tenon.core.nn.Searches.Unique;
import dev.tenon.core.nn.Shapes.ShapeOf;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.tflite.schema.Buffers;
import dev.tenon.formats.tflite.schema.Builtin;
import java.util.List;

/** Encoders of the ops that pick, write or find elements. */
final class IndexingEncoders {
  private IndexingEncoders() {}

  @Encodes
  static EncodedOperator gatherNd(GatherNd op, List<TensorType> unused) {
    return EncodedOperator.of(Builtin.GATHER_ND, op.operands());
  }

  @Encodes
  static EncodedOperator updateSlice(UpdateSlice op, List<TensorType> unused) {
    return EncodedOperator.of(Builtin.DYNAMIC_UPDATE_SLICE, op.operands());
  }

  @Encodes
  static EncodedOperator scatterNd(ScatterNd op, List<TensorType> unused) {
    return EncodedOperator.of(Builtin.SCATTER_ND, op.operands());
  }

  @Encodes
  static EncodedOperator segment(Segment op, List<TensorType> unused) {
    return EncodedOperator.of(Builtin.valueOf("UNSORTED_SEGMENT_" + op.kind()), op.operands());
  }

  @Encodes
  static EncodedOperator topK(TopK op, List<TensorType> unused) {
    EncodedOperator.require(isSafe(op), "TOPK_V2 for a k that may be 0");
    return EncodedOperator.of(Builtin.TOPK_V2, op.operands());
  }

  /** The runtime crashes if it is to take no element of a row that has some. */
  static boolean isSafe(TopK op) {
    Value k = op.k();
    Value least =
        k.producer() instanceof Binary(var kind, var _, var bound) && kind == Binary.Kind.MAXIMUM
            ? bound
            : k;
    return (least.isConstant() && least.tensor().getLong(0) > 0)
        || k.contents().getFirst().surelyEquals(op.input().dim(-1))
        || (k.producer() instanceof Gather(var shape, var axis, var _, var _)
            && shape.producer() instanceof ShapeOf(var x, var _)
            && x == op.input()
            && axis.isAll(x.rank() - 1));
  }

  @Encodes
  static EncodedOperator unique(Unique op, List<TensorType> unused) {
    return EncodedOperator.of(Builtin.UNIQUE, op.input())
        .with("idx_out_type", Buffers.code(op.indexType()));
  }

  @Encodes
  static EncodedOperator nonZero(NonZero op, List<TensorType> unused) {
    return EncodedOperator.of(Builtin.WHERE, op.input());
  }

  @Encodes
  static EncodedOperator bucketize(Bucketize op, List<TensorType> unused) {
    return EncodedOperator.of(Builtin.BUCKETIZE, op.input()).with("boundaries", op.boundaries());
  }

  @Encodes
  static EncodedOperator nonMaxSuppression(NonMaxSuppression op, List<TensorType> unused) {
    EncodedOperator.require(
        op.loose(), "NON_MAX_SUPPRESSION_V5 that is exact for ties and empty boxes");
    return EncodedOperator.of(Builtin.NON_MAX_SUPPRESSION_V5, op.operands());
  }
}
