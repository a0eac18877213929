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
  private static final long HWCAP_ASIMDDP = 1 << 20;

  /** A program cannot ask for this size. Neoverse and Apple cores have at least so much each. */
  private static final long CACHE_BYTES = 1 << 20;

  /** Those that run on this computer, the best first. */
  public static List<Arm> available() {
    if (!System.getProperty("os.arch", "").equals("aarch64")) return List.of();
    Arm plain = new Arm(neon(false, CACHE_BYTES));
    Arm dot = new Arm(neon(true, CACHE_BYTES));
    return switch (OperatingSystem.HERE) {
      case LINUX -> hasDotProduct() ? List.of(dot, plain) : List.of(plain);
      // Every Mac with Apple silicon has the dot product.
      case MACOS -> List.of(dot, plain);
      case WINDOWS, OTHER -> List.of();
    };
  }

  private static boolean hasDotProduct() {
    return (Native.call(Native.function("getauxval"), AT_HWCAP, 0, 0, 0, 0, 0) & HWCAP_ASIMDDP)
        != 0;
  }

  /** Without the dot product, floats multiply in fewer instructions than integers do. */
  public static Machine neon(boolean dot, long cacheBytes) {
    return new Machine(
        dot ? "neon-dot" : "neon",
        4,
        NeonEmitter.REGISTERS,
        dot ? Machine.Dot.SIGNED_BYTES : Machine.Dot.NONE,
        false,
        false,
        false,
        cacheBytes);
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
