package dev.tenon.formats.onnx.quantized;

import dev.tenon.core.build.Builder;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Cast;
import dev.tenon.core.nn.ElementwiseOps.Clamp;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.tensor.DType;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * ONNX's formula for quantizing, in plain arithmetic. It rounds ties to even, which {@code
 * nn.quantize} does not promise, so it stays wherever the model uses the integers themselves.
 *
 * @param result the integers, before they are cast from f32
 */
record QdqRounding(Value real, Value scale, Value zero, Value result) {
  static Value spell(Value real, Value scale, Value zero, DType storage, Builder b) {
    Value steps = b.add(b.unary(Unary.Kind.ROUND, b.div(real, scale)), zero);
    return b.cast(b.clamp(steps, (double) storage.min(), (double) storage.max()), storage);
  }

  /** The parts of what {@link #spell} gave, or null for any other value. */
  static @Nullable QdqRounding of(Value x) {
    return x.producer() instanceof Cast(Value result, DType storage)
            && result.dtype() == DType.F32
            && result.producer() instanceof Clamp(Value steps, double low, double high)
            && low == (double) storage.min()
            && high == (double) storage.max()
            && steps.producer() instanceof Binary(Binary.Kind sum, Value rounded, Value zero)
            && sum == Binary.Kind.ADD
            && ExactSums.isWhole(zero)
            && rounded.producer() instanceof Unary(Unary.Kind round, Value ratio)
            && round == Unary.Kind.ROUND
            && ratio.producer() instanceof Binary(Binary.Kind divide, Value real, Value scale)
            && divide == Binary.Kind.DIV
        ? new QdqRounding(real, scale, zero, result)
        : null;
  }

  /** The grid of signed bytes that this rounds to, if its parameters are two known numbers. */
  @Nullable Affine grid(DType storage) {
    boolean known =
        Stream.of(scale, zero).allMatch(each -> each.isConstant() && each.rank() == 0)
            && scale.tensor().allMatch(Bytes::isScale)
            && zero.tensor()
                .allMatch(z -> z >= (double) storage.min() && z <= (double) storage.max());
    return known
        ? Bytes.grid(scale.tensor().getDouble(0), (long) zero.tensor().getDouble(0), storage)
        : null;
  }
}
