package dev.tenon.core.rewrite;

import java.util.Optional;

/** What a pass lists, a trace reports and a user can turn off by name. */
public sealed interface Rewrite permits Rule, BlockRule {
  String name();

  /** What the rewrite does, as the manual lists it. */
  String summary();

  /**
   * As much of the rewrite as keeps every bit of every result, the sign of zero included. An exact
   * rewrite gives itself.
   */
  Optional<Rewrite> exactPart();

  default boolean isExact() {
    return exactPart().equals(Optional.of(this));
  }
}
