package dev.tenon.engine.arm;

import dev.tenon.engine.os.MachineCode;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;

/** Collects instructions, and spells out the numbers and distances that do not fit in one. */
final class ArmAssembly {
  /** As a base, and beside an immediate in a sum, the last number means the stack pointer. */
  static final int SP = 31;

  /** Holds an address that is too far from its base. */
  static final int ADDRESS = 16;

  /** Holds a number that is too large for an immediate. */
  static final int NUMBER = 17;

  /** Conditions, as a branch encodes them. The last bit inverts one. */
  static final int NOT_EQUAL = 1;

  static final int AT_LEAST = 10;
  static final int LESS = 11;

  private static final int LOW_BITS = 0xfff;

  private int[] words = new int[256];
  private int size;

  void add(Opcode opcode, long... operands) {
    add(opcode.encode(operands));
  }

  void add(int word) {
    if (size == words.length) words = Arrays.copyOf(words, 2 * size);
    words[size++] = word;
  }

  void add(ArmAssembly other) {
    for (int i = 0; i < other.size; i++) add(other.words[i]);
  }

  /** The position of the next instruction. */
  int here() {
    return size;
  }

  void jumpBackIf(int condition, int position) {
    if (Field.NEAR.holds(position - here())) {
      add(Opcode.B_IF, condition, position - here());
    } else {
      add(Opcode.B_IF, condition ^ 1, 2);
      add(Opcode.B, position - here());
    }
  }

  /** The body's length is not known yet, so the jump over it is one that reaches any distance. */
  void onlyIf(int condition, Runnable body) {
    add(Opcode.B_IF, condition, 2);
    int jump = here();
    add(0);
    body.run();
    words[jump] = Opcode.B.encode(here() - jump);
  }

  void assign(int to, long value) {
    long filler = value < 0 ? 0xffff : 0;
    add(value < 0 ? Opcode.MOVN : Opcode.MOVZ, to, (value & 0xffff) ^ filler, 0);
    for (int quarter = 1; quarter < 4; quarter++) {
      long bits = (value >> (16 * quarter)) & 0xffff;
      if (bits != filler) add(Opcode.MOVK, to, bits, quarter);
    }
  }

  /** {@code to = from + value}. */
  void sum(int to, int from, long value) {
    long high = Math.abs(value) >>> 12;
    long low = Math.abs(value) & LOW_BITS;
    if (!Field.IMM12.holds(high)) {
      if (from == SP) throw new IllegalStateException("the kernel's frame is too large");
      assign(NUMBER, value);
      add(Opcode.ADD, to, from, NUMBER);
      return;
    }
    if (high != 0) add(value < 0 ? Opcode.SUB_HIGH : Opcode.ADD_HIGH, to, from, high);
    int rest = high != 0 ? to : from;
    if (low != 0 || rest != to)
      add(value < 0 ? Opcode.SUB_IMMEDIATE : Opcode.ADD_IMMEDIATE, to, rest, low);
  }

  void transfer(Transfer transfer, int register, int base, long offset) {
    if (transfer.reaches(offset)) {
      add(transfer.at(register, base, offset));
      return;
    }
    long near = transfer.reaches(offset & LOW_BITS) ? offset & LOW_BITS : 0;
    sum(ADDRESS, base, offset - near);
    add(transfer.at(register, ADDRESS, near));
  }

  void transfer(Transfer transfer, int register, int base, int index, long offset) {
    if (offset == 0) {
      add(transfer.indexed(register, base, index));
    } else {
      add(Opcode.ADD, ADDRESS, base, index);
      transfer(transfer, register, ADDRESS, offset);
    }
  }

  /** The code starts at a position, and what comes before that is data. */
  MachineCode encode(int entry) {
    return new MachineCode(
        MemorySegment.ofArray(Arrays.copyOf(words, size)), Integer.BYTES * entry);
  }
}
