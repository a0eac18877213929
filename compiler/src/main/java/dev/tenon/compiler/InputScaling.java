package dev.tenon.compiler;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Copier;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Location;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.ElementwiseOps.Quantize;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.TensorType;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/**
 * Says how the bytes that a float input will arrive as stand for numbers: {@code real = (byte -
 * mean) / deviation}.
 */
public record InputScaling(DType storage, double mean, double deviation) {
  private Optional<Quantization> grid(DType type) {
    boolean whole = mean == Math.rint(mean) && mean >= storage.min() && mean <= storage.max();
    return whole
        ? Optional.of(
            Quantization.perTensor(
                (float) (1 / deviation), (long) mean - storage.min() + type.min()))
        : Optional.empty();
  }

  /** The inputs stay floats, but are rounded to the bytes' grid, which the quantizer then keeps. */
  public static Signature annotate(Signature signature, List<InputScaling> scalings) {
    return wrap(
        signature,
        scalings,
        (b, scaling, type) -> {
          Quantization grid =
              scaling
                  .grid(DType.I8)
                  .orElseThrow(
                      () ->
                          Code.QUANTIZATION
                              .refuse(
                                  "the mean %s is not a value of %s, so an integer model could not hold 0",
                                  scaling.mean, scaling.storage)
                              .hint(
                                  "give a whole number from "
                                      + scaling.storage.min()
                                      + " to "
                                      + scaling.storage.max()));
          return b.emit(new Dequantize(b.emit(new Quantize(b.parameter(type), DType.I8, grid))));
        });
  }

  /** The inputs become bytes, which the model turns into floats. */
  public static Signature decode(Signature signature, List<InputScaling> scalings) {
    return wrap(
        signature,
        scalings,
        (b, scaling, type) -> {
          Quantization grid = scaling.grid(scaling.storage).orElse(null);
          Value bytes = b.parameter(new TensorType(scaling.storage, type.shape(), grid));
          if (grid != null) return b.emit(new Dequantize(bytes));
          Value x = b.cast(bytes, DType.F32);
          return b.mul(b.sub(x, b.like(x, scaling.mean)), 1 / scaling.deviation);
        });
  }

  private interface Entrance {
    Value make(Builder b, InputScaling scaling, TensorType type);
  }

  /** There is one scaling for each input, but only those of f32 inputs count. */
  private static Signature wrap(
      Signature signature, List<InputScaling> scalings, Entrance entrance) {
    Builder b = new Builder();
    List<Value> arguments = new ArrayList<>();
    for (TensorType type : signature.body().parameterTypes()) {
      b.at(new Location.Node(signature.inputs().get(arguments.size())));
      arguments.add(
          type.dtype() == DType.F32
              ? entrance.make(b, scalings.get(arguments.size()), type)
              : b.parameter(type));
    }
    return signature.with(b.finish(new Copier().inline(signature.body(), b, arguments)));
  }
}
