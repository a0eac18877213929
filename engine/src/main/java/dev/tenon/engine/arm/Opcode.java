package dev.tenon.engine.arm;

import static dev.tenon.engine.arm.Field.A;
import static dev.tenon.engine.arm.Field.CONDITION;
import static dev.tenon.engine.arm.Field.D;
import static dev.tenon.engine.arm.Field.FAR;
import static dev.tenon.engine.arm.Field.FIRST_BYTE;
import static dev.tenon.engine.arm.Field.HALF;
import static dev.tenon.engine.arm.Field.IMM12;
import static dev.tenon.engine.arm.Field.IMM16;
import static dev.tenon.engine.arm.Field.LANE_HIGH;
import static dev.tenon.engine.arm.Field.LANE_LOW;
import static dev.tenon.engine.arm.Field.LEFT_SHIFT;
import static dev.tenon.engine.arm.Field.M;
import static dev.tenon.engine.arm.Field.N;
import static dev.tenon.engine.arm.Field.NEAR;
import static dev.tenon.engine.arm.Field.QUARTER;
import static dev.tenon.engine.arm.Field.RIGHT_SHIFT;

import java.util.List;

/**
 * The A64 instructions that Tenon emits, other than a {@link Transfer}. Scalar ones work on 64
 * bits. Where the name alone is ambiguous, a vector one ends with the arrangement of its result.
 */
enum Opcode {
  ADD_IMMEDIATE(0x9100_0000, D, N, IMM12),
  /** Adds 4096 times the number. */
  ADD_HIGH(0x9140_0000, D, N, IMM12),
  SUB_IMMEDIATE(0xd100_0000, D, N, IMM12),
  SUB_HIGH(0xd140_0000, D, N, IMM12),
  SUBS_IMMEDIATE(0xf100_0000, D, N, IMM12),
  ADD(0x8b00_0000, D, N, M),
  AND(0x8a00_0000, D, N, M),
  CMP(0xeb00_001f, N, M),
  MUL(0x9b00_7c00, D, N, M),
  MADD(0x9b00_0000, D, N, M, A),
  MOVZ(0xd280_0000, D, IMM16, QUARTER),
  MOVN(0x9280_0000, D, IMM16, QUARTER),
  MOVK(0xf280_0000, D, IMM16, QUARTER),
  ADR(0x1000_0000, D, NEAR),
  B(0x1400_0000, FAR),
  B_IF(0x5400_0000, CONDITION, NEAR),
  RET(0xd65f_03c0),
  MRS_CACHE_TYPE(0xd53b_0020, D),
  DC_CVAU(0xd50b_7b20, D),
  IC_IVAU(0xd50b_7520, D),
  DSB_ISH(0xd503_3b9f),
  ISB(0xd503_3fdf),
  FADD(0x4e20_d400, D, N, M),
  FSUB(0x4ea0_d400, D, N, M),
  FMUL(0x6e20_dc00, D, N, M),
  FDIV(0x6e20_fc00, D, N, M),
  FMIN(0x4ea0_f400, D, N, M),
  FMAX(0x4e20_f400, D, N, M),
  FMLA(0x4e20_cc00, D, N, M),
  /** Multiplies by the first lane of the last operand. */
  FMLA_BY_LANE(0x4f80_1000, D, N, M),
  FCMGT(0x6ea0_e400, D, N, M),
  FCMEQ(0x4e20_e400, D, N, M),
  FSQRT(0x6ea1_f800, D, N),
  FRINTN(0x4e21_8800, D, N),
  FRINTM(0x4e21_9800, D, N),
  FRINTP(0x4ea1_8800, D, N),
  SCVTF(0x4e21_d800, D, N),
  FCVTNS(0x4e21_a800, D, N),
  FCVTL(0x0e21_7800, D, N),
  AND_16B(0x4e20_1c00, D, N, M),
  BIC(0x4e60_1c00, D, N, M),
  ORR(0x4ea0_1c00, D, N, M),
  EOR(0x6e20_1c00, D, N, M),
  BSL(0x6e60_1c00, D, N, M),
  BIT(0x6ea0_1c00, D, N, M),
  BIF(0x6ee0_1c00, D, N, M),
  ADD_4S(0x4ea0_8400, D, N, M),
  ADDP_4S(0x4ea0_bc00, D, N, M),
  SMULL(0x0e60_c000, D, N, M),
  SMULL2(0x4e60_c000, D, N, M),
  SDOT_BY_LANE(0x4f80_e000, D, N, M, LANE_HIGH, LANE_LOW),
  SMMLA(0x4e80_a400, D, N, M),
  ZIP_4S(0x4e80_3800, D, N, M, HALF),
  ZIP_2D(0x4ec0_3800, D, N, M, HALF),
  SHL_4S(0x4f20_5400, D, N, LEFT_SHIFT),
  USHR_4S(0x6f20_0400, D, N, RIGHT_SHIFT),
  USHR_16B_BY_4(0x6f0c_0400, D, N),
  SXTL_8H(0x0f08_a400, D, N),
  UXTL_8H(0x2f08_a400, D, N),
  SXTL_4S(0x0f10_a400, D, N),
  XTN_4H(0x0e61_2800, D, N),
  XTN_8B(0x0e21_2800, D, N),
  DUP(0x4e04_0400, D, N),
  REV64(0x4ea0_0800, D, N),
  EXT(0x6e00_0000, D, N, M, FIRST_BYTE),
  MOVI_ZERO(0x6f00_e400, D);

  private final int bits;

  @SuppressWarnings("ImmutableEnumChecker")
  private final List<Field> fields;

  Opcode(int bits, Field... fields) {
    this.bits = bits;
    this.fields = List.of(fields);
  }

  boolean matches(int word) {
    for (Field field : fields) word &= ~field.mask();
    return word == bits;
  }

  /** The operands are in the order of the assembly language. */
  int encode(long... operands) {
    if (operands.length != fields.size())
      throw new IllegalArgumentException(this + " takes " + fields);
    int word = bits;
    for (int i = 0; i < operands.length; i++) word |= fields.get(i).encode(operands[i]);
    return word;
  }
}
