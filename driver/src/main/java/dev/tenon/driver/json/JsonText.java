package dev.tenon.driver.json;

import com.fasterxml.jackson.jr.ob.JSON;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Map;

/** Writes maps, lists, strings and numbers as JSON. */
public final class JsonText {
  private JsonText() {}

  /** With line breaks and indentation. */
  public static String of(Map<String, ?> object) {
    try {
      return JSON.std.with(JSON.Feature.PRETTY_PRINT_OUTPUT).asString(object);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** JSON has no infinity or NaN, so the greatest number stands for them. */
  public static double finite(double number) {
    return Double.isNaN(number)
        ? Double.MAX_VALUE
        : Math.clamp(number, -Double.MAX_VALUE, Double.MAX_VALUE);
  }
}
