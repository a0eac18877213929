package dev.tenon.engine.x86;

import static com.github.icedland.iced.x86.Code.EVEX_VADDPS_ZMM_K1Z_ZMM_ZMMM512B32_ER;
import static com.github.icedland.iced.x86.Code.EVEX_VANDNPS_ZMM_K1Z_ZMM_ZMMM512B32;
import static com.github.icedland.iced.x86.Code.EVEX_VANDPS_ZMM_K1Z_ZMM_ZMMM512B32;
import static com.github.icedland.iced.x86.Code.EVEX_VBROADCASTSS_ZMM_K1Z_XMMM32;
import static com.github.icedland.iced.x86.Code.EVEX_VCMPPS_KR_K1_ZMM_ZMMM512B32_IMM8_SAE;
import static com.github.icedland.iced.x86.Code.EVEX_VCVTDQ2PS_ZMM_K1Z_ZMMM512B32_ER;
import static com.github.icedland.iced.x86.Code.EVEX_VCVTPH2PS_ZMM_K1Z_YMMM256_SAE;
import static com.github.icedland.iced.x86.Code.EVEX_VCVTPS2DQ_ZMM_K1Z_ZMMM512B32_ER;
import static com.github.icedland.iced.x86.Code.EVEX_VDIVPS_ZMM_K1Z_ZMM_ZMMM512B32_ER;
import static com.github.icedland.iced.x86.Code.EVEX_VFMADD213PS_ZMM_K1Z_ZMM_ZMMM512B32_ER;
import static com.github.icedland.iced.x86.Code.EVEX_VFMADD231PS_ZMM_K1Z_ZMM_ZMMM512B32_ER;
import static com.github.icedland.iced.x86.Code.EVEX_VMAXPS_ZMM_K1Z_ZMM_ZMMM512B32_SAE;
import static com.github.icedland.iced.x86.Code.EVEX_VMINPS_ZMM_K1Z_ZMM_ZMMM512B32_SAE;
import static com.github.icedland.iced.x86.Code.EVEX_VMOVLPS_M64_XMM;
import static com.github.icedland.iced.x86.Code.EVEX_VMOVSS_M32_K1_XMM;
import static com.github.icedland.iced.x86.Code.EVEX_VMOVUPS_XMMM128_K1Z_XMM;
import static com.github.icedland.iced.x86.Code.EVEX_VMOVUPS_YMMM256_K1Z_YMM;
import static com.github.icedland.iced.x86.Code.EVEX_VMOVUPS_ZMMM512_K1Z_ZMM;
import static com.github.icedland.iced.x86.Code.EVEX_VMOVUPS_ZMM_K1Z_ZMMM512;
import static com.github.icedland.iced.x86.Code.EVEX_VMULPS_ZMM_K1Z_ZMM_ZMMM512B32_ER;
import static com.github.icedland.iced.x86.Code.EVEX_VORPS_ZMM_K1Z_ZMM_ZMMM512B32;
import static com.github.icedland.iced.x86.Code.EVEX_VPADDD_ZMM_K1Z_ZMM_ZMMM512B32;
import static com.github.icedland.iced.x86.Code.EVEX_VPADDW_ZMM_K1Z_ZMM_ZMMM512;
import static com.github.icedland.iced.x86.Code.EVEX_VPDPBUSD_ZMM_K1Z_ZMM_ZMMM512B32;
import static com.github.icedland.iced.x86.Code.EVEX_VPERMI2B_ZMM_K1Z_ZMM_ZMMM512;
import static com.github.icedland.iced.x86.Code.EVEX_VPERMILPS_ZMM_K1Z_ZMMM512B32_IMM8;
import static com.github.icedland.iced.x86.Code.EVEX_VPEXTRB_R32M8_XMM_IMM8;
import static com.github.icedland.iced.x86.Code.EVEX_VPEXTRW_R32M16_XMM_IMM8;
import static com.github.icedland.iced.x86.Code.EVEX_VPMADDUBSW_ZMM_K1Z_ZMM_ZMMM512;
import static com.github.icedland.iced.x86.Code.EVEX_VPMADDWD_ZMM_K1Z_ZMM_ZMMM512;
import static com.github.icedland.iced.x86.Code.EVEX_VPMOVB2M_KR_ZMM;
import static com.github.icedland.iced.x86.Code.EVEX_VPMOVDB_XMMM128_K1Z_ZMM;
import static com.github.icedland.iced.x86.Code.EVEX_VPMOVDW_YMMM256_K1Z_ZMM;
import static com.github.icedland.iced.x86.Code.EVEX_VPMOVM2D_ZMM_KR;
import static com.github.icedland.iced.x86.Code.EVEX_VPMOVSXBD_ZMM_K1Z_XMMM128;
import static com.github.icedland.iced.x86.Code.EVEX_VPMOVSXBW_ZMM_K1Z_YMMM256;
import static com.github.icedland.iced.x86.Code.EVEX_VPMOVSXWD_ZMM_K1Z_YMMM256;
import static com.github.icedland.iced.x86.Code.EVEX_VPMOVZXBD_ZMM_K1Z_XMMM128;
import static com.github.icedland.iced.x86.Code.EVEX_VPSLLD_ZMM_K1Z_ZMMM512B32_IMM8;
import static com.github.icedland.iced.x86.Code.EVEX_VPSRLDQ_ZMM_ZMMM512_IMM8;
import static com.github.icedland.iced.x86.Code.EVEX_VPSRLD_ZMM_K1Z_ZMMM512B32_IMM8;
import static com.github.icedland.iced.x86.Code.EVEX_VRNDSCALEPS_ZMM_K1Z_ZMMM512B32_IMM8_SAE;
import static com.github.icedland.iced.x86.Code.EVEX_VSHUFF32X4_ZMM_K1Z_ZMM_ZMMM512B32_IMM8;
import static com.github.icedland.iced.x86.Code.EVEX_VSQRTPS_ZMM_K1Z_ZMMM512B32_ER;
import static com.github.icedland.iced.x86.Code.EVEX_VSUBPS_ZMM_K1Z_ZMM_ZMMM512B32_ER;
import static com.github.icedland.iced.x86.Code.EVEX_VXORPS_ZMM_K1Z_ZMM_ZMMM512B32;
import static com.github.icedland.iced.x86.Code.VEX_KNOTQ_KR_KR;
import static com.github.icedland.iced.x86.Code.VEX_VADDPS_YMM_YMM_YMMM256;
import static com.github.icedland.iced.x86.Code.VEX_VANDNPS_YMM_YMM_YMMM256;
import static com.github.icedland.iced.x86.Code.VEX_VANDPS_YMM_YMM_YMMM256;
import static com.github.icedland.iced.x86.Code.VEX_VBROADCASTSS_YMM_M32;
import static com.github.icedland.iced.x86.Code.VEX_VBROADCASTSS_YMM_XMM;
import static com.github.icedland.iced.x86.Code.VEX_VCMPPS_YMM_YMM_YMMM256_IMM8;
import static com.github.icedland.iced.x86.Code.VEX_VCVTDQ2PS_YMM_YMMM256;
import static com.github.icedland.iced.x86.Code.VEX_VCVTPH2PS_YMM_XMMM128;
import static com.github.icedland.iced.x86.Code.VEX_VCVTPS2DQ_YMM_YMMM256;
import static com.github.icedland.iced.x86.Code.VEX_VDIVPS_YMM_YMM_YMMM256;
import static com.github.icedland.iced.x86.Code.VEX_VFMADD213PS_YMM_YMM_YMMM256;
import static com.github.icedland.iced.x86.Code.VEX_VFMADD231PS_YMM_YMM_YMMM256;
import static com.github.icedland.iced.x86.Code.VEX_VMAXPS_YMM_YMM_YMMM256;
import static com.github.icedland.iced.x86.Code.VEX_VMINPS_YMM_YMM_YMMM256;
import static com.github.icedland.iced.x86.Code.VEX_VMOVLPS_M64_XMM;
import static com.github.icedland.iced.x86.Code.VEX_VMOVSS_M32_XMM;
import static com.github.icedland.iced.x86.Code.VEX_VMOVUPS_XMMM128_XMM;
import static com.github.icedland.iced.x86.Code.VEX_VMOVUPS_YMMM256_YMM;
import static com.github.icedland.iced.x86.Code.VEX_VMOVUPS_YMM_YMMM256;
import static com.github.icedland.iced.x86.Code.VEX_VMULPS_YMM_YMM_YMMM256;
import static com.github.icedland.iced.x86.Code.VEX_VORPS_YMM_YMM_YMMM256;
import static com.github.icedland.iced.x86.Code.VEX_VPACKSSDW_YMM_YMM_YMMM256;
import static com.github.icedland.iced.x86.Code.VEX_VPACKSSWB_XMM_XMM_XMMM128;
import static com.github.icedland.iced.x86.Code.VEX_VPACKUSWB_XMM_XMM_XMMM128;
import static com.github.icedland.iced.x86.Code.VEX_VPADDD_YMM_YMM_YMMM256;
import static com.github.icedland.iced.x86.Code.VEX_VPADDW_YMM_YMM_YMMM256;
import static com.github.icedland.iced.x86.Code.VEX_VPDPBUSD_YMM_YMM_YMMM256;
import static com.github.icedland.iced.x86.Code.VEX_VPERMILPS_YMM_YMMM256_IMM8;
import static com.github.icedland.iced.x86.Code.VEX_VPERMQ_YMM_YMMM256_IMM8;
import static com.github.icedland.iced.x86.Code.VEX_VPEXTRB_R32M8_XMM_IMM8;
import static com.github.icedland.iced.x86.Code.VEX_VPEXTRW_R32M16_XMM_IMM8;
import static com.github.icedland.iced.x86.Code.VEX_VPMADDUBSW_YMM_YMM_YMMM256;
import static com.github.icedland.iced.x86.Code.VEX_VPMADDWD_YMM_YMM_YMMM256;
import static com.github.icedland.iced.x86.Code.VEX_VPMOVSXBD_YMM_XMMM64;
import static com.github.icedland.iced.x86.Code.VEX_VPMOVSXBW_YMM_XMMM128;
import static com.github.icedland.iced.x86.Code.VEX_VPMOVSXWD_YMM_XMMM128;
import static com.github.icedland.iced.x86.Code.VEX_VPMOVZXBD_YMM_XMMM64;
import static com.github.icedland.iced.x86.Code.VEX_VPSLLD_YMM_YMM_IMM8;
import static com.github.icedland.iced.x86.Code.VEX_VPSRLDQ_YMM_YMM_IMM8;
import static com.github.icedland.iced.x86.Code.VEX_VPSRLD_YMM_YMM_IMM8;
import static com.github.icedland.iced.x86.Code.VEX_VROUNDPS_YMM_YMMM256_IMM8;
import static com.github.icedland.iced.x86.Code.VEX_VSQRTPS_YMM_YMMM256;
import static com.github.icedland.iced.x86.Code.VEX_VSUBPS_YMM_YMM_YMMM256;
import static com.github.icedland.iced.x86.Code.VEX_VXORPS_YMM_YMM_YMMM256;
import static com.github.icedland.iced.x86.ICRegisters.k1;
import static com.github.icedland.iced.x86.ICRegisters.xmm0;
import static com.github.icedland.iced.x86.ICRegisters.ymm0;
import static com.github.icedland.iced.x86.ICRegisters.zmm0;

import com.github.icedland.iced.x86.ICRegister;
import com.github.icedland.iced.x86.Instruction;
import com.github.icedland.iced.x86.MemoryOperand;
import dev.tenon.engine.emit.Element;
import dev.tenon.engine.emit.Lanewise;
import dev.tenon.engine.emit.Machine;
import dev.tenon.engine.emit.Operand;
import dev.tenon.engine.emit.Operand.Constant;
import dev.tenon.engine.emit.Operand.Memory;
import dev.tenon.engine.emit.Operand.Register;
import dev.tenon.engine.emit.Operand.Slot;
import java.util.List;

/** The vector instructions of AVX2 and AVX-512. Each is named in both encodings, in that order. */
final class X86Emitter extends X86ScalarEmitter {
  private static final Constant ZERO = Constant.of(0);
  private static final int EXPONENT_SHIFT = 23;
  private static final int QUIETLY = 8;
  private static final int EQUAL_QUIETLY = 0;
  private static final int LESS_QUIETLY = 17;

  private final boolean wide;

  X86Emitter(Machine machine) {
    super(machine);
    wide = machine.lanes() == 16;
  }

  private int pick(int avx2, int avx512) {
    return wide ? avx512 : avx2;
  }

  @Override
  public void move(Register to, Operand from) {
    if (from.equals(ZERO)) apply(Lanewise.XOR, to, to, to);
    else if (!from.equals(to))
      emit(pick(VEX_VMOVUPS_YMM_YMMM256, EVEX_VMOVUPS_ZMM_K1Z_ZMMM512), to, from);
  }

  @Override
  public void spill(Slot to, Register from) {
    code.add(
        Instruction.create(
            pick(VEX_VMOVUPS_YMMM256_YMM, EVEX_VMOVUPS_ZMMM512_K1Z_ZMM),
            address(to),
            vector(from)));
  }

  @Override
  public void load(Register to, Memory from, Element element) {
    int op =
        switch (element) {
          case F32 -> pick(VEX_VMOVUPS_YMM_YMMM256, EVEX_VMOVUPS_ZMM_K1Z_ZMMM512);
          case F16 -> pick(VEX_VCVTPH2PS_YMM_XMMM128, EVEX_VCVTPH2PS_ZMM_K1Z_YMMM256_SAE);
          case I16, BF16 -> pick(VEX_VPMOVSXWD_YMM_XMMM128, EVEX_VPMOVSXWD_ZMM_K1Z_YMMM256);
          case I8 -> pick(VEX_VPMOVSXBD_YMM_XMMM64, EVEX_VPMOVSXBD_ZMM_K1Z_XMMM128);
          case U8 -> pick(VEX_VPMOVZXBD_YMM_XMMM64, EVEX_VPMOVZXBD_ZMM_K1Z_XMMM128);
          case BYTE_PAIR -> pick(VEX_VPMOVSXBW_YMM_XMMM128, EVEX_VPMOVSXBW_ZMM_K1Z_YMMM256);
        };
    emit(op, to, from);
    if (element.isInteger()) apply(Lanewise.INT_TO_FLOAT, to, to, to);
    if (element == Element.BF16)
      immediate(
          pick(VEX_VPSLLD_YMM_YMM_IMM8, EVEX_VPSLLD_ZMM_K1Z_ZMMM512B32_IMM8), to, to, Short.SIZE);
  }

  @Override
  public void broadcast(Register to, Memory from, Element element) {
    if (element == Element.F32) {
      emit(pick(VEX_VBROADCASTSS_YMM_M32, EVEX_VBROADCASTSS_ZMM_K1Z_XMMM32), to, from);
    } else {
      load(to, from, element);
      code.add(
          Instruction.create(
              pick(VEX_VBROADCASTSS_YMM_XMM, EVEX_VBROADCASTSS_ZMM_K1Z_XMMM32),
              vector(to),
              part(to, 16)));
    }
  }

  /** Masked stores are slow on some processors, so a part goes out in halving pieces. */
  @Override
  public void store(Memory to, Register from, Element element, int lanes) {
    if (element != Element.F32) narrow(from, element);
    int left = lanes * element.bytes();
    for (long offset = 0; left > 0; ) {
      int piece = Integer.highestOneBit(left);
      storePiece(address(to.plus(offset)), part(from, piece), piece);
      offset += piece;
      left -= piece;
      if (left > 0) dropBytes(from, piece);
    }
  }

  private void narrow(Register x, Element element) {
    if (!element.isInteger()) throw new IllegalArgumentException(element + " cannot be stored");
    apply(Lanewise.FLOAT_TO_INT, x, x, x);
    ICRegister low = part(x, lanes() * element.bytes());
    if (wide) {
      code.add(
          Instruction.create(
              element == Element.I16 ? EVEX_VPMOVDW_YMMM256_K1Z_ZMM : EVEX_VPMOVDB_XMMM128_K1Z_ZMM,
              low,
              vector(x)));
      return;
    }
    emit(VEX_VPACKSSDW_YMM_YMM_YMMM256, x, x, x);
    immediate(VEX_VPERMQ_YMM_YMMM256_IMM8, x, x, 0b1000);
    if (element == Element.I8)
      code.add(Instruction.create(VEX_VPACKSSWB_XMM_XMM_XMMM128, low, low, low));
    if (element == Element.U8)
      code.add(Instruction.create(VEX_VPACKUSWB_XMM_XMM_XMMM128, low, low, low));
  }

  private void storePiece(MemoryOperand to, ICRegister from, int bytes) {
    code.add(
        switch (bytes) {
          case 64 -> Instruction.create(EVEX_VMOVUPS_ZMMM512_K1Z_ZMM, to, from);
          case 32 ->
              Instruction.create(
                  pick(VEX_VMOVUPS_YMMM256_YMM, EVEX_VMOVUPS_YMMM256_K1Z_YMM), to, from);
          case 16 ->
              Instruction.create(
                  pick(VEX_VMOVUPS_XMMM128_XMM, EVEX_VMOVUPS_XMMM128_K1Z_XMM), to, from);
          case 8 -> Instruction.create(pick(VEX_VMOVLPS_M64_XMM, EVEX_VMOVLPS_M64_XMM), to, from);
          case 4 -> Instruction.create(pick(VEX_VMOVSS_M32_XMM, EVEX_VMOVSS_M32_K1_XMM), to, from);
          case 2 ->
              Instruction.create(
                  pick(VEX_VPEXTRW_R32M16_XMM_IMM8, EVEX_VPEXTRW_R32M16_XMM_IMM8), to, from, 0);
          default ->
              Instruction.create(
                  pick(VEX_VPEXTRB_R32M8_XMM_IMM8, EVEX_VPEXTRB_R32M8_XMM_IMM8), to, from, 0);
        });
  }

  private void dropBytes(Register x, int bytes) {
    if (bytes >= 16) swapLanes(x, x, bytes / 4);
    else immediate(pick(VEX_VPSRLDQ_YMM_YMM_IMM8, EVEX_VPSRLDQ_ZMM_ZMMM512_IMM8), x, x, bytes);
  }

  @Override
  public void apply(Lanewise op, Register to, Register a, Operand b) {
    int round = pick(VEX_VROUNDPS_YMM_YMMM256_IMM8, EVEX_VRNDSCALEPS_ZMM_K1Z_ZMMM512B32_IMM8_SAE);
    switch (op) {
      case ADD ->
          emit(pick(VEX_VADDPS_YMM_YMM_YMMM256, EVEX_VADDPS_ZMM_K1Z_ZMM_ZMMM512B32_ER), to, a, b);
      case SUB ->
          emit(pick(VEX_VSUBPS_YMM_YMM_YMMM256, EVEX_VSUBPS_ZMM_K1Z_ZMM_ZMMM512B32_ER), to, a, b);
      case MUL ->
          emit(pick(VEX_VMULPS_YMM_YMM_YMMM256, EVEX_VMULPS_ZMM_K1Z_ZMM_ZMMM512B32_ER), to, a, b);
      case DIV ->
          emit(pick(VEX_VDIVPS_YMM_YMM_YMMM256, EVEX_VDIVPS_ZMM_K1Z_ZMM_ZMMM512B32_ER), to, a, b);
      case MIN, CLAMP_ABOVE ->
          emit(pick(VEX_VMINPS_YMM_YMM_YMMM256, EVEX_VMINPS_ZMM_K1Z_ZMM_ZMMM512B32_SAE), to, a, b);
      case MAX, CLAMP_BELOW ->
          emit(pick(VEX_VMAXPS_YMM_YMM_YMMM256, EVEX_VMAXPS_ZMM_K1Z_ZMM_ZMMM512B32_SAE), to, a, b);
      case LESS -> compare(LESS_QUIETLY, to, a, b);
      case EQUAL -> compare(EQUAL_QUIETLY, to, a, b);
      case AND ->
          emit(pick(VEX_VANDPS_YMM_YMM_YMMM256, EVEX_VANDPS_ZMM_K1Z_ZMM_ZMMM512B32), to, a, b);
      case AND_NOT ->
          emit(pick(VEX_VANDNPS_YMM_YMM_YMMM256, EVEX_VANDNPS_ZMM_K1Z_ZMM_ZMMM512B32), to, a, b);
      case OR -> emit(pick(VEX_VORPS_YMM_YMM_YMMM256, EVEX_VORPS_ZMM_K1Z_ZMM_ZMMM512B32), to, a, b);
      case XOR ->
          emit(pick(VEX_VXORPS_YMM_YMM_YMMM256, EVEX_VXORPS_ZMM_K1Z_ZMM_ZMMM512B32), to, a, b);
      case ADD_HALVES ->
          emit(pick(VEX_VPADDW_YMM_YMM_YMMM256, EVEX_VPADDW_ZMM_K1Z_ZMM_ZMMM512), to, a, b);
      case DROP_NIBBLE ->
          immediate(pick(VEX_VPSRLD_YMM_YMM_IMM8, EVEX_VPSRLD_ZMM_K1Z_ZMMM512B32_IMM8), to, a, 4);
      case INT_ADD ->
          emit(pick(VEX_VPADDD_YMM_YMM_YMMM256, EVEX_VPADDD_ZMM_K1Z_ZMM_ZMMM512B32), to, a, b);
      case DOT_HALVES ->
          emit(pick(VEX_VPMADDWD_YMM_YMM_YMMM256, EVEX_VPMADDWD_ZMM_K1Z_ZMM_ZMMM512), to, a, b);
      case DOT_BYTE_PAIRS ->
          emit(pick(VEX_VPMADDUBSW_YMM_YMM_YMMM256, EVEX_VPMADDUBSW_ZMM_K1Z_ZMM_ZMMM512), to, a, b);
      case SQRT -> emit(pick(VEX_VSQRTPS_YMM_YMMM256, EVEX_VSQRTPS_ZMM_K1Z_ZMMM512B32_ER), to, a);
      case ROUND -> immediate(round, to, a, QUIETLY);
      case FLOOR -> immediate(round, to, a, QUIETLY | 1);
      case CEIL -> immediate(round, to, a, QUIETLY | 2);
      case INT_TO_FLOAT ->
          emit(pick(VEX_VCVTDQ2PS_YMM_YMMM256, EVEX_VCVTDQ2PS_ZMM_K1Z_ZMMM512B32_ER), to, a);
      case FLOAT_TO_INT ->
          emit(pick(VEX_VCVTPS2DQ_YMM_YMMM256, EVEX_VCVTPS2DQ_ZMM_K1Z_ZMMM512B32_ER), to, a);
      case TO_EXPONENT ->
          immediate(
              pick(VEX_VPSLLD_YMM_YMM_IMM8, EVEX_VPSLLD_ZMM_K1Z_ZMMM512B32_IMM8),
              to,
              a,
              EXPONENT_SHIFT);
      case FROM_EXPONENT ->
          immediate(
              pick(VEX_VPSRLD_YMM_YMM_IMM8, EVEX_VPSRLD_ZMM_K1Z_ZMMM512B32_IMM8),
              to,
              a,
              EXPONENT_SHIFT);
    }
  }

  private void compare(int predicate, Register to, Register a, Operand b) {
    int op = pick(VEX_VCMPPS_YMM_YMM_YMMM256_IMM8, EVEX_VCMPPS_KR_K1_ZMM_ZMMM512B32_IMM8_SAE);
    ICRegister mask = wide ? k1 : vector(to);
    code.add(
        b instanceof Register other
            ? Instruction.create(op, mask, vector(a), vector(other), predicate)
            : Instruction.create(op, mask, vector(a), address(b), predicate));
    if (wide) code.add(Instruction.create(EVEX_VPMOVM2D_ZMM_KR, vector(to), k1));
  }

  @Override
  public void addProduct(Register sum, Register a, Operand b) {
    emit(
        pick(VEX_VFMADD231PS_YMM_YMM_YMMM256, EVEX_VFMADD231PS_ZMM_K1Z_ZMM_ZMMM512B32_ER),
        sum,
        a,
        b);
  }

  @Override
  public void scaleAndAdd(Register x, Register a, Operand b) {
    emit(
        pick(VEX_VFMADD213PS_YMM_YMM_YMMM256, EVEX_VFMADD213PS_ZMM_K1Z_ZMM_ZMMM512B32_ER), x, a, b);
  }

  @Override
  public void dotBytes(Register sum, Register a, Register b) {
    emit(pick(VEX_VPDPBUSD_YMM_YMM_YMMM256, EVEX_VPDPBUSD_ZMM_K1Z_ZMM_ZMMM512B32), sum, a, b);
  }

  /**
   * A permutation reaches 128 bytes, so each half of the table replaces the indices that it covers.
   */
  @Override
  public void lookUp(Register x, List<Integer> table, Register spare) {
    code.add(Instruction.create(EVEX_VPMOVB2M_KR_ZMM, k1, vector(x)));
    for (int first : new int[] {128, 0}) {
      move(spare, Constant.ofBytes(table.subList(first, first + 64)));
      Instruction permute =
          Instruction.create(
              EVEX_VPERMI2B_ZMM_K1Z_ZMM_ZMMM512,
              vector(x),
              vector(spare),
              address(Constant.ofBytes(table.subList(first + 64, first + 128))));
      permute.setOpMask(k1.get());
      code.add(permute);
      if (first > 0) code.add(Instruction.create(VEX_KNOTQ_KR_KR, k1, k1));
    }
    apply(Lanewise.AND, x, x, new Constant(List.of(0xff)));
  }

  @Override
  public void swapLanes(Register to, Register from, int distance) {
    int order = distance == 1 || (wide && distance == 4) ? 0b10_11_00_01 : 0b01_00_11_10;
    if (distance < 4) {
      immediate(
          pick(VEX_VPERMILPS_YMM_YMMM256_IMM8, EVEX_VPERMILPS_ZMM_K1Z_ZMMM512B32_IMM8),
          to,
          from,
          order);
    } else if (wide) {
      code.add(
          Instruction.create(
              EVEX_VSHUFF32X4_ZMM_K1Z_ZMM_ZMMM512B32_IMM8,
              vector(to),
              vector(from),
              vector(from),
              order));
    } else {
      immediate(VEX_VPERMQ_YMM_YMMM256_IMM8, to, from, order);
    }
  }

  private void emit(int op, Register to, Operand from) {
    code.add(
        from instanceof Register other
            ? Instruction.create(op, vector(to), vector(other))
            : Instruction.create(op, vector(to), address(from)));
  }

  private void emit(int op, Register to, Register a, Operand b) {
    code.add(
        b instanceof Register other
            ? Instruction.create(op, vector(to), vector(a), vector(other))
            : Instruction.create(op, vector(to), vector(a), address(b)));
  }

  private void immediate(int op, Register to, Register from, int value) {
    code.add(Instruction.create(op, vector(to), vector(from), value));
  }

  private ICRegister vector(Register register) {
    return part(register, machine().vectorBytes());
  }

  /** The smallest name of the register that covers so many bytes. */
  private static ICRegister part(Register register, int bytes) {
    return new ICRegister((bytes > 32 ? zmm0 : bytes > 16 ? ymm0 : xmm0).get() + register.id());
  }
}
