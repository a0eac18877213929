package dev.tenon.engine.plan;

import dev.tenon.core.tensor.Tensor;
import dev.tenon.engine.memory.Lifetime;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Holds a tensor outside the arena: an input, an output, or what the reference evaluator uses. */
public final class HeapSlot extends Lifetime {
  private final boolean constant;
  private @Nullable Tensor tensor;

  public HeapSlot() {
    constant = false;
  }

  public HeapSlot(Tensor always) {
    constant = true;
    tensor = always;
  }

  boolean isConstant() {
    return constant;
  }

  public Tensor get() {
    return Objects.requireNonNull(tensor);
  }

  public void set(@Nullable Tensor value) {
    tensor = value;
  }
}
