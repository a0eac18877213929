package dev.tenon.engine.lower;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.engine.emit.Region;
import dev.tenon.engine.kernel.Amount;
import dev.tenon.engine.kernel.MapKernel;
import dev.tenon.engine.lower.TaskSplit.Piece;
import dev.tenon.engine.memory.Size;
import dev.tenon.engine.plan.KernelCall;
import dev.tenon.engine.plan.KernelCall.Argument;
import dev.tenon.engine.plan.PlanBuilder;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/**
 * A formula over views with open sizes. The counts of all its outer loops are arguments, so one
 * {@link MapKernel} serves at every size, however the work is cut.
 */
final class OpenMap {
  /** Each open stride of each tensor takes one of the words that a kernel has. */
  private static final int MOST_AXES = 6;

  private final PlanBuilder builder;
  private final BoundEpilogue sink;
  private final MapKernel kernel;

  /** The axes whose extents are arguments. */
  private final int[] passed;

  /** The sink has at least two axes, and its views are all loadable. */
  OpenMap(PlanBuilder builder, BoundEpilogue sink) {
    this.builder = builder;
    this.sink = sink;
    int rank = sink.output().rank();
    if (rank > MOST_AXES)
      throw Code.LIMIT.refuse("a kernel has no room for the strides of %d open axes", rank);
    List<Long> sizes = new ArrayList<>();
    for (Size extent : sink.output().extents()) {
      boolean outer = sizes.size() < rank - 1 && !extent.is(1);
      sizes.add(outer ? Amount.OPEN : BoundEpilogue.specified(extent));
    }
    kernel = new MapKernel(sizes, sink.epilogue());
    passed = IntStream.range(0, rank).filter(axis -> sizes.get(axis) == Amount.OPEN).toArray();
  }

  List<List<KernelCall>> tasks() {
    return KernelCall.forSizes(kernel, sink.views(), this::tasksForCurrentSizes);
  }

  private List<List<KernelCall>> tasksForCurrentSizes() {
    if (sink.output().count() == 0) return List.of();
    long count = Copies.taskCount(builder, sink);
    int axis = count == 1 ? -1 : axisToCut(count);
    if (axis < 0) return List.of(List.of(call(-1, 0, 0)));
    long unit = axis == sink.output().rank() - 1 ? Region.ALIGNMENT : 1;
    List<List<KernelCall>> tasks = new ArrayList<>();
    for (Piece piece : TaskSplit.cut(sink.size(axis), count, unit))
      tasks.add(List.of(call(axis, piece.first(), piece.length())));
    return tasks;
  }

  /** The longest axis that may be cut, or an earlier one that is long enough, or else -1. */
  private int axisToCut(long count) {
    int best = -1;
    for (int axis : passed) {
      if (axis == sink.output().rank() - 1 && sink.formula().readsWholeRows()) break;
      if (best < 0 || (sink.size(best) < count && sink.size(axis) > sink.size(best))) best = axis;
    }
    return best;
  }

  /** For a piece of one axis, or with the axis -1 for everything. */
  private KernelCall call(int cut, long first, long length) {
    List<Argument> arguments = new ArrayList<>();
    for (int axis : passed) arguments.add(Argument.of(axis == cut ? length : sink.size(axis)));
    long[] position = new long[sink.output().rank()];
    if (cut >= 0) position[cut] = first;
    sink.addArguments(position, 0, arguments);
    return KernelCall.of(kernel, arguments);
  }
}
