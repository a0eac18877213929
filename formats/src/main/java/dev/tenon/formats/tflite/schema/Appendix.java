package dev.tenon.formats.tflite.schema;

import dev.tenon.core.tensor.Tensor;
import java.util.List;
import java.util.Map;

/**
 * What a .tflite holds that Tenon does not interpret, and that a rewrite must not lose.
 *
 * @param bytecode the compiled code of each DISPATCH_OP, by the operator's options
 * @param unnamedMetadata the buffers of the schema's older list of metadata
 * @param trailer the bytes that follow everything else but the archive
 * @param unwritable a phrase for each part that Tenon would not know how to write again
 */
public record Appendix(
    Map<Tensor, Bytecode> bytecode,
    List<Tensor> unnamedMetadata,
    Tensor trailer,
    List<String> unwritable) {
  public static final Appendix NONE =
      new Appendix(Map.of(), List.of(), LiteModel.Operator.NO_BYTES, List.of());
}
