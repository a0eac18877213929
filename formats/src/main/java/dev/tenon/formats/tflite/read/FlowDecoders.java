package dev.tenon.formats.tflite.read;

import static dev.tenon.formats.tflite.schema.Builtin.ASSIGN_VARIABLE;
import static dev.tenon.formats.tflite.schema.Builtin.CALL;
import static dev.tenon.formats.tflite.schema.Builtin.CALL_ONCE;
import static dev.tenon.formats.tflite.schema.Builtin.HASHTABLE;
import static dev.tenon.formats.tflite.schema.Builtin.HASHTABLE_FIND;
import static dev.tenon.formats.tflite.schema.Builtin.HASHTABLE_IMPORT;
import static dev.tenon.formats.tflite.schema.Builtin.HASHTABLE_SIZE;
import static dev.tenon.formats.tflite.schema.Builtin.IF;
import static dev.tenon.formats.tflite.schema.Builtin.READ_VARIABLE;
import static dev.tenon.formats.tflite.schema.Builtin.STABLEHLO_CASE;
import static dev.tenon.formats.tflite.schema.Builtin.STABLEHLO_COMPOSITE;
import static dev.tenon.formats.tflite.schema.Builtin.STABLEHLO_WHILE;
import static dev.tenon.formats.tflite.schema.Builtin.VAR_HANDLE;
import static dev.tenon.formats.tflite.schema.Builtin.WHILE;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Folding;
import dev.tenon.core.build.Regions;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Foreign.NamedCall;
import dev.tenon.core.nn.Tables.Lookup;
import dev.tenon.core.nn.Variables.ReadVariable;
import dev.tenon.core.nn.Variables.WriteVariable;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.tflite.schema.LiteModel.Role;
import dev.tenon.formats.tflite.schema.Options;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;

/** Decoders of control flow, variables and hash tables. */
final class FlowDecoders {
  private FlowDecoders() {}

  @Decodes(IF)
  static List<Value> branch(LiteNode node, Builder b) {
    Function<String, Regions.Body> body = option -> branch(node, node.options().integer(option));
    return Regions.ifElse(
        b, node.scalar(b, 0), body.apply("then_subgraph_index"), body.apply("else_subgraph_index"));
  }

  @Decodes(STABLEHLO_CASE)
  static List<Value> choice(LiteNode node, Builder b) {
    List<Regions.Body> branches =
        node.axes("branches").stream().map(index -> branch(node, index)).toList();
    Check.that(!branches.isEmpty(), "there is no branch");
    Check.type(DType::isInteger, node.input(0));
    return Regions.caseOf(b, node.scalar(b, 0), branches);
  }

  private static Regions.Body branch(LiteNode node, int subgraph) {
    List<Value> arguments = node.inputsFrom(1);
    return (b, _) -> scaledAs(b, node.graph().call(subgraph, b, arguments), node.declared());
  }

  private static List<Value> scaledAs(Builder b, List<Value> values, List<TensorType> types) {
    Check.that(
        values.size() == types.size(),
        "a subgraph gives %d results, not %d",
        values.size(),
        types.size());
    return IntStream.range(0, types.size())
        .mapToObj(
            i ->
                values.get(i).dtype() == types.get(i).dtype()
                    ? LiteNode.reinterpret(b, values.get(i), types.get(i).quantization())
                    : values.get(i))
        .toList();
  }

  /** Handles are not carried, since they must stay constants. */
  @Decodes({WHILE, STABLEHLO_WHILE})
  static List<Value> loop(LiteNode node, Builder b) {
    List<Value> initial = node.inputs();
    List<Integer> carried =
        IntStream.range(0, initial.size())
            .filter(i -> node.slot(i).role() != Role.RESOURCE)
            .boxed()
            .toList();
    UnaryOperator<List<Value>> all =
        some ->
            IntStream.range(0, initial.size())
                .mapToObj(i -> carried.contains(i) ? some.get(carried.indexOf(i)) : initial.get(i))
                .toList();
    List<TensorType> types = initial.stream().map(Value::type).toList();
    return all.apply(
        Regions.loop(
            b,
            carried.stream().map(initial::get).toList(),
            carried.stream()
                .map(types::get)
                .map(type -> type.with(Shape.unknown(type.shape().rank())))
                .toList(),
            (inner, values) ->
                node
                    .graph()
                    .call(node.options().integer("cond_subgraph_index"), inner, all.apply(values))
                    .stream()
                    .map(go -> go.rank() == 0 ? go : inner.reshape(go))
                    .toList(),
            (inner, values) -> {
              List<Value> next =
                  scaledAs(
                      inner,
                      node.graph()
                          .call(
                              node.options().integer("body_subgraph_index"),
                              inner,
                              all.apply(values)),
                      types);
              return carried.stream().map(next::get).toList();
            }));
  }

  @Decodes(CALL)
  static List<Value> call(LiteNode node, Builder b) {
    return node.graph().call(node.options().integer("subgraph"), b, node.inputs());
  }

  @Decodes(value = STABLEHLO_COMPOSITE, weights = true)
  static List<Value> composite(LiteNode node, Builder b) {
    if (!node.graph().keepsComposites()) return call(node, b);
    Options options = node.options();
    String name = options.string("name");
    List<Value> inputs = node.inputs();
    Builder inner = new Builder();
    List<Value> arguments = new ArrayList<>();
    for (int i = 0; i < inputs.size(); i++) {
      if (node.slot(i).role() != Role.PLAIN) throw stateful(name);
      // Many operators need their axes, sizes or quantized weights as constants.
      Value input = inputs.get(i);
      Value parameter = inner.parameter(input.type());
      arguments.add(input.isConstant() && !input.dtype().isFloat() ? input : parameter);
    }
    Block decomposition =
        inner.finish(node.graph().call(options.integer("subgraph"), inner, arguments));
    decomposition.walk(
        each -> {
          if (each.op() instanceof ReadVariable || each.op() instanceof WriteVariable)
            throw stateful(name);
        });
    Tensor attributes =
        Tensor.vector(
            DType.U8,
            options.numbers("attributes").stream().mapToLong(Number::longValue).toArray());
    return b.emitAll(
        new NamedCall(
            inputs,
            name,
            options.integer("version"),
            attributes,
            options.integer("attributes_format"),
            decomposition));
  }

  private static Refusal stateful(String name) {
    return Code.UNSUPPORTED_OP.refuse(
        "a rewrite would lose the composite %s, which has state", name);
  }

  @Decodes(CALL_ONCE)
  static void initialize(LiteNode node, Builder unused) {
    int subgraph = node.options().integer("init_subgraph_index");
    node.graph()
        .resources()
        .initialize(
            subgraph, () -> node.graph().call(subgraph, new Builder(Folding.ALL), List.of()));
  }

  @Decodes(VAR_HANDLE)
  static Value variable(LiteNode node, Builder unused) {
    String container = node.options().string("container");
    return LiteResources.handle(
        (container.isEmpty() ? "" : container + "::") + node.options().string("shared_name"));
  }

  @Decodes(READ_VARIABLE)
  static Value read(LiteNode node, Builder b) {
    return node.graph().resources().read(b, node.input(0), node.result());
  }

  @Decodes(ASSIGN_VARIABLE)
  static void assign(LiteNode node, Builder b) {
    node.graph().resources().assign(b, node.input(0), node.input(1));
  }

  @Decodes(HASHTABLE)
  static Value table(LiteNode node, Builder unused) {
    return LiteResources.handle("hash table " + node.options().integer("table_id"));
  }

  @Decodes(HASHTABLE_IMPORT)
  static void fill(LiteNode node, Builder unused) {
    node.graph().resources().fill(node.input(0), node.input(1), node.input(2));
  }

  @Decodes(HASHTABLE_FIND)
  static Value find(LiteNode node, Builder b) {
    List<Value> table = node.graph().resources().table(node.input(0));
    return b.emit(new Lookup(table.getFirst(), table.getLast(), node.input(1), node.scalar(b, 2)));
  }

  @Decodes(HASHTABLE_SIZE)
  static Value size(LiteNode node, Builder unused) {
    Tensor keys = node.graph().resources().table(node.input(0)).getFirst().tensor();
    return Value.of(Tensor.vector(DType.I64, Lookup.positions(keys).size()));
  }
}
