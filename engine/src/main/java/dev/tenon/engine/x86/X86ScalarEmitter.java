package dev.tenon.engine.x86;

import static com.github.icedland.iced.x86.Code.ADD_R64_RM64;
import static com.github.icedland.iced.x86.Code.ADD_RM64_IMM32;
import static com.github.icedland.iced.x86.Code.ADD_RM64_R64;
import static com.github.icedland.iced.x86.Code.AND_R64_RM64;
import static com.github.icedland.iced.x86.Code.AND_RM64_IMM32;
import static com.github.icedland.iced.x86.Code.CMP_RM64_IMM32;
import static com.github.icedland.iced.x86.Code.IMUL_R64_RM64;
import static com.github.icedland.iced.x86.Code.JGE_REL32_64;
import static com.github.icedland.iced.x86.Code.JL_REL32_64;
import static com.github.icedland.iced.x86.Code.JNE_REL32_64;
import static com.github.icedland.iced.x86.Code.LEA_R64_M;
import static com.github.icedland.iced.x86.Code.MOVSXD_R64_RM32;
import static com.github.icedland.iced.x86.Code.MOV_R64_IMM64;
import static com.github.icedland.iced.x86.Code.MOV_R64_RM64;
import static com.github.icedland.iced.x86.Code.MOV_RM64_IMM32;
import static com.github.icedland.iced.x86.Code.MOV_RM64_R64;
import static com.github.icedland.iced.x86.Code.POP_R64;
import static com.github.icedland.iced.x86.Code.PREFETCHT1_M8;
import static com.github.icedland.iced.x86.Code.PUSH_R64;
import static com.github.icedland.iced.x86.Code.RETNQ;
import static com.github.icedland.iced.x86.Code.SUB_RM64_IMM32;
import static com.github.icedland.iced.x86.Code.SUB_RM64_IMM8;
import static com.github.icedland.iced.x86.Code.VEX_VZEROUPPER;
import static com.github.icedland.iced.x86.ICRegisters.r10;
import static com.github.icedland.iced.x86.ICRegisters.r11;
import static com.github.icedland.iced.x86.ICRegisters.r12;
import static com.github.icedland.iced.x86.ICRegisters.r13;
import static com.github.icedland.iced.x86.ICRegisters.r14;
import static com.github.icedland.iced.x86.ICRegisters.r15;
import static com.github.icedland.iced.x86.ICRegisters.r8;
import static com.github.icedland.iced.x86.ICRegisters.r9;
import static com.github.icedland.iced.x86.ICRegisters.rax;
import static com.github.icedland.iced.x86.ICRegisters.rbp;
import static com.github.icedland.iced.x86.ICRegisters.rbx;
import static com.github.icedland.iced.x86.ICRegisters.rcx;
import static com.github.icedland.iced.x86.ICRegisters.rdi;
import static com.github.icedland.iced.x86.ICRegisters.rdx;
import static com.github.icedland.iced.x86.ICRegisters.rsi;
import static com.github.icedland.iced.x86.ICRegisters.rsp;

import com.github.icedland.iced.x86.ICRegister;
import com.github.icedland.iced.x86.Instruction;
import com.github.icedland.iced.x86.MemoryOperand;
import dev.tenon.core.diagnostic.Limit;
import dev.tenon.engine.emit.Emitter;
import dev.tenon.engine.emit.Kernel;
import dev.tenon.engine.emit.Machine;
import dev.tenon.engine.emit.Operand;
import dev.tenon.engine.emit.Operand.Constant;
import dev.tenon.engine.emit.Operand.Memory;
import dev.tenon.engine.emit.Operand.Register;
import dev.tenon.engine.emit.Operand.Slot;
import dev.tenon.engine.emit.Region;
import dev.tenon.engine.emit.TileUnit;
import dev.tenon.engine.emit.Word;
import dev.tenon.engine.os.MachineCode;
import dev.tenon.engine.os.OperatingSystem;
import java.util.List;

/** The frame, words and loops of an x86 kernel. It keeps rax for itself. */
abstract class X86ScalarEmitter extends Emitter {
  private static final List<ICRegister> GENERAL =
      List.of(rcx, rdx, rbx, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15);
  private static final List<ICRegister> SAVED = List.of(rbx, r12, r13, r14, r15, rbp);

  final X86Assembly code = new X86Assembly();
  private final Instruction reserve = Instruction.create(SUB_RM64_IMM32, rsp, 0);
  private boolean usesTiles;

  X86ScalarEmitter(Machine machine) {
    super(machine);
    SAVED.forEach(register -> code.add(Instruction.create(PUSH_R64, register)));
    code.add(Instruction.create(MOV_R64_RM64, rbp, rsp));
    code.add(reserve);
    code.add(Instruction.create(AND_RM64_IMM32, rsp, -Region.ALIGNMENT));
  }

  @Override
  public final TileUnit tiles() {
    usesTiles = true;
    return new Amx(this);
  }

  @Override
  public final void reserve(Word to, int vectors) {
    code.add(Instruction.create(LEA_R64_M, rax, address(slot())));
    write(MOV_RM64_R64, to, rax);
    for (int more = 1; more < vectors; more++) slot();
  }

  final MachineCode finish(OperatingSystem caller) {
    if (usesTiles) new Amx(this).release();
    reserve.setImmediate32to64(offsetOfSlot(mostSlots()));
    code.add(Instruction.create(VEX_VZEROUPPER));
    code.add(Instruction.create(MOV_R64_RM64, rsp, rbp));
    SAVED.reversed().forEach(register -> code.add(Instruction.create(POP_R64, register)));
    code.add(Instruction.create(RETNQ));
    long pushed = (SAVED.size() + 1L) * Long.BYTES;
    return code.encode(caller, pushed + Region.ALIGNMENT + offsetOfSlot(mostSlots()));
  }

  @Override
  protected final void loadArgument(Word to, int position) {
    long offset = (long) Kernel.ARGUMENT_BYTES * position;
    code.add(Instruction.create(MOV_R64_RM64, rax, at(rdi, ICRegister.NONE, offset + 8)));
    code.add(Instruction.create(AND_R64_RM64, rax, rsi));
    code.add(Instruction.create(ADD_R64_RM64, rax, at(rdi, ICRegister.NONE, offset)));
    write(MOV_RM64_R64, to, rax);
  }

  @Override
  protected final void countDown(Word left, Runnable body) {
    int top = code.here();
    body.run();
    write(SUB_RM64_IMM8, left, 1);
    code.jumpBack(JNE_REL32_64, top);
  }

  @Override
  protected final void guard(Word word, int least, boolean repeats, Runnable body) {
    write(CMP_RM64_IMM32, word, least);
    code.jumpOver(
        JL_REL32_64,
        () -> {
          int top = code.here();
          body.run();
          if (!repeats) return;
          write(CMP_RM64_IMM32, word, least);
          code.jumpBack(JGE_REL32_64, top);
        });
  }

  @Override
  public final void assign(Word to, long value) {
    if (value == (int) value) write(MOV_RM64_IMM32, to, (int) value);
    else write(MOV_RM64_R64, to, wide(value));
  }

  @Override
  public final void assign(Word to, Word from) {
    if (to.inRegister()) {
      read(MOV_R64_RM64, GENERAL.get(to.id()), from);
    } else {
      read(MOV_R64_RM64, rax, from);
      write(MOV_RM64_R64, to, rax);
    }
  }

  @Override
  public final void add(Word to, long value) {
    if (value != (int) value) write(ADD_RM64_R64, to, wide(value));
    else if (value != 0) write(ADD_RM64_IMM32, to, (int) value);
  }

  @Override
  public final void add(Word to, Word word, long factor) {
    if (factor == 0) return;
    if (factor == 1 && to.inRegister()) {
      read(ADD_R64_RM64, general(to), word);
      return;
    }
    assignRax(factor);
    read(IMUL_R64_RM64, rax, word);
    write(ADD_RM64_R64, to, rax);
  }

  @Override
  public final void add(Word to, Word a, Word b, long factor) {
    assignRax(factor);
    read(IMUL_R64_RM64, rax, a);
    read(IMUL_R64_RM64, rax, b);
    write(ADD_RM64_R64, to, rax);
  }

  @Override
  public final void add(Word to, Memory offset) {
    code.add(Instruction.create(MOVSXD_R64_RM32, rax, address(offset)));
    write(ADD_RM64_R64, to, rax);
  }

  @Override
  public final void prefetch(Memory address) {
    code.add(Instruction.create(PREFETCHT1_M8, address(address)));
  }

  final MemoryOperand address(Operand operand) {
    return switch (operand) {
      case Memory(Word base, Word index, long offset) ->
          at(general(base), index == null ? ICRegister.NONE : general(index), offset);
      case Slot(int id) -> at(rsp, ICRegister.NONE, offsetOfSlot(id));
      case Constant(List<Integer> bits) -> code.constant(bits);
      case Register _ -> throw new IllegalArgumentException("a register has no address");
    };
  }

  private long offsetOfSlot(int id) {
    return 8L * WORDS + (long) machine().vectorBytes() * id;
  }

  private void assignRax(long value) {
    code.add(
        value == (int) value
            ? Instruction.create(MOV_RM64_IMM32, rax, (int) value)
            : Instruction.create(MOV_R64_IMM64, rax, value));
  }

  private ICRegister wide(long value) {
    assignRax(value);
    return rax;
  }

  private void read(int op, ICRegister to, Word from) {
    code.add(
        from.inRegister()
            ? Instruction.create(op, to, general(from))
            : Instruction.create(op, to, home(from)));
  }

  private void write(int op, Word to, ICRegister from) {
    code.add(
        to.inRegister()
            ? Instruction.create(op, general(to), from)
            : Instruction.create(op, home(to), from));
  }

  private void write(int op, Word to, int value) {
    code.add(
        to.inRegister()
            ? Instruction.create(op, general(to), value)
            : Instruction.create(op, home(to), value));
  }

  private static ICRegister general(Word word) {
    if (!word.inRegister()) throw new IllegalArgumentException(word + " is not a pointer");
    return GENERAL.get(word.id());
  }

  private static MemoryOperand home(Word word) {
    return at(rsp, ICRegister.NONE, 8L * word.id());
  }

  private static MemoryOperand at(ICRegister base, ICRegister index, long offset) {
    return new MemoryOperand(base, index, 1, Limit.narrow(offset), 1, false, ICRegister.NONE);
  }
}
