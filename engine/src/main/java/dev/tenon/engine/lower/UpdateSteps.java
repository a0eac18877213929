package dev.tenon.engine.lower;

import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Scatters.Scatter;
import dev.tenon.core.nn.Scatters.UpdateSlice;
import dev.tenon.engine.memory.FixedCache;
import dev.tenon.engine.memory.Size;
import dev.tenon.engine.memory.View;
import java.lang.foreign.MemorySegment;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The ops that overwrite a part of a tensor. They do so in place in a cache, and where nothing else
 * can see the input, as with a list that a loop fills.
 */
final class UpdateSteps {
  private UpdateSteps() {}

  /** A dense view that holds the input and may be overwritten. */
  private record Target(View view, @Nullable FixedCache cache) {
    static Target of(Value input, PlanSite site) {
      View view = site.view(input);
      FixedCache cache = site.planner.caches.updatedBy(site.operation(), view);
      if (cache != null) return new Target(view, cache);
      site.outputs.own(site.result());
      boolean spent = site.outputs.isSpentBy(input, site.operation());
      return new Target(spent ? view : site.copies.copy(view, view.encoding()), null);
    }
  }

  @Plans(openSizes = true)
  static boolean updateSlice(UpdateSlice op, PlanSite site) {
    if (!IndexSteps.isIndex(op.begin()) || !ValueStorage.fits(op.input())) return false;
    Target target = Target.of(op.input(), site);
    View result = target.view;
    View update = site.copies.dense(site.storage.view(op.update(), result.encoding()));
    View begin = site.storage.plain(op.begin());
    IndexSteps.requireRoom(update, result);
    site.java(
        "index",
        List.of(update.buffer(), begin.buffer(), result.buffer()),
        () -> {
          long offset = result.offset();
          for (int axis = 0; axis < update.rank(); axis++)
            offset +=
                Math.clamp(IndexSteps.index(begin, axis), 0, result.size(axis) - update.size(axis))
                    * result.stride(axis);
          IndexSteps.copySlice(update, 0, update, update.offset(), result, offset, target.cache);
        });
    return site.is(result);
  }

  @Plans(openSizes = true)
  static boolean scatter(Scatter op, PlanSite site) {
    if (op.kind() != Scatter.Kind.REPLACE
        || !IndexSteps.isIndex(op.indices())
        || !op.operands().stream().allMatch(x -> ValueStorage.fits(x) && !x.type().isQuantized()))
      return false;
    int depth = (int) op.indices().shape().size(-1);
    Target target = Target.of(op.input(), site);
    View result = target.view;
    View updates = site.copies.dense(site.storage.view(op.updates(), result.encoding()));
    View indices = site.storage.plain(op.indices());
    List<Size> slice = result.extents().subList(depth, result.rank());
    int leading = indices.rank() - 1;
    for (int axis = 0; axis < updates.rank(); axis++)
      updates
          .extent(axis)
          .requireEqual(axis < leading ? indices.extent(axis) : slice.get(axis - leading));
    Size sliceBytes = Size.product(slice).times(result.encoding().bytes());
    site.java(
        "index",
        List.of(updates.buffer(), indices.buffer(), result.buffer()),
        () -> {
          long length = sliceBytes.get();
          for (long row = 0, rows = indices.count() / depth; row < rows; row++) {
            long offset = result.offset();
            for (int axis = 0; axis < depth; axis++)
              offset +=
                  Check.index(IndexSteps.index(indices, row * depth + axis), result.size(axis))
                      * result.stride(axis);
            if (target.cache != null) target.cache.beforeWrite(offset, length);
            MemorySegment.copy(
                updates.buffer().memory(),
                updates.offset() + row * length,
                result.buffer().memory(),
                offset,
                length);
          }
        });
    return site.is(result);
  }
}
