package dev.tenon.cli;

import dev.tenon.core.diagnostic.Diagnostic;
import dev.tenon.core.diagnostic.Location;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.driver.json.JsonText;
import java.io.PrintWriter;
import java.util.LinkedHashMap;
import java.util.Map;

/** The JSON that several commands share. */
final class Json {
  private Json() {}

  static void print(Map<String, ?> object, PrintWriter out) {
    out.println(JsonText.of(object));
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
}
