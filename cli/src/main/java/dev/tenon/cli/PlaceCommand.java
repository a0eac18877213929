package dev.tenon.cli;

import dev.tenon.driver.device.Placing;
import dev.tenon.driver.report.HtmlReport;
import dev.tenon.driver.report.PlacementReport;
import dev.tenon.driver.verify.Verdict;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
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
    Placing placing =
        new Placing(
            whole(),
            devices.catalog().devices(names),
            devices.runtime(),
            new Placing.Skips(
                skippedSignatures, includedSignatures, skippedOperators, onlyOperators));
    if (partitions != null) placing.writePartitions(partitions);
    Verdict verdict = output == null ? null : placing.write(output, metadata, !noVerify);
    if (page != null) HtmlReport.placed(whole(), placing).write(page, Flags::spell);
    PlacementReport report = new PlacementReport(placing);
    if (json) printJson(report.toJson());
    else print(report.lines());
    out().flush();
    if (placing.hasOpenSizes())
      messages()
          .note(
              "an input has open sizes, so work and transfers cannot be counted; fix them with --input-shape");
    if (verdict == null || noVerify) return;
    if (verdict.status() == Verdict.Status.VERIFIED) messages().success(verdict.summary());
    else messages().caveat(verdict.summary());
  }
}
