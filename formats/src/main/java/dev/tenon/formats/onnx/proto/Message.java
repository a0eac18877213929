package dev.tenon.formats.onnx.proto;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.protobuf.CodedInputStream;
import com.google.protobuf.InvalidProtocolBufferException;
import com.google.protobuf.WireFormat;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.diagnostic.Refusal;
import java.io.IOException;
import java.io.InputStream;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * A protobuf message whose fields are found by number. Generated classes would copy every weight to
 * the heap; here a field of bytes is a slice of the mapped file.
 */
final class Message {
  /** The messages of onnx.proto, each with its fields that hold another message. */
  private enum Kind {
    MODEL,
    GRAPH,
    NODE,
    ATTRIBUTE,
    FUNCTION,
    TENSOR,
    SPARSE_TENSOR,
    VALUE_INFO,
    TYPE,
    TENSOR_TYPE,
    WRAPPED_TYPE,
    SHAPE,
    FLAT;

    @Nullable Kind child(int field) {
      return CHILDREN.getOrDefault(this, Map.of()).get(field);
    }
  }

  private static final Map<Kind, Map<Integer, Kind>> CHILDREN =
      Map.ofEntries(
          Map.entry(Kind.MODEL, Map.of(7, Kind.GRAPH, 8, Kind.FLAT, 25, Kind.FUNCTION)),
          Map.entry(
              Kind.GRAPH,
              Map.of(
                  1,
                  Kind.NODE,
                  5,
                  Kind.TENSOR,
                  11,
                  Kind.VALUE_INFO,
                  12,
                  Kind.VALUE_INFO,
                  15,
                  Kind.SPARSE_TENSOR)),
          Map.entry(Kind.NODE, Map.of(5, Kind.ATTRIBUTE)),
          Map.entry(
              Kind.ATTRIBUTE,
              Map.of(5, Kind.TENSOR, 6, Kind.GRAPH, 14, Kind.TYPE, 22, Kind.SPARSE_TENSOR)),
          Map.entry(Kind.FUNCTION, Map.of(7, Kind.NODE, 9, Kind.FLAT, 11, Kind.ATTRIBUTE)),
          Map.entry(Kind.TENSOR, Map.of(13, Kind.FLAT)),
          Map.entry(Kind.SPARSE_TENSOR, Map.of(1, Kind.TENSOR, 2, Kind.TENSOR)),
          Map.entry(Kind.VALUE_INFO, Map.of(2, Kind.TYPE)),
          Map.entry(
              Kind.TYPE, Map.of(1, Kind.TENSOR_TYPE, 4, Kind.WRAPPED_TYPE, 9, Kind.WRAPPED_TYPE)),
          Map.entry(Kind.TENSOR_TYPE, Map.of(2, Kind.SHAPE)),
          Map.entry(Kind.WRAPPED_TYPE, Map.of(1, Kind.TYPE)),
          Map.entry(Kind.SHAPE, Map.of(1, Kind.FLAT)));

  /** A subgraph is three messages below its graph: a node, an attribute and itself. */
  private static final int MESSAGES_PER_LEVEL = 3;

  /** Each value is a {@code Long}, a {@code MemorySegment} or a {@code Message}. */
  private final Map<Integer, List<Object>> fields = new HashMap<>();

  private Message() {}

  /** Parses a {@code ModelProto}. */
  static Message parse(MemorySegment file) {
    if (file.byteSize() > Integer.MAX_VALUE)
      throw Code.LIMIT
          .refuse("the file passes 2 GB, which no protobuf can")
          .hint("save the model with save_as_external_data=True");
    try {
      CodedInputStream in = CodedInputStream.newInstance(new SegmentStream(file));
      in.pushLimit((int) file.byteSize());
      return parse(in, file, Kind.MODEL, 0);
    } catch (IOException e) {
      throw damaged();
    }
  }

  private static Message parse(CodedInputStream in, MemorySegment file, Kind kind, int depth)
      throws IOException {
    Limit.NESTING.check(depth / MESSAGES_PER_LEVEL, "a subgraph");
    Message message = new Message();
    for (int tag = in.readTag(); tag != 0; tag = in.readTag()) {
      int field = WireFormat.getTagFieldNumber(tag);
      Kind child = kind.child(field);
      Object value =
          switch (WireFormat.getTagWireType(tag)) {
            case WireFormat.WIRETYPE_VARINT -> in.readInt64();
            case WireFormat.WIRETYPE_FIXED32 -> slice(in, file, Integer.BYTES);
            case WireFormat.WIRETYPE_FIXED64 -> slice(in, file, Long.BYTES);
            case WireFormat.WIRETYPE_LENGTH_DELIMITED -> {
              if (child == null) yield slice(in, file, in.readRawVarint32());
              int outer = in.pushLimit(in.readRawVarint32());
              Message inner = parse(in, file, child, depth + 1);
              in.popLimit(outer);
              yield inner;
            }
            default -> throw new InvalidProtocolBufferException("an unknown wire type");
          };
      message.fields.computeIfAbsent(field, _ -> new ArrayList<>(1)).add(value);
    }
    return message;
  }

  private static MemorySegment slice(CodedInputStream in, MemorySegment file, int length)
      throws IOException {
    int start = in.getTotalBytesRead();
    in.skipRawBytes(length);
    return file.asSlice(start, length);
  }

  static Refusal damaged() {
    return Code.DAMAGED_FILE
        .refuse("it is not an ONNX model: it is cut short, damaged or of another kind")
        .hint("copy or export the model again");
  }

  boolean has(int field) {
    return fields.containsKey(field);
  }

  private <T> List<T> all(int field, Class<T> type) {
    List<T> values = new ArrayList<>();
    for (Object value : fields.getOrDefault(field, List.of())) {
      if (!type.isInstance(value)) throw damaged();
      values.add(type.cast(value));
    }
    return values;
  }

  /** Zero if the field is absent. */
  long integer(int field) {
    return has(field) ? all(field, Long.class).getLast() : 0;
  }

  /** A repeated field of varints, which a writer may or may not pack. */
  long[] integers(int field) {
    LongStream.Builder values = LongStream.builder();
    for (Object value : fields.getOrDefault(field, List.of())) {
      if (value instanceof MemorySegment packed) {
        try {
          CodedInputStream in = CodedInputStream.newInstance(packed.toArray(JAVA_BYTE));
          while (!in.isAtEnd()) values.add(in.readInt64());
        } catch (IOException e) {
          throw damaged();
        }
      } else {
        values.add((Long) value);
      }
    }
    return values.build().toArray();
  }

  /** The elements of a repeated field of fixed width, one after another. */
  MemorySegment fixed(int field) {
    List<MemorySegment> runs = slices(field);
    if (runs.size() == 1) return runs.getFirst();
    long size = runs.stream().mapToLong(MemorySegment::byteSize).sum();
    MemorySegment joined = MemorySegment.ofArray(new byte[(int) size]);
    long at = 0;
    for (MemorySegment run : runs) {
      joined.asSlice(at).copyFrom(run);
      at += run.byteSize();
    }
    return joined;
  }

  List<MemorySegment> slices(int field) {
    return all(field, MemorySegment.class);
  }

  /** Empty if the field is absent. */
  String text(int field) {
    return has(field) ? texts(field).getLast() : "";
  }

  List<String> texts(int field) {
    return slices(field).stream().map(each -> new String(each.toArray(JAVA_BYTE), UTF_8)).toList();
  }

  List<Message> messages(int field) {
    return all(field, Message.class);
  }

  /** Protobuf merges the occurrences of a single message, and an absent one has no fields. */
  Message message(int field) {
    List<Message> parts = messages(field);
    if (parts.size() == 1) return parts.getFirst();
    Message merged = new Message();
    for (Message part : parts) {
      part.fields.forEach(
          (number, values) ->
              merged.fields.computeIfAbsent(number, _ -> new ArrayList<>()).addAll(values));
    }
    return merged;
  }

  /** Given a buffer outside the heap, protobuf copies all of it; from a stream it can skip. */
  private static final class SegmentStream extends InputStream {
    private final MemorySegment bytes;
    private long position;

    SegmentStream(MemorySegment bytes) {
      this.bytes = bytes;
    }

    @Override
    public int read() {
      return position < bytes.byteSize() ? bytes.get(JAVA_BYTE, position++) & 0xff : -1;
    }

    @Override
    public int read(byte[] into, int offset, int length) {
      long from = position;
      int count = (int) skip(length);
      MemorySegment.copy(bytes, JAVA_BYTE, from, into, offset, count);
      return count == 0 && length > 0 ? -1 : count;
    }

    @Override
    public long skip(long length) {
      long count = Math.min(length, bytes.byteSize() - position);
      position += count;
      return count;
    }
  }
}
