package dev.tenon.engine.run;

import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.eval.Frame;
import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.engine.lower.Planner;
import dev.tenon.engine.plan.Output;
import dev.tenon.engine.plan.Plan;
import dev.tenon.engine.plan.PlanBuilder;
import dev.tenon.engine.plan.Resources;
import dev.tenon.engine.plan.Step;
import dev.tenon.engine.plan.ThreadPool;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.function.ObjLongConsumer;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * Runs blocks on tuned kernels, with one set of variables and threads of its own. Calls take turns,
 * and closing waits for the one in progress.
 */
public final class EngineSession implements Frame.Runner, AutoCloseable {
  private final Resources resources;
  private final State state;
  private final ThreadPool pool;
  private final Consumer<EngineSession> onClose;
  private final Map<Block, Routine> routines = new HashMap<>();
  private @Nullable ObjLongConsumer<Step> stopwatch;
  private boolean closed;

  public EngineSession(
      Resources resources, State state, int threads, Consumer<EngineSession> onClose) {
    this.resources = resources;
    this.state = state;
    this.onClose = onClose;
    pool = new ThreadPool(resources, threads);
  }

  @Override
  public synchronized List<Tensor> run(Block block, List<Tensor> inputs) {
    if (closed) throw new IllegalStateException("the session is closed");
    return routine(routines, block).run(inputs);
  }

  @Override
  public synchronized void runInto(Block block, List<Tensor> inputs, List<MemorySegment> targets) {
    if (closed) throw new IllegalStateException("the session is closed");
    routine(routines, block).runInto(inputs, targets);
  }

  private Routine routine(Map<Block, Routine> known, Block block) {
    Routine routine = known.get(block);
    if (routine == null) {
      routine = new Routine(block, this);
      known.put(block, routine);
    }
    return routine;
  }

  /** From now on, tells the stopwatch how many nanoseconds each step takes. */
  public synchronized void time(@Nullable ObjLongConsumer<Step> newStopwatch) {
    stopwatch = newStopwatch;
  }

  /** The next call starts them again. */
  public synchronized void endThreads() {
    pool.stopHelpers();
  }

  List<Output> execute(Plan plan, List<Tensor> inputs) {
    return plan.run(inputs, pool, stopwatch);
  }

  Plan plan(Block block) {
    Plan plan = Planner.plan(block, resources, pool.threads(), state, this::onReference);
    pageOutConstants(block);
    return plan;
  }

  /** The plan has its own copy of most weights, so those of the file need not stay in memory. */
  private static void pageOutConstants(Block block) {
    for (Operation operation : block.operations()) {
      for (Value operand : operation.op().operands()) {
        if (operand.isConstant()) operand.tensor().pageOut();
      }
      operation.op().regions().forEach(EngineSession::pageOutConstants);
    }
  }

  /** Drops a plan to make room for another. */
  void evict(Plan plan) {
    plan.close();
    resources.age();
  }

  /** The regions of branches and loops come back to the engine, with plans of their own. */
  private UnaryOperator<List<Tensor>> onReference(Operation operation, PlanBuilder builder) {
    Map<Block, Routine> regions = new HashMap<>();
    builder.whenClosed(() -> regions.values().forEach(Routine::close));
    Frame.Runner runner =
        operation.op() instanceof Op.Control
            ? (region, inputs) -> routine(regions, region).run(inputs)
            : new Evaluator(state);
    Map<Value, Integer> positions = new HashMap<>();
    List<Value> inputs = operation.inputs();
    for (int i = 0; i < inputs.size(); i++) positions.put(inputs.get(i), i);
    return tensors ->
        Evaluator.evaluate(
            operation,
            new Frame(
                state, runner, value -> tensors.get(Objects.requireNonNull(positions.get(value)))));
  }

  @Override
  public void close() {
    synchronized (this) {
      closed = true;
      routines.values().forEach(Routine::close);
      if (!routines.isEmpty()) resources.age();
      routines.clear();
      pool.close();
    }
    onClose.accept(this);
  }
}
