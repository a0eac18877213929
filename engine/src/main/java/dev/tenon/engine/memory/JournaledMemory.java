package dev.tenon.engine.memory;

import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.engine.emit.Region;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.lang.ref.Cleaner;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;

/**
 * Memory that is overwritten in place, with a journal of what each write replaced. An earlier
 * version is the memory with the later writes undone. It is freed when no version is reachable.
 */
final class JournaledMemory {
  /** Once the journal holds this share of the memory, the next call starts on a copy. */
  private static final int JOURNAL_SHARE = 4;

  /** About what the JVM needs for an entry, apart from its bytes. */
  private static final int ENTRY_BYTES = 48;

  private static final int TAKEN = -1;

  @SuppressWarnings("ArrayRecordComponent") // It is never compared.
  private record Replaced(long offset, byte[] bytes) {}

  /** The memory as it was after so many writes, as the source of a lazy tensor. */
  record Version(JournaledMemory owner, int writes) implements Supplier<Tensor> {
    /** Gives the caller the right to write, unless another has had it since this version. */
    boolean take() {
      return owner.take(writes);
    }

    void copyTo(MemorySegment target) {
      owner.restore(writes, target);
    }

    @Override
    public Tensor get() {
      TensorBuffer out = new TensorBuffer(TensorType.of(DType.U8, owner.memory.byteSize()));
      copyTo(out.bytes());
      return out.freeze();
    }
  }

  final MemorySegment memory;
  private final Cleaner.Cleanable release;
  private final List<Replaced> journal = new ArrayList<>();
  private long journalBytes;

  /** The writes of the version that a call may continue from. */
  private int newest = TAKEN;

  JournaledMemory(Allocator allocator, long bytes) {
    Region region = allocator.allocate(bytes);
    memory = region.memory().asSlice(0, bytes);
    release = CacheRows.CLEANER.register(this, region::close);
  }

  private synchronized boolean take(int writes) {
    if (writes != newest || journalBytes > memory.byteSize() / JOURNAL_SHARE) return false;
    newest = TAKEN;
    return true;
  }

  /** The write that follows needs no lock, because a reader undoes it whether it is done or not. */
  synchronized void save(long offset, long bytes) {
    journal.add(new Replaced(offset, memory.asSlice(offset, bytes).toArray(ValueLayout.JAVA_BYTE)));
    journalBytes += bytes + ENTRY_BYTES;
  }

  /** Ends the caller's right to write. */
  synchronized Version publish() {
    newest = journal.size();
    return new Version(this, newest);
  }

  private synchronized void restore(int writes, MemorySegment target) {
    target.copyFrom(memory);
    for (Replaced each : journal.subList(writes, journal.size()).reversed())
      MemorySegment.copy(
          each.bytes, 0, target, ValueLayout.JAVA_BYTE, each.offset, each.bytes.length);
  }

  /** Only for memory of which no tensor was made. */
  void free() {
    release.clean();
  }
}
