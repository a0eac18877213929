package dev.tenon.engine.memory;

import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.tensor.Memory;
import dev.tenon.engine.emit.Backend;
import dev.tenon.engine.emit.Machine;
import dev.tenon.engine.emit.Region;
import java.lang.foreign.MemorySegment;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Cuts small allocations from large ones, so that all the weights lie in a few large pages. */
public final class Slabs implements Allocator {
  private static final long FIRST = 64 << 10;
  private static final long LARGEST = 8 << 20;
  private static final long MOST_SPARE = 16 << 20;

  private static final class Slab {
    final Region region;
    long used;
    int tenants;

    Slab(Region region) {
      this.region = region;
    }
  }

  private final Backend backend;
  private @Nullable Slab current;
  private long liveBytes;

  public Slabs(Backend backend) {
    this.backend = backend;
  }

  @Override
  public synchronized Region allocate(long bytes) {
    Limit.TENSOR_BYTES.check(bytes, "a buffer of weights or scratch memory");
    if (bytes > LARGEST / 4) return take(bytes + Machine.OVERREAD);
    long needed = bytes + Machine.OVERREAD;
    if (current == null || current.used + needed > current.region.memory().byteSize()) {
      current = new Slab(take(Math.max(needed, Math.clamp(4 * liveBytes, FIRST, LARGEST))));
    }
    Slab slab = current;
    MemorySegment memory = slab.region.memory().asSlice(slab.used, bytes);
    slab.used += Region.align(bytes);
    slab.tenants++;
    liveBytes += bytes;
    return new Region(memory, () -> leave(slab, bytes));
  }

  /** Only a collection finds the models and sessions that were dropped without being closed. */
  private Region take(long bytes) {
    Memory.countOffHeap(bytes);
    Region region = backend.allocate(bytes);
    return new Region(
        region.memory(),
        () -> {
          region.close();
          Memory.countOffHeap(-bytes);
        });
  }

  private synchronized void leave(Slab slab, long bytes) {
    liveBytes -= bytes;
    if (--slab.tenants > 0) return;
    slab.region.close();
    if (slab == current) current = null;
  }

  @Override
  public Region overlay(List<Buffer> buffers) {
    ArenaLayout layout = new ArenaLayout(buffers);
    Limit.ARENA_BYTES.check(layout.size(), "the model's working memory");
    Region arena = take(layout.size() + Machine.OVERREAD);
    buffers.forEach(buffer -> buffer.place(arena.memory().asSlice(layout.offset(buffer))));
    return arena;
  }

  /** Spare room lets a buffer grow for a while before the arena has to be laid out again. */
  @Override
  public long room(long needed, long held) {
    return needed <= held ? held : needed + Math.min(needed / 2, MOST_SPARE);
  }
}
