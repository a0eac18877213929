package dev.tenon.formats.tensorflow;

import static java.util.Objects.requireNonNull;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Setting;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.tensor.Shape;
import dev.tenon.formats.io.ReadOptions;
import dev.tenon.formats.tensorflow.data.Protos;
import dev.tenon.formats.tensorflow.extend.OpResolver;
import dev.tenon.formats.tensorflow.graph.Assets;
import dev.tenon.formats.tensorflow.graph.Importer;
import dev.tenon.formats.tensorflow.graph.LayerNames;
import dev.tenon.formats.tensorflow.graph.TfNode;
import dev.tenon.formats.tensorflow.graph.VariableStore;
import dev.tenon.formats.tensorflow.structure.Edge;
import dev.tenon.formats.tensorflow.structure.Library;
import dev.tenon.formats.tensorflow.structure.Node;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SequencedMap;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.UnaryOperator;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.tensorflow.proto.AttrValue;
import org.tensorflow.proto.DataType;
import org.tensorflow.proto.GraphDef;
import org.tensorflow.proto.NodeDef;
import org.tensorflow.proto.OpList;

/** Reads a GraphDef, between the tensors that the user names or else between its natural ends. */
public final class GraphDefReader {
  /** Nodes that nothing uses, but that are not results either. */
  private static final Pattern NOT_AN_OUTPUT =
      Pattern.compile(
          "NoOp|Const|Placeholder.*|Assert|Assign.*|Save.*|Restore.*|Var(iable.*|HandleOp|IsInitializedOp)|.*Summary"
              + "|InitializeTable.*|LookupTable(Import|Export).*|TPUCompilationResult|"
              + "TPUReplicateMetadata|Switch|Exit");

  /** Where nodes state their output's type, most telling first. */
  private static final List<String> TYPE_ATTRIBUTES =
      List.of(
          "dtype",
          "output_types",
          "component_types",
          "Tout",
          "DstT",
          "out_type",
          "output_type",
          "Tparams",
          "T");

  /** Before this version of the format, an empty shape meant an unknown one. */
  private static final int FIRST_WITH_SCALAR_PLACEHOLDERS = 22;

  private final GraphDef graph;
  private final Map<String, NodeDef> nodes = new LinkedHashMap<>();

  private GraphDefReader(GraphDef graph) {
    this.graph = graph;
    graph.getNodeList().forEach(node -> nodes.put(node.getName(), node));
  }

  public static Program read(Path file, boolean text, ReadOptions options) {
    return read(ProtoFile.parse(file, text, GraphDef.newBuilder()).build(), options);
  }

  public static Program read(GraphDef graph, ReadOptions options) {
    return InnerCut.read(graph, options, reader(graph));
  }

  private static InnerCut.Reader reader(GraphDef graph) {
    return (options, observer, edit) -> read(graph, options, observer, edit);
  }

  private static Program read(
      GraphDef graph,
      ReadOptions options,
      Consumer<TfNode> observer,
      UnaryOperator<Signature> edit) {
    if (graph.getNodeCount() == 0)
      throw Code.WRONG_FORMAT.refuse("it is not a GraphDef, or has no nodes");
    options.choose(List.of(Signature.DEFAULT));
    VariableStore variables =
        new VariableStore(
            () -> {
              throw Code.UNSUPPORTED_OP.refuse(
                  "a GraphDef comes with no checkpoint to restore from");
            },
            Assets.in(options.assets()));
    Importer importer =
        new Importer(
            new OpResolver(options.extensions(), OpList.getDefaultInstance()),
            new Library(graph.getLibrary()),
            variables,
            new LayerNames(graph, ""));
    List<Node> nodes = Node.all(graph.getNodeList());
    // Variables are not initialized: that would replace trained weights with untrained ones.
    for (String table : tableInitializers(nodes))
      importer.initialize(nodes, new LinkedHashMap<>(), table);
    variables.endInitialization();
    importer.observe(observer);
    return EntryPoint.lowerAll(
        List.of(new GraphDefReader(graph).entry(options)), nodes, importer, options, edit);
  }

  public static StoredGraph stored(Path file, boolean text, ReadOptions options) {
    GraphDef graph = ProtoFile.parse(file, text, GraphDef.newBuilder()).build();
    return new StoredGraph(
        graph, List.of(new GraphDefReader(graph).entry(options)), options, GraphDefReader::reader);
  }

  private static List<String> tableInitializers(List<Node> nodes) {
    Set<String> fixed =
        nodes.stream()
            .filter(node -> node.is("HashTable") || node.is("HashTableV2"))
            .map(Node::name)
            .collect(Collectors.toSet());
    return nodes.stream()
        .filter(node -> node.op().matches("InitializeTable.*|LookupTableImport.*"))
        .filter(
            node -> node.data().stream().limit(1).anyMatch(table -> fixed.contains(table.node())))
        .map(Node::name)
        .toList();
  }

  static EntryPoint entry(GraphDef graph, ReadOptions options) {
    return new GraphDefReader(graph).entry(options);
  }

  private EntryPoint entry(ReadOptions options) {
    List<Edge> outputs = options.outputs().isEmpty() ? unused() : named(options.outputs());
    if (outputs.isEmpty())
      throw Code.UNKNOWN_NAME
          .refuse("the graph has no obvious output")
          .hint("name one with " + Setting.OUTPUTS);
    List<Edge> inputs =
        options.inputs().isEmpty() ? placeholders(outputs) : named(options.inputs());
    SequencedMap<String, Edge> fetches = new LinkedHashMap<>();
    outputs.forEach(edge -> fetches.put(edge.toString(), edge));
    return new EntryPoint(Signature.DEFAULT, inputs.stream().map(this::feed).toList(), fetches);
  }

  private List<Edge> named(List<String> names) {
    List<Edge> edges = names.stream().map(Edge::parse).distinct().toList();
    for (Edge edge : edges) {
      if (edge.isControl() || !nodes.containsKey(edge.node())) {
        List<Edge> ends = unused();
        throw Code.UNKNOWN_NAME
            .refuse("there is no tensor '%s'", edge)
            .hint(
                "the graph begins at "
                    + placeholders(ends).stream().limit(10).toList()
                    + " and ends at "
                    + ends.stream().limit(10).toList());
      }
    }
    return edges;
  }

  private List<Edge> unused() {
    Set<String> used = new HashSet<>();
    nodes
        .values()
        .forEach(node -> node.getInputList().forEach(input -> used.add(Edge.parse(input).node())));
    return nodes.values().stream()
        .filter(
            node ->
                !used.contains(node.getName()) && !NOT_AN_OUTPUT.matcher(node.getOp()).matches())
        .map(node -> Edge.parse(node.getName()))
        .toList();
  }

  private List<Edge> placeholders(List<Edge> outputs) {
    Set<String> needed = new HashSet<>();
    for (Deque<Edge> open = new ArrayDeque<>(outputs); !open.isEmpty(); ) {
      NodeDef node = nodes.get(open.pop().node());
      if (node != null && needed.add(node.getName()))
        node.getInputList().forEach(input -> open.push(Edge.parse(input)));
    }
    return nodes.values().stream()
        .filter(node -> needed.contains(node.getName()) && node.getOp().matches("Placeholder(V2)?"))
        .map(node -> Edge.parse(node.getName()))
        .toList();
  }

  private EntryPoint.Feed feed(Edge edge) {
    NodeDef node = requireNonNull(nodes.get(edge.node()));
    // The ops with no type attribute at all, such as Mfcc, give floats.
    DataType type =
        attribute(node, TYPE_ATTRIBUTES)
            .map(
                each ->
                    each.getList().getTypeCount() > edge.index()
                        ? each.getList().getType(edge.index())
                        : each.getType())
            .orElse(DataType.DT_FLOAT);
    Shape shape =
        attribute(node, List.of("shape", "output_shapes", "_output_shapes"))
            .map(
                each ->
                    each.getList().getShapeCount() > edge.index()
                        ? each.getList().getShape(edge.index())
                        : each.getShape())
            .map(Protos::shape)
            .filter(
                each ->
                    each.rank() > 0
                        || graph.getVersions().getProducer() >= FIRST_WITH_SCALAR_PLACEHOLDERS)
            .orElse(null);
    return new EntryPoint.Feed(edge.toString(), edge, Protos.dtype(type), shape);
  }

  private static Optional<AttrValue> attribute(NodeDef node, List<String> names) {
    return names.stream().filter(node::containsAttr).findFirst().map(node::getAttrOrThrow);
  }
}
