package dev.tenon.formats.onnx.proto;

import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import java.util.Optional;

/** A name with the type that the file declares for it, of which any part may be missing. */
public final class ValueInfo {
  private static final int TENSOR_TYPE = 1;
  private static final int SEQUENCE_TYPE = 4;
  private static final int ELEM_TYPE = 1;
  private static final int SHAPE = 2;
  private static final int DIM = 1;
  private static final int DIM_VALUE = 1;
  private static final int DIM_PARAM = 2;

  private final String name;
  private final Message type;

  ValueInfo(String name, Message type) {
    this.name = name;
    this.type = type;
  }

  static ValueInfo of(Message info) {
    return new ValueInfo(info.text(1), info.message(2));
  }

  public String name() {
    return name;
  }

  public boolean isTensor() {
    return type.has(TENSOR_TYPE);
  }

  public boolean isSequence() {
    return type.has(SEQUENCE_TYPE);
  }

  /** The element type of a tensor, or of a sequence's tensors. */
  public Optional<DType> dtype() {
    if (isSequence())
      return new ValueInfo(name, type.message(SEQUENCE_TYPE).message(ELEM_TYPE)).dtype();
    long number = type.message(TENSOR_TYPE).integer(ELEM_TYPE);
    return number == 0 ? Optional.empty() : Optional.of(OnnxTypes.of(number));
  }

  /** A tensor's shape, in which a named size is a symbol with the file's own spelling. */
  public Optional<Shape> shape() {
    Message tensor = type.message(TENSOR_TYPE);
    if (!tensor.has(SHAPE)) return Optional.empty();
    return Optional.of(
        new Shape(tensor.message(SHAPE).messages(DIM).stream().map(ValueInfo::dim).toList()));
  }

  /** Some exporters write -1 for an open size. */
  private static Dim dim(Message dim) {
    if (dim.has(DIM_VALUE) && dim.integer(DIM_VALUE) >= 0) return Dim.of(dim.integer(DIM_VALUE));
    return dim.text(DIM_PARAM).isEmpty() ? Dim.UNKNOWN : Dim.symbol(dim.text(DIM_PARAM));
  }
}
