package dev.tenon.formats.tflite.write;

import dev.tenon.core.hlo.HloEffects.RngBitGenerator;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.tflite.schema.Builtin;
import java.util.List;

/**
 * Encoders of the schema's StableHLO operators. The stock runtime has kernels for a few more, but
 * all that those accept is also a plain builtin, which delegates know too.
 */
final class HloEncoders {
  private HloEncoders() {}

  @Encodes
  static EncodedOperator randomBits(RngBitGenerator op, List<TensorType> results) {
    EncodedOperator.require(
        op.state().dtype() == DType.U64
            && op.type().isInteger()
            && op.type().bits() >= Integer.SIZE,
        "random bits of " + op.type() + " from " + op.state());
    return EncodedOperator.of(Builtin.STABLEHLO_RNG_BIT_GENERATOR, op.state())
        .with("algorithm", op.algorithm() == RngBitGenerator.Kind.THREE_FRY ? 2 : 1);
  }
}
