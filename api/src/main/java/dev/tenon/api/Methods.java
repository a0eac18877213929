package dev.tenon.api;

import dev.tenon.core.diagnostic.Setting;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** Words the library's messages for Java callers, for whom each {@link Setting} is a method. */
final class Methods {
  private Methods() {}

  static String word(String message) {
    return Setting.word(message, Methods::spell);
  }

  private static String spell(Setting setting, @Nullable String value) {
    String method =
        switch (setting) {
          case ASSETS -> "Source.assets";
          case CHANNELS_LAST -> "Source.channelsLast";
          case INPUT_SHAPE -> "Source.inputShape";
          case INPUTS -> "Source.inputs";
          case OUTPUTS -> "Source.outputs";
          case SIGNATURE -> "Source.signatures";
          case ALLOW_CUSTOM_OPS -> "Converter.allowCustomOps";
          case ALLOW_FLEX -> "Converter.allowFlex";
          case CALIBRATION -> "Converter.calibration";
          case IO_TYPE -> "Converter.ioType";
          case MAX_ERROR -> "Converter.maxError";
          case MEAN -> "Converter.mean";
          case STD -> "Converter.std";
          case SMALLEST -> "Converter.smallest";
          case MIN_RUNTIME -> "Converter.minRuntime";
          case NO_VERIFY -> "Converter.verify(false)";
          case PER_TENSOR -> "Converter.perTensor";
          case QUANTIZE -> "Converter.quantize";
          case RECIPE -> "Converter.recipe";
          case SAVE_STATISTICS -> "Converter.calibrate";
          case STRICT -> "Converter.strict";
          case TARGET -> "Converter.target";
          case JVM_OPTION -> "the JVM option";
          case COMPOSITES,
              DISABLE_RULE,
              EXACT,
              HARDWARE,
              INPUT,
              INTEGER_MATH,
              KERNELS,
              LAYERS,
              SAVE_RECIPE,
              STABLEHLO_VERSION ->
              null;
        };
    if (method == null)
      return "the tenon command's --" + setting.id() + (value == null ? "" : " " + value);
    return value == null ? method : method + arguments(setting, value);
  }

  private static String arguments(Setting setting, String value) {
    return switch (setting) {
      case JVM_OPTION -> " " + value;
      case QUANTIZE -> "(QuantizeMode." + value.toUpperCase(Locale.ROOT).replace('-', '_') + ")";
      case INPUT_SHAPE -> "(" + value.replaceFirst("(.*)=", "\"$1\", ") + ")";
      default -> "(\"" + value + "\")";
    };
  }
}
