package dev.tenon.formats.onnx.proto;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Limit;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Collection;
import java.util.Deque;
import java.util.HashMap;
import java.util.Iterator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** A {@code GraphProto}, or the body of a function. */
public final class GraphProto {
  private final List<NodeProto> nodes;
  private final Map<String, StoredTensor> initializers;
  private final List<ValueInfo> inputs;
  private final List<ValueInfo> outputs;
  private final Map<String, Integer> producers = new HashMap<>();

  /** The names that come from the graphs around this one. */
  private final Set<String> captures = new LinkedHashSet<>();

  GraphProto(
      List<NodeProto> nodes,
      Map<String, StoredTensor> initializers,
      List<ValueInfo> inputs,
      List<ValueInfo> outputs) {
    Limit.OPERATORS.check(nodes.size(), "a graph");
    this.nodes = nodes;
    this.initializers = initializers;
    this.inputs = inputs;
    this.outputs = outputs;
    Set<String> given = new LinkedHashSet<>(initializers.keySet());
    inputs.forEach(input -> given.add(input.name()));
    for (int i = 0; i < nodes.size(); i++) {
      for (String output : nodes.get(i).outputs()) {
        if (!output.isEmpty() && (producers.put(output, i) != null || given.contains(output)))
          throw Code.DAMAGED_FILE
              .refuse("the value '%s' is defined twice", output)
              .at(nodes.get(i).location())
              .hint("export the model again");
      }
      captures.addAll(uses(nodes.get(i)));
    }
    outputs.forEach(output -> captures.add(output.name()));
    captures.removeIf(name -> producers.containsKey(name) || given.contains(name));
  }

  static GraphProto of(Message graph, ExternalData external) {
    Map<String, StoredTensor> initializers = new HashMap<>();
    for (boolean sparse : List.of(false, true)) {
      for (Message message : graph.messages(sparse ? 15 : 5)) {
        StoredTensor tensor = new StoredTensor(message, sparse, external);
        initializers.put(tensor.name(), tensor);
      }
    }
    return new GraphProto(
        graph.messages(1).stream().map(node -> NodeProto.of(node, external)).toList(),
        initializers,
        graph.messages(11).stream().map(ValueInfo::of).toList(),
        graph.messages(12).stream().map(ValueInfo::of).toList());
  }

  public List<NodeProto> nodes() {
    return nodes;
  }

  public Map<String, StoredTensor> initializers() {
    return initializers;
  }

  /** All inputs, with those that an initializer gives a default for. */
  public List<ValueInfo> inputs() {
    return inputs;
  }

  /** The inputs that a caller must supply. */
  public List<ValueInfo> requiredInputs() {
    return inputs.stream().filter(input -> !initializers.containsKey(input.name())).toList();
  }

  public List<ValueInfo> outputs() {
    return outputs;
  }

  public boolean produces(String name) {
    return producers.containsKey(name);
  }

  /** The names that a node reads, itself or in its subgraphs. */
  public static List<String> uses(NodeProto node) {
    List<String> names = new ArrayList<>(node.inputs());
    node.subgraphs().forEach(subgraph -> names.addAll(subgraph.captures));
    names.removeIf(String::isEmpty);
    return names;
  }

  /**
   * The nodes that the wanted values need, in the file's order as far as each can follow those that
   * it reads. Runtimes accept files whose nodes are out of order, so such files exist.
   *
   * @param given values that are at hand, whose producers are not needed
   */
  public List<NodeProto> schedule(Collection<String> wanted, Set<String> given) {
    BitSet needed = new BitSet();
    Deque<String> pending = new ArrayDeque<>(wanted);
    while (!pending.isEmpty()) {
      int producer = producer(pending.pop(), given);
      if (producer < 0 || needed.get(producer)) continue;
      needed.set(producer);
      pending.addAll(uses(nodes.get(producer)));
    }

    // A depth-first search with its own stack, since a chain may be longer than Java's.
    record Visit(int node, Iterator<String> uses) {}
    List<NodeProto> order = new ArrayList<>();
    BitSet entered = new BitSet();
    BitSet finished = new BitSet();
    Deque<Visit> stack = new ArrayDeque<>();
    for (int root = needed.nextSetBit(0); root >= 0; root = needed.nextSetBit(root + 1)) {
      int next = root;
      do {
        if (next >= 0 && !finished.get(next)) {
          if (entered.get(next))
            throw Code.DAMAGED_FILE
                .refuse("the graph has a cycle: this node depends on its own output")
                .at(nodes.get(next).location())
                .hint("export the model again; repetition must be written as a Loop or a Scan");
          entered.set(next);
          stack.push(new Visit(next, uses(nodes.get(next)).iterator()));
        }
        while (!stack.isEmpty() && !stack.getFirst().uses.hasNext()) {
          int done = stack.pop().node;
          finished.set(done);
          order.add(nodes.get(done));
        }
        if (!stack.isEmpty()) next = producer(stack.getFirst().uses.next(), given);
      } while (!stack.isEmpty());
    }
    return order;
  }

  private int producer(String name, Set<String> given) {
    return given.contains(name) ? -1 : producers.getOrDefault(name, -1);
  }
}
