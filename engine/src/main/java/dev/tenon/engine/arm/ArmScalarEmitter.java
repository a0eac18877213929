package dev.tenon.engine.arm;

import static dev.tenon.engine.arm.ArmAssembly.NUMBER;
import static dev.tenon.engine.arm.ArmAssembly.SP;

import dev.tenon.engine.emit.Emitter;
import dev.tenon.engine.emit.Kernel;
import dev.tenon.engine.emit.Machine;
import dev.tenon.engine.emit.Operand;
import dev.tenon.engine.emit.Operand.Constant;
import dev.tenon.engine.emit.Operand.Memory;
import dev.tenon.engine.emit.Operand.Register;
import dev.tenon.engine.emit.Operand.Slot;
import dev.tenon.engine.emit.Word;
import dev.tenon.engine.os.MachineCode;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.function.IntConsumer;

/**
 * The frame, words and loops of an AArch64 kernel. The pointers are x0 to x12, and the emitter has
 * x13 to x17. That leaves alone x18, which macOS reserves, and all that a caller expects to be
 * kept.
 */
abstract class ArmScalarEmitter extends Emitter {
  /** The two parameters. They last until the first pointer is taken. */
  private static final int ARGUMENTS = 0;

  private static final int SCRATCH = 1;

  private static final int POOL = 13;

  /** These hold words of the frame while they are being worked on. */
  private static final int TARGET = 14;

  private static final int SOURCE = 15;

  /** The caller expects the low halves of v8 to v15 to be kept. */
  private static final int FIRST_SAVED = 8;

  private static final int SAVED = 8;

  /** The frame has those halves, then the words, and then the slots. */
  private static final long WORDS_AT = (long) SAVED * Long.BYTES;

  private static final long SLOTS_AT = WORDS_AT + (long) WORDS * Long.BYTES;

  private static final int PLDL2KEEP = 2;

  final ArmAssembly code = new ArmAssembly();
  private final Map<Constant, Integer> pool = new LinkedHashMap<>();

  ArmScalarEmitter(Machine machine) {
    super(machine);
  }

  /** Puts the constants and the prologue before the code, now that their sizes are known. */
  final MachineCode finish() {
    ArmAssembly whole = new ArmAssembly();
    for (Constant constant : pool.keySet()) {
      for (int lane = 0; lane < lanes(); lane++) whole.add(constant.lane(lane));
    }
    int entry = whole.here();
    whole.add(Opcode.ADR, POOL, -entry);
    long frame = offsetOfSlot(mostSlots());
    whole.sum(SP, SP, -frame);
    transferSaved(whole, Transfer.STORE_D);
    whole.add(code);
    transferSaved(whole, Transfer.LOAD_D);
    whole.sum(SP, SP, frame);
    whole.add(Opcode.RET);
    return whole.encode(entry);
  }

  private static void transferSaved(ArmAssembly whole, Transfer transfer) {
    for (int i = 0; i < SAVED; i++)
      whole.transfer(transfer, FIRST_SAVED + i, SP, (long) Long.BYTES * i);
  }

  @Override
  protected final void loadArgument(Word to, int position) {
    long offset = (long) Kernel.ARGUMENT_BYTES * position;
    code.transfer(Transfer.LOAD_X, TARGET, ARGUMENTS, offset);
    code.transfer(Transfer.LOAD_X, SOURCE, ARGUMENTS, offset + Long.BYTES);
    code.add(Opcode.AND, SOURCE, SOURCE, SCRATCH);
    write(to, x -> code.add(Opcode.ADD, x, TARGET, SOURCE));
  }

  @Override
  protected final void countDown(Word left, Runnable body) {
    int top = code.here();
    body.run();
    update(left, x -> code.add(Opcode.SUBS_IMMEDIATE, x, x, 1));
    code.jumpBackIf(ArmAssembly.NOT_EQUAL, top);
  }

  @Override
  protected final void guard(Word word, int least, boolean repeats, Runnable body) {
    compare(word, least);
    code.onlyIf(
        ArmAssembly.AT_LEAST,
        () -> {
          int top = code.here();
          body.run();
          if (!repeats) return;
          compare(word, least);
          code.jumpBackIf(ArmAssembly.AT_LEAST, top);
        });
  }

  private void compare(Word word, int value) {
    int x = read(word, SOURCE);
    code.assign(NUMBER, value);
    code.add(Opcode.CMP, x, NUMBER);
  }

  @Override
  public final void assign(Word to, long value) {
    write(to, x -> code.assign(x, value));
  }

  @Override
  public final void assign(Word to, Word from) {
    write(to, x -> code.sum(x, read(from, x), 0));
  }

  @Override
  public final void add(Word to, long value) {
    if (value != 0) update(to, x -> code.sum(x, x, value));
  }

  @Override
  public final void add(Word to, Word word, long factor) {
    if (factor != 0) addMultiple(to, read(word, SOURCE), factor);
  }

  @Override
  public final void add(Word to, Word a, Word b, long factor) {
    code.add(Opcode.MUL, SOURCE, read(a, SOURCE), read(b, TARGET));
    addMultiple(to, SOURCE, factor);
  }

  @Override
  public final void add(Word to, Memory offset) {
    transfer(Transfer.LOAD_SIGNED_W, SOURCE, offset);
    addMultiple(to, SOURCE, 1);
  }

  private void addMultiple(Word to, int source, long factor) {
    update(
        to,
        x -> {
          if (factor == 1) {
            code.add(Opcode.ADD, x, x, source);
          } else {
            code.assign(NUMBER, factor);
            code.add(Opcode.MADD, x, source, NUMBER, x);
          }
        });
  }

  @Override
  public final void prefetch(Memory address) {
    transfer(Transfer.PREFETCH, PLDL2KEEP, address);
  }

  final void transfer(Transfer transfer, int register, Operand place) {
    switch (place) {
      case Memory(Word base, Word index, long offset) -> {
        if (index == null) code.transfer(transfer, register, general(base), offset);
        else code.transfer(transfer, register, general(base), general(index), offset);
      }
      case Slot(int id) -> code.transfer(transfer, register, SP, offsetOfSlot(id));
      case Constant constant -> {
        long number = pool.computeIfAbsent(constant, _ -> pool.size());
        code.transfer(transfer, register, POOL, number * machine().vectorBytes());
      }
      case Register _ -> throw new IllegalArgumentException("a register has no address");
    }
  }

  private long offsetOfSlot(int id) {
    return SLOTS_AT + (long) machine().vectorBytes() * id;
  }

  /** The register that holds the word, which is the spare one for a word of the frame. */
  private int read(Word word, int spare) {
    if (word.inRegister()) return general(word);
    code.transfer(Transfer.LOAD_X, spare, SP, home(word));
    return spare;
  }

  /** Has the word's value computed into a register, and keeps the flags that this leaves. */
  private void write(Word word, IntConsumer compute) {
    compute.accept(word.inRegister() ? general(word) : TARGET);
    if (!word.inRegister()) code.transfer(Transfer.STORE_X, TARGET, SP, home(word));
  }

  private void update(Word word, IntConsumer change) {
    write(word, x -> change.accept(read(word, x)));
  }

  private static int general(Word word) {
    if (!word.inRegister() || word.id() >= POOL)
      throw new IllegalArgumentException(word + " is not a pointer");
    return word.id();
  }

  private static long home(Word word) {
    return WORDS_AT + (long) Long.BYTES * word.id();
  }
}
