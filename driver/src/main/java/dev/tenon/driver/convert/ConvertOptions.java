package dev.tenon.driver.convert;

import dev.tenon.compiler.Pipeline;
import dev.tenon.compiler.quantize.Boundary;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.driver.quantize.QuantizeOptions;
import dev.tenon.formats.io.ReadOptions;
import dev.tenon.formats.io.WriteOptions;
import java.nio.file.Path;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * How a model is converted.
 *
 * @param inputs data to verify on, by input name; with none, seeded data is used
 * @param dumpFolder where the IR is saved after each pass, if anywhere
 * @param ioType the type of real inputs and outputs, or null to keep the model's
 * @param quantize null to leave the model's precision as it is
 */
public record ConvertOptions(
    ReadOptions read,
    WriteOptions write,
    Pipeline pipeline,
    boolean verify,
    Map<String, Tensor> inputs,
    @Nullable Path dumpFolder,
    Boundary.@Nullable Types ioType,
    @Nullable QuantizeOptions quantize) {}
