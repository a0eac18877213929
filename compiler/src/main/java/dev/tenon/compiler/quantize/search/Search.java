package dev.tenon.compiler.quantize.search;

import dev.tenon.compiler.quantize.Precision;
import dev.tenon.compiler.quantize.Quantizer;
import dev.tenon.compiler.quantize.Recipe;
import dev.tenon.compiler.quantize.Recipe.Choice;
import dev.tenon.compiler.quantize.RecipeLayer;
import dev.tenon.core.ir.Program;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SequencedMap;
import java.util.function.LongConsumer;
import java.util.function.ToLongFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Finds a small mix of precisions whose error is within a budget. Each layer is tried alone at each
 * precision. Squared errors nearly add, so that ranks the single steps up by the error saved for
 * each byte spent; the first mix on that path that really is within the budget is found by
 * bisection.
 */
public final class Search {
  /** From the smallest up, for a model that may compute in floats, and for one that may not. */
  public static final List<Precision> FOR_SIZE =
      List.of(
          Precision.WEIGHTS_INT4,
          Precision.DYNAMIC,
          Precision.WEIGHTS_INT8,
          Precision.FP16,
          Precision.FLOAT);

  /** From the fastest up. Four bits are widened in every call, and so are slower than floats. */
  public static final List<Precision> FOR_SPEED = FOR_SIZE.subList(1, FOR_SIZE.size());

  public static final List<Precision> FOR_INTEGERS = List.of(Precision.INT8, Precision.INT16X8);

  /**
   * The multiplications that trying layers alone may take, which sets how many samples they get.
   */
  private static final double MOST_WORK = 5e10;

  private static final int LEAST_SAMPLES = 4;

  /** What a layer's conversions add to a file, about. */
  private static final int CONVERSION_BYTES = 100;

  private static final int MOST_RETRACTIONS = 16;

  public record Outcome(Recipe recipe, Fidelity fidelity) {}

  /** A layer's move between two rungs of the ladder. */
  private record Step(RecipeLayer layer, int from, int to, double gain) {}

  private final Quantizer quantizer;
  private final CandidateEvaluator judge;
  private final List<Precision> ladder;
  private final boolean perTensor;
  private final ToLongFunction<Program> size;
  private final LongConsumer progress;
  private final Map<Recipe, Outcome> outcomes = new HashMap<>();

  /** The rungs that differ for each layer. Few weights, for one, are never stored in 4 bits. */
  private final Map<RecipeLayer, List<Integer>> rungs = new LinkedHashMap<>();

  /**
   * {@code size} gives the bytes of a program's file, and {@code progress} is told before each
   * trial how many are known to follow it.
   */
  public Search(
      Quantizer quantizer,
      CandidateEvaluator judge,
      List<Precision> ladder,
      boolean perTensor,
      ToLongFunction<Program> size,
      LongConsumer progress) {
    this.quantizer = quantizer;
    this.judge = judge;
    this.ladder = ladder;
    this.perTensor = perTensor;
    this.size = size;
    this.progress = progress;
  }

  private void findRungs() {
    if (!rungs.isEmpty()) return;
    for (int rung = 0; rung < ladder.size() - 1; rung++) {
      for (RecipeLayer layer : quantizer.apply(Recipe.uniform(choice(rung))).noise().keySet())
        rungs.computeIfAbsent(layer, _ -> new ArrayList<>()).add(rung);
    }
    rungs.values().forEach(each -> each.add(ladder.size() - 1));
  }

  /** The whole model on the lowest rung, if that is within the budget. It takes one trial. */
  public Optional<Outcome> lowest(double budget) {
    return Optional.of(trial(Recipe.uniform(choice(0))))
        .filter(each -> each.fidelity().bound() <= budget);
  }

  /** The whole model on each rung, from the lowest. */
  public List<Outcome> uniform() {
    return IntStream.range(0, ladder.size())
        .mapToObj(rung -> trial(Recipe.uniform(choice(rung))))
        .toList();
  }

  /** Empty if not even the top of the ladder is within the budget. */
  public Optional<Outcome> within(double budget) {
    // Scales and conversions can make a small model's coarser file the larger one.
    return Stream.concat(uniform().reversed().stream(), Stream.of(mix(budget)))
        .filter(each -> each.fidelity().bound() <= budget)
        .map(each -> Map.entry(each, size.applyAsLong(quantizer.apply(each.recipe()).program())))
        .min(Map.Entry.comparingByValue())
        .map(Map.Entry::getKey);
  }

  private Outcome mix(double budget) {
    findRungs();
    Outcome best = trial(recipe(List.of()));
    if (best.fidelity().bound() <= budget) return best;
    Outcome top = trial(Recipe.uniform(choice(ladder.size() - 1)));
    if (top.fidelity().bound() > budget) return top;
    List<Step> path = path();
    best = trial(recipe(path));
    if (best.fidelity().bound() > budget) return best;
    int enough = path.size();
    for (int tooFew = 0; enough - tooFew > 1; ) {
      int middle = (tooFew + enough) / 2;
      Outcome tried = trial(recipe(path.subList(0, middle)));
      if (tried.fidelity().bound() > budget) {
        tooFew = middle;
      } else {
        enough = middle;
        best = tried;
      }
    }
    // The last step may have been a large one, and made some before it needless.
    List<Step> taken = new ArrayList<>(path.subList(0, enough));
    for (int i = enough - 2; i >= Math.max(0, enough - 1 - MOST_RETRACTIONS); i--) {
      Step step = taken.get(i);
      if (taken.stream()
          .anyMatch(later -> later.layer().equals(step.layer()) && later.to() > step.to()))
        continue;
      taken.remove(i);
      Outcome tried = trial(recipe(taken));
      if (tried.fidelity().bound() <= budget) best = tried;
      else taken.add(i, step);
    }
    return best;
  }

  /** All layers' steps up the ladder, the most rewarding first. */
  private List<Step> path() {
    double trials = rungs.values().stream().mapToInt(List::size).sum();
    CandidateEvaluator quick =
        judge.limitedTo(
            (int)
                Math.max(
                    LEAST_SAMPLES, MOST_WORK / (1 + trials * Attribution.work(quantizer.model()))));
    long[] left = {
      rungs.values().stream()
          .flatMap(List::stream)
          .filter(rung -> ladder.get(rung) != Precision.FLOAT)
          .count()
    };
    List<Step> steps = new ArrayList<>();
    rungs.forEach(
        (layer, own) -> {
          double[] errors = new double[ladder.size()];
          for (int rung : own) {
            if (ladder.get(rung) == Precision.FLOAT) continue;
            progress.accept(--left[0]);
            errors[rung] =
                Math.pow(
                    Math.min(1e6, Attribution.alone(quantizer, layer, choice(rung), quick)), 2);
          }
          for (Optional<Step> next = step(layer, own.getFirst(), own, errors);
              next.isPresent();
              next = step(layer, next.get().to(), own, errors)) steps.add(next.get());
        });
    steps.sort(Comparator.comparingDouble(step -> -step.gain()));
    return steps;
  }

  private Optional<Step> step(RecipeLayer layer, int from, List<Integer> own, double[] errors) {
    return own.stream()
        .filter(to -> to > from)
        .map(
            to ->
                new Step(
                    layer,
                    from,
                    to,
                    (errors[from] - errors[to])
                        / Math.max(1, bytes(layer, to) - bytes(layer, from))))
        .max(Comparator.comparingDouble(Step::gain));
  }

  private double bytes(RecipeLayer layer, int rung) {
    double weights = (double) layer.weights();
    return switch (ladder.get(rung)) {
      case WEIGHTS_INT4 -> 0.5625 * weights;
      case DYNAMIC, INT8 -> weights;
      case WEIGHTS_INT8, INT16X8 -> weights + CONVERSION_BYTES;
      case FP16 -> 2 * weights + CONVERSION_BYTES;
      case FLOAT -> 4 * weights;
    };
  }

  private Recipe recipe(List<Step> steps) {
    Map<RecipeLayer, Integer> reached = new HashMap<>();
    rungs.forEach((layer, own) -> reached.put(layer, own.getFirst()));
    steps.forEach(step -> reached.merge(step.layer(), step.to(), Math::max));
    SequencedMap<String, Choice> entries = new LinkedHashMap<>();
    for (RecipeLayer layer : quantizer.layers()) {
      if (reached.getOrDefault(layer, 0) > 0)
        entries.put(layer.name(), choice(reached.getOrDefault(layer, 0)));
    }
    return new Recipe(choice(0), entries);
  }

  private Choice choice(int rung) {
    return new Choice(ladder.get(rung), perTensor);
  }

  private Outcome trial(Recipe recipe) {
    return outcomes.computeIfAbsent(
        recipe,
        _ -> {
          progress.accept(0);
          return new Outcome(recipe, judge.measure(quantizer.apply(recipe).program()));
        });
  }
}
