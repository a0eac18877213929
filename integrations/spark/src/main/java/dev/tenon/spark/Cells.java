package dev.tenon.spark;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.apache.spark.sql.types.DataTypes.BinaryType;
import static org.apache.spark.sql.types.DataTypes.BooleanType;
import static org.apache.spark.sql.types.DataTypes.DoubleType;
import static org.apache.spark.sql.types.DataTypes.FloatType;
import static org.apache.spark.sql.types.DataTypes.IntegerType;
import static org.apache.spark.sql.types.DataTypes.LongType;
import static org.apache.spark.sql.types.DataTypes.createArrayType;

import dev.tenon.api.DataType;
import dev.tenon.api.Tensor;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.IntegralType;
import org.apache.spark.sql.types.NumericType;
import org.apache.spark.sql.types.StringType;
import org.jspecify.annotations.Nullable;
import scala.collection.Seq;
import scala.jdk.javaapi.CollectionConverters;

/** Turns the value in one column of one row into a tensor, and back. */
final class Cells {
  /** The least and the greatest value of each integer type, as far as a long reaches. */
  private static final Map<DataType, long[]> RANGES =
      Map.of(
          DataType.INT4, new long[] {-8, 7},
          DataType.INT8, new long[] {Byte.MIN_VALUE, Byte.MAX_VALUE},
          DataType.INT16, new long[] {Short.MIN_VALUE, Short.MAX_VALUE},
          DataType.INT32, new long[] {Integer.MIN_VALUE, Integer.MAX_VALUE},
          DataType.INT64, new long[] {Long.MIN_VALUE, Long.MAX_VALUE},
          DataType.UINT4, new long[] {0, 15},
          DataType.UINT8, new long[] {0, 0xFF},
          DataType.UINT16, new long[] {0, 0xFFFF},
          DataType.UINT32, new long[] {0, 0xFFFF_FFFFL},
          DataType.UINT64, new long[] {0, Long.MAX_VALUE});

  private Cells() {}

  /** Whether such a column can feed such an input. Fractions are never rounded to integers. */
  static boolean feeds(org.apache.spark.sql.types.DataType column, DataType input) {
    if (column.equals(BinaryType)) return true;
    var element = column;
    while (element instanceof ArrayType array) element = array.elementType();
    return switch (input) {
      case STRING -> element instanceof StringType || element.equals(BinaryType);
      case BOOL -> element.equals(BooleanType);
      case FLOAT16, FLOAT32, FLOAT64 -> element instanceof NumericType;
      default -> RANGES.containsKey(input) && element instanceof IntegralType;
    };
  }

  /**
   * Throws an {@link IllegalArgumentException} that says what is wrong, and never quotes the value.
   */
  static Tensor read(@Nullable Object cell, DataType type, long[] declared) {
    if (cell instanceof byte[] raw && type != DataType.STRING)
      return Tensor.wrap(
          type,
          MemorySegment.ofArray(raw),
          fit(new long[] {raw.length / type.byteSize()}, declared));
    List<Object> elements = new ArrayList<>();
    List<Long> sizes = new ArrayList<>();
    flatten(cell, 0, sizes, elements);
    long[] shape = fit(sizes.stream().mapToLong(Long::longValue).toArray(), declared);
    if (type == DataType.STRING)
      return Tensor.of(
          elements.stream()
              .map(each -> each instanceof byte[] bytes ? bytes : each.toString().getBytes(UTF_8))
              .toArray(byte[][]::new),
          shape);
    ByteBuffer bytes =
        ByteBuffer.allocate(Math.multiplyExact(elements.size(), type.byteSize()))
            .order(ByteOrder.LITTLE_ENDIAN);
    for (Object element : elements) put(bytes, element, type);
    return Tensor.wrap(type, bytes.flip(), shape);
  }

  private static void flatten(
      @Nullable Object value, int axis, List<Long> sizes, List<Object> elements) {
    switch (value) {
      case null -> throw new IllegalArgumentException(axis == 0 ? "it is null" : "it holds a null");
      case Seq<?> array -> {
        if (axis == sizes.size()) sizes.add((long) array.size());
        if (sizes.get(axis) != array.size())
          throw new IllegalArgumentException(
              "its arrays differ in length: " + sizes.get(axis) + " and " + array.size());
        for (Object each : CollectionConverters.asJava(array))
          flatten(each, axis + 1, sizes, elements);
      }
      default -> elements.add(value);
    }
  }

  /** A value may leave out the batch axis, or be flat if no more than one other size is open. */
  private static long[] fit(long[] found, long[] declared) {
    if (found.length == declared.length) return matching(found, found, declared);
    boolean batched = declared.length > 0 && Math.abs(declared[0]) == 1;
    if (batched && found.length == declared.length - 1)
      return matching(
          LongStream.concat(LongStream.of(1), LongStream.of(found)).toArray(), found, declared);
    long[] shape = declared.clone();
    if (batched) shape[0] = 1;
    long open = LongStream.of(shape).filter(size -> size < 0).count();
    long known = LongStream.of(shape).filter(size -> size >= 0).reduce(1, Math::multiplyExact);
    long count = found.length == 0 ? 1 : found[0];
    if (found.length > 1
        || open > 1
        || (open == 0 ? count != known : known == 0 || count % known != 0))
      throw mismatch(found, declared);
    return LongStream.of(shape).map(size -> size < 0 ? count / known : size).toArray();
  }

  private static IllegalArgumentException mismatch(long[] found, long[] declared) {
    return new IllegalArgumentException(
        "it has the shape %s, but the input has %s"
            .formatted(Arrays.toString(found), Arrays.toString(declared)));
  }

  /** The model would refuse another shape too, but its words do not reach Spark. */
  private static long[] matching(long[] shape, long[] found, long[] declared) {
    if (IntStream.range(0, shape.length).anyMatch(i -> declared[i] >= 0 && declared[i] != shape[i]))
      throw mismatch(found, declared);
    return shape;
  }

  private static void put(ByteBuffer bytes, Object element, DataType type) {
    switch (type) {
      case BOOL -> bytes.put((byte) ((Boolean) element ? 1 : 0));
      case FLOAT16 -> bytes.putShort(Float.floatToFloat16(((Number) element).floatValue()));
      case FLOAT32 -> bytes.putFloat(((Number) element).floatValue());
      case FLOAT64 -> bytes.putDouble(((Number) element).doubleValue());
      default -> {
        long whole = ((Number) element).longValue();
        long[] range = Objects.requireNonNull(RANGES.get(type));
        if (whole < range[0] || whole > range[1])
          throw new IllegalArgumentException("it holds a number that does not fit " + type);
        for (int i = 0; i < type.byteSize(); i++) bytes.put((byte) (whole >> (Byte.SIZE * i)));
      }
    }
  }

  /**
   * The type of what {@link #write} gives. Spark has no numbers for some types, which stay raw
   * bytes.
   */
  static org.apache.spark.sql.types.DataType columnType(DataType type) {
    return switch (type) {
      case BOOL -> createArrayType(BooleanType, false);
      case INT4, INT8, INT16, INT32, UINT4, UINT8, UINT16 -> createArrayType(IntegerType, false);
      case INT64, UINT32 -> createArrayType(LongType, false);
      case FLOAT16, BFLOAT16, FLOAT32 -> createArrayType(FloatType, false);
      case FLOAT64 -> createArrayType(DoubleType, false);
      case STRING -> createArrayType(BinaryType, false);
      case UINT64, COMPLEX64, COMPLEX128 -> BinaryType;
    };
  }

  static Object write(Tensor tensor) {
    return switch (tensor.type()) {
      case BOOL ->
          IntStream.of(tensor.toIntArray()).mapToObj(each -> each != 0).toArray(Boolean[]::new);
      case INT4, INT8, INT16, INT32, UINT4, UINT8, UINT16 -> tensor.toIntArray();
      case INT64, UINT32 -> tensor.toLongArray();
      case FLOAT16, BFLOAT16, FLOAT32 -> tensor.toFloatArray();
      case FLOAT64 -> tensor.toDoubleArray();
      case STRING -> tensor.toByteStrings();
      case UINT64, COMPLEX64, COMPLEX128 -> tensor.memory().toArray(ValueLayout.JAVA_BYTE);
    };
  }
}
