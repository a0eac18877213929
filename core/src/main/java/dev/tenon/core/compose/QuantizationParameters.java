package dev.tenon.core.compose;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.function.IntToDoubleFunction;

/** The scales and zero points of a quantized tensor, for arithmetic that spells quantizing out. */
public final class QuantizationParameters {
  private QuantizationParameters() {}

  /** An f32 number for each pair of parameters, shaped to broadcast against the tensor. */
  public static Value perPair(Builder b, Quantization q, Shape shape, IntToDoubleFunction number) {
    if (q.axis() < 0) return b.scalar(DType.F32, number.applyAsDouble(0));
    Value all =
        Value.of(
            Tensor.ofDoubles(
                TensorType.of(DType.F32, q.scales().size()), i -> number.applyAsDouble((int) i)));
    if (q.blockSize() == 0) return b.along(q.axis(), shape.rank(), all);
    Shape blocks = shape.with(q.axis(), shape.dim(q.axis()).over(Dim.of(q.blockSize())));
    Value repeated =
        b.broadcastTo(
            b.reshape(all, blocks.insert(q.axis() + 1, Dim.ONE).sizes()),
            b.indices(blocks.insert(q.axis() + 1, Dim.of(q.blockSize())).sizes()));
    return b.reshape(repeated, shape.sizes());
  }

  public static Value scales(Builder b, Quantization q, Shape shape) {
    return perPair(b, q, shape, q.scales()::get);
  }

  public static Value zeroPoints(Builder b, Quantization q, Shape shape) {
    return perPair(b, q, shape, i -> q.zeroPoints().get(i).doubleValue());
  }
}
