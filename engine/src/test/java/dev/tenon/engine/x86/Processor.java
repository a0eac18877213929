package dev.tenon.engine.x86;

import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;
import static org.assertj.core.api.Assertions.assertThat;

import com.github.icedland.iced.x86.EncodingKind;
import com.github.icedland.iced.x86.Instruction;
import com.github.icedland.iced.x86.MemorySize;
import com.github.icedland.iced.x86.Mnemonic;
import com.github.icedland.iced.x86.OpKind;
import com.github.icedland.iced.x86.Register;
import dev.tenon.engine.emit.Machine;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;

/** Interprets the integer instructions that Tenon emits, and checks the calling convention. */
final class Processor {
  private static final List<Integer> SAVED =
      List.of(
          Register.RBX,
          Register.RBP,
          Register.RSP,
          Register.R12,
          Register.R13,
          Register.R14,
          Register.R15);
  private static final long STACK_TOP = 1 << 14;

  private final GuardedMemory memory;
  private final Machine machine;
  private final MemorySegment stack = MemorySegment.ofArray(new long[(int) STACK_TOP / 8]);
  private final long[] general = new long[16];

  /** The last result, from which the conditions of jumps follow. */
  private long flags;

  Processor(GuardedMemory memory, Machine machine) {
    this.memory = memory;
    this.machine = machine;
  }

  void run(Instruction[] byOffset, long entry, long arguments, long scratch) {
    Arrays.setAll(general, i -> 0x5eed_0000_0000L * (i + 1));
    set(Register.RSP, STACK_TOP - 8);
    set(Register.RDI, arguments);
    set(Register.RSI, scratch);
    List<Long> saved = SAVED.stream().map(this::get).toList();
    VectorUnit vectors = new VectorUnit(this, machine);
    Tiles tiles = new Tiles(this, machine);
    for (Instruction i = byOffset[0]; i.getMnemonic() != Mnemonic.RET; ) {
      boolean jump =
          switch (i.getMnemonic()) {
            case Mnemonic.JNE -> flags != 0;
            case Mnemonic.JL -> flags < 0;
            case Mnemonic.JGE -> flags >= 0;
            default -> false;
          };
      if (i.getEncoding() == EncodingKind.LEGACY) execute(i);
      else if (Tiles.takes(i)) tiles.execute(i);
      else vectors.execute(i);
      i = byOffset[(int) ((jump ? i.getNearBranch64() : i.getNextIP()) - entry)];
    }
    assertThat(SAVED.stream().map(this::get).toList()).isEqualTo(saved);
  }

  private void execute(Instruction i) {
    switch (i.getMnemonic()) {
      case Mnemonic.JNE, Mnemonic.JL, Mnemonic.JGE, Mnemonic.PREFETCHT1 -> {}
      case Mnemonic.CMP -> flags = Long.compare(read(i, 0), read(i, 1));
      case Mnemonic.PUSH -> {
        set(Register.RSP, get(Register.RSP) - 8);
        stack.set(JAVA_LONG_UNALIGNED, get(Register.RSP), read(i, 0));
      }
      case Mnemonic.POP -> {
        write(i, stack.get(JAVA_LONG_UNALIGNED, get(Register.RSP)));
        set(Register.RSP, get(Register.RSP) + 8);
      }
      case Mnemonic.LEA -> write(i, get(i.getMemoryBase()) + i.getMemoryDisplacement64());
      case Mnemonic.MOV -> write(i, read(i, 1));
      case Mnemonic.MOVSXD -> write(i, operand(i, false).get(JAVA_INT_UNALIGNED, 0));
      case Mnemonic.ADD -> compute(i, read(i, 0) + read(i, 1));
      case Mnemonic.SUB -> compute(i, read(i, 0) - read(i, 1));
      case Mnemonic.AND -> compute(i, read(i, 0) & read(i, 1));
      case Mnemonic.IMUL -> compute(i, read(i, 0) * read(i, 1));
      default -> throw new AssertionError("unknown instruction " + i);
    }
  }

  private void compute(Instruction i, long result) {
    flags = result;
    write(i, result);
  }

  private long read(Instruction i, int operand) {
    return switch (i.getOpKind(operand)) {
      case OpKind.REGISTER -> get(i.getOpRegister(operand));
      case OpKind.MEMORY -> operand(i, false).get(JAVA_LONG_UNALIGNED, 0);
      default -> i.getImmediate(operand);
    };
  }

  private void write(Instruction i, long value) {
    if (i.getOp0Kind() == OpKind.REGISTER) set(i.getOp0Register(), value);
    else operand(i, true).set(JAVA_LONG_UNALIGNED, 0, value);
  }

  /** The memory that the instruction names. */
  MemorySegment operand(Instruction i, boolean store) {
    long address = i.getMemoryDisplacement64();
    if (i.getMemoryBase() != Register.RIP) address += get(i.getMemoryBase());
    if (i.getMemoryIndex() != Register.NONE)
      address += get(i.getMemoryIndex()) * i.getMemoryIndexScale();
    return access(i, address, MemorySize.getSize(i.getMemorySize()), store);
  }

  /** One row of the tile that the instruction names. */
  MemorySegment row(Instruction i, int row, int bytes, boolean store) {
    return access(
        i,
        i.getMemoryDisplacement64() + get(i.getMemoryBase()) + row * get(i.getMemoryIndex()),
        bytes,
        store);
  }

  private MemorySegment access(Instruction i, long address, int bytes, boolean store) {
    if (i.getMemoryBase() != Register.RSP && address >= STACK_TOP)
      return memory.access(address, bytes, store);
    if (address < get(Register.RSP) || address + bytes > get(Register.RBP))
      throw new AssertionError(i + " leaves the frame");
    return stack.asSlice(address, bytes);
  }

  private long get(int register) {
    return general[register - Register.RAX];
  }

  private void set(int register, long value) {
    general[register - Register.RAX] = value;
  }
}
