package dev.tenon.compiler.quantize.calibrate;

import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Value;
import java.nio.charset.StandardCharsets;
import java.util.zip.CRC32;
import org.jspecify.annotations.Nullable;

/**
 * Checksums of the model that statistics were gathered on. Equal ones prove that a model is the
 * same. Another release may read or optimize it differently, so unequal ones prove little.
 *
 * @param optimized of the labels, ops and weights that the statistics' keys refer to
 * @param source absent in a file of version 1
 */
public record Fingerprints(long optimized, @Nullable Source source) {
  /** Of the model as it was read: its ops with their attributes, and its constants. */
  public record Source(long structure, long constants) {
    public static Source of(Program source) {
      CRC32 structure = new CRC32();
      CRC32 constants = new CRC32();
      for (Block body : source.bodies()) {
        body.walk(
            operation -> {
              String op =
                  operation.op().mnemonic()
                      + OpSchema.attributes(operation.op())
                      + operation.resultTypes();
              structure.update(op.getBytes(StandardCharsets.UTF_8));
              for (Value operand : operation.operands()) {
                if (operand.isConstant() && operand.dtype().isReal())
                  operand
                      .tensor()
                      .addTo(operand.type().expressed().isFloat() ? constants : structure);
              }
            });
      }
      return new Source(structure.getValue(), constants.getValue());
    }
  }
}
