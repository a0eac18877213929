package dev.tenon.formats.tflite.schema;

import static dev.tenon.formats.tflite.schema.LiteParser.damaged;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.ElementList;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.tflite.schema.LiteModel.Ranges;
import dev.tenon.formats.tflite.schema.LiteModel.Role;
import dev.tenon.formats.tflite.schema.LiteModel.Slot;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.IntFunction;

/** Parses and checks the tensors of a .tflite. The numbers are the schema's slots. */
final class TensorParser {
  static final int BLOCKWISE = 2;

  private final IntFunction<MemorySegment> buffers;

  /**
   * Tensors of one type and buffer are one object, so that none need be read to find them equal.
   */
  private final Map<List<Object>, Tensor> constants = new HashMap<>();

  TensorParser(IntFunction<MemorySegment> buffers) {
    this.buffers = buffers;
  }

  List<Slot> parse(List<FlatTable> tables) {
    List<Slot> slots = new ArrayList<>();
    for (FlatTable table : tables) {
      String name = LiteParser.within(() -> "tensor " + slots.size(), () -> table.string(3));
      String subject = "the tensor " + (name.isEmpty() ? slots.size() : "'" + name + "'");
      try {
        slots.add(
            LiteParser.within(() -> subject, () -> withRanges(slot(name, table, tables), table)));
      } catch (Refusal refusal) {
        throw refusal.about(subject);
      }
    }
    return slots;
  }

  private static Slot withRanges(Slot slot, FlatTable tensor) {
    boolean integer = slot.type().dtype().isInteger();
    return tensor
        .table(4)
        .map(
            table ->
                new Ranges(
                    table.floats(0),
                    table.floats(1),
                    integer ? List.of() : table.floats(2),
                    integer ? List.of() : table.longs(3)))
        .map(slot::with)
        .orElse(slot);
  }

  private Slot slot(String name, FlatTable tensor, List<FlatTable> all) {
    int code = tensor.smallInteger(1);
    Shape initial = shape(tensor.integers(0));
    if (code == Buffers.RESOURCE_CODE || code == Buffers.VARIANT_CODE) {
      return new Slot(
          name,
          new TensorType(DType.I32, initial),
          code == Buffers.RESOURCE_CODE ? Role.RESOURCE : Role.VARIANT,
          null);
    }
    if (tensor.integer(10, 0) != 0)
      throw Code.UNSUPPORTED_OP
          .refuse("its data is in another file")
          .hint("export the model with its weights inside");
    MemorySegment data = data(tensor);
    boolean constant = data.byteSize() > 0 || tensor.has(6);
    Shape shape = constant || tensor.integers(7).isEmpty() ? initial : shape(tensor.integers(7));
    if (constant && !shape.isStatic()) throw damaged("a constant cannot have the shape %s", shape);
    DType dtype = Buffers.dtype(code);
    if (dtype == DType.STRING && tensor.has(6)) throw damaged("strings cannot be sparse");
    Quantization quantization =
        tensor
            .table(4)
            .filter(_ -> dtype.isInteger())
            .flatMap(table -> quantization(table, dtype, shape, all))
            .orElse(null);
    TensorType type = new TensorType(dtype, shape, quantization);
    Role role = tensor.smallInteger(5) == 0 ? Role.PLAIN : Role.VARIABLE;
    if (constant) {
      Tensor values =
          tensor.has(6)
              ? Sparsity.decode(
                  tensor.table(6).orElseThrow(), type, (part) -> Buffers.decode(code, part, data))
              : constants.computeIfAbsent(
                  List.of(tensor.integer(2, 0), code, type), _ -> Buffers.decode(code, type, data));
      return new Slot(name, type, role, values);
    }
    if (!initial.isStatic() || !initial.mayEqual(shape)) return new Slot(name, type, role, null);
    return new Slot(
        name, type, role, null, shape.rank() > 0 || tensor.smallInteger(8) != 0 ? initial : null);
  }

  private MemorySegment data(FlatTable tensor) {
    return tensor.integer(2, 0) == 0 ? MemorySegment.NULL : buffers.apply(tensor.integer(2, 0));
  }

  private static Shape shape(List<Integer> sizes) {
    if (sizes.stream().anyMatch(size -> size < -1))
      throw damaged("the shape %s has a negative size", sizes);
    return Shape.partial(sizes.stream().mapToLong(Integer::longValue).toArray());
  }

  private Optional<Quantization> quantization(
      FlatTable table, DType dtype, Shape shape, List<FlatTable> all) {
    if (table.smallInteger(4) > BLOCKWISE) throw severalAxes();
    if (table.smallInteger(4) == BLOCKWISE && table.has(5)) {
      FlatTable blocks = table.table(5).orElseThrow();
      if (!blocks.integers(3).isEmpty()) throw severalAxes();
      List<Double> scales = ElementList.doubles(parameters(all.get(blocks.integer(0, 0))));
      // A writer with no zero points gives -1, or leaves the field out.
      List<Long> zeros =
          blocks.integer(1, -1) < 0
              ? List.of()
              : ElementList.longs(parameters(all.get(blocks.integer(1, 0))));
      return Optional.of(checked(scales, zeros, shape.rank() - 1, blocks.integer(2, 0), dtype));
    }
    List<Double> scales = table.floats(2);
    // Some writers spell "not quantized" as a scale of 0.
    if (scales.isEmpty() || scales.equals(List.of(0.0))) return Optional.empty();
    // Old converters gave a bias the axis of its filter.
    int axis = scales.size() == 1 ? -1 : shape.rank() == 1 ? 0 : table.integer(6, 0);
    return Optional.of(checked(scales, table.longs(3), axis, 0, dtype));
  }

  private static Refusal severalAxes() {
    return Code.UNSUPPORTED_OP.refuse(
        "scales over several axes, or blocks with a shape, are not supported");
  }

  private Tensor parameters(FlatTable tensor) {
    int code = tensor.smallInteger(1);
    Tensor values =
        Buffers.decode(
            code, new TensorType(Buffers.dtype(code), shape(tensor.integers(0))), data(tensor));
    if (!values.dtype().isReal())
      throw damaged("%s cannot hold scales or zero points", values.type());
    tensor.copies(values.count());
    return values;
  }

  private static Quantization checked(
      List<Double> scales, List<Long> zeros, int axis, int blockSize, DType dtype) {
    for (double scale : scales) {
      if (!Double.isFinite(scale) || scale < 0) throw damaged("%s cannot be a scale", scale);
    }
    for (long zero : zeros) {
      if (zero < dtype.min() || zero > dtype.max())
        throw damaged("%d cannot be a zero point of %s", zero, dtype);
    }
    if (zeros.size() > 1) return new Quantization(scales, zeros, axis, blockSize);
    long zero = zeros.isEmpty() ? 0 : zeros.getFirst();
    return new Quantization(
        scales,
        blockSize == 0
            ? Collections.nCopies(scales.size(), zero)
            : ElementList.longs(Tensor.vector(dtype, zero).splat(Shape.of(scales.size()))),
        axis,
        blockSize);
  }
}
