package dev.tenon.driver.quantize;

import dev.tenon.compiler.quantize.Precision;
import dev.tenon.compiler.quantize.Recipe;
import dev.tenon.compiler.quantize.Target;
import dev.tenon.core.ir.Program;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.driver.OperatorCase;
import dev.tenon.formats.tflite.write.LiteTarget;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import java.util.stream.Stream;

/** A float model in one mode of quantization, which each target gives other operators. */
public record QuantizedCase(
    String text, Function<LiteTarget, Program> program, List<Tensor> inputs) {

  public static List<QuantizedCase> of(OperatorCase source) {
    Specimen specimen = new Specimen(source.program(), List.of(source.inputs()));
    boolean weighted =
        source.text().matches("(?s).*nn\\.(\\w*conv|fully_connected|matmul|gather) .*");
    return modes(source.text(), specimen, weighted);
  }

  public static List<QuantizedCase> networks() {
    return Stream.of(Networks.values())
        .flatMap(network -> modes(network.name(), network.specimen(), true).stream())
        .toList();
  }

  private static List<QuantizedCase> modes(String text, Specimen specimen, boolean weighted) {
    List<QuantizedCase> cases = new ArrayList<>();
    for (Precision precision : Precision.values()) {
      if (!weighted && !precision.isInteger()) continue;
      for (boolean perTensor : weighted ? List.of(false, true) : List.of(false)) {
        Recipe recipe = Recipe.uniform(new Recipe.Choice(precision, perTensor));
        cases.add(
            new QuantizedCase(
                precision + (perTensor ? " per tensor " : " ") + text,
                lite ->
                    specimen
                        .quantize(recipe, new Target(Target.LITERT, lite::legalize, lite::runs))
                        .program(),
                specimen.calls().getFirst()));
      }
    }
    return cases;
  }
}
