package dev.tenon.api;

import dev.tenon.compiler.quantize.search.Fidelity;
import dev.tenon.driver.convert.Conversion;
import dev.tenon.driver.quantize.QuantizeReport;
import dev.tenon.driver.verify.Verdict;
import java.util.List;
import java.util.OptionalDouble;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** What a conversion did. */
public final class ConversionResult {
  private final Conversion.Report report;
  private final long bytes;

  ConversionResult(Conversion.Report report, long bytes) {
    this.report = report;
    this.bytes = bytes;
  }

  /** The size of the written file. */
  public long bytes() {
    return bytes;
  }

  /**
   * Whether every output was compared with the source's, and agreed. A conversion that disagrees
   * throws, so false means that some were not compared, and {@link #toString} says why.
   */
  public boolean verified() {
    return report.verdict() instanceof Verdict.Agrees agrees && agrees.gaps().isEmpty();
  }

  /** The relative RMS error of the worst output, if the model was quantized and then run. */
  public OptionalDouble quantizationError() {
    return report.quantization().flatMap(QuantizeReport::fidelity).stream()
        .mapToDouble(Fidelity::error)
        .findFirst();
  }

  /** What the caller should know about the file. */
  public List<Diagnostic> warnings() {
    return report.diagnostics().stream().map(Diagnostic::of).toList();
  }

  /** A few lines for a log, as {@code tenon convert} prints them. */
  @Override
  public String toString() {
    return Stream.of(
            report.quantization().map(QuantizeReport::lines).orElse(List.of()),
            report.warnings(),
            List.of(report.verdict().summary()))
        .flatMap(List::stream)
        .map(Methods::word)
        .collect(Collectors.joining("\n"));
  }
}
