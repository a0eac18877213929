package dev.tenon.cli;

import com.fasterxml.jackson.jr.ob.JSON;
import dev.tenon.core.diagnostic.Diagnostic;
import dev.tenon.core.diagnostic.Location;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.TensorType;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.UncheckedIOException;
import java.util.LinkedHashMap;
import java.util.Map;

/** The JSON that several commands share. */
final class Json {
  private Json() {}

  static void print(Map<String, ?> object, PrintWriter out) {
    out.println(text(object));
  }

  static String text(Map<String, ?> object) {
    try {
      return JSON.std.with(JSON.Feature.PRETTY_PRINT_OUTPUT).asString(object);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  static Map<String, Object> of(Diagnostic diagnostic) {
    Map<String, Object> object = new LinkedHashMap<>();
    object.put("code", diagnostic.code().toString());
    object.put("message", Flags.word(diagnostic.message()));
    object.put("locations", diagnostic.locations().stream().map(Location::describe).toList());
    if (diagnostic.hint() != null) object.put("hint", Flags.word(diagnostic.hint()));
    return object;
  }

  static Map<String, Object> of(String name, TensorType type) {
    Map<String, Object> object = new LinkedHashMap<>();
    object.put("name", name);
    object.put("type", type.dtype().toString());
    object.put("shape", type.shape().partialSizes());
    Quantization q = type.quantization();
    if (q != null && q.axis() < 0) {
      object.put("scale", q.scales().getFirst());
      object.put("zero_point", q.zeroPoints().getFirst());
    }
    return object;
  }

  /** JSON has no infinity or NaN, so the greatest number stands for them. */
  static double finite(double number) {
    return Double.isNaN(number)
        ? Double.MAX_VALUE
        : Math.clamp(number, -Double.MAX_VALUE, Double.MAX_VALUE);
  }
}
