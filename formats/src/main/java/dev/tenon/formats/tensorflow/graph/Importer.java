package dev.tenon.formats.tensorflow.graph;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Regions;
import dev.tenon.core.build.Sizes;
import dev.tenon.core.collect.Lists;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.diagnostic.Location;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.tensorflow.graph.TfValue.Failed;
import dev.tenon.formats.tensorflow.structure.Edge;
import dev.tenon.formats.tensorflow.structure.Graph;
import dev.tenon.formats.tensorflow.structure.Library;
import dev.tenon.formats.tensorflow.structure.Node;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.SequencedMap;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.tensorflow.proto.FunctionDef;
import org.tensorflow.proto.NameAttrList;
import org.tensorflow.proto.OpDef;

/**
 * Lowers graphs and functions into the IR, inlining calls. A node that fails poisons its users and
 * the rest goes on, so that one run finds every independent problem.
 */
public final class Importer {

  /** A graph's data outputs, any of which may have failed, and the side effects that did. */
  record Outcome(List<TfValue> values, List<Failed> lostEffects) {
    /** Everything that failed. */
    Optional<Failed> failure() {
      return Failed.among(Lists.concat(values, lostEffects));
    }

    /** The outputs, for a caller that cannot do without the side effects. */
    List<TfValue> complete() {
      if (!lostEffects.isEmpty()) throw failure().orElseThrow().blocks();
      return values;
    }
  }

  private final Function<String, Lowering> lowerings;
  private final Library library;
  private final VariableStore variables;
  private final LayerNames layers;
  private final Squeezes squeezes = new Squeezes();

  /** The signature's inputs, from whose shapes all symbolic sizes come. */
  private List<Value> parameters = List.of();

  /** That of the node that is being lowered. */
  private @Nullable Scope current;

  private int depth;
  private boolean tooDeep;
  private Consumer<TfNode> observer = _ -> {};

  public Importer(
      Function<String, Lowering> lowerings,
      Library library,
      VariableStore variables,
      LayerNames layers) {
    this.lowerings = lowerings;
    this.library = library;
    this.variables = variables;
    this.layers = layers;
  }

  /** Shows each node from now on, before it is lowered. */
  public void observe(Consumer<TfNode> other) {
    observer = other;
  }

  public VariableStore variables() {
    return variables;
  }

  public Squeezes squeezes() {
    return squeezes;
  }

  public Library library() {
    return library;
  }

  /** Lowers a whole graph to its data outputs, or refuses with every problem that they run into. */
  public List<Value> lower(Graph graph, List<Value> arguments, Builder b) {
    return lowerValues(graph, plain(arguments), b);
  }

  /** The same, for a part of a graph that may also be given handles. */
  public List<Value> lowerValues(Graph graph, List<TfValue> arguments, Builder b) {
    parameters = arguments.stream().flatMap(each -> each.parts().stream()).toList();
    Outcome outcome = run(library.structure(graph), arguments, b);
    outcome.failure().ifPresent(failed -> Refusal.throwIfAny(failed.problems()));
    return outcome.values.stream().map(value -> tensor(value, b)).toList();
  }

  /** Runs the restore op. It comes first, so a variable that it fails to assign has no value. */
  public void restore(List<Node> nodes, SequencedMap<Edge, Value> feeds, String target) {
    Builder b = variables.beginInitializer();
    try {
      lower(endingAt(target, nodes, feeds), List.copyOf(feeds.values()), b);
    } catch (Refusal refusal) {
      variables.failInitializer(Set.of(refusal), _ -> false);
    }
  }

  /**
   * Runs a node for what it assigns. Where a part of that cannot be run, the variables that the
   * part could have assigned lose their values, so that a signature which needs one is refused.
   */
  public void initialize(List<Node> nodes, SequencedMap<Edge, Value> feeds, String target) {
    Builder b = variables.beginInitializer();
    parameters = List.copyOf(feeds.values());
    try {
      Graph graph = library.structure(endingAt(target, nodes, feeds));
      Scope scope = new Scope(graph, plain(parameters));
      graph.nodes().forEach(node -> scope.lower(node, b));
      Optional<Failed> failure = Failed.among(scope.failedControls(graph.outputs()));
      if (failure.isEmpty()) return;
      Set<String> doubtful =
          Assignments.possible(graph, node -> scope.failed.containsKey(node.name()), library);
      variables.failInitializer(failure.get().problems(), doubtful::contains);
    } catch (Refusal refusal) {
      variables.failInitializer(Set.of(refusal), _ -> true);
    }
  }

  private static Graph endingAt(String target, List<Node> nodes, SequencedMap<Edge, Value> feeds) {
    return new Graph(
        nodes, List.copyOf(feeds.keySet()), List.of(Edge.after(Edge.parse(target).node())));
  }

  /** Inlines a function of the library. */
  public List<TfValue> call(String name, List<TfValue> arguments, Builder b) {
    return attempt(name, arguments, b).complete();
  }

  /** A function of tensors as a region. */
  public Block region(String name, List<TensorType> parameters, Builder b) {
    return Regions.block(
        b,
        parameters,
        (inner, given) -> {
          Outcome outcome = attempt(name, plain(given), inner);
          if (outcome.failure().isPresent()) throw outcome.failure().get().blocks();
          return outcome.values.stream().map(value -> tensor(value, inner)).toList();
        });
  }

  Outcome attempt(String name, List<TfValue> arguments, Builder b) {
    Optional<NameAttrList> annotation = library.saved(name).flatMap(TextFusion::annotation);
    if (annotation.isPresent()) {
      List<Value> inputs = arguments.stream().map(value -> tensor(value, b)).toList();
      return new Outcome(
          plain(TextFusion.fuse(library.saved(name).orElseThrow(), annotation.get(), inputs, b)),
          List.of());
    }
    Graph function = library.function(name);
    Check.that(
        arguments.size() == function.inputs().size(),
        "%s is called with %d arguments",
        name,
        arguments.size());
    library.inlining().check(name);
    // Otherwise a function that calls itself twice would be tried along every path.
    tooDeep |= depth >= Limit.NESTING.most();
    if (tooDeep) {
      throw Code.UNSUPPORTED_OP
          .refuse("calls nest more than %d deep, as in a recursive function", Limit.NESTING.most())
          .hint("write it as a loop");
    }
    Location caller = b.location();
    depth++;
    try {
      return run(function, arguments, b);
    } finally {
      depth--;
      b.at(caller);
    }
  }

  private static List<TfValue> plain(List<Value> tensors) {
    return tensors.stream().<TfValue>map(TfValue.Plain::new).toList();
  }

  /** The tensor that a value stands for. */
  public Value tensor(TfValue value, Builder b) {
    return switch (value) {
      case TfValue.Plain(var plain) -> plain;
      case TfValue.Variable variable -> variables.read(variable.name(), b);
      case Failed failed -> throw failed.blocks();
      case TensorList _ ->
          throw Code.UNSUPPORTED_OP
              .refuse("a tensor list is used as a tensor")
              .hint("stack it first");
      case TfValue.Table _, TfValue.Callable _ ->
          throw Code.UNSUPPORTED_OP.refuse("a handle is used as a tensor");
    };
  }

  /**
   * The variable that an edge of the current graph is a handle of, whether or not its node has run.
   */
  public Optional<String> variableAt(Edge handle) {
    Scope scope = Objects.requireNonNull(current);
    if (scope.feeds.get(handle) instanceof TfValue.Variable variable)
      return Optional.of(variable.name());
    return Optional.ofNullable(scope.graph.source(handle))
        .filter(node -> node.is("VarHandleOp") || node.is("VariableV2"))
        .map(Node::resourceName);
  }

  /** A static or symbolic size as a scalar that is valid anywhere in the signature. */
  Optional<Value> size(Dim dim, Builder b) {
    Sizes sizes = new Sizes(parameters);
    return sizes.canCompute(dim) ? Optional.of(sizes.scalar(dim, b)) : Optional.empty();
  }

  Lowering lowering(String op) {
    return library.saved(op).<Lowering>map(DirectCall::new).orElseGet(() -> lowerings.apply(op));
  }

  /** A node may name a function in place of an op. */
  private record DirectCall(FunctionDef function) implements Lowering {
    @Override
    public List<?> apply(TfNode node, Builder b) {
      return node.importer().call(node.op(), node.values(), b);
    }

    @Override
    public List<String> outputNames(TfNode node) {
      return function.getSignature().getOutputArgList().stream()
          .map(OpDef.ArgDef::getName)
          .toList();
    }
  }

  private Outcome run(Graph graph, List<TfValue> arguments, Builder b) {
    Scope scope = new Scope(graph, arguments);
    graph.nodes().forEach(node -> scope.lower(node, b));
    return new Outcome(scope.values(graph.outputs()), scope.failedControls(graph.outputs()));
  }

  /** The values of one graph, or of one call of a function. */
  private final class Scope {
    private record Lowered(List<TfValue> outputs, List<String> names) {}

    private final Graph graph;
    private final Map<Edge, TfValue> feeds = new HashMap<>();
    private final Map<String, Lowered> done = new HashMap<>();
    private final Map<String, Failed> failed = new HashMap<>();

    Scope(Graph graph, List<TfValue> arguments) {
      this.graph = graph;
      for (int i = 0; i < arguments.size(); i++) feeds.put(graph.inputs().get(i), arguments.get(i));
    }

    void lower(Node node, Builder b) {
      Location location = layers.locate(node.name());
      b.at(location);
      TfNode view = new TfNode(node, graph, values(node.inputs()), Importer.this, b);
      List<TfValue> causes = new ArrayList<>(failedControls(node.inputs()));
      current = this;
      observer.accept(view);
      Lowering lowering = lowering(node.op());
      try {
        List<TfValue> outputs = variables.within(node, () -> view.apply(lowering));
        done.put(node.name(), new Lowered(outputs, lowering.outputNames(view)));
        // The node as a whole then fails, which must not hide a failure that it hands on.
        if (!causes.isEmpty()) causes.addAll(outputs);
      } catch (Refusal refusal) {
        causes.addAll(view.values());
        // A bad file is one problem, however many nodes run into it.
        boolean aboutFile = refusal.diagnostics().getFirst().code() == Code.FILE;
        causes.add(Failed.of(aboutFile ? refusal : refusal.at(location)));
      } catch (TfValue.Blocked blocked) {
        causes.addAll(view.values());
        causes.add(blocked.cause);
      }
      Failed.among(causes).ifPresent(all -> failed.put(node.name(), all));
    }

    List<TfValue> values(List<Edge> edges) {
      return edges.stream().filter(edge -> !edge.isControl()).map(this::valueOf).toList();
    }

    List<Failed> failedControls(List<Edge> edges) {
      return edges.stream()
          .filter(Edge::isControl)
          .map(edge -> failed.get(edge.node()))
          .filter(Objects::nonNull)
          .toList();
    }

    private TfValue valueOf(Edge edge) {
      TfValue given = feeds.containsKey(edge) ? feeds.get(edge) : failed.get(edge.node());
      if (given != null) return given;
      Lowered node = done.getOrDefault(edge.node(), new Lowered(List.of(), List.of()));
      int first =
          edge.output().isEmpty() || node.names.isEmpty() ? 0 : node.names.indexOf(edge.output());
      if (first >= 0 && first + edge.index() < node.outputs.size())
        return node.outputs.get(first + edge.index());
      return Failed.of(
          Code.UNSUPPORTED_OP
              .refuse("the output %s is not available", edge)
              .at(layers.locate(edge.node())));
    }
  }
}
