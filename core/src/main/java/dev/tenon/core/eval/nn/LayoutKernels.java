package dev.tenon.core.eval.nn;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.eval.kernel.Evaluates;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Layout.BroadcastTo;
import dev.tenon.core.nn.Layout.Concat;
import dev.tenon.core.nn.Layout.DynamicTranspose;
import dev.tenon.core.nn.Layout.MirrorPad;
import dev.tenon.core.nn.Layout.Pack;
import dev.tenon.core.nn.Layout.Pad;
import dev.tenon.core.nn.Layout.Split;
import dev.tenon.core.nn.Layout.Tile;
import dev.tenon.core.nn.Layout.Transpose;
import dev.tenon.core.nn.Layout.Unpack;
import dev.tenon.core.nn.Shapes.ExpandDims;
import dev.tenon.core.nn.Shapes.Range;
import dev.tenon.core.nn.Shapes.Reshape;
import dev.tenon.core.nn.Shapes.ShapeOf;
import dev.tenon.core.nn.Shapes.Squeeze;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Strides;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;
import dev.tenon.core.tensor.TensorType;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/** Reference kernels of the ops that read shapes, or rearrange whole tensors. */
final class LayoutKernels {
  private LayoutKernels() {}

  @Evaluates(quantized = true)
  static Tensor shapeOf(ShapeOf op, TensorType type) {
    return Tensor.vector(type.dtype(), op.input().shape().sizes());
  }

  @Evaluates
  static Tensor reshape(Reshape op, TensorType type) {
    if (!type.shape().isStatic()) {
      throw Code.BAD_INPUT.refuse(
          "the -1 in %s is ambiguous for %s", op.shape().tensor(), op.input());
    }
    return op.input().tensor().as(type);
  }

  @Evaluates
  static Tensor expandDims(ExpandDims op, TensorType type) {
    return op.input().tensor().as(type);
  }

  @Evaluates
  static Tensor squeeze(Squeeze op, TensorType type) {
    return op.input().tensor().as(type);
  }

  @Evaluates
  static Tensor range(Range op, TensorType type) {
    Tensor start = op.start().tensor();
    Tensor delta = op.delta().tensor();
    return type.dtype().isInteger()
        ? Tensor.ofLongs(type, i -> start.getLong(0) + i * delta.getLong(0))
        : Tensor.ofDoubles(type, i -> start.getDouble(0) + (double) i * delta.getDouble(0));
  }

  @Evaluates
  static Tensor transpose(Transpose op, TensorType unused) {
    return op.input().tensor().transpose(op.permutation());
  }

  @Evaluates
  static Tensor dynamicTranspose(DynamicTranspose op, TensorType type) {
    return transpose(op.fixed(), type);
  }

  @Evaluates
  static Tensor concat(Concat op, TensorType type) {
    return join(op.data(), op.axis(), type);
  }

  @Evaluates
  static Tensor pack(Pack op, TensorType type) {
    return join(op.data(), op.axis(), type);
  }

  private static Tensor join(List<Value> parts, int axis, TensorType type) {
    TensorBuffer out = new TensorBuffer(type);
    long[] lengths = parts.stream().mapToLong(part -> part.shape().from(axis).count()).toArray();
    for (long row = 0, at = 0; at < out.count(); row++) {
      for (int i = 0; i < lengths.length; at += lengths[i++]) {
        out.copy(at, parts.get(i).tensor(), row * lengths[i], lengths[i]);
      }
    }
    return out.freeze();
  }

  @Evaluates
  static List<Tensor> split(Split op, List<TensorType> types) {
    long[] strides = Strides.of(op.input().shape());
    List<Tensor> pieces = new ArrayList<>();
    long first = 0;
    for (TensorType type : types) {
      pieces.add(op.input().tensor().strided(type.shape(), first, strides));
      first += type.shape().size(op.axis()) * strides[op.axis()];
    }
    return pieces;
  }

  @Evaluates
  static List<Tensor> unpack(Unpack op, List<TensorType> types) {
    long[] strides = Strides.of(op.input().shape());
    Shape piece = op.input().shape().with(op.axis(), Dim.ONE);
    return IntStream.range(0, op.count())
        .mapToObj(
            i ->
                op.input()
                    .tensor()
                    .strided(piece, i * strides[op.axis()], strides)
                    .reshape(types.get(i).shape()))
        .toList();
  }

  @Evaluates
  static Tensor broadcastTo(BroadcastTo op, TensorType type) {
    return op.input().tensor().broadcastTo(type.shape());
  }

  @Evaluates
  static Tensor tile(Tile op, TensorType type) {
    long[] sizes = op.input().shape().sizes();
    return remap(op.input().tensor(), type.shape(), (axis, at) -> at % sizes[axis]);
  }

  @Evaluates
  static Tensor pad(Pad op, TensorType type) {
    TensorBuffer out = TensorBuffer.copyOf(op.fill().tensor().broadcastTo(type.shape()));
    long[] strides = Strides.of(type.shape());
    long first = 0;
    for (int axis = 0; axis < strides.length; axis++)
      first += op.amounts().tensor().getLong(2L * axis) * strides[axis];
    Shape x = op.input().shape();
    out.copyStrided(x.sizes(), first, strides, op.input().tensor(), 0, Strides.of(x));
    return out.freeze();
  }

  @Evaluates
  static Tensor mirrorPad(MirrorPad op, TensorType type) {
    long[] sizes = op.input().shape().sizes();
    long[] amounts = op.amounts().tensor().toLongs();
    int edge = op.symmetric() ? 1 : 0;
    return remap(
        op.input().tensor(),
        type.shape(),
        (axis, at) -> {
          long from = at - amounts[2 * axis];
          long last = sizes[axis] - 1;
          return from < 0 ? -from - edge : from > last ? 2 * last - from + edge : from;
        });
  }

  /** The source position of a result position, along one axis. */
  interface AxisMap {
    long source(int axis, long position);
  }

  static Tensor remap(Tensor x, Shape shape, AxisMap map) {
    long[] sizes = shape.sizes();
    long[] strides = Strides.of(x.shape());
    return x.gather(
        shape,
        index -> {
          long from = 0;
          for (int axis = sizes.length - 1; axis >= 0; index /= sizes[axis--]) {
            from += map.source(axis, index % sizes[axis]) * strides[axis];
          }
          return from;
        });
  }
}
