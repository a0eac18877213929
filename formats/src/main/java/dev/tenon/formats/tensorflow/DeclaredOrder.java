package dev.tenon.formats.tensorflow;

import static java.util.Comparator.comparingInt;

import dev.tenon.formats.tensorflow.structure.Edge;
import dev.tenon.formats.tensorflow.structure.Graph;
import dev.tenon.formats.tensorflow.structure.Library;
import dev.tenon.formats.tensorflow.structure.Node;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Optional;
import java.util.SequencedMap;
import java.util.function.Predicate;
import org.tensorflow.proto.GraphDef;

/**
 * Recovers the order in which a saved function takes its arguments and gives its results. A
 * signature has only names, but TensorFlow 2 saves it as a call of a wrapper, and the wrapper calls
 * the user's function by position.
 *
 * @param outer the graph's call of the wrapper
 * @param inner the wrapper's call of the user's function
 */
record DeclaredOrder(Node outer, Graph wrapper, Node inner) {
  /**
   * The entry point in that order. One of TensorFlow 1 has no such function, and stays as it is.
   */
  static EntryPoint apply(EntryPoint entry, GraphDef graph) {
    List<String> ends = entry.fetches().values().stream().map(Edge::node).distinct().toList();
    return only(Node.all(graph.getNodeList()), node -> ends.equals(List.of(node.name())))
        .filter(DeclaredOrder::isCall)
        .flatMap(outer -> of(outer, new Library(graph.getLibrary())))
        .map(order -> order.sort(entry))
        .orElse(entry);
  }

  private static Optional<DeclaredOrder> of(Node outer, Library library) {
    Graph wrapper = library.body(outer.attribute("f").getFunc().getName());
    return only(wrapper.nodes(), DeclaredOrder::isCall)
        .map(inner -> new DeclaredOrder(outer, wrapper, inner));
  }

  private EntryPoint sort(EntryPoint entry) {
    SequencedMap<String, Edge> fetches = new LinkedHashMap<>();
    entry.fetches().entrySet().stream()
        .sorted(comparingInt(fetch -> resultPosition(fetch.getValue())))
        .forEachOrdered(fetch -> fetches.put(fetch.getKey(), fetch.getValue()));
    return new EntryPoint(
        entry.name(),
        entry.feeds().stream().sorted(comparingInt(feed -> argumentPosition(feed.edge()))).toList(),
        fetches);
  }

  private int argumentPosition(Edge placeholder) {
    return at(wrapper.inputs(), outer.data().indexOf(placeholder))
        .map(inner.data()::indexOf)
        .orElse(Integer.MAX_VALUE);
  }

  /** The wrapper returns each result through an Identity. */
  private int resultPosition(Edge output) {
    return at(wrapper.outputs(), output.index())
        .flatMap(result -> only(wrapper.nodes(), node -> node.name().equals(result.node())))
        .flatMap(identity -> at(identity.data(), 0))
        .filter(source -> source.node().equals(inner.name()))
        .map(Edge::index)
        .orElse(Integer.MAX_VALUE);
  }

  private static boolean isCall(Node node) {
    return node.is("PartitionedCall")
        || node.is("StatefulPartitionedCall")
        || node.is("TPUPartitionedCall");
  }

  private static Optional<Node> only(Collection<Node> nodes, Predicate<Node> test) {
    List<Node> found = nodes.stream().filter(test).toList();
    return found.size() == 1 ? Optional.of(found.getFirst()) : Optional.empty();
  }

  private static Optional<Edge> at(List<Edge> edges, int index) {
    return index >= 0 && index < edges.size() ? Optional.of(edges.get(index)) : Optional.empty();
  }
}
