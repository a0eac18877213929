package dev.tenon.engine.arm;

import static dev.tenon.engine.arm.ArmAssembly.SP;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.engine.emit.Machine;
import dev.tenon.engine.x86.GuardedMemory;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/**
 * Interprets the scalar instructions, loads and stores that Tenon emits for AArch64, and checks the
 * calling convention. It recognizes opcodes by the table that {@link EncodingTest} checks.
 */
final class Core {
  interface Instruction extends Consumer<Core> {}

  private static final int STACK_TOP = 1 << 15;
  private static final int RETURNED = -1;
  private static final List<Opcode> OPCODES = List.of(Opcode.values());

  private final GuardedMemory memory;
  private final long entry;
  private final byte[] stack = new byte[STACK_TOP];
  private final long[] x = new long[32];
  private final NeonUnit neon;

  /** The last comparison, from which the conditions of branches follow. */
  private long flags;

  /** The position of the instruction after the one that runs. */
  private int next;

  Core(GuardedMemory memory, Machine machine, long entry) {
    this.memory = memory;
    this.entry = entry;
    neon = new NeonUnit(machine);
  }

  void run(Instruction[] code, long arguments, long scratch) {
    Arrays.fill(stack, (byte) -1);
    Arrays.setAll(x, i -> 0x5eed_0000_0000L * (i + 1));
    x[0] = arguments;
    x[1] = scratch;
    x[SP] = STACK_TOP;
    long[] before = saved();
    while (next != RETURNED) code[next++].accept(this);
    assertThat(saved()).as("the registers that a caller keeps").isEqualTo(before);
  }

  private long[] saved() {
    return LongStream.concat(
            Arrays.stream(x, 18, 32),
            IntStream.range(8, 16).mapToLong(v -> neon.register(v).getLong(0)))
        .toArray();
  }

  static Instruction decode(int word) {
    if ((word & 0x3a00_0000) == 0x3800_0000) return transfer(word);
    Opcode opcode = OPCODES.stream().filter(each -> each.matches(word)).findFirst().orElseThrow();
    int d = Field.D.decode(word);
    int n = Field.N.decode(word);
    int m = Field.M.decode(word);
    long small = Field.IMM12.decode(word);
    int shift = 16 * Field.QUARTER.decode(word);
    long quarter = (long) Field.IMM16.decode(word) << shift;
    int near = Field.NEAR.decode(word) - 1;
    return switch (opcode) {
      case ADD_IMMEDIATE -> c -> c.x[d] = c.x[n] + small;
      case ADD_HIGH -> c -> c.x[d] = c.x[n] + (small << 12);
      case SUB_IMMEDIATE -> c -> c.x[d] = c.x[n] - small;
      case SUB_HIGH -> c -> c.x[d] = c.x[n] - (small << 12);
      case SUBS_IMMEDIATE -> c -> c.flags = c.x[d] = c.x[n] - small;
      case ADD -> c -> c.x[d] = c.orZero(n) + c.orZero(m);
      case AND -> c -> c.x[d] = c.orZero(n) & c.orZero(m);
      case CMP -> c -> c.flags = Long.compare(c.orZero(n), c.orZero(m));
      case MUL, MADD -> c -> c.x[d] = c.orZero(n) * c.orZero(m) + c.orZero(Field.A.decode(word));
      case MOVZ -> c -> c.x[d] = quarter;
      case MOVN -> c -> c.x[d] = ~quarter;
      case MOVK -> c -> c.x[d] = (c.x[d] & ~(0xffffL << shift)) | quarter;
      case ADR -> c -> c.x[d] = c.entry + 4L * (c.next + near);
      case B -> c -> c.next += Field.FAR.decode(word) - 1;
      case B_IF -> c -> c.next += c.holds(Field.CONDITION.decode(word)) ? near : 0;
      case RET -> c -> c.next = RETURNED;
      default -> {
        Consumer<NeonUnit> vector = NeonUnit.decode(opcode, word);
        yield c -> vector.accept(c.neon);
      }
    };
  }

  /** Where an instruction does not take the stack pointer, its number reads as zero. */
  private long orZero(int register) {
    return register == SP ? 0 : x[register];
  }

  private boolean holds(int condition) {
    return switch (condition) {
      case 0 -> flags == 0;
      case 1 -> flags != 0;
      case 10 -> flags >= 0;
      case 11 -> flags < 0;
      default -> throw new AssertionError("unknown condition " + condition);
    };
  }

  /** The class "load/store register" of Arm's manual, with its fields size, V and opc. */
  private static Instruction transfer(int word) {
    boolean vector = (word & (1 << 26)) != 0;
    int opc = (word >> 22) & 3;
    int bytes = vector && opc >= 2 ? 16 : 1 << (word >>> 30);
    boolean store = vector ? opc % 2 == 0 : opc == 0;
    if (!vector && opc == 2 && bytes == 8) return _ -> {}; // A prefetch may name any address.
    boolean scaled = (word & (1 << 24)) != 0;
    boolean indexed = !scaled && (word & (1 << 21)) != 0;
    long offset =
        scaled ? (long) bytes * Field.IMM12.decode(word) : Field.UNSCALED_OFFSET.decode(word);
    int t = Field.D.decode(word);
    int base = Field.N.decode(word);
    return c -> {
      ByteBuffer place =
          c.access(c.x[base] + (indexed ? c.orZero(Field.M.decode(word)) : offset), bytes, store);
      if (vector && store) place.put(0, c.neon.register(t), 0, bytes);
      else if (vector) c.neon.register(t).putLong(0, 0).putLong(8, 0).put(0, place, 0, bytes);
      else if (store) place.putLong(0, c.x[t]);
      else c.x[t] = bytes == 8 ? place.getLong(0) : place.getInt(0);
    };
  }

  private ByteBuffer access(long address, int bytes, boolean store) {
    if (address < x[SP] || x[SP] % 16 != 0) throw new AssertionError("the stack is misused");
    MemorySegment place =
        address < STACK_TOP
            ? MemorySegment.ofArray(stack).asSlice(address, bytes)
            : memory.access(address, bytes, store);
    return place.asByteBuffer().order(ValueLayout.JAVA_INT.order());
  }
}
