package dev.tenon.cli;

import dev.tenon.core.tensor.Tensor;
import dev.tenon.driver.inspect.Difference;
import dev.tenon.driver.inspect.Difference.Gap;
import dev.tenon.driver.json.JsonText;
import dev.tenon.driver.model.UserFiles;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "diff",
    description = "Runs two models on the same inputs, and shows where they part.",
    footer = {
      "  tenon diff saved_model model.tflite",
      "  tenon diff float.tflite int8.tflite --input in.npz --json"
    })
@SuppressWarnings("NullAway.Init") // Picocli sets the fields.
final class DiffCommand extends ModelCommand {
  @Parameters(index = "1", paramLabel = "OTHER", description = "The model to compare it with.")
  Path other;

  @Option(
      names = "--input",
      paramLabel = "IN.npz",
      description = "The first model's inputs by name. Default: seeded random ones.")
  @Nullable Path input;

  @Option(names = "--json", description = "Prints JSON.")
  boolean json;

  @Override
  public void run() {
    Map<String, Tensor> data = input == null ? Map.of() : UserFiles.readNpz(input);
    Difference difference = Difference.of(single(data), other, data);
    if (json) {
      Map<String, Object> object = new LinkedHashMap<>();
      object.put("outputs", toJson(difference.outputs()));
      object.put("layers", toJson(difference.layers()));
      difference.parting().ifPresent(gap -> object.put("first_difference", gap.name()));
      printJson(object);
      return;
    }
    table("layer", difference.layers());
    table("output", difference.outputs());
    line(
        "%s",
        difference
            .parting()
            .map(gap -> "the models part at " + gap.name())
            .orElseGet(() -> withoutParting(difference)));
  }

  private static String withoutParting(Difference difference) {
    if (difference.outputs().stream().allMatch(gap -> gap.relative() <= Difference.NOISE))
      return "the models agree";
    return difference.layers().isEmpty()
        ? "the models differ, and have no layer names in common"
        : "the models part after the last layer that they have in common";
  }

  private void table(String kind, List<Gap> gaps) {
    if (gaps.isEmpty()) return;
    out().printf(Locale.ROOT, "%10s  %10s  %s%n", "largest", "relative", kind);
    gaps.forEach(gap -> line("%10.3g  %10.3g  %s", gap.largest(), gap.relative(), gap.name()));
  }

  private static List<Map<String, Object>> toJson(List<Gap> gaps) {
    return gaps.stream()
        .<Map<String, Object>>map(
            gap ->
                new TreeMap<>(
                    Map.of(
                        "name",
                        gap.name(),
                        "max_error",
                        JsonText.finite(gap.largest()),
                        "relative_error",
                        JsonText.finite(gap.relative()))))
        .toList();
  }
}
