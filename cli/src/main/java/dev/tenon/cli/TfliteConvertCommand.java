package dev.tenon.cli;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Diagnostic;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.diagnostic.Setting;
import dev.tenon.driver.convert.Conversion;
import dev.tenon.driver.convert.ConvertRequest;
import dev.tenon.driver.inspect.Summary;
import dev.tenon.driver.model.ModelSource;
import dev.tenon.driver.model.UserFiles;
import dev.tenon.driver.report.Diagram;
import dev.tenon.driver.report.HtmlReport;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.OptionSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Unmatched;

@Command(
    name = "tflite_convert",
    description = "Takes the flags of TensorFlow's tflite_convert, for existing scripts.",
    footer = {
      "  tenon tflite_convert --saved_model_dir=saved_model --output_file=model.tflite",
      "  tenon tflite_convert --graph_def_file=graph.pb --output_file=model.tflite \\",
      "      --input_arrays=x --output_arrays=y --input_shapes=1,224,224,3"
    })
@SuppressWarnings("NullAway.Init") // Picocli sets the fields.
final class TfliteConvertCommand extends TenonCommand {
  /** What TensorFlow's first converter called some flags. Ignoring one would change the model. */
  private static final Map<String, String> RENAMED =
      Map.of(
          "--input_file",
          "--graph_def_file",
          "--savedmodel_directory",
          "--saved_model_dir",
          "--std_value",
          "--std_dev_values",
          "--std_values",
          "--std_dev_values",
          "--mean_value",
          "--mean_values",
          "--batch_size",
          "--input_shapes",
          "--input_array",
          "--input_arrays",
          "--output_array",
          "--output_arrays",
          "--input_shape",
          "--input_shapes",
          "--dump_graphviz",
          "--dump_graphviz_dir");

  @Option(
      names = "--output_file",
      required = true,
      paramLabel = "FILE",
      description = "The file to write.")
  Path output;

  @Option(
      names = "--saved_model_dir",
      paramLabel = "DIR",
      description = "The SavedModel to convert.")
  @Nullable Path savedModel;

  @Option(
      names = "--keras_model_file",
      paramLabel = "FILE",
      description =
          "Needs the tenon command of the Python package, which has Keras export the model.")
  @Nullable Path kerasModel;

  @Option(
      names = "--saved_model_tag_set",
      split = ",",
      paramLabel = "TAG",
      description = "Default: serve.")
  List<String> tags = new ArrayList<>();

  @Option(
      names = "--saved_model_signature_key",
      split = ",",
      paramLabel = "NAME",
      description = "Default: all, or serving_default with --enable_v1_converter.")
  List<String> signatures = new ArrayList<>();

  @Option(
      names = "--assets",
      paramLabel = "DIR",
      description = "The folder of a graph's vocabulary files. Default: a SavedModel's assets.")
  @Nullable Path assets;

  @Option(names = "--enable_v1_converter", description = "Turns on TensorFlow 1's flags.")
  boolean enableV1;

  @Option(
      names = "--experimental_new_converter",
      arity = "0..1",
      fallbackValue = "true",
      paramLabel = "BOOL",
      description = "Has no effect.")
  boolean newConverter = true;

  @Option(
      names = "--experimental_new_quantizer",
      arity = "0..1",
      fallbackValue = "true",
      paramLabel = "BOOL",
      description = "Has no effect.")
  boolean newQuantizer = true;

  @Mixin LegacyFlags given = new LegacyFlags();

  /** TensorFlow passes over these in silence, so scripts have them. */
  @Unmatched List<String> unknown = new ArrayList<>();

  @Override
  public void run() {
    // A script from TensorFlow 1 has no --enable_v1_converter, but only such a script names a
    // GraphDef.
    boolean v1 = enableV1 || given.graphDef != null;
    LegacyFlags legacy = v1 ? given : new LegacyFlags();
    List<String> warnings = new ArrayList<>(ignored(v1));
    warnings.addAll(legacy.check());
    ConvertRequest request = legacy.request(model());
    request.source.signatures = signatures;
    request.source.single = v1;
    request.source.tags = tags;
    request.source.assets = assets;
    request.source.declaredOrder = true;
    request.stages = messages()::stage;
    warnings.forEach(text -> messages().warning(new Diagnostic(Code.USAGE, text, List.of(), null)));
    Stream.of(legacy.graphvizFolder, legacy.summaryFolder)
        .filter(Objects::nonNull)
        .forEach(UserFiles::makeFolder);
    if (legacy.format == LegacyFlags.Format.GRAPHVIZ_DOT)
      UserFiles.withScratch(output, scratch -> convertAndDraw(request, scratch, legacy));
    else convertAndDraw(request, output, legacy);
  }

  private void convertAndDraw(ConvertRequest request, Path converted, LegacyFlags legacy) {
    Conversion.Report report = convert(request, converted, legacy);
    ModelSource written = new ModelSource(converted);
    if (legacy.graphvizFolder != null) {
      writeDot(request.source, legacy.graphvizFolder.resolve("source.dot"));
      writeDot(written, legacy.graphvizFolder.resolve("converted.dot"));
    }
    if (legacy.summaryFolder != null)
      HtmlReport.converted(request, converted, report)
          .write(legacy.summaryFolder.resolve("report.html"), Flags::spell);
    if (legacy.format == LegacyFlags.Format.GRAPHVIZ_DOT) writeDot(written, output);
    ConversionOutput.conclude(report, true, messages());
  }

  private Conversion.Report convert(ConvertRequest request, Path converted, LegacyFlags legacy) {
    try {
      return request.convertToLite(converted, legacy::scaleInputs);
    } catch (Refusal refusal) {
      Code code = refusal.diagnostics().getFirst().code();
      if (legacy.isInteger()
          && legacy.low == null
          && (code == Code.QUANTIZATION || code == Code.NOT_CONVERTIBLE))
        messages()
            .note(
                "each tensor of an integer model needs a range: from FakeQuant nodes, or from "
                    + "--default_ranges_min and --default_ranges_max");
      else if (Setting.isNamedIn(refusal.getMessage()))
        messages().note("a flag with hyphens in a hint is one of tenon convert");
      throw refusal;
    }
  }

  private Path model() {
    List<Path> models =
        Stream.of(savedModel, kerasModel, given.graphDef).filter(Objects::nonNull).toList();
    if (models.size() > 1)
      throw wrongUsage(
          "give only one of --saved_model_dir, --keras_model_file and --graph_def_file");
    LegacyFlags.require(
        !models.isEmpty(),
        "give the model with --saved_model_dir, --keras_model_file or --graph_def_file");
    if (kerasModel != null && !Files.isDirectory(kerasModel)) {
      throw Code.WRONG_FORMAT
          .refuse("%s holds no graph, so only Keras can load it", kerasModel)
          .hint(
              "use the tenon command of the Python package, or call model.export(folder) and pass --saved_model_dir");
    }
    return models.getFirst();
  }

  private List<String> ignored(boolean v1) {
    List<String> warnings = new ArrayList<>();
    for (String word : unknown) {
      String flag = word.replaceFirst("=.*", "");
      LegacyFlags.require(
          !v1 || !RENAMED.containsKey(flag), flag + " is now called " + RENAMED.get(flag));
      warnings.add(
          "'"
              + word
              + "' is ignored"
              + Usage.suggestion(flag, Usage.longFlags(spec))
                  .filter(_ -> flag.startsWith("--"))
                  .map(hint -> "; " + hint)
                  .orElse(""));
    }
    for (OptionSpec option : spec.commandLine().getParseResult().matchedOptionsSet()) {
      if (!v1 && Objects.requireNonNull(spec.mixins().get("given")).options().contains(option))
        warnings.add(
            option.longestName()
                + " is ignored without --enable_v1_converter, as it is in TensorFlow 2");
    }
    if (!newConverter || !newQuantizer)
      warnings.add(
          "Tenon has one converter and one quantizer, so turning the new ones off has no effect");
    return warnings;
  }

  private static void writeDot(ModelSource model, Path file) {
    UserFiles.writeText(file, Diagram.of(model, Summary.of(model)).toDot());
  }
}
