package dev.tenon.engine.plan;

import dev.tenon.core.tensor.Tensor;
import java.util.List;
import java.util.function.ObjLongConsumer;
import org.jspecify.annotations.Nullable;

/**
 * The steps that compute a block for one set of input shapes, with their arena. One thread calls
 * it.
 */
public final class Plan implements AutoCloseable {
  private final Step[] steps;
  private final List<HeapSlot> inputs;
  private final List<Output> outputs;
  private final long scratchBytes;
  private final List<Runnable> releases;

  Plan(
      List<Step> steps,
      List<HeapSlot> inputs,
      List<Output> outputs,
      long scratchBytes,
      List<Runnable> releases) {
    this.steps = steps.toArray(Step[]::new);
    this.inputs = inputs;
    this.outputs = outputs;
    this.scratchBytes = scratchBytes;
    this.releases = releases;
  }

  /**
   * Gives the results, which last until the next run.
   *
   * @param stopwatch is told the nanoseconds that each step takes
   */
  public List<Output> run(
      List<Tensor> arguments, ThreadPool pool, @Nullable ObjLongConsumer<Step> stopwatch) {
    pool.reserve(scratchBytes);
    for (int i = 0; i < inputs.size(); i++) inputs.get(i).set(arguments.get(i));
    Step.run(steps, 0, steps.length, pool, stopwatch);
    return outputs;
  }

  @Override
  public void close() {
    releases.forEach(Runnable::run);
    releases.clear();
  }
}
