package dev.tenon.driver.quantize;

import dev.tenon.core.diagnostic.Setting;
import java.nio.file.Path;
import java.util.List;
import java.util.OptionalDouble;
import org.jspecify.annotations.Nullable;

/**
 * How a model is quantized.
 *
 * @param mode a precision for all layers, or {@link #AUTO}; null with a recipe
 * @param calibration a .npz or .npy file of samples, or a folder of them or of photos
 * @param statistics files of saved statistics, which are merged and used in place of calibrating
 * @param maxError the budget of a search; with any other mode, a limit that the result must keep
 * @param strict refuse a model that should be integer but has an op in floats
 * @param smallest whether a search wants the smallest mix, and not the fastest
 * @param assumedRange nothing, or the least and greatest value of any tensor that has no other
 *     range
 * @param seeksRemedy whether to spend a few more trials on a {@link Remedy}
 */
public record QuantizeOptions(
    @Nullable String mode,
    @Nullable Path recipe,
    boolean perTensor,
    @Nullable Path calibration,
    List<Path> statistics,
    OptionalDouble maxError,
    boolean strict,
    @Nullable Path saveRecipe,
    @Nullable Path saveStatistics,
    Progress progress,
    Photos photos,
    boolean smallest,
    List<Double> assumedRange,
    boolean seeksRemedy) {

  /** To int8, by the ranges from training. */
  public static QuantizeOptions uncalibrated(boolean strict, List<Double> assumedRange) {
    return new QuantizeOptions(
        "int8",
        null,
        false,
        null,
        List.of(),
        OptionalDouble.empty(),
        strict,
        null,
        null,
        Progress.NONE,
        Photos.UNREADABLE,
        false,
        assumedRange,
        false);
  }

  public static final String AUTO = "auto";
  public static final List<String> MODES =
      List.of("fp16", "dynamic", "weights-int8", "weights-int4", "int8", "int16x8", AUTO);

  /** Follows the slow parts. */
  public interface Progress {
    Progress NONE = (_, _, _) -> {};

    /** The total is 0 while it is not known. A task ends with {@code done} equal to it. */
    void update(String task, long done, long total);
  }

  public static QuantizeOptions of(String mode, @Nullable Path calibration) {
    return new QuantizeOptions(
        mode,
        null,
        false,
        calibration,
        List.of(),
        OptionalDouble.empty(),
        false,
        null,
        null,
        Progress.NONE,
        Photos.UNREADABLE,
        false,
        List.of(),
        false);
  }

  /** Throws an {@link IllegalArgumentException} for settings that contradict each other. */
  public void check(boolean verifies) {
    boolean auto = AUTO.equals(mode);
    require(
        mode == null || MODES.contains(mode),
        Setting.QUANTIZE
            + " must be one of "
            + String.join(", ", MODES)
            + ", but is '"
            + mode
            + "'");
    require(
        recipe == null || (mode == null && !perTensor),
        "a recipe has its own precisions, so "
            + Setting.RECIPE
            + " takes no "
            + Setting.QUANTIZE
            + " or "
            + Setting.PER_TENSOR);
    require(
        !auto || maxError.isPresent(), Setting.QUANTIZE.to("auto") + " needs " + Setting.MAX_ERROR);
    require(
        maxError.isEmpty()
            || (maxError.getAsDouble() > 0 && Double.isFinite(maxError.getAsDouble())),
        Setting.MAX_ERROR + " must be a positive number, such as 0.02");
    require(
        maxError.isEmpty() || calibration != null,
        Setting.MAX_ERROR + " needs " + Setting.CALIBRATION + ", to measure the error on");
    require(
        maxError.isEmpty() || verifies || auto,
        Setting.MAX_ERROR + " is a check that " + Setting.NO_VERIFY + " skips");
    require(
        !strict || mode == null || auto || mode.startsWith("int"),
        Setting.STRICT + " is for integer models, and " + mode + " computes in floats");
    require(!smallest || auto, Setting.SMALLEST + " needs " + Setting.QUANTIZE.to(AUTO));
    require(
        !photos.scale().isGiven() || calibration != null,
        Setting.MEAN + " and " + Setting.STD + " need " + Setting.CALIBRATION);
    require(
        saveStatistics == null || calibration != null || !statistics.isEmpty(),
        Setting.SAVE_STATISTICS + " needs " + Setting.CALIBRATION);
  }

  private static void require(boolean holds, String message) {
    if (!holds) throw new IllegalArgumentException(message);
  }

  boolean searches() {
    return AUTO.equals(mode);
  }
}
