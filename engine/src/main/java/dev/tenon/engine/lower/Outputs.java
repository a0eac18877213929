package dev.tenon.engine.lower;

import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Integers.Quantized;
import dev.tenon.core.nn.Layers;
import dev.tenon.core.nn.Layout;
import dev.tenon.core.nn.Weighted;
import dev.tenon.core.tensor.Axes;
import dev.tenon.engine.emit.Machine;
import dev.tenon.engine.memory.Encoding;
import dev.tenon.engine.memory.Size;
import dev.tenon.engine.memory.SizeTable;
import dev.tenon.engine.memory.View;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Chooses where and how a result is stored, so that its users have nothing to copy. */
final class Outputs {
  /** How many ops to look ahead for a user that needs a result in a particular layout. */
  private static final int HORIZON = 12;

  private final Uses uses;
  private final Machine machine;
  private final SizeTable sizes;
  private final Map<Value, View> chosen = new HashMap<>();

  private final Set<Value> owned = new HashSet<>();

  // Each of a join's thousands of parts asks about the whole join, so the answers are kept.
  private final Map<Operation, Boolean> fitting = new HashMap<>();
  private final Map<Operation, Map<Value, Size>> starts = new HashMap<>();

  Outputs(Uses uses, Machine machine, SizeTable sizes) {
    this.sizes = sizes;
    this.uses = uses;
    this.machine = machine;
  }

  /** Notes that a value is all of a dense buffer, of which there is no other view. */
  void own(Value value) {
    owned.add(value);
  }

  /** Whether the operation may overwrite the value. */
  boolean isSpentBy(Value value, Operation operation) {
    return owned.contains(value) && uses.onlyUser(value) == operation;
  }

  /** Decides where a result is to be stored. */
  void place(Value value, View view) {
    chosen.put(value, view);
  }

  Uses uses() {
    return uses;
  }

  /** The lanes of the view are adjacent. */
  View of(Value value) {
    return of(value, HORIZON);
  }

  private View of(Value value, int horizon) {
    View view = chosen.get(value);
    if (view == null && horizon > 0) view = partOfUser(value, horizon - 1);
    if (view == null) view = View.allocate(encoding(value, HORIZON), sizes.of(value.shape()));
    chosen.put(value, view);
    return view;
  }

  private @Nullable View partOfUser(Value value, int horizon) {
    for (Operation user : uses.users(value)) {
      if (!fits(user)) continue;
      if (user.op() instanceof Layout.Concat(List<Value> parts, int axis)) {
        Size first =
            Objects.requireNonNull(
                starts.computeIfAbsent(user, _ -> starts(parts, axis)).get(value));
        return of(user.result(), horizon)
            .slice(axis, first, sizes.of(value.dim(axis)), 1)
            .assuming(sizes.of(value.shape()));
      }
      if (user == uses.onlyUser(value)
          && user.op() instanceof Layout.Transpose(_, List<Integer> order)
          && !order.isEmpty()
          && order.getLast() == value.rank() - 1) {
        return of(user.result(), horizon)
            .permute(Axes.range(0, order.size()).stream().map(order::indexOf).toList());
      }
    }
    return null;
  }

  private boolean fits(Operation operation) {
    return fitting.computeIfAbsent(operation, ValueStorage::fit);
  }

  /** Where each part first appears along the axis of a join. */
  private Map<Value, Size> starts(List<Value> parts, int axis) {
    Map<Value, Size> starts = new HashMap<>();
    Size next = Size.ZERO;
    for (Value part : parts) {
      starts.putIfAbsent(part, next);
      next = next.plus(sizes.of(part.dim(axis)));
    }
    return starts;
  }

  /** A quantized tensor that is to be multiplied is stored as the multiplier takes it. */
  private Encoding encoding(Value value, int horizon) {
    Encoding declared = Encoding.of(value.type());
    if (!value.type().isQuantized() || !ElementwiseFormulas.isTuned(value)) return declared;
    for (Operation user : uses.users(value)) {
      Op op = user.op().unwrapped();
      if (user.op() instanceof Quantized && op instanceof Layers.MatMul) return Encoding.F32;
      if (op instanceof Weighted layer
          && layer.input() == value
          && !(op instanceof Layers.DepthwiseConv)) return WeightedLayer.forProduct(layer, machine);
      if (horizon > 0 && user.op() instanceof Op.Moves && fits(user)) {
        Encoding wish = encoding(user.result(), horizon - 1);
        if (user.result().type().isQuantized() && !wish.equals(Encoding.of(user.result().type())))
          return wish;
      }
    }
    return declared;
  }
}
