package dev.tenon.compiler.quantize.search;

import java.util.OptionalDouble;

/**
 * How near a quantized model's outputs are to the float model's.
 *
 * @param error the RMS of the difference over the RMS of the float output, for the worst output or
 *     small part of one
 * @param bound what the error is unlikely to exceed on other samples like these
 * @param first the error on the first sample alone
 * @param part which positions of the output have that error, or empty for all of it
 * @param agreement the share of rows whose greatest element is in the same place, if any output has
 *     rows
 */
public record Fidelity(
    double error,
    double bound,
    double first,
    String output,
    String part,
    OptionalDouble agreement,
    int samples) {
  /** Of a model in which rounding keeps a loop from ending. */
  public static final Fidelity ENDLESS =
      new Fidelity(
          Double.POSITIVE_INFINITY,
          Double.POSITIVE_INFINITY,
          Double.POSITIVE_INFINITY,
          "",
          "",
          OptionalDouble.empty(),
          0);

  /** The output with the worst error, or its part, as messages name it. */
  public String subject() {
    return "'" + output + "'" + (part.isEmpty() ? "" : " (" + part + ")");
  }
}
