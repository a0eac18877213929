package dev.tenon.compiler.place;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.compiler.place.AssignmentSolver.Choice;
import dev.tenon.compiler.place.AssignmentSolver.Term;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

final class PickerTest {
  private static Term random(Random random, int... items) {
    int[] table = random.ints(16, 0, 100).toArray();
    return new Term(
        IntStream.of(items).boxed().distinct().toList(),
        options -> table[4 * options[items[0]] + options[items[1]]]);
  }

  private static double total(List<Term> terms, int[] options) {
    return terms.stream().mapToDouble(term -> term.cost().applyAsDouble(options)).sum();
  }

  private static double bruteForce(int[] counts, List<Term> terms, int[] options, int item) {
    if (item == counts.length) return total(terms, options);
    double least = Double.POSITIVE_INFINITY;
    for (options[item] = 0; options[item] < counts[item]; options[item]++)
      least = Math.min(least, bruteForce(counts, terms, options, item + 1));
    return least;
  }

  private static List<Term> graph(Random random, int count, double density) {
    List<Term> terms = new ArrayList<>();
    for (int to = 0; to < count; to++) {
      terms.add(random(random, to, to));
      for (int from = 0; from < to; from++)
        if (random.nextDouble() < density) terms.add(random(random, from, to));
    }
    return terms;
  }

  @Test
  void equalsBruteForceOnSmallGraphs() {
    for (int seed = 0; seed < 300; seed++) {
      Random random = new Random(seed);
      int[] counts = random.ints(1 + random.nextInt(8), 1, 5).toArray();
      List<Term> terms = graph(random, counts.length, random.nextDouble());
      Choice choice = new AssignmentSolver(counts, terms).pick(List.of(new int[counts.length]));
      assertThat(choice.optimal()).isTrue();
      assertThat(total(terms, choice.options().stream().mapToInt(each -> each).toArray()))
          .as("seed %d", seed)
          .isEqualTo(choice.cost())
          .isEqualTo(bruteForce(counts, terms, new int[counts.length], 0));
    }
  }

  @Test
  void equalsDynamicProgrammingOnLargeTrees() {
    Random random = new Random(1);
    int count = 2000;
    int[] counts = IntStream.range(0, count).map(_ -> 3).toArray();
    List<Term> terms = new ArrayList<>();
    double[][] below = new double[count][3];
    int[] options = new int[count];
    for (int child = count - 1; child > 0; child--) {
      // The tree has a hub, and long chains.
      int parent = List.of(0, child - 1, random.nextInt(child)).get(random.nextInt(3));
      terms.add(random(random, parent, child));
      for (options[parent] = 0; options[parent] < 3; options[parent]++) {
        double least = Double.POSITIVE_INFINITY;
        for (options[child] = 0; options[child] < 3; options[child]++)
          least =
              Math.min(
                  least,
                  below[child][options[child]] + terms.getLast().cost().applyAsDouble(options));
        below[parent][options[parent]] += least;
      }
    }
    Choice choice = new AssignmentSolver(counts, terms).pick(List.of(new int[count]));
    assertThat(choice.optimal()).isTrue();
    assertThat(choice.cost()).isEqualTo(Arrays.stream(below[0]).min().orElseThrow());
  }

  @Test
  void anEntangledGraphIsNoWorseThanThePreferredChoices() {
    int[] counts = IntStream.range(0, 14).map(_ -> 4).toArray();
    List<Term> terms = graph(new Random(2), counts.length, 1);
    List<int[]> preferred =
        List.of(new int[counts.length], IntStream.of(counts).map(_ -> 3).toArray());
    Choice choice = new AssignmentSolver(counts, terms).pick(preferred);
    assertThat(choice.optimal()).isFalse();
    preferred.forEach(options -> assertThat(choice.cost()).isLessThan(total(terms, options)));
    assertThat(new AssignmentSolver(counts, terms).pick(preferred)).isEqualTo(choice);
  }

  @Test
  void tiesGoToTheFirstOption() {
    Choice choice =
        new AssignmentSolver(
                new int[] {3, 3},
                List.of(new Term(List.of(0, 1), options -> options[0] == options[1] ? 0 : 1)))
            .pick(List.of(new int[2]));
    assertThat(choice.options()).containsExactly(0, 0);
  }
}
