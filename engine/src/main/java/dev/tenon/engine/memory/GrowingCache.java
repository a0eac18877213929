package dev.tenon.engine.memory;

import static java.util.Objects.requireNonNull;

import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.lang.foreign.MemorySegment;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A cache to which each call appends rows, in {@link CacheRows} that have room for more. */
public final class GrowingCache implements Cache {
  private final Allocator allocator;
  private final TensorType type;
  private final int axis;
  private final Size past;
  private final View room;
  private final View whole;
  private @Nullable CacheRows rows;

  /** Whether a tensor has been made of the rows. */
  private boolean shared;

  /**
   * @param type that of the result, in the symbols of the table
   * @param past the input's extent along the axis
   */
  public GrowingCache(Allocator allocator, SizeTable sizes, TensorType type, int axis, Size past) {
    this.allocator = allocator;
    this.type = type;
    this.axis = axis;
    this.past = past;
    List<Size> extents = sizes.of(type.shape());
    Shape roomy = type.shape().with(axis, sizes.capacityFor(type.shape().dim(axis)));
    room = View.allocate(Buffer.Space.CACHE, Encoding.of(type), sizes.of(roomy));
    whole = room.slice(axis, Size.ZERO, extents.get(axis), 1);
  }

  @Override
  public View whole() {
    return whole;
  }

  /** The part of the result that is the input. */
  public View past() {
    return whole.slice(axis, Size.ZERO, past, 1);
  }

  /** All the memory, with the rows to spare. */
  public View room() {
    return room;
  }

  @Override
  public boolean receive(Tensor input) {
    CacheRows.Layout layout = layout();
    CacheRows before = rows;
    if (input.source() instanceof CacheRows.Prefix prefix
        && prefix.length() == past.get()
        && prefix.rows().layout.equals(layout)
        && prefix.rows().take(past.get(), whole.size(axis))) {
      moveTo(prefix.rows());
      shared = true;
    } else {
      if (before == null || shared || !before.layout.equals(layout)) {
        moveTo(new CacheRows(allocator, layout));
        shared = false;
      }
      requireNonNull(rows).fill(input, past.get(), whole.size(axis));
    }
    return rows != before;
  }

  private CacheRows.Layout layout() {
    long capacity = room.size(axis);
    long rowBytes = room.stride(axis);
    CacheRows current = rows;
    long runs = 1;
    for (int outer = 0; outer < axis; outer++) runs *= room.size(outer);
    // A call that changes nothing must allocate nothing.
    return current != null
            && current.layout.runs() == runs
            && current.layout.capacity() == capacity
            && current.layout.rowBytes() == rowBytes
        ? current.layout
        : new CacheRows.Layout(runs, capacity, rowBytes);
  }

  private void moveTo(CacheRows next) {
    if (next == rows) return;
    close();
    rows = next;
    room.buffer().reserve(next.layout.bytes());
    room.buffer().place(next.memory);
  }

  @Override
  public Tensor result() {
    shared = true;
    CacheRows.Prefix prefix =
        new CacheRows.Prefix(requireNonNull(rows), current(), whole.size(axis));
    return Tensor.lazy(prefix.type(), prefix);
  }

  @Override
  public void copyTo(MemorySegment target) {
    if (target.byteSize() != whole.bytes()) Tensor.checkRoom(current(), target);
    requireNonNull(rows).copyTo(target, whole.size(axis), whole.size(axis));
  }

  private TensorType current() {
    return type.with(Shape.of(whole.sizes()));
  }

  @Override
  public void close() {
    if (rows != null && !shared) rows.free();
    rows = null;
  }
}
