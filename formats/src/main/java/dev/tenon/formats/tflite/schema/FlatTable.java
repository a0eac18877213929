package dev.tenon.formats.tflite.schema;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tenon.core.diagnostic.Unfolding;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/** A FlatBuffers table, read by slot number. A damaged one throws IndexOutOfBoundsException. */
final class FlatTable extends com.google.flatbuffers.Table {
  /** What the tables of one file share. */
  private static final class Reading {
    /** Any number of offsets may lead to one vector, and each reading of it makes a copy. */
    final Unfolding unfolding;

    long reach;

    Reading(int size) {
      unfolding = new Unfolding(size);
    }
  }

  private final Reading reading;

  private FlatTable(ByteBuffer bytes, int position, Reading reading) {
    this.reading = reading;
    __reset(position, bytes);
    int size = bb.getChar(vtable() + 2);
    reached(position, size);
    // A shared vtable is followed by the first table that had it, which an editor may have
    // orphaned.
    reached(vtable(), bb.getChar(vtable()) + size);
  }

  static FlatTable root(ByteBuffer bytes) {
    return new FlatTable(bytes.order(LITTLE_ENDIAN), bytes.getInt(0), new Reading(bytes.limit()));
  }

  /** The end of the furthest table or vector that has been read. A FlatBuffer stores no length. */
  long reach() {
    return reading.reach;
  }

  private void reached(long start, long bytes) {
    reading.reach = Math.max(reading.reach, start + bytes);
  }

  private int vtable() {
    return bb_pos - bb.getInt(bb_pos);
  }

  /** Whether this slot or a later one has a value. */
  boolean hasAnyFrom(int slot) {
    int slots = (bb.getChar(vtable()) - 4) / 2;
    if (slots > slot) copies(slots - slot);
    return IntStream.range(slot, slots).anyMatch(this::has);
  }

  boolean has(int slot) {
    return offset(slot) != 0;
  }

  int integer(int slot, int otherwise) {
    return has(slot) ? bb.getInt(bb_pos + offset(slot)) : otherwise;
  }

  int smallInteger(int slot) {
    return has(slot) ? Byte.toUnsignedInt(bb.get(bb_pos + offset(slot))) : 0;
  }

  long longInteger(int slot) {
    return has(slot) ? bb.getLong(bb_pos + offset(slot)) : 0;
  }

  String string(int slot) {
    MemorySegment text = bytes(slot);
    reading.unfolding.add(text.byteSize());
    return new String(text.toArray(JAVA_BYTE), UTF_8);
  }

  Optional<FlatTable> table(int slot) {
    return has(slot)
        ? Optional.of(new FlatTable(bb, __indirect(bb_pos + offset(slot)), reading))
        : Optional.empty();
  }

  MemorySegment bytes(int slot) {
    if (has(slot)) reached(__vector(offset(slot)), __vector_len(offset(slot)));
    return MemorySegment.ofBuffer(
        has(slot) ? bb.slice(__vector(offset(slot)), __vector_len(offset(slot))) : bb.slice(0, 0));
  }

  List<Integer> integers(int slot) {
    return vector(slot, Integer.BYTES, bb::getInt);
  }

  List<Double> floats(int slot) {
    return vector(slot, Float.BYTES, at -> (double) bb.getFloat(at));
  }

  List<Long> unsignedBytes(int slot) {
    return vector(slot, 1, at -> Byte.toUnsignedLong(bb.get(at)));
  }

  List<Long> longs(int slot) {
    return vector(slot, Long.BYTES, bb::getLong);
  }

  List<FlatTable> tables(int slot) {
    return vector(slot, Integer.BYTES, at -> new FlatTable(bb, __indirect(at), reading));
  }

  private <T> List<T> vector(int slot, int width, IntFunction<T> element) {
    if (!has(slot)) return List.of();
    int first = __vector(offset(slot));
    int length = __vector_len(offset(slot));
    Objects.checkFromIndexSize(first, (long) length * width, bb.limit());
    copies(length);
    reached(first, (long) length * width);
    return IntStream.range(0, length).mapToObj(i -> element.apply(first + i * width)).toList();
  }

  private int offset(int slot) {
    return __offset(4 + 2 * slot);
  }

  /** A vector of numbers, in place. */
  Tensor tensor(int slot, DType type) {
    int length = has(slot) ? __vector_len(offset(slot)) : 0;
    int first = has(slot) ? __vector(offset(slot)) : 0;
    reached(first, (long) length * type.bytes());
    return Tensor.wrap(
        TensorType.of(type, Math.max(0, length)),
        MemorySegment.ofBuffer(bb).asSlice(first, (long) length * type.bytes()));
  }

  /** Counts elements that a caller copies out of the file. */
  void copies(long elements) {
    reading.unfolding.add(elements);
  }
}
