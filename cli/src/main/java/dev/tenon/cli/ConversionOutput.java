package dev.tenon.cli;

import dev.tenon.core.diagnostic.Location;
import dev.tenon.core.rewrite.Rewriter.Event;
import dev.tenon.driver.convert.Conversion;
import dev.tenon.driver.json.JsonText;
import dev.tenon.driver.report.QuantizationJson;
import dev.tenon.driver.verify.Verdict;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;

/** What a conversion did, for people and for scripts. */
final class ConversionOutput {
  private ConversionOutput() {}

  /** The warnings, and the verdict unless the check was turned off. */
  static void conclude(Conversion.Report report, boolean verified, Messages messages) {
    report.diagnostics().forEach(messages::warning);
    if (!verified) return;
    String line =
        (report.quantization().isPresent() ? "before quantizing, " : "")
            + report.verdict().summary();
    if (report.verdict().status() == Verdict.Status.VERIFIED) messages.success(line);
    else messages.caveat(line);
  }

  static String describe(Event event) {
    String place =
        event.location().equals(Location.unknown()) ? "" : " in " + event.location().brief();
    return event.skipped() == null
        ? "fired   " + event.rule() + place
        : "skipped " + event.rule() + place + ": " + event.skipped();
  }

  static Map<String, Object> toJson(Path output, Conversion.Report report, boolean explain) {
    Map<String, Object> object = new LinkedHashMap<>();
    object.put("output", output.toString());
    object.put("bytes", output.toFile().length());
    object.put("verification", toJson(report.verdict()));
    object.put("warnings", report.diagnostics().stream().map(Json::of).toList());
    report.quantization().ifPresent(each -> object.put("quantization", QuantizationJson.of(each)));
    if (explain)
      object.put(
          "rewrites", report.events().stream().map(ConversionOutput::toJson).distinct().toList());
    return object;
  }

  private static Map<String, Object> toJson(Verdict verdict) {
    Map<String, Object> object = new LinkedHashMap<>();
    object.put("status", verdict.status().name().toLowerCase(Locale.ROOT));
    object.put("summary", Flags.word(verdict.summary()));
    if (verdict instanceof Verdict.Agrees agrees)
      object.put("error", JsonText.finite(agrees.error()));
    return object;
  }

  private static Map<String, Object> toJson(Event event) {
    Map<String, Object> object = new LinkedHashMap<>();
    object.put("rule", event.rule());
    object.put("location", event.location().brief());
    if (event.skipped() != null) object.put("skipped", event.skipped());
    return object;
  }
}
