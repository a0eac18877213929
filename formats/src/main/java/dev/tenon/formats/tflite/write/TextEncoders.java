package dev.tenon.formats.tflite.write;

import dev.tenon.core.nn.Texts.Ngrams;
import dev.tenon.core.nn.Texts.SgnnProjection;
import dev.tenon.core.nn.Texts.Tokenize;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.tflite.schema.FlexWriter;
import dev.tenon.formats.tflite.schema.LiteModel;
import java.util.List;

/** Encoders of TF.Text's custom operators, with the option bytes that TFLiteConverter writes. */
final class TextEncoders {
  private TextEncoders() {}

  @Encodes
  static EncodedOperator tokenize(Tokenize op, List<TensorType> results) {
    return EncodedOperator.custom(Tokenize.NAME, LiteModel.Operator.NO_BYTES, op.operands());
  }

  @Encodes
  static EncodedOperator ngrams(Ngrams op, List<TensorType> results) {
    FlexWriter options =
        new FlexWriter()
            .integer("width", op.width())
            .string("string_separator", op.separator())
            .integer("axis", -1)
            .string("reduction_type", "STRING_JOIN");
    return EncodedOperator.custom(Ngrams.NAME, options.asMap(), op.operands());
  }

  @Encodes
  static EncodedOperator project(SgnnProjection op, List<TensorType> results) {
    FlexWriter options = new FlexWriter();
    options.vector(
        "hash_seed", true, () -> op.seeds().forEach(seed -> options.integer(null, seed)));
    return EncodedOperator.custom(
        SgnnProjection.NAME, options.integer("buckets", op.buckets()).asMap(), op.operands());
  }
}
