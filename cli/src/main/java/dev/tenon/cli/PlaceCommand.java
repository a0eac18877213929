package dev.tenon.cli;

import dev.tenon.compiler.place.OperatorFilter;
import dev.tenon.compiler.place.Partition;
import dev.tenon.compiler.place.Placement;
import dev.tenon.core.device.Hardware;
import dev.tenon.driver.device.Placing;
import dev.tenon.driver.report.HtmlReport;
import dev.tenon.driver.verify.Verdict;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "place",
    description = "Chooses the device on which each operator should run, and says why.",
    footer = {
      "  tenon place model.tflite --devices GPU,CPU",
      "  tenon place saved_model --devices NPU --hardware npu.json -o placed.tflite --rtmeta"
    })
@SuppressWarnings("NullAway.Init") // Picocli sets the fields.
final class PlaceCommand extends ModelCommand {
  private static final int MOST_KINDS_SHOWN = 6;

  @Option(
      names = "--devices",
      required = true,
      split = ",",
      paramLabel = "NAME",
      description =
          "In order of preference: GPU, NNAPI, CPU, or one from --hardware. The CPU is always added.")
  List<String> names;

  @Mixin DeviceFlags devices = new DeviceFlags();

  @Option(
      names = {"-o", "--output"},
      paramLabel = "OUT.tflite",
      description = "Writes the model, with each partition as its device needs it.")
  @Nullable Path output;

  @Option(
      names = "--rtmeta",
      description = "Also writes OUT.rtmeta, which gives each operator's device and costs.")
  boolean metadata;

  @Option(
      names = "--partitions",
      paramLabel = "FILE.ir",
      description = "Writes each partition as a function, in Tenon's IR.")
  @Nullable Path partitions;

  @Option(names = "--no-verify", description = "Does not run the written file against the source.")
  boolean noVerify;

  @Option(
      names = "--skip-signature",
      paramLabel = "REGEX",
      description = "Leaves these signatures unplaced. Repeatable.")
  List<Pattern> skippedSignatures = new ArrayList<>();

  @Option(
      names = "--include-signature",
      paramLabel = "REGEX",
      description = "Places these in spite of --skip-signature. Repeatable.")
  List<Pattern> includedSignatures = new ArrayList<>();

  @Option(
      names = "--skip-op",
      paramLabel = "REGEX",
      description = "Leaves operators of this kind or name unplaced. Repeatable.")
  List<Pattern> skippedOperators = new ArrayList<>();

  @Option(
      names = "--only-op",
      paramLabel = "REGEX",
      description = "Leaves all other operators unplaced. Repeatable.")
  List<Pattern> onlyOperators = new ArrayList<>();

  @Option(
      names = "--html",
      paramLabel = "FILE.html",
      description = "Also writes a page with the graph, coloured by device.")
  @Nullable Path page;

  @Option(names = "--json", description = "Prints JSON.")
  boolean json;

  @Override
  public void run() {
    if (metadata && output == null) throw wrongUsage("--rtmeta describes the file that -o writes");
    if (page != null) HtmlReport.checkDestination(page);
    List<Hardware> hardware = devices.catalog().devices(names);
    Placing placing =
        new Placing(
            model,
            whole(),
            hardware,
            devices.runtime(),
            new OperatorFilter(
                skippedSignatures, includedSignatures, skippedOperators, onlyOperators));
    Placement placement = placing.placement();
    if (partitions != null) placing.writePartitions(partitions);
    Verdict verdict = output == null ? null : placing.write(output, metadata, !noVerify);
    if (page != null) HtmlReport.of(model, whole(), placement).write(page, Flags::spell);
    List<String> estimated =
        hardware.stream().filter(each -> !each.measured()).map(Hardware::name).toList();
    if (json) printJson(toJson(placement, estimated));
    else print(placement, estimated);
    out().flush();
    if (placing.hasOpenSizes())
      messages()
          .note(
              "an input has open sizes, so work and transfers cannot be counted; fix them with --input-shape");
    if (verdict == null || noVerify) return;
    if (verdict.status() == Verdict.Status.VERIFIED) messages().success(verdict.summary());
    else messages().caveat(verdict.summary());
  }

  private void print(Placement placement, List<String> estimated) {
    int width =
        placement.partitions().stream().mapToInt(each -> each.name().length()).max().orElse(1);
    line("%-" + width + "s %9s %17s %15s", "partition", "operators", "cost", "transfer in");
    String signature = "";
    for (Partition each : placement.partitions()) {
      if (placement.program().signatures().size() > 1 && !each.signature().equals(signature))
        line("signature %s", each.signature());
      signature = each.signature();
      line(
          "%-" + width + "s %9d %,17.1f %,15.1f",
          each.name(),
          each.operators().size(),
          each.cost(),
          each.transfer());
      line("    %s", contents(each));
      line("    %s", each.reason());
      if (each.rounds())
        line("    its quantized arithmetic is changed, so results differ by rounding");
    }
    line(
        "total cost %,.1f%s",
        placement.cost(),
        placement.optimal() ? "" : "; the graph is too entangled to prove that this is the least");
    if (!estimated.isEmpty())
      line("the costs of %s are estimates, not measurements", String.join(" and ", estimated));
  }

  private static String contents(Partition partition) {
    Map<String, Integer> counts = new LinkedHashMap<>();
    partition.operators().forEach(each -> counts.merge(each.name(), 1, Integer::sum));
    String kinds =
        counts.entrySet().stream()
            .limit(MOST_KINDS_SHOWN)
            .map(each -> each.getValue() + " " + each.getKey())
            .collect(Collectors.joining(", "));
    String start =
        partition.operators().stream()
            .map(each -> each.operation().location().brief())
            .filter(each -> !each.isEmpty())
            .findFirst()
            .map(each -> " from " + each)
            .orElse("");
    return kinds + (counts.size() > MOST_KINDS_SHOWN ? ", ..." : "") + start;
  }

  private static Map<String, Object> toJson(Placement placement, List<String> estimated) {
    return new TreeMap<>(
        Map.of(
            "devices", placement.devices().stream().map(Hardware::name).toList(),
            "estimated", estimated,
            "cost", placement.cost(),
            "optimal", placement.optimal(),
            "partitions", placement.partitions().stream().map(PlaceCommand::toJson).toList()));
  }

  private static Map<String, Object> toJson(Partition partition) {
    Map<String, Object> object = new LinkedHashMap<>();
    object.put("name", partition.name());
    object.put("signature", partition.signature());
    object.put("device", partition.device());
    object.put("inference_type", partition.inference().name());
    object.put("cost", partition.cost());
    object.put("transfer", partition.transfer());
    object.put("changes_rounding", partition.rounds());
    object.put("reason", partition.reason());
    object.put(
        "operators",
        partition.operators().stream()
            .map(
                each ->
                    new TreeMap<>(
                        Map.of(
                            "operator",
                            each.name(),
                            "name",
                            each.operation().location().tensorName(),
                            "costs",
                            each.costs())))
            .toList());
    object.put(
        "alternatives",
        partition.alternatives().stream()
            .map(
                each ->
                    new TreeMap<>(
                        Map.of(
                            "device",
                            each.device(),
                            "inference_type",
                            each.inference().name(),
                            "cost",
                            each.cost(),
                            "with_transfers",
                            each.total())))
            .toList());
    return object;
  }
}
