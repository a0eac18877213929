package dev.tenon.driver.fuzz;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.ISO_8859_1;

import com.google.protobuf.Message;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.formats.tensorflow.data.Checkpoint;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Supplier;
import java.util.zip.CRC32C;
import org.tensorflow.proto.BundleEntryProto;
import org.tensorflow.proto.BundleHeaderProto;
import org.tensorflow.proto.DataType;

/**
 * Fuzzes a checkpoint's index. Its checksums would stop nearly every change, so the input is read
 * three ways: as the file, and with a right checksum as the block of entries and as the block that
 * points to that.
 */
final class Checkpoints {
  private static final byte[] DATA = {1, 2, 0, 0, 0, 0, 7, 8, 9, 0, 0, 0, 0, 0, 0, 0};
  private static final List<String> KEYS = List.of("floats", "sliced", "strings");
  private static final byte[] ENTRIES = entries();

  private Checkpoints() {}

  static List<Supplier<byte[]>> seeds() {
    return List.of(() -> ENTRIES, () -> pointer(ENTRIES), () -> table(ENTRIES, pointer(ENTRIES)));
  }

  /** Throws the last refusal if nothing could be read. */
  static void read(byte[] input) {
    Path prefix = Scratch.write("c.data-00000-of-00001", DATA).resolveSibling("c");
    List<Refusal> refusals = new ArrayList<>();
    boolean any = false;
    for (byte[] index : List.of(input, table(input, pointer(input)), table(ENTRIES, input))) {
      Scratch.write("c.index", index);
      try {
        Checkpoint checkpoint = new Checkpoint(prefix);
        for (String key : KEYS) {
          try {
            checkpoint.read(key).resolved();
            any = true;
          } catch (Refusal refusal) {
            refusals.add(refusal);
          }
        }
      } catch (Refusal refusal) {
        refusals.add(refusal);
      }
    }
    if (!any) throw refusals.getLast();
  }

  private static byte[] entries() {
    Map<String, Message> entries = new TreeMap<>();
    entries.put("", BundleHeaderProto.newBuilder().setNumShards(1).build());
    entries.put("floats", stored(DataType.DT_FLOAT, 4, 0, 16));
    entries.put("strings", stored(DataType.DT_STRING, 2, 0, 9));
    BundleEntryProto.Builder sliced = stored(DataType.DT_FLOAT, 4, 0, 0).toBuilder();
    for (int i = 0; i < 2; i++) {
      sliced.addSlicesBuilder().addExtentBuilder().setStart(2L * i).setLength(2);
      entries.put(
          "\0sliced\0\1\1\1" + (char) (0x80 + 2 * i) + (char) 0x82,
          stored(DataType.DT_FLOAT, 2, 8 * i, 8));
    }
    entries.put("sliced", sliced.build());
    ByteBuffer block = buffer(1000);
    entries.forEach((key, value) -> entry(block, key, value.toByteArray()));
    return used(block.putInt(0).putInt(1));
  }

  private static BundleEntryProto stored(DataType type, int count, int offset, int size) {
    BundleEntryProto.Builder entry =
        BundleEntryProto.newBuilder().setDtype(type).setOffset(offset).setSize(size);
    entry.getShapeBuilder().addDimBuilder().setSize(count);
    return entry.setCrc32C(checksum(DATA, offset, size)).build();
  }

  private static void entry(ByteBuffer block, String key, byte[] value) {
    block
        .put((byte) 0)
        .put((byte) key.length())
        .put((byte) value.length)
        .put(key.getBytes(ISO_8859_1))
        .put(value);
  }

  /** The block that points to one at the start of the file. */
  private static byte[] pointer(byte[] entries) {
    ByteBuffer block = buffer(32);
    entry(block, "z", handle(0, entries.length));
    return used(block.putInt(0).putInt(1));
  }

  private static byte[] table(byte[] entries, byte[] pointer) {
    ByteBuffer file = buffer(entries.length + pointer.length + 58);
    for (byte[] block : List.of(entries, pointer)) {
      file.put(block).put((byte) 0);
      file.putInt(checksum(used(file), file.position() - block.length - 1, block.length + 1));
    }
    file.put(handle(0, 0)).put(handle(entries.length + 5, pointer.length));
    return used(file.position(file.limit() - Long.BYTES).putLong(0xdb4775248b80fb57L));
  }

  private static byte[] handle(int offset, int size) {
    ByteBuffer out = buffer(10);
    for (int number : new int[] {offset, size}) {
      int rest = number;
      for (; rest >= 0x80; rest >>= 7) out.put((byte) (rest | 0x80));
      out.put((byte) rest);
    }
    return used(out);
  }

  private static int checksum(byte[] bytes, int offset, int size) {
    CRC32C checksum = new CRC32C();
    checksum.update(bytes, offset, size);
    return Integer.rotateRight((int) checksum.getValue(), 15) + 0xa282ead8;
  }

  private static ByteBuffer buffer(int size) {
    return ByteBuffer.allocate(size).order(LITTLE_ENDIAN);
  }

  private static byte[] used(ByteBuffer buffer) {
    byte[] used = new byte[buffer.position()];
    buffer.get(0, used);
    return used;
  }
}
