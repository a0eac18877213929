package dev.tenon.formats.tflite.write;

import dev.tenon.core.nn.Integers.DequantizeRows;
import dev.tenon.core.nn.Projections.HashProjection;
import dev.tenon.core.nn.Projections.SkipGrams;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.tflite.schema.Builtin;
import java.util.List;

/** Encoders of embeddings, and of what turns text into their keys. */
final class LookupEncoders {
  private LookupEncoders() {}

  @Encodes
  static EncodedOperator embedding(DequantizeRows op, List<TensorType> unused) {
    EncodedOperator.require(
        op.ids().rank() == 1 && op.table().rank() >= 2, "EMBEDDING_LOOKUP but of a vector of ids");
    Quantization q = op.table().type().quantization();
    EncodedOperator.require(
        q != null && (q.axis() <= 0 || q.blockSize() > 0),
        "EMBEDDING_LOOKUP with scales that vary within a row");
    return EncodedOperator.of(Builtin.EMBEDDING_LOOKUP, op.ids(), op.table())
        .versionIf(q != null && q.axis() == 0, 4);
  }

  @Encodes
  static EncodedOperator skipGrams(SkipGrams op, List<TensorType> unused) {
    return EncodedOperator.of(Builtin.SKIP_GRAM, op.text())
        .with("ngram_size", op.size())
        .with("max_skip_size", op.skip())
        .with("include_all_ngrams", op.shorter());
  }

  @Encodes
  static EncodedOperator hashProjection(HashProjection op, List<TensorType> unused) {
    return EncodedOperator.of(Builtin.LSH_PROJECTION, op.operands())
        .with("type", op.packed() ? 1 : 2);
  }
}
