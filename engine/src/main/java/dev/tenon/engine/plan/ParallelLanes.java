package dev.tenon.engine.plan;

import dev.tenon.engine.emit.Kernel;
import java.util.function.IntSupplier;
import java.util.function.ToIntFunction;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** A step that runs the next few runs of steps, its lanes, side by side on one thread each. */
final class ParallelLanes implements ToIntFunction<Parallelism> {
  private final Lane[] lanes;
  private final IntSupplier active;
  private final Job job;
  private int end;
  private Step[] steps = {};

  private final class Lane implements Kernel, Parallelism {
    final int number;
    int from;
    int to;
    long scratch;
    @Nullable RuntimeException failure;

    Lane(int number) {
      this.number = number;
    }

    @Override
    public void run(long unused, long threadsScratch) {
      scratch = threadsScratch;
      failure = null;
      try {
        if (number < active.getAsInt()) Step.run(steps, from, to, this, null);
      } catch (RuntimeException e) {
        failure = e;
      }
    }

    @Override
    public void run(Job inner) {
      inner.runAlone(scratch);
    }
  }

  /**
   * @param active how many of the lanes are to run
   */
  ParallelLanes(int count, IntSupplier active) {
    this.active = active;
    lanes = IntStream.range(0, count).mapToObj(Lane::new).toArray(Lane[]::new);
    job = new Job(IntStream.rangeClosed(0, count).toArray(), lanes, new long[count], count);
  }

  void place(int lane, int from, int to) {
    lanes[lane].from = from;
    lanes[lane].to = to;
    end = to;
  }

  void link(Step[] all) {
    steps = all;
  }

  /** The lane that has the step at a position, or null. */
  @Nullable Object laneOf(int position) {
    for (Lane lane : lanes) {
      if (lane.from <= position && position < lane.to) return lane;
    }
    return null;
  }

  /** Of several failures the first lane's is thrown, as if they had run in turn. */
  @Override
  public int applyAsInt(Parallelism parallelism) {
    parallelism.run(job);
    for (Lane lane : lanes) {
      if (lane.failure != null) throw lane.failure;
    }
    return end;
  }
}
