package dev.tenon.core.eval.nn;

import dev.tenon.core.eval.kernel.Evaluates;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Images.DepthToSpace;
import dev.tenon.core.nn.Images.Resize;
import dev.tenon.core.nn.Images.SpaceToDepth;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Strides;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.List;
import java.util.function.LongToDoubleFunction;

/** Reference kernels of the ops that change an image's size. */
final class ImageKernels {
  private ImageKernels() {}

  @Evaluates
  static Tensor resize(Resize op, TensorType type) {
    Tensor x = op.input().tensor();
    long[] from = x.shape().sizes();
    long[] to = type.shape().sizes();
    if (op.kind() == Resize.Kind.NEAREST) {
      return LayoutKernels.remap(
          x,
          type.shape(),
          (axis, at) -> axis == 1 || axis == 2 ? op.nearest(at, from[axis], to[axis]) : at);
    }
    long[] strides = Strides.of(x.shape());
    return Tensor.ofDoubles(
        type,
        i -> {
          long[] at = Strides.coordinates(i, to);
          Resize.Between rows = op.between(at[1], from[1], to[1]);
          Resize.Between columns = op.between(at[2], from[2], to[2]);
          long image = at[0] * strides[0] + at[3];
          return blend(
              rows, y -> blend(columns, c -> x.getDouble(image + y * strides[1] + c * strides[2])));
        });
  }

  private static double blend(Resize.Between at, LongToDoubleFunction sample) {
    double low = sample.applyAsDouble(at.low());
    return low + (sample.applyAsDouble(at.high()) - low) * at.fraction();
  }

  @Evaluates
  static Tensor depthToSpace(DepthToSpace op, TensorType type) {
    long[] x = op.input().shape().sizes();
    return swapMiddle(op.input(), Shape.of(x[0] * x[1], x[2], op.block(), x[3] / op.block()), type);
  }

  @Evaluates
  static Tensor spaceToDepth(SpaceToDepth op, TensorType type) {
    long[] y = type.shape().sizes();
    return swapMiddle(op.input(), Shape.of(y[0] * y[1], op.block(), y[2], y[3] / op.block()), type);
  }

  private static Tensor swapMiddle(Value input, Shape view, TensorType result) {
    return input.tensor().reshape(view).transpose(List.of(0, 2, 1, 3)).reshape(result.shape());
  }
}
