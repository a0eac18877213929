package dev.tenon.compiler.place;

import dev.tenon.core.diagnostic.Location;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * Keeps operators out of placement. Patterns match whole names; an operator has two, its builtin's
 * and its result's.
 *
 * @param includedSignatures overrides the skipped ones
 * @param onlyOperators if there are any, all that match none are skipped
 */
public record OperatorFilter(
    List<Pattern> skippedSignatures,
    List<Pattern> includedSignatures,
    List<Pattern> skippedOperators,
    List<Pattern> onlyOperators) {
  public static final OperatorFilter NONE =
      new OperatorFilter(List.of(), List.of(), List.of(), List.of());

  boolean skips(String signature, String builtin, Location location) {
    return (matches(skippedSignatures, signature) && !matches(includedSignatures, signature))
        || matches(skippedOperators, builtin, location.tensorName())
        || (!onlyOperators.isEmpty() && !matches(onlyOperators, builtin, location.tensorName()));
  }

  private static boolean matches(List<Pattern> patterns, String... names) {
    return patterns.stream()
        .anyMatch(pattern -> Stream.of(names).anyMatch(pattern.asMatchPredicate()));
  }
}
