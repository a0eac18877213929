package dev.tenon.driver.quantize;

import static java.util.stream.Collectors.joining;

import dev.tenon.compiler.quantize.Precision;
import dev.tenon.compiler.quantize.search.Attribution.Cost;
import dev.tenon.compiler.quantize.search.Fidelity;
import dev.tenon.compiler.quantize.search.Measure;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;

/**
 * What quantizing cost.
 *
 * @param mix how many layers with weights have each precision
 * @param fidelity of the written file, if it was run
 * @param data what it was run on
 * @param costs the costliest layer first
 * @param recipe where the recipe was saved, if anywhere
 * @param remedy a better recipe, if one was asked for and found
 */
public record QuantizeReport(
    long bytes,
    long floatBytes,
    Map<Precision, Long> mix,
    Optional<Fidelity> fidelity,
    String data,
    List<Cost> costs,
    Optional<Path> recipe,
    Optional<Remedy> remedy) {
  private static final int MOST_LISTED = 5;

  public List<String> lines() {
    List<String> lines = new ArrayList<>();
    lines.add(
        format("size       %,d bytes; the float model's weights take %,d", bytes, floatBytes));
    if (!mix.isEmpty())
      lines.add(
          "layers     "
              + mix.entrySet().stream()
                  .map(each -> each.getValue() + " " + each.getKey())
                  .collect(joining(", ")));
    recipe.ifPresent(file -> lines.add("recipe     " + file));
    fidelity.ifPresent(
        measured -> {
          lines.add(
              format(
                  "error      %.3g of the %s of %s, on %s",
                  measured.error(), measured.ofIds() ? "values" : "RMS", measured.subject(), data));
          measured.measures().forEach((measure, value) -> lines.add(line(measure, value)));
        });
    if (!costs.isEmpty()) lines.add("costliest  output error  own rounding  precision     layer");
    for (Cost cost : costs.subList(0, Math.min(MOST_LISTED, costs.size()))) {
      String alone = format(cost.estimated() ? "~%.2g" : "%.3g", cost.alone());
      lines.add(
          format(
              "           %-12s  %-12.3g  %-12s  %s",
              alone, cost.noise(), RecipeFile.spell(cost.choice()), cost.layer().name()));
    }
    return lines;
  }

  private static String line(Measure measure, double value) {
    return switch (measure) {
      case TOP_1 -> format("top-1      %.1f%% agreement with the float model", 100 * value);
      case COSINE -> format("cosine     %.4f to the float model's vectors", value);
      case DIVERGENCE -> format("divergence %.3g nats from the float model's next token", value);
      case EQUAL -> format("equal      %.1f%% of the float model's ids", 100 * value);
    };
  }

  @SuppressWarnings("AnnotateFormatMethod") // The annotation would be a run-time dependency.
  private static String format(String format, Object... arguments) {
    return String.format(Locale.ROOT, format, arguments);
  }
}
