package dev.tenon.formats.tensorflow.structure;

import dev.tenon.formats.tensorflow.structure.LivenessPredicate.Kind;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Makes formulas, simplified and interned, so that identity proves two of them equivalent. */
final class LivenessPredicates {
  /** Simplifying calls itself, and past this depth leaves terms as they are. */
  private static final int MOST_DEPTH = 24;

  private final Map<List<Object>, LivenessPredicate> interned = new HashMap<>();
  private final Map<LivenessPredicate, LivenessPredicate> negations = new HashMap<>();
  private int depth;

  private LivenessPredicate intern(Kind kind, List<LivenessPredicate> operands, String label) {
    return interned.computeIfAbsent(
        List.of(kind, operands, label),
        _ -> new LivenessPredicate(interned.size(), kind, operands, label));
  }

  LivenessPredicate constant(boolean value) {
    return intern(value ? Kind.AND : Kind.OR, List.of(), "");
  }

  LivenessPredicate symbol(String text) {
    return intern(Kind.SYMBOL, List.of(), text);
  }

  LivenessPredicate recurrence(LivenessPredicate start, LivenessPredicate step, String frames) {
    return start.isFalse() ? start : intern(Kind.RECURRENCE, List.of(start, step), frames);
  }

  LivenessPredicate and(LivenessPredicate... operands) {
    return junction(Kind.AND, List.of(operands));
  }

  LivenessPredicate not(LivenessPredicate formula) {
    LivenessPredicate negation = negations.get(formula);
    if (negation != null) return negation;
    negation =
        switch (formula.kind) {
          case NOT -> formula.operands.getFirst();
          case AND, OR ->
              junction(formula.kind.dual(), formula.operands.stream().map(this::not).toList());
          case SYMBOL, RECURRENCE -> intern(Kind.NOT, List.of(formula), "");
        };
    negations.put(formula, negation);
    return negation;
  }

  /** The AND or the OR of the operands. The comments speak of AND, and hold dually for OR. */
  LivenessPredicate junction(Kind kind, List<LivenessPredicate> operands) {
    Set<LivenessPredicate> terms = new TreeSet<>(Comparator.comparingInt(term -> term.serial));
    operands.forEach(operand -> terms.addAll(operand.terms(kind)));
    if (terms.size() == 1) return terms.iterator().next();
    LivenessPredicate absorbing = constant(kind == Kind.OR);
    if (terms.contains(absorbing)) return absorbing;
    depth++;
    try {
      LivenessPredicate simpler =
          terms.isEmpty() || depth > MOST_DEPTH ? null : simplify(kind, terms);
      return simpler != null ? simpler : intern(kind, List.copyOf(terms), "");
    } finally {
      depth--;
    }
  }

  private @Nullable LivenessPredicate simplify(Kind kind, Set<LivenessPredicate> terms) {
    for (LivenessPredicate term : terms) {
      // a & ~a, and a & b & (~a | ~b), are false.
      if (terms.containsAll(not(term).terms(kind))) return constant(kind == Kind.OR);
      // a & (~a | b) is a & b.
      if (term.kind == kind.dual()) {
        List<LivenessPredicate> open =
            term.operands.stream().filter(each -> !terms.contains(not(each))).toList();
        if (open.size() < term.operands.size()) {
          return junction(kind, replaced(terms, List.of(term), junction(kind.dual(), open)));
        }
      }
      // {s,&,x} & ~x is s: a loop that starts leaves once.
      if (kind == Kind.AND
          && term.kind == Kind.RECURRENCE
          && terms.contains(not(term.operands.getLast()))) {
        return junction(
            kind,
            replaced(terms, List.of(term, not(term.operands.getLast())), term.operands.getFirst()));
      }
    }
    // (a | b) & (a | c) is a | (b & c).
    List<LivenessPredicate> common = new ArrayList<>(terms.iterator().next().terms(kind.dual()));
    terms.forEach(term -> common.retainAll(term.terms(kind.dual())));
    if (common.isEmpty()) return null;
    List<LivenessPredicate> rests =
        terms.stream().map(term -> without(kind.dual(), term, common)).toList();
    common.add(junction(kind, rests));
    return junction(kind.dual(), common);
  }

  /** The formula, read as an AND or as an OR, less some of its terms. */
  LivenessPredicate without(
      Kind kind, LivenessPredicate formula, Collection<LivenessPredicate> dropped) {
    return junction(
        kind, formula.terms(kind).stream().filter(term -> !dropped.contains(term)).toList());
  }

  private static List<LivenessPredicate> replaced(
      Set<LivenessPredicate> terms, List<LivenessPredicate> old, LivenessPredicate by) {
    return Stream.concat(terms.stream().filter(term -> !old.contains(term)), Stream.of(by))
        .toList();
  }
}
