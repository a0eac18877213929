package dev.tenon.compiler.optimize.layout;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Deque;
import java.util.List;

/** A minimum cut between a source and a sink, found from a maximum flow by Dinic's algorithm. */
final class MinimumCut {
  static final int SOURCE = 0;
  static final int SINK = 1;

  private static final class Edge {
    final int to;
    final int reverse;
    double room;

    Edge(int to, int reverse, double room) {
      this.to = to;
      this.reverse = reverse;
      this.room = room;
    }
  }

  private final List<List<Edge>> edges =
      new ArrayList<>(List.of(new ArrayList<>(), new ArrayList<>()));

  /** Each vertex's distance from the source along edges that have room, or -1. */
  private int[] levels = {};

  int addVertex() {
    edges.add(new ArrayList<>());
    return edges.size() - 1;
  }

  /**
   * The cost is paid if {@code from} ends up on the source's side, and {@code to} on the sink's.
   */
  void addEdge(int from, int to, double cost) {
    edges.get(from).add(new Edge(to, edges.get(to).size(), cost));
    edges.get(to).add(new Edge(from, edges.get(from).size() - 1, 0));
  }

  void solve() {
    while (measureLevels()) saturateShortestPaths();
  }

  /** Of several minimum cuts, the one with the fewest vertices on the source's side is taken. */
  boolean isOnSourceSide(int vertex) {
    return levels[vertex] >= 0;
  }

  private boolean measureLevels() {
    levels = new int[edges.size()];
    Arrays.fill(levels, -1);
    levels[SOURCE] = 0;
    Deque<Integer> queue = new ArrayDeque<>(List.of(SOURCE));
    while (!queue.isEmpty()) {
      int from = queue.poll();
      for (Edge edge : edges.get(from)) {
        if (edge.room > 0 && levels[edge.to] < 0) {
          levels[edge.to] = levels[from] + 1;
          queue.add(edge.to);
        }
      }
    }
    return levels[SINK] >= 0;
  }

  /** The search keeps its own stack, since a path may be as long as the model. */
  private void saturateShortestPaths() {
    int[] tried = new int[edges.size()];
    List<Edge> path = new ArrayList<>();
    while (true) {
      int at = path.isEmpty() ? SOURCE : path.getLast().to;
      if (at == SINK) {
        double flow = path.stream().mapToDouble(edge -> edge.room).min().orElseThrow();
        for (Edge edge : path) {
          edge.room -= flow;
          edges.get(edge.to).get(edge.reverse).room += flow;
        }
        path.clear();
      } else if (tried[at] < edges.get(at).size()) {
        Edge edge = edges.get(at).get(tried[at]);
        if (edge.room > 0 && levels[edge.to] == levels[at] + 1) path.add(edge);
        else tried[at]++;
      } else if (at == SOURCE) {
        return;
      } else {
        levels[at] = -1;
        path.removeLast();
      }
    }
  }
}
