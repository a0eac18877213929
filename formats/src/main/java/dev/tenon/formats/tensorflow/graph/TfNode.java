package dev.tenon.formats.tensorflow.graph;

import dev.tenon.core.build.Builder;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.diagnostic.Setting;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.formats.tensorflow.data.Protos;
import dev.tenon.formats.tensorflow.structure.Graph;
import dev.tenon.formats.tensorflow.structure.Node;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.tensorflow.proto.AttrValue;

/** A node as its lowering sees it: attributes, and inputs that are already lowered. */
public final class TfNode {
  private final Node def;
  private final Graph graph;
  private final List<TfValue> inputs;
  private final Importer importer;
  private final Builder builder;

  TfNode(Node def, Graph graph, List<TfValue> inputs, Importer importer, Builder builder) {
    this.graph = graph;
    this.def = def;
    this.inputs = inputs;
    this.importer = importer;
    this.builder = builder;
  }

  public String op() {
    return def.op();
  }

  public String name() {
    return def.name();
  }

  public Node definition() {
    return def;
  }

  /** The graph or function that the node is in. */
  public Graph graph() {
    return graph;
  }

  /** The same node, to be lowered into another block. */
  public TfNode in(Builder other) {
    return new TfNode(def, graph, inputs, importer, other);
  }

  public String resourceName() {
    return def.resourceName();
  }

  public Importer importer() {
    return importer;
  }

  /** Lowers another op in this node's place, with the same attributes. */
  public List<TfValue> lowerAs(String op, Value... operands) {
    return lowerAs(
        op,
        def.attributes(),
        Stream.of(operands).<TfValue>map(TfValue.Plain::new).toList(),
        builder);
  }

  public List<TfValue> lowerAs(
      String op, Map<String, AttrValue> attributes, List<TfValue> operands, Builder b) {
    return new TfNode(new Node(name(), op, List.of(), attributes), graph, operands, importer, b)
        .apply(importer.lowering(op));
  }

  List<TfValue> apply(Lowering lowering) {
    return lowering.apply(this, builder).stream()
        .map(result -> result instanceof Value value ? new TfValue.Plain(value) : (TfValue) result)
        .toList();
  }

  /** Whether the node is one of these ops, for a lowering that serves several. */
  public boolean is(String... ops) {
    return List.of(ops).contains(op());
  }

  /** The fault of a lowering that is registered for an op which it has no case for. */
  public IllegalStateException misrouted() {
    return new IllegalStateException("the lowering of " + op() + " has no case for it");
  }

  /** The data inputs, of whatever kind, failed ones too. */
  public List<TfValue> values() {
    return inputs;
  }

  public List<TfValue> valuesFrom(int first) {
    return inputs.subList(Math.min(first, inputs.size()), inputs.size());
  }

  public TfValue value(int index) {
    Check.that(index >= 0 && index < inputs.size(), "%s has only %d inputs", op(), inputs.size());
    if (inputs.get(index) instanceof TfValue.Failed failed) throw failed.blocks();
    return inputs.get(index);
  }

  public Value input(int index) {
    return importer.tensor(value(index), builder);
  }

  public List<Value> inputs() {
    return IntStream.range(0, inputs.size()).mapToObj(this::input).toList();
  }

  /** The name of the variable that an input refers to. */
  public String variable(int index) {
    if (value(index) instanceof TfValue.Variable variable) return variable.name();
    throw Code.UNSUPPORTED_OP.refuse(
        "%s is given a variable that is only chosen at run time", op());
  }

  /** An input that decides a rank or an axis, and so must be constant. */
  public long[] constants(int index) {
    if (!input(index).isConstant()) {
      throw Code.UNSUPPORTED_OP
          .refuse("input %d of %s must be constant, but is computed at run time", index, op())
          .hint("if it depends on the model's input sizes, fix them with " + Setting.INPUT_SHAPE);
    }
    return input(index).tensor().toLongs();
  }

  /** A constant input of strings, such as the names of tensors or of a file. */
  public List<String> strings(int index) {
    Check.type(DType.STRING::equals, input(index));
    Tensor strings = input(index).tensor();
    return LongStream.range(0, strings.count()).mapToObj(strings::getString).toList();
  }

  public long constant(int index) {
    long[] all = constants(index);
    Check.that(all.length == 1, "input %d of %s must be one number", index, op());
    return all[0];
  }

  public boolean has(String name) {
    return def.attributes().containsKey(name);
  }

  public AttrValue attribute(String name) {
    Check.that(has(name), "%s lacks the attribute '%s'", op(), name);
    return def.attribute(name);
  }

  public Map<String, AttrValue> attributes() {
    return def.attributes();
  }

  /** A name for each output, from the names that {@link Lowers#outputs} declares. */
  public List<String> outputNames(String... declared) {
    List<String> names = new ArrayList<>();
    for (String each : declared) {
      String[] parts = each.split("\\*", 2);
      int count = parts.length == 1 ? 1 : listLength(def.attribute(parts[1]));
      Check.that(count >= 0, "the attribute of the output %s is negative", each);
      Limit.REPEATED_PARTS.check(count, "an output");
      names.addAll(Collections.nCopies(count, parts[0]));
    }
    return names;
  }

  /** The length of a list of tensors is stated as a number, or as a type for each. */
  private static int listLength(AttrValue attribute) {
    return attribute.hasList()
        ? attribute.getList().getTypeCount()
        : Limit.narrow(attribute.getI());
  }

  /** The name of the function that an attribute refers to. */
  public String function(String name) {
    return attribute(name).getFunc().getName();
  }

  // A SavedModel leaves out the attributes that have their default, so lowerings supply it.

  public int integer(String name, int otherwise) {
    return has(name) ? integer(name) : otherwise;
  }

  public int integer(String name) {
    return Math.clamp(attribute(name).getI(), Integer.MIN_VALUE, Integer.MAX_VALUE);
  }

  public float real(String name, float otherwise) {
    return has(name) ? attribute(name).getF() : otherwise;
  }

  public boolean flag(String name, boolean otherwise) {
    return has(name) ? attribute(name).getB() : otherwise;
  }

  public String string(String name, String otherwise) {
    return has(name) ? string(name) : otherwise;
  }

  public String string(String name) {
    return attribute(name).getS().toStringUtf8();
  }

  public DType dtype(String name, DType otherwise) {
    return has(name) ? dtype(name) : otherwise;
  }

  public DType dtype(String name) {
    return Protos.dtype(attribute(name).getType());
  }

  /** Empty if the attribute is absent. */
  public long[] integers(String name) {
    return has(name)
        ? attribute(name).getList().getIList().stream().mapToLong(Long::longValue).toArray()
        : new long[0];
  }
}
