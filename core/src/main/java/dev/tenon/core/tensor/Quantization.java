package dev.tenon.core.tensor;

import dev.tenon.core.diagnostic.Code;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Objects;
import java.util.function.LongUnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * How stored integers stand for f32 numbers: {@code real = scale * (stored - zeroPoint)}.
 *
 * @param axis the axis along which the parameters vary, or -1 if there is one pair for the tensor
 * @param blockSize 0, or how many neighbours along the axis share a pair; with blocks, every other
 *     axis has its own pairs too, in row-major order
 */
public record Quantization(List<Double> scales, List<Long> zeroPoints, int axis, int blockSize) {
  public Quantization {
    scales = scales instanceof ElementList ? scales : List.copyOf(scales);
    zeroPoints = zeroPoints instanceof ElementList ? zeroPoints : List.copyOf(zeroPoints);
    if (scales.size() != zeroPoints.size() || blockSize < 0 || (axis < 0 && blockSize > 0)) {
      throw Code.INVALID_OP.refuse("the quantization parameters do not agree with each other");
    }
  }

  public static Quantization perTensor(double scale, long zeroPoint) {
    return new Quantization(List.of(scale), List.of(zeroPoint), -1, 0);
  }

  /** Keeps the parameters in their tensors, since weights in blocks have millions. */
  public static Quantization of(Tensor scales, Tensor zeroPoints, int axis, int blockSize) {
    return new Quantization(
        ElementList.doubles(scales), ElementList.longs(zeroPoints), axis, blockSize);
  }

  /** The shape in which the parameters of a tensor of the given shape lie. */
  public Shape parameterShape(Shape shape) {
    if (axis < 0) return Shape.SCALAR;
    return blockSize == 0
        ? Shape.of(scales.size())
        : shape.with(axis, Dim.of(shape.size(axis) / blockSize));
  }

  /** The scales of a tensor of the given shape, as f32. */
  public Tensor scaleTensor(Shape shape) {
    TensorType type = new TensorType(DType.F32, parameterShape(shape));
    if (!(scales instanceof ElementList<?> list))
      return Tensor.ofDoubles(type, i -> scales.get((int) i));
    Tensor vector = list.vector();
    return vector.dtype() == DType.F32
        ? vector.as(type)
        : Tensor.ofDoubles(type, vector::getDouble);
  }

  /** The zero points of a tensor of the given type, in its element type. */
  public Tensor zeroPointTensor(TensorType type) {
    TensorType points = new TensorType(type.dtype(), parameterShape(type.shape()));
    return zeroPoints instanceof ElementList<?> list && list.vector().dtype() == type.dtype()
        ? list.vector().as(points)
        : Tensor.ofLongs(points, i -> zeroPoints.get((int) i));
  }

  public boolean isSymmetric() {
    return zeroPoints instanceof ElementList<?> list
        ? list.vector().allMatch(zero -> zero == 0)
        : zeroPoints.stream().allMatch(zero -> zero == 0);
  }

  /** Works in pieces, and reads a pair once for all the neighbours that share it. */
  Tensor dequantize(Tensor stored) {
    Shape shape = stored.shape();
    LongUnaryOperator parameter = parameterIndex(shape);
    long inner = shape.from(axis + 1).count();
    long run = blockSize == 0 ? inner : inner == 1 ? blockSize : 1;
    TensorBuffer out = new TensorBuffer(new TensorType(DType.F32, shape));
    float[] piece = new float[(int) Math.min(Tensor.PIECE, stored.count())];
    for (long first = 0; first < stored.count(); first += piece.length) {
      int length = (int) Math.min(piece.length, stored.count() - first);
      for (int i = 0; i < length; ) {
        int at = (int) parameter.applyAsLong(first + i);
        double scale = scales.get(at);
        long zero = zeroPoints.get(at);
        for (long end = Math.min(length, i + run - (first + i) % run); i < end; i++)
          piece[i] = (float) (scale * (double) (stored.getLong(first + i) - zero));
      }
      MemorySegment.copy(piece, 0, out.bytes(), Elements.FLOAT, first * Float.BYTES, length);
    }
    return out.freeze();
  }

  boolean fits(Shape shape) {
    if (axis < 0) return scales.size() == 1;
    if (axis >= shape.rank()) return false;
    if (blockSize == 0) return shape.dim(axis).mayEqual(Dim.of(scales.size()));
    return shape.size(axis) % blockSize == 0 && shape.count() / blockSize == scales.size();
  }

  /** Maps an element's row-major position to the position of its scale and zero point. */
  public LongUnaryOperator parameterIndex(Shape shape) {
    if (axis < 0) return _ -> 0;
    long inner = shape.from(axis + 1).count();
    return blockSize == 0
        ? i -> i / inner % scales.size()
        : i -> i / inner / blockSize * inner + i % inner;
  }

  /** Looks at only a few scales, since weights in blocks have millions. */
  @Override
  public int hashCode() {
    return scales.isEmpty()
        ? axis
        : Objects.hash(
            scales.getFirst(),
            scales.get(scales.size() / 2),
            zeroPoints.getFirst(),
            axis,
            blockSize);
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Quantization that
        && axis == that.axis
        && blockSize == that.blockSize
        && scales.equals(that.scales)
        && zeroPoints.equals(that.zeroPoints);
  }
}
