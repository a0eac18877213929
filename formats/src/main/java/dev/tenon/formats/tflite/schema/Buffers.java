package dev.tenon.formats.tflite.schema;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.util.Objects.requireNonNull;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Nibbles;
import dev.tenon.core.tensor.PackedBytes;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/** How a .tflite stores element types and constants. */
public final class Buffers {
  static final int RESOURCE_CODE = 13;
  static final int VARIANT_CODE = 14;

  /** Two-bit integers are read as i4. */
  private static final int I2_CODE = 19;

  private static final int MOST_PADDING = 64;

  /** By their codes. Null stands for resources and variants. */
  private static final List<@Nullable DType> TYPES =
      Arrays.asList(
          DType.F32,
          DType.F16,
          DType.I32,
          DType.U8,
          DType.I64,
          DType.STRING,
          DType.BOOL,
          DType.I16,
          DType.C64,
          DType.I8,
          DType.F64,
          DType.C128,
          DType.U64,
          null,
          null,
          DType.U32,
          DType.U16,
          DType.I4,
          DType.BF16,
          DType.I4,
          DType.U4);

  private Buffers() {}

  public static int code(DType type) {
    if (!TYPES.contains(type)) throw Code.NOT_CONVERTIBLE.refuse(".tflite has no %s tensors", type);
    return TYPES.indexOf(type);
  }

  public static DType dtype(int code) {
    DType type = code < TYPES.size() ? TYPES.get(code) : null;
    if (type == null)
      throw Code.UNSUPPORTED_OP.refuse("tensors of the type with code %d are not supported", code);
    return type;
  }

  /** Refuses blocks that LiteRT would misread: it takes scales as f16, and ignores zero points. */
  public static void checkBlocks(TensorType type) {
    Quantization q = type.quantization();
    Shape shape = type.shape();
    if (q == null
        || shape.rank() != 2
        || q.axis() != 1
        || !q.isSymmetric()
        || q.scales().stream()
            .anyMatch(
                scale ->
                    scale < 0
                        || Float.float16ToFloat(Float.floatToFloat16(scale.floatValue())) != scale))
      throw Code.NOT_CONVERTIBLE.refuse(
          ".tflite has no blocks but along a matrix's rows, with positive f16 scales and no zero"
              + " points");
  }

  static Tensor blockScales(TensorType type) {
    checkBlocks(type);
    Quantization q = requireNonNull(type.quantization());
    Shape shape = type.shape();
    return Tensor.ofDoubles(
        TensorType.of(DType.F16, shape.size(0), shape.size(1) / q.blockSize()),
        i -> q.scales().get((int) i));
  }

  public static long byteSize(Tensor tensor) {
    if (tensor.dtype() == DType.STRING) return PackedBytes.pack(tensor).byteSize();
    return tensor.dtype().bits() == 4 ? (tensor.count() + 1) / 2 : tensor.type().byteSize();
  }

  public static Tensor decode(TensorType type, MemorySegment data) {
    return decode(code(type.dtype()), type, data);
  }

  static Tensor decode(int code, TensorType type, MemorySegment data) {
    if (type.dtype() == DType.STRING) return strings(type, data);
    int bits = code == I2_CODE ? 2 : type.dtype().bits() == 4 ? 4 : Byte.SIZE;
    int perByte = Byte.SIZE / bits;
    long size = Math.ceilDiv(type.byteSize(), perByte);
    // Some writers pad a buffer, but more than that means that the shape is wrong.
    if (data.byteSize() < size || data.byteSize() - size >= MOST_PADDING) {
      throw LiteParser.damaged(
          "%s takes %d bytes, but its buffer has %d", type, size, data.byteSize());
    }
    if (perByte == 1) return Tensor.wrap(type, data.asSlice(0, size));
    if (bits == 4) return Nibbles.unpack(type, data);
    Tensor packed = LiteParser.bytes(data);
    return Tensor.pending(
        type,
        bits,
        List.of(packed),
        () ->
            Tensor.ofLongs(
                type,
                i ->
                    packed.getLong(i / perByte)
                        << (Long.SIZE - (i % perByte + 1) * bits)
                        >> (Long.SIZE - bits)));
  }

  private static Tensor strings(TensorType type, MemorySegment data) {
    long count = type.shape().count();
    Tensor offsets =
        Tensor.wrap(
            TensorType.of(DType.I32, count + 1),
            data.asSlice(Integer.BYTES, (count + 1) * Integer.BYTES));
    return Tensor.strings(
        type.shape(),
        LongStream.range(0, count)
            .mapToObj(
                i -> data.asSlice(offsets.getLong(i), offsets.getLong(i + 1) - offsets.getLong(i)))
            .map(bytes -> new String(bytes.toArray(JAVA_BYTE), ISO_8859_1))
            .toList());
  }
}
