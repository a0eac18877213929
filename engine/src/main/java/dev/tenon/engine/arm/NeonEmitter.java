package dev.tenon.engine.arm;

import dev.tenon.engine.emit.Element;
import dev.tenon.engine.emit.Lanewise;
import dev.tenon.engine.emit.Machine;
import dev.tenon.engine.emit.Operand;
import dev.tenon.engine.emit.Operand.Constant;
import dev.tenon.engine.emit.Operand.Memory;
import dev.tenon.engine.emit.Operand.Register;
import dev.tenon.engine.emit.Operand.Slot;
import java.util.List;

/** The vector instructions of NEON. Of the 32 registers, it keeps the last three for itself. */
final class NeonEmitter extends ArmScalarEmitter {
  static final int REGISTERS = 29;

  private static final int FIRST = 29;
  private static final int SECOND = 30;

  /** No arithmetic takes an operand from memory, so such a one is loaded here first. */
  private static final int LOADED = 31;

  private static final Constant ZERO = Constant.of(0);
  private static final int EXPONENT_SHIFT = 23;

  NeonEmitter(Machine machine) {
    super(machine);
  }

  @Override
  public void move(Register to, Operand from) {
    put(vector(to), from);
  }

  private void put(int to, Operand from) {
    if (from instanceof Register other) copy(to, vector(other));
    else if (from.equals(ZERO)) code.add(Opcode.MOVI_ZERO, to);
    else transfer(Transfer.LOAD_Q, to, from);
  }

  private void copy(int to, int from) {
    if (to != from) code.add(Opcode.ORR, to, from, from);
  }

  private int fetch(Operand operand) {
    if (operand instanceof Register register) return vector(register);
    put(LOADED, operand);
    return LOADED;
  }

  @Override
  public void spill(Slot to, Register from) {
    transfer(Transfer.STORE_Q, vector(from), to);
  }

  @Override
  public void load(Register to, Memory from, Element element) {
    int v = vector(to);
    Transfer transfer =
        switch (element) {
          case F32 -> Transfer.LOAD_Q;
          case F16, BF16, I16, BYTE_PAIR -> Transfer.LOAD_D;
          case I8, U8 -> Transfer.LOAD_S;
        };
    transfer(transfer, v, from);
    List<Opcode> widening =
        switch (element) {
          case F32 -> List.of();
          case F16 -> List.of(Opcode.FCVTL);
          case BF16 -> List.of(Opcode.SXTL_4S);
          case I16 -> List.of(Opcode.SXTL_4S, Opcode.SCVTF);
          case I8 -> List.of(Opcode.SXTL_8H, Opcode.SXTL_4S, Opcode.SCVTF);
          case U8 -> List.of(Opcode.UXTL_8H, Opcode.SXTL_4S, Opcode.SCVTF);
          case BYTE_PAIR -> List.of(Opcode.SXTL_8H);
        };
    for (Opcode step : widening) code.add(step, v, v);
    if (element == Element.BF16) code.add(Opcode.SHL_4S, v, v, Short.SIZE);
  }

  @Override
  public void broadcast(Register to, Memory from, Element element) {
    if (element == Element.F32) loadFactor(to, from);
    else load(to, from, element);
    code.add(Opcode.DUP, vector(to), vector(to));
  }

  @Override
  public void loadFactor(Register to, Memory from) {
    transfer(Transfer.LOAD_S, vector(to), from);
  }

  /** There are no masked stores, so a part goes out in halving pieces. */
  @Override
  public void store(Memory to, Register from, Element element, int lanes) {
    int v = vector(from);
    if (element != Element.F32) {
      if (!element.isInteger()) throw new IllegalArgumentException(element + " cannot be stored");
      code.add(Opcode.FCVTNS, v, v);
      code.add(Opcode.XTN_4H, v, v);
      if (element.bytes() == 1) code.add(Opcode.XTN_8B, v, v);
    }
    int left = lanes * element.bytes();
    for (long offset = 0; left > 0; ) {
      int piece = Integer.highestOneBit(left);
      transfer(Transfer.storing(piece), v, to.plus(offset));
      offset += piece;
      left -= piece;
      if (left > 0) code.add(Opcode.EXT, v, v, v, piece);
    }
  }

  @Override
  public void apply(Lanewise op, Register to, Register a, Operand b) {
    int d = vector(to);
    int n = vector(a);
    switch (op) {
      case ADD -> code.add(Opcode.FADD, d, n, fetch(b));
      case SUB -> code.add(Opcode.FSUB, d, n, fetch(b));
      case MUL -> code.add(Opcode.FMUL, d, n, fetch(b));
      case DIV -> code.add(Opcode.FDIV, d, n, fetch(b));
      case MIN, MAX -> pick(op == Lanewise.MAX, d, n, fetch(b));
      case CLAMP_ABOVE -> code.add(Opcode.FMIN, d, n, fetch(b));
      case CLAMP_BELOW -> code.add(Opcode.FMAX, d, n, fetch(b));
      case LESS -> code.add(Opcode.FCMGT, d, fetch(b), n);
      case EQUAL -> code.add(Opcode.FCMEQ, d, n, fetch(b));
      case AND -> code.add(Opcode.AND_16B, d, n, fetch(b));
      case AND_NOT -> code.add(Opcode.BIC, d, fetch(b), n);
      case OR -> code.add(Opcode.ORR, d, n, fetch(b));
      case XOR -> code.add(Opcode.EOR, d, n, fetch(b));
      case INT_ADD -> code.add(Opcode.ADD_4S, d, n, fetch(b));
      case DROP_NIBBLE -> code.add(Opcode.USHR_4S, d, n, -4);
      case DOT_HALVES -> dotHalves(d, n, fetch(b));
      case SQRT -> code.add(Opcode.FSQRT, d, n);
      case ROUND -> code.add(Opcode.FRINTN, d, n);
      case FLOOR -> code.add(Opcode.FRINTM, d, n);
      case CEIL -> code.add(Opcode.FRINTP, d, n);
      case INT_TO_FLOAT -> code.add(Opcode.SCVTF, d, n);
      case FLOAT_TO_INT -> code.add(Opcode.FCVTNS, d, n);
      case TO_EXPONENT -> code.add(Opcode.SHL_4S, d, n, EXPONENT_SHIFT);
      case FROM_EXPONENT -> code.add(Opcode.USHR_4S, d, n, -EXPONENT_SHIFT);
      default -> throw lacks(op);
    }
  }

  /** NEON's own minimum and maximum would keep a NaN on either side. */
  private void pick(boolean greater, int to, int a, int b) {
    int mask = to == a || to == b ? FIRST : to;
    code.add(Opcode.FCMGT, mask, greater ? a : b, greater ? b : a);
    if (to == a) code.add(Opcode.BIF, to, b, mask);
    else if (to == b) code.add(Opcode.BIT, to, a, mask);
    else code.add(Opcode.BSL, to, a, b);
  }

  private void dotHalves(int to, int a, int b) {
    code.add(Opcode.SMULL, FIRST, a, b);
    code.add(Opcode.SMULL2, SECOND, a, b);
    code.add(Opcode.ADDP_4S, to, FIRST, SECOND);
  }

  @Override
  public void addProduct(Register sum, Register a, Operand b) {
    code.add(Opcode.FMLA, vector(sum), vector(a), fetch(b));
  }

  @Override
  public void addMultiple(Register sum, Register factor, Register b) {
    code.add(Opcode.FMLA_BY_LANE, vector(sum), vector(b), vector(factor));
  }

  @Override
  public void scaleAndAdd(Register x, Register a, Operand b) {
    put(LOADED, b);
    code.add(Opcode.FMLA, LOADED, vector(x), vector(a));
    copy(vector(x), LOADED);
  }

  @Override
  public void dotSignedBytes(Register sum, Register factors, int lane, Register b) {
    // An instruction that the processor lacks would end the whole process.
    if (machine().dot() != Machine.Dot.SIGNED_BYTES) throw lacks("dot product");
    code.add(Opcode.SDOT_BY_LANE, vector(sum), vector(b), vector(factors), lane / 2, lane % 2);
  }

  @Override
  public void addMatrixProduct(Register sum, Register a, Register b) {
    if (!machine().matrices()) throw lacks("product of matrices");
    code.add(Opcode.SMMLA, vector(sum), vector(a), vector(b));
  }

  @Override
  public void interleave(Register to, Register a, Operand b, int lanes, int half) {
    code.add(lanes == 1 ? Opcode.ZIP_4S : Opcode.ZIP_2D, vector(to), vector(a), fetch(b), half);
  }

  @Override
  public void highNibbles(Register to, Register from) {
    code.add(Opcode.USHR_16B_BY_4, vector(to), vector(from));
  }

  @Override
  public void swapLanes(Register to, Register from, int distance) {
    switch (distance) {
      case 1 -> code.add(Opcode.REV64, vector(to), vector(from));
      case 2 -> code.add(Opcode.EXT, vector(to), vector(from), vector(from), 2 * Float.BYTES);
      default -> throw new IllegalArgumentException("no lanes are " + distance + " apart");
    }
  }

  private static int vector(Register register) {
    if (register.id() >= REGISTERS) throw new IllegalArgumentException(register + " is reserved");
    return register.id();
  }
}
