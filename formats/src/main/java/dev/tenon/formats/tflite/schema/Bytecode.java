package dev.tenon.formats.tflite.schema;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import com.google.flatbuffers.ArrayReadWriteBuf;
import com.google.flatbuffers.FlexBuffers;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.tensor.Tensor;
import java.lang.foreign.MemorySegment;
import java.util.Optional;

/**
 * The code that LiteRT's compiler made for an NPU. It lies after the FlatBuffer, and the options of
 * each DISPATCH_OP that runs it are a FlexBuffer map with its size and its offset in the file.
 *
 * @param offset where it was in the file that was read
 * @param field where the options hold that offset
 * @param width how many bytes they have for it
 */
public record Bytecode(long offset, Tensor code, int field, int width) {
  public static final String OPERATOR = "DISPATCH_OP";

  private static final String OFFSET = "bytecode_offset";
  private static final String SIZE = "bytecode_size";

  /** The largest page of memory that a driver may want to map the code at. */
  private static final long MOST_ALIGNMENT = 1 << 16;

  /** Empty if the options are not such a map, or point outside the file. */
  static Optional<Bytecode> find(Tensor options, MemorySegment file) {
    byte[] bytes = options.bytes().toArray(JAVA_BYTE);
    try {
      FlexBuffers.Map map = FlexBuffers.getRoot(new ArrayReadWriteBuf(bytes, bytes.length)).asMap();
      if (!map.get(OFFSET).isIntOrUInt() || !map.get(SIZE).isIntOrUInt()) return Optional.empty();
      long offset = map.get(OFFSET).asUInt();
      Tensor code = LiteParser.bytes(file.asSlice(offset, map.get(SIZE).asUInt()));
      // The library cannot change a value in place. A FlexBuffer ends with the distance back to
      // the root's values, a byte whose low bits give their width, and the distance's own width.
      int rootWidth = bytes[bytes.length - 1];
      int root = bytes.length - 2 - rootWidth;
      int width = 1 << (bytes[bytes.length - 2] & 3);
      int field = root - (int) read(bytes, root, rootWidth);
      for (int i = 0; !map.keys().get(i).toString().equals(OFFSET); i++) {
        if (i >= bytes.length) return Optional.empty();
        field += width;
      }
      return Optional.of(new Bytecode(offset, code, field, width))
          .filter(found -> read(bytes, found.field, width) == offset);
    } catch (IndexOutOfBoundsException
        | IllegalArgumentException
        | FlexBuffers.FlexBufferException damaged) {
      return Optional.empty();
    }
  }

  private static long read(byte[] bytes, int at, int width) {
    long value = 0;
    for (int i = width - 1; i >= 0; i--) value = value << Byte.SIZE | (bytes[at + i] & 0xff);
    return value;
  }

  /** The file does not say what the driver needs, so the code stays as aligned as it was. */
  long alignment() {
    return Long.lowestOneBit(offset | MOST_ALIGNMENT);
  }

  /** The options for code that lies at another offset. */
  byte[] pointedAt(long position, Tensor options) {
    // The last bit is spared, since the field may be signed.
    if (position >> (width * Byte.SIZE - 1) > offset >> (width * Byte.SIZE - 1))
      throw Code.NOT_CONVERTIBLE
          .refuse("the options of %s have no room for the new offset of its bytecode", OPERATOR)
          .hint("convert the model first, and then compile it for the NPU");
    byte[] bytes = options.bytes().toArray(JAVA_BYTE);
    for (int i = 0; i < width; i++) bytes[field + i] = (byte) (position >> (i * Byte.SIZE));
    return bytes;
  }
}
