package dev.tenon.engine.memory;

import dev.tenon.engine.emit.Region;
import java.util.List;

/** Finds memory for buffers, with room after it for what kernels read too far. */
public interface Allocator {
  /** For one buffer that stays as long as the region does. */
  Region allocate(long bytes);

  /** Places buffers, of which those that never live at the same step may overlap. */
  Region overlay(List<Buffer> buffers);

  /** How many bytes to give a buffer of open size, which holds so many and needs so many. */
  long room(long needed, long held);
}
