package dev.tenon.engine.lower;

import dev.tenon.engine.kernel.TransposeKernel;
import dev.tenon.engine.lower.TaskSplit.Piece;
import dev.tenon.engine.memory.Size;
import dev.tenon.engine.memory.View;
import dev.tenon.engine.plan.KernelCall;
import dev.tenon.engine.plan.KernelCall.Argument;
import dev.tenon.engine.plan.PlanBuilder;
import java.util.ArrayList;
import java.util.List;

/** Makes the calls of {@link TransposeKernel}. */
final class Transposes {
  private Transposes() {}

  /** The source is adjacent along the last axis but one, and the target along the last. */
  static List<List<KernelCall>> tasks(PlanBuilder builder, BoundEpilogue copy) {
    return KernelCall.forSizes(
        copy.views(),
        () -> {
          List<List<KernelCall>> tasks = new ArrayList<>();
          if (copy.output().count() > 0) addEach(builder, copy, tasks);
          return tasks;
        });
  }

  private static void addEach(
      PlanBuilder builder, BoundEpilogue copy, List<List<KernelCall>> tasks) {
    if (copy.output().rank() > 2) {
      for (long i = 0; i < copy.size(0); i++) addEach(builder, copy.pick(0, i), tasks);
      return;
    }
    int lanes = builder.machine().lanes();
    for (Piece piece :
        TaskSplit.cut(copy.size(0), TaskSplit.count(builder, copy.output().count()), lanes)) {
      List<KernelCall> task = new ArrayList<>();
      for (BoundEpilogue band : inSquares(copy.slice(0, piece.first(), piece.length()), 0, lanes)) {
        for (BoundEpilogue part : inSquares(band, 1, lanes)) task.add(call(part, lanes));
      }
      tasks.add(task);
    }
  }

  /**
   * The kernel takes an open extent in whole squares, so the last square overlaps the one before.
   * Only an extent that is shorter than one square needs a kernel of its own.
   */
  private static List<BoundEpilogue> inSquares(BoundEpilogue copy, int axis, int lanes) {
    long extent = copy.size(axis);
    if (!copy.output().extent(axis).isOpen() || extent % lanes == 0) return List.of(copy);
    if (extent < lanes)
      return List.of(copy.map(view -> view.slice(axis, Size.ZERO, Size.of(extent), 1)));
    return List.of(
        copy.slice(axis, 0, extent - extent % lanes), copy.slice(axis, extent - lanes, lanes));
  }

  private static KernelCall call(BoundEpilogue copy, int lanes) {
    View from = copy.views().getFirst();
    View to = copy.output();
    List<Argument> arguments = new ArrayList<>(List.of(Argument.of(from), Argument.of(to)));
    for (Size extent : List.of(to.extent(1), to.extent(0))) {
      if (extent.isOpen()) arguments.add(Argument.of(extent.get() / lanes));
    }
    for (Size stride : List.of(from.pitch(1), to.pitch(0))) {
      if (stride.isOpen()) arguments.add(Argument.of(stride.get()));
    }
    return KernelCall.of(
        new TransposeKernel(
            BoundEpilogue.specified(to.extent(1)),
            BoundEpilogue.specified(to.extent(0)),
            BoundEpilogue.specified(from.pitch(1)),
            BoundEpilogue.specified(to.pitch(0))),
        arguments);
  }
}
