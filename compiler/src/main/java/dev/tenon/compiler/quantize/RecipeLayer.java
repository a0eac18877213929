package dev.tenon.compiler.quantize;

import static java.util.stream.Collectors.joining;

import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * The unit that a recipe chooses a precision for: one op of the optimized model, with the clamps
 * and moves that follow it.
 *
 * @param name unique in the model
 * @param aliases the Keras layers and the nodes that the op was made from
 * @param weights the number of elements in its float constants
 */
public record RecipeLayer(String name, List<String> aliases, long weights) {
  boolean matches(String entry) {
    String glob = Stream.of(entry.split("\\*", -1)).map(Pattern::quote).collect(joining(".*"));
    Pattern pattern = Pattern.compile(glob + "([/#].*)?");
    return pattern.matcher(name).matches()
        || aliases.stream().anyMatch(alias -> pattern.matcher(alias).matches());
  }
}
