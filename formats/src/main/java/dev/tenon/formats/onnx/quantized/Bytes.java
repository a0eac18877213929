package dev.tenon.formats.onnx.quantized;

import dev.tenon.core.build.Builder;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Quantize;
import dev.tenon.core.nn.Integers.Reinterpret;
import dev.tenon.core.nn.Integers.Requantize;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Nibbles;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Passes between ONNX's plain bytes and the IR's quantized ones. LiteRT's kernels with a scale for
 * each channel are signed, so unsigned bytes and their zero points are both lowered by 128.
 */
public final class Bytes {
  private static final int SHIFT = 128;

  private Bytes() {}

  static boolean isScale(double scale) {
    return scale >= Float.MIN_NORMAL && scale <= Float.MAX_VALUE;
  }

  static Affine grid(double scale, long zero, DType storage) {
    return new Affine(DType.I8, (float) scale, (int) zero - (storage == DType.U8 ? SHIFT : 0));
  }

  /** The grid of the same numbers in either 8-bit type. */
  static Affine shifted(Affine grid, DType storage) {
    return new Affine(
        storage, grid.scale(), (int) (grid.zero() - grid.storage().min() + storage.min()));
  }

  static Quantization parameters(Affine grid) {
    return Quantization.perTensor(grid.scale(), grid.zero());
  }

  static TensorType type(Affine grid, Shape shape) {
    return new TensorType(grid.storage(), shape, parameters(grid));
  }

  /** Whether a value is bytes with one scale. */
  static boolean hasGrid(Value x) {
    Quantization q = x.type().quantization();
    return q != null && q.axis() < 0 && x.dtype().bits() == Byte.SIZE;
  }

  /**
   * Unsigned integers of 4 or 8 bits, lowered by half their range. Signed ones stay as they are.
   */
  static Tensor signed(Tensor x) {
    if (x.dtype().isSigned()) return x;
    TensorType type = x.type().with(x.dtype() == DType.U4 ? DType.I4 : DType.I8);
    if (x.recipe() instanceof Nibbles nibbles) return nibbles.flip().as(type);
    Supplier<Tensor> lowered =
        () -> {
          byte[] bytes = x.bytes().toArray(ValueLayout.JAVA_BYTE);
          int least = (int) type.dtype().min();
          for (int i = 0; i < bytes.length; i++) bytes[i] = (byte) (bytes[i] + least);
          return Tensor.wrap(type, MemorySegment.ofArray(bytes));
        };
    return x.pendingDepth() > 0
        ? Tensor.pending(type, "signed", List.of(x), lowered)
        : lowered.get().parked();
  }

  /** The same numbers in either 8-bit type. */
  static Value storedAs(Value x, DType storage, Builder b) {
    if (x.dtype() == storage) return x;
    Affine grid = shifted(Affine.of(x.type()), storage);
    return x.producer() instanceof Requantize earlier
            && Affine.of(earlier.input().type()).equals(grid)
        ? earlier.input()
        : b.emit(new Requantize(x, storage, parameters(grid)));
  }

  /** Whole numbers as unsigned bytes, which saturate. */
  public static Value unsigned(Value whole, Builder b) {
    return storedAs(quantized(whole, grid(1, 0, DType.U8), b), DType.U8, b);
  }

  private static Value quantized(Value real, Affine grid, Builder b) {
    return b.emit(new Quantize(real, grid.storage(), parameters(grid)));
  }

  /**
   * Plain bytes as a tensor on a signed grid. They have usually come from a quantized op by way of
   * reshapes and max pools, which are then rebuilt on that op's own result.
   */
  static Value onGrid(Value plain, Affine grid, Builder b) {
    Value traced = new OrderKeeping(b, x -> source(x, grid, b)).rebuild(plain);
    return traced != null
        ? traced
        : storedAs(relabelled(plain, shifted(grid, plain.dtype()), b), DType.I8, b);
  }

  private static @Nullable Value source(Value plain, Affine grid, Builder b) {
    if (plain.dtype().bits() != Byte.SIZE) return null;
    if (plain.isConstant()) return Value.of(signed(plain.tensor()).as(type(grid, plain.shape())));
    if (plain.producer() instanceof Reinterpret(Value scaled, _, _) && hasGrid(scaled))
      return relabelled(storedAs(scaled, DType.I8, b), grid, b);
    QdqRounding rounding = QdqRounding.of(plain);
    Affine own = rounding == null ? null : rounding.grid(plain.dtype());
    return rounding == null || own == null
        ? null
        : relabelled(quantized(rounding.real(), own, b), grid, b);
  }

  /** The same stored integers, said to be on a grid. */
  static Value relabelled(Value x, Affine grid, Builder b) {
    return hasGrid(x) && Affine.of(x.type()).equals(grid)
        ? x
        : b.emit(new Reinterpret(x, b.shapeOf(x), type(grid, Shape.SCALAR)));
  }
}
