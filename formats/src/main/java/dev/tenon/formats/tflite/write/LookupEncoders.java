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
  static Encoding embedding(DequantizeRows op, List<TensorType> unused) {
    Encoding.require(
        op.ids().rank() == 1 && op.table().rank() >= 2, "EMBEDDING_LOOKUP but of a vector of ids");
    Quantization q = op.table().type().quantization();
    Encoding.require(
        q != null && (q.axis() <= 0 || q.blockSize() > 0),
        "EMBEDDING_LOOKUP with scales that vary within a row");
    return Encoding.of(Builtin.EMBEDDING_LOOKUP, op.ids(), op.table())
        .versionIf(q != null && q.axis() == 0, 4);
  }

  @Encodes
  static Encoding skipGrams(SkipGrams op, List<TensorType> unused) {
    return Encoding.of(Builtin.SKIP_GRAM, op.text())
        .with("ngram_size", op.size())
        .with("max_skip_size", op.skip())
        .with("include_all_ngrams", op.shorter());
  }

  @Encodes
  static Encoding hashProjection(HashProjection op, List<TensorType> unused) {
    return Encoding.of(Builtin.LSH_PROJECTION, op.operands()).with("type", op.packed() ? 1 : 2);
  }
}
