package dev.tenon.compiler.quantize;

import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.diagnostic.Setting;
import dev.tenon.core.diagnostic.Spelling;
import dev.tenon.core.ir.Program;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SequencedMap;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * The precision of each layer.
 *
 * @param otherwise for the layers that no entry matches
 * @param layers entries by a layer's name, its Keras name, a scope around it, or a pattern with
 *     {@code *}; of several that match, the last counts
 */
public record Recipe(Choice otherwise, SequencedMap<String, Choice> layers) {
  /** With {@code perTensor}, weights have one scale, and not one for each channel or block. */
  public record Choice(Precision precision, boolean perTensor) {
    public static final Choice FLOAT = new Choice(Precision.FLOAT, false);
  }

  public static Recipe uniform(Choice choice) {
    return new Recipe(choice, new LinkedHashMap<>());
  }

  public static Recipe uniform(Precision precision) {
    return uniform(new Choice(precision, false));
  }

  public Recipe with(String layer, Choice choice) {
    SequencedMap<String, Choice> more = new LinkedHashMap<>(layers);
    more.putLast(layer, choice);
    return new Recipe(otherwise, more);
  }

  public Set<Precision> precisions() {
    Set<Precision> all = EnumSet.of(otherwise.precision());
    layers.values().forEach(choice -> all.add(choice.precision()));
    return all;
  }

  /**
   * The entries that name a part of the source of which the optimizer left no layer. A recipe that
   * another release saved may have such entries.
   */
  public List<String> obsolete(List<RecipeLayer> all, Program source) {
    Set<String> present = all.stream().map(RecipeLayer::name).collect(Collectors.toSet());
    List<String> unmatched =
        layers.keySet().stream()
            .filter(
                entry ->
                    !present.contains(entry)
                        && all.stream().noneMatch(layer -> layer.matches(entry)))
            .toList();
    if (unmatched.isEmpty()) return unmatched;
    RecipeLayer whole =
        new RecipeLayer(
            "",
            Stream.concat(Labels.names(source).stream(), present.stream().map(Labels::stem))
                .toList(),
            0);
    return unmatched.stream().filter(entry -> whole.matches(Labels.stem(entry))).toList();
  }

  public Recipe without(List<String> entries) {
    SequencedMap<String, Choice> fewer = new LinkedHashMap<>(layers);
    entries.forEach(fewer::remove);
    return new Recipe(otherwise, fewer);
  }

  /** The choice for each of a model's layers. Refuses the entries that match none. */
  public Map<RecipeLayer, Choice> resolve(List<RecipeLayer> all) {
    Map<RecipeLayer, Choice> choices = new HashMap<>();
    Map<String, RecipeLayer> byName = new HashMap<>();
    for (RecipeLayer layer : all) {
      choices.put(layer, otherwise);
      byName.put(layer.name(), layer);
    }
    List<Refusal> unmatched = new ArrayList<>();
    layers.forEach(
        (entry, choice) -> {
          RecipeLayer exact = byName.get(entry);
          List<RecipeLayer> matched =
              exact != null
                  ? List.of(exact)
                  : all.stream().filter(layer -> layer.matches(entry)).toList();
          matched.forEach(layer -> choices.put(layer, choice));
          if (matched.isEmpty()) {
            List<String> known =
                all.stream()
                    .flatMap(
                        layer -> Stream.concat(layer.aliases().stream(), Stream.of(layer.name())))
                    .distinct()
                    .toList();
            unmatched.add(
                Spelling.unknown("layer", entry, known)
                    .hint(Setting.SAVE_RECIPE + " lists the model's layers")
                    .about("the recipe"));
          }
        });
    Refusal.throwIfAny(unmatched);
    return choices;
  }
}
