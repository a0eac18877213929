package dev.tenon.driver.report;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalDouble;
import org.jspecify.annotations.Nullable;

/**
 * A JSON object under construction. What is null, false or empty text is left out, and the page
 * reads it as absent.
 */
final class Fields {
  private final Map<String, Object> map = new LinkedHashMap<>();

  Fields put(String key, @Nullable Object value) {
    // JSON has no infinity, and the page no room for it.
    if (value instanceof Double number && !(Math.abs(number) < Float.MAX_VALUE))
      map.put(key, Float.MAX_VALUE);
    else if (value != null && !value.equals("") && !value.equals(false)) map.put(key, value);
    return this;
  }

  Fields put(String key, OptionalDouble value) {
    return put(key, value.isPresent() ? (Object) value.getAsDouble() : null);
  }

  /** Kept even if it is empty. */
  Fields text(String key, String value) {
    map.put(key, value);
    return this;
  }

  Map<String, Object> done() {
    return map;
  }

  /** Pairs, and not an object, so that a name from a model is never a property's. */
  static List<List<Object>> pairs(Map<?, ?> map) {
    return map.entrySet().stream()
        .map(each -> List.<Object>of(each.getKey().toString(), each.getValue()))
        .toList();
  }
}
