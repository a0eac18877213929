package dev.tenon.driver.quantize;

import dev.tenon.compiler.quantize.Precision;
import dev.tenon.compiler.quantize.Recipe;
import dev.tenon.compiler.quantize.Recipe.Choice;
import dev.tenon.compiler.quantize.search.Attribution.Cost;
import dev.tenon.compiler.quantize.search.Fidelity;
import java.util.List;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * A recipe that gives the costliest layers more bits.
 *
 * @param layers how many of the costliest layers it changes
 * @param precision what it gives them, as a recipe spells it
 * @param error of the model with this recipe, if the conversion was measured
 * @param recipe the text of its file
 */
public record Remedy(int layers, String precision, OptionalDouble error, String recipe) {
  /** A recipe counts as a remedy if it leaves at most this share of the error. */
  private static final double MOST_LEFT = 0.95;

  private static final int FEW_LAYERS = 4;

  /**
   * Tries the costliest layer, then a few, then all. One is not always enough, because the next
   * layer rounds its result again.
   *
   * @param trial gives a way to measure a recipe, or nothing if the recipe is not allowed
   */
  static Optional<Remedy> find(
      Recipe present,
      List<Cost> costs,
      Optional<Fidelity> fidelity,
      Function<Recipe, Optional<Supplier<Fidelity>>> trial) {
    if (costs.isEmpty()) return Optional.empty();
    int all = costs.size();
    for (int count : IntStream.of(1, Math.min(FEW_LAYERS, all), all).distinct().toArray()) {
      for (Choice choice : finerThan(costs.getFirst().choice())) {
        Recipe recipe = raised(present, costs.subList(0, count), choice);
        Supplier<Fidelity> measure = trial.apply(recipe).orElse(null);
        if (measure == null) continue;
        OptionalDouble error = fidelity.stream().mapToDouble(_ -> measure.get().error()).findAny();
        if (error.isEmpty() || error.getAsDouble() < MOST_LEFT * fidelity.orElseThrow().error())
          return Optional.of(
              new Remedy(count, RecipeFile.spell(choice), error, RecipeFile.text(recipe)));
      }
    }
    return Optional.empty();
  }

  private static Recipe raised(Recipe present, List<Cost> layers, Choice choice) {
    Recipe recipe = present;
    for (Cost cost : layers) {
      if (finerThan(cost.choice()).contains(choice))
        recipe = recipe.with(cost.layer().name(), choice);
    }
    return recipe;
  }

  /** The cheapest first. */
  private static List<Choice> finerThan(Choice choice) {
    Stream<Precision> perChannel = choice.perTensor() ? Stream.of(choice.precision()) : Stream.of();
    Stream<Precision> wider =
        switch (choice.precision()) {
          case INT8 -> Stream.of(Precision.INT16X8, Precision.FLOAT);
          case WEIGHTS_INT4, DYNAMIC -> Stream.of(Precision.WEIGHTS_INT8, Precision.FP16);
          case WEIGHTS_INT8 -> Stream.of(Precision.FP16);
          case INT16X8, FP16 -> Stream.of(Precision.FLOAT);
          case FLOAT -> Stream.of();
        };
    return Stream.concat(perChannel, wider).map(each -> new Choice(each, false)).toList();
  }
}
