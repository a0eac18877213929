package dev.tenon.engine.os;

import dev.tenon.engine.emit.Kernel;
import dev.tenon.engine.emit.Region;
import java.lang.foreign.MemorySegment;

/** Machine code in pages of its own. */
public record MappedKernel(Region pages, MemorySegment entry) implements Kernel {
  public static MappedKernel of(MachineCode image) {
    Region pages = Pages.forCode(image.bytes());
    return new MappedKernel(pages, pages.memory().asSlice(image.entry()));
  }

  @Override
  public void run(long arguments, long scratch) {
    Native.call(entry, arguments, scratch, 0, 0, 0, 0);
  }

  @Override
  public void close() {
    pages.close();
  }
}
