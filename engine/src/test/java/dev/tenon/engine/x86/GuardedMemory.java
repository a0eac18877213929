package dev.tenon.engine.x86;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.engine.emit.Machine;
import dev.tenon.engine.emit.Region;
import dev.tenon.engine.memory.Allocator;
import dev.tenon.engine.memory.Buffer;
import dev.tenon.engine.os.Pages;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;

/**
 * Gives each buffer pages of its own that end at a guard page, and knows the exact bounds of each.
 */
public final class GuardedMemory implements Allocator {
  private static final int PAGE = Pages.size();
  private static final byte FILLER = (byte) 0xa5;

  private final NavigableMap<Long, MemorySegment> live =
      new java.util.concurrent.ConcurrentSkipListMap<>();

  /**
   * The bytes around the buffer are checked when it is freed, which catches stray stores on
   * hardware too.
   */
  @Override
  public Region allocate(long bytes) {
    long used = Math.ceilDiv(bytes, 4) * 4 + Machine.OVERREAD;
    long open = Math.ceilDiv(used, PAGE) * PAGE;
    Region pages = Pages.map(open + PAGE);
    assertThat(Pages.forbid(pages.memory().asSlice(open))).isTrue();
    MemorySegment all = pages.memory().asSlice(0, open).fill(FILLER);
    MemorySegment memory = all.asSlice(open - used, bytes);
    live.put(memory.address(), memory);
    return new Region(
        memory,
        () -> {
          live.remove(memory.address());
          memory.fill(FILLER);
          assertThat(all.asSlice(1).mismatch(all.asSlice(0, open - 1)))
              .as("a store outside a buffer")
              .isEqualTo(-1);
          pages.close();
        });
  }

  @Override
  public Region overlay(List<Buffer> buffers) {
    List<Region> regions = buffers.stream().map(buffer -> allocate(buffer.room())).toList();
    for (int i = 0; i < buffers.size(); i++) buffers.get(i).place(regions.get(i).memory());
    return new Region(MemorySegment.NULL, () -> regions.forEach(Region::close));
  }

  @Override
  public long room(long needed, long held) {
    return needed;
  }

  public int liveRegions() {
    return live.size();
  }

  /** A load must start in a buffer, and a store must also end in it. */
  public MemorySegment access(long address, int bytes, boolean store) {
    Map.Entry<Long, MemorySegment> entry = live.floorEntry(address);
    if (entry == null
        || address + (store ? bytes : 1) > entry.getKey() + entry.getValue().byteSize()) {
      throw new AssertionError(
          (store ? "a store" : "a load") + " of " + bytes + " bytes is outside every buffer");
    }
    return MemorySegment.ofAddress(address).reinterpret(bytes);
  }
}
