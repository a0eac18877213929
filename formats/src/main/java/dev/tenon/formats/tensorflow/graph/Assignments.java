package dev.tenon.formats.tensorflow.graph;

import dev.tenon.formats.tensorflow.structure.Graph;
import dev.tenon.formats.tensorflow.structure.Library;
import dev.tenon.formats.tensorflow.structure.Node;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;
import org.tensorflow.proto.AttrValue;

/**
 * Finds the variables and tables that nodes could assign to, without knowing what their ops do: a
 * node can change only those whose handles reach it, or that the functions which it calls declare.
 */
final class Assignments {
  private final Library library;
  private final Set<String> resources = new HashSet<>();
  private final Set<String> seenFunctions = new HashSet<>();
  private final Deque<String> openFunctions = new ArrayDeque<>();

  private Assignments(Library library) {
    this.library = library;
  }

  /** The resource names of all that the chosen nodes of the graph could assign to. */
  static Set<String> possible(Graph graph, Predicate<Node> chosen, Library library) {
    Assignments search = new Assignments(library);
    search.visit(graph, chosen);
    while (!search.openFunctions.isEmpty())
      search.visit(library.function(search.openFunctions.pop()), _ -> true);
    return search.resources;
  }

  private void visit(Graph graph, Predicate<Node> chosen) {
    Set<String> reached = new HashSet<>();
    for (Node node : List.copyOf(graph.nodes()).reversed()) {
      // What comes out of a read is a value, through which the variable cannot be changed.
      if (node.op().equals("ReadVariableOp")) continue;
      if (!chosen.test(node) && !reached.contains(node.name())) continue;
      node.data().forEach(edge -> reached.add(edge.node()));
      if (node.data().isEmpty()) resources.add(node.resourceName());
      if (library.saved(node.op()).isPresent()) call(node.op());
      for (AttrValue attribute : node.attributes().values()) {
        if (attribute.hasFunc()) call(attribute.getFunc().getName());
        attribute.getList().getFuncList().forEach(function -> call(function.getName()));
      }
    }
  }

  private void call(String function) {
    if (!function.isEmpty() && seenFunctions.add(function)) openFunctions.add(function);
  }
}
