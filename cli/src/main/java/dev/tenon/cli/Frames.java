package dev.tenon.cli;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.driver.json.JsonNode;
import dev.tenon.driver.json.JsonText;
import java.io.BufferedOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.LongStream;

/**
 * The messages between {@link InterpreterServer} and Python. Each is a mark, a number of parts, and
 * then each part after its length. The first part is a JSON object, and the others are raw data.
 * Counts and lengths are big-endian, of 32 and 64 bits.
 */
final class Frames {
  /** Lets Python skip what the JVM itself prints as it starts. */
  private static final int MARK = 0xff544e4e;

  private static final int PIECE = 1 << 16;

  record Frame(JsonNode header, List<MemorySegment> data) {}

  private final DataInputStream in;
  private final DataOutputStream out;
  private final byte[] incoming = new byte[PIECE];
  private final byte[] outgoing = new byte[PIECE];

  Frames(InputStream in, OutputStream out) {
    this.in = new DataInputStream(in);
    this.out = new DataOutputStream(new BufferedOutputStream(out, PIECE));
  }

  Frame read() throws IOException {
    if (in.readInt() != MARK) throw new IllegalStateException("a request lacks its mark");
    List<MemorySegment> parts = new ArrayList<>();
    for (int left = in.readInt(); left > 0; left--) {
      MemorySegment part = new TensorBuffer(TensorType.of(DType.U8, in.readLong())).bytes();
      for (long at = 0; at < part.byteSize(); at += PIECE) {
        int length = (int) Math.min(PIECE, part.byteSize() - at);
        in.readFully(incoming, 0, length);
        MemorySegment.copy(incoming, 0, part, JAVA_BYTE, at, length);
      }
      parts.add(part);
    }
    String header = new String(parts.removeFirst().toArray(JAVA_BYTE), UTF_8);
    return new Frame(JsonNode.parse(header, "the request"), parts);
  }

  synchronized void write(Map<String, ?> header, List<MemorySegment> data) throws IOException {
    out.writeInt(MARK);
    out.writeInt(1 + data.size());
    write(MemorySegment.ofArray(JsonText.of(header).getBytes(UTF_8)));
    for (MemorySegment part : data) write(part);
    out.flush();
  }

  private void write(MemorySegment part) throws IOException {
    out.writeLong(part.byteSize());
    for (long at = 0; at < part.byteSize(); at += PIECE) {
      int length = (int) Math.min(PIECE, part.byteSize() - at);
      MemorySegment.copy(part, JAVA_BYTE, at, outgoing, 0, length);
      out.write(outgoing, 0, length);
    }
  }

  /** Numbers travel as they lie in memory, and each string after its length. */
  static MemorySegment encode(Tensor tensor) {
    if (tensor.dtype() != DType.STRING) return tensor.bytes();
    List<String> strings =
        LongStream.range(0, tensor.count()).mapToObj(tensor.resolved()::getString).toList();
    ByteBuffer bytes =
        ByteBuffer.allocate(
            Math.toIntExact(
                strings.stream().mapToLong(each -> (long) Integer.BYTES + each.length()).sum()));
    strings.forEach(each -> bytes.putInt(each.length()).put(each.getBytes(ISO_8859_1)));
    return MemorySegment.ofBuffer(bytes.flip());
  }

  static Tensor decode(TensorType type, MemorySegment data) {
    if (type.dtype() != DType.STRING) return Tensor.wrap(type, data);
    List<String> strings = new ArrayList<>();
    for (ByteBuffer bytes = ByteBuffer.wrap(data.toArray(JAVA_BYTE)); bytes.hasRemaining(); ) {
      byte[] each = new byte[bytes.getInt()];
      bytes.get(each);
      strings.add(new String(each, ISO_8859_1));
    }
    return Tensor.strings(type.shape(), strings);
  }
}
