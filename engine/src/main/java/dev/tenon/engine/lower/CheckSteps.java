package dev.tenon.engine.lower;

import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Checks.Assert;
import dev.tenon.core.nn.Checks.CheckedIndex;
import dev.tenon.engine.memory.Buffer;
import dev.tenon.engine.memory.View;
import dev.tenon.engine.plan.Output;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;

/** The ops that check data. They look at the arena, and allocate only to report a failure. */
final class CheckSteps {
  /** Eight bools that are all true. */
  private static final long ALL_TRUE = 0x0101010101010101L;

  private CheckSteps() {}

  @Plans(openSizes = true)
  static boolean assertion(Assert op, PlanSite site) {
    if (!ValueStorage.fits(op.condition())
        || !op.data().stream().allMatch(each -> each.isConstant() || ValueStorage.fits(each)))
      return false;
    View condition = site.storage.plain(op.condition());
    List<Buffer> uses = new ArrayList<>(List.of(condition.buffer()));
    List<Supplier<Value>> data = new ArrayList<>();
    for (Value value : op.data()) {
      if (value.isConstant()) {
        data.add(() -> value);
        continue;
      }
      View view = site.storage.plain(value);
      uses.add(view.buffer());
      data.add(() -> Value.of(new Output.InArena(value.type(), view).get()));
    }

    site.java(
        "check",
        uses,
        () -> {
          if (allTrue(condition.buffer().memory(), condition.offset(), condition.count())) return;
          throw new Assert(op.condition(), data.stream().map(Supplier::get).toList(), op.message())
              .failure();
        });
    return true;
  }

  private static boolean allTrue(MemorySegment bools, long first, long count) {
    long i = 0;
    while (i + Long.BYTES <= count
        && bools.get(ValueLayout.JAVA_LONG_UNALIGNED, first + i) == ALL_TRUE) i += Long.BYTES;
    while (i < count && bools.get(ValueLayout.JAVA_BYTE, first + i) != 0) i++;
    return i == count;
  }

  @Plans(openSizes = true)
  static boolean checkedIndex(CheckedIndex op, PlanSite site) {
    View indices = site.storage.plain(op.indices());
    View extent = site.storage.plain(op.extent());

    site.java(
        "check",
        List.of(indices.buffer(), extent.buffer()),
        () -> {
          for (long i = 0, count = indices.count(); i < count; i++)
            op.require(IndexSteps.index(indices, i), IndexSteps.index(extent, 0));
        });
    return site.is(indices);
  }
}
