package dev.tenon.engine.os;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.foreign.ValueLayout;

/** Pages on Windows. */
final class WindowsMemory implements VirtualMemory {
  private static final int MEM_COMMIT_AND_RESERVE = 0x3000;
  private static final int MEM_RELEASE = 0x8000;
  private static final int PAGE_NOACCESS = 0x01;
  private static final int PAGE_READWRITE = 0x04;
  private static final int PAGE_EXECUTE_READ = 0x20;
  private static final long THIS_PROCESS = -1;

  private static final SymbolLookup KERNEL32 =
      SymbolLookup.libraryLookup("kernel32.dll", Arena.global());
  private static final MemorySegment ALLOC = KERNEL32.findOrThrow("VirtualAlloc");
  private static final MemorySegment FREE = KERNEL32.findOrThrow("VirtualFree");
  private static final MemorySegment PROTECT = KERNEL32.findOrThrow("VirtualProtect");
  private static final MemorySegment FLUSH = KERNEL32.findOrThrow("FlushInstructionCache");

  @Override
  public int pageBytes() {
    return 4096;
  }

  @Override
  public long map(long bytes) {
    return Native.call(ALLOC, 0, bytes, MEM_COMMIT_AND_RESERVE, PAGE_READWRITE, 0, 0);
  }

  @Override
  public void unmap(long address, long bytes) {
    Native.call(FREE, address, 0, MEM_RELEASE, 0, 0, 0);
  }

  @Override
  public boolean protect(long address, long bytes, Rights rights) {
    int flags = rights == Rights.NONE ? PAGE_NOACCESS : PAGE_EXECUTE_READ;
    try (Arena arena = Arena.ofConfined()) {
      long oldFlags = arena.allocate(ValueLayout.JAVA_INT).address();
      if ((int) Native.call(PROTECT, address, bytes, flags, oldFlags, 0, 0) == 0) return false;
    }
    return rights == Rights.NONE
        || (int) Native.call(FLUSH, THIS_PROCESS, address, bytes, 0, 0, 0) != 0;
  }
}
