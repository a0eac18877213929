package dev.tenon.compiler.quantize.search;

import java.util.Map;

/**
 * How near a quantized model's outputs are to the float model's.
 *
 * @param error the RMS of the difference over the RMS of the float output, for the worst output or
 *     small part of one
 * @param bound what the error is unlikely to exceed on other samples like these
 * @param first the error on the first sample alone
 * @param part which positions of the output have that error, or empty for all of it
 * @param ofIds whether that output holds ids, whose error is the share of them that differ
 * @param measures those that suit the outputs, each over all the rows that it suits
 */
public record Fidelity(
    double error,
    double bound,
    double first,
    String output,
    String part,
    boolean ofIds,
    Map<Measure, Double> measures,
    int samples) {
  /** Of a model in which rounding keeps a loop from ending. */
  public static final Fidelity ENDLESS =
      new Fidelity(
          Double.POSITIVE_INFINITY,
          Double.POSITIVE_INFINITY,
          Double.POSITIVE_INFINITY,
          "",
          "",
          false,
          Map.of(),
          0);

  /** The output with the worst error, or its part, as messages name it. */
  public String subject() {
    return "'" + output + "'" + (part.isEmpty() ? "" : " (" + part + ")");
  }
}
