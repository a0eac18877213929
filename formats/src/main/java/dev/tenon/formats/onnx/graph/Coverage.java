package dev.tenon.formats.onnx.graph;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.diagnostic.Setting;
import dev.tenon.formats.io.InlinedSize;
import dev.tenon.formats.onnx.proto.GraphProto;
import dev.tenon.formats.onnx.proto.NodeProto;
import dev.tenon.formats.onnx.proto.OnnxModel.Function;
import dev.tenon.formats.onnx.proto.ValueInfo;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Finds all that Tenon lacks to read a model before any work begins, so that one run lists it. */
public final class Coverage {
  /**
   * The newest version of each domain whose ops are known. A newer one may change their meaning.
   */
  public static final Map<String, Long> NEWEST_OPSETS = Map.of("", 26L, "com.microsoft", 1L);

  private final Scope.Context context;
  private final List<Refusal> problems = new ArrayList<>();
  private final Set<String> visited = new HashSet<>();

  private Coverage(Scope.Context context) {
    this.context = context;
  }

  /** Refuses the nodes that cannot be lowered, among these and all that they call. */
  public static void check(Scope.Context context, List<NodeProto> nodes) {
    Coverage coverage = new Coverage(context);
    new InlinedSize(key -> coverage.body(key, nodes)).check("");
    coverage.visit(nodes, context.model().opsets());
    Refusal.throwIfAny(coverage.problems);
  }

  private InlinedSize.Body body(String key, List<NodeProto> main) {
    Function function = context.model().functions().get(key);
    List<NodeProto> nodes = new ArrayList<>(function == null ? main : function.body().nodes());
    List<String> callees = new ArrayList<>();
    for (int i = 0; i < nodes.size(); i++) {
      nodes.get(i).subgraphs().forEach(subgraph -> nodes.addAll(subgraph.nodes()));
      Function callee = context.model().callee(nodes.get(i));
      if (callee != null) callees.add(callee.key());
    }
    return new InlinedSize.Body(nodes.size(), callees);
  }

  private void visit(GraphProto graph, Map<String, Long> opsets) {
    visit(graph.schedule(graph.outputs().stream().map(ValueInfo::name).toList(), Set.of()), opsets);
  }

  private void visit(List<NodeProto> nodes, Map<String, Long> opsets) {
    for (NodeProto node : nodes) {
      node.subgraphs().forEach(subgraph -> visit(subgraph, opsets));
      Function callee = context.model().callee(node);
      if (callee == null) {
        Refusal problem = problem(node, opsets.get(node.domain()));
        if (problem != null) problems.add(problem.at(node.location()));
      } else if (visited.add(callee.key())) {
        visit(callee.body(), callee.opsets());
      }
    }
  }

  private @Nullable Refusal problem(NodeProto node, @Nullable Long opset) {
    String domain = node.domain().isEmpty() ? "ai.onnx" : node.domain();
    Long newest = NEWEST_OPSETS.get(node.domain());
    if (newest == null)
      return Code.UNSUPPORTED_OP
          .refuse("the op %s is of the domain %s, which Tenon does not know", node.type(), domain)
          .hint(
              domain.equals("ai.onnx.ml")
                  ? "Tenon reads neural networks; run tree ensembles and the like with ONNX Runtime"
                  : "export the model with ONNX's own ops, or with the op's function in the file");
    if (opset == null && node.domain().isEmpty())
      return Code.DAMAGED_FILE
          .refuse("the model does not say which opset it uses")
          .hint("export the model again");
    if (opset != null && (opset < 1 || opset > newest))
      return Code.UNSUPPORTED_OP
          .refuse(
              "the model uses opset %d of %s, and the newest that Tenon knows is %d",
              opset, domain, newest)
          .hint("export it for an older opset, or change it with onnx.version_converter");
    if (!context.lowerings().containsKey(node.qualifiedType()))
      return Code.UNSUPPORTED_OP
          .refuse("the op %s is not supported", node.qualifiedType())
          .hint(
              "cut the model before it with "
                  + Setting.OUTPUTS
                  + ", or after it with "
                  + Setting.INPUTS);
    return null;
  }
}
