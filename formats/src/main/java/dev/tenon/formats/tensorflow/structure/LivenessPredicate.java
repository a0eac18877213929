package dev.tenon.formats.tensorflow.structure;

import static java.util.stream.Collectors.joining;

import java.util.List;

/**
 * When a tensor is live. Formulas from one {@link LivenessPredicates} are equal only if identical.
 */
final class LivenessPredicate {
  enum Kind {
    SYMBOL,
    NOT,
    AND,
    OR,
    /** Holds in iteration 0 if its start does, and later if its step held in all earlier ones. */
    RECURRENCE;

    Kind dual() {
      return this == AND ? OR : AND;
    }
  }

  final int serial;
  final Kind kind;
  final List<LivenessPredicate> operands;

  /** A symbol's text, or a recurrence's frames. */
  final String label;

  LivenessPredicate(int serial, Kind kind, List<LivenessPredicate> operands, String label) {
    this.serial = serial;
    this.kind = kind;
    this.operands = operands;
    this.label = label;
  }

  boolean isTrue() {
    return kind == Kind.AND && operands.isEmpty();
  }

  boolean isFalse() {
    return kind == Kind.OR && operands.isEmpty();
  }

  /** The operands, if this is read as an AND or as an OR. */
  List<LivenessPredicate> terms(Kind junction) {
    return kind == junction ? operands : List.of(this);
  }

  boolean mentions(LivenessPredicate symbol) {
    return this == symbol || operands.stream().anyMatch(operand -> operand.mentions(symbol));
  }

  @Override
  public String toString() {
    if (isTrue() || isFalse()) return "#" + isTrue();
    return switch (kind) {
      case SYMBOL -> label;
      case NOT -> "~" + operands.getFirst();
      case AND, OR ->
          operands.stream()
              .map(LivenessPredicate::toString)
              .collect(joining(kind == Kind.AND ? " & " : " | ", "(", ")"));
      case RECURRENCE ->
          "{" + operands.getFirst() + ",&," + operands.getLast() + "}<" + label + ">";
    };
  }
}
