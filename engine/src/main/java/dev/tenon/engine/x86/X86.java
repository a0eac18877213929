package dev.tenon.engine.x86;

import dev.tenon.engine.emit.Backend;
import dev.tenon.engine.emit.Kernel;
import dev.tenon.engine.emit.KernelSpec;
import dev.tenon.engine.emit.Machine;
import dev.tenon.engine.emit.Region;
import dev.tenon.engine.os.MachineCode;
import dev.tenon.engine.os.MappedKernel;
import dev.tenon.engine.os.OperatingSystem;
import dev.tenon.engine.os.Pages;
import java.util.List;
import java.util.Set;

/** The back ends that emit x86-64 machine code, on Linux, macOS and Windows. */
public record X86(Machine machine) implements Backend {
  /** Those that run on this computer, the best first. Refuses if code cannot be made executable. */
  public static List<X86> available() {

    if (!Set.of("amd64", "x86_64").contains(System.getProperty("os.arch", ""))
        || OperatingSystem.HERE == OperatingSystem.OTHER) {
      return List.of();
    }
    return Cpu.machines().stream().map(X86::new).toList();
  }

  static Machine avx512(boolean vnni, boolean vbmi, long cacheBytes) {
    String name = "avx512" + (vnni ? "-vnni" : "") + (vbmi ? "-vbmi" : "");
    return new Machine(name, 16, 32, dot(vnni), vbmi, false, false, false, cacheBytes);
  }

  static Machine amx(long cacheBytes) {
    return new Machine(
        "avx512-amx", 16, 32, Machine.Dot.BYTES, true, false, true, false, cacheBytes);
  }

  static Machine avx2(boolean vnni, long cacheBytes) {
    return new Machine(
        vnni ? "avx2-vnni" : "avx2", 8, 16, dot(vnni), false, false, false, false, cacheBytes);
  }

  private static Machine.Dot dot(boolean vnni) {
    return vnni ? Machine.Dot.BYTES : Machine.Dot.HALVES;
  }

  @Override
  public Kernel compile(KernelSpec spec) {
    return MappedKernel.of(assemble(spec, OperatingSystem.HERE));
  }

  @Override
  public Region allocate(long bytes) {
    return Pages.forData(bytes);
  }

  MachineCode assemble(KernelSpec spec, OperatingSystem caller) {
    X86Emitter emitter = new X86Emitter(machine);
    spec.emit(emitter);
    return emitter.finish(caller);
  }
}
