package dev.tenon.formats.onnx.quantized;

import dev.tenon.core.build.Builder;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Nibbles;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;
import dev.tenon.core.tensor.TensorType;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.List;

/**
 * Unsigned numbers of up to 8 bits, packed along the last axis of a tensor of bytes with the low
 * bits first, as ONNX Runtime stores blockwise weights.
 */
public final class PackedBits {
  private PackedBits() {}

  /**
   * The first {@code length} numbers of each row, as u4 or u8. A constant stays packed until its
   * elements are needed.
   */
  public static Value unpack(Value packed, int bits, long length, Builder b) {
    Check.type(type -> type == DType.U8, packed);
    int last = Check.leastRank(packed, 1).rank() - 1;
    long held = packed.shape().size(last) * Byte.SIZE / bits;
    Check.that(
        held >= length, "the rows of %s do not hold %d numbers of %d bits", packed, length, bits);
    if (bits == Byte.SIZE) return held == length ? packed : b.slice(packed, last, 0, length);
    if (packed.isConstant()) {
      Tensor bytes = packed.tensor();
      TensorType type =
          new TensorType(bits <= 4 ? DType.U4 : DType.U8, bytes.shape().with(last, Dim.of(length)));
      if (bits == 4 && held == length)
        return Value.of(new Nibbles(bytes.reshape(Shape.of(bytes.count())), false).as(type));
      return Value.of(
          Tensor.pending(
              type,
              List.of("bits", bits, length),
              List.of(bytes),
              () -> unpack(bytes, bits, type)));
    }
    return b.cast(floats(packed, bits, length, b), DType.U8);
  }

  private static Tensor unpack(Tensor packed, int bits, TensorType type) {
    MemorySegment source = packed.bytes();
    TensorBuffer out = new TensorBuffer(type);
    int width = Limit.narrow(packed.shape().size(-1));
    // A number may straddle two bytes, so the row has one to spare.
    byte[] row = new byte[width + 1];
    byte[] numbers = new byte[Limit.narrow(type.shape().size(-1))];
    int mask = (1 << bits) - 1;
    for (long at = 0, to = 0; to < out.count(); at += width, to += numbers.length) {
      MemorySegment.copy(source, ValueLayout.JAVA_BYTE, at, row, 0, width);
      for (int i = 0; i < numbers.length; i++) {
        long bit = (long) i * bits;
        int first = (int) (bit >> 3);
        int pair = (row[first] & 0xff) | row[first + 1] << Byte.SIZE;
        numbers[i] = (byte) (pair >> (bit & 7) & mask);
      }
      MemorySegment.copy(numbers, 0, out.bytes(), ValueLayout.JAVA_BYTE, to, numbers.length);
    }
    return out.freeze();
  }

  /** Numbers of 4 bits, counted up from the least of their type. Each row fills whole bytes. */
  public static Tensor pack(Tensor nibbles) {
    Tensor x = nibbles.resolved();
    long length = x.shape().size(-1);
    long width = Math.ceilDiv(length, 2);
    long least = x.dtype().min();
    return Tensor.ofLongs(
            new TensorType(DType.U8, x.shape().with(x.shape().rank() - 1, Dim.of(width))),
            i -> {
              long column = i % width * 2;
              long at = i / width * length + column;
              return (x.getLong(at) - least)
                  | (column + 1 < length ? (x.getLong(at + 1) - least) << 4 : 0);
            })
        .parked();
  }

  /** The numbers that {@link #unpack} gives, as f32, by arithmetic that runs with the model. */
  public static Value floats(Value packed, int bits, long length, Builder b) {
    if (Byte.SIZE % bits != 0)
      throw Code.UNSUPPORTED_OP.refuse(
          "numbers of %d bits can only be unpacked from a constant", bits);
    int last = packed.rank() - 1;
    int perByte = Byte.SIZE / bits;
    long held = packed.shape().size(last) * perByte;
    Check.that(
        held >= length, "the rows of %s do not hold %d numbers of %d bits", packed, length, bits);
    Value all = b.cast(packed, DType.F32);
    if (perByte > 1) {
      Tensor shifts =
          Tensor.ofDoubles(
              TensorType.of(DType.F32, perByte), i -> Math.scalb(1.0, -bits * (int) i));
      Value upper = b.floor(b.mul(b.expandDims(all, last + 1), Value.of(shifts)));
      Value numbers = b.sub(upper, b.mul(b.floor(b.mul(upper, 1.0 / (1 << bits))), 1 << bits));
      all = b.reshapeTo(numbers, b.extents(packed, 0, last), b.index(held));
    }
    return held == length ? all : b.slice(all, last, 0, length);
  }
}
