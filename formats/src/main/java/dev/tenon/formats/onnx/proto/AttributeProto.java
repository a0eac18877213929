package dev.tenon.formats.onnx.proto;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.lang.foreign.MemorySegment;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** An {@code AttributeProto}. Asking for another type than it has is a refusal. */
public final class AttributeProto {
  /** A type's number in {@code AttributeType}, and the field that holds a value of it. */
  private enum Type {
    FLOAT(1, 2),
    INT(2, 3),
    STRING(3, 4),
    TENSOR(4, 5),
    GRAPH(5, 6),
    FLOATS(6, 7),
    INTS(7, 8),
    STRINGS(8, 9),
    SPARSE_TENSOR(11, 22),
    TYPE_PROTO(13, 14);

    private final int number;
    private final int field;

    Type(int number, int field) {
      this.number = number;
      this.field = field;
    }
  }

  private static final int NAME = 1;
  private static final int TYPE = 20;
  private static final int REF_ATTR_NAME = 21;

  private final Message message;
  private final @Nullable GraphProto graph;
  private final @Nullable StoredTensor tensor;

  AttributeProto(Message message, ExternalData external) {
    this.message = message;
    graph = is(Type.GRAPH) ? GraphProto.of(message.message(Type.GRAPH.field), external) : null;
    Type stored = is(Type.SPARSE_TENSOR) ? Type.SPARSE_TENSOR : Type.TENSOR;
    tensor =
        is(stored)
            ? new StoredTensor(message.message(stored.field), stored != Type.TENSOR, external)
            : null;
  }

  public String name() {
    return message.text(NAME);
  }

  /** In a function's body, the attribute of the call that this stands for. Otherwise empty. */
  public String reference() {
    return message.text(REF_ATTR_NAME);
  }

  /** The oldest files do not state the type. */
  private boolean is(Type type) {
    return message.has(TYPE) ? message.integer(TYPE) == type.number : message.has(type.field);
  }

  private int field(Type type) {
    if (!is(type)) throw Code.INVALID_OP.refuse("the attribute '%s' must be %s", name(), type);
    return type.field;
  }

  public long integer() {
    return message.integer(field(Type.INT));
  }

  public long[] integers() {
    return message.integers(field(Type.INTS));
  }

  public double real() {
    double[] values = floats(field(Type.FLOAT));
    return values.length == 0 ? 0 : values[values.length - 1];
  }

  public double[] reals() {
    return floats(field(Type.FLOATS));
  }

  private double[] floats(int field) {
    MemorySegment bytes = message.fixed(field);
    return Tensor.wrap(TensorType.of(DType.F32, bytes.byteSize() / Float.BYTES), bytes).toDoubles();
  }

  public String text() {
    return message.text(field(Type.STRING));
  }

  public List<String> texts() {
    return message.texts(field(Type.STRINGS));
  }

  /** A tensor, or a number, a string or a list of either as a scalar or a vector. */
  public Tensor tensor() {
    if (tensor != null) return tensor.tensor();
    if (is(Type.INT)) return Tensor.vector(DType.I64, integer()).reshape(Shape.SCALAR);
    if (is(Type.INTS)) return Tensor.vector(DType.I64, integers());
    if (is(Type.FLOAT)) return Tensor.scalar(DType.F32, real());
    if (is(Type.FLOATS)) {
      double[] values = reals();
      return Tensor.ofDoubles(TensorType.of(DType.F32, values.length), i -> values[(int) i]);
    }
    Type type = is(Type.STRING) ? Type.STRING : Type.STRINGS;
    List<String> strings =
        message.slices(field(type)).stream()
            .map(each -> new String(each.toArray(JAVA_BYTE), ISO_8859_1))
            .toList();
    return type == Type.STRINGS
        ? Tensor.strings(Shape.of(strings.size()), strings)
        : Tensor.strings(Shape.SCALAR, strings.isEmpty() ? List.of("") : strings);
  }

  /** Null if the attribute is not a graph. */
  public @Nullable GraphProto graph() {
    return graph;
  }

  public ValueInfo type() {
    return new ValueInfo(name(), message.message(field(Type.TYPE_PROTO)));
  }
}
