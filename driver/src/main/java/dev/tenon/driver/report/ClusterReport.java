package dev.tenon.driver.report;

import dev.tenon.driver.device.Clusters;
import dev.tenon.formats.tensorflow.cluster.Cluster;
import dev.tenon.formats.tensorflow.cluster.Clustering;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.stream.Collectors;

/**
 * The clusters of a TensorFlow graph and why each ends where it does, for people and for scripts.
 */
public final class ClusterReport {
  private static final int MOST_NAMED = 3;

  private final Clustering found;

  public ClusterReport(Clusters clusters) {
    found = clusters.clustering();
  }

  public List<String> lines() {
    Lines lines = new Lines();
    for (Cluster each : found.clusters()) {
      lines.add(
          "%s: %d nodes%s%s%s",
          each.name(),
          each.nodes().size(),
          each.function().isEmpty() ? "" : " in " + each.function(),
          each.device().isEmpty() ? "" : " on " + each.device(),
          each.nearReferences() ? ", joined to a reference variable" : "");
      lines.add("  %s", some(nodes(each)));
      byReason(
          lines,
          each.boundaries(),
          Cluster.Boundary::reason,
          edge -> edge.from() + " -> " + edge.to());
    }
    lines.add("in no cluster: %d nodes", found.leftOut().size());
    byReason(lines, found.leftOut(), Clustering.LeftOut::reason, Clustering.LeftOut::node);
    return lines.done();
  }

  public Map<String, Object> toJson() {
    return new TreeMap<>(
        Map.of(
            "clusters",
            found.clusters().stream().map(ClusterReport::toJson).toList(),
            "unclustered",
            found.leftOut().stream()
                .map(
                    each ->
                        new TreeMap<>(
                            Map.of(
                                "function",
                                each.function(),
                                "node",
                                each.node(),
                                "op",
                                each.op(),
                                "reason",
                                each.reason())))
                .toList()));
  }

  private static <T> void byReason(
      Lines lines, List<T> items, Function<T, String> reason, Function<T, String> name) {
    items.stream()
        .collect(
            Collectors.groupingBy(
                reason, LinkedHashMap::new, Collectors.mapping(name, Collectors.toList())))
        .forEach((why, names) -> lines.add("  %s: %s", some(names), why));
  }

  private static String some(List<String> names) {
    return String.join(", ", names.subList(0, Math.min(names.size(), MOST_NAMED)))
        + (names.size() > MOST_NAMED ? " and " + (names.size() - MOST_NAMED) + " more" : "");
  }

  private static List<String> nodes(Cluster cluster) {
    return cluster.nodes().stream().map(node -> node.name()).toList();
  }

  private static Map<String, Object> toJson(Cluster cluster) {
    Map<String, Object> object = new LinkedHashMap<>();
    object.put("name", cluster.name());
    object.put("function", cluster.function());
    object.put("device", cluster.device());
    object.put("nodes", nodes(cluster));
    object.put("inputs", cluster.inputs().stream().map(Object::toString).toList());
    object.put("outputs", cluster.outputs().stream().map(Object::toString).toList());
    object.put("reference_variables", cluster.nearReferences());
    object.put(
        "boundaries",
        cluster.boundaries().stream()
            .map(
                each ->
                    new TreeMap<>(
                        Map.of("from", each.from(), "to", each.to(), "reason", each.reason())))
            .toList());
    return object;
  }
}
