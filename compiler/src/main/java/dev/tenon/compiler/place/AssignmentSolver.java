package dev.tenon.compiler.place;

import java.util.ArrayList;
import java.util.BitSet;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.NavigableSet;
import java.util.TreeSet;
import java.util.function.ToDoubleFunction;
import java.util.stream.IntStream;

/**
 * Chooses one option for each item, so that the costs of the options and of their pairs add up to
 * the least. Items are eliminated one by one, those with the fewest neighbours first, each leaving
 * its accumulated cost as a table over its neighbours. That is exact, and linear on chains, trees
 * and residual networks.
 */
final class AssignmentSolver {
  /** The rows that all tables may have between them, which keeps large graphs linear. */
  private static final int ROWS = 1 << 19;

  private static final int LEAST_LIMIT = 1 << 8;
  private static final int GREATEST_LIMIT = 1 << 14;

  /** A cost that depends on the options of some items. */
  record Term(List<Integer> items, ToDoubleFunction<int[]> cost) {}

  /** The option of each item, and whether no choice can cost less. */
  record Choice(List<Integer> options, double cost, boolean optimal) {}

  private record Elimination(int item, List<Term> terms) {}

  private final int[] counts;
  private final List<Term> given;

  /** The terms are given the options of all items, by position. */
  AssignmentSolver(int[] counts, List<Term> terms) {
    this.counts = counts.clone();
    this.given = List.copyOf(terms);
  }

  /** Ties go to the lower option. The result costs no more than any of the preferred choices. */
  Choice pick(List<int[]> preferred) {
    Choice best = new Run(preferred.getFirst()).finish();
    for (int i = 1; i < preferred.size() && !best.optimal; i++) {
      Choice other = new Run(preferred.get(i)).finish();
      if (other.cost < best.cost) best = other;
    }
    return best;
  }

  private static double sum(List<Term> terms, int[] options) {
    double sum = 0;
    for (Term term : terms) sum += term.cost.applyAsDouble(options);
    return sum;
  }

  private final class Run {
    private final int[] options;
    private final List<Term> terms = new ArrayList<>();
    private final BitSet spent = new BitSet();
    private final List<List<Integer>> termsOf = new ArrayList<>();
    private final List<NavigableSet<Integer>> neighbours = new ArrayList<>();
    private final NavigableSet<Integer> open =
        new TreeSet<>(
            Comparator.<Integer>comparingInt(item -> neighbours.get(item).size())
                .thenComparing(item -> item));

    Run(int[] preferred) {
      options = preferred.clone();
      for (int i = 0; i < counts.length; i++) {
        termsOf.add(new ArrayList<>());
        neighbours.add(new TreeSet<>());
      }
      // An item with one option ties nothing together.
      given.forEach(
          term ->
              add(
                  new Term(
                      term.items.stream().filter(item -> counts[item] > 1).toList(), term.cost)));
      IntStream.range(0, counts.length).filter(item -> counts[item] > 1).forEach(open::add);
    }

    private void add(Term term) {
      for (int item : term.items) {
        termsOf.get(item).add(terms.size());
        term.items.stream().filter(other -> other != item).forEach(neighbours.get(item)::add);
      }
      terms.add(term);
    }

    Choice finish() {
      List<Elimination> eliminated = new ArrayList<>();
      boolean optimal = true;
      // An item whose table would be larger keeps its preferred option instead.
      int limit = Math.clamp(ROWS / Math.max(1, open.size()), LEAST_LIMIT, GREATEST_LIMIT);
      while (!open.isEmpty()) {
        boolean fits = tableSize(neighbours.get(open.getFirst())) <= limit;
        // Settling the most entangled item frees the most others.
        int item = fits ? open.removeFirst() : open.removeLast();
        List<Integer> around = List.copyOf(neighbours.get(item));
        around.forEach(open::remove);
        around.forEach(other -> neighbours.get(other).remove(item));
        if (fits) eliminated.add(eliminate(item, around));
        optimal &= fits;
        open.addAll(around);
      }
      for (Elimination each : eliminated.reversed()) minimize(each);
      return new Choice(IntStream.of(options).boxed().toList(), sum(given, options), optimal);
    }

    private long tableSize(Collection<Integer> items) {
      long size = 1;
      for (int item : items) size = Math.min(size * counts[item], Integer.MAX_VALUE);
      return size;
    }

    private Elimination eliminate(int item, List<Integer> around) {
      List<Integer> own = termsOf.get(item).stream().filter(term -> !spent.get(term)).toList();
      own.forEach(spent::set);
      Elimination elimination = new Elimination(item, own.stream().map(terms::get).toList());
      List<Integer> before = around.stream().map(other -> options[other]).toList();
      double[] table = new double[(int) tableSize(around)];
      for (int row = 0; row < table.length; row++) {
        int rest = row;
        for (int other : around.reversed()) {
          options[other] = rest % counts[other];
          rest /= counts[other];
        }
        table[row] = minimize(elimination);
      }
      for (int i = 0; i < around.size(); i++) options[around.get(i)] = before.get(i);
      add(new Term(around, chosen -> table[row(around, chosen)]));
      return elimination;
    }

    private int row(List<Integer> items, int[] chosen) {
      int row = 0;
      for (int item : items) row = row * counts[item] + chosen[item];
      return row;
    }

    /** Gives the item its best option, with the others as they are. */
    private double minimize(Elimination elimination) {
      int best = 0;
      double least = Double.POSITIVE_INFINITY;
      for (int option = 0; option < counts[elimination.item]; option++) {
        options[elimination.item] = option;
        double cost = sum(elimination.terms, options);
        if (cost < least) {
          least = cost;
          best = option;
        }
      }
      options[elimination.item] = best;
      return least;
    }
  }
}
