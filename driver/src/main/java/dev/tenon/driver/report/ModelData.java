package dev.tenon.driver.report;

import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.driver.inspect.Cost;
import dev.tenon.driver.inspect.Summary;
import dev.tenon.driver.report.Diagram.Node;
import dev.tenon.driver.report.Diagram.Role;
import dev.tenon.formats.ModelFile;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.LongStream;

/** What the report's script is told of a model. */
final class ModelData {

  private ModelData() {}

  /** Reports are passed around, so they do not tell where a file lay. */
  static String title(Path model) {
    return String.valueOf(model.toAbsolutePath().normalize().getFileName());
  }

  static Map<String, Object> of(Path model, ModelFile file, Summary summary, Diagram diagram) {
    return new Fields()
        .text("title", title(model))
        .put("subtitle", file.format().title())
        .put(
            "bytes",
            !file.format().companions(file.path()).isEmpty()
                ? null
                : (Object) file.path().toFile().length())
        .put("constantBytes", summary.constantBytes())
        .put("parameters", Fields.pairs(summary.parameters()))
        .put("operators", Fields.pairs(operators(file, summary, diagram)))
        .put("problem", summary.problem())
        .put("facts", Fields.pairs(facts(file, summary)))
        .put("signatures", summary.signatures().stream().map(ModelData::signature).toList())
        .put(
            "graphs",
            diagram.graphs().stream()
                .map(
                    graph ->
                        new Fields()
                            .text("name", graph.name())
                            .put("nodes", graph.nodes().stream().map(ModelData::node).toList())
                            .done())
                .toList())
        .done();
  }

  /**
   * As the graph names them, where there is one. A .tflite also counts those that widen weights.
   */
  private static Map<String, Integer> operators(ModelFile file, Summary summary, Diagram diagram) {
    Map<String, Integer> drawn = new TreeMap<>();
    diagram.graphs().stream()
        .flatMap(graph -> graph.nodes().stream())
        .filter(node -> node.role() == Role.OPERATOR)
        .forEach(node -> drawn.merge(node.op(), 1, Integer::sum));
    boolean stored = file.isLite() && summary.operators().keySet().containsAll(drawn.keySet());
    return stored || drawn.isEmpty() ? summary.operators() : drawn;
  }

  private static Map<String, String> facts(ModelFile file, Summary summary) {
    Map<String, String> facts = new LinkedHashMap<>();
    facts.put("Format", file.format().title());
    Summary.Container container = summary.container();
    if (container == null) {
      facts.put("Operators", "Tenon's own, which it reads the model as");
      return facts;
    }
    facts.put(
        "Least runtime",
        container.leastRuntime()
            + (container.forcedBy().isEmpty() ? "" : ", for " + container.forcedBy()));
    facts.put("Description", file.lite().description());
    facts.put("Metadata", String.join(", ", container.metadata().keySet()));
    facts.put("Associated files", String.join(", ", container.files()));
    return facts;
  }

  private static Map<String, Object> signature(Summary.EntryPoint entry) {
    Fields fields =
        new Fields()
            .text("name", entry.name())
            .put("inputs", entry.inputs().stream().map(ModelData::port).toList())
            .put("outputs", entry.outputs().stream().map(ModelData::port).toList())
            .put("open", entry.inputs().stream().anyMatch(port -> !port.type().shape().isStatic()));
    Cost cost = entry.cost();
    if (cost != null)
      fields
          .put("work", cost.multiplyAdds())
          .put("arithmetic", Fields.pairs(cost.arithmetic()))
          .put("peak", cost.peakBytes());
    return fields.done();
  }

  private static Map<String, Object> port(Summary.Port port) {
    return new Fields()
        .text("name", port.name())
        .put("type", spell(port.type()))
        .put("scale", scale(port.type()))
        .done();
  }

  private static Map<String, Object> node(Node node) {
    boolean quantized = node.results().stream().anyMatch(TensorType::isQuantized);
    return new Fields()
        .text("op", node.op())
        .text("name", node.name())
        .put("port", node.role() != Role.OPERATOR)
        .put(
            "inputs",
            node.inputs().stream()
                .map(
                    each ->
                        new Fields()
                            .put("type", spell(each.type()))
                            .put("source", each.source())
                            .done())
                .toList())
        .put("results", node.results().stream().map(ModelData::spell).toList())
        .put("scales", quantized ? node.results().stream().map(ModelData::scale).toList() : null)
        .put("work", node.multiplyAdds())
        .put(
            "constants",
            node.constants().stream()
                .map(
                    each ->
                        new Fields()
                            .put("type", spell(each.type()))
                            .put("bytes", each.bytes())
                            .put("values", each.values())
                            .put("widened", each.widened())
                            .done())
                .toList())
        .put("options", Fields.pairs(node.options()))
        .put("bodies", node.bodies())
        .done();
  }

  private static String spell(TensorType type) {
    return LongStream.of(type.shape().partialSizes())
        .mapToObj(size -> size < 0 ? "?" : Long.toString(size))
        .collect(Collectors.joining(",", type.dtype() + "[", "]"));
  }

  private static String scale(TensorType type) {
    Quantization q = type.quantization();
    if (q == null) return "";
    return q.axis() >= 0
        ? "scales along axis " + q.axis()
        : String.format(
            Locale.ROOT,
            "scale %.4g, zero point %d",
            q.scales().getFirst(),
            q.zeroPoints().getFirst());
  }
}
