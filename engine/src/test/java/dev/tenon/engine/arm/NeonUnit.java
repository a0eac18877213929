package dev.tenon.engine.arm;

import dev.tenon.engine.emit.Machine;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.function.Consumer;
import java.util.function.DoubleBinaryOperator;

/**
 * Interprets the vector instructions that Tenon emits for AArch64, as Arm's manual defines them.
 */
final class NeonUnit {
  private static final int BYTES = 16;

  private final Machine machine;
  private final ByteBuffer[] registers = new ByteBuffer[32];
  private ByteBuffer result = garbage(0);

  /** One element of a result, from the old destination and the two sources. */
  private interface Lane {
    int compute(ByteBuffer d, ByteBuffer n, ByteBuffer m, int i);
  }

  private record Form(int elementBytes, Lane lane) {}

  NeonUnit(Machine machine) {
    this.machine = machine;
    Arrays.setAll(registers, NeonUnit::garbage);
  }

  /** These are NaNs, so a register that is read before it is written spoils the result. */
  private static ByteBuffer garbage(int register) {
    return ByteBuffer.allocate(BYTES)
        .order(ByteOrder.LITTLE_ENDIAN)
        .putLong(0, ~register)
        .putLong(8, -1);
  }

  ByteBuffer register(int number) {
    return registers[number];
  }

  static Consumer<NeonUnit> decode(Opcode opcode, int word) {
    Form form = form(opcode, word);
    return unit -> {
      if (opcode == Opcode.SDOT_BY_LANE
          ? unit.machine.dot() == Machine.Dot.NONE
          : opcode == Opcode.SMMLA && !unit.machine.matrices())
        throw new AssertionError("this core has no " + opcode);
      unit.execute(form, Field.D.decode(word), Field.N.decode(word), Field.M.decode(word));
    };
  }

  private void execute(Form form, int d, int n, int m) {
    ByteBuffer old = registers[d];
    for (int i = 0; i < BYTES / form.elementBytes; i++) {
      int value = form.lane.compute(old, registers[n], registers[m], i);
      switch (form.elementBytes) {
        case 1 -> result.put(i, (byte) value);
        case 2 -> result.putShort(2 * i, (short) value);
        default -> result.putInt(4 * i, value);
      }
    }
    registers[d] = result;
    result = old;
  }

  private static Form form(Opcode opcode, int word) {
    return switch (opcode) {
      case FADD -> floats((a, b) -> a + b);
      case FSUB -> floats((a, b) -> a - b);
      case FMUL -> floats((a, b) -> a * b);
      case FDIV -> floats((a, b) -> a / b);
      case FMIN -> floats(Math::min);
      case FMAX -> floats(Math::max);
      case FSQRT -> floats((a, _) -> Math.sqrt(a));
      case FRINTN -> floats((a, _) -> Math.rint(a));
      case FRINTM -> floats((a, _) -> Math.floor(a));
      case FRINTP -> floats((a, _) -> Math.ceil(a));
      case FMLA -> words((d, n, m, i) -> bits(Math.fma(f(n, i), f(m, i), f(d, i))));
      case FMLA_BY_LANE -> words((d, n, m, i) -> bits(Math.fma(f(n, i), f(m, 0), f(d, i))));
      case FCMGT -> words((_, n, m, i) -> f(n, i) > f(m, i) ? -1 : 0);
      case FCMEQ -> words((_, n, m, i) -> f(n, i) == f(m, i) ? -1 : 0);
      case SCVTF -> words((_, n, _, i) -> bits((float) s(n, i)));
      case FCVTNS -> words((_, n, _, i) -> (int) Math.rint(f(n, i)));
      case FCVTL -> words((_, n, _, i) -> bits(Float.float16ToFloat(h(n, i))));
      case AND_16B -> words((_, n, m, i) -> s(n, i) & s(m, i));
      case BIC -> words((_, n, m, i) -> s(n, i) & ~s(m, i));
      case ORR -> words((_, n, m, i) -> s(n, i) | s(m, i));
      case EOR -> words((_, n, m, i) -> s(n, i) ^ s(m, i));
      case BSL -> words((d, n, m, i) -> select(s(d, i), s(n, i), s(m, i)));
      case BIT -> words((d, n, m, i) -> select(s(m, i), s(n, i), s(d, i)));
      case BIF -> words((d, n, m, i) -> select(s(m, i), s(d, i), s(n, i)));
      case ADD_4S -> words((_, n, m, i) -> s(n, i) + s(m, i));
      case ADDP_4S ->
          words((_, n, m, i) -> s(i < 2 ? n : m, i % 2 * 2) + s(i < 2 ? n : m, i % 2 * 2 + 1));
      case SMULL -> words((_, n, m, i) -> h(n, i) * h(m, i));
      case SMULL2 -> words((_, n, m, i) -> h(n, 4 + i) * h(m, 4 + i));
      case SDOT_BY_LANE ->
          words(
              (d, n, m, i) ->
                  s(d, i)
                      + dot(
                          n, i, m, 2 * Field.LANE_HIGH.decode(word) + Field.LANE_LOW.decode(word)));
      case SMMLA ->
          words(
              (d, n, m, i) ->
                  s(d, i) + dot(n, i & 2, m, i % 2 * 2) + dot(n, i | 1, m, i % 2 * 2 + 1));
      case ZIP_4S ->
          words((_, n, m, i) -> s(i % 2 == 0 ? n : m, 2 * Field.HALF.decode(word) + i / 2));
      case ZIP_2D -> words((_, n, m, i) -> s(i < 2 ? n : m, 2 * Field.HALF.decode(word) + i % 2));
      case SHL_4S -> words((_, n, _, i) -> s(n, i) << Field.LEFT_SHIFT.decode(word));
      case USHR_4S -> words((_, n, _, i) -> s(n, i) >>> -Field.RIGHT_SHIFT.decode(word));
      case SXTL_4S -> words((_, n, _, i) -> h(n, i));
      case DUP -> words((_, n, _, _) -> s(n, 0));
      case REV64 -> words((_, n, _, i) -> s(n, i ^ 1));
      case MOVI_ZERO -> words((_, _, _, _) -> 0);
      case SXTL_8H -> halves((_, n, _, i) -> n.get(i));
      case UXTL_8H -> halves((_, n, _, i) -> n.get(i) & 0xff);
      case XTN_4H -> halves((_, n, _, i) -> i < 4 ? s(n, i) : 0);
      case XTN_8B -> new Form(1, (_, n, _, i) -> i < 8 ? h(n, i) : 0);
      case USHR_16B_BY_4 -> new Form(1, (_, n, _, i) -> (n.get(i) & 0xff) >> 4);
      case EXT -> {
        int first = Field.FIRST_BYTE.decode(word);
        yield new Form(1, (_, n, m, i) -> (first + i < BYTES ? n : m).get((first + i) % BYTES));
      }
      default -> throw new AssertionError("unknown instruction " + opcode);
    };
  }

  /** A double has enough digits that rounding it again gives the float operation's result. */
  private static Form floats(DoubleBinaryOperator op) {
    return words((_, n, m, i) -> bits((float) op.applyAsDouble(f(n, i), f(m, i))));
  }

  private static Form words(Lane lane) {
    return new Form(4, lane);
  }

  private static Form halves(Lane lane) {
    return new Form(2, lane);
  }

  private static int select(int mask, int whereSet, int elsewhere) {
    return (mask & whereSet) | (~mask & elsewhere);
  }

  private static int dot(ByteBuffer a, int aLane, ByteBuffer b, int bLane) {
    int sum = 0;
    for (int i = 0; i < 4; i++) sum += a.get(4 * aLane + i) * b.get(4 * bLane + i);
    return sum;
  }

  private static float f(ByteBuffer vector, int lane) {
    return vector.getFloat(4 * lane);
  }

  private static int s(ByteBuffer vector, int lane) {
    return vector.getInt(4 * lane);
  }

  private static short h(ByteBuffer vector, int lane) {
    return vector.getShort(2 * lane);
  }

  private static int bits(float value) {
    return Float.floatToRawIntBits(value);
  }
}
