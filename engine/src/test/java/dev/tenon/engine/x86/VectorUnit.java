package dev.tenon.engine.x86;

import com.github.icedland.iced.x86.EncodingKind;
import com.github.icedland.iced.x86.Instruction;
import com.github.icedland.iced.x86.Mnemonic;
import com.github.icedland.iced.x86.OpKind;
import com.github.icedland.iced.x86.Register;
import dev.tenon.engine.emit.Machine;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.Map;
import java.util.function.DoubleBinaryOperator;
import java.util.function.IntBinaryOperator;
import java.util.function.IntToDoubleFunction;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;

/** Interprets the vector instructions that Tenon emits, as the processor manuals define them. */
final class VectorUnit {
  private final Processor processor;
  private final Machine machine;
  private final ByteBuffer[] registers = new ByteBuffer[32];
  private long mask;

  VectorUnit(Processor processor, Machine machine) {
    this.processor = processor;
    this.machine = machine;
    Arrays.setAll(registers, _ -> lanes(16, _ -> 0x7fc0_dead));
  }

  void execute(Instruction i) {
    if (i.getMnemonic() == Mnemonic.VZEROUPPER) return;
    if (i.getEncoding() == EncodingKind.EVEX && machine.lanes() < 16)
      throw new AssertionError(i + " needs AVX-512");
    if (i.getMnemonic() == Mnemonic.VPDPBUSD && machine.dot() != Machine.Dot.BYTES)
      throw new AssertionError(i + " needs VNNI");
    if (i.getMnemonic() == Mnemonic.KNOTQ) {
      mask = ~mask;
      return;
    }
    if (i.getMnemonic() == Mnemonic.VPMOVB2M) {
      mask = IntStream.range(0, 64).mapToLong(at -> read(i, 1).get(at) < 0 ? 1L << at : 0).sum();
      return;
    }
    if (i.getMnemonic() == Mnemonic.VPERMI2B && !machine.looksUp())
      throw new AssertionError(i + " needs VBMI");
    boolean toMask = i.getOp0Kind() == OpKind.REGISTER && Register.isK(i.getOp0Register());
    int sized = i.getOp0Kind() == OpKind.MEMORY || toMask ? 1 : 0;
    int n = Register.getSize(i.getOpRegister(sized)) / 4;
    ByteBuffer result = compute(i, n);
    if (toMask) {
      mask = IntStream.range(0, n).map(lane -> (result.getInt(4 * lane) & 1) << lane).sum();
    } else if (i.getOp0Kind() == OpKind.MEMORY) {
      MemorySegment to = processor.operand(i, true);
      to.copyFrom(MemorySegment.ofBuffer(result).asSlice(0, to.byteSize()));
    } else {
      registers[Register.getNumber(i.getOp0Register())] = lanes(n, lane -> result.getInt(4 * lane));
    }
  }

  private ByteBuffer compute(Instruction i, int n) {
    if (i.getMnemonic() == Mnemonic.VPMOVM2D) return lanes(n, lane -> (int) -(mask >> lane & 1));
    ByteBuffer a = read(i, 1);
    ByteBuffer b = i.getOpCount() > 2 && i.getOpKind(2) != OpKind.IMMEDIATE8 ? read(i, 2) : a;
    int imm = i.getImmediate8() & 0xff;
    return switch (i.getMnemonic()) {
      case Mnemonic.VMOVUPS, Mnemonic.VMOVLPS, Mnemonic.VMOVSS -> a;
      case Mnemonic.VPEXTRW -> lanes(1, _ -> a.getShort(2 * imm));
      case Mnemonic.VPEXTRB -> lanes(1, _ -> a.get(imm));
      case Mnemonic.VBROADCASTSS -> lanes(n, _ -> a.getInt(0));
      case Mnemonic.VCVTPH2PS -> floats(n, lane -> Float.float16ToFloat(a.getShort(2 * lane)));
      case Mnemonic.VPMOVSXWD -> lanes(n, lane -> a.getShort(2 * lane));
      case Mnemonic.VPMOVSXBD -> lanes(n, a::get);
      case Mnemonic.VPMOVZXBD -> lanes(n, lane -> a.get(lane) & 0xff);
      case Mnemonic.VPMOVSXBW -> elements(2 * n, 2, a::get);
      case Mnemonic.VPMOVDW -> elements(2 * n, 2, at -> a.getInt(4 * at));
      case Mnemonic.VPMOVDB -> elements(4 * n, 1, at -> a.getInt(4 * at));
      case Mnemonic.VPACKSSDW ->
          elements(
              2 * n,
              2,
              at ->
                  Math.clamp((at % 8 < 4 ? a : b).getInt(at / 8 * 16 + at % 4 * 4), -32768, 32767));
      case Mnemonic.VPACKSSWB ->
          elements(
              4 * n,
              1,
              at ->
                  Math.clamp((at % 16 < 8 ? a : b).getShort(at / 16 * 16 + at % 8 * 2), -128, 127));
      case Mnemonic.VPACKUSWB ->
          elements(
              4 * n,
              1,
              at -> Math.clamp((at % 16 < 8 ? a : b).getShort(at / 16 * 16 + at % 8 * 2), 0, 255));
      case Mnemonic.VPSRLDQ -> elements(4 * n, 1, at -> at % 16 + imm < 16 ? a.get(at + imm) : 0);
      case Mnemonic.VPERMQ -> lanes(n, lane -> a.getInt(8 * field(imm, lane / 2) + 4 * (lane % 2)));
      case Mnemonic.VPERMI2B ->
          elements(
              4 * n,
              1,
              at -> {
                int index = read(i, 0).get(at);
                return (mask >> at & 1) == 0 ? index : ((index & 64) == 0 ? a : b).get(index & 63);
              });
      case Mnemonic.VPERMILPS ->
          lanes(n, lane -> a.getInt(lane / 4 * 16 + 4 * field(imm, lane % 4)));
      case Mnemonic.VSHUFF32X4 ->
          lanes(n, lane -> (lane < 8 ? a : b).getInt(16 * field(imm, lane / 4) + 4 * (lane % 4)));
      case Mnemonic.VCVTDQ2PS -> floats(n, lane -> (float) a.getInt(4 * lane));
      case Mnemonic.VCVTPS2DQ ->
          lanes(
              n,
              lane ->
                  Math.abs(a.getFloat(4 * lane)) < 0x1p31
                      ? (int) Math.rint(a.getFloat(4 * lane))
                      : Integer.MIN_VALUE);
      case Mnemonic.VSQRTPS -> real(n, a, b, (x, _) -> Math.sqrt(x));
      case Mnemonic.VROUNDPS, Mnemonic.VRNDSCALEPS ->
          real(
              n,
              a,
              b,
              (x, _) -> Map.of(8, Math.rint(x), 9, Math.floor(x), 10, Math.ceil(x)).get(imm));
      case Mnemonic.VADDPS -> real(n, a, b, (x, y) -> x + y);
      case Mnemonic.VSUBPS -> real(n, a, b, (x, y) -> x - y);
      case Mnemonic.VMULPS -> real(n, a, b, (x, y) -> x * y);
      case Mnemonic.VDIVPS -> real(n, a, b, (x, y) -> x / y);
      case Mnemonic.VMINPS -> real(n, a, b, (x, y) -> x < y ? x : y);
      case Mnemonic.VMAXPS -> real(n, a, b, (x, y) -> x > y ? x : y);
      case Mnemonic.VCMPPS ->
          lanes(n, lane -> holds(imm, a.getFloat(4 * lane), b.getFloat(4 * lane)) ? -1 : 0);
      case Mnemonic.VANDPS -> whole(n, a, b, (x, y) -> x & y);
      case Mnemonic.VANDNPS -> whole(n, a, b, (x, y) -> ~x & y);
      case Mnemonic.VORPS -> whole(n, a, b, (x, y) -> x | y);
      case Mnemonic.VXORPS -> whole(n, a, b, (x, y) -> x ^ y);
      case Mnemonic.VPADDD -> whole(n, a, b, Integer::sum);
      case Mnemonic.VPADDW -> elements(2 * n, 2, at -> a.getShort(2 * at) + b.getShort(2 * at));
      case Mnemonic.VPSLLD -> whole(n, a, b, (x, _) -> x << imm);
      case Mnemonic.VPSRLD -> whole(n, a, b, (x, _) -> x >>> imm);
      case Mnemonic.VPMADDWD ->
          whole(n, a, b, (x, y) -> (short) x * (short) y + (x >> 16) * (y >> 16));
      case Mnemonic.VPMADDUBSW ->
          whole(
              n,
              a,
              b,
              (x, y) ->
                  (saturated(dot(x & 0xffff, y)) & 0xffff)
                      | (saturated(dot(x & 0xffff_0000, y)) << 16));
      case Mnemonic.VPDPBUSD -> whole(n, read(i, 0), whole(n, a, b, VectorUnit::dot), Integer::sum);
      case Mnemonic.VFMADD231PS -> fused(n, a, b, read(i, 0));
      case Mnemonic.VFMADD213PS -> fused(n, a, read(i, 0), b);
      default -> throw new AssertionError("unknown instruction " + i);
    };
  }

  private static int saturated(int sum) {
    return Math.clamp(sum, Short.MIN_VALUE, Short.MAX_VALUE);
  }

  private static int field(int imm, int number) {
    return imm >> (2 * number) & 3;
  }

  private static boolean holds(int predicate, float x, float y) {
    return switch (predicate) {
      case 0 -> x == y;
      case 17 -> x < y;
      default -> throw new AssertionError("unknown predicate " + predicate);
    };
  }

  private static int dot(int unsigned, int signed) {
    int sum = 0;
    for (int shift = 0; shift < 32; shift += 8)
      sum += (unsigned >> shift & 0xff) * (byte) (signed >> shift);
    return sum;
  }

  private ByteBuffer read(Instruction i, int operand) {
    if (i.getOpKind(operand) == OpKind.REGISTER)
      return registers[Register.getNumber(i.getOpRegister(operand))];
    return ByteBuffer.wrap(processor.operand(i, false).toArray(ValueLayout.JAVA_BYTE))
        .order(ByteOrder.LITTLE_ENDIAN);
  }

  private static ByteBuffer fused(int n, ByteBuffer a, ByteBuffer b, ByteBuffer c) {
    return floats(
        n, lane -> Math.fma(a.getFloat(4 * lane), b.getFloat(4 * lane), c.getFloat(4 * lane)));
  }

  private static ByteBuffer real(int n, ByteBuffer a, ByteBuffer b, DoubleBinaryOperator f) {
    return floats(n, lane -> f.applyAsDouble(a.getFloat(4 * lane), b.getFloat(4 * lane)));
  }

  private static ByteBuffer whole(int n, ByteBuffer a, ByteBuffer b, IntBinaryOperator f) {
    return lanes(n, lane -> f.applyAsInt(a.getInt(4 * lane), b.getInt(4 * lane)));
  }

  private static ByteBuffer floats(int n, IntToDoubleFunction lane) {
    return lanes(n, at -> Float.floatToRawIntBits((float) lane.applyAsDouble(at)));
  }

  private static ByteBuffer lanes(int n, IntUnaryOperator lane) {
    return elements(n, 4, lane);
  }

  /** The rest of the register is zero. */
  private static ByteBuffer elements(int n, int bytes, IntUnaryOperator element) {
    ByteBuffer result = ByteBuffer.allocate(64).order(ByteOrder.LITTLE_ENDIAN);
    for (int at = 0; at < n; at++) {
      switch (bytes) {
        case 4 -> result.putInt(4 * at, element.applyAsInt(at));
        case 2 -> result.putShort(2 * at, (short) element.applyAsInt(at));
        default -> result.put(at, (byte) element.applyAsInt(at));
      }
    }
    return result;
  }
}
