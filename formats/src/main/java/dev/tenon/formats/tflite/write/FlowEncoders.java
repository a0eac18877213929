package dev.tenon.formats.tflite.write;

import dev.tenon.core.collect.Lists;
import dev.tenon.core.diagnostic.Location;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ControlFlow.If;
import dev.tenon.core.nn.ControlFlow.While;
import dev.tenon.core.nn.Foreign.Custom;
import dev.tenon.core.nn.Foreign.NamedCall;
import dev.tenon.core.nn.Scatters.UpdateSlice;
import dev.tenon.core.nn.Shapes.Reshape;
import dev.tenon.core.nn.Shapes.ShapeOf;
import dev.tenon.core.nn.Tables.Lookup;
import dev.tenon.core.nn.Variables.ReadVariable;
import dev.tenon.core.nn.Variables.WriteVariable;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.tflite.schema.Builtin;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.EnumSet;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/** Encoders of control flow, state and custom operators. */
final class FlowEncoders {
  private FlowEncoders() {}

  /** Subgraphs cannot capture, so both branches take all that either one uses. */
  @Encodes
  static EncodedOperator branch(If op, List<TensorType> results) {
    List<Value> captured = captures(op);
    EncodedOperator encoding =
        EncodedOperator.of(Builtin.IF, Lists.concat(List.of(op.condition()), captured));
    Function<Block, Block> outline = region -> outlined(region, captured, List.of());
    if (captured.stream().anyMatch(value -> !value.shape().isStatic())
        && testsShape(op.condition())) {
      encoding = encoding.and(Optional.of(EncodedOperator.indices(List.of(1))));
      outline = outline.andThen(FlowEncoders::preparedOnlyIfRun);
    }
    return encoding
        .linked(new Link.Callee("then_subgraph_index", outline.apply(op.then())))
        .linked(new Link.Callee("else_subgraph_index", outline.apply(op.otherwise())));
  }

  private static boolean testsShape(Value condition) {
    Set<Value> seen = new HashSet<>();
    for (Deque<Value> open = new ArrayDeque<>(List.of(condition)); !open.isEmpty(); ) {
      Operation operation = open.pop().operation();
      if (operation == null) continue;
      if (operation.op() instanceof ShapeOf) return true;
      operation.operands().stream()
          .filter(operand -> !operand.dtype().isFloat() && seen.add(operand))
          .forEach(open::push);
    }
    return false;
  }

  /**
   * The runtime checks shapes in both branches, so one that is guarded by a size would fail. But it
   * stops at a result whose shape comes from data, here from one more parameter that holds [1].
   */
  private static Block preparedOnlyIfRun(Block branch) {
    Value one = Value.parameter(TensorType.of(DType.I32, 1));
    Operation stop =
        new Operation(new Reshape(one, one), List.of(one.type()), List.of(), Location.unknown());
    return new Block(
        Lists.concat(branch.parameters(), List.of(one)),
        Stream.concat(Stream.of(stop), branch.operations().stream()).toList(),
        branch.results());
  }

  /** Captured values become further carried ones, which the body returns unchanged. */
  @Encodes
  static EncodedOperator loop(While op, List<TensorType> results) {
    List<Value> initial = new ArrayList<>(captures(op));
    List<Value> parameters = new ArrayList<>(initial);
    List<Value> returned = new ArrayList<>(initial);
    if (IntStream.range(0, results.size()).anyMatch(i -> mayHideGrowth(op, i))) {
      // One more value, whose change of shape the runtime does notice.
      initial.add(EncodedOperator.indices(List.of(0, 0)));
      parameters.add(Value.parameter(new TensorType(DType.I32, Shape.unknown(1))));
      returned.add(EncodedOperator.indices(List.of(0, 0, 0)));
    }
    return EncodedOperator.of(Builtin.WHILE, Lists.concat(op.initial(), initial))
        .linked(
            new Link.Callee("cond_subgraph_index", outlined(op.condition(), parameters, List.of())))
        .linked(new Link.Callee("body_subgraph_index", outlined(op.body(), parameters, returned)));
  }

  /**
   * The runtime takes shapes as fixed if the first iteration changes a leading 0 to 1, or 1 to 0.
   */
  private static boolean mayHideGrowth(While op, int position) {
    Value carried = op.body().parameters().get(position);
    if (carried.rank() == 0 || !carried.dim(0).isUnknown()) return false;
    Dim first = op.initial().get(position).dim(0);
    boolean overwritten =
        op.body().results().get(position).producer() instanceof UpdateSlice update
            && update.input() == carried;
    return !overwritten && (!first.isStatic() || first.size() <= 1);
  }

  private static List<Value> captures(Op op) {
    return op.regions().stream().flatMap(region -> region.captures().stream()).distinct().toList();
  }

  private static Block outlined(Block region, List<Value> captured, List<Value> returned) {
    return new Block(
        Lists.concat(region.parameters(), captured),
        region.operations(),
        Lists.concat(region.results(), returned));
  }

  @Encodes
  static EncodedOperator read(ReadVariable op, List<TensorType> results) {
    // The runtime's kernel copies bytes without making room for them.
    EncodedOperator.require(op.type().dtype() != DType.STRING, "variable of strings");
    return EncodedOperator.on(new Link.Variable(op.name()), Builtin.READ_VARIABLE);
  }

  @Encodes
  static EncodedOperator write(WriteVariable op, List<TensorType> results) {
    return EncodedOperator.on(new Link.Variable(op.name()), Builtin.ASSIGN_VARIABLE, op.value());
  }

  @Encodes
  static EncodedOperator lookup(Lookup op, List<TensorType> results) {
    EncodedOperator.require(
        op.keys().isConstant() && op.values().isConstant(), "hash table that changes");
    EncodedOperator.require(
        EnumSet.of(op.keys().dtype(), op.values().dtype())
            .equals(EnumSet.of(DType.I64, DType.STRING)),
        "hash table from " + op.keys().dtype() + " to " + op.values().dtype());
    List<Long> kept = List.copyOf(Lookup.positions(op.keys().tensor()).values());
    Function<Value, Tensor> distinct =
        all -> all.tensor().gather(Shape.of(kept.size()), i -> kept.get((int) i));
    Link.Table table = new Link.Table(distinct.apply(op.keys()), distinct.apply(op.values()));
    return EncodedOperator.on(table, Builtin.HASHTABLE_FIND, op.queries(), op.otherwise());
  }

  @Encodes
  static EncodedOperator composite(NamedCall op, List<TensorType> results) {
    EncodedOperator.require(
        op.decomposition().captures().isEmpty(), "composite that captures values");
    return EncodedOperator.of(Builtin.STABLEHLO_COMPOSITE, op.inputs())
        .with("name", op.name())
        .with("version", op.version())
        .with("attributes", LongStream.of(op.attributes().toLongs()).boxed().toList())
        .with("attributes_format", op.format())
        .linked(new Link.Callee("subgraph", op.decomposition()));
  }

  @Encodes
  static EncodedOperator custom(Custom op, List<TensorType> results) {
    return EncodedOperator.custom(op.name(), op.options(), op.inputs());
  }
}
