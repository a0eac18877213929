package dev.tenon.core.diagnostic;

import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * How large and deep things may be, so that a damaged or hostile file is refused before it takes
 * the machine. The system property {@code tenon.limit.NAME} changes each.
 */
public enum Limit {
  NESTING(100, "levels"),
  RANK(64, "axes"),
  OPERATORS(4_000_000, "operators"),
  REPEATED_PARTS(4_000_000, "parts"),
  TENSOR_BYTES(16L << 30, "bytes"),
  UNPACKED_BYTES(8L << 30, "bytes"),
  FOLDED_BYTES(1L << 30, "bytes"),
  ARENA_BYTES(16L << 30, "bytes");

  private static final String SUFFIXES = "kmgt";

  private record Parsed(String text, long most) {}

  private final long usual;
  private final String unit;
  private final String property =
      "tenon.limit." + name().toLowerCase(Locale.ROOT).replace('_', '-');

  /** Every shape and tensor asks, so the text is parsed only when it changes. */
  @SuppressWarnings("ImmutableEnumChecker")
  private volatile @Nullable Parsed last;

  Limit(long usual, String unit) {
    this.usual = usual;
    this.unit = unit;
  }

  public String property() {
    return property;
  }

  public long most() {
    String text = System.getProperty(property);
    if (text == null) return usual;
    Parsed parsed = last;
    if (parsed == null || !parsed.text.equals(text)) last = parsed = new Parsed(text, parse(text));
    return parsed.most;
  }

  private long parse(String text) {
    Matcher form =
        Pattern.compile("(\\d{1,18})([" + SUFFIXES + "]?)").matcher(text.toLowerCase(Locale.ROOT));
    if (!form.matches())
      throw Code.USAGE
          .refuse("%s is '%s', which is not an amount", property, text)
          .hint("write it as in 200, 64m or 32g");
    int shift = form.group(2).isEmpty() ? 0 : 10 * (1 + SUFFIXES.indexOf(form.group(2)));
    return Math.min(Long.parseLong(form.group(1)), Long.MAX_VALUE >> shift) << shift;
  }

  /** Refuses an amount beyond the limit. The subject is only printed then. */
  public void check(long amount, Object subject) {
    if (amount > most()) {
      throw Code.LIMIT
          .refuse("%s needs %,d %s, and the limit is %,d", subject, amount, unit, most())
          .hint(
              "if you trust the file, raise the limit: "
                  + Setting.JVM_OPTION.to("-D" + property + "=N"));
    }
  }

  /** A size or position where only 32 bits will do, which no setting changes. */
  public static int narrow(long value) {
    if (value != (int) value)
      throw Code.LIMIT.refuse("the index or size %d needs more than 32 bits", value);
    return (int) value;
  }
}
