package dev.tenon.engine.arm;

import dev.tenon.engine.emit.Backend;
import dev.tenon.engine.emit.Kernel;
import dev.tenon.engine.emit.KernelSpec;
import dev.tenon.engine.emit.Machine;
import dev.tenon.engine.emit.Region;
import dev.tenon.engine.os.MachineCode;
import dev.tenon.engine.x86.GuardedMemory;
import java.lang.foreign.ValueLayout;
import java.util.Arrays;

/** An AArch64 back end whose machine code is interpreted, so that it runs on any processor. */
public record SimulatedArm(Machine machine, GuardedMemory memory) implements Backend {
  @Override
  public Kernel compile(KernelSpec spec) {
    MachineCode image = new Arm(machine).assemble(spec);
    Region loaded = memory.allocate(image.bytes().byteSize());
    loaded.memory().copyFrom(image.bytes());
    int[] words = image.bytes().asSlice(image.entry()).toArray(ValueLayout.JAVA_INT);
    Core.Instruction[] code =
        Arrays.stream(words).mapToObj(Core::decode).toArray(Core.Instruction[]::new);
    long entry = loaded.memory().address() + image.entry();
    return new Kernel() {
      @Override
      public void run(long arguments, long scratch) {
        new Core(memory, machine, entry).run(code, arguments, scratch);
      }

      @Override
      public void close() {
        loaded.close();
      }
    };
  }

  @Override
  public Region allocate(long bytes) {
    return memory.allocate(bytes);
  }
}
