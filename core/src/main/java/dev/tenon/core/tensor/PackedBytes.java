package dev.tenon.core.tensor;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.stream.LongStream;

/** A tensor's bytes as LiteRT holds them. */
public final class PackedBytes {
  private PackedBytes() {}

  /**
   * Strings are their count, each one's offset and the end's, then the bytes. Nibbles go low first.
   */
  public static MemorySegment pack(Tensor tensor) {
    Tensor x = tensor.resolved();
    if (x.dtype().bits() == 4) return nibbles(x.bytes());
    if (x.dtype() != DType.STRING) return x.bytes();
    List<String> strings = LongStream.range(0, x.count()).mapToObj(x::getString).toList();
    byte[] text = String.join("", strings).getBytes(ISO_8859_1);
    int offset = (strings.size() + 2) * Integer.BYTES;
    ByteBuffer out =
        ByteBuffer.allocate(offset + text.length)
            .order(LITTLE_ENDIAN)
            .putInt(strings.size())
            .putInt(offset);
    for (String each : strings) {
      offset += each.length();
      out.putInt(offset);
    }
    return MemorySegment.ofArray(out.put(text).array());
  }

  private static MemorySegment nibbles(MemorySegment bytes) {
    TensorBuffer out = new TensorBuffer(TensorType.of(DType.U8, (bytes.byteSize() + 1) / 2));
    for (long at = 0; at < bytes.byteSize(); at += Tensor.PIECE) {
      int length = (int) Math.min(Tensor.PIECE, bytes.byteSize() - at);
      int pairs = (length + 1) / 2;
      byte[] piece = new byte[2 * pairs];
      MemorySegment.copy(bytes, ValueLayout.JAVA_BYTE, at, piece, 0, length);
      for (int i = 0; i < pairs; i++)
        piece[i] = (byte) ((piece[2 * i] & 15) | piece[2 * i + 1] << 4);
      MemorySegment.copy(piece, 0, out.bytes(), ValueLayout.JAVA_BYTE, at / 2, pairs);
    }
    return out.freeze().bytes();
  }
}
