package dev.tenon.core.eval.nn;

import dev.tenon.core.eval.kernel.Evaluates;
import dev.tenon.core.eval.math.Scalars;
import dev.tenon.core.ir.Check;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Scatters.Scatter;
import dev.tenon.core.nn.Scatters.ScatterNd;
import dev.tenon.core.nn.Scatters.Segment;
import dev.tenon.core.nn.Scatters.UpdateSlice;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Strides;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;
import dev.tenon.core.tensor.TensorType;
import java.util.Arrays;
import java.util.function.DoubleBinaryOperator;
import java.util.function.LongBinaryOperator;
import org.jspecify.annotations.Nullable;

/** Reference kernels of the ops that write elements at given positions. */
final class ScatterKernels {
  private ScatterKernels() {}

  @Evaluates
  static Tensor updateSlice(UpdateSlice op, TensorType type) {
    Shape box = op.update().shape();
    long[] corner = op.begin().tensor().toLongs();
    Arrays.setAll(
        corner, axis -> Math.clamp(corner[axis], 0, type.shape().size(axis) - box.size(axis)));
    long[] strides = Strides.of(type.shape());
    TensorBuffer out = TensorBuffer.copyOf(op.input().tensor());
    out.copyStrided(
        box.sizes(),
        Strides.offset(corner, strides),
        strides,
        op.update().tensor(),
        0,
        Strides.of(box));
    return out.freeze();
  }

  @Evaluates
  static Tensor scatter(Scatter op, TensorType type) {
    Binary.Kind step =
        op.kind() == Scatter.Kind.REPLACE ? null : Reduce.Kind.valueOf(op.kind().name()).step();
    return combine(
        step,
        op.input().tensor(),
        IndexingKernels.sliceNumbers(op.indices(), type.shape()),
        op.updates().tensor());
  }

  @Evaluates
  static Tensor scatterNd(ScatterNd op, TensorType type) {
    return combine(
        Binary.Kind.ADD,
        Tensor.zeros(type),
        IndexingKernels.sliceNumbers(op.indices(), type.shape()),
        op.updates().tensor());
  }

  @Evaluates
  static Tensor segment(Segment op, TensorType type) {
    Reduce.Kind kind = Reduce.Kind.valueOf(op.kind().name());
    Tensor start = Tensor.scalar(type.dtype(), op.identity()).splat(type.shape());
    long[] rows =
        Arrays.stream(op.ids().tensor().toLongs())
            .map(id -> id < 0 ? -1 : Check.index(id, type.shape().size(0)))
            .toArray();
    return combine(kind.step(), start, rows, op.input().tensor());
  }

  /**
   * Takes each slice of the updates into the numbered slice, unless the number is negative. No step
   * replaces.
   */
  private static Tensor combine(
      Binary.@Nullable Kind step, Tensor start, long[] slices, Tensor updates) {
    TensorBuffer out = TensorBuffer.copyOf(start);
    DType type = start.dtype();
    long length = slices.length == 0 ? 0 : updates.count() / slices.length;
    for (int slice = 0; slice < slices.length; slice++) {
      if (slices[slice] < 0) continue;
      long to = slices[slice] * length;
      long from = slice * length;
      if (step == null) {
        out.copy(to, updates, from, length);
      } else if (type.isFloat()) {
        DoubleBinaryOperator f = Scalars.real(step, type);
        for (long i = 0; i < length; i++)
          out.setDouble(
              to + i, f.applyAsDouble(out.getDouble(to + i), updates.getDouble(from + i)));
      } else {
        LongBinaryOperator f = Scalars.integer(step, type);
        for (long i = 0; i < length; i++)
          out.setLong(to + i, f.applyAsLong(out.getLong(to + i), updates.getLong(from + i)));
      }
    }
    return out.freeze();
  }
}
