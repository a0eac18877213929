package dev.tenon.engine.lower;

import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Layout.Concat;
import dev.tenon.core.nn.Scatters.Scatter;
import dev.tenon.core.nn.Scatters.UpdateSlice;
import dev.tenon.core.nn.Shapes.Reshape;
import dev.tenon.core.nn.Variables.ReadVariable;
import dev.tenon.core.nn.Variables.WriteVariable;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.engine.memory.Cache;
import dev.tenon.engine.memory.FixedCache;
import dev.tenon.engine.memory.GrowingCache;
import dev.tenon.engine.memory.Size;
import dev.tenon.engine.memory.View;
import dev.tenon.engine.plan.Output;
import dev.tenon.engine.plan.PlanBuilder;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Finds the results and variables that are an input with a small change, and makes each a {@link
 * Cache}.
 */
final class Caches {
  /** Larger rows are rather images in a batch than tokens, and spare ones would cost too much. */
  private static final long MOST_ROW_BYTES = 64 << 10;

  /** Copying a smaller tensor costs less than keeping a journal of its changes. */
  private static final long LEAST_FIXED_BYTES = 16 << 10;

  /** So does copying one that is not this many times as large as its update. */
  private static final long LEAST_FIXED_RATIO = 8;

  private final PlanBuilder builder;
  private final ValueStorage storage;
  private final State state;
  private final Map<Value, GrowingCache> growing = new HashMap<>();

  /** By the values before and after the update. */
  private final Map<Value, FixedCache> fixed = new HashMap<>();

  private final Map<Operation, FixedCache> byUpdate = new HashMap<>();

  Caches(PlanBuilder builder, ValueStorage storage, State state) {
    this.builder = builder;
    this.storage = storage;
    this.state = state;
  }

  /** Binds the inputs that it chooses. */
  void find(Block block) {
    findGrowing(block);
    Uses uses = new Uses(block);
    for (Value result : block.results()) {
      Value old = beforeUpdate(result, uses);
      int input = old == null ? -1 : block.parameters().indexOf(old);
      if (old != null && input >= 0) addFixed(old, result, arguments -> arguments.get(input));
    }
    for (Operation operation : block.operations()) {
      if (!(operation.op() instanceof WriteVariable(Value value, String name))) continue;
      Value old = beforeUpdate(value, uses);
      if (old != null
          && old.producer() instanceof ReadVariable read
          && read.name().equals(name)
          && accesses(block, name) == 2) addFixed(old, value, _ -> state.read(name));
    }
  }

  private static long accesses(Block block, String variable) {
    long[] count = {0};
    block.walk(
        each -> {
          if ((each.op() instanceof ReadVariable read && read.name().equals(variable))
              || (each.op() instanceof WriteVariable write && write.name().equals(variable)))
            count[0]++;
        });
    return count[0];
  }

  private static Value beforeReshapes(Value value) {
    return value.producer() instanceof Reshape reshape ? beforeReshapes(reshape.input()) : value;
  }

  /** The tensor of which the value is a small update, if nothing else uses that tensor. */
  private static @Nullable Value beforeUpdate(Value value, Uses uses) {
    Operation update = beforeReshapes(value).operation();
    if (update == null || !ValueStorage.fit(update)) return null;
    Value change =
        switch (update.op()) {
          case UpdateSlice slice -> slice.update();
          case Scatter scatter when scatter.kind() == Scatter.Kind.REPLACE -> scatter.updates();
          default -> null;
        };
    if (change == null || !repays(value, change)) return null;
    Value old = update.operands().getFirst();
    while (uses.onlyUser(old) != null && old.producer() instanceof Reshape reshape)
      old = reshape.input();
    return uses.onlyUser(old) != null && old.type().equals(value.type()) ? old : null;
  }

  private static boolean repays(Value cache, Value change) {
    if (!cache.shape().isStatic()) return true;
    return cache.type().byteSize() >= LEAST_FIXED_BYTES
        && (!change.shape().isStatic()
            || LEAST_FIXED_RATIO * change.shape().count() <= cache.shape().count());
  }

  private void addFixed(Value old, Value updated, Function<List<Tensor>, Tensor> source) {
    if (fixed.containsKey(old)) return;
    FixedCache cache = builder.cache(source, old.type());
    cache.whole().elements().requireAtMost(Size.of(Planner.MOST_ELEMENTS));
    Size.ONE.requireAtMost(cache.whole().elements());
    storage.bind(old, cache.whole());
    fixed.put(old, cache);
    fixed.put(updated, cache);
    byUpdate.put(Objects.requireNonNull(beforeReshapes(updated).operation()), cache);
  }

  /** The cache that an operation may overwrite, if its input still lies there. */
  @Nullable FixedCache updatedBy(Operation operation, View input) {
    FixedCache cache = byUpdate.get(operation);
    return cache != null && cache.whole().buffer() == input.buffer() ? cache : null;
  }

  /**
   * The cache in which the value is put before the first step, or in which it has been computed.
   */
  @Nullable Cache holding(Value value) {
    Cache cache = growing.containsKey(value) ? growing.get(value) : fixed.get(value);
    return cache != null && storage.view(value).sameAs(cache.whole()) ? cache : null;
  }

  private void findGrowing(Block block) {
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
      growing.put(result, cache);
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
    growing.forEach((result, cache) -> outputs.place(result, cache.whole()));
  }

  /** Where a result of the block is, once all its steps have been added. */
  Output output(Value result) {
    Cache cache = holding(result);
    return cache != null ? new Output.InCache(cache) : storage.output(result);
  }
}
