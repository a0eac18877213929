package dev.tenon.engine.x86;

import dev.tenon.engine.emit.Backend;
import dev.tenon.engine.emit.Kernel;
import dev.tenon.engine.emit.KernelSpec;
import dev.tenon.engine.emit.Machine;
import dev.tenon.engine.emit.Region;
import java.util.List;
import java.util.Set;

/** The back ends that emit x86-64 machine code, for the System V calling convention. */
public record X86(Machine machine) implements Backend {
  /** Those that run on this computer, the best first. Refuses if code cannot be made executable. */
  public static List<X86> available() {
    String system = System.getProperty("os.name", "");
    if (!Set.of("amd64", "x86_64").contains(System.getProperty("os.arch", ""))
        || !(system.equals("Linux") || system.startsWith("Mac"))) {
      return List.of();
    }
    return Cpu.machines().stream().map(X86::new).toList();
  }

  static Machine avx512(boolean vnni, boolean vbmi, long cacheBytes) {
    String name = "avx512" + (vnni ? "-vnni" : "") + (vbmi ? "-vbmi" : "");
    return new Machine(name, 16, 32, dot(vnni), vbmi, false, true, cacheBytes);
  }

  static Machine amx(long cacheBytes) {
    return new Machine("avx512-amx", 16, 32, Machine.Dot.BYTES, true, true, true, cacheBytes);
  }

  static Machine avx2(boolean vnni, long cacheBytes) {
    return new Machine(
        vnni ? "avx2-vnni" : "avx2", 8, 16, dot(vnni), false, false, true, cacheBytes);
  }

  private static Machine.Dot dot(boolean vnni) {
    return vnni ? Machine.Dot.BYTES : Machine.Dot.HALVES;
  }

  @Override
  public Kernel compile(KernelSpec spec) {
    return MappedKernel.of(assemble(spec));
  }

  @Override
  public Region allocate(long bytes) {
    return Pages.forData(bytes);
  }

  MachineCode assemble(KernelSpec spec) {
    X86Emitter emitter = new X86Emitter(machine);
    spec.emit(emitter);
    return emitter.finish();
  }
}
