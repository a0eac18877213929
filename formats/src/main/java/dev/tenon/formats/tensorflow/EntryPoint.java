package dev.tenon.formats.tensorflow;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Pruning;
import dev.tenon.core.diagnostic.Code;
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
import dev.tenon.formats.tensorflow.structure.RankUses;
import java.util.ArrayList;
import java.util.List;
import java.util.SequencedMap;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** A signature as a TensorFlow graph has it: which tensors are fed and which are fetched. */
record EntryPoint(String name, List<Feed> feeds, SequencedMap<String, Edge> fetches) {
  /** The shape is null if the rank is unknown. */
  record Feed(String name, Edge edge, DType dtype, @Nullable Shape shape) {}

  /** Lowers the entry points, or refuses with every problem in any of them. */
  static Program lowerAll(
      List<EntryPoint> entries,
      List<Node> nodes,
      Importer importer,
      ReadOptions options,
      UnaryOperator<Signature> edit) {
    options.checkShapeNames(
        entries.stream().flatMap(entry -> entry.feeds.stream()).map(Feed::name).toList());
    while (true) {
      List<Global> assumed = importer.variables().globals();
      List<Signature> signatures = new ArrayList<>();
      List<Refusal> problems = new ArrayList<>();
      for (EntryPoint entry : entries) {
        try {
          signatures.add(edit.apply(entry.lower(nodes, importer, options)));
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

  /** A model that cannot be read for all sizes can often be read for those of the data at hand. */
  private Signature lower(List<Node> nodes, Importer importer, ReadOptions options) {
    Graph graph = graph(nodes);
    List<Shape> shapes =
        IntStream.range(0, feeds.size()).mapToObj(i -> shape(i, graph, importer, options)).toList();
    try {
      return importer.squeezes().settle(() -> lower(graph, shapes, importer), false);
    } catch (Refusal refusal) {
      if (options.sampleShapes().isEmpty()
          || refusal.diagnostics().getFirst().code() != Code.UNSUPPORTED_OP) throw refusal;
      List<Shape> sampled = new ArrayList<>(shapes);
      for (int i = 0; i < feeds.size(); i++) {
        Shape sample = options.sampleShapes().get(feeds.get(i).name);
        if (sample != null && sample.mayEqual(shapes.get(i))) sampled.set(i, sample);
      }
      return importer.squeezes().settle(() -> lower(graph, sampled, importer), true);
    }
  }

  /**
   * An input of unknown rank that is only reshaped becomes a matrix whose sizes have no names. No
   * rewrite can then drop the reshape or reason from the sizes, so a runtime may be fed any shape.
   */
  private Shape shape(int position, Graph graph, Importer importer, ReadOptions options) {
    Feed feed = feeds.get(position);
    boolean anyShape =
        feed.shape == null
            && !options.inputShapes().containsKey(feed.name)
            && !options.sampleShapes().containsKey(feed.name)
            && RankUses.isOnlyReshaped(feed.edge, graph, importer.library());
    return anyShape ? Shape.unknown(2) : options.inputShape(position, feed.name, feed.shape);
  }

  private Signature lower(Graph graph, List<Shape> shapes, Importer importer) {
    Builder b = new Builder();
    List<Value> parameters = new ArrayList<>();
    for (Feed feed : feeds)
      parameters.add(b.parameter(new TensorType(feed.dtype, shapes.get(parameters.size()))));
    List<Value> results = importer.lower(graph, parameters, b);
    return new Signature(
        name,
        feeds.stream().map(Feed::name).toList(),
        List.copyOf(fetches.keySet()),
        b.finish(results));
  }
}
