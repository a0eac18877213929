package dev.tenon.formats.onnx.graph;

import dev.tenon.core.build.Builder;
import dev.tenon.core.collect.Lists;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Location;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Integers.Reinterpret;
import dev.tenon.core.table.AnnotatedMethod;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.onnx.graph.OnnxValue.Plain;
import dev.tenon.formats.onnx.proto.AttributeProto;
import dev.tenon.formats.onnx.proto.GraphProto;
import dev.tenon.formats.onnx.proto.NodeProto;
import dev.tenon.formats.onnx.proto.OnnxModel;
import dev.tenon.formats.onnx.proto.OnnxModel.Function;
import dev.tenon.formats.onnx.proto.StoredTensor;
import dev.tenon.formats.onnx.proto.ValueInfo;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * One import of a graph or of a function's body, with the values that its names have so far. A
 * subgraph also sees the names around it, and calls of local functions are inlined.
 */
public final class Scope {
  /**
   * What all scopes of a model share.
   *
   * @param branches the {@code If} nodes of which only one branch is imported, and whether that is
   *     the first
   */
  public record Context(
      OnnxModel model,
      Map<String, AnnotatedMethod<LowersOnnx>> lowerings,
      Map<NodeProto, Boolean> branches) {}

  /**
   * The call whose body is being imported. The main graph has one with no attributes.
   *
   * @param callers the functions that are being inlined, innermost last
   */
  private record Call(
      Map<String, Long> opsets, Map<String, AttributeProto> attributes, List<String> callers) {}

  private final Context context;
  private final Call call;
  private final GraphProto graph;
  private final @Nullable Scope outer;

  /** An input that a function's caller left out is here with no value. */
  private final Map<String, Optional<OnnxValue>> values = new HashMap<>();

  private Scope(Context context, Call call, GraphProto graph, @Nullable Scope outer) {
    this.context = context;
    this.call = call;
    this.graph = graph;
    this.outer = outer;
  }

  /** The scope of a model's main graph. */
  public Scope(Context context) {
    this(
        context,
        new Call(context.model().opsets(), Map.of(), List.of()),
        context.model().graph(),
        null);
  }

  public void bind(String name, @Nullable OnnxValue value) {
    values.put(name, Optional.ofNullable(value));
  }

  /** Appends the nodes that the named values need, and gives those values. */
  public List<OnnxValue> compute(List<String> names, Builder b) {
    Location outside = b.location();
    for (NodeProto node : graph.schedule(names, values.keySet())) {
      b.at(call.callers().isEmpty() ? node.location() : node.location().and(outside));
      try {
        bindOutputs(node, lower(node, b));
      } catch (Refusal refusal) {
        throw refusal.about(node.qualifiedType()).at(node.location());
      }
    }
    b.at(outside);
    return names.stream().map(name -> find(name).orElseThrow(() -> undefined(name))).toList();
  }

  private List<OnnxValue> lower(NodeProto node, Builder b) {
    List<Optional<OnnxValue>> inputs = node.inputs().stream().map(this::find).toList();
    Map<String, AttributeProto> attributes = new HashMap<>();
    node.attributes()
        .forEach(
            (name, own) -> {
              AttributeProto given =
                  own.reference().isEmpty() ? own : call.attributes().get(own.reference());
              if (given != null) attributes.put(name, given);
            });
    Function callee = context.model().callee(node);
    if (callee != null) return inline(callee, inputs, attributes, node.outputs().size(), b);
    AnnotatedMethod<LowersOnnx> lowering = context.lowerings().get(node.qualifiedType());
    if (lowering == null) throw Code.UNSUPPORTED_OP.refuse("the op is not supported");
    long opset = call.opsets().getOrDefault(node.domain(), 1L);
    return lowering
        .callForAll(new OnnxNode(node, (int) opset, inputs, attributes, this, b), b, Object.class)
        .stream()
        .map(result -> result instanceof Value tensor ? new Plain(tensor) : (OnnxValue) result)
        .toList();
  }

  private List<OnnxValue> inline(
      Function callee,
      List<Optional<OnnxValue>> inputs,
      Map<String, AttributeProto> given,
      int outputs,
      Builder b) {
    if (call.callers().contains(callee.key()))
      throw Code.UNSUPPORTED_OP.refuse("the function calls itself");
    Map<String, AttributeProto> attributes = new HashMap<>(callee.defaults());
    attributes.putAll(given);
    Call inner =
        new Call(callee.opsets(), attributes, Lists.concat(call.callers(), List.of(callee.key())));
    Scope scope = new Scope(context, inner, callee.body(), null);
    List<ValueInfo> parameters = callee.body().inputs();
    Check.that(
        inputs.size() <= parameters.size(), "the function takes %d inputs", parameters.size());
    for (int i = 0; i < parameters.size(); i++)
      scope.bind(parameters.get(i).name(), i < inputs.size() ? inputs.get(i).orElse(null) : null);
    return scope.compute(
        callee.body().outputs().stream().limit(outputs).map(ValueInfo::name).toList(), b);
  }

  /** Appends a subgraph of one of this scope's nodes, and gives its outputs. */
  List<OnnxValue> run(GraphProto subgraph, List<OnnxValue> arguments, Builder b) {
    List<ValueInfo> parameters =
        arguments.size() == subgraph.inputs().size()
            ? subgraph.inputs()
            : subgraph.requiredInputs();
    Check.that(
        parameters.size() == arguments.size(),
        "the subgraph takes %d inputs, but is given %d",
        parameters.size(),
        arguments.size());
    Scope scope = new Scope(context, call, subgraph, this);
    for (int i = 0; i < arguments.size(); i++)
      scope.bind(parameters.get(i).name(), arguments.get(i));
    return scope.compute(subgraph.outputs().stream().map(ValueInfo::name).toList(), b);
  }

  /**
   * An output that the lowering does not give stays undefined, and is refused only if it is used.
   */
  private void bindOutputs(NodeProto node, List<OnnxValue> results) {
    for (int i = 0; i < Math.min(results.size(), node.outputs().size()); i++)
      values.putIfAbsent(node.outputs().get(i), Optional.of(results.get(i)));
  }

  private Optional<OnnxValue> find(String name) {
    if (name.isEmpty()) return Optional.empty();
    if (!values.containsKey(name)) {
      StoredTensor initializer = graph.initializers().get(name);
      if (initializer != null) bind(name, new Plain(Value.of(initializer.tensor())));
      else if (outer != null && !graph.produces(name)) return outer.find(name);
      else throw undefined(name);
    }
    return values.getOrDefault(name, Optional.empty());
  }

  private Refusal undefined(String name) {
    return graph.produces(name)
        ? Code.UNSUPPORTED_OP.refuse("the optional output '%s' of a node is not supported", name)
        : Code.DAMAGED_FILE
            .refuse("nothing defines the value '%s'", name)
            .hint("export the model again");
  }

  Context context() {
    return context;
  }

  /**
   * A tensor as ONNX sees it. The lowerings of quantized ops leave scales on their results, so that
   * the next such op can stay in integers, but to all other ops these are plain integers.
   */
  public static Value plain(Value x, Builder b) {
    if (!x.type().isQuantized()) return x;
    return b.emit(new Reinterpret(x, b.shapeOf(x), TensorType.of(x.dtype())));
  }
}
