package dev.tenon.formats.tensorflow;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.protobuf.TextFormat;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Program;
import dev.tenon.formats.io.Disk;
import dev.tenon.formats.io.ReadOptions;
import dev.tenon.formats.tensorflow.cluster.Cluster;
import dev.tenon.formats.tensorflow.cluster.ClusterOptions;
import dev.tenon.formats.tensorflow.cluster.ClusterPrograms;
import dev.tenon.formats.tensorflow.cluster.Clustering;
import dev.tenon.formats.tensorflow.structure.Deadness;
import dev.tenon.formats.tensorflow.structure.Graph;
import dev.tenon.formats.tensorflow.structure.Library;
import dev.tenon.formats.tensorflow.structure.Node;
import dev.tenon.formats.tensorflow.structure.TpuCluster;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import org.tensorflow.proto.FunctionDef;
import org.tensorflow.proto.GraphDef;

/** A TensorFlow graph as its file has it, for the reports that the IR is too late for. */
public final class StoredGraph {
  private final GraphDef graph;
  private final List<EntryPoint> entries;

  private final ReadOptions options;

  /** Gives the reader of the model with another graph in this one's place. */
  private final Function<GraphDef, InnerCut.Reader> reader;

  StoredGraph(
      GraphDef graph,
      List<EntryPoint> entries,
      ReadOptions options,
      Function<GraphDef, InnerCut.Reader> reader) {
    this.options = options;
    this.reader = reader;
    this.graph = graph;
    this.entries = entries;
  }

  /** The inputs of what follows a front part on strings. There are none without such a part. */
  public List<String> inputsAfterStrings() {
    return InnerCut.inputsAfterStrings(options, reader.apply(graph));
  }

  public List<TpuCluster> tpuClusters() {
    return TpuCluster.findAll(graph);
  }

  /** For each signature, and each function with a Switch, when each of its nodes is live. */
  public String deadness() {
    StringBuilder text = new StringBuilder();
    List<Node> nodes = Node.all(graph.getNodeList());
    entries.forEach(
        entry ->
            text.append("signature " + entry.name() + "\n")
                .append(new Deadness(entry.graph(nodes)).toString().indent(2)));
    Library library = new Library(graph.getLibrary());
    for (FunctionDef function : graph.getLibrary().getFunctionList()) {
      if (function.getNodeDefList().stream().noneMatch(node -> node.getOp().contains("Switch")))
        continue;
      String name = function.getSignature().getName();
      text.append("function " + name + "\n")
          .append(new Deadness(library.body(name)).toString().indent(2));
    }
    return text.toString();
  }

  /** Clusters what the entry points need. */
  public Clustering cluster(ClusterOptions options) {
    List<Node> nodes = Node.all(graph.getNodeList());
    List<Graph> parts = entries.stream().map(entry -> entry.graph(nodes)).toList();
    Graph whole =
        new Graph(
            nodes,
            parts.stream().flatMap(part -> part.inputs().stream()).distinct().toList(),
            parts.stream().flatMap(part -> part.outputs().stream()).distinct().toList());
    return Clustering.of(graph, whole, options);
  }

  /** The GraphDef with the clusters' marks, as text or binary. */
  public Disk.Content marked(Clustering clustering, boolean text) {
    GraphDef marked = clustering.marked(graph);
    return text
        ? out -> out.write(TextFormat.printer().printToString(marked).getBytes(UTF_8))
        : marked::writeTo;
  }

  /** Gives each cluster as a program, or nothing for one that never runs. */
  public Function<Cluster, Optional<Program>> programs(Clustering clustering) {
    ClusterPrograms programs = new ClusterPrograms();
    try {
      reader.apply(clustering.marked(graph)).read(options, programs, signature -> signature);
      return programs::of;
    } catch (Refusal refusal) {
      // What cannot be lowered matters only to the clusters that come after it.
      return cluster -> Optional.of(programs.of(cluster).orElseThrow(() -> refusal));
    }
  }
}
