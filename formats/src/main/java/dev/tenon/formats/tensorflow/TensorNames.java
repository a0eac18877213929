package dev.tenon.formats.tensorflow;

import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.ir.Value;
import dev.tenon.formats.tensorflow.graph.TfNode;
import dev.tenon.formats.tensorflow.graph.TfValue;
import dev.tenon.formats.tensorflow.structure.Edge;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.SequencedMap;
import java.util.Set;
import java.util.function.Consumer;

/**
 * Learns what TensorFlow calls each value while a graph is lowered, inside its functions too. A
 * tensor has the name by which a node takes it.
 */
final class TensorNames implements Consumer<TfNode> {
  private record Naming(String name, Value value) {}

  private final Set<Naming> seen = new LinkedHashSet<>();

  @Override
  public void accept(TfNode node) {
    List<Edge> edges = node.definition().data();
    for (int i = 0; i < edges.size(); i++) {
      if (node.values().get(i) instanceof TfValue.Plain(var value) && !value.isConstant())
        seen.add(new Naming(edges.get(i).toString(), value));
    }
  }

  /**
   * The values outside of any region, each with its best name first. Where functions use a name for
   * several, the later ones are {@code name@2} and so on.
   */
  SequencedMap<String, Value> in(Signature signature) {
    Block body = signature.body();
    Set<Value> outermost = new HashSet<>(body.parameters());
    body.operations().forEach(each -> outermost.addAll(each.results()));
    SequencedMap<String, Value> names = new LinkedHashMap<>();
    for (int i = 0; i < signature.inputs().size(); i++)
      names.put(signature.inputs().get(i), body.parameters().get(i));
    Map<String, Integer> uses = new HashMap<>();
    for (Naming each : seen) {
      if (outermost.contains(each.value) && names.getOrDefault(each.name, each.value) != each.value)
        names.put(each.name + "@" + (uses.merge(each.name, 1, Integer::sum) + 1), each.value);
      else if (outermost.contains(each.value)) names.put(each.name, each.value);
    }
    return names;
  }
}
