package dev.tenon.formats.tensorflow.structure;

import static java.util.Objects.requireNonNull;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.diagnostic.Setting;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The nodes that some outputs need, given some inputs: a signature, a function or a region. */
public final class Graph {
  private record Visit(Node node, Iterator<Edge> inputs) {}

  private final List<Edge> inputs;
  private final List<Edge> outputs;
  private final Set<Edge> fed;
  private final Set<String> fedNodes;
  private final Map<String, Node> nodes = new LinkedHashMap<>();

  /**
   * Picks and orders the nodes, on a stack of its own since graphs can be very deep.
   *
   * @param outputs may end with control edges, for nodes that must run
   */
  public Graph(Collection<Node> available, List<Edge> inputs, List<Edge> outputs) {
    this.inputs = List.copyOf(inputs);
    this.outputs = List.copyOf(outputs);
    fed = new HashSet<>(inputs);
    fedNodes = inputs.stream().map(Edge::node).collect(Collectors.toSet());
    Map<String, Node> byName = new HashMap<>();
    available.forEach(node -> byName.put(node.name(), node));
    Set<String> entered = new HashSet<>();
    Deque<Edge> roots = new ArrayDeque<>(outputs);
    Deque<Visit> stack = new ArrayDeque<>();
    while (!stack.isEmpty() || !roots.isEmpty()) {
      Visit user = stack.peek();
      if (user != null && !user.inputs.hasNext()) {
        nodes.put(user.node.name(), stack.pop().node);
        continue;
      }
      Edge edge = user == null ? roots.pop() : user.inputs.next();
      if (isFed(edge) || nodes.containsKey(edge.node())) continue;
      Node node = byName.get(edge.node());
      if (node == null)
        throw Code.DAMAGED_FILE.refuse("the node '%s' is used but not defined", edge.node());
      if (user != null && user.node.is("Merge") && node.is("NextIteration")) roots.add(edge);
      else if (entered.add(node.name())) stack.push(new Visit(node, node.inputs().iterator()));
      else throw unstructured(node, "a cycle does not pass from a NextIteration to a Merge");
    }
  }

  static Refusal unstructured(Node node, String cause) {
    return Code.UNSUPPORTED_OP
        .refuse("the control flow is not structured: %s", cause)
        .at(node.location())
        .hint(
            "build it with tf.cond and tf.while_loop, and keep "
                + Setting.INPUTS
                + " and "
                + Setting.OUTPUTS
                + " outside of them");
  }

  /** Each comes after its inputs, but for the back edges of loops. */
  public Collection<Node> nodes() {
    return Collections.unmodifiableCollection(nodes.values());
  }

  public List<Edge> inputs() {
    return inputs;
  }

  public List<Edge> outputs() {
    return outputs;
  }

  /** Whether the edge comes from outside. A node with a fed output counts as having run. */
  public boolean isFed(Edge edge) {
    return edge.isControl() ? fedNodes.contains(edge.node()) : fed.contains(edge);
  }

  /** Null for an edge that is fed. */
  public @Nullable Node source(Edge edge) {
    return isFed(edge) ? null : nodes.get(edge.node());
  }

  public boolean comesFrom(Edge edge, Predicate<Node> test) {
    Node source = source(edge);
    return source != null && test.test(source);
  }

  /**
   * The handle of a variable to which a node's result is assigned, directly or through identities.
   */
  public Optional<Edge> assignedVariable(String name, int index) {
    for (Node user : nodes.values()) {
      List<Edge> data = user.data();
      if (data.isEmpty() || !data.getLast().node().equals(name) || data.getLast().index() != index)
        continue;
      Optional<Edge> found =
          user.is("AssignVariableOp") || user.is("Assign")
              ? Optional.of(data.getFirst())
              : user.is("Identity") ? assignedVariable(user.name(), 0) : Optional.empty();
      if (found.isPresent()) return found;
    }
    return Optional.empty();
  }

  /** Whether nothing but reshapes reads a node's result, so that its own shape does not matter. */
  public boolean isOnlyReshaped(String name) {
    return outputs.stream().noneMatch(edge -> !edge.isControl() && edge.node().equals(name))
        && nodes.values().stream()
            .flatMap(user -> user.data().stream().skip(user.is("Reshape") ? 1 : 0))
            .noneMatch(edge -> edge.node().equals(name));
  }

  boolean has(Predicate<Node> test) {
    return nodes.values().stream().anyMatch(test);
  }

  /** The graph with some nodes replaced or added. Those that are no longer needed go. */
  Graph with(Collection<Node> changed) {
    return new Graph(Stream.concat(nodes().stream(), changed.stream()).toList(), inputs, outputs);
  }

  /** The same, and with every use of an edge changed. */
  Graph with(Collection<Node> changed, UnaryOperator<Edge> change) {
    return new Graph(
        Stream.concat(nodes().stream(), changed.stream())
            .map(node -> node.with(node.inputs().stream().map(change).toList()))
            .toList(),
        inputs,
        outputs.stream().map(change).toList());
  }

  /** The sets of nodes that the chosen edges connect, each in order. Other nodes are in none. */
  Collection<List<Node>> components(Predicate<Edge> connects) {
    Map<String, String> parents = new HashMap<>();
    for (Node node : nodes()) {
      for (Edge edge : node.inputs()) {
        if (!isFed(edge) && connects.test(edge))
          parents.put(root(parents, node.name()), root(parents, edge.node()));
      }
    }
    outputs.stream()
        .filter(edge -> !isFed(edge) && connects.test(edge))
        .forEach(edge -> root(parents, edge.node()));
    Map<String, List<Node>> components = new LinkedHashMap<>();
    for (Node node : nodes()) {
      if (parents.containsKey(node.name()))
        components.computeIfAbsent(root(parents, node.name()), _ -> new ArrayList<>()).add(node);
    }
    return components.values();
  }

  /** Union-find, with path halving. */
  private static String root(Map<String, String> parents, String name) {
    String at = name;
    while (!parents.computeIfAbsent(at, self -> self).equals(at)) {
      String next = requireNonNull(parents.get(parents.get(at)));
      parents.put(at, next);
      at = next;
    }
    return at;
  }
}
