package dev.tenon.formats.tensorflow.structure;

import java.util.List;
import java.util.Set;

/** Finds the tensors whose rank does not matter, because all that uses them reshapes them. */
public final class RankUses {
  /** Ops whose one result has an element for each of their one input's. */
  private static final Set<String> ELEMENTWISE =
      Set.of("Identity", "StopGradient", "Cast", "Relu", "Sigmoid", "Tanh");

  /** How many nodes and calls a tensor is followed through. */
  private static final int MOST_STEPS = 16;

  private RankUses() {}

  /** The tensor is an input of the graph, or the only result of a node. */
  public static boolean isOnlyReshaped(Edge tensor, Graph graph, Library library) {
    return isOnlyReshaped(tensor, graph, library, MOST_STEPS);
  }

  private static boolean isOnlyReshaped(Edge tensor, Graph graph, Library library, int steps) {
    if (steps == 0 || graph.outputs().stream().anyMatch(edge -> isSame(edge, tensor))) return false;
    for (Node user : graph.nodes()) {
      List<Edge> operands = user.data();
      for (int i = 0; i < operands.size(); i++) {
        if (isSame(operands.get(i), tensor) && !reshapes(user, i, graph, library, steps - 1))
          return false;
      }
    }
    return true;
  }

  private static boolean reshapes(Node user, int operand, Graph graph, Library library, int steps) {
    if (user.is("Reshape")) return operand == 0;
    if (ELEMENTWISE.contains(user.op()))
      return isOnlyReshaped(Edge.of(user.name(), 0), graph, library, steps);
    boolean calls = user.is("PartitionedCall") || user.is("StatefulPartitionedCall");
    String name = calls ? user.attribute("f").getFunc().getName() : user.op();
    if (library.saved(name).isEmpty()) return false;
    Graph callee = library.function(name);
    return operand < callee.inputs().size()
        && isOnlyReshaped(callee.inputs().get(operand), callee, library, steps);
  }

  /** A function knows a result by a name as well. */
  private static boolean isSame(Edge edge, Edge tensor) {
    return edge.node().equals(tensor.node()) && edge.index() == tensor.index();
  }
}
