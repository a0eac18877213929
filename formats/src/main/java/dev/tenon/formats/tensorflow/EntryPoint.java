package dev.tenon.formats.tensorflow;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Pruning;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Global;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.ir.Value;
import dev.tenon.core.state.StateLifting;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.io.ReadOptions;
import dev.tenon.formats.tensorflow.graph.Importer;
import dev.tenon.formats.tensorflow.structure.Edge;
import dev.tenon.formats.tensorflow.structure.Graph;
import dev.tenon.formats.tensorflow.structure.Node;
import java.util.ArrayList;
import java.util.List;
import java.util.SequencedMap;
import org.jspecify.annotations.Nullable;

/** A signature as a TensorFlow graph has it: which tensors are fed and which are fetched. */
record EntryPoint(String name, List<Feed> feeds, SequencedMap<String, Edge> fetches) {
  /** The shape is null if the rank is unknown. */
  record Feed(String name, Edge edge, DType dtype, @Nullable Shape shape) {}

  /** Lowers the entry points, or refuses with every problem in any of them. */
  static Program lowerAll(
      List<EntryPoint> entries, List<Node> nodes, Importer importer, ReadOptions options) {
    options.checkShapeNames(
        entries.stream().flatMap(entry -> entry.feeds.stream()).map(Feed::name).toList());
    while (true) {
      List<Global> assumed = importer.variables().globals();
      List<Signature> signatures = new ArrayList<>();
      List<Refusal> problems = new ArrayList<>();
      for (EntryPoint entry : entries) {
        try {
          signatures.add(entry.lower(nodes, importer, options));
        } catch (Refusal refusal) {
          problems.add(refusal);
        }
      }
      if (importer.variables().globals().equals(assumed)) {
        Refusal.throwIfAny(problems);
        return options.withChosenState(
            StateLifting.lift(new Program(signatures, assumed)).mapBodies(Pruning::apply));
      }
    }
  }

  Graph graph(List<Node> nodes) {
    return new Graph(nodes, feeds.stream().map(Feed::edge).toList(), List.copyOf(fetches.values()));
  }

  private Signature lower(List<Node> nodes, Importer importer, ReadOptions options) {
    Builder b = new Builder();
    List<Value> parameters = new ArrayList<>();
    for (Feed feed : feeds) {
      parameters.add(
          b.parameter(
              new TensorType(
                  feed.dtype, options.inputShape(parameters.size(), feed.name, feed.shape))));
    }
    List<Value> results = importer.lower(graph(nodes), parameters, b);
    return new Signature(
        name,
        feeds.stream().map(Feed::name).toList(),
        List.copyOf(fetches.keySet()),
        b.finish(results));
  }
}
