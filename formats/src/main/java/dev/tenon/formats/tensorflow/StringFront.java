package dev.tenon.formats.tensorflow;

import static java.util.Objects.requireNonNull;

import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.DType;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.SequencedMap;
import java.util.Set;
import java.util.stream.Stream;

/**
 * Finds where to cut off the front part of a model that works on strings.
 *
 * <p>The part begins as the ops on strings. It then grows over the integer bookkeeping that follows
 * them, such as that of ragged tensors, and the place where the fewest tensors cross is the cut.
 */
final class StringFront {
  private final Block body;
  private final Map<Value, String> names = new HashMap<>();

  /** The values that the front part computes. */
  private final Set<Value> front = new HashSet<>();

  private StringFront(Block body, SequencedMap<String, Value> named) {
    this.body = body;
    named.forEach((name, value) -> names.putIfAbsent(value, name));
  }

  /** The inputs of the rest. There are none if the model has no such part, or ends in it. */
  static List<String> inputsAfter(Block body, SequencedMap<String, Value> names) {
    return new StringFront(body, names).grow();
  }

  private List<String> grow() {
    for (Operation each : body.operations()) {
      if (isOnStrings(each)
          || each.inputs().stream().anyMatch(x -> front.contains(x) && !canBeFed(x)))
        front.addAll(each.results());
    }
    List<String> best = crossing();
    for (Operation each : body.operations()) {
      if (!isBookkeeping(each) || !front.addAll(each.results())) continue;
      List<String> next = crossing();
      if (!next.isEmpty() && (best.isEmpty() || next.size() < best.size())) best = next;
    }
    return best;
  }

  private static boolean isOnStrings(Operation operation) {
    return operation.op() instanceof Op.OnStrings
        || operation.regions().stream()
            .flatMap(region -> region.operations().stream())
            .anyMatch(StringFront::isOnStrings);
  }

  private boolean canBeFed(Value value) {
    return names.containsKey(value) && value.dtype() != DType.STRING;
  }

  /** Whether the op computes integers or flags from nothing but the front part. */
  private boolean isBookkeeping(Operation operation) {
    return operation.inputs().stream().anyMatch(front::contains)
        && operation.inputs().stream().allMatch(x -> x.isConstant() || front.contains(x))
        && operation.results().stream().noneMatch(x -> x.dtype().isFloat());
  }

  /** The names of what the rest needs, or none if it cannot be given all of that. */
  private List<String> crossing() {
    if (body.results().stream().anyMatch(front::contains)) return List.of();
    Set<Value> needed = new HashSet<>(body.results());
    for (Operation each : body.operations().reversed()) {
      if (each.results().stream().anyMatch(x -> needed.contains(x) && !front.contains(x)))
        needed.addAll(each.inputs());
    }
    List<Value> inputs =
        Stream.concat(
                body.parameters().stream(),
                body.operations().stream()
                    .flatMap(each -> each.results().stream())
                    .filter(front::contains))
            .filter(needed::contains)
            .toList();
    return inputs.stream().anyMatch(front::contains)
            && inputs.stream().allMatch(x -> !front.contains(x) || canBeFed(x))
        ? inputs.stream().map(x -> requireNonNull(names.get(x))).toList()
        : List.of();
  }
}
