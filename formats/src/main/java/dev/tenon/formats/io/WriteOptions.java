package dev.tenon.formats.io;

import dev.tenon.core.device.Hardware;
import dev.tenon.core.device.Release;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Setting;
import org.jspecify.annotations.Nullable;

/**
 * What the user may choose about a written model.
 *
 * @param stablehloVersion the release that a portable artifact is for; null for the default
 * @param minRuntime the oldest release that must run a .tflite; null for the stock one
 * @param hardware the device that a .tflite's operators are chosen for; null for the CPU
 */
public record WriteOptions(
    @Nullable String stablehloVersion,
    @Nullable Release minRuntime,
    @Nullable Hardware hardware,
    Quantized quantized) {
  public static final WriteOptions DEFAULT = new WriteOptions(null, null, null, Quantized.AS_FOUND);

  /** How StableHLO spells what is quantized. */
  public enum Quantized {
    /**
     * In uniform types if the model computes in them; a float model's stray roundings in plain
     * arithmetic.
     */
    AS_FOUND,
    UNIFORM_TYPES,
    /** In plain integers, which XLA compiles. */
    INTEGER_MATH
  }

  /** For the formats that have no versions to choose from. */
  public void refuseStablehloVersion() {
    if (stablehloVersion != null)
      throw Code.WRONG_FORMAT
          .refuse("%s applies only to a portable artifact", Setting.STABLEHLO_VERSION)
          .hint("end the output's name with .mlirbc");
  }

  /** For the formats that LiteRT does not run. */
  public void refuseLiteTarget() {
    if (minRuntime != null || hardware != null)
      throw Code.WRONG_FORMAT
          .refuse("%s and %s apply only to a .tflite", Setting.TARGET, Setting.MIN_RUNTIME)
          .hint("end the output's name with .tflite");
  }

  /** For the formats that have one way to spell what is quantized. */
  public void refuseIntegerMath() {
    if (quantized == Quantized.INTEGER_MATH)
      throw Code.WRONG_FORMAT
          .refuse("%s applies only to StableHLO", Setting.INTEGER_MATH)
          .hint("end the output's name with .mlir or .mlirbc");
  }
}
