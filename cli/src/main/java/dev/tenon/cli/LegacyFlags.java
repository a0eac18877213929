package dev.tenon.cli;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.driver.convert.ConvertRequest;
import dev.tenon.driver.convert.ScaledInputs;
import dev.tenon.driver.model.ModelSource;
import dev.tenon.driver.quantize.QuantizeOptions;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

/** The flags that TensorFlow 1's {@code tflite_convert} adds, and what they mean in Tenon. */
@Command
@Heading("With --enable_v1_converter or --graph_def_file")
final class LegacyFlags {
  private static final Pattern SIZES = Pattern.compile("((-1|\\d{1,18})(,(-1|\\d{1,18}))*)?");

  enum Format {
    TFLITE,
    GRAPHVIZ_DOT
  }

  enum Type {
    FLOAT(DType.F32),
    INT8(DType.I8),
    UINT8(DType.U8),
    QUANTIZED_UINT8(DType.U8);
    private final DType dtype;

    Type(DType dtype) {
      this.dtype = dtype;
    }
  }

  enum OpSet {
    TFLITE_BUILTINS,
    SELECT_TF_OPS,
    TFLITE_BUILTINS_INT8,
    EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8,
    EXPERIMENTAL_STABLEHLO_OPS
  }

  @Option(
      names = "--graph_def_file",
      paramLabel = "FILE",
      description = "A frozen GraphDef. Needs the next two flags.")
  @Nullable Path graphDef;

  @Option(
      names = "--input_arrays",
      split = ",",
      paramLabel = "TENSOR",
      description = "Where the model begins.")
  List<String> inputs = new ArrayList<>();

  @Option(
      names = "--output_arrays",
      split = ",",
      paramLabel = "TENSOR",
      description = "Where the model ends.")
  List<String> outputs = new ArrayList<>();

  @Option(
      names = "--input_shapes",
      paramLabel = "SHAPES",
      description = "One for each input, as in 1,8,8,3:1,4.")
  @Nullable String shapes;

  @Option(names = "--output_format", paramLabel = "FORMAT", description = "TFLITE or GRAPHVIZ_DOT.")
  Format format = Format.TFLITE;

  @Option(
      names = "--inference_type",
      paramLabel = "TYPE",
      description =
          "FLOAT, or INT8, UINT8 or QUANTIZED_UINT8 to compute in integers with the ranges from training.")
  Type inferenceType = Type.FLOAT;

  @Option(
      names = "--inference_input_type",
      paramLabel = "TYPE",
      description = "The type of real inputs. Default: the inference type.")
  @Nullable Type inputType;

  @Option(
      names = "--mean_values",
      split = ",",
      paramLabel = "M",
      description = "For each input: real = (integer - M) / S.")
  List<Double> means = new ArrayList<>();

  @Option(
      names = "--std_dev_values",
      split = ",",
      paramLabel = "S",
      description = "See --mean_values.")
  List<Double> deviations = new ArrayList<>();

  @Option(
      names = "--default_ranges_min",
      paramLabel = "LOW",
      description = "With the next flag: the range of tensors that have none from training.")
  @Nullable Double low;

  @Option(
      names = "--default_ranges_max",
      paramLabel = "HIGH",
      description = "See --default_ranges_min.")
  @Nullable Double high;

  @Option(
      names = {"--post_training_quantize", "--quantize_weights"},
      description = "Stores weights in 8 bits.")
  boolean quantizeWeights;

  @Option(
      names = "--quantize_to_float16",
      description = "With --post_training_quantize: stores them as f16 instead.")
  boolean float16;

  @Option(
      names = "--target_ops",
      split = ",",
      paramLabel = "SET",
      description = "TFLITE_BUILTINS, SELECT_TF_OPS or TFLITE_BUILTINS_INT8.")
  List<OpSet> opSets = new ArrayList<>();

  @Option(names = "--allow_custom_ops", description = "Writes unknown ops as custom operators.")
  boolean customOps;

  @Option(
      names = "--custom_opdefs",
      paramLabel = "OPDEF",
      description = "An unknown op's OpDef, as text. Repeatable.")
  List<String> opDefs = new ArrayList<>();

  @Option(
      names = "--experimental_select_user_tf_ops",
      split = ",",
      paramLabel = "OP",
      description = "Ops of your own that SELECT_TF_OPS writes as Flex ops.")
  List<String> userOps = new ArrayList<>();

  @Option(
      names = "--dump_graphviz_dir",
      paramLabel = "DIR",
      description = "Saves the source's graph and the result's as .dot files.")
  @Nullable Path graphvizFolder;

  @Option(
      names = "--conversion_summary_dir",
      paramLabel = "DIR",
      description = "Saves the HTML report there.")
  @Nullable Path summaryFolder;

  @Option(names = "--dump_graphviz_video", description = "Has no effect.")
  boolean video;

  @Option(names = "--drop_control_dependency", description = "Has no effect.")
  boolean dropControl;

  @Option(names = "--reorder_across_fake_quant", description = "Has no effect.")
  boolean reorder;

  @Option(
      names = "--change_concat_input_ranges",
      arity = "1",
      paramLabel = "TRUE|FALSE",
      description = "Has no effect.")
  @Nullable Boolean changeConcatRanges;

  static void require(boolean holds, String problem) {
    if (!holds) throw Code.USAGE.refuse("%s", problem).hint("see tenon tflite_convert --help");
  }

  /**
   * Refuses flags that contradict each other, and gives a warning for each that will have no
   * effect.
   */
  List<String> check() {
    require(
        graphDef == null || !(inputs.isEmpty() || outputs.isEmpty()),
        "--graph_def_file needs --input_arrays and --output_arrays");
    require(
        inputs.stream().map(LegacyFlags::inputName).distinct().count() == inputs.size(),
        "--input_arrays names a tensor twice");
    require(
        means.size() == deviations.size(),
        "--mean_values and --std_dev_values need one number each for every input");
    require(
        means.stream().allMatch(Double::isFinite)
            && deviations.stream().allMatch(each -> each > 0 && Double.isFinite(each)),
        "--mean_values must be finite, and --std_dev_values positive");
    require(
        !means.isEmpty() || (inputType() == DType.F32 && !isInteger()),
        "an integer inference type or input type needs --mean_values and --std_dev_values");
    require(
        low == null
            ? high == null
            : high != null && low < high && Float.isFinite((float) (high - low)),
        "--default_ranges_min and --default_ranges_max go together, and the first must be less");
    require(!video || graphvizFolder != null, "--dump_graphviz_video needs --dump_graphviz_dir");
    require(opDefs.isEmpty() || customOps, "--custom_opdefs needs --allow_custom_ops");
    require(
        userOps.isEmpty() || opSets.contains(OpSet.SELECT_TF_OPS),
        "--experimental_select_user_tf_ops needs SELECT_TF_OPS in --target_ops");
    require(
        userOps.isEmpty() || !customOps,
        "Tenon writes all unknown ops one way, so --experimental_select_user_tf_ops cannot go with --allow_custom_ops");
    require(
        isInteger() || !opSets.contains(OpSet.TFLITE_BUILTINS_INT8),
        "TFLITE_BUILTINS_INT8 needs an integer --inference_type; to calibrate, use tenon convert --quantize int8");
    require(
        !opSets.contains(OpSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8),
        "16-bit activations need sample data; use tenon convert --quantize int16x8 --calibration DATA");
    require(
        !opSets.contains(OpSet.EXPERIMENTAL_STABLEHLO_OPS),
        "the stock runtime lacks most StableHLO operators; for StableHLO itself, use tenon convert -o model.mlir");
    List<String> warnings = new ArrayList<>();
    BiConsumer<Boolean, String> warn =
        (applies, text) -> {
          if (applies) warnings.add(text);
        };
    warn.accept(
        quantizeWeights && inferenceType != Type.FLOAT,
        "--post_training_quantize makes the inference type FLOAT");
    warn.accept(
        float16 && !quantizeWeights,
        "--quantize_to_float16 has no effect without --post_training_quantize");
    warn.accept(
        !means.isEmpty() && !isInteger() && inputType() == DType.F32,
        "--mean_values and --std_dev_values have no effect on a float model with float inputs");
    warn.accept(low != null && !isInteger(), "the default ranges have no effect on a float model");
    warn.accept(
        opSets.equals(List.of(OpSet.SELECT_TF_OPS)),
        "builtin operators are used where they can be, even with only SELECT_TF_OPS");
    warn.accept(
        video,
        "--dump_graphviz_video has no effect; tenon convert --dump-ir saves the model after each pass");
    warn.accept(
        dropControl,
        "--drop_control_dependency has no effect: dependencies that change no result are always dropped");
    warn.accept(
        reorder,
        "--reorder_across_fake_quant has no effect: Tenon keeps the arithmetic that was trained");
    warn.accept(
        changeConcatRanges != null,
        "--change_concat_input_ranges has no effect: inputs keep their ranges, and are rescaled");
    return warnings;
  }

  boolean isInteger() {
    return inferenceType != Type.FLOAT && !quantizeWeights;
  }

  private DType inputType() {
    return inputType != null ? inputType.dtype : isInteger() ? inferenceType.dtype : DType.F32;
  }

  private static String inputName(String tensor) {
    return tensor.replaceFirst(":0$", "");
  }

  Map<String, Shape> inputShapes() {
    Map<String, Shape> byName = new LinkedHashMap<>();
    if (shapes == null || shapes.isEmpty()) return byName;
    String[] each = shapes.split(":", -1);
    require(
        each.length == inputs.size(), "--input_shapes needs one shape for each of --input_arrays");
    for (int i = 0; i < each.length; i++) {
      String sizes = each[i].replace(" ", "").replace("None", "-1");
      require(
          SIZES.matcher(sizes).matches(),
          "'" + each[i] + "' in --input_shapes is not a list of sizes such as 1,8,8,3");
      if (!sizes.isEmpty()) byName.put(inputName(inputs.get(i)), SizeRanges.parse(sizes).shape());
    }
    return byName;
  }

  ConvertRequest request(Path model) {
    ModelSource source = new ModelSource(model);
    source.inputs = inputs;
    source.outputs = outputs;
    source.inputShapes = inputShapes();
    source.allowFlex(opSets.contains(OpSet.SELECT_TF_OPS), null);
    source.customOps = customOps;
    source.opDefs = opDefs;
    ConvertRequest request = new ConvertRequest(source);
    request.quantize = quantization();
    if (isInteger()) request.ioTypes(inputType(), inferenceType.dtype);
    return request;
  }

  @Nullable QuantizeOptions quantization() {
    if (quantizeWeights) return QuantizeOptions.of(float16 ? "fp16" : "dynamic", null);
    if (!isInteger()) return null;
    boolean strict = opSets.equals(List.of(OpSet.TFLITE_BUILTINS_INT8));
    return QuantizeOptions.uncalibrated(
        strict, low == null || high == null ? List.of() : List.of(low, high));
  }

  /** Gives the inputs their means and deviations. */
  Program scaleInputs(Program program) {
    if (!isInteger() && inputType() == DType.F32) return program;
    Signature signature = program.signatures().getFirst();
    require(
        signature.inputs().size() == means.size() && (means.size() == 1 || !inputs.isEmpty()),
        "--mean_values and --std_dev_values need one number for each input, in the "
            + "order of --input_arrays; the inputs are "
            + signature.inputs());
    DType storage = inputType() == DType.F32 ? inferenceType.dtype : inputType();
    return new ScaledInputs(storage, means, deviations).apply(program, isInteger());
  }
}
