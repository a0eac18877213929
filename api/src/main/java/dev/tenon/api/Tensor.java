package dev.tenon.api;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.TensorBuffer;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.driver.model.UserFiles;
import java.lang.foreign.MemorySegment;
import java.nio.Buffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/**
 * An array of elements in row-major order.
 *
 * <p>The {@code of} methods copy, and give a tensor that never changes. The {@code wrap} methods do
 * not copy: the tensor shows the caller's memory, which may be refilled between calls but must not
 * change during one. Tenon never writes to that memory, and keeps no view of it after a call.
 *
 * <p>A shape that does not fit the elements is an {@link IllegalArgumentException}. No sizes at all
 * make a scalar.
 */
public final class Tensor {
  final dev.tenon.core.tensor.Tensor stored;

  /** Whether the memory is someone else's. */
  final boolean borrowed;

  Tensor(dev.tenon.core.tensor.Tensor stored, boolean borrowed) {
    this.stored = stored;
    this.borrowed = borrowed;
  }

  /** A FLOAT32 tensor. */
  public static Tensor of(float[] values, long... shape) {
    return wrap(values.clone(), shape).frozen();
  }

  /** An INT32 tensor. */
  public static Tensor of(int[] values, long... shape) {
    return wrap(DataType.INT32, MemorySegment.ofArray(values.clone()), shape).frozen();
  }

  /** An INT64 tensor. */
  public static Tensor of(long[] values, long... shape) {
    return wrap(DataType.INT64, MemorySegment.ofArray(values.clone()), shape).frozen();
  }

  /** A BOOL tensor. */
  public static Tensor of(boolean[] values, long... shape) {
    byte[] bytes = new byte[values.length];
    for (int i = 0; i < bytes.length; i++) bytes[i] = (byte) (values[i] ? 1 : 0);
    return of(DataType.BOOL, bytes, shape);
  }

  /** A STRING tensor of UTF-8 text. */
  public static Tensor of(String[] values, long... shape) {
    return of(Stream.of(values).map(each -> each.getBytes(UTF_8)).toArray(byte[][]::new), shape);
  }

  /** A STRING tensor, each of whose elements is any bytes. */
  public static Tensor of(byte[][] values, long... shape) {
    checkCount(values.length, shape);
    List<String> strings = Stream.of(values).map(each -> new String(each, ISO_8859_1)).toList();
    return new Tensor(dev.tenon.core.tensor.Tensor.strings(Shape.of(shape), strings), false);
  }

  /** A tensor of any type but STRING, from its little-endian bytes. */
  public static Tensor of(DataType type, byte[] bytes, long... shape) {
    return wrap(type, MemorySegment.ofArray(bytes.clone()), shape).frozen();
  }

  /** A FLOAT32 view of an array. */
  public static Tensor wrap(float[] values, long... shape) {
    return wrap(DataType.FLOAT32, MemorySegment.ofArray(values), shape);
  }

  /**
   * A view of a buffer from its position to its limit. A buffer of elements wider than a byte must
   * be little-endian, which a new {@link java.nio.ByteBuffer} is not.
   */
  public static Tensor wrap(DataType type, Buffer buffer, long... shape) {
    if (type.byteSize() > 1 && JavaData.order(buffer) != ByteOrder.LITTLE_ENDIAN) {
      throw new IllegalArgumentException(
          "the buffer is big-endian; call order(ByteOrder.LITTLE_ENDIAN) before filling it");
    }
    JavaData.checkElements(buffer, type);
    return wrap(type, MemorySegment.ofBuffer(buffer), shape);
  }

  /** A view of little-endian memory, for any type but STRING. */
  public static Tensor wrap(DataType type, MemorySegment memory, long... shape) {
    if (type == DataType.STRING || memory.byteSize() % type.byteSize() != 0)
      throw new IllegalArgumentException(
          memory.byteSize() + " bytes are not " + type + " elements");
    checkCount(memory.byteSize() / type.byteSize(), shape);
    return new Tensor(
        dev.tenon.core.tensor.Tensor.wrap(TensorType.of(type.dtype, shape), memory), true);
  }

  /** Reads the arrays of a NumPy .npz file, by name. */
  public static Map<String, Tensor> readNpz(Path file) {
    Map<String, Tensor> arrays = new LinkedHashMap<>();
    TenonException.translating(() -> UserFiles.readNpz(file))
        .forEach((name, array) -> arrays.put(name, new Tensor(array, false)));
    return Collections.unmodifiableMap(arrays);
  }

  private static void checkCount(long count, long[] shape) {
    // In doubles, a product that overflows cannot wrap around to the count.
    double needed = LongStream.of(shape).asDoubleStream().reduce(1, (a, b) -> a * b);
    if (LongStream.of(shape).anyMatch(size -> size < 0) || needed != (double) count)
      throw new IllegalArgumentException(
          count + " elements do not have the shape " + Arrays.toString(shape));
  }

  /** The type of the elements. Those of a quantized tensor are its stored integers. */
  public DataType type() {
    return DataType.of(stored.dtype());
  }

  /** The size of each axis. */
  public long[] shape() {
    return stored.shape().sizes();
  }

  /** The number of elements. */
  public long size() {
    return stored.count();
  }

  /** A read-only view of the little-endian elements of any type but STRING. */
  public MemorySegment memory() {
    require(type() != DataType.STRING, "bytes");
    return stored.bytes().asReadOnly();
  }

  /** A copy of the elements of a FLOAT32, FLOAT16 or BFLOAT16 tensor. */
  public float[] toFloatArray() {
    require(stored.dtype().isFloat() && type() != DataType.FLOAT64, "floats");
    return stored.toFloats();
  }

  /** A copy of the elements of any float or integer tensor. */
  public double[] toDoubleArray() {
    require(stored.dtype().isReal(), "doubles");
    return stored.toDoubles();
  }

  /**
   * A copy of the elements of an integer tensor whose type fits an int, or of a BOOL as 0 and 1.
   */
  public int[] toIntArray() {
    require(
        isWhole() && Long.compareUnsigned(stored.dtype().max(), Integer.MAX_VALUE) <= 0, "ints");
    return LongStream.of(stored.toLongs()).mapToInt(Math::toIntExact).toArray();
  }

  /** A copy of the elements of an integer or BOOL tensor. Those of a UINT64 keep their bits. */
  public long[] toLongArray() {
    require(isWhole(), "longs");
    return stored.toLongs();
  }

  /** The elements of a STRING tensor, read as UTF-8. */
  public String[] toStringArray() {
    return Stream.of(toByteStrings()).map(each -> new String(each, UTF_8)).toArray(String[]::new);
  }

  /** The bytes of each element of a STRING tensor. */
  public byte[][] toByteStrings() {
    require(type() == DataType.STRING, "strings");
    return LongStream.range(0, size())
        .mapToObj(i -> stored.getString(i).getBytes(ISO_8859_1))
        .toArray(byte[][]::new);
  }

  private boolean isWhole() {
    return stored.dtype().isInteger() || type() == DataType.BOOL;
  }

  private void require(boolean holds, String form) {
    if (!holds)
      throw new IllegalStateException("a tensor of " + type() + " cannot be read as " + form);
  }

  private Tensor frozen() {
    return new Tensor(stored, false);
  }

  /** The elements in memory that nobody will change. */
  dev.tenon.core.tensor.Tensor owned() {
    return borrowed ? TensorBuffer.copyOf(stored).freeze().as(stored.type()) : stored;
  }

  /** The type, the shape and the first elements. */
  @Override
  public String toString() {
    return stored.toString();
  }
}
