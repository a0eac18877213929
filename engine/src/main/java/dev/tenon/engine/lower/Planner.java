package dev.tenon.engine.lower;

import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ControlFlow;
import dev.tenon.core.nn.Integers.Hybrid;
import dev.tenon.core.nn.Integers.Quantized;
import dev.tenon.core.table.AnnotatedMethod;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.engine.plan.HeapSlot;
import dev.tenon.engine.plan.Plan;
import dev.tenon.engine.plan.PlanBuilder;
import dev.tenon.engine.plan.Resources;
import dev.tenon.engine.plan.StepInfo;
import java.lang.invoke.MethodHandles;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;

/** Turns a block whose input shapes are known into steps. */
public final class Planner {
  /** Kernels address a tensor with 32-bit offsets, and may widen its elements to four bytes. */
  public static final long MOST_ELEMENTS = 1 << 28;

  private static final Map<Class<?>, AnnotatedMethod<Plans>> ROWS =
      AnnotatedMethod.bySubject(
          AnnotatedMethod.scan(
              MethodHandles.lookup(),
              Plans.class,
              CheckSteps.class,
              ControlSteps.class,
              ConvolutionSteps.class,
              IndexSteps.class,
              LoopSteps.class,
              MatrixSteps.class,
              MoveSteps.class,
              ResizeSteps.class,
              RowSteps.class,
              LstmSteps.class,
              SlidingSteps.class,
              StateSteps.class,
              TransposedConvSteps.class));

  /** Adds a step that runs an operation on the reference evaluator. */
  public interface Fallback {
    /** Gives the function from the operation's inputs to its results. */
    UnaryOperator<List<Tensor>> prepare(Operation operation, PlanBuilder draft);
  }

  final PlanBuilder draft;
  final ValueStorage places;
  final State state;
  private final Fallback fallback;
  private boolean exactSums;

  private Planner(PlanBuilder draft, State state, Fallback fallback) {
    this.draft = draft;
    this.state = state;
    this.fallback = fallback;
    places = new ValueStorage(draft);
  }

  public static Plan plan(
      Block block, Resources resources, int threads, State state, Fallback fallback) {
    try (PlanBuilder draft = new PlanBuilder(resources, threads)) {
      Planner planner = new Planner(draft, state, fallback);
      List<HeapSlot> inputs = block.parameters().stream().map(_ -> draft.input()).toList();
      for (int i = 0; i < inputs.size(); i++)
        planner.places.bind(block.parameters().get(i), inputs.get(i));
      planner.add(block, List.of());
      return draft.finish(inputs, block.results().stream().map(planner.places::output).toList());
    }
  }

  /**
   * Adds the steps of a block whose inputs have their places. They may overwrite those that it
   * owns.
   */
  void add(Block block, List<Value> owned) {
    Uses uses = new Uses(block);
    Outputs outputs = new Outputs(uses, draft.machine());
    owned.forEach(outputs::own);
    for (List<Operation> group : Fusions.of(block, draft.machine(), uses, Planner::finishes)) {
      Operation first = group.getFirst();
      if (ValueStorage.isStoredWeights(first)) continue;
      List<Operation> elementwise = group;
      if (!ElementwiseFormulas.cover(first)) {
        if (addTuned(new PlanSite(this, outputs, group))) continue;
        if (!Int16Layers.add(new PlanSite(this, outputs, List.of(first)))) addReference(first);
        elementwise = group.subList(1, group.size());
      }
      if (!elementwise.isEmpty()) new PlanSite(this, outputs, elementwise).map();
    }
  }

  /**
   * The same, where sums of whole numbers must come out exact, which rules out Winograd's method.
   */
  void addExactly(Block block) {
    exactSums = true;
    add(block, List.of());
    exactSums = false;
  }

  boolean needsExactSums() {
    return exactSums;
  }

  private boolean addTuned(PlanSite site) {
    Operation operation = site.operation();
    Op op = unwrap(operation.op());
    if (!finishes(operation)) op = operation.op();
    AnnotatedMethod<Plans> row = ROWS.get(op.getClass());
    return row != null && ValueStorage.fit(operation) && Boolean.TRUE.equals(row.call(op, site));
  }

  private void addReference(Operation operation) {
    List<HeapSlot> inputs = operation.inputs().stream().map(places::box).toList();
    List<HeapSlot> results = operation.results().stream().map(_ -> new HeapSlot()).toList();
    UnaryOperator<List<Tensor>> evaluate = fallback.prepare(operation, draft);
    String kernel = isControl(operation.op()) ? StepInfo.CONTROL : StepInfo.REFERENCE;
    draft.java(
        new StepInfo(kernel, unwrap(operation.op()).mnemonic(), operation.location(), 0, 0),
        Stream.concat(inputs.stream(), results.stream()).toList(),
        () -> {
          List<Tensor> tensors = evaluate.apply(inputs.stream().map(HeapSlot::get).toList());
          for (int i = 0; i < results.size(); i++) results.get(i).set(tensors.get(i));
        });
    for (int i = 0; i < results.size(); i++)
      places.bind(operation.results().get(i), results.get(i));
  }

  /** Whether the op's regions are whole computations, rather than functions of single numbers. */
  public static boolean isControl(Op op) {
    return op instanceof ControlFlow.If
        || op instanceof ControlFlow.Case
        || op instanceof ControlFlow.While;
  }

  private static boolean finishes(Operation operation) {
    AnnotatedMethod<Plans> row = ROWS.get(unwrap(operation.op()).getClass());
    return row != null && row.annotation().finishes();
  }

  /** The float op that a quantized one approximates. */
  static Op unwrap(Op op) {
    return op instanceof Quantized q ? q.op() : op instanceof Hybrid h ? h.op() : op;
  }
}
