package dev.tenon.core.compose;

import static java.util.Objects.requireNonNull;

import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.Layout.Transpose;
import dev.tenon.core.nn.Shapes.Reshapes;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Rearranges stored weights together with their scales, so that they need not become floats. */
public final class QuantizedConstants {
  private QuantizedConstants() {}

  /**
   * The quantized constant that a value is the dequantization of, through any transposes and
   * reshapes. It is null if there is none, or if a reshape mixes the axis of the scales with
   * others.
   */
  public static @Nullable Tensor behind(Value x) {
    Deque<Value> moves = new ArrayDeque<>();
    while (x.producer() instanceof Transpose || x.producer() instanceof Reshapes) {
      moves.push(x);
      x = x.producer().operands().getFirst();
    }
    if (!(x.producer() instanceof Dequantize(Value stored)
        && stored.isConstant()
        && stored.type().isQuantized())) return null;
    Tensor weights = stored.tensor();
    for (Value moved : moves) {
      weights =
          moved.producer() instanceof Transpose transpose
              ? transposed(weights, transpose.permutation())
              : reshaped(weights, moved.shape());
      if (weights == null) return null;
    }
    return weights;
  }

  public static Tensor transposed(Tensor weights, List<Integer> order) {
    Quantization q = requireNonNull(weights.type().quantization());
    int axis = order.indexOf(q.axis());
    Quantization turned =
        q.blockSize() == 0
            ? new Quantization(q.scales(), q.zeroPoints(), axis, 0)
            : Quantization.of(
                q.scaleTensor(weights.shape()).transpose(order),
                q.zeroPointTensor(weights.type()).transpose(order),
                axis,
                q.blockSize());
    Tensor plain = weights.as(weights.type().with(weights.dtype()));
    TensorType type = new TensorType(plain.dtype(), plain.shape().select(order), turned);
    // Weights that are still packed stay so. Others are read too often to be transposed each time.
    return plain.pendingDepth() > 0
        ? Tensor.pending(type, order, List.of(plain), () -> plain.transpose(order))
        : plain.transpose(order).as(type).parked();
  }

  /** Null unless the axis of the scales is also an axis of the new shape. */
  public static @Nullable Tensor reshaped(Tensor weights, Shape shape) {
    Quantization q = requireNonNull(weights.type().quantization());
    if (!shape.isStatic()) return null;
    if (q.axis() < 0) return weights.reshape(shape);
    Shape old = weights.shape();
    for (int axis = 0; axis < shape.rank(); axis++) {
      if (shape.size(axis) == old.size(q.axis())
          && shape.from(axis).count() == old.from(q.axis()).count()) {
        Quantization moved = new Quantization(q.scales(), q.zeroPoints(), axis, q.blockSize());
        return weights.as(new TensorType(weights.dtype(), shape, moved));
      }
    }
    return null;
  }
}
