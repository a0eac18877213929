package dev.tenon.cli;

import dev.tenon.core.tensor.Shape;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/**
 * What calls of a model cost, in milliseconds.
 *
 * @param warm the times of the calls after the warm-up, in rising order
 * @param unseen null if all the calls have the same shapes
 */
record Timings(double first, List<Double> warm, @Nullable Unseen unseen) {
  private static final double WARM_UP_MILLIS = 700;
  private static final double TIMED_MILLIS = 1500;
  private static final int LEAST_CALLS = 5;

  /** One of the calls to time. */
  record Call(List<Shape> shapes, Runnable action) {}

  /**
   * Medians over the shapes that the warm-up left out.
   *
   * @param millis of the first call with such shapes
   * @param ratio of that time to the time of the same call, made again at once
   */
  record Unseen(int shapes, double millis, double ratio) {}

  /**
   * Warms up on half of the shapes, so that the first calls with the others show the cost of a new
   * shape alone. Then makes all the calls in turn, as a service would get them.
   *
   * @param clock in nanoseconds
   */
  static Timings measure(List<Call> calls, LongSupplier clock) {
    Map<List<Shape>, Call> byShapes = new LinkedHashMap<>();
    calls.forEach(call -> byShapes.putIfAbsent(call.shapes, call));
    List<Call> distinct = List.copyOf(byShapes.values());
    int seen = Math.ceilDiv(distinct.size(), 2);
    double first = time(calls.getFirst(), clock);
    passes(distinct.subList(0, seen), WARM_UP_MILLIS, clock);
    List<Double> times = new ArrayList<>();
    List<Double> ratios = new ArrayList<>();
    for (Call call : distinct.subList(seen, distinct.size())) {
      times.add(time(call, clock));
      ratios.add(times.getLast() / time(call, clock));
    }
    Unseen unseen =
        times.isEmpty() ? null : new Unseen(times.size(), median(times), median(ratios));
    return new Timings(first, passes(calls, TIMED_MILLIS, clock), unseen);
  }

  double median() {
    return median(warm);
  }

  /** The time that 99% of the calls are within. */
  double percentile99() {
    return warm.get((int) Math.ceilDiv(99L * warm.size(), 100) - 1);
  }

  private static double median(List<Double> values) {
    return values.stream().sorted().toList().get(values.size() / 2);
  }

  /** Only whole passes are made, so that each call counts as often as each other. */
  private static List<Double> passes(List<Call> calls, double millis, LongSupplier clock) {
    List<Double> times = new ArrayList<>();
    long begin = clock.getAsLong();
    while (times.size() < LEAST_CALLS || (double) (clock.getAsLong() - begin) / 1e6 < millis) {
      for (Call call : calls) times.add(time(call, clock));
    }
    Collections.sort(times);
    return times;
  }

  /** A clock may not have moved, and a ratio needs more than 0. */
  private static double time(Call call, LongSupplier clock) {
    long start = clock.getAsLong();
    call.action.run();
    return (double) Math.max(1, clock.getAsLong() - start) / 1e6;
  }
}
