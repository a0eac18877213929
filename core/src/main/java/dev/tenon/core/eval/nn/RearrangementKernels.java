package dev.tenon.core.eval.nn;

import dev.tenon.core.eval.kernel.Evaluates;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Rearrangements.BatchToSpace;
import dev.tenon.core.nn.Rearrangements.Dilate;
import dev.tenon.core.nn.Rearrangements.Reverse;
import dev.tenon.core.nn.Rearrangements.ReverseSequence;
import dev.tenon.core.nn.Rearrangements.SpaceToBatch;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Strides;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;
import dev.tenon.core.tensor.TensorType;
import java.util.Arrays;
import java.util.List;
import java.util.function.LongUnaryOperator;

/** Reference kernels of the ops that reverse, spread or interleave elements. */
final class RearrangementKernels {
  private RearrangementKernels() {}

  @Evaluates
  static Tensor reverse(Reverse op, TensorType type) {
    long[] strides = Strides.of(type.shape());
    long last = 0;
    for (int axis : op.axes()) {
      last += (type.shape().size(axis) - 1) * strides[axis];
      strides[axis] = -strides[axis];
    }
    return op.input().tensor().strided(type.shape(), last, strides);
  }

  @Evaluates
  static Tensor reverseSequence(ReverseSequence op, TensorType type) {
    long[] sizes = type.shape().sizes();
    long[] strides = Strides.of(type.shape());
    int axis = op.sequenceAxis();
    return op.input()
        .tensor()
        .gather(
            type.shape(),
            i -> {
              long[] at = Strides.coordinates(i, sizes);
              long length =
                  Check.index(op.lengths().tensor().getLong(at[op.batchAxis()]), sizes[axis] + 1);
              if (at[axis] < length) at[axis] = length - 1 - at[axis];
              return Strides.offset(at, strides);
            });
  }

  @Evaluates
  static Tensor dilate(Dilate op, TensorType type) {
    TensorBuffer out = TensorBuffer.copyOf(op.fill().tensor().broadcastTo(type.shape()));
    long[] strides = Strides.of(type.shape());
    Arrays.setAll(strides, axis -> strides[axis] * op.steps().get(axis));
    Shape x = op.input().shape();
    out.copyStrided(x.sizes(), 0, strides, op.input().tensor(), 0, Strides.of(x));
    return out.freeze();
  }

  @Evaluates(quantized = true)
  static Tensor spaceToBatch(SpaceToBatch op, TensorType type) {
    Quantization q = type.quantization();
    TensorBuffer out =
        q == null
            ? new TensorBuffer(type)
            : TensorBuffer.copyOf(Tensor.ofLongs(type, _ -> q.zeroPoints().getFirst()));
    Tensor x = op.input().tensor();
    LongUnaryOperator batched = batchedPosition(x.shape(), type.shape(), op.amounts(), op.block());
    for (long i = 0; i < x.count(); i++) out.copy(batched.applyAsLong(i), x, i);
    return out.freeze();
  }

  @Evaluates
  static Tensor batchToSpace(BatchToSpace op, TensorType type) {
    return op.input()
        .tensor()
        .gather(
            type.shape(),
            batchedPosition(type.shape(), op.input().shape(), op.amounts(), op.block()));
  }

  /** Maps a position in the spatial form to that of the same element in the batched form. */
  private static LongUnaryOperator batchedPosition(
      Shape spatial, Shape batched, Value amounts, List<Integer> block) {
    long[] sizes = spatial.sizes();
    long[] strides = Strides.of(batched);
    long[] sides = amounts.tensor().toLongs();
    return index -> {
      long[] at = Strides.coordinates(index, sizes);
      long cell = 0;
      for (int i = 0; i < block.size(); i++) {
        long padded = at[i + 1] + sides[2 * i];
        cell = cell * block.get(i) + padded % block.get(i);
        at[i + 1] = padded / block.get(i);
      }
      at[0] += cell * sizes[0];
      return Strides.offset(at, strides);
    };
  }
}
