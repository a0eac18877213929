package dev.tenon.formats.stablehlo.read;

import dev.tenon.core.build.Builder;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.hlo.HloElementwise.UniformQuantize;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.formats.stablehlo.mlir.ElementTypes;
import dev.tenon.formats.stablehlo.mlir.MlirType;
import dev.tenon.formats.stablehlo.mlir.MlirType.QuantizedElement;
import dev.tenon.formats.stablehlo.mlir.MlirType.Shaped;
import dev.tenon.formats.stablehlo.mlir.MlirType.Tuple;
import dev.tenon.formats.stablehlo.mlir.MlirValue;
import dev.tenon.formats.stablehlo.mlir.NarrowFloat;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/** How values of MLIR's types are held: as flat lists of tensors, some stored in a coarser form. */
final class HloTypes {
  private HloTypes() {}

  /** Tuples are flattened. Tokens only order effects, which Tenon keeps in order anyway. */
  static List<Shaped> tensors(List<MlirType> types) {
    List<Shaped> tensors = new ArrayList<>(types.size());
    for (MlirType type : types) {
      if (type instanceof Shaped shaped) tensors.add(shaped);
      else if (type instanceof Tuple(var parts)) tensors.addAll(tensors(parts));
      else if (!type.equals(MlirType.TOKEN))
        throw Code.UNSUPPORTED_OP.refuse("the type %s is not supported", type);
    }
    return tensors;
  }

  static DType computed(Shaped type) {
    return ElementTypes.held(
        type.element() instanceof QuantizedElement quantized
            ? quantized.expressed()
            : type.element());
  }

  /** Dequantizes those of the values that are quantized. */
  static List<Value> load(Builder b, List<Value> values, List<MlirValue> declared) {
    if (values.stream().noneMatch(value -> value.type().isQuantized())) return values;
    List<Shaped> types = tensors(MlirValue.types(declared));
    return IntStream.range(0, values.size())
        .mapToObj(
            i ->
                values.get(i).type().isQuantized()
                    ? b.cast(b.emit(new Dequantize(values.get(i))), computed(types.get(i)))
                    : values.get(i))
        .toList();
  }

  /** Quantizes or rounds a computed value, if its type asks for that. */
  static Value store(Builder b, Value value, Shaped type) {
    if (type.element()
        instanceof QuantizedElement(var storage, var _, var parameters, long min, long max)) {
      return b.emit(new UniformQuantize(value, ElementTypes.held(storage), parameters, min, max));
    }
    return NarrowFloat.of(type.element()).map(format -> format.round(b, value)).orElse(value);
  }

  static void check(Value value, Shaped type) {
    Shape shape = type.shape();
    Check.that(
        value.dtype() == ElementTypes.held(type.element())
            && value.type().isQuantized() == type.element() instanceof QuantizedElement
            && (shape == null || shape.mayEqual(value.shape())),
        "a value of %s is declared as %s",
        value,
        type);
  }
}
