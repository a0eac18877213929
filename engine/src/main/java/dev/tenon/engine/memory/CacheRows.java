package dev.tenon.engine.memory;

import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.engine.emit.Region;
import java.lang.foreign.MemorySegment;
import java.lang.ref.Cleaner;
import java.lang.ref.Reference;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Supplier;

/**
 * Memory that holds a tensor, with room for it to grow along one axis. Rows are only ever appended,
 * and each by one call, so every shorter tensor in it stays as it was. Callers keep those tensors
 * for as long as they like, so the memory is freed when the last has become unreachable.
 */
final class CacheRows {
  static final Cleaner CLEANER = Cleaner.create();

  /**
   * @param runs the number of positions on the axes before the one that grows
   * @param capacity how many rows each run has room for
   */
  record Layout(long runs, long capacity, long rowBytes) {
    long bytes() {
      return runs * capacity * rowBytes;
    }
  }

  /** The first rows of every run, as the source of a lazy tensor. */
  record Prefix(CacheRows rows, TensorType type, long length) implements Supplier<Tensor> {
    @Override
    public Tensor get() {
      TensorBuffer out = new TensorBuffer(type);
      rows.copyTo(out.bytes(), length, length);
      return out.freeze();
    }
  }

  final Layout layout;
  final MemorySegment memory;
  private final Cleaner.Cleanable release;

  /** How many rows have been written, or are being written. */
  private final AtomicLong taken = new AtomicLong();

  CacheRows(Allocator allocator, Layout layout) {
    this.layout = layout;
    Region region = allocator.allocate(layout.bytes());
    memory = region.memory();
    release = CLEANER.register(this, region::close);
  }

  /** Gives the caller the right to write the rows in between, unless another has had it. */
  boolean take(long from, long to) {
    return taken.compareAndSet(from, to);
  }

  /** Starts with a tensor of so many rows, and takes those that follow. Nobody may see this yet. */
  void fill(Tensor first, long length, long to) {
    if (first.source() instanceof Prefix prefix && prefix.length == length && fits(prefix))
      prefix.rows.copyTo(memory, layout.capacity, length);
    else copy(first.bytes(), length, memory, layout.capacity, length);
    taken.set(to);
  }

  private boolean fits(Prefix prefix) {
    return prefix.rows.layout.runs == layout.runs && prefix.rows.layout.rowBytes == layout.rowBytes;
  }

  /** Copies the first rows into memory whose runs have room for {@code capacity}. */
  void copyTo(MemorySegment target, long capacity, long length) {
    copy(memory, layout.capacity, target, capacity, length);
  }

  private void copy(MemorySegment from, long fromPitch, MemorySegment to, long toPitch, long rows) {
    long width = layout.rowBytes;
    try {
      for (long run = 0; run < layout.runs; run++)
        MemorySegment.copy(from, run * fromPitch * width, to, run * toPitch * width, rows * width);
    } finally {
      Reference.reachabilityFence(this);
    }
  }

  /** Only for memory of which no tensor was made. */
  void free() {
    release.clean();
  }
}
