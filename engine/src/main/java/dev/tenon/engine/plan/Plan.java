package dev.tenon.engine.plan;

import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.engine.memory.Arena;
import dev.tenon.engine.memory.Cache;
import dev.tenon.engine.memory.SizeTable;
import java.util.Arrays;
import java.util.List;
import java.util.function.Function;
import java.util.function.ObjLongConsumer;
import org.jspecify.annotations.Nullable;

/**
 * The steps that compute a block, with their arena. One thread calls it. A plan with open sizes has
 * three phases: it is made once, {@link #resize resized} for each call whose sizes differ from the
 * last one's, and run.
 */
public final class Plan implements AutoCloseable {
  private final Step[] steps;
  private final List<HeapSlot> inputs;
  private final List<Output> outputs;
  private final long scratchBytes;
  private final List<Runnable> releases;
  private final Linkage linkage;

  /** The values of the symbols that the plan is ready for, or null if it is ready for none. */
  private long @Nullable [] ready;

  /** Whether some steps may still point to where a cache was. */
  private boolean cachesMoved;

  /** What depends on the sizes of the inputs. */
  record Linkage(
      SizeTable sizes, List<Arena> arenas, List<KernelStep> steps, List<CachedInput> caches) {}

  /** The source picks what the cache starts as, from the arguments of a call or elsewhere. */
  record CachedInput(Function<List<Tensor>, Tensor> source, Cache cache) {}

  Plan(
      List<Step> steps,
      List<HeapSlot> inputs,
      List<Output> outputs,
      long scratchBytes,
      List<Runnable> releases,
      Linkage linkage) {
    this.linkage = linkage;
    this.steps = steps.toArray(Step[]::new);
    this.inputs = inputs;
    this.outputs = outputs;
    this.scratchBytes = scratchBytes;
    this.releases = releases;
  }

  /**
   * Evaluates the open sizes, checks the guards, makes room in the arena, and writes the arguments
   * of the steps that have changed. If it gives false, the plan must not run until it has given
   * true.
   */
  public boolean resize(long[] symbols) {
    if (!linkage.sizes.isOpen() || Arrays.equals(symbols, ready)) return true;
    boolean afresh = ready == null;
    ready = null;
    try {
      if (!linkage.sizes.bind(symbols, afresh)) return false;
      boolean moved = afresh;
      for (Arena arena : linkage.arenas) moved |= arena.fit();
      for (KernelStep step : linkage.steps) step.link(moved);
    } catch (Refusal tooLarge) {
      return false;
    }
    ready = symbols.clone();
    return true;
  }

  /** False once a failure has left its steps half linked, until it has been resized again. */
  public boolean isReady() {
    return ready != null || !linkage.sizes.isOpen();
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
    if (!linkage.caches.isEmpty()) receiveCaches(arguments);
    Step.run(steps, 0, steps.length, pool, stopwatch);
    return outputs;
  }

  private void receiveCaches(List<Tensor> arguments) {
    // After a failure in here, some steps may point to memory that is gone.
    long[] sizes = ready;
    ready = null;
    boolean moved = cachesMoved;
    // A cache may move and then fail, so this stays set until the steps are linked.
    cachesMoved = true;
    for (int i = 0; i < linkage.caches.size(); i++) {
      CachedInput input = linkage.caches.get(i);
      moved |= input.cache.receive(input.source.apply(arguments));
    }
    if (moved) linkage.steps.forEach(step -> step.link(true));
    cachesMoved = false;
    ready = sizes;
  }

  @Override
  public void close() {
    releases.forEach(Runnable::run);
    releases.clear();
  }
}
