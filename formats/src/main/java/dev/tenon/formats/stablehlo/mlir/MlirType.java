package dev.tenon.formats.stablehlo.mlir;

import static java.util.stream.Collectors.joining;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.TensorType;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** A type as MLIR has it, which may be one that Tenon cannot compute with. */
public sealed interface MlirType {
  Named TOKEN = new Named("!stablehlo.token");

  /**
   * A type with nothing inside it that matters here, by its text: {@code f32}, {@code
   * complex<f32>}.
   */
  record Named(String name) implements MlirType {
    public static Named of(DType type) {
      return new Named(
          switch (type) {
            case BOOL -> "i1";
            case C64, C128 -> "complex<" + type.part() + ">";
            case STRING -> throw Code.NOT_CONVERTIBLE.refuse("StableHLO has no strings");
            default -> type.isUnsigned() ? "ui" + type.bits() : type.toString();
          });
    }

    @Override
    public String toString() {
      return name;
    }
  }

  /**
   * An element that stands for {@code expressed} numbers, and is stored within {@code min..max}.
   */
  record QuantizedElement(
      MlirType storage, MlirType expressed, Quantization parameters, long min, long max)
      implements MlirType {
    @Override
    public String toString() {
      String pairs =
          IntStream.range(0, parameters.scales().size())
              .mapToObj(i -> parameters.scales().get(i) + ":" + parameters.zeroPoints().get(i))
              .collect(joining(", "));
      return "!quant.uniform<%s<%d:%d>:%s%s>"
          .formatted(
              storage.toString().replace("ui", "u"),
              min,
              max,
              expressed,
              parameters.axis() < 0 ? ", " + pairs : ":" + parameters.axis() + ", {" + pairs + "}");
    }
  }

  /** A tensor, with no shape if it is unranked. */
  record Shaped(@Nullable Shape shape, MlirType element) implements MlirType {
    /** Symbols become unknown sizes, since MLIR has none. */
    public static Shaped of(TensorType type) {
      MlirType element = Named.of(type.dtype());
      Quantization quantization = type.quantization();
      if (quantization != null && quantization.blockSize() > 0)
        throw Code.NOT_CONVERTIBLE.refuse(
            "only constants with a scale for each block can be written as StableHLO");
      if (quantization != null)
        element =
            new QuantizedElement(
                element, Named.of(DType.F32), quantization, type.dtype().min(), type.dtype().max());
      return new Shaped(Shape.partial(type.shape().partialSizes()), element);
    }

    /** The type that Tenon holds the tensor in. */
    public TensorType tensorType() {
      if (shape == null) throw Code.UNSUPPORTED_OP.refuse("%s has no rank", this);
      return new TensorType(
          ElementTypes.held(element),
          shape,
          element instanceof QuantizedElement quantized ? quantized.parameters() : null);
    }

    @Override
    public String toString() {
      return "tensor<"
          + (shape == null ? "*x" : shape.dims().stream().map(dim -> dim + "x").collect(joining()))
          + element
          + ">";
    }
  }

  /** Several values as one. */
  record Tuple(List<MlirType> parts) implements MlirType {
    @Override
    public String toString() {
      return "tuple<" + list(parts) + ">";
    }
  }

  /** The type of a function, or of an op. */
  record Arrow(List<MlirType> inputs, List<MlirType> results) implements MlirType {
    @Override
    public String toString() {
      return "("
          + list(inputs)
          + ") -> "
          + (results.size() == 1 ? list(results) : "(" + list(results) + ")");
    }
  }

  private static String list(List<MlirType> types) {
    return types.stream().map(MlirType::toString).collect(joining(", "));
  }
}
