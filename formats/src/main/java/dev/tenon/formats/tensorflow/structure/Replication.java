package dev.tenon.formats.tensorflow.structure;

import dev.tenon.core.diagnostic.Code;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.tensorflow.proto.AttrValue;

/** Spells out a TPU cluster as one copy of its nodes for each replica. */
public final class Replication {
  /** The attribute that tells a copied node which replica it belongs to. */
  public static final String REPLICA = "_tenon_replica";

  private final Graph graph;
  private final Map<String, TpuCluster> clusters = new HashMap<>();
  private final List<Node> expanded = new ArrayList<>();

  private Replication(Graph graph) {
    this.graph = graph;
    TpuCluster.findAll(graph.nodes()).forEach(cluster -> clusters.put(cluster.name(), cluster));
  }

  static Graph expand(Graph graph) {
    if (!graph.has(
        node ->
            node.is("TPUReplicateMetadata")
                || node.is("TPUReplicatedInput")
                || node.is("TPUReplicatedOutput"))) return graph;
    return new Replication(graph).expand();
  }

  private Graph expand() {
    for (Node node : graph.nodes()) {
      TpuCluster cluster = clusterOf(node);
      if (node.is("TPUReplicatedOutput")) {
        expanded.add(output(node));
      } else if (cluster != null) {
        for (int replica = 0; replica < cluster.replicas(); replica++)
          expanded.add(copy(node, cluster, replica));
      } else {
        // Other users get the first replica's values, and wait for all the replicas.
        expanded.add(node.with(node.inputs().stream().flatMap(this::fromOutside).toList()));
      }
    }
    return new Graph(
        expanded, graph.inputs(), graph.outputs().stream().flatMap(this::fromOutside).toList());
  }

  /** Null without metadata, where TensorFlow forms no cluster either. */
  private @Nullable TpuCluster clusterOf(@Nullable Node node) {
    return node == null ? null : clusters.get(TpuCluster.label(node));
  }

  private Stream<Edge> fromOutside(Edge edge) {
    TpuCluster cluster = clusterOf(graph.source(edge));
    return cluster == null || !edge.isControl()
        ? Stream.of(edge)
        : IntStream.range(0, cluster.replicas()).mapToObj(replica -> in(cluster, replica, edge));
  }

  private Node output(Node node) {
    TpuCluster cluster = clusterOf(graph.source(node.data(0)));
    long replicas = node.attribute("num_replicas").getI();
    if (replicas != (cluster == null ? 1 : cluster.replicas())) {
      throw Code.INVALID_OP
          .refuse(
              "TPUReplicatedOutput has %d results, but its cluster has %s",
              replicas, cluster == null ? "no metadata" : cluster.replicas() + " replicas")
          .at(node.location());
    }
    List<Edge> results =
        cluster == null
            ? node.data()
            : IntStream.range(0, cluster.replicas())
                .mapToObj(replica -> in(cluster, replica, node.data(0)))
                .toList();
    return node.forwarding(results, node.controls().stream().flatMap(this::fromOutside).toList());
  }

  private Node copy(Node node, TpuCluster cluster, int replica) {
    Map<String, AttrValue> attributes = new HashMap<>(node.attributes());
    attributes.keySet().removeAll(TpuCluster.LABELS);
    attributes.put(REPLICA, AttrValue.newBuilder().setI(replica).build());
    String name = name(node.name(), replica);
    List<Edge> inputs =
        new ArrayList<>(node.inputs().stream().map(edge -> in(cluster, replica, edge)).toList());
    if (!node.is("CrossReplicaSum") && !node.is("AllToAll") && !node.is("CollectivePermute")) {
      return new Node(name, node.op(), inputs, attributes);
    }
    // An op that talks to the other replicas takes its table, then every replica's operand.
    inputs.removeFirst();
    inputs.addAll(
        1,
        IntStream.range(0, cluster.replicas())
            .mapToObj(each -> in(cluster, each, node.data(0)))
            .toList());
    return new Node(name, node.op(), inputs, attributes);
  }

  /** What an edge is for one replica. */
  private Edge in(TpuCluster cluster, int replica, Edge edge) {
    Node source = graph.source(edge);
    if (source != null && source.is("TPUReplicatedInput") && !edge.isControl()) {
      // Mirrored variables need nothing more: each replica has its own operand.
      int needed = source.attribute("is_packed").getB() ? 1 : cluster.replicas();
      if (source.data().size() != needed) {
        throw Code.INVALID_OP
            .refuse(
                "TPUReplicatedInput has %d operands, but its cluster needs %d",
                source.data().size(), needed)
            .at(source.location());
      }
      return source.data(replica % needed);
    }
    return cluster.equals(clusterOf(source))
        ? new Edge(name(edge.node(), replica), edge.output(), edge.index())
        : edge;
  }

  private static String name(String node, int replica) {
    return replica == 0 ? node : node + "@replica" + replica;
  }
}
