package dev.tenon.engine.portable;

import dev.tenon.engine.emit.Backend;
import dev.tenon.engine.emit.Kernel;
import dev.tenon.engine.emit.KernelSpec;
import dev.tenon.engine.emit.Machine;
import dev.tenon.engine.emit.Region;
import java.lang.foreign.Arena;

/**
 * The back end for any processor. It interprets kernels, so the JIT has only a few small methods to
 * compile, and is done within a second or two. Bytecode for each kernel would keep it busy for
 * minutes.
 *
 * @param vectorApi whether to call the Vector API, which needs the module jdk.incubator.vector
 */
public record Portable(boolean vectorApi) implements Backend {
  /** They are parts of an array, so more of them cost little, and allow larger tiles. */
  static final int REGISTERS = 48;

  private static final long CACHE_BYTES = 512 << 10;

  /** With the Vector API if this JVM has it. */
  public static Portable best() {
    return new Portable(ModuleLayer.boot().findModule("jdk.incubator.vector").isPresent());
  }

  @Override
  public Machine machine() {
    String name = vectorApi ? "portable" : "portable-scalar";
    return new Machine(
        name, Lanes.COUNT, REGISTERS, Machine.Dot.NONE, false, false, false, true, CACHE_BYTES);
  }

  @Override
  public Region allocate(long bytes) {
    Arena arena = Arena.ofShared();
    return new Region(arena.allocate(bytes, Region.ALIGNMENT), arena::close);
  }

  @Override
  public Kernel compile(KernelSpec spec) {
    PortableEmitter emitter = new PortableEmitter(machine());
    spec.emit(emitter);
    return emitter.finish(vectorApi ? VectorLanes.create() : new Lanes());
  }
}
