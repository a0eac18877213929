package dev.tenon.engine.os;

import java.lang.foreign.MemorySegment;

/**
 * Pages on Linux and macOS.
 *
 * <p>The hardened runtime of macOS lets pages be made executable in this way because the JDK's
 * launcher has the entitlement {@code allow-unsigned-executable-memory}. Its other way, {@code
 * MAP_JIT}, is closed to Java code: while a thread may write to such pages it can execute none of
 * them, and the JVM's own code is in them.
 */
final class PosixMemory implements VirtualMemory {
  private static final int READ_WRITE = 3;
  private static final int READ_EXECUTE = 5;
  private static final int PRIVATE_ANONYMOUS =
      OperatingSystem.HERE == OperatingSystem.LINUX ? 0x22 : 0x1002;
  private static final int ADVISE_HUGE = 14;
  private static final MemorySegment MMAP = Native.function("mmap");
  private static final MemorySegment MADVISE = Native.function("madvise");
  private static final MemorySegment MPROTECT = Native.function("mprotect");
  private static final MemorySegment MUNMAP = Native.function("munmap");

  @Override
  public int pageBytes() {
    return (int) Native.call(Native.function("getpagesize"), 0, 0, 0, 0, 0, 0);
  }

  @Override
  public long map(long bytes) {
    long address = Native.call(MMAP, 0, bytes, READ_WRITE, PRIVATE_ANONYMOUS, -1, 0);
    return address == -1 ? 0 : address;
  }

  @Override
  public void unmap(long address, long bytes) {
    Native.call(MUNMAP, address, bytes, 0, 0, 0, 0);
  }

  @Override
  public boolean protect(long address, long bytes, Rights rights) {
    int flags = rights == Rights.NONE ? 0 : READ_EXECUTE;
    return (int) Native.call(MPROTECT, address, bytes, flags, 0, 0, 0) == 0;
  }

  /** Only Linux takes this advice. */
  static void adviseHuge(long address, long bytes) {
    Native.call(MADVISE, address, bytes, ADVISE_HUGE, 0, 0, 0);
  }
}
