package dev.tenon.engine.plan;

import java.util.ArrayList;
import java.util.List;
import java.util.function.ObjLongConsumer;
import java.util.function.ToIntFunction;
import org.jspecify.annotations.Nullable;

/** A part of a plan that starts when all of the one before has ended. */
public final class Step {
  private final StepInfo info;

  /** Gives the position of the step to go on with. */
  private final ToIntFunction<Parallelism> action;

  final List<HeapSlot> expiring = new ArrayList<>();

  Step(StepInfo info, ToIntFunction<Parallelism> action) {
    this.info = info;
    this.action = action;
  }

  public StepInfo info() {
    return info;
  }

  static void run(
      Step[] steps,
      int from,
      int to,
      Parallelism parallelism,
      @Nullable ObjLongConsumer<Step> stopwatch) {
    for (int at = from; at < to; ) {
      Step step = steps[at];
      long start = stopwatch == null ? 0 : System.nanoTime();
      int next = step.action.applyAsInt(parallelism);
      if (stopwatch != null) stopwatch.accept(step, System.nanoTime() - start);
      for (int i = 0; i < step.expiring.size(); i++) step.expiring.get(i).set(null);
      at = next == PlanBuilder.NEXT ? at + 1 : next;
    }
  }
}
