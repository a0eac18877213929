package dev.tenon.engine.memory;

import dev.tenon.engine.emit.Region;
import java.util.List;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * The memory of buffers that may overlap where their lifetimes do not. A layout is kept for as long
 * as each buffer fits its room, so most changes of size move nothing.
 */
public final class Arena implements AutoCloseable {
  /** An arena above this size is given back when a call needs less than a quarter of its rooms. */
  private static final long ALWAYS_KEPT = 32 << 20;

  private final Allocator allocator;
  private final List<Buffer> buffers;

  /** The buffers of each open size, which all have the same room. Every layer repeats the sizes. */
  private final List<List<Buffer>> open;

  private @Nullable Region region;

  public Arena(Allocator allocator, List<Buffer> buffers) {
    this.allocator = allocator;
    this.buffers = buffers;
    open =
        List.copyOf(
            buffers.stream()
                .filter(Buffer::isOpen)
                .collect(Collectors.groupingBy(Buffer::size))
                .values());
  }

  /** Makes room for the buffers' current sizes, and tells whether they have moved. */
  public boolean fit() {
    long needed = 0;
    long held = 0;
    boolean fits = true;
    for (List<Buffer> alike : open) {
      Buffer buffer = alike.getFirst();
      needed += alike.size() * buffer.bytes();
      held += alike.size() * buffer.room();
      fits &= allocator.room(buffer.bytes(), buffer.room()) == buffer.room();
    }
    Region old = region;
    boolean shrinks = old == null || (old.memory().byteSize() > ALWAYS_KEPT && needed < held / 4);
    if (fits && !shrinks) return false;
    close();
    for (List<Buffer> alike : open) {
      long room = allocator.room(alike.getFirst().bytes(), shrinks ? 0 : alike.getFirst().room());
      alike.forEach(buffer -> buffer.reserve(room));
    }
    region = allocator.overlay(buffers);
    return true;
  }

  @Override
  public void close() {
    if (region != null) region.close();
    region = null;
  }
}
