package dev.tenon.cli;

import dev.tenon.driver.image.PixelScale;
import dev.tenon.driver.quantize.Photos;
import dev.tenon.driver.quantize.QuantizeOptions;
import dev.tenon.driver.quantize.QuantizeOptions.Progress;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.OptionalDouble;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;

/** The flags that become {@link QuantizeOptions}. */
@Command
@Heading("Quantization")
final class QuantizeFlags {
  @Option(
      names = "--quantize",
      paramLabel = "MODE",
      completionCandidates = Modes.class,
      description =
          "fp16, dynamic, weights-int8, weights-int4, int8, int16x8, or auto with --max-error.")
  @Nullable String mode;

  @Option(
      names = "--calibration",
      paramLabel = "DATA",
      description =
          "Sample inputs: a .npz by input name, a .npy, or a folder of them or of photos.")
  @Nullable Path calibration;

  @Option(
      names = "--mean",
      split = ",",
      paramLabel = "M",
      description = "A photo's input is (pixel - M) / S. One number, or one for each channel.")
  List<Double> means = new ArrayList<>();

  @Option(names = "--std", split = ",", paramLabel = "S", description = "See --mean. Default: 1.")
  List<Double> deviations = new ArrayList<>();

  @Option(
      names = "--smallest",
      description = "Makes auto choose the smallest mix, and not the fastest.")
  boolean smallest;

  @Option(
      names = "--max-error",
      paramLabel = "E",
      description = "The most relative RMS error that any output may have.")
  @Nullable Double maxError;

  @Option(
      names = "--per-tensor",
      description = "Gives weights one scale, and not one for each channel.")
  boolean perTensor;

  @Option(
      names = "--strict",
      description = "Refuses an integer model that has an operator in floats.")
  boolean strict;

  @Option(
      names = "--recipe",
      paramLabel = "FILE.json",
      description = "Quantizes each layer as the file says.")
  @Nullable Path recipe;

  @Option(
      names = "--save-recipe",
      paramLabel = "FILE.json",
      description = "Saves each layer's precision. Default with auto: beside the output.")
  @Nullable Path saveRecipe;

  @Option(
      names = "--statistics",
      paramLabel = "FILE.npz",
      description = "Uses saved statistics in place of calibrating. Repeat it to merge several.")
  List<Path> statistics = new ArrayList<>();

  @Option(
      names = "--save-statistics",
      paramLabel = "FILE.npz",
      description = "Saves what calibration found, for use with any mode.")
  @Nullable Path saveStatistics;

  /** Null if the model is not to be quantized. */
  @Nullable QuantizeOptions options(CommandLine command, boolean verifies, Progress progress) {
    if (mode == null && recipe == null) {
      for (String flag :
          List.of(
              "--calibration",
              "--mean",
              "--std",
              "--smallest",
              "--max-error",
              "--per-tensor",
              "--strict",
              "--save-recipe",
              "--statistics",
              "--save-statistics")) {
        if (command.getParseResult().hasMatchedOption(flag))
          throw new ParameterException(command, flag + " needs --quantize or --recipe");
      }
      return null;
    }
    QuantizeOptions options =
        new QuantizeOptions(
            mode,
            recipe,
            perTensor,
            calibration,
            statistics,
            maxError == null ? OptionalDouble.empty() : OptionalDouble.of(maxError),
            strict,
            saveRecipe,
            saveStatistics,
            progress,
            new Photos(ImageFile::read, new PixelScale(means, deviations)),
            smallest,
            List.of(),
            command.getParseResult().hasMatchedOption("--report"));
    try {
      options.check(verifies);
    } catch (IllegalArgumentException e) {
      throw new ParameterException(command, e.getMessage(), e);
    }
    return options;
  }

  static final class Modes implements Iterable<String> {
    @Override
    public Iterator<String> iterator() {
      return QuantizeOptions.MODES.iterator();
    }
  }
}
