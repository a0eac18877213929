package dev.tenon.cli;

import dev.tenon.driver.device.Clusters;
import dev.tenon.driver.model.ModelSource;
import dev.tenon.driver.report.ClusterReport;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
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
  int minSize = Clusters.DEFAULT_MIN_SIZE;

  @Option(names = "--max-size", paramLabel = "N", description = "The most nodes in a cluster.")
  int maxSize = Integer.MAX_VALUE;

  @Option(names = "--ops", split = ",", paramLabel = "OP", description = "Clusters only these ops.")
  List<String> ops = new ArrayList<>();

  @Option(
      names = "--fuel",
      paramLabel = "N",
      description = "Considers only the first N candidates.")
  int fuel = Integer.MAX_VALUE;

  @Option(
      names = "--marked-only",
      description = "Clusters only nodes with _XlaCompile, by their _XlaScope.")
  boolean markedOnly;

  @Option(names = "--json", description = "Prints JSON.")
  boolean json;

  /** An op that Tenon does not know need only be declared, for the types of what follows it. */
  @Override
  ModelSource whole() {
    ModelSource source = super.whole();
    source.customOps = true;
    return source;
  }

  @Override
  public void run() {
    if (channelsLast)
      throw wrongUsage(
          "--channels-last does not apply to a graph that is clustered as it is stored");
    if (fuel < 0) throw wrongUsage("--fuel must be at least 0");
    Clusters clusters =
        new Clusters(
            whole(),
            !markedOnly,
            positive("--min-size", minSize),
            positive("--max-size", maxSize),
            Set.copyOf(ops),
            fuel);
    if (folder != null)
      clusters
          .writeStableHlo(folder)
          .forEach(idle -> messages().note(idle + " has no file, since it never runs"));
    if (output != null) clusters.writeGraph(output);
    ClusterReport report = new ClusterReport(clusters);
    if (json) printJson(report.toJson());
    else print(report.lines());
  }
}
