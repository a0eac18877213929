package dev.tenon.formats.tensorflow.structure;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.formats.io.InlinedSize;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import org.tensorflow.proto.AttrValue;
import org.tensorflow.proto.FunctionDef;
import org.tensorflow.proto.FunctionDefLibrary;
import org.tensorflow.proto.NameAttrList;
import org.tensorflow.proto.NodeDef;
import org.tensorflow.proto.OpDef;

/** A model's functions: those that were saved, and the regions of rebuilt control flow. */
public final class Library {
  /** Where the outputs of Switch and Merge that functions know by name are. */
  private static final Map<String, Integer> SECOND_OUTPUTS =
      Map.of("output_true", 1, "value_index", 1);

  private final Map<String, FunctionDef> saved = new HashMap<>();
  private final Map<String, Graph> regions = new HashMap<>();
  private final Map<String, Graph> structured = new HashMap<>();

  private final InlinedSize inlining = new InlinedSize(this::calls);

  public Library(FunctionDefLibrary library) {
    library
        .getFunctionList()
        .forEach(function -> saved.put(function.getSignature().getName(), function));
  }

  public InlinedSize inlining() {
    return inlining;
  }

  private InlinedSize.Body calls(String name) {
    List<NodeDef> nodes = saved(name).map(FunctionDef::getNodeDefList).orElse(List.of());
    List<String> callees = new ArrayList<>();
    for (NodeDef node : nodes) {
      if (saved.containsKey(node.getOp())) callees.add(node.getOp());
      for (AttrValue attribute : node.getAttrMap().values()) {
        if (attribute.hasFunc()) callees.add(attribute.getFunc().getName());
        for (NameAttrList each : attribute.getList().getFuncList()) callees.add(each.getName());
      }
    }
    return new InlinedSize.Body(nodes.size(), callees);
  }

  public Optional<FunctionDef> saved(String name) {
    return Optional.ofNullable(saved.get(name));
  }

  /** A function's body, {@link #structure structured}. */
  public Graph function(String name) {
    Graph graph = structured.get(name);
    if (graph == null) {
      graph = structure(regions.containsKey(name) ? regions.get(name) : body(name));
      structured.put(name, graph);
    }
    return graph;
  }

  /**
   * The graph as plain computation: replicas spelled out, and control flow as If, Case and While.
   */
  public Graph structure(Graph given) {
    Graph graph = Replication.expand(given);
    return graph.has(Node::isDataflow)
        ? DataflowBranches.rebuild(DataflowLoops.rebuild(graph, this), this)
        : graph;
  }

  /** Adds a region, and gives an attribute that names it. No saved function's name has a space. */
  AttrValue define(Graph region) {
    String name = "region " + regions.size();
    regions.put(name, region);
    return AttrValue.newBuilder().setFunc(NameAttrList.newBuilder().setName(name)).build();
  }

  /** A saved function's body, as it is stored. */
  public Graph body(String name) {
    FunctionDef function =
        saved(name)
            .orElseThrow(
                () -> Code.DAMAGED_FILE.refuse("the function %s is called but not saved", name));
    OpDef signature = function.getSignature();
    List<Edge> outputs = new ArrayList<>();
    signature
        .getOutputArgList()
        .forEach(output -> outputs.add(Edge.parse(function.getRetOrDefault(output.getName(), ""))));
    new TreeMap<>(function.getControlRetMap())
        .values()
        .forEach(node -> outputs.add(Edge.after(node)));
    List<Edge> inputs =
        signature.getInputArgList().stream().map(input -> Edge.of(input.getName(), 0)).toList();
    Graph graph = new Graph(Node.all(function.getNodeDefList()), inputs, outputs);
    if (!graph.has(Node::isDataflow)) return graph;
    return graph.with(
        List.of(),
        edge ->
            graph.comesFrom(edge, Node::isDataflow)
                ? Edge.of(edge.node(), SECOND_OUTPUTS.getOrDefault(edge.output(), edge.index()))
                : edge);
  }
}
