package dev.tenon.formats.tensorflow.graph;

import dev.tenon.core.build.Builder;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ControlFlow;
import dev.tenon.formats.tensorflow.graph.TfValue.Failed;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.stream.IntStream;

/** Lowers a choice among functions. */
public final class Branches {
  private Branches() {}

  /** Calls each function in a region of the op, on the node's inputs after the first. */
  public static List<TfValue> lower(
      TfNode node, List<String> functions, Function<List<Block>, Op> op, Builder b) {
    Importer importer = node.importer();
    List<Builder> builders = functions.stream().map(_ -> b.region()).toList();
    List<Importer.Outcome> outcomes =
        IntStream.range(0, functions.size())
            .mapToObj(i -> importer.attempt(functions.get(i), node.valuesFrom(1), builders.get(i)))
            .toList();
    if (outcomes.stream().anyMatch(outcome -> !outcome.lostEffects().isEmpty())) {
      throw Failed.among(outcomes.stream().flatMap(outcome -> outcome.failure().stream()).toList())
          .orElseThrow()
          .blocks();
    }
    int count = outcomes.getFirst().values().size();
    Check.that(
        outcomes.stream().allMatch(outcome -> outcome.values().size() == count),
        "the branches have different numbers of results");

    List<TfValue> results = new ArrayList<>();
    Map<Integer, List<TfValue>> differing = new TreeMap<>();
    for (int i = 0; i < count; i++) {
      int position = i;
      List<TfValue> options =
          outcomes.stream().map(outcome -> outcome.values().get(position)).toList();
      Optional<Failed> failed = Failed.among(options);
      results.add(failed.isPresent() ? failed.get() : options.getFirst());
      if (failed.isPresent() || options.stream().allMatch(options.getFirst()::equals)) continue;
      try {
        differing.put(i, alike(options, importer, builders));
      } catch (Refusal refusal) {
        results.set(i, Failed.of(refusal.at(b.location())));
      }
    }
    List<Block> regions =
        IntStream.range(0, builders.size())
            .mapToObj(
                i ->
                    builders
                        .get(i)
                        .finish(
                            MergedValues.flatten(
                                differing.values().stream()
                                    .map(options -> options.get(i))
                                    .toList())))
            .toList();
    Iterator<Value> chosen = b.emitAll(op.apply(regions)).iterator();
    differing.forEach(
        (position, options) ->
            results.set(position, MergedValues.refill(options.getFirst(), chosen)));
    return results;
  }

  private static List<TfValue> alike(
      List<TfValue> options, Importer importer, List<Builder> builders) {
    List<TfValue> widened = new ArrayList<>(options);
    do {
      for (int i = 0; i < widened.size(); i++) {
        for (int other = 0; other < widened.size(); other++) {
          widened.set(
              i, MergedValues.widen(widened.get(i), widened.get(other), importer, builders.get(i)));
        }
      }
    } while (!widened.stream().allMatch(each -> MergedValues.sameForm(each, widened.getFirst())));
    // This refuses ranks or element types that differ.
    widened.forEach(
        each -> ControlFlow.join(MergedValues.types(each), MergedValues.types(widened.getFirst())));
    return widened;
  }
}
