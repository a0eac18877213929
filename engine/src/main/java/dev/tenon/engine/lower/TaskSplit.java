package dev.tenon.engine.lower;

import dev.tenon.engine.plan.KernelCall;
import dev.tenon.engine.plan.PlanBuilder;
import java.util.ArrayList;
import java.util.List;

/** Cuts work into tasks. No cut changes the order of a sum, so none changes a result. */
final class TaskSplit {
  /** Handing a task to another core costs some hundreds of cycles, and moves its data. */
  private static final long LEAST_CYCLES = 12_000;

  /** With a few tasks each, threads that run at different speeds still end together. */
  private static final int PER_THREAD = 4;

  record Piece(long first, long length) {}

  private TaskSplit() {}

  /** How many tasks suit work of so many cycles. */
  static long count(PlanBuilder builder, long cycles) {
    long threads = builder.threads();
    long most = Math.clamp(cycles / LEAST_CYCLES, 1, threads == 1 ? 1 : PER_THREAD * threads);
    return most > threads ? most - most % threads : most;
  }

  /** At most so many pieces, of at most three lengths, that start at multiples of the unit. */
  static List<Piece> cut(long extent, long count, long unit) {
    if (count <= 1) return List.of(new Piece(0, extent));
    long units = Math.ceilDiv(extent, unit);
    long parts = Math.clamp(count, 1, units);
    List<Piece> pieces = new ArrayList<>();
    for (long i = 0; i < parts; i++) {
      long first = Math.ceilDiv(i * units, parts) * unit;
      pieces.add(
          new Piece(first, Math.min(extent, Math.ceilDiv((i + 1) * units, parts) * unit) - first));
    }
    return pieces;
  }

  /** Joins neighbouring tasks until there are at most so many. */
  static List<List<KernelCall>> bundle(List<List<KernelCall>> tasks, long count) {
    if (tasks.size() <= count) return tasks;
    List<List<KernelCall>> bundles = new ArrayList<>();
    for (Piece piece : cut(tasks.size(), count, 1)) {
      List<KernelCall> bundle = new ArrayList<>();
      tasks.subList((int) piece.first, (int) (piece.first + piece.length)).forEach(bundle::addAll);
      bundles.add(bundle);
    }
    return bundles;
  }
}
