package dev.tenon.engine.memory;

import static java.util.Objects.requireNonNull;

import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.lang.foreign.MemorySegment;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The place of a plan's result that is one of its inputs with rows appended, as a decoder's keys
 * and values are. It lies outside the arena, in {@link CacheRows} that the result keeps. If that
 * result comes back as the input, and nothing has been appended to it yet, no row is copied.
 */
public final class GrowingCache implements AutoCloseable {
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

  /** The result. */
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

  /** Puts the input of a call in place, and tells whether the buffer has moved. */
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

  /** The result of the last call. Its elements are gathered only if somebody reads them. */
  public Tensor result() {
    shared = true;
    CacheRows.Prefix prefix =
        new CacheRows.Prefix(requireNonNull(rows), current(), whole.size(axis));
    return Tensor.lazy(prefix.type(), prefix);
  }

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
