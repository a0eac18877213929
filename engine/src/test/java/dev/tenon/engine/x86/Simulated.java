package dev.tenon.engine.x86;

import com.github.icedland.iced.x86.Instruction;
import com.github.icedland.iced.x86.dec.ByteArrayCodeReader;
import com.github.icedland.iced.x86.dec.Decoder;
import dev.tenon.engine.emit.Backend;
import dev.tenon.engine.emit.Kernel;
import dev.tenon.engine.emit.KernelSpec;
import dev.tenon.engine.emit.Machine;
import dev.tenon.engine.emit.Region;
import dev.tenon.engine.os.MachineCode;
import dev.tenon.engine.os.OperatingSystem;
import java.lang.foreign.ValueLayout;
import java.util.List;

/** An x86 back end whose machine code is interpreted, so that it runs on any processor. */
public record Simulated(Machine machine, GuardedMemory memory) implements Backend {
  /** A small cache makes small tests cut their work into blocks. */
  public static final long CACHE = 32 << 10;

  public static final List<Machine> MACHINES =
      List.of(
          X86.amx(CACHE),
          X86.avx512(true, true, CACHE),
          X86.avx512(true, false, CACHE),
          X86.avx512(false, false, CACHE),
          X86.avx2(true, CACHE),
          X86.avx2(false, CACHE));

  @Override
  public Kernel compile(KernelSpec spec) {
    MachineCode image = new X86(machine).assemble(spec, OperatingSystem.LINUX);
    Region loaded = memory.allocate(image.bytes().byteSize());
    loaded.memory().copyFrom(image.bytes());
    byte[] code = image.bytes().asSlice(image.entry()).toArray(ValueLayout.JAVA_BYTE);
    long entry = loaded.memory().address() + image.entry();
    Decoder decoder = new Decoder(64, new ByteArrayCodeReader(code), entry);
    Instruction[] byOffset = new Instruction[code.length];
    while (decoder.getIP() < entry + code.length)
      byOffset[(int) (decoder.getIP() - entry)] = decoder.decode();
    return new Kernel() {
      @Override
      public void run(long arguments, long scratch) {
        new Processor(memory, machine).run(byOffset, entry, arguments, scratch);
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
