package dev.tenon.engine.x86;

import static com.github.icedland.iced.x86.ICRegisters.eax;
import static com.github.icedland.iced.x86.ICRegisters.ebx;
import static com.github.icedland.iced.x86.ICRegisters.ecx;
import static com.github.icedland.iced.x86.ICRegisters.edi;
import static com.github.icedland.iced.x86.ICRegisters.edx;
import static com.github.icedland.iced.x86.ICRegisters.esi;
import static com.github.icedland.iced.x86.ICRegisters.rbx;
import static com.github.icedland.iced.x86.ICRegisters.rdi;

import com.github.icedland.iced.x86.Code;
import com.github.icedland.iced.x86.ICRegister;
import com.github.icedland.iced.x86.Instruction;
import com.github.icedland.iced.x86.MemoryOperand;
import dev.tenon.engine.emit.Kernel;
import dev.tenon.engine.emit.Machine;
import dev.tenon.engine.os.MappedKernel;
import dev.tenon.engine.os.OperatingSystem;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.ArrayList;
import java.util.List;

/** Asks the processor what it has, and the system which of its registers it saves. */
final class Cpu {
  private static final int FMA_XSAVE_AVX_F16C = 1 << 12 | 1 << 27 | 1 << 28 | 1 << 29;
  private static final int AVX2 = 1 << 5;
  private static final int AVX512_F_DQ_BW_VL = 1 << 16 | 1 << 17 | 1 << 30 | 1 << 31;
  private static final int AVX512_VNNI = 1 << 11;
  private static final int AVX512_VBMI = 1 << 1;
  private static final int AVX_VNNI = 1 << 4;
  private static final int AMX_TILE_INT8 = 1 << 24 | 1 << 25;
  private static final int SAVES_TILES = 3 << 17;
  private static final int SAVES_YMM = 0x06;
  private static final int SAVES_ZMM = 0xe6;
  private static final long LEAST_CACHE = 256 << 10;

  private record Answer(int eax, int ebx, int ecx, int edx) {}

  private Cpu() {}

  /** The machines whose code runs here, the best first. */
  static List<Machine> machines() {
    if (cpuid(0, 0).eax < 7 || !has(cpuid(1, 0).ecx, FMA_XSAVE_AVX_F16C)) return List.of();
    int saved = ask(Code.XGETBV, 0, 0).eax;
    Answer features = cpuid(7, 0);
    long cache = Math.max(LEAST_CACHE, (cpuid(0x80000006, 0).ecx >>> 16) * 1024L);
    List<Machine> machines = new ArrayList<>();
    if (has(saved, SAVES_ZMM) && has(features.ebx, AVX512_F_DQ_BW_VL)) {
      if (has(features.ecx, AVX512_VNNI | AVX512_VBMI)) {
        if (has(saved, SAVES_TILES) && has(features.edx, AMX_TILE_INT8) && permitsTiles())
          machines.add(X86.amx(cache));
        machines.add(X86.avx512(true, true, cache));
      }
      if (has(features.ecx, AVX512_VNNI)) machines.add(X86.avx512(true, false, cache));
      machines.add(X86.avx512(false, false, cache));
    }
    if (has(saved, SAVES_YMM) && has(features.ebx, AVX2)) {
      if (features.eax >= 1 && has(cpuid(7, 1).eax, AVX_VNNI)) machines.add(X86.avx2(true, cache));
      machines.add(X86.avx2(false, cache));
    }
    return machines;
  }

  /**
   * Linux stops a process that uses tiles without asking: arch_prctl(ARCH_REQ_XCOMP_PERM,
   * XTILEDATA).
   */
  private static boolean permitsTiles() {
    return OperatingSystem.HERE == OperatingSystem.LINUX
        && ask(
                    Instruction.create(Code.MOV_R32_IMM32, edi, 0x1023),
                    Instruction.create(Code.MOV_R32_IMM32, esi, 18),
                    Instruction.create(Code.MOV_R32_IMM32, eax, 158),
                    Instruction.create(Code.SYSCALL))
                .eax
            == 0;
  }

  private static boolean has(int bits, int wanted) {
    return (bits & wanted) == wanted;
  }

  private static Answer cpuid(int leaf, int subleaf) {
    return ask(Code.CPUID, leaf, subleaf);
  }

  private static Answer ask(int code, int inEax, int inEcx) {
    return ask(
        Instruction.create(Code.MOV_R32_IMM32, eax, inEax),
        Instruction.create(Code.MOV_R32_IMM32, ecx, inEcx),
        Instruction.create(code));
  }

  private static Answer ask(Instruction... question) {
    X86Assembly a = new X86Assembly();
    a.add(Instruction.create(Code.PUSH_R64, rbx));
    a.add(Instruction.create(Code.PUSH_R64, rdi));
    for (Instruction instruction : question) a.add(instruction);
    a.add(Instruction.create(Code.POP_R64, rdi));
    int offset = 0;
    for (ICRegister register : List.of(eax, ebx, ecx, edx)) {
      a.add(Instruction.create(Code.MOV_RM32_R32, new MemoryOperand(rdi, offset, 1), register));
      offset += 4;
    }
    a.add(Instruction.create(Code.POP_R64, rbx));
    a.add(Instruction.create(Code.RETNQ));
    try (Arena arena = Arena.ofConfined();
        Kernel stub = MappedKernel.of(a.encode(OperatingSystem.HERE, 3L * Long.BYTES))) {
      MemorySegment out = arena.allocate(ValueLayout.JAVA_INT, 4);
      stub.run(out.address(), 0);
      int[] words = out.toArray(ValueLayout.JAVA_INT);
      return new Answer(words[0], words[1], words[2], words[3]);
    }
  }
}
