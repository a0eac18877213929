package dev.tenon.cli;

import dev.tenon.core.tensor.DType;
import dev.tenon.driver.convert.Conversion;
import dev.tenon.driver.convert.ConvertRequest;
import dev.tenon.driver.model.UserFiles;
import dev.tenon.driver.report.HtmlReport;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "convert",
    description = "Optimizes a model, writes it, and checks the result against the source.",
    footer = {
      "  tenon convert saved_model -o model.tflite",
      "  tenon convert saved_model -o model.tflite --quantize int8 --calibration samples.npz",
      "  tenon convert graph.pb -o model.tflite --inputs x --outputs y --input-shape x=1,224,224,3",
      "  tenon convert model.onnx -o model.tflite --channels-last",
      "  tenon convert model.mlir -o model.tflite --target gpu --report report.html"
    })
@SuppressWarnings("NullAway.Init") // Picocli sets the fields.
final class ConvertCommand extends ModelCommand {
  @Option(
      names = {"-o", "--output"},
      required = true,
      paramLabel = "OUT",
      description = "The file to write. Its extension chooses the format.")
  Path output;

  @Mixin WriteFlags writing;
  @Mixin TargetFlags targeting;
  @Mixin QuantizeFlags quantizing;

  @Mixin FallbackFlags fallbacks;

  @Option(
      names = "--input",
      paramLabel = "IN.npz",
      description = "Data to verify on, by input name. Default: seeded data.")
  @Nullable Path input;

  @Option(names = "--no-verify", description = "Does not run the written file against the source.")
  boolean noVerify;

  @Option(names = "--exact", description = "Allows only the rules that keep every bit.")
  boolean exact;

  @Option(
      names = "--disable-rule",
      split = ",",
      paramLabel = "NAME",
      description = "Turns a rule off. Repeatable.")
  List<String> disabled = new ArrayList<>();

  @Option(
      names = "--explain",
      description = "Prints which rule fired on which layer, and why a near miss did not.")
  boolean explain;

  @Option(names = "--dump-ir", paramLabel = "DIR", description = "Saves the IR after each pass.")
  @Nullable Path dumpFolder;

  @Option(
      names = "--report",
      paramLabel = "FILE.html",
      description = "Also writes a page with the graph, sizes, rewrites and errors.")
  @Nullable Path page;

  @Option(
      names = "--list-inputs",
      paramLabel = "FILE",
      description =
          "Also writes the paths of the files that were read, one a line, for a build tool.")
  @Nullable Path inputList;

  @Option(
      names = "--only-read",
      description = "Stops once the model is read, so that --list-inputs gives its files quickly.")
  boolean onlyRead;

  @Option(names = "--json", description = "Prints what was done as JSON.")
  boolean json;

  enum IoType {
    FLOAT32(DType.F32),
    INT8(DType.I8),
    UINT8(DType.U8),
    INT16(DType.I16);
    private final DType dtype;

    IoType(DType dtype) {
      this.dtype = dtype;
    }
  }

  @Option(
      names = "--io-type",
      split = ",",
      paramLabel = "TYPE",
      description =
          "float32, int8, uint8 or int16: how a quantized model takes and gives numbers. "
              + "With two, the first is for inputs and the second for outputs.")
  List<IoType> ioTypes = new ArrayList<>();

  @Override
  public void run() {
    if (noVerify && input != null)
      throw wrongUsage("--input is data for the check that --no-verify skips");
    if (page != null) HtmlReport.checkDestination(page);
    if (inputList != null) UserFiles.checkWritable(inputList);
    ConvertRequest request = request();
    if (onlyRead) {
      request.onlyRead(output);
      listInputs();
      return;
    }
    Conversion.Report report = request.convert(output);
    listInputs();
    if (page != null) {
      messages().stage("reporting");
      HtmlReport.converted(request, output, report).write(page, Flags::spell);
    }
    boolean talks = !json && !quiet;
    if (explain && !json)
      report.events().stream()
          .map(ConversionOutput::describe)
          .distinct()
          .forEach(each -> line("%s", each));
    if (talks) report.quantization().ifPresent(found -> print(found.lines()));
    List<String> fit = targeting.finish(request.hardware(), output, report);
    if (talks) print(fit);
    if (json) printJson(ConversionOutput.toJson(output, report, explain));
    out().flush();
    ConversionOutput.conclude(report, !noVerify, messages());
  }

  private void listInputs() {
    if (inputList != null)
      UserFiles.writeText(
          inputList,
          filesRead().stream()
              .map(each -> each.toAbsolutePath() + "\n")
              .collect(Collectors.joining()));
  }

  private ConvertRequest request() {
    ConvertRequest request = new ConvertRequest(whole());
    fallbacks.applyTo(request.source);
    targeting.applyTo(request, spec.commandLine());
    writing.applyTo(request);
    request.quantize = quantizing.options(spec.commandLine(), !noVerify, messages());
    request.exact = exact;
    request.disabledRules = disabled;
    request.verify = !noVerify;
    request.dumpFolder = dumpFolder;
    request.stages = messages()::stage;
    if (input != null) request.inputs = UserFiles.readNpz(input);
    if (ioTypes.size() > 2) throw wrongUsage("--io-type takes one type, or two");
    if (!ioTypes.isEmpty()) request.ioTypes(ioTypes.getFirst().dtype, ioTypes.getLast().dtype);
    return request;
  }
}
