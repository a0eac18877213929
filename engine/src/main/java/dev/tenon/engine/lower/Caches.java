package dev.tenon.engine.lower;

import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Layout.Concat;
import dev.tenon.core.tensor.Shape;
import dev.tenon.engine.memory.GrowingCache;
import dev.tenon.engine.memory.Size;
import dev.tenon.engine.plan.Output;
import dev.tenon.engine.plan.PlanBuilder;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;

/**
 * Finds the results that are an input with rows appended, and makes each a {@link GrowingCache}.
 */
final class Caches {
  /** Larger rows are rather images in a batch than tokens, and spare ones would cost too much. */
  private static final long MOST_ROW_BYTES = 64 << 10;

  private final ValueStorage storage;
  private final Map<Value, GrowingCache> byResult = new HashMap<>();

  /** Binds the inputs that it chooses. */
  Caches(Block block, PlanBuilder builder, ValueStorage storage) {
    this.storage = storage;
    Set<Value> chosen = new HashSet<>();
    for (Value result : block.results()) {
      if (!(result.producer() instanceof Concat(List<Value> parts, int axis))) continue;
      Value past = parts.getFirst();
      int input = block.parameters().indexOf(past);
      if (input < 0 || !grows(past, result, axis) || !chosen.add(past)) continue;
      GrowingCache cache = builder.cache(input, result.type(), axis, past.dim(axis));
      cache.room().elements().requireAtMost(Size.of(Planner.MOST_ELEMENTS));
      Size.ONE.requireAtMost(cache.whole().elements());
      storage.bind(past, cache.past().assuming(builder.sizes().of(past.shape())));
      byResult.put(result, cache);
    }
  }

  private static boolean grows(Value past, Value result, int axis) {
    Shape row = result.shape().from(axis + 1);
    return !past.dim(axis).isStatic()
        && !result.type().isQuantized()
        && result.rank() > 2
        && ValueStorage.fit(Objects.requireNonNull(result.operation()))
        && row.isStatic()
        && row.count() * result.dtype().bytes() <= MOST_ROW_BYTES;
  }

  /** Has each join written where its first part already is. */
  void placeIn(Outputs outputs) {
    byResult.forEach((result, cache) -> outputs.place(result, cache.whole()));
  }

  /** Where a result of the block is, once all its steps have been added. */
  Output output(Value result) {
    GrowingCache cache = byResult.get(result);
    return cache != null && storage.view(result).sameAs(cache.whole())
        ? new Output.InCache(cache)
        : storage.output(result);
  }
}
