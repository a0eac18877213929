package dev.tenon.compiler.optimize.layout;

import static java.util.Objects.requireNonNull;

import dev.tenon.compiler.optimize.match.Match;
import dev.tenon.core.ir.AxisMap;
import dev.tenon.core.ir.AxisMap.Data;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ControlFlow.While;
import dev.tenon.core.nn.Layers.TransposedConv;
import dev.tenon.core.nn.Layout.BroadcastTo;
import dev.tenon.core.nn.Layout.Pad;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Shapes.ShapeOf;
import dev.tenon.core.nn.Windowed;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Quantization;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A block as the layout pass sees it. A layout is the order in which a tensor's axes are stored.
 * Each op that can work in any layout is a {@link Choice}, and each value is a {@link Wire} that
 * costs a transpose for every further layout that its users need. The transposes in the block are
 * choices too: one is free when its result is left in the order in which its input is stored.
 */
final class LayoutGraph {
  /** What any transpose costs besides its elements, so that small tensors count operators. */
  private static final double OPERATOR = 4096;

  /** A transpose that moves only axes of extent 1 is a reshape, which copies nothing. */
  static final double RESHAPE = OPERATOR / 2;

  private static final double ASSUMED_OPEN_SIZE = 16;
  private static final double ASSUMED_ITERATIONS = 8;

  /**
   * An op, or one value that a branch or a loop passes on, whose order of factors is to be chosen.
   */
  static final class Choice {
    final List<Port> ports = new ArrayList<>();
    private final Predicate<List<Integer>> allowed;
    List<Integer> order;

    Choice(int factors, Predicate<List<Integer>> allowed) {
      this.allowed = allowed;
      order = Axes.range(0, factors);
    }

    boolean allows(List<Integer> other) {
      return allowed.test(other)
          && ports.stream().allMatch(port -> port.axes.orderUnder(other) != null);
    }
  }

  /**
   * Where a value is made or used.
   *
   * @param choice null if the value must have its own layout here
   * @param broadcast whether the value gains leading axes here
   */
  record Port(@Nullable Choice choice, Wire wire, Data axes, boolean broadcast) {
    List<Integer> layout() {
      return choice == null ? Axes.range(0, wire.value.rank()) : layoutUnder(choice.order);
    }

    List<Integer> layoutUnder(List<Integer> order) {
      return requireNonNull(axes.orderUnder(order));
    }

    /** Whether broadcasting, which adds only leading axes, no longer lines the value up. */
    boolean needsUnitAxes(List<Integer> order) {
      int rank = wire.value.rank();
      return broadcast
          && order.subList(order.size() - rank, order.size()).stream()
              .anyMatch(factor -> factor < order.size() - rank);
    }
  }

  /** A value with the ports where it is made and used. A constant has no producer. */
  static final class Wire {
    final Value value;
    final List<Port> ports = new ArrayList<>();
    @Nullable Port producer;

    /** What each further arrangement of its elements costs. */
    double transposeCost;

    /** What each further layout costs, even one that arranges the elements alike. */
    double reshapeCost;

    Wire(Value value) {
      this.value = value;
    }

    /** Layouts that differ only in where the axes of extent 1 are store the same bytes. */
    List<Integer> arrangement(List<Integer> layout) {
      return layout.stream().filter(axis -> !value.dim(axis).is(1)).toList();
    }

    List<Integer> produced() {
      return producer == null ? Axes.range(0, value.rank()) : producer.layout();
    }
  }

  private final boolean exact;
  private final Map<Object, Wire> wires = new LinkedHashMap<>();
  private final Map<Operation, List<Choice>> choices = new HashMap<>();

  /** The values that are computed from the result of a convolution or a pool. */
  private final Set<Value> afterWindow = new HashSet<>();

  private final double size;
  private boolean hasWindow;
  private int position;

  /**
   * @param exact whether every sum must keep the order of its terms
   */
  LayoutGraph(Block block, boolean exact) {
    this.exact = exact;
    size = (double) block.size() + 1;
    block.walk(operation -> hasWindow |= isWindow(operation.op()));
    block.parameters().forEach(parameter -> produce(parameter, null, whole(parameter), 1));
    add(block, 1);
    block.results().forEach(this::pin);
  }

  Collection<Wire> wires() {
    return wires.values();
  }

  /** Equal constants are one wire, since they are stored once. */
  Wire wire(Value value) {
    return wires.computeIfAbsent(
        value.isConstant() ? value.tensor() : value,
        _ -> {
          Wire wire = new Wire(value);
          wire.transposeCost = elements(value) / OPERATOR >= 1 ? elements(value) : 0;
          return wire;
        });
  }

  /** One for a permutable op, one for each result of a branch or a loop, and none for other ops. */
  List<Choice> choices(Operation operation) {
    return choices.getOrDefault(operation, List.of());
  }

  private void add(Block block, double repeats) {
    for (Operation operation : block.operations()) {
      position++;
      Op op = operation.op();
      if (isWindow(op) || operation.inputs().stream().anyMatch(afterWindow::contains))
        afterWindow.addAll(operation.results());
      AxisMap map =
          op instanceof Op.Permutable permutable && hasOneScale(operation)
              ? permutable.axisMap()
              : null;
      if (map != null) {
        addPermutable(operation, map, repeats);
      } else if (op instanceof Op.Control) {
        addControl(operation, repeats);
      } else {
        // A shape can be read from any layout.
        if (!(op instanceof ShapeOf)) operation.inputs().forEach(this::pin);
        operation.results().forEach(result -> produce(result, null, whole(result), repeats));
      }
    }
  }

  private void addPermutable(Operation operation, AxisMap map, double repeats) {
    List<Integer> summed =
        exact && operation.op().unwrapped() instanceof Reduce reduce ? reduce.axes() : List.of();
    Choice choice =
        new Choice(
            map.factors(),
            order ->
                (!map.lastStays() || order.getLast() == order.size() - 1)
                    && order.stream().filter(summed::contains).toList().equals(summed));
    choices.put(operation, List.of(choice));
    Op plain = operation.op().unwrapped();
    boolean broadcasts = plain instanceof Op.Broadcasting || plain instanceof BroadcastTo;
    for (int i = 0; i < operation.operands().size(); i++) {
      Value operand = operation.operands().get(i);
      if (map.operands().get(i) instanceof Data axes) connect(operand, choice, axes, broadcasts);
      else pin(operand);
    }
    operation.results().forEach(result -> produce(result, choice, map.result(), repeats));
  }

  private void addControl(Operation operation, double repeats) {
    List<Choice> slots = new ArrayList<>();
    for (Value result : operation.results())
      slots.add(new Choice(result.rank(), _ -> hasOneScale(result)));
    choices.put(operation, slots);
    While loop = operation.op() instanceof While each ? each : null;
    if (loop == null) operation.operands().forEach(this::pin);
    else pass(loop.initial(), slots);
    double inner = loop == null ? repeats : repeats * ASSUMED_ITERATIONS;
    for (Block region : operation.regions()) {
      for (int i = 0; i < region.parameters().size(); i++)
        produce(region.parameters().get(i), slots.get(i), whole(region.parameters().get(i)), inner);
      add(region, inner);
      if (loop != null && region == loop.condition()) region.results().forEach(this::pin);
      else pass(region.results(), slots);
    }
    for (int i = 0; i < slots.size(); i++)
      produce(operation.results().get(i), slots.get(i), whole(operation.results().get(i)), repeats);
  }

  private void pass(List<Value> values, List<Choice> slots) {
    for (int i = 0; i < slots.size(); i++)
      connect(values.get(i), slots.get(i), whole(values.get(i)), false);
  }

  private void pin(Value value) {
    if (value.rank() > 1) connect(value, null, whole(value), false);
  }

  private Port connect(Value value, @Nullable Choice choice, Data axes, boolean broadcast) {
    Port port = new Port(choice, wire(value), axes, broadcast);
    port.wire.ports.add(port);
    if (choice != null) choice.ports.add(port);
    return port;
  }

  private void produce(Value value, @Nullable Choice choice, Data axes, double repeats) {
    Port port = connect(value, choice, axes, false);
    port.wire.producer = port;
    port.wire.reshapeCost = repeats * RESHAPE + tieBreak(value);
    port.wire.transposeCost = repeats * (OPERATOR - RESHAPE + elements(value));
  }

  /**
   * Among places of equal cost, a transpose goes where it parts no layer from the ops that fuse
   * with it: as late as it can, but at the input if it is on the way to the first window, and not
   * between a pad and its window. Runtimes also prefer low ranks.
   */
  private double tieBreak(Value value) {
    double progress = position / size;
    double place = hasWindow && !afterWindow.contains(value) ? progress : 1 - progress;
    return place
        + (value.producer() instanceof Pad ? 1 : 0)
        + (value.rank() > Match.SAFE_RANK ? 2 : 0);
  }

  private static boolean isWindow(Op op) {
    return op.unwrapped() instanceof Windowed || op.unwrapped() instanceof TransposedConv;
  }

  private static double elements(Value value) {
    double count = 1;
    for (Dim dim : value.shape().dims())
      count *= dim.isStatic() ? (double) dim.size() : ASSUMED_OPEN_SIZE;
    return count;
  }

  private static Data whole(Value value) {
    return Data.of(Axes.range(0, value.rank()));
  }

  /** Scales that vary along an axis tie a tensor to its layout. Weights are never reordered. */
  private static boolean hasOneScale(Operation operation) {
    List<Value> data =
        operation.op().unwrapped() instanceof Op.Rowwise
            ? operation.operands().subList(0, 1)
            : operation.operands();
    return Stream.concat(data.stream(), operation.results().stream())
        .allMatch(LayoutGraph::hasOneScale);
  }

  private static boolean hasOneScale(Value value) {
    Quantization quantization = value.type().quantization();
    return quantization == null || quantization.axis() < 0;
  }
}
