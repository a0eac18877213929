package dev.tenon.driver.convert;

import dev.tenon.compiler.InputScaling;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.tensor.DType;
import java.util.List;
import java.util.stream.IntStream;

/**
 * The mean and the deviation that TensorFlow 1's converter takes for each input, so that a stored
 * integer {@code q} stands for {@code (q - mean) / deviation}.
 */
public record ScaledInputs(DType storage, List<Double> means, List<Double> deviations) {
  /**
   * Gives the only signature these inputs.
   *
   * @param integer whether the model will compute in integers; otherwise it decodes them at once
   */
  public Program apply(Program program, boolean integer) {
    Signature signature = program.signatures().getFirst();
    List<InputScaling> scalings =
        IntStream.range(0, means.size())
            .mapToObj(i -> new InputScaling(storage, means.get(i), deviations.get(i)))
            .toList();
    return new Program(
        List.of(
            integer
                ? InputScaling.annotate(signature, scalings)
                : InputScaling.decode(signature, scalings)),
        program.globals());
  }
}
