package dev.tenon.driver.report;

import dev.tenon.compiler.quantize.search.Attribution;
import dev.tenon.compiler.quantize.search.Measure;
import dev.tenon.driver.json.JsonText;
import dev.tenon.driver.quantize.QuantizeReport;
import java.util.LinkedHashMap;
import java.util.Map;

/** What quantizing cost, for scripts. */
public final class QuantizationJson {
  private QuantizationJson() {}

  public static Map<String, Object> of(QuantizeReport report) {
    Map<String, Object> object = new LinkedHashMap<>();
    object.put("float_weight_bytes", report.floatBytes());
    Map<String, Long> mix = new LinkedHashMap<>();
    report.mix().forEach((precision, count) -> mix.put(precision.toString(), count));
    object.put("layers_by_precision", mix);
    report
        .fidelity()
        .ifPresent(
            measured -> {
              object.put("error", JsonText.finite(measured.error()));
              object.put("worst_output", measured.output());
              object.put("samples", measured.samples());
              measured
                  .measures()
                  .forEach((measure, value) -> object.put(key(measure), JsonText.finite(value)));
            });
    report.recipe().ifPresent(file -> object.put("recipe", file.toString()));
    object.put("layers", report.costs().stream().map(QuantizationJson::of).toList());
    return object;
  }

  private static Map<String, Object> of(Attribution.Cost cost) {
    Map<String, Object> object = new LinkedHashMap<>();
    object.put("name", cost.layer().name());
    object.put("precision", cost.choice().precision().toString());
    object.put("rounding_error", JsonText.finite(cost.noise()));
    object.put("output_error", JsonText.finite(cost.alone()));
    object.put("output_error_estimated", cost.estimated());
    return object;
  }

  private static String key(Measure measure) {
    return switch (measure) {
      case TOP_1 -> "top1_agreement";
      case COSINE -> "cosine";
      case DIVERGENCE -> "divergence";
      case EQUAL -> "equal_share";
    };
  }
}
