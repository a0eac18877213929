package dev.tenon.driver.report;

import dev.tenon.driver.model.ModelSource;
import dev.tenon.formats.tensorflow.StoredGraph;
import dev.tenon.formats.tensorflow.structure.TpuCluster;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** The parts of a TensorFlow graph that were marked to run on TPUs. Other models have none. */
public final class TpuReport {
  private final List<TpuCluster> clusters;

  public TpuReport(ModelSource model) {
    clusters =
        model.file().tensorFlow(model.options()).map(StoredGraph::tpuClusters).orElse(List.of());
  }

  public List<String> lines() {
    return clusters.stream().map(TpuCluster::describe).toList();
  }

  public List<Map<String, Object>> toJson() {
    return clusters.stream().map(TpuReport::toJson).toList();
  }

  private static Map<String, Object> toJson(TpuCluster cluster) {
    List<?> devices =
        cluster.devices().stream()
            .map(
                each ->
                    new TreeMap<>(
                        Map.of(
                            "replica",
                            each.replica(),
                            "core",
                            each.core(),
                            "id",
                            each.id(),
                            "coordinates",
                            each.coordinates())))
            .toList();
    return new TreeMap<>(
        Map.of(
            "name",
            cluster.name(),
            "replicas",
            cluster.replicas(),
            "cores_per_replica",
            cluster.cores(),
            "nodes",
            cluster.nodes(),
            "devices",
            devices));
  }
}
