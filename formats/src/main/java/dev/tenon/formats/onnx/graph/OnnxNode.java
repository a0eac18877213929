package dev.tenon.formats.onnx.graph;

import dev.tenon.core.build.Builder;
import dev.tenon.core.compose.Positions;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.formats.onnx.proto.AttributeProto;
import dev.tenon.formats.onnx.proto.GraphProto;
import dev.tenon.formats.onnx.proto.NodeProto;
import dev.tenon.formats.onnx.proto.OnnxTypes;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A node as its lowering sees it: its inputs as IR values, and its attributes with defaults. */
public final class OnnxNode {
  private final NodeProto node;
  private final int opset;
  private final List<Optional<OnnxValue>> inputs;
  private final Map<String, AttributeProto> attributes;
  private final Scope scope;
  private final Builder b;

  OnnxNode(
      NodeProto node,
      int opset,
      List<Optional<OnnxValue>> inputs,
      Map<String, AttributeProto> attributes,
      Scope scope,
      Builder b) {
    this.node = node;
    this.opset = opset;
    this.inputs = inputs;
    this.attributes = attributes;
    this.scope = scope;
    this.b = b;
  }

  /** The op's name without its domain. */
  public String type() {
    return node.type();
  }

  /** The version of the op's domain that the model imports. */
  public int opset() {
    return opset;
  }

  /** The number of input positions, with those that are left out. */
  public int inputCount() {
    return inputs.size();
  }

  public boolean has(int input) {
    return input < inputs.size() && inputs.get(input).isPresent();
  }

  /** An input that may be a sequence or an optional, or a tensor that still has its scale. */
  public OnnxValue any(int input) {
    Check.that(has(input), "input %d is missing", input);
    return inputs.get(input).orElseThrow();
  }

  public Value input(int input) {
    return Scope.plain(any(input).tensor(), b);
  }

  /** The inputs from a position on, of which none may be left out. */
  public List<Value> inputsFrom(int first) {
    return IntStream.range(first, inputs.size()).mapToObj(this::input).toList();
  }

  /** An input that holds one number, as a scalar. Exporters often make it a vector. */
  public Value scalar(int input) {
    Value x = input(input);
    return x.rank() == 0 ? x : b.reshape(x);
  }

  /** An input of sizes or positions, as the IR's i32. One too large for that stays too large. */
  public Value sizes(int input) {
    return Positions.narrowed(b, input(input));
  }

  /**
   * A list of integers that older opsets give as an attribute, and newer ones as an input. It is
   * i32, and null if the node has neither.
   */
  public @Nullable Value sizes(String attribute, int input) {
    if (has(attribute)) return Positions.narrowed(b, Value.of(tensor(attribute)));
    return has(input) ? sizes(input) : null;
  }

  /** The number of output positions, with those that are left out. */
  public int outputCount() {
    return node.outputs().size();
  }

  public boolean hasOutput(int output) {
    return output < outputCount() && !node.outputs().get(output).isEmpty();
  }

  public boolean has(String attribute) {
    return attributes.containsKey(attribute);
  }

  public AttributeProto attribute(String name) {
    AttributeProto attribute = attributes.get(name);
    if (attribute == null) throw Code.INVALID_OP.refuse("the attribute '%s' is missing", name);
    return attribute;
  }

  /**
   * Refuses attributes other than these, and inputs past a count. ONNX Runtime adds both to its own
   * ops without a new version, and ignoring one would give a wrong answer.
   */
  public void understands(int inputCount, String... names) {
    for (String name : attributes.keySet()) {
      if (!List.of(names).contains(name)) throw unsupported("the attribute '%s'", name);
    }
    for (int i = inputCount; i < inputs.size(); i++) {
      if (has(i)) throw unsupported("input %d", i);
    }
  }

  /** A refusal of something valid, such as {@code unsupported("the mode '%s'", mode)}. */
  @SuppressWarnings("AnnotateFormatMethod") // The annotation would be a run-time dependency.
  public Refusal unsupported(String what, Object... arguments) {
    return Code.UNSUPPORTED_OP.refuse(what + " is not supported", arguments);
  }

  public int integer(String name) {
    return Limit.narrow(attribute(name).integer());
  }

  public int integer(String name, int absent) {
    return has(name) ? integer(name) : absent;
  }

  public boolean flag(String name, boolean absent) {
    return has(name) ? attribute(name).integer() != 0 : absent;
  }

  public List<Integer> integers(String name) {
    return Arrays.stream(attribute(name).integers()).mapToObj(Limit::narrow).toList();
  }

  public List<Integer> integers(String name, List<Integer> absent) {
    return has(name) ? integers(name) : absent;
  }

  /** A float attribute. The default is rounded as a stored one would be. */
  public double real(String name, double absent) {
    return has(name) ? attribute(name).real() : (float) absent;
  }

  public String text(String name, String absent) {
    return has(name) ? attribute(name).text() : absent;
  }

  /** A text attribute that names an enum's constant, in any case. */
  public <E extends Enum<E>> E choice(String name, E absent) {
    String text = text(name, absent.name());
    return Stream.of(absent.getDeclaringClass().getEnumConstants())
        .filter(each -> each.name().equalsIgnoreCase(text))
        .findFirst()
        .orElseThrow(() -> unsupported("the %s '%s'", name, text));
  }

  public Tensor tensor(String name) {
    return attribute(name).tensor();
  }

  public DType dtype(String name, DType absent) {
    return has(name) ? OnnxTypes.of(integer(name)) : absent;
  }

  /** The attribute {@code axis}, counted from the front. */
  public int axis(int absent, int rank) {
    return Check.axis(integer("axis", absent), rank);
  }

  public GraphProto graph(String name) {
    GraphProto graph = attribute(name).graph();
    if (graph == null) throw Code.INVALID_OP.refuse("the attribute '%s' must be a graph", name);
    return graph;
  }

  /** Appends one of the node's subgraphs, and gives its outputs. */
  public List<OnnxValue> run(String subgraph, List<OnnxValue> arguments, Builder into) {
    return scope.run(graph(subgraph), arguments, into);
  }

  /** For an {@code If}, the branch that the reader has settled on, or null if both may run. */
  public @Nullable Boolean settledBranch() {
    return scope.context().branches().get(node);
  }

  /** For an {@code If} whose branches no one {@code nn.if} can hold. */
  public BranchConflict conflict(Refusal reason) {
    return new BranchConflict(node, reason.about(type()).at(node.location()));
  }
}
