package dev.tenon.engine.lower;

import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Indexing;
import dev.tenon.core.nn.Layout;
import dev.tenon.engine.memory.Size;
import dev.tenon.engine.memory.SizeTable;
import java.util.List;

/**
 * The guards that every tuned step needs of open sizes. They are what {@link ValueStorage#fits}
 * checks for fixed ones. A step's own assumptions become guards where it makes its views.
 */
final class SizeGuards {
  private SizeGuards() {}

  /** For an operation and the elementwise ones that are fused with it. */
  static void require(List<Operation> group, SizeTable table) {
    if (!table.isOpen()) return;
    for (Operation operation : group) {
      Size least = takesEmptyTensors(operation.op()) ? Size.ZERO : Size.ONE;
      operation.operands().forEach(value -> requireFit(value, least, table));
      operation.results().forEach(value -> requireFit(value, least, table));
    }
    for (Operation fused : group.subList(0, group.size() - 1)) {
      for (int axis = 0; axis < fused.result().rank(); axis++)
        table
            .of(fused.result().dim(axis))
            .requireEqual(table.of(group.getLast().result().dim(axis)));
    }
  }

  /** A decoder's cache starts empty, and these are the ops that it passes before it has grown. */
  private static boolean takesEmptyTensors(Op op) {
    return op instanceof Layout.Concat
        || op instanceof Layout.Transpose
        || op instanceof Layout.Pad
        || op instanceof Indexing.Slice
        || op instanceof Indexing.StridedSlice;
  }

  private static void requireFit(Value value, Size least, SizeTable table) {
    if (value.shape().isStatic()) return;
    List<Size> extents = table.of(value.shape());
    for (Size extent : extents) {
      least.requireAtMost(extent);
      extent.requireAtMost(Size.of(Planner.MOST_ELEMENTS));
    }
    Size.product(extents).requireAtMost(Size.of(Planner.MOST_ELEMENTS));
  }
}
