package dev.tenon.driver.convert;

import dev.tenon.compiler.Pipeline;
import dev.tenon.compiler.quantize.Boundary;
import dev.tenon.core.device.Hardware;
import dev.tenon.core.device.Release;
import dev.tenon.core.ir.Program;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.driver.device.Targeting;
import dev.tenon.driver.model.ModelSource;
import dev.tenon.driver.quantize.QuantizeOptions;
import dev.tenon.formats.io.WriteOptions;
import dev.tenon.formats.tflite.LiteFormat;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * A conversion as a user asks for it. Every front end sets the fields that were chosen and calls
 * {@link #convert}, so they all get the same passes and checks for the same settings.
 */
public final class ConvertRequest {
  public final ModelSource source;

  /** Null leaves the model's precision as it is. */
  public @Nullable QuantizeOptions quantize;

  public @Nullable Release minRuntime;
  public @Nullable String stablehloVersion;
  public boolean integerMath;

  /** Whether only the rules that keep every bit may fire. */
  public boolean exact;

  public List<String> disabledRules = List.of();
  public boolean verify = true;

  /** Data to verify on, by input name. With none, seeded data is used. */
  public Map<String, Tensor> inputs = Map.of();

  /** Where the IR is saved after each pass, if anywhere. */
  public @Nullable Path dumpFolder;

  /** Follows the work, by the name of each stage as it begins. */
  public Consumer<String> stages = _ -> {};

  private @Nullable Hardware hardware;
  private Boundary.@Nullable Types ioTypes;

  public ConvertRequest(ModelSource source) {
    this.source = source;
  }

  /** Chooses operators that the device has. */
  public void target(Hardware device) {
    hardware = device.isCpu() ? null : device;
  }

  /** Null for the CPU, which needs no description. */
  public @Nullable Hardware hardware() {
    return hardware;
  }

  /** Says how the model takes and gives real numbers. */
  public void ioTypes(DType input, DType output) {
    ioTypes = new Boundary.Types(input, output);
  }

  public ConvertOptions options() {
    Pipeline pipeline = Targeting.pipeline(hardware).without(disabledRules);
    WriteOptions.Quantized form =
        integerMath
            ? WriteOptions.Quantized.INTEGER_MATH
            : quantize != null
                ? WriteOptions.Quantized.UNIFORM_TYPES
                : WriteOptions.Quantized.AS_FOUND;
    return new ConvertOptions(
        source.options(),
        new WriteOptions(stablehloVersion, minRuntime, hardware, form),
        exact ? pipeline.exact() : pipeline,
        verify,
        inputs,
        dumpFolder,
        ioTypes,
        quantize);
  }

  /** Writes the format that the output's name asks for. */
  public Conversion.Report convert(Path output) {
    return Conversion.convert(source.path, output, options(), stages);
  }

  /** Reads the model as {@link #convert} would, and writes nothing. */
  public void onlyRead(Path output) {
    Conversion.onlyRead(source.path, output, options());
  }

  /** Writes a .tflite, whatever the output's name is. The edited model counts as the source. */
  public Conversion.Report convertToLite(Path output, UnaryOperator<Program> edit) {
    return Conversion.convert(source.path, output, LiteFormat.INSTANCE, options(), edit, stages);
  }
}
