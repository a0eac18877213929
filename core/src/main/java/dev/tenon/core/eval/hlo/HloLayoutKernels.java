package dev.tenon.core.eval.hlo;

import dev.tenon.core.eval.kernel.Evaluates;
import dev.tenon.core.hlo.HloIndexing.DynamicSlice;
import dev.tenon.core.hlo.HloIndexing.HloGather;
import dev.tenon.core.hlo.HloLayout.BroadcastInDim;
import dev.tenon.core.hlo.HloLayout.DynamicReshape;
import dev.tenon.core.hlo.HloLayout.HloPad;
import dev.tenon.core.hlo.HloLayout.HloSlice;
import dev.tenon.core.hlo.HloLayout.Iota;
import dev.tenon.core.tensor.Strides;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;
import dev.tenon.core.tensor.TensorType;
import java.util.Arrays;

/** Reference kernels of StableHLO's ops that move elements. */
final class HloLayoutKernels {
  private HloLayoutKernels() {}

  @Evaluates
  static Tensor broadcast(BroadcastInDim op, TensorType type) {
    long[] own = Strides.broadcast(op.operand().shape(), op.operand().shape());
    long[] strides = new long[type.shape().rank()];
    for (int axis = 0; axis < own.length; axis++) strides[op.dimensions().get(axis)] = own[axis];
    return op.operand().tensor().strided(type.shape(), 0, strides);
  }

  @Evaluates
  static Tensor reshape(DynamicReshape op, TensorType type) {
    return op.input().tensor().as(type);
  }

  @Evaluates
  static Tensor iota(Iota op, TensorType type) {
    long stride = Strides.of(type.shape())[op.dimension()];
    long extent = type.shape().size(op.dimension());
    return Tensor.ofLongs(type, i -> i / stride % extent);
  }

  @Evaluates
  static Tensor pad(HloPad op, TensorType type) {
    Tensor x = op.operand().tensor();
    long[] low = op.low().tensor().toLongs();
    long[] interior = op.interior().tensor().toLongs();
    long[] extents = x.shape().sizes();
    long[] sizes = type.shape().sizes();
    long[] strides = Strides.of(type.shape());
    TensorBuffer out = TensorBuffer.copyOf(op.fill().tensor().splat(type.shape()));
    for (long i = 0; i < x.count(); i++) {
      long[] at = Strides.coordinates(i, extents);
      boolean inside = true;
      for (int axis = 0; axis < at.length; axis++) {
        at[axis] = low[axis] + at[axis] * (interior[axis] + 1);
        inside &= at[axis] >= 0 && at[axis] < sizes[axis];
      }
      if (inside) out.copy(Strides.offset(at, strides), x, i);
    }
    return out.freeze();
  }

  @Evaluates
  static Tensor slice(HloSlice op, TensorType type) {
    long[] strides = Strides.of(op.operand().shape());
    long first = Strides.offset(op.start().tensor().toLongs(), strides);
    Arrays.setAll(strides, axis -> strides[axis] * op.strides().tensor().getLong(axis));
    return op.operand().tensor().strided(type.shape(), first, strides);
  }

  @Evaluates
  static Tensor dynamicSlice(DynamicSlice op, TensorType type) {
    Tensor x = op.operand().tensor();
    long[] corner = new long[op.start().size()];
    Arrays.setAll(
        corner,
        axis ->
            Math.clamp(
                GatherIndexing.index(op.start().get(axis).tensor(), 0),
                0,
                x.shape().size(axis) - op.sizes().size(axis)));
    long[] strides = Strides.of(x.shape());
    return x.strided(type.shape(), Strides.offset(corner, strides), strides);
  }

  @Evaluates
  static Tensor gather(HloGather op, TensorType type) {
    GatherIndexing windows =
        new GatherIndexing(
            op.addressing(), op.operand().shape(), op.indices().tensor(), type.shape());
    return op.operand().tensor().gather(type.shape(), i -> windows.locate(i, true));
  }
}
