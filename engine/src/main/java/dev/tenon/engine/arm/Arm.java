package dev.tenon.engine.arm;

import dev.tenon.engine.emit.Backend;
import dev.tenon.engine.emit.Kernel;
import dev.tenon.engine.emit.KernelSpec;
import dev.tenon.engine.emit.Machine;
import dev.tenon.engine.emit.Region;
import dev.tenon.engine.os.MachineCode;
import dev.tenon.engine.os.MappedKernel;
import dev.tenon.engine.os.Native;
import dev.tenon.engine.os.OperatingSystem;
import dev.tenon.engine.os.Pages;
import java.util.List;

/** The back ends that emit AArch64 machine code, on Linux and macOS. */
public record Arm(Machine machine) implements Backend {
  private static final int AT_HWCAP = 16;
  private static final int AT_HWCAP2 = 26;
  private static final long HWCAP_ASIMDDP = 1 << 20;
  private static final long HWCAP2_I8MM = 1 << 13;

  /** A program cannot ask for this size. Neoverse and Apple cores have at least so much each. */
  private static final long CACHE_BYTES = 1 << 20;

  /** Those that run on this computer, the best first. */
  public static List<Arm> available() {
    if (!System.getProperty("os.arch", "").equals("aarch64")) return List.of();
    int lacking =
        switch (OperatingSystem.HERE) {
          case LINUX -> !has(AT_HWCAP, HWCAP_ASIMDDP) ? 2 : has(AT_HWCAP2, HWCAP2_I8MM) ? 0 : 1;
          // Every Mac with Apple silicon has the dot product, but only some have the matrices.
          case MACOS -> 1;
          case WINDOWS, OTHER -> 3;
        };
    return machines(CACHE_BYTES).stream().skip(lacking).map(Arm::new).toList();
  }

  private static boolean has(int vector, long capability) {
    return (Native.call(Native.function("getauxval"), vector, 0, 0, 0, 0, 0) & capability) != 0;
  }

  /**
   * The best first. Without the dot product, floats multiply in fewer instructions than integers.
   */
  public static List<Machine> machines(long cacheBytes) {
    return List.of(
        neon("neon-i8mm", Machine.Dot.SIGNED_BYTES, true, cacheBytes),
        neon("neon-dot", Machine.Dot.SIGNED_BYTES, false, cacheBytes),
        neon("neon", Machine.Dot.NONE, false, cacheBytes));
  }

  private static Machine neon(String name, Machine.Dot dot, boolean matrices, long cacheBytes) {
    return new Machine(
        name, 4, NeonEmitter.REGISTERS, dot, false, matrices, false, false, cacheBytes);
  }

  @Override
  public Kernel compile(KernelSpec spec) {
    MappedKernel kernel = MappedKernel.of(assemble(spec));
    InstructionCache.flush(kernel.pages().memory());
    return kernel;
  }

  @Override
  public Region allocate(long bytes) {
    return Pages.forData(bytes);
  }

  MachineCode assemble(KernelSpec spec) {
    NeonEmitter emitter = new NeonEmitter(machine);
    spec.emit(emitter);
    return emitter.finish();
  }
}
