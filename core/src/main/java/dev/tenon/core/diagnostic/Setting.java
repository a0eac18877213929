package dev.tenon.core.diagnostic;

import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Something that the user can choose, which a message may refer to. The library does not know how
 * its caller spells that choice, so a setting stands in a message as a placeholder, such as {@code
 * {setting:input-shape}}. Each front end {@linkplain #word words} it: as a flag, or as a Java
 * method.
 */
public enum Setting {
  ALLOW_CUSTOM_OPS,
  ALLOW_FLEX,
  ASSETS,
  CALIBRATION,
  CHANNELS_LAST,
  COMPOSITES,
  DISABLE_RULE,
  EXACT,
  HARDWARE,
  INPUT,
  INPUT_SHAPE,
  INPUTS,
  INTEGER_MATH,
  IO_TYPE,
  /** An option of the JVM, which is always given with its value. */
  JVM_OPTION,
  KERNELS,
  LAYERS,
  MAX_ERROR,
  MEAN,
  MIN_RUNTIME,
  NO_VERIFY,
  OUTPUTS,
  PER_TENSOR,
  QUANTIZE,
  RECIPE,
  SAVE_RECIPE,
  SAVE_STATISTICS,
  SIGNATURE,
  SMALLEST,
  STABLEHLO_VERSION,
  STD,
  STRICT,
  TARGET;

  /** How a front end spells a setting. */
  public interface Wording {
    /** The value is null where the message only names the setting. */
    String spell(Setting setting, @Nullable String value);
  }

  private static final Pattern PLACEHOLDER = Pattern.compile("\\{setting:([a-z-]+)(?: ([^{}]+))?}");

  /** The name in lower case, with hyphens. */
  public String id() {
    return name().toLowerCase(Locale.ROOT).replace('_', '-');
  }

  /** The placeholder for this setting with a value. */
  public String to(Object value) {
    return "{setting:" + id() + " " + value + "}";
  }

  @Override
  public String toString() {
    return "{setting:" + id() + "}";
  }

  /** Replaces the placeholders in a message with a front end's own terms. */
  public static String word(String message, Wording wording) {
    return PLACEHOLDER
        .matcher(message)
        .replaceAll(
            found ->
                Matcher.quoteReplacement(
                    Stream.of(values())
                        .filter(each -> each.id().equals(found.group(1)))
                        .findFirst()
                        .map(each -> wording.spell(each, found.group(2)))
                        .orElse(found.group())));
  }

  /** Whether a message has a placeholder. */
  public static boolean isNamedIn(String message) {
    return PLACEHOLDER.matcher(message).find();
  }
}
