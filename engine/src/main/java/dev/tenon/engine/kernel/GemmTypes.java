package dev.tenon.engine.kernel;

import dev.tenon.engine.emit.Element;
import dev.tenon.engine.emit.Emitter;
import dev.tenon.engine.emit.Lanewise;
import dev.tenon.engine.emit.Machine;
import dev.tenon.engine.emit.Operand.Constant;
import dev.tenon.engine.emit.Operand.Memory;
import dev.tenon.engine.emit.Operand.Register;
import java.util.List;

/** What a matrix product multiplies. Each step takes four bytes from a row of the left matrix. */
public enum GemmTypes {
  FLOATS(1),
  /** Signed 16-bit integers, with 32-bit sums. */
  HALVES(2),
  /**
   * Unsigned bytes on the left and signed ones on the right, with 32-bit sums. A machine without
   * {@link Machine.Dot#BYTES} needs those on the right to be between -64 and 64.
   */
  BYTES(4),
  /**
   * The same without {@link Machine.Dot#BYTES}, where two steps are added in 16 bits before they
   * are widened, which saves a quarter of the multiplications. After its steps a panel has a list
   * as long as one step, and then further steps that are not paired. The list has their number, and
   * then the offset of each in a row of the left matrix.
   */
  SMALL_BYTES(4),
  /** Signed bytes on both sides, with 32-bit sums, for {@link Machine.Dot#SIGNED_BYTES}. */
  SIGNED_BYTES(4);

  private static final Constant ONE_IN_EACH_HALF = new Constant(List.of(0x0001_0001));

  private final int perStep;

  GemmTypes(int perStep) {
    this.perStep = perStep;
  }

  /** How many products one step adds to each sum. */
  public int perStep() {
    return perStep;
  }

  /** Whether {@link PairedSteps} are faster than single ones. */
  boolean prefersPairs(Machine machine) {
    return this == SIGNED_BYTES && machine.matrices();
  }

  /** Whether {@link #multiply} overwrites its spare register. */
  boolean needsSpare(Machine machine) {
    return this == HALVES
        || this == SMALL_BYTES
        || (this == BYTES && machine.dot() != Machine.Dot.BYTES);
  }

  /** Loads one step of a row of the left matrix, for {@link #multiply}. */
  void loadLeft(Emitter e, Register to, Memory from) {
    if (this == FLOATS || this == SIGNED_BYTES) e.loadFactor(to, from);
    else e.broadcast(to, from, Element.F32);
  }

  /** Adds the products of two steps, whose operands are in two neighbouring registers each. */
  static void multiplyPair(
      Emitter e, Register sum, Register left, Register right, Register spares) {
    Register second = new Register(spares.id() + 1);
    e.apply(Lanewise.DOT_BYTE_PAIRS, spares, left, right);
    e.apply(
        Lanewise.DOT_BYTE_PAIRS, second, new Register(left.id() + 1), new Register(right.id() + 1));
    e.apply(Lanewise.ADD_HALVES, spares, spares, second);
    e.apply(Lanewise.DOT_HALVES, spares, spares, ONE_IN_EACH_HALF);
    e.apply(Lanewise.INT_ADD, sum, sum, spares);
  }

  /** How many steps have their operands in registers at one time. */
  int stepsAtOnce() {
    return this == SMALL_BYTES ? 2 : 1;
  }

  /** Adds the products of one step to each lane of a sum. */
  void multiply(Emitter e, Register sum, Register left, Register right, Register spare) {
    if (this == FLOATS) {
      e.addMultiple(sum, left, right);
    } else if (this == SIGNED_BYTES) {
      e.dotSignedBytes(sum, left, 0, right);
    } else if (this == HALVES) {
      e.apply(Lanewise.DOT_HALVES, spare, left, right);
      e.apply(Lanewise.INT_ADD, sum, sum, spare);
    } else if (needsSpare(e.machine())) {
      e.apply(Lanewise.DOT_BYTE_PAIRS, spare, left, right);
      e.apply(Lanewise.DOT_HALVES, spare, spare, ONE_IN_EACH_HALF);
      e.apply(Lanewise.INT_ADD, sum, sum, spare);
    } else {
      e.dotBytes(sum, left, right);
    }
  }
}
