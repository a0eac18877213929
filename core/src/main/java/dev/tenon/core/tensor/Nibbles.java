package dev.tenon.core.tensor;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import java.lang.foreign.MemorySegment;
import java.util.List;

/**
 * Integers of 4 bits as files store them: two in each byte, the first in the low half. A tensor has
 * a byte for each, so it stays pending, and code that packs them again reads these instead.
 *
 * @param flipped whether the top bit of each is inverted, which moves them by 8 between u4 and i4
 */
public record Nibbles(Tensor packed, boolean flipped) {
  private static final int TOP_BITS = 0x88;

  /** From the bytes of a file, which may go on after the last number. */
  public static Tensor unpack(TensorType type, MemorySegment bytes) {
    TensorType pairs = TensorType.of(DType.U8, Math.ceilDiv(type.shape().count(), 2));
    return new Nibbles(Tensor.wrap(pairs, bytes.asSlice(0, pairs.byteSize())), false).as(type);
  }

  /** Those that a tensor of 4 bits came from, or else its elements packed. */
  public static Nibbles of(Tensor x) {
    return x.recipe() instanceof Nibbles known ? known : new Nibbles(pack(x.bytes()), false);
  }

  private static Tensor pack(MemorySegment bytes) {
    TensorBuffer out = new TensorBuffer(TensorType.of(DType.U8, (bytes.byteSize() + 1) / 2));
    for (long at = 0; at < bytes.byteSize(); at += Tensor.PIECE) {
      int length = (int) Math.min(Tensor.PIECE, bytes.byteSize() - at);
      int pairs = (length + 1) / 2;
      byte[] piece = new byte[2 * pairs];
      MemorySegment.copy(bytes, JAVA_BYTE, at, piece, 0, length);
      for (int i = 0; i < pairs; i++)
        piece[i] = (byte) ((piece[2 * i] & 15) | piece[2 * i + 1] << 4);
      MemorySegment.copy(piece, 0, out.bytes(), JAVA_BYTE, at / 2, pairs);
    }
    return out.freeze();
  }

  public Nibbles flip() {
    return new Nibbles(packed, !flipped);
  }

  /** Two in each byte, with no bit inverted. */
  public MemorySegment bytes() {
    MemorySegment source = packed.bytes();
    if (!flipped) return source;
    MemorySegment out = Memory.allocate(source.byteSize());
    for (long i = 0; i < out.byteSize(); i++)
      out.set(JAVA_BYTE, i, (byte) (source.get(JAVA_BYTE, i) ^ TOP_BITS));
    return out;
  }

  /** A pending tensor of i4 or u4. */
  public Tensor as(TensorType type) {
    return Tensor.pending(type, this, List.of(packed), () -> widened(type));
  }

  private Tensor widened(TensorType type) {
    MemorySegment source = packed.bytes();
    TensorBuffer out = new TensorBuffer(type);
    byte[] pairs = new byte[(int) Math.min(Tensor.PIECE, Math.ceilDiv(out.count(), 2))];
    byte[] numbers = new byte[2 * pairs.length];
    int flip = flipped ? TOP_BITS : 0;
    int mask = type.dtype().isSigned() ? -1 : 15;
    for (long first = 0; first < out.count(); first += numbers.length) {
      int length = (int) Math.min(numbers.length, out.count() - first);
      MemorySegment.copy(source, JAVA_BYTE, first / 2, pairs, 0, (length + 1) / 2);
      for (int i = 0; i < pairs.length; i++) {
        int pair = pairs[i] ^ flip;
        numbers[2 * i] = (byte) (pair << 28 >> 28 & mask);
        numbers[2 * i + 1] = (byte) (pair << 24 >> 28 & mask);
      }
      MemorySegment.copy(numbers, 0, out.bytes(), JAVA_BYTE, first, length);
    }
    return out.freeze();
  }
}
