package dev.tenon.api;

import dev.tenon.core.diagnostic.Location;
import java.io.Serializable;
import java.util.List;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * One error or warning.
 *
 * @param code the kind of problem, such as {@code unsupported-op}, which is stable across releases
 * @param message the cause, for people
 * @param locations each place in the model where it occurs, such as {@code layer 'dense' (node
 *     dense/MatMul)}
 * @param layers the names of the Keras layers among those places
 * @param hint the remedy, or an empty string
 */
public record Diagnostic(
    String code, String message, List<String> locations, List<String> layers, String hint)
    implements Serializable {
  /** Copies the lists. */
  public Diagnostic {
    locations = List.copyOf(locations);
    layers = List.copyOf(layers);
  }

  static Diagnostic of(dev.tenon.core.diagnostic.Diagnostic found) {
    return new Diagnostic(
        found.code().toString(),
        Methods.word(found.message()),
        found.locations().stream().map(Location::describe).toList(),
        found.locations().stream().flatMap(Diagnostic::layersAt).distinct().toList(),
        Methods.word(Objects.requireNonNullElse(found.hint(), "")));
  }

  private static Stream<String> layersAt(Location location) {
    return switch (location) {
      case Location.Layer layer -> Stream.of(layer.name());
      case Location.Fused fused -> fused.parts().stream().flatMap(Diagnostic::layersAt);
      default -> Stream.empty();
    };
  }

  Diagnostic withMessage(String other) {
    return new Diagnostic(code, other, locations, layers, hint);
  }

  @Override
  public String toString() {
    return "["
        + code
        + "]: "
        + message
        + locations.stream().map(each -> "\n  in " + each).collect(Collectors.joining())
        + (hint.isEmpty() ? "" : "\n  hint: " + hint);
  }
}
