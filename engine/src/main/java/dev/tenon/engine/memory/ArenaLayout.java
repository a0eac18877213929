package dev.tenon.engine.memory;

import dev.tenon.engine.emit.Region;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.PriorityQueue;
import java.util.TreeMap;

/**
 * Gives each buffer the lowest offset that is free for all its life. Low offsets are used again and
 * again, and so stay in the caches.
 */
final class ArenaLayout {
  private final Map<Buffer, Long> offsets = new HashMap<>();

  /** The length of each gap, by its start. The last one has no end. */
  private final NavigableMap<Long, Long> gaps = new TreeMap<>(Map.of(0L, Long.MAX_VALUE));

  private long size;

  ArenaLayout(List<Buffer> buffers) {
    PriorityQueue<Buffer> live = new PriorityQueue<>(Comparator.comparingInt(Buffer::last));
    for (Buffer buffer : buffers.stream().sorted(Comparator.comparingInt(Buffer::first)).toList()) {
      while (!live.isEmpty() && live.element().last() < buffer.first()) free(live.remove());
      take(buffer);
      live.add(buffer);
    }
  }

  long size() {
    return size;
  }

  long offset(Buffer buffer) {
    return Objects.requireNonNull(offsets.get(buffer));
  }

  private void take(Buffer buffer) {
    long bytes = Region.align(Math.max(1, buffer.room()));
    Map.Entry<Long, Long> gap =
        gaps.entrySet().stream().filter(each -> each.getValue() >= bytes).findFirst().orElseThrow();
    long start = gap.getKey();
    long rest = gap.getValue() - bytes;
    gaps.remove(start);
    if (rest > 0) gaps.put(start + bytes, rest);
    offsets.put(buffer, start);
    size = Math.max(size, start + bytes);
  }

  private void free(Buffer buffer) {
    long start = offset(buffer);
    long end = start + Region.align(Math.max(1, buffer.room()));
    Long after = gaps.remove(end);
    if (after != null) end += after;
    Map.Entry<Long, Long> before = gaps.lowerEntry(start);
    if (before != null && before.getKey() + before.getValue() == start) start = before.getKey();
    gaps.put(start, end - start);
  }
}
