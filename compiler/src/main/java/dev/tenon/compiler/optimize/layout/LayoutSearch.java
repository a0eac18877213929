package dev.tenon.compiler.optimize.layout;

import static java.util.Objects.requireNonNull;

import dev.tenon.compiler.optimize.layout.LayoutGraph.Choice;
import dev.tenon.compiler.optimize.layout.LayoutGraph.Port;
import dev.tenon.compiler.optimize.layout.LayoutGraph.Wire;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.UnaryOperator;

/**
 * Chooses the layouts that move the least data, by fusion moves (Lempitsky et al., 2010). From each
 * transpose that is paid for, one of its two layouts is proposed to every op that it can reach. A
 * minimum cut then finds the best set of those ops to accept it. Where only two layouts compete, as
 * NCHW and NHWC do, that is the best assignment there is.
 */
final class LayoutSearch {
  private static final int MOST_ROUNDS = 4;

  /** Smaller savings than this are rounding errors. */
  private static final double LEAST_SAVING = 1e-7;

  private record Offer(Wire wire, List<Integer> layout) {}

  /** The offers of this round, each of which would lead to the same proposal again. */
  private final Set<Offer> made = new HashSet<>();

  private LayoutSearch() {}

  /** Sets the order of each choice, and says whether any changed. */
  static boolean improve(LayoutGraph graph) {
    boolean changed = false;
    for (int round = 0; round < MOST_ROUNDS && new LayoutSearch().round(graph); round++)
      changed = true;
    return changed;
  }

  private boolean round(LayoutGraph graph) {
    boolean improved = false;
    for (Wire wire : graph.wires()) {
      if (wire.producer == null || wire.value.rank() < 2) continue;
      Set<List<Integer>> layouts = new LinkedHashSet<>();
      wire.ports.forEach(port -> layouts.add(port.layout()));
      if (layouts.size() < 2) continue;
      for (List<Integer> layout : layouts) improved |= accept(propose(new Offer(wire, layout)));
    }
    return improved;
  }

  /** Spreads a layout from a wire to the ops at its ends, and from those to their other wires. */
  private Map<Choice, List<Integer>> propose(Offer first) {
    Map<Choice, List<Integer>> proposal = new LinkedHashMap<>();
    Deque<Offer> waiting = new ArrayDeque<>(List.of(first));
    while (!waiting.isEmpty()) {
      Offer offer = waiting.poll();
      if (offer.wire.producer == null || !made.add(offer)) continue;
      for (Port port : offer.wire.ports) {
        Choice choice = port.choice();
        if (choice == null || proposal.containsKey(choice) || port.layout().equals(offer.layout))
          continue;
        List<Integer> order = completed(port.axes().factorsIn(offer.layout), choice.order);
        if (!choice.allows(order)) continue;
        proposal.put(choice, order);
        for (Port other : choice.ports)
          waiting.add(new Offer(other.wire(), other.layoutUnder(order)));
      }
    }
    return proposal;
  }

  /** An order of some factors, with the others in the places that they have now. */
  private static List<Integer> completed(List<Integer> some, List<Integer> current) {
    Iterator<Integer> next = some.iterator();
    return current.stream().map(factor -> some.contains(factor) ? next.next() : factor).toList();
  }

  /** Lets the best set of choices take the proposal, if that saves anything. */
  private static boolean accept(Map<Choice, List<Integer>> proposal) {
    if (proposal.isEmpty()) return false;
    // A choice on the source's side of the cut takes the proposal.
    MinimumCut cut = new MinimumCut();
    Map<Choice, Integer> vertices = new HashMap<>();
    Set<Wire> wires = new LinkedHashSet<>();
    proposal.forEach(
        (choice, order) -> {
          int vertex = cut.addVertex();
          vertices.put(choice, vertex);
          cut.addEdge(MinimumCut.SOURCE, vertex, cost(choice, choice.order));
          cut.addEdge(vertex, MinimumCut.SINK, cost(choice, order));
          choice.ports.forEach(port -> wires.add(port.wire()));
        });
    for (Wire wire : wires) {
      charge(wire, layout -> layout, wire.reshapeCost, proposal, vertices, cut);
      charge(wire, wire::arrangement, wire.transposeCost, proposal, vertices, cut);
    }
    cut.solve();

    double before = cost(wires, proposal.keySet());
    Map<Choice, List<Integer>> old = new HashMap<>();
    proposal.forEach(
        (choice, order) -> {
          if (!cut.isOnSourceSide(requireNonNull(vertices.get(choice)))) return;
          old.put(choice, choice.order);
          choice.order = order;
        });
    if (cost(wires, proposal.keySet()) < before - LEAST_SAVING) return true;
    old.forEach((choice, order) -> choice.order = order);
    return false;
  }

  /**
   * Adds to the cut a price for each form of the wire that any port needs. A form that one port has
   * now and another is offered may be counted twice, so the true cost has the last word.
   */
  private static void charge(
      Wire wire,
      UnaryOperator<List<Integer>> formOf,
      double price,
      Map<Choice, List<Integer>> proposal,
      Map<Choice, Integer> vertices,
      MinimumCut cut) {
    Set<List<Integer>> paid = new HashSet<>();
    Map<List<Integer>, List<Integer>> ifKept = new LinkedHashMap<>();
    Map<List<Integer>, List<Integer>> ifTaken = new LinkedHashMap<>();
    for (Port port : wire.ports) {
      List<Integer> order = proposal.get(port.choice());
      List<Integer> now = formOf.apply(port.layout());
      List<Integer> offered = order == null ? now : formOf.apply(port.layoutUnder(order));
      if (offered.equals(now)) {
        paid.add(now);
      } else {
        int vertex = requireNonNull(vertices.get(port.choice()));
        ifKept.computeIfAbsent(now, _ -> new ArrayList<>()).add(vertex);
        ifTaken.computeIfAbsent(offered, _ -> new ArrayList<>()).add(vertex);
      }
    }
    ifKept.keySet().removeAll(paid);
    ifTaken.keySet().removeAll(paid);
    for (List<Integer> users : ifKept.values()) {
      int unneeded = cut.addVertex();
      cut.addEdge(MinimumCut.SOURCE, unneeded, price);
      users.forEach(user -> cut.addEdge(unneeded, user, Double.POSITIVE_INFINITY));
    }
    for (List<Integer> users : ifTaken.values()) {
      int needed = cut.addVertex();
      cut.addEdge(needed, MinimumCut.SINK, price);
      users.forEach(user -> cut.addEdge(user, needed, Double.POSITIVE_INFINITY));
    }
  }

  private static double cost(Set<Wire> wires, Set<Choice> choices) {
    double total = 0;
    for (Wire wire : wires) {
      List<List<Integer>> layouts = wire.ports.stream().map(Port::layout).distinct().toList();
      long arrangements = layouts.stream().map(wire::arrangement).distinct().count();
      total +=
          (layouts.size() - 1) * wire.reshapeCost
              + (double) (arrangements - 1) * wire.transposeCost;
    }
    for (Choice choice : choices) total += cost(choice, choice.order);
    return total;
  }

  /** The reshapes that line up an op's broadcast operands. A constant's is folded. */
  private static double cost(Choice choice, List<Integer> order) {
    return LayoutGraph.RESHAPE
        * (double)
            choice.ports.stream()
                .filter(port -> port.wire().producer != null && port.needsUnitAxes(order))
                .count();
  }
}
