package dev.tenon.engine.memory;

import static java.util.Objects.requireNonNull;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** A cache that keeps its size, and has some of its rows overwritten in each call. */
public final class FixedCache implements Cache {
  private final Allocator allocator;
  private final TensorType type;
  private final View whole;
  private @Nullable JournaledMemory held;

  /** Whether a tensor has been made of the memory. */
  private boolean shared;

  public FixedCache(Allocator allocator, SizeTable sizes, TensorType type) {
    this.allocator = allocator;
    this.type = type;
    whole = View.allocate(Buffer.Space.CACHE, Encoding.of(type), sizes.of(type.shape()));
  }

  @Override
  public View whole() {
    return whole;
  }

  @Override
  public boolean receive(Tensor input) {
    long bytes = whole.bytes();
    if (input.type().byteSize() != bytes)
      throw Code.INVALID_OP.refuse("expected %s, but got %s", current(), input.type());
    JournaledMemory before = held;
    JournaledMemory.Version version =
        input.source() instanceof JournaledMemory.Version known ? known : null;
    if (version != null && version.take()) {
      moveTo(version.owner());
      shared = true;
      return held != before;
    }
    if (before == null || shared || before.memory.byteSize() != bytes) {
      moveTo(new JournaledMemory(allocator, bytes));
      shared = false;
    }
    MemorySegment memory = requireNonNull(held).memory;
    if (version != null) version.copyTo(memory);
    else memory.copyFrom(input.bytes());
    return held != before;
  }

  private void moveTo(JournaledMemory next) {
    if (next == held) return;
    close();
    held = next;
    whole.buffer().reserve(next.memory.byteSize());
    whole.buffer().place(next.memory);
  }

  /** Must precede each write to the buffer, so that earlier results keep their elements. */
  public void beforeWrite(long offset, long bytes) {
    if (shared) requireNonNull(held).save(offset, bytes);
  }

  @Override
  public Tensor result() {
    shared = true;
    return Tensor.lazy(current(), requireNonNull(held).publish());
  }

  @Override
  public void copyTo(MemorySegment target) {
    if (target.byteSize() != whole.bytes()) Tensor.checkRoom(current(), target);
    target.copyFrom(whole.buffer().memory());
  }

  private TensorType current() {
    return type.shape().isStatic() ? type : type.with(Shape.of(whole.sizes()));
  }

  @Override
  public void close() {
    if (held != null && !shared) held.free();
    held = null;
  }
}
