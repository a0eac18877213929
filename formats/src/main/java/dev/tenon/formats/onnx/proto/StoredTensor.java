package dev.tenon.formats.onnx.proto;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Check;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Nibbles;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;
import dev.tenon.core.tensor.TensorType;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * A {@code TensorProto} or a {@code SparseTensorProto}. It is decoded on first use, so one that the
 * model does not need cannot make it unreadable.
 */
public final class StoredTensor {
  private static final int DIMS = 1;
  private static final int DATA_TYPE = 2;
  private static final int FLOAT_DATA = 4;
  private static final int INT32_DATA = 5;
  private static final int STRING_DATA = 6;
  private static final int INT64_DATA = 7;
  private static final int NAME = 8;
  private static final int RAW_DATA = 9;
  private static final int DOUBLE_DATA = 10;
  private static final int UINT64_DATA = 11;
  private static final int EXTERNAL_DATA = 13;
  private static final int DATA_LOCATION = 14;

  private static final int SPARSE_VALUES = 1;
  private static final int SPARSE_INDICES = 2;
  private static final int SPARSE_DIMS = 3;

  private final Message message;
  private final boolean sparse;
  private final ExternalData external;
  private @Nullable Tensor decoded;

  StoredTensor(Message message, boolean sparse, ExternalData external) {
    this.message = message;
    this.sparse = sparse;
    this.external = external;
  }

  String name() {
    return (sparse ? message.message(SPARSE_VALUES) : message).text(NAME);
  }

  public Tensor tensor() {
    try {
      if (decoded == null) decoded = sparse ? scattered() : dense(message);
      return decoded;
    } catch (Refusal refusal) {
      throw refusal.about("the tensor '" + name() + "'");
    }
  }

  private Tensor dense(Message proto) {
    DType dtype = OnnxTypes.of(proto.integer(DATA_TYPE));
    TensorType type = new TensorType(dtype, Shape.of(proto.integers(DIMS)));
    if (dtype == DType.STRING)
      return Tensor.strings(
          type.shape(),
          proto.slices(STRING_DATA).stream()
              .map(each -> new String(each.toArray(JAVA_BYTE), ISO_8859_1))
              .toList());
    if (dtype.bits() != 4) return Tensor.wrap(type, bytes(proto, dtype, type.byteSize()));
    return Nibbles.unpack(type, bytes(proto, dtype, Math.ceilDiv(type.shape().count(), 2)));
  }

  /** The elements as {@code raw_data} would hold them, wherever they are stored. */
  private MemorySegment bytes(Message proto, DType dtype, long size) {
    if (proto.integer(DATA_LOCATION) == 1) {
      Map<String, String> entries = new HashMap<>();
      proto.messages(EXTERNAL_DATA).forEach(entry -> entries.put(entry.text(1), entry.text(2)));
      return external.bytes(entries, size);
    }
    if (proto.has(RAW_DATA)) return proto.slices(RAW_DATA).getLast();
    return switch (dtype) {
      case F32, C64 -> proto.fixed(FLOAT_DATA);
      case F64, C128 -> proto.fixed(DOUBLE_DATA);
      case I64 -> Tensor.vector(dtype, proto.integers(INT64_DATA)).bytes();
      case U32, U64 -> Tensor.vector(dtype, proto.integers(UINT64_DATA)).bytes();
      // Each of these integers holds the bits of one float, or of two nibbles.
      case F16, BF16 -> Tensor.vector(DType.U16, proto.integers(INT32_DATA)).bytes();
      case I4, U4 -> Tensor.vector(DType.U8, proto.integers(INT32_DATA)).bytes();
      default -> Tensor.vector(dtype, proto.integers(INT32_DATA)).bytes();
    };
  }

  /** The indices are row-major positions, or one row of coordinates for each value. */
  private Tensor scattered() {
    Tensor values = dense(message.message(SPARSE_VALUES)).resolved();
    Tensor indices = dense(message.message(SPARSE_INDICES)).resolved();
    Shape shape = Shape.of(message.integers(SPARSE_DIMS));
    long[] extents = indices.shape().rank() == 2 ? shape.sizes() : new long[] {shape.count()};
    if (indices.dtype() != DType.I64 || indices.count() != values.count() * extents.length)
      throw Code.DAMAGED_FILE.refuse("its indices %s do not match its values", indices.type());
    TensorBuffer out = new TensorBuffer(values.type().with(shape));
    for (long i = 0; i < values.count(); i++) {
      long at = 0;
      for (int axis = 0; axis < extents.length; axis++)
        at =
            at * extents[axis]
                + Check.index(indices.getLong(i * extents.length + axis), extents[axis]);
      out.copy(at, values, i);
    }
    return out.freeze();
  }
}
