package dev.tenon.core.rewrite;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.TensorType;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Where a rule is being tried. */
public final class RewriteSite {
  /** Bounds the search ahead, so that a sweep stays linear. */
  private static final int MOST_AHEAD = 16;

  private final Builder builder;
  private final UseCounts uses;
  private final Operation original;
  private final List<TensorType> types;
  private @Nullable String reason;

  RewriteSite(Builder builder, UseCounts uses, Operation original, List<TensorType> types) {
    this.builder = builder;
    this.uses = uses;
    this.original = original;
    this.types = types;
  }

  /** Builds the replacement. What a rule builds and does not return is dropped. */
  public Builder builder() {
    return builder;
  }

  /** The shape of the op's first result. */
  public Shape shape() {
    return types.getFirst().shape();
  }

  /** How often the value is an operand or a result. Equal constants count together. */
  public int uses(Value value) {
    return uses.count(value);
  }

  /**
   * Whether the value has one use, so that its producer can be merged into the replacement and not
   * computed twice. If so, the replacement also takes over the producer's location.
   */
  public boolean absorbs(Value value) {
    if (uses(value) > 1) return false;
    builder.at(value.location().and(builder.location()));
    return true;
  }

  /** Whether the op's result soon reaches a target, passing only through the given kind of op. */
  public boolean feeds(Predicate<Op> target, Predicate<Op> through) {
    Deque<Value> frontier = new ArrayDeque<>(original.results());
    int seen = 0;
    while (!frontier.isEmpty()) {
      for (Operation user : uses.users(frontier.poll())) {
        if (target.test(user.op())) return true;
        if (++seen == MOST_AHEAD) return false;
        if (through.test(user.op())) frontier.addAll(user.results());
      }
    }
    return false;
  }

  /** Declines a pattern that matched, with the reason. The rule returns the result, null. */
  public @Nullable Value skip(String why) {
    reason = why;
    return null;
  }

  @Nullable String reason() {
    return reason;
  }
}
