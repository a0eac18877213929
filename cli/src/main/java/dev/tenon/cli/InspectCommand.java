package dev.tenon.cli;

import static java.util.stream.Collectors.joining;

import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.driver.inspect.Cost;
import dev.tenon.driver.inspect.Summary;
import dev.tenon.driver.report.HtmlReport;
import dev.tenon.driver.report.TpuReport;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
    name = "inspect",
    description = "Shows a model's signatures, operators and sizes.",
    footer = {
      "  tenon inspect saved_model",
      "  tenon inspect model.tflite --layers --json",
      "  tenon inspect model.tflite --html model.html"
    })
final class InspectCommand extends ModelCommand {
  @Option(names = "--json", description = "Prints JSON.")
  boolean json;

  @Option(
      names = "--layers",
      description = "Also lists each layer, by the name that --outputs takes.")
  boolean layers;

  @Option(
      names = "--html",
      paramLabel = "FILE.html",
      description = "Also writes a page with the graph, and the size and work of each layer.")
  @Nullable Path page;

  @Override
  public void run() {
    if (page != null) HtmlReport.checkDestination(page);
    Summary summary = Summary.of(whole());
    if (page != null) new HtmlReport(whole(), summary).write(page, Flags::spell);
    if (summary.problem() != null)
      messages().note("there are no costs, since " + summary.problem());
    TpuReport tpus = new TpuReport(whole());
    if (json) {
      Map<String, Object> object = toJson(summary);
      if (!tpus.toJson().isEmpty()) object.put("tpu_clusters", tpus.toJson());
      printJson(object);
    } else {
      print(summary);
      print(tpus.lines());
    }
  }

  private void print(Summary summary) {
    Summary.Container container = summary.container();
    line("format: %s", summary.format());
    summary.signatures().forEach(this::print);
    line("operators: %d", summary.operators().values().stream().mapToInt(count -> count).sum());
    summary
        .operators()
        .forEach(
            (name, count) ->
                line(
                    "  %5d  %s%s",
                    count,
                    name,
                    container == null
                        ? ""
                        : container.versions().getOrDefault(name, new TreeSet<>()).stream()
                            .map(version -> " v" + version)
                            .collect(joining())));
    line("parameters: %s", total(summary.parameters()));
    line("constants: %,d bytes", summary.constantBytes());
    if (container == null) return;
    container.metadata().forEach((name, size) -> line("metadata: %s, %,d bytes", name, size));
    container.files().forEach(name -> line("associated file: %s", name));
    line(
        "least runtime: %s%s",
        container.leastRuntime(),
        container.forcedBy().isEmpty() ? "" : ", for " + container.forcedBy());
  }

  private void print(Summary.EntryPoint entry) {
    line("signature %s", entry.name());
    entry.inputs().forEach(port -> line("  input  %s: %s", port.name(), describe(port.type())));
    entry.outputs().forEach(port -> line("  output %s: %s", port.name(), describe(port.type())));
    Cost cost = entry.cost();
    if (cost == null) return;
    line("  multiply-adds: %s", total(cost.arithmetic()));
    line("  peak activations: %,d bytes", cost.peakBytes());
    if (!layers) return;
    line("  %14s  %-32s  %-28s  %s", "multiply-adds", "ops", "result", "name");
    for (Cost.Layer layer : cost.layers()) {
      String results =
          layer.results().stream()
              .map(type -> type.dtype().toString() + type.shape())
              .collect(joining(" "));
      line("  %,14d  %-32s  %-28s  %s", layer.multiplyAdds(), layer.ops(), results, layer.name());
    }
  }

  private static String describe(TensorType type) {
    Quantization q = type.quantization();
    if (q == null) return type.toString();
    return type.with(type.dtype())
        + (q.axis() < 0
            ? ", scale "
                + q.scales().getFirst().floatValue()
                + ", zero point "
                + q.zeroPoints().getFirst()
            : ", scales along axis " + q.axis());
  }

  private static String total(Map<?, Long> byKind) {
    String parts =
        byKind.entrySet().stream()
            .map(each -> String.format(Locale.ROOT, "%,d %s", each.getValue(), each.getKey()))
            .collect(joining(", "));
    if (byKind.isEmpty()) return "0";
    return byKind.size() == 1 ? parts : String.format(Locale.ROOT, "%,d (%s)", sum(byKind), parts);
  }

  private static long sum(Map<?, Long> byKind) {
    return byKind.values().stream().mapToLong(count -> count).sum();
  }

  private Map<String, Object> toJson(Summary summary) {
    Map<String, Object> signatures = new LinkedHashMap<>();
    summary.signatures().forEach(entry -> signatures.put(entry.name(), toJson(entry)));
    Map<String, Long> parameters = new LinkedHashMap<>();
    summary.parameters().forEach((type, count) -> parameters.put(type.toString(), count));
    Map<String, Object> object = new LinkedHashMap<>();
    object.put("format", summary.format());
    object.put("signatures", signatures);
    object.put("operators", summary.operators());
    object.put("parameters", sum(parameters));
    object.put("parameters_by_type", parameters);
    object.put("constant_bytes", summary.constantBytes());
    Summary.Container container = summary.container();
    if (container != null) {
      object.put("operator_versions", container.versions());
      object.put("metadata", container.metadata());
      object.put("associated_files", container.files());
      object.put("min_runtime_version", container.leastRuntime());
      object.put("min_runtime_reason", container.forcedBy());
    }
    return object;
  }

  private Map<String, Object> toJson(Summary.EntryPoint entry) {
    Map<String, Object> object = new LinkedHashMap<>();
    object.put(
        "inputs", entry.inputs().stream().map(port -> Json.of(port.name(), port.type())).toList());
    object.put(
        "outputs",
        entry.outputs().stream().map(port -> Json.of(port.name(), port.type())).toList());
    Cost cost = entry.cost();
    if (cost == null) return object;
    object.put("multiply_adds", cost.multiplyAdds());
    object.put("multiply_adds_by_type", cost.arithmetic());
    object.put("peak_activation_bytes", cost.peakBytes());
    if (layers) object.put("layers", cost.layers().stream().map(InspectCommand::toJson).toList());
    return object;
  }

  private static Map<String, Object> toJson(Cost.Layer layer) {
    Map<String, Object> object =
        layer.results().isEmpty()
            ? new LinkedHashMap<>(Map.of("name", layer.name()))
            : Json.of(layer.name(), layer.results().getFirst());
    object.put("ops", layer.ops().split(" ", -1));
    object.put("multiply_adds", layer.multiplyAdds());
    return object;
  }
}
