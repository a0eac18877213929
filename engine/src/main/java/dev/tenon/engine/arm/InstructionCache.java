package dev.tenon.engine.arm;

import dev.tenon.engine.os.MappedKernel;
import dev.tenon.engine.os.Native;
import dev.tenon.engine.os.OperatingSystem;
import java.lang.foreign.MemorySegment;

/** An Arm processor does not fetch newly written instructions until its caches are told of them. */
final class InstructionCache {
  /** The routine takes an address and a length, as does that of macOS. */
  private static final MemorySegment FLUSH =
      OperatingSystem.HERE == OperatingSystem.MACOS
          ? Native.function("sys_icache_invalidate")
          : routine();

  private InstructionCache() {}

  /** The code must start at a page. */
  static void flush(MemorySegment code) {
    Native.call(FLUSH, code.address(), code.byteSize(), 0, 0, 0, 0);
  }

  /**
   * On Linux, the C library has no such routine. This one can itself run because Linux flushes a
   * fresh page when it first becomes executable. It stays for as long as the process.
   */
  private static MemorySegment routine() {
    int line = lineBytes();
    ArmAssembly a = new ArmAssembly();
    a.add(Opcode.ADD, 1, 0, 1);
    for (Opcode maintain : new Opcode[] {Opcode.DC_CVAU, Opcode.IC_IVAU}) {
      a.sum(2, 0, 0);
      int top = a.here();
      a.add(maintain, 2);
      a.sum(2, 2, line);
      a.add(Opcode.CMP, 2, 1);
      a.jumpBackIf(ArmAssembly.LESS, top);
      a.add(Opcode.DSB_ISH);
    }
    a.add(Opcode.ISB);
    a.add(Opcode.RET);
    return MappedKernel.of(a.encode(0)).entry();
  }

  /** CTR_EL0 gives the shortest lines of the two caches, each as the logarithm of its words. */
  private static int lineBytes() {
    ArmAssembly a = new ArmAssembly();
    a.add(Opcode.MRS_CACHE_TYPE, 0);
    a.add(Opcode.RET);
    try (MappedKernel question = MappedKernel.of(a.encode(0))) {
      long type = Native.call(question.entry(), 0, 0, 0, 0, 0, 0);
      return Integer.BYTES << Math.min(type & 0xf, (type >> 16) & 0xf);
    }
  }
}
