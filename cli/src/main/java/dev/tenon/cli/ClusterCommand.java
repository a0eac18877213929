package dev.tenon.cli;

import dev.tenon.driver.device.Clusters;
import dev.tenon.formats.io.Extensions;
import dev.tenon.formats.tensorflow.cluster.Cluster;
import dev.tenon.formats.tensorflow.cluster.ClusterOptions;
import dev.tenon.formats.tensorflow.cluster.Clustering;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
    name = "cluster",
    description =
        "Shows the clusters that XLA would compile in a TensorFlow graph, and why each ends where it does.",
    footer = {
      "  tenon cluster graph.pb",
      "  tenon cluster saved_model -o marked.pbtxt --stablehlo clusters"
    })
final class ClusterCommand extends ModelCommand {
  private static final int MOST_NAMED = 3;

  @Option(
      names = {"-o", "--output"},
      paramLabel = "OUT",
      description = "Writes the GraphDef with _XlaCluster marks, as .pb or .pbtxt.")
  @Nullable Path output;

  @Option(
      names = "--stablehlo",
      paramLabel = "DIR",
      description = "Writes each cluster there as StableHLO.")
  @Nullable Path folder;

  @Option(
      names = "--min-size",
      paramLabel = "N",
      description = "The fewest nodes in a cluster, Const and Identity aside. Default: 4.")
  int minSize = ClusterOptions.DEFAULT.minSize();

  @Option(names = "--max-size", paramLabel = "N", description = "The most nodes in a cluster.")
  int maxSize = ClusterOptions.DEFAULT.maxSize();

  @Option(names = "--ops", split = ",", paramLabel = "OP", description = "Clusters only these ops.")
  List<String> ops = new ArrayList<>();

  @Option(
      names = "--fuel",
      paramLabel = "N",
      description = "Considers only the first N candidates.")
  int fuel = ClusterOptions.DEFAULT.fuel();

  @Option(
      names = "--marked-only",
      description = "Clusters only nodes with _XlaCompile, by their _XlaScope.")
  boolean markedOnly;

  @Option(names = "--json", description = "Prints JSON.")
  boolean json;

  /** An op that Tenon does not know need only be declared, for the types of what follows it. */
  @Override
  Extensions extensions() {
    return new Extensions(composites, Extensions.Flex.OFF, true);
  }

  @Override
  public void run() {
    if (channelsLast)
      throw wrongUsage(
          "--channels-last does not apply to a graph that is clustered as it is stored");
    if (fuel < 0) throw wrongUsage("--fuel must be at least 0");
    Clusters clusters =
        new Clusters(
            model,
            whole(),
            new ClusterOptions(
                !markedOnly,
                positive("--min-size", minSize),
                positive("--max-size", maxSize),
                Set.copyOf(ops),
                fuel));
    if (folder != null)
      clusters
          .writeStableHlo(folder)
          .forEach(idle -> messages().note(idle.name() + " has no file, since it never runs"));
    if (output != null) clusters.writeGraph(output);
    Clustering found = clusters.clustering();
    if (json) {
      printJson(
          new TreeMap<>(
              Map.of(
                  "clusters",
                  found.clusters().stream().map(ClusterCommand::toJson).toList(),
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
                      .toList())));
      return;
    }
    for (Cluster each : found.clusters()) {
      line(
          "%s: %d nodes%s%s%s",
          each.name(),
          each.nodes().size(),
          each.function().isEmpty() ? "" : " in " + each.function(),
          each.device().isEmpty() ? "" : " on " + each.device(),
          each.nearReferences() ? ", joined to a reference variable" : "");
      line("  %s", some(nodes(each)));
      byReason(
          each.boundaries(), Cluster.Boundary::reason, edge -> edge.from() + " -> " + edge.to());
    }
    line("in no cluster: %d nodes", found.leftOut().size());
    byReason(found.leftOut(), Clustering.LeftOut::reason, Clustering.LeftOut::node);
  }

  private <T> void byReason(List<T> items, Function<T, String> reason, Function<T, String> name) {
    items.stream()
        .collect(
            Collectors.groupingBy(
                reason, LinkedHashMap::new, Collectors.mapping(name, Collectors.toList())))
        .forEach((why, names) -> line("  %s: %s", some(names), why));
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
