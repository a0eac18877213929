package dev.tenon.api;

import dev.tenon.core.device.Release;
import dev.tenon.core.eval.State;
import dev.tenon.driver.convert.Conversion;
import dev.tenon.driver.convert.ConvertRequest;
import dev.tenon.driver.device.Catalog;
import dev.tenon.driver.image.PixelScale;
import dev.tenon.driver.model.ModelSource;
import dev.tenon.driver.quantize.Photos;
import dev.tenon.driver.quantize.QuantizeOptions;
import dev.tenon.driver.quantize.SampleSpool;
import dev.tenon.driver.quantize.StatisticsFile;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.OptionalDouble;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Optimizes a model, quantizes it if asked to, writes it, and checks the written file against the
 * source. Each setting is the flag of {@code tenon convert} with the same name.
 *
 * {@snippet :
 * ConversionResult result = Converter.from(Path.of("saved_model"))
 *     .quantize(QuantizeMode.INT8)
 *     .calibration(Path.of("samples.npz"))
 *     .convert(Path.of("model.tflite"));
 * }
 *
 * <p>A converter is for one thread, and may convert many times. To cancel, interrupt that thread.
 */
public final class Converter {
  private final Source source;
  private @Nullable QuantizeMode mode;
  private @Nullable Path recipe;
  private @Nullable Path sampleFile;
  private @Nullable Iterable<Map<String, Tensor>> samples;
  private List<Path> statistics = List.of();
  private OptionalDouble maxError = OptionalDouble.empty();
  private List<DataType> ioTypes = List.of();
  private @Nullable String target;
  private @Nullable String minRuntime;
  private List<Double> means = List.of();
  private List<Double> deviations = List.of();
  private boolean smallest;
  private boolean perTensor;
  private boolean strict;
  private boolean verify = true;
  private boolean allowFlex;
  private boolean allowCustomOps;
  private Progress progress = (_, _, _) -> {};

  private Converter(Source source) {
    this.source = source;
  }

  /** Converts the whole of a SavedModel folder, a GraphDef, ONNX, StableHLO or a .tflite. */
  public static Converter from(Path model) {
    return from(Source.of(model));
  }

  /** Converts a part of a model. */
  public static Converter from(Source source) {
    return new Converter(source);
  }

  /** Quantizes every layer in one mode. */
  public Converter quantize(QuantizeMode mode) {
    this.mode = mode;
    return this;
  }

  /** Quantizes each layer as a recipe file says. */
  public Converter recipe(Path file) {
    recipe = file;
    return this;
  }

  /**
   * Takes sample inputs from a .npz by input name, a .npy, or a folder of them or of photos. Photos
   * need {@link #mean} or {@link #std}, and the module java.desktop.
   */
  public Converter calibration(Path data) {
    sampleFile = data;
    samples = null;
    return this;
  }

  /**
   * Takes sample inputs, each of them as a {@link Session} would. They are read once for each
   * conversion and kept in a temporary folder, so they need not fit in memory.
   */
  public Converter calibration(Iterable<Map<String, Tensor>> samples) {
    this.samples = samples;
    sampleFile = null;
    return this;
  }

  /**
   * A calibration photo's input is {@code (pixel - mean) / std}, for pixels from 0 to 255. Give one
   * number, or one for each channel. The default is 0.
   */
  public Converter mean(double... values) {
    means = Arrays.stream(values).boxed().toList();
    return this;
  }

  /** See {@link #mean}. The default is 1. */
  public Converter std(double... values) {
    deviations = Arrays.stream(values).boxed().toList();
    return this;
  }

  /** Makes {@link QuantizeMode#AUTO} choose the smallest mix, and not the fastest. */
  public Converter smallest(boolean on) {
    smallest = on;
    return this;
  }

  /**
   * Uses files from {@link #calibrate} in place of calibrating. Any samples then only measure the
   * error.
   */
  public Converter statistics(Path... files) {
    statistics = List.of(files);
    return this;
  }

  /** Limits the relative RMS error of the worst output. It needs calibration data to measure on. */
  public Converter maxError(double limit) {
    maxError = OptionalDouble.of(limit);
    return this;
  }

  /** How a quantized model takes and gives real numbers: FLOAT32, INT8, UINT8 or INT16. */
  public Converter ioType(DataType input, DataType output) {
    if (!EnumSet.of(DataType.FLOAT32, DataType.INT8, DataType.UINT8, DataType.INT16)
        .containsAll(List.of(input, output)))
      throw new IllegalArgumentException(
          "ioType takes FLOAT32, INT8, UINT8 or INT16, not " + input + " and " + output);
    ioTypes = List.of(input, output);
    return this;
  }

  /**
   * Chooses operators that a device has: {@code cpu}, which is the default, {@code gpu} or {@code
   * micro}.
   */
  public Converter target(String device) {
    target = device;
    return this;
  }

  /** The oldest LiteRT or TensorFlow Lite that must run the file, such as {@code 2.7}. */
  public Converter minRuntime(String version) {
    minRuntime = version;
    return this;
  }

  /** Gives weights one scale, and not one for each channel. */
  public Converter perTensor(boolean on) {
    perTensor = on;
    return this;
  }

  /** Refuses an integer model that has an operator in floats. */
  public Converter strict(boolean on) {
    strict = on;
    return this;
  }

  /** Whether the written file is run against the source, as it is by default. */
  public Converter verify(boolean on) {
    verify = on;
    return this;
  }

  /** Writes the ops that builtins cannot express as Flex ops, which need TensorFlow in the app. */
  public Converter allowFlex(boolean on) {
    allowFlex = on;
    return this;
  }

  /** Writes the TensorFlow ops that Tenon does not know as custom operators. */
  public Converter allowCustomOps(boolean on) {
    allowCustomOps = on;
    return this;
  }

  /** Follows the work. */
  public Converter progress(Progress listener) {
    progress = listener;
    return this;
  }

  /**
   * Converts. A failure leaves an existing output as it was.
   *
   * @param output its extension chooses the format: .tflite, .mlir or .mlirbc
   * @throws TenonException if the model or the data is refused, or a check fails
   * @throws IllegalArgumentException if the settings contradict each other
   */
  public ConversionResult convert(Path output) {
    Conversion.Report report = withSamples(data -> request(data).convert(output));
    return new ConversionResult(report, output.toFile().length());
  }

  /**
   * Only calibrates, on all the samples, and saves what any mode needs for a .tflite. Separate
   * machines can each take a part of the data: see {@link #mergeStatistics} and {@link
   * #statistics}.
   */
  public void calibrate(Path statisticsFile) {
    withSamples(
        data -> {
          if (data == null) throw new IllegalArgumentException("calibrate needs calibration data");
          Conversion.calibrate(readSettings(), data, photos(), statisticsFile, this::report);
          return true;
        });
  }

  /**
   * Merges files from {@link #calibrate} into the one that all their samples together would give.
   */
  public static void mergeStatistics(List<Path> parts, Path statisticsFile) {
    if (parts.isEmpty()) throw new IllegalArgumentException("there is nothing to merge");
    TenonException.translating(() -> StatisticsFile.merge(parts, statisticsFile));
  }

  private <T> T withSamples(Function<@Nullable Path, T> work) {
    Iterable<Map<String, Tensor>> given = samples;
    if (given == null) return TenonException.translating(() -> work.apply(sampleFile));
    try (SampleSpool spool = TenonException.translating(SampleSpool::new)) {
      try {
        return TenonException.translating(
            () -> {
              long count = 0;
              for (Map<String, Tensor> sample : given) {
                report("collecting samples", count++, 0);
                spool.add(
                    sample.entrySet().stream()
                        .collect(
                            Collectors.toMap(Map.Entry::getKey, each -> each.getValue().owned())));
              }
              return work.apply(spool.finish());
            });
      } catch (TenonException e) {
        throw e.reworded(spool::withoutPaths);
      }
    }
  }

  private void report(String task, long done, long total) {
    State.checkInterrupt();
    progress.update(task, done, total);
  }

  private Photos photos() {
    return new Photos(file -> PhotoDecoder.read(file), new PixelScale(means, deviations));
  }

  private ModelSource readSettings() {
    ModelSource settings = source.settings();
    settings.allowFlex(allowFlex, null);
    settings.customOps = allowCustomOps;
    return settings;
  }

  private ConvertRequest request(@Nullable Path data) {
    QuantizeOptions quantize = null;
    if (mode != null || recipe != null) {
      quantize =
          new QuantizeOptions(
              mode == null ? null : mode.mode,
              recipe,
              perTensor,
              data,
              statistics,
              maxError,
              strict,
              null,
              null,
              this::report,
              photos(),
              smallest,
              List.of(),
              false);
      try {
        quantize.check(verify);
      } catch (IllegalArgumentException e) {
        throw new IllegalArgumentException(Methods.word(String.valueOf(e.getMessage())), e);
      }
    } else if (data != null
        || !statistics.isEmpty()
        || maxError.isPresent()
        || perTensor
        || strict) {
      throw new IllegalArgumentException(
          "calibration, statistics, maxError, perTensor and strict need quantize or recipe");
    }
    ConvertRequest request = new ConvertRequest(readSettings());
    request.quantize = quantize;
    request.verify = verify;
    request.stages = stage -> report(stage, 0, 0);
    if (target != null) request.target(new Catalog(List.of()).find("target", target));
    if (minRuntime != null) request.minRuntime = Release.parse(minRuntime);
    if (!ioTypes.isEmpty()) request.ioTypes(ioTypes.getFirst().dtype, ioTypes.getLast().dtype);
    return request;
  }
}
