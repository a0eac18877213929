package dev.tenon.driver.report;

import dev.tenon.compiler.Pass;
import dev.tenon.compiler.place.Placement;
import dev.tenon.compiler.quantize.search.Measure;
import dev.tenon.core.device.Hardware;
import dev.tenon.core.diagnostic.Diagnostic;
import dev.tenon.core.diagnostic.Location;
import dev.tenon.core.rewrite.Rewriter.Event;
import dev.tenon.driver.convert.Conversion;
import dev.tenon.driver.convert.ConvertOptions;
import dev.tenon.driver.quantize.QuantizeReport;
import dev.tenon.driver.quantize.Remedy;
import dev.tenon.driver.verify.Verdict;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** What the report's script is told of the work that Tenon did on a model. */
final class WorkData {
  private WorkData() {}

  static Map<String, Object> of(ConvertOptions options, Conversion.Report report) {
    boolean seeksRemedy = options.quantize() != null && options.quantize().seeksRemedy();
    Map<String, String> descriptions = new HashMap<>();
    for (Pass pass : options.pipeline().passes())
      pass.rules().forEach(rule -> descriptions.put(rule.name(), rule.summary()));
    Verdict verdict = report.verdict();
    return new Fields()
        .put(
            "verdict",
            new Fields()
                .put("status", verdict.status().name())
                .put("detail", verdict.detail())
                .done())
        .put("warnings", report.diagnostics().stream().map(WorkData::warning).toList())
        .put(
            "quantization",
            report.quantization().map(each -> quantization(each, seeksRemedy)).orElse(null))
        .put(
            "rewrites",
            new Fields()
                .put(
                    "fired",
                    grouped(
                        report.events().stream().filter(event -> event.skipped() == null),
                        event -> descriptions.getOrDefault(event.rule(), "")))
                .put(
                    "skipped",
                    grouped(
                        report.events().stream()
                            .filter(event -> event.skipped() != null)
                            .distinct(),
                        event -> String.valueOf(event.skipped())))
                .done())
        .done();
  }

  static Map<String, Object> of(Placement placement) {
    return new Fields()
        .put("devices", placement.devices().stream().map(Hardware::name).toList())
        .put(
            "estimated",
            placement.devices().stream()
                .filter(each -> !each.measured())
                .map(Hardware::name)
                .toList())
        .put("cost", placement.cost())
        .put(
            "partitions",
            placement.partitions().stream()
                .map(
                    each ->
                        new Fields()
                            .put("device", each.device())
                            .text("reason", each.reason())
                            .put("cost", each.cost())
                            .put("transfer", each.transfer())
                            .put(
                                "names",
                                each.operators().stream()
                                    .map(operator -> operator.operation().location().tensorName())
                                    .toList())
                            .done())
                .toList())
        .done();
  }

  /** Neighbours that are on one device for one reason count as a partition. */
  static Map<String, Object> of(Diagram diagram, String device, List<Diagnostic> leftovers) {
    Map<String, String> objections = new HashMap<>();
    leftovers.forEach(
        each -> each.locations().forEach(at -> objections.put(at.tensorName(), each.message())));
    List<Map<String, Object>> partitions = new ArrayList<>();
    for (Diagram.Graph graph : diagram.graphs()) {
      List<String> names =
          graph.nodes().stream()
              .filter(node -> node.role() == Diagram.Role.OPERATOR)
              .map(Diagram.Node::name)
              .toList();
      int from = 0;
      for (int to = 1; to <= names.size(); to++) {
        String objection = objections.get(names.get(from));
        if (to < names.size() && Objects.equals(objection, objections.get(names.get(to)))) continue;
        partitions.add(
            new Fields()
                .put("device", objection == null ? device : Hardware.CPU)
                .text("reason", objection == null ? "it has these operators" : objection)
                .put("names", names.subList(from, to))
                .done());
        from = to;
      }
    }
    return new Fields()
        .put("devices", List.of(device, Hardware.CPU))
        .put("partitions", partitions)
        .done();
  }

  private static Map<String, Object> warning(Diagnostic warning) {
    return new Fields()
        .text("message", warning.message())
        .put("locations", warning.locations().stream().map(Location::describe).toList())
        .put("hint", warning.hint())
        .done();
  }

  /** By rule and text, the commonest first. */
  private static List<Map<String, Object>> grouped(
      Stream<Event> events, Function<Event, String> text) {
    return events
        .collect(
            Collectors.groupingBy(
                event -> List.of(event.rule(), text.apply(event)),
                LinkedHashMap::new,
                Collectors.toList()))
        .entrySet()
        .stream()
        .sorted(Comparator.comparingInt(group -> -group.getValue().size()))
        .map(
            group ->
                new Fields()
                    .put("rule", group.getKey().getFirst())
                    .text("text", group.getKey().getLast())
                    .put(
                        "places",
                        group.getValue().stream()
                            .map(Event::location)
                            .map(
                                at ->
                                    new Fields()
                                        .put("label", at.brief())
                                        .put("name", at.tensorName())
                                        .done())
                            .toList())
                    .done())
        .toList();
  }

  private static Map<String, Object> remedy(Remedy remedy) {
    return new Fields()
        .put("layers", remedy.layers())
        .put("precision", remedy.precision())
        .put("error", remedy.error())
        .put("recipe", remedy.recipe())
        .done();
  }

  private static Map<String, Object> quantization(QuantizeReport report, boolean sought) {
    Fields fields =
        new Fields()
            .put("floatBytes", report.floatBytes())
            .put("soughtRemedy", sought)
            .put("remedy", report.remedy().map(WorkData::remedy).orElse(null))
            .put("mix", Fields.pairs(report.mix()))
            .put(
                "layers",
                report.costs().stream()
                    .map(
                        cost ->
                            new Fields()
                                .text("name", cost.layer().name())
                                .put("precision", cost.choice().precision().toString())
                                .put("rounding", cost.noise())
                                .put("alone", report.fidelity().isPresent() ? cost.alone() : null)
                                .put("estimated", cost.estimated())
                                .done())
                    .toList());
    report
        .fidelity()
        .ifPresent(
            measured ->
                fields
                    .put("error", measured.error())
                    .text("output", measured.output())
                    .put("data", report.data())
                    .put(
                        "agreement",
                        Stream.ofNullable(measured.measures().get(Measure.TOP_1))
                            .mapToDouble(x -> x)
                            .findFirst()));
    return fields.done();
  }
}
