package dev.tenon.engine.lower;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Integers.OnStored;
import dev.tenon.core.nn.Windowed;
import dev.tenon.core.table.AnnotatedMethod;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.engine.memory.SizeTable;
import dev.tenon.engine.plan.HeapSlot;
import dev.tenon.engine.plan.Plan;
import dev.tenon.engine.plan.PlanBuilder;
import dev.tenon.engine.plan.Resources;
import dev.tenon.engine.plan.StepInfo;
import java.lang.invoke.MethodHandles;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;

/**
 * Turns a block into steps. Its input shapes are fixed, or are in the symbols of a {@link
 * SizeTable}.
 */
public final class Planner {
  /** Kernels address a tensor with 32-bit offsets, and may widen its elements to four bytes. */
  public static final long MOST_ELEMENTS = 1 << 28;

  private static final Map<Class<?>, AnnotatedMethod<Plans>> LOWERINGS =
      AnnotatedMethod.bySubject(
          AnnotatedMethod.scan(
              MethodHandles.lookup(),
              Plans.class,
              AttentionSteps.class,
              BlockSteps.class,
              CheckSteps.class,
              ControlSteps.class,
              ConvolutionSteps.class,
              EmbeddingSteps.class,
              IndexSteps.class,
              LoopSteps.class,
              MatrixSteps.class,
              MoveSteps.class,
              ResizeSteps.class,
              RowSteps.class,
              LstmSteps.class,
              SlidingSteps.class,
              StateSteps.class,
              TransposedConvSteps.class,
              UpdateSteps.class));

  /** Adds a step that runs an operation on the reference evaluator. */
  public interface Fallback {
    /** Gives the function from the operation's inputs to its results. */
    UnaryOperator<List<Tensor>> prepare(Operation operation, PlanBuilder builder);
  }

  final PlanBuilder builder;
  final ValueStorage storage;
  final State state;
  final Caches caches;
  private final Fallback fallback;
  private boolean exactSums;

  private Planner(PlanBuilder builder, State state, Fallback fallback) {
    this.builder = builder;
    this.state = state;
    this.fallback = fallback;
    storage = new ValueStorage(builder);
    caches = new Caches(builder, storage, state);
  }

  public static Plan plan(
      Block block, Resources resources, int threads, State state, Fallback fallback) {
    try (PlanBuilder builder = new PlanBuilder(resources, threads)) {
      Planner planner = new Planner(builder, state, fallback);
      List<HeapSlot> inputs = block.parameters().stream().map(_ -> builder.input()).toList();
      for (int i = 0; i < inputs.size(); i++)
        planner.storage.bind(block.parameters().get(i), inputs.get(i));
      // Every step must find the table open, also one that comes before the first open tensor.
      block.parameters().forEach(parameter -> builder.sizes().of(parameter.shape()));
      Block steps = planner.withoutShapeArithmetic(block);
      Caches caches = planner.caches;
      caches.find(steps);
      planner.add(steps, caches::placeIn);
      return builder.finish(inputs, block.results().stream().map(caches::output).toList());
    }
  }

  /** Whether every shape follows from the inputs', and every op that meets an open one takes it. */
  public static boolean takesOpenSizes(Block block) {
    for (Operation operation : block.operations()) {
      if (!operation.results().stream()
          .allMatch(result -> SizeTable.canEvaluate(result.shape().dims()))) return false;
      if (operation.op() instanceof Op.Control
          && !operation.regions().stream().allMatch(Planner::takesOpenSizes)) return false;
      AnnotatedMethod<Plans> lowering = LOWERINGS.get(subject(operation).getClass());
      if (lowering != null
          && !(lowering.annotation().openSizes()
              && (!(subject(operation) instanceof Windowed window) || SequenceSteps.takes(window)))
          && !Stream.concat(operation.inputs().stream(), operation.results().stream())
              .allMatch(value -> value.shape().isStatic())) return false;
    }
    return true;
  }

  /** Whether the value is a list of open sizes, which a plan knows with no step. */
  public static boolean isOpenShape(Value value) {
    return ValueStorage.isOpenShape(value);
  }

  private Block withoutShapeArithmetic(Block block) {
    if (!builder.sizes().isOpen()) return block;
    List<Operation> kept =
        block.operations().stream()
            .filter(
                each ->
                    each.results().isEmpty()
                        || !each.results().stream().allMatch(ValueStorage::isOpenShape))
            .toList();
    return new Block(block.parameters(), kept, block.results());
  }

  /**
   * Adds the steps of a block whose inputs have their storage. They may overwrite those that it
   * owns.
   */
  void add(Block block, List<Value> owned) {
    add(withoutShapeArithmetic(block), outputs -> owned.forEach(outputs::own));
  }

  private void add(Block block, Consumer<Outputs> prepare) {
    Uses uses = new Uses(block);
    Outputs outputs = new Outputs(uses, builder.machine(), builder.sizes());

    prepare.accept(outputs);
    for (List<Operation> group : Fusions.of(block, uses, Planner::finishes)) {
      Operation first = group.getFirst();
      if (ValueStorage.isStoredWeights(first)) continue;
      List<Operation> elementwise = group;
      if (!ElementwiseFormulas.cover(first)) {
        if (addTuned(new PlanSite(this, outputs, group))) {
          SizeGuards.require(group, builder.sizes());
          continue;
        }
        PlanSite alone = new PlanSite(this, outputs, List.of(first));
        if (Int16Layers.add(alone) || ScalarSteps.add(alone))
          SizeGuards.require(List.of(first), builder.sizes());
        else addReference(first);
        elementwise = group.subList(1, group.size());
      }
      if (elementwise.isEmpty()) continue;
      SizeGuards.require(elementwise, builder.sizes());
      new PlanSite(this, outputs, elementwise).map();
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
    Op op = subject(operation);
    AnnotatedMethod<Plans> lowering = LOWERINGS.get(op.getClass());
    return lowering != null
        && ValueStorage.fit(operation)
        && Boolean.TRUE.equals(lowering.call(op, site));
  }

  /**
   * The op that a lowering is given, which is the float form only if the lowering applies the
   * scales.
   */
  private static Op subject(Operation operation) {
    return finishes(operation) ? operation.op().unwrapped() : operation.op();
  }

  private void addReference(Operation operation) {
    // Its regions would get plans of their own, which know nothing of this one's sizes.
    if (operation.op() instanceof Op.Control && builder.sizes().isOpen())
      throw Code.UNSUPPORTED_OP.refuse("this control flow needs fixed sizes");
    List<HeapSlot> inputs = operation.inputs().stream().map(storage::slot).toList();
    List<HeapSlot> results = operation.results().stream().map(_ -> new HeapSlot()).toList();
    UnaryOperator<List<Tensor>> evaluate = fallback.prepare(operation, builder);

    String kernel = operation.op() instanceof Op.Control ? StepInfo.CONTROL : StepInfo.REFERENCE;
    builder.java(
        new StepInfo(kernel, operation.op().unwrapped().mnemonic(), operation.location(), 0, 0),
        Stream.concat(inputs.stream(), results.stream()).toList(),
        () -> {
          List<Tensor> tensors = evaluate.apply(inputs.stream().map(HeapSlot::get).toList());
          for (int i = 0; i < results.size(); i++) results.get(i).set(tensors.get(i));
        });
    for (int i = 0; i < results.size(); i++)
      storage.bind(operation.results().get(i), results.get(i));
  }

  private static boolean finishes(Operation operation) {
    // An op on stored numbers ignores their scales, which the steps for its float form would apply.
    if (operation.op() instanceof OnStored) return false;
    AnnotatedMethod<Plans> lowering = LOWERINGS.get(operation.op().unwrapped().getClass());
    return lowering != null && lowering.annotation().finishes();
  }
}
