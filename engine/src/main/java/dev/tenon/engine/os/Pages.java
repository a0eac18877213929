package dev.tenon.engine.os;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.engine.emit.Region;
import dev.tenon.engine.os.VirtualMemory.Rights;
import java.lang.foreign.MemorySegment;

/** Memory straight from the system. No page is ever writable and executable at once. */
public final class Pages {
  private static final VirtualMemory SYSTEM =
      OperatingSystem.HERE == OperatingSystem.WINDOWS ? new WindowsMemory() : new PosixMemory();
  private static final long HUGE = 2 << 20;

  private Pages() {}

  /** The size of a page, which is 16 kB on Apple silicon and may be 64 kB on Linux. */
  public static int size() {
    return SYSTEM.pageBytes();
  }

  /** Large pages spare a kernel most of its address translations. */
  public static Region forData(long bytes) {
    if (OperatingSystem.HERE != OperatingSystem.LINUX || bytes < HUGE / 2) return map(bytes);
    long whole = Math.ceilDiv(bytes, HUGE) * HUGE;
    Region region = map(whole + HUGE);
    MemorySegment aligned =
        region.memory().asSlice(Math.floorMod(-region.memory().address(), HUGE), bytes);
    PosixMemory.adviseHuge(aligned.address(), whole);
    return new Region(aligned, region.release());
  }

  /** Each piece of code has pages of its own, so none is made writable while another runs. */
  static Region forCode(MemorySegment code) {
    Region region = map(code.byteSize());
    region.memory().copyFrom(code);
    if (!SYSTEM.protect(region.memory().address(), code.byteSize(), Rights.READ_EXECUTE)) {
      region.close();
      throw Code.PLATFORM.refuse("the system denies executable memory");
    }
    return region;
  }

  /** Makes any access to these pages a fault, and says whether the system allowed that. */
  public static boolean forbid(MemorySegment pages) {
    return SYSTEM.protect(pages.address(), pages.byteSize(), Rights.NONE);
  }

  public static Region map(long bytes) {
    long address = SYSTEM.map(bytes);
    if (address == 0) throw Code.LIMIT.refuse("the system has no room for %,d bytes", bytes);
    return new Region(
        MemorySegment.ofAddress(address).reinterpret(bytes), () -> SYSTEM.unmap(address, bytes));
  }
}
