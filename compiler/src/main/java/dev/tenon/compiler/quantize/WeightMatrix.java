package dev.tenon.compiler.quantize;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Memory;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;
import dev.tenon.core.tensor.TensorType;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A layer's weights as a matrix with one row for each output channel. */
final class WeightMatrix {
  final int rows;
  final int depth;

  /** Row after row: in an array, which is quicker, or if that would be too large in a buffer. */
  private final float @Nullable [] near;

  private final MemorySegment far;

  private final Shape shape;
  private final int axis;

  /** The output axis is the first or the last; with -1 all the weights are one row. */
  WeightMatrix(Tensor weights, int axis) {
    this.shape = weights.shape();
    this.axis = axis;
    if (weights.count() > Integer.MAX_VALUE)
      throw Code.LIMIT
          .refuse("%s has too many elements to quantize", weights.type())
          .hint("split the layer, or leave it in floats with a recipe");
    rows = axis < 0 ? 1 : Limit.narrow(shape.size(axis));
    depth = rows == 0 ? 0 : Limit.narrow(weights.count() / rows);
    Tensor matrix =
        axis > 0 ? weights.reshape(Shape.of(depth, rows)).transpose(List.of(1, 0)) : weights;
    if (Memory.suitsHeap(matrix.count() * Float.BYTES)) {
      near = matrix.toFloats();
      far = MemorySegment.NULL;
    } else {
      near = null;
      far =
          (matrix.dtype() == DType.F32
              ? TensorBuffer.copyOf(matrix).bytes()
              : Tensor.ofDoubles(matrix.type().with(DType.F32), matrix.resolved()::getDouble)
                  .bytes());
    }
  }

  int size() {
    return rows * depth;
  }

  float get(int i) {
    return near != null ? near[i] : far.getAtIndex(ValueLayout.JAVA_FLOAT, i);
  }

  /** Loops over an array are quick in a JVM that has only just started. */
  void read(int from, float[] into, int length) {
    if (near != null) System.arraycopy(near, from, into, 0, length);
    else
      MemorySegment.copy(far, ValueLayout.JAVA_FLOAT, (long) from * Float.BYTES, into, 0, length);
  }

  void setRow(int row, float[] values) {
    if (near != null) System.arraycopy(values, 0, near, row * depth, depth);
    else
      MemorySegment.copy(
          values, 0, far, ValueLayout.JAVA_FLOAT, (long) row * depth * Float.BYTES, depth);
  }

  int axis() {
    return axis;
  }

  /** Integers for the rows, in the layout of the original weights. */
  Tensor restore(MemorySegment stored, DType type) {
    Tensor matrix = Tensor.wrap(TensorType.of(type, rows, depth), stored);
    return (axis > 0 ? matrix.transpose(List.of(1, 0)) : matrix).reshape(shape).parked();
  }

  /** The element of a run that is furthest from zero. */
  float extreme(int from, int to) {
    int above = 0;
    int below = 0;
    for (int i = from; i < to; i++) {
      int bits = Float.floatToRawIntBits(near != null ? near[i] : get(i));
      above = Math.max(above, bits);
      below = Math.max(below, bits ^ Integer.MIN_VALUE);
    }
    return above >= below ? Float.intBitsToFloat(above) : -Float.intBitsToFloat(below);
  }

  float magnitude(int row) {
    return Math.abs(extreme(row * depth, (row + 1) * depth));
  }
}
