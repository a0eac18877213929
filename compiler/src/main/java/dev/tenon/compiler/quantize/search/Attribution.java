package dev.tenon.compiler.quantize.search;

import static java.util.Objects.requireNonNull;

import dev.tenon.compiler.quantize.Quantizer;
import dev.tenon.compiler.quantize.Recipe;
import dev.tenon.compiler.quantize.Recipe.Choice;
import dev.tenon.compiler.quantize.RecipeLayer;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Program;
import dev.tenon.core.nn.Weighted;
import dev.tenon.core.tensor.Shape;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.stream.LongStream;

/** Finds the layers whose quantization costs the most. */
public final class Attribution {
  /** Multiplications that the trials may take in all, and ops that they may have to prepare. */
  private static final double MOST_WORK = 4e9;

  private static final long MOST_OPS = 6000;
  private static final int MOST_SAMPLES = 32;
  private static final int LEAST_TRIALS = 3;

  /**
   * One layer's cost.
   *
   * @param noise the relative error that its rounding adds to its own weights and results
   * @param alone the error of the model's output if only this layer is quantized
   * @param estimated whether that is worked out from the noise, and not measured
   */
  public record Cost(
      RecipeLayer layer, Choice choice, double noise, double alone, boolean estimated) {}

  private Attribution() {}

  /**
   * The costliest first. The noisiest layers are tried alone, as many as is quick. Squared errors
   * nearly add, so the others share what is left of the whole {@code error} by their noise.
   */
  public static List<Cost> of(
      Quantizer quantizer,
      Quantizer.Result result,
      Optional<CandidateEvaluator> judge,
      OptionalDouble error) {
    CandidateEvaluator quick = judge.map(each -> each.limitedTo(MOST_SAMPLES)).orElse(null);
    long ops = quantizer.model().bodies().stream().mapToLong(Block::size).sum();
    double affordable =
        quick == null
            ? 0
            : Math.min(
                MOST_WORK / (work(quantizer.model()) * quick.samples() + 1),
                (double) MOST_OPS / (double) Math.max(1, ops));
    List<Cost> costs = new ArrayList<>();
    double untriedNoise = result.noise().values().stream().mapToDouble(each -> each * each).sum();
    double unexplained = error.isPresent() ? Math.pow(error.getAsDouble(), 2) : untriedNoise;
    for (Map.Entry<RecipeLayer, Double> noisy :
        result.noise().entrySet().stream()
            .sorted(Map.Entry.<RecipeLayer, Double>comparingByValue().reversed())
            .toList()) {
      RecipeLayer layer = noisy.getKey();
      Choice choice = requireNonNull(result.choices().get(layer));
      double noise = noisy.getValue();
      if (quick != null && affordable >= LEAST_TRIALS && costs.size() < affordable) {
        double alone = alone(quantizer, layer, choice, quick);
        costs.add(new Cost(layer, choice, noise, alone, false));
        untriedNoise -= noise * noise;
        unexplained -= alone * alone;
      } else {
        double gain =
            unexplained > 0 && untriedNoise > 0 ? Math.sqrt(unexplained / untriedNoise) : 0;
        costs.add(new Cost(layer, choice, noise, gain * noise, true));
      }
    }
    costs.sort(Comparator.comparingDouble(cost -> -cost.alone()));
    return costs;
  }

  /**
   * Roughly the multiplications in one call. A weight also takes some hundred to round and pack.
   */
  static double work(Program program) {
    double[] total = {0};
    for (Block body : program.bodies()) {
      body.walk(
          operation -> {
            double results =
                operation.results().stream().mapToDouble(result -> elements(result.shape())).sum();
            double weights =
                operation.op() instanceof Weighted layer ? elements(layer.filter().shape()) : 0;
            double depth =
                operation.op() instanceof Weighted layer
                    ? weights / elements(layer.bias().shape())
                    : 0;
            total[0] += results * (8 + depth) + 10 * weights;
          });
    }
    return total[0];
  }

  private static double elements(Shape shape) {
    return LongStream.of(shape.partialSizes())
        .mapToDouble(size -> (double) Math.max(1, size))
        .reduce(1, (a, b) -> a * b);
  }

  /** The output's error if no other layer is quantized. */
  static double alone(
      Quantizer quantizer, RecipeLayer layer, Choice choice, CandidateEvaluator judge) {
    return judge
        .measure(quantizer.apply(Recipe.uniform(Choice.FLOAT).with(layer.name(), choice)).program())
        .error();
  }
}
