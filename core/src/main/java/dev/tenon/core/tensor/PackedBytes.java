package dev.tenon.core.tensor;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.lang.foreign.MemorySegment;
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
    if (x.dtype().bits() == 4) return Nibbles.of(x).bytes();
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
}
