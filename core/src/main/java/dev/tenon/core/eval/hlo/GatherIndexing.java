package dev.tenon.core.eval.hlo;

import dev.tenon.core.hlo.Addressing;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Strides;
import dev.tenon.core.tensor.Tensor;
import java.util.Arrays;
import java.util.List;

/** Finds the operand's element for each element of a gather's result or a scatter's updates. */
public final class GatherIndexing {
  private final Addressing addressing;
  private final Tensor indices;
  private final long[] operand;
  private final long[] operandStrides;
  private final long[] indexStrides;
  private final long[] windows;
  private final long[] window;
  private final List<Integer> spanned;
  private final List<Integer> positions;
  private final List<Integer> counting;

  public GatherIndexing(Addressing addressing, Shape operand, Tensor indices, Shape windows) {
    this.addressing = addressing;
    this.indices = indices;
    this.operand = operand.sizes();
    this.windows = windows.sizes();
    operandStrides = Strides.of(operand);
    indexStrides = Strides.of(indices.shape().concat(Shape.of(1)));
    spanned = addressing.spanned(operand.rank());
    positions = addressing.positions(indices.shape().rank());
    counting = Axes.others(addressing.windowDims(), windows.rank());
    window = new long[operand.rank()];
    Arrays.setAll(
        window,
        axis ->
            spanned.contains(axis)
                ? windows.size(addressing.windowDims().get(spanned.indexOf(axis)))
                : 1);
  }

  /**
   * The row-major position in the operand. A window that sticks out is moved inside, or gives -1.
   */
  public long locate(long element, boolean moveInside) {
    long[] at = Strides.coordinates(element, windows);
    long[] inIndices = new long[indexStrides.length];
    for (int i = 0; i < positions.size(); i++) inIndices[positions.get(i)] = at[counting.get(i)];
    long[] inOperand = new long[operand.length];
    for (int entry = 0; entry < addressing.indexMap().size(); entry++) {
      int axis = addressing.indexMap().get(entry);
      inIndices[addressing.indexVectorDim()] = entry;
      long start = index(indices, Strides.offset(inIndices, indexStrides));
      inOperand[axis] = Math.max(0, Math.min(start, operand[axis] - window[axis]));
      if (inOperand[axis] != start && !moveInside) return -1;
    }
    for (int i = 0; i < addressing.operandBatchingDims().size(); i++) {
      inOperand[addressing.operandBatchingDims().get(i)] =
          inIndices[addressing.indicesBatchingDims().get(i)];
    }
    for (int i = 0; i < spanned.size(); i++)
      inOperand[spanned.get(i)] += at[addressing.windowDims().get(i)];
    return Strides.offset(inOperand, operandStrides);
  }

  /** An index of any integer type, with those too large for a long as the largest. */
  static long index(Tensor indices, long at) {
    long index = indices.getLong(at);
    return index < 0 && indices.dtype().isUnsigned() ? Long.MAX_VALUE : index;
  }
}
