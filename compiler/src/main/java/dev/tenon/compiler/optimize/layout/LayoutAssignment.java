package dev.tenon.compiler.optimize.layout;

import static java.util.Objects.requireNonNull;

import dev.tenon.compiler.optimize.layout.LayoutGraph.Choice;
import dev.tenon.compiler.optimize.layout.LayoutGraph.Port;
import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Copier;
import dev.tenon.core.build.Regions;
import dev.tenon.core.ir.AxisMap;
import dev.tenon.core.ir.AxisMap.Data;
import dev.tenon.core.ir.AxisMap.Setting;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ControlFlow.Case;
import dev.tenon.core.nn.ControlFlow.If;
import dev.tenon.core.nn.ControlFlow.While;
import dev.tenon.core.nn.Layout.Transpose;
import dev.tenon.core.nn.Shapes.ShapeOf;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.TensorType;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.IntStream;

/**
 * Chooses the order of axes for every tensor of a block at once, so that its transposes move the
 * least data, and builds the block again in those layouts. Its inputs and outputs keep theirs.
 */
public final class LayoutAssignment {
  private final LayoutGraph graph;

  /** Each value of the old block, in the layout in which it is produced. */
  private final Map<Value, Value> stored = new HashMap<>();

  private LayoutAssignment(LayoutGraph graph) {
    this.graph = graph;
  }

  /**
   * Gives the same block if nothing can be saved.
   *
   * @param exact whether every sum must keep the order of its terms
   */
  public static Block apply(Block block, boolean exact) {
    boolean[] transposes = {false};
    block.walk(operation -> transposes[0] |= operation.op() instanceof Transpose);
    if (!transposes[0]) return block;
    Block split = exact ? block : GroupNorms.split(block);
    LayoutGraph graph = new LayoutGraph(split, exact);
    if (!LayoutSearch.improve(graph)) return block;
    Builder b = new Builder();
    return b.finish(
        new LayoutAssignment(graph)
            .inline(split, b, b.parameters(block.parameterTypes()), List.of()));
  }

  /** The results come in the layouts of the slots, or with none in their own. */
  private List<Value> inline(Block block, Builder b, List<Value> arguments, List<Choice> slots) {
    bind(block.parameters(), arguments);
    for (Operation operation : block.operations()) {
      b.at(operation.location());
      bind(operation.results(), rebuild(operation, b));
    }
    return inLayouts(block.results(), slots, b);
  }

  private void bind(List<Value> originals, List<Value> values) {
    for (int i = 0; i < originals.size(); i++) stored.put(originals.get(i), values.get(i));
  }

  private List<Value> rebuild(Operation operation, Builder b) {
    List<Choice> choices = graph.choices(operation);
    if (operation.op() instanceof Op.Control) return control(operation, choices, b);
    if (!choices.isEmpty()) return permuted(operation, choices.getFirst(), b);
    if (operation.op() instanceof ShapeOf(var x, var type) && !x.isConstant()) {
      Value shape = b.emit(new ShapeOf(requireNonNull(stored.get(x)), type));
      return List.of(rows(shape, Axes.inverse(graph.wire(x).produced()), b));
    }
    Copier copier = new Copier();
    copier.bind(operation.inputs(), inLayouts(operation.inputs(), List.of(), b));
    copier.copy(operation, b);
    return operation.results().stream().map(copier::copyOf).toList();
  }

  private List<Value> permuted(Operation operation, Choice choice, Builder b) {
    Op.Permutable op = (Op.Permutable) operation.op();
    List<AxisMap.Role> roles = requireNonNull(op.axisMap()).operands();
    List<Integer> input = choice.ports.getFirst().layout();
    List<Integer> result = choice.ports.getLast().layout();
    Iterator<Port> ports = choice.ports.iterator();
    List<Value> operands = new ArrayList<>();
    for (Value operand : operation.operands()) {
      operands.add(
          switch (roles.get(operands.size())) {
            case Data _ -> data(operand, ports.next(), choice.order, b);
            case Setting.PER_INPUT_AXIS -> rows(own(operand, b), input, b);
            case Setting.PER_RESULT_AXIS -> rows(own(operand, b), result, b);
            case Setting.FIXED -> own(operand, b);
          });
    }
    if (op instanceof Transpose) return operands;
    Iterator<Value> next = operands.iterator();
    return b.emitAll(
        OpSchema.map(
            op.renumbered(input::indexOf, result::indexOf), _ -> next.next(), region -> region));
  }

  private Value data(Value operand, Port port, List<Integer> order, Builder b) {
    Value x = inLayout(operand, port.layout(), b);
    if (!port.needsUnitAxes(order)) return x;
    // The operand has the last factors. Each other one that comes after its first needs an axis.
    int firstOwn = order.size() - operand.rank();
    List<Integer> tail = order.stream().dropWhile(factor -> factor < firstOwn).toList();
    for (int axis = 0; axis < tail.size(); axis++) {
      if (tail.get(axis) < firstOwn) x = b.expandDims(x, axis);
    }
    return x;
  }

  private List<Value> control(Operation operation, List<Choice> slots, Builder b) {
    Function<Block, Regions.Body> body =
        region -> (inner, arguments) -> inline(region, inner, arguments, slots);
    if (operation.op() instanceof If(var condition, var then, var otherwise))
      return Regions.ifElse(b, own(condition, b), body.apply(then), body.apply(otherwise));
    if (operation.op() instanceof Case(var index, var branches))
      return Regions.caseOf(b, own(index, b), branches.stream().map(body).toList());
    While loop = (While) operation.op();
    // The body finds these transposes already made, and so does not repeat them in every pass.
    for (Value outer : operation.inputs())
      graph.wire(outer).ports.forEach(port -> inLayout(outer, port.layout(), b));
    List<TensorType> carried = new ArrayList<>();
    for (TensorType type : loop.body().parameterTypes())
      carried.add(type.with(type.shape().select(slots.get(carried.size()).order)));
    return Regions.loop(
        b,
        inLayouts(loop.initial(), slots, b),
        carried,
        (inner, arguments) -> inline(loop.condition(), inner, arguments, List.of()),
        body.apply(loop.body()));
  }

  private List<Value> inLayouts(List<Value> values, List<Choice> slots, Builder b) {
    return IntStream.range(0, values.size())
        .mapToObj(
            i ->
                slots.isEmpty()
                    ? own(values.get(i), b)
                    : inLayout(values.get(i), slots.get(i).order, b))
        .toList();
  }

  private Value own(Value value, Builder b) {
    return inLayout(value, Axes.range(0, value.rank()), b);
  }

  private Value inLayout(Value value, List<Integer> layout, Builder b) {
    if (value.isConstant()) return b.transpose(value, layout);
    List<Integer> produced = graph.wire(value).produced();
    return b.transpose(
        requireNonNull(stored.get(value)), layout.stream().map(produced::indexOf).toList());
  }

  /** A table with a row for each axis, for the axes in another order. */
  private static Value rows(Value table, List<Integer> order, Builder b) {
    return order.equals(Axes.range(0, order.size())) ? table : b.gather(table, b.indices(order), 0);
  }
}
