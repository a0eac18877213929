package dev.tenon.driver.device;

import dev.tenon.compiler.Passes;
import dev.tenon.core.build.Assertions;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Program;
import dev.tenon.driver.model.ModelSource;
import dev.tenon.formats.ModelFile;
import dev.tenon.formats.io.Disk;
import dev.tenon.formats.io.WriteOptions;
import dev.tenon.formats.stablehlo.HloFormat;
import dev.tenon.formats.tensorflow.StoredGraph;
import dev.tenon.formats.tensorflow.cluster.Cluster;
import dev.tenon.formats.tensorflow.cluster.ClusterOptions;
import dev.tenon.formats.tensorflow.cluster.Clustering;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;

/** Reads a TensorFlow graph, clusters it, and writes the result. */
public final class Clusters {
  public static final int DEFAULT_MIN_SIZE = ClusterOptions.DEFAULT.minSize();

  private final ModelFile file;
  private final StoredGraph graph;
  private final Clustering clustering;

  /** The settings are those of {@link ClusterOptions}. */
  public Clusters(
      ModelSource source, boolean autoJit, int minSize, int maxSize, Set<String> ops, int fuel) {
    Path model = source.path;
    file = source.file();
    graph =
        file.tensorFlow(source.options())
            .orElseThrow(
                () ->
                    Code.WRONG_FORMAT
                        .refuse("%s is not a TensorFlow graph", model)
                        .hint(
                            "give a SavedModel or a GraphDef; `tenon place` partitions any model"));
    try {
      clustering = graph.cluster(new ClusterOptions(autoJit, minSize, maxSize, ops, fuel));
    } catch (Refusal refusal) {
      throw refusal.about(model);
    }
  }

  public Clustering clustering() {
    return clustering;
  }

  /** Writes the GraphDef with its marks. */
  public void writeGraph(Path output) {
    String name = output.toString().toLowerCase(Locale.ROOT);
    if (!name.endsWith(".pb") && !name.endsWith(".pbtxt"))
      throw Code.WRONG_FORMAT
          .refuse("cannot tell which format to write to %s", output)
          .hint("end the output's name with .pb or .pbtxt");
    Disk.replace(output, graph.marked(clustering, name.endsWith("txt")));
  }

  /**
   * Writes NAME.mlir for each cluster, or nothing. Names the clusters that have no file because
   * they never run.
   */
  public List<String> writeStableHlo(Path folder) {
    Function<Cluster, Optional<Program>> programs = graph.programs(clustering);
    Map<Path, Disk.Content> files = new LinkedHashMap<>();
    List<String> idle = new ArrayList<>();
    List<Refusal> problems = new ArrayList<>();
    for (Cluster cluster : clustering.clusters()) {
      try {
        programs
            .apply(cluster)
            .map(program -> Passes.optimize(Assertions.removed(HloFormat.TEXT.held(program))))
            .ifPresentOrElse(
                program ->
                    files.put(
                        folder.resolve(cluster.name() + ".mlir"),
                        HloFormat.TEXT.write(program, WriteOptions.DEFAULT, null)),
                () -> idle.add(cluster.name()));
      } catch (Refusal refusal) {
        problems.add(refusal.about(cluster.name()).about(file.path()));
      }
    }
    Refusal.throwIfAny(problems);
    Disk.makeFolder(folder);
    files.forEach(Disk::replace);
    return idle;
  }
}
