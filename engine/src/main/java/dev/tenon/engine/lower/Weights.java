package dev.tenon.engine.lower;

import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.nn.Weighted;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.engine.emit.Element;
import dev.tenon.engine.kernel.GemmTypes;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.Collections;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * A layer's constant weights, in the form that the model stores them.
 *
 * @param grid their quantization, with one scale or one for each output channel, if they have any
 * @param fitsBytes whether each weight, less its zero point, is a signed byte. It is asked for each
 *     panel, and so is found only once
 */
record Weights(Tensor stored, @Nullable Quantization grid, boolean fitsBytes) {
  Weights(Tensor stored, @Nullable Quantization grid) {
    this(stored, grid, grid != null && areSignedBytes(stored.dtype(), grid));
  }

  /** Null for weights that are only known at run time. */
  static @Nullable Weights of(Weighted layer) {
    Value filter = layer.filter();
    if (!ValueStorage.isKnown(filter)) return null;
    Value stored = filter.producer() instanceof Dequantize(Value input) ? input : filter;
    Quantization q = stored.type().quantization();
    boolean usable =
        q == null
            ? stored.dtype() == DType.F32
                || stored.dtype() == DType.F16
                || (stored.dtype() == DType.BF16 && layer instanceof FullyConnected)
            : stored.dtype().bits() <= 8
                && (q.axis() < 0 || (q.axis() == layer.filterOutputAxis() && q.blockSize() == 0));
    return usable
        ? new Weights(stored.tensor(), q)
        : filter.dtype() == DType.F32 ? new Weights(ValueStorage.tensor(filter), null) : null;
  }

  /** Dynamic-range weights are signed and symmetric, even where the file says otherwise. */
  Weights asHybrid() {
    Quantization q = Objects.requireNonNull(grid);
    return new Weights(
        Tensor.wrap(stored.type().with(DType.I8), stored.bytes()),
        new Quantization(q.scales(), Collections.nCopies(q.scales().size(), 0L), q.axis(), 0));
  }

  double scale(long channel) {
    return grid == null ? 1 : grid.scales().get(grid.axis() < 0 ? 0 : (int) channel).floatValue();
  }

  int zero(long channel) {
    return grid == null ? 0 : grid.zeroPoints().get(grid.axis() < 0 ? 0 : (int) channel).intValue();
  }

  private static boolean areSignedBytes(DType type, Quantization grid) {
    return grid.zeroPoints().stream()
        .distinct()
        .allMatch(
            zero -> type.min() - zero >= Byte.MIN_VALUE && type.max() - zero <= Byte.MAX_VALUE);
  }

  /**
   * Whether each weight, less its zero point, is between -64 and 64, as it is for 4 bits or after
   * ONNX Runtime's {@code reduce_range}. Two products with unsigned bytes then fit 16 bits.
   */
  boolean fitsSevenBits() {
    if (!fitsBytes()) return false;
    if (stored.dtype().bits() < Byte.SIZE) return true;
    // Weights that fit bytes all have the same zero point. Those of 8 bits fail in the first chunk.
    int shift = 64 - zero(0);
    MemorySegment bytes = stored.bytes();
    byte[] chunk = new byte[4096];
    for (long at = 0; at < bytes.byteSize(); at += chunk.length) {
      int length = (int) Math.min(chunk.length, bytes.byteSize() - at);
      MemorySegment.copy(bytes, ValueLayout.JAVA_BYTE, at, chunk, 0, length);
      int signs = 0;
      for (int i = 0; i < length; i++) signs |= 128 - ((chunk[i] + shift) & 0xff);
      if (signs < 0) return false;
    }
    return true;
  }

  /** How a step of a product holds these weights. */
  Element element(GemmTypes arithmetic) {
    if (grid == null)
      return switch (stored.dtype()) {
        case F16 -> Element.F16;
        case BF16 -> Element.BF16;
        default -> Element.F32;
      };
    return switch (arithmetic) {
      case FLOATS -> fitsBytes() ? Element.I8 : Element.I16;
      case HALVES -> fitsBytes() ? Element.BYTE_PAIR : Element.F32;
      case BYTES, SMALL_BYTES, SIGNED_BYTES -> Element.F32;
    };
  }

  /** For a filter whose first axis is the output channel, the weights of each. */
  int depth() {
    return Limit.narrow(stored.count() / stored.shape().size(0));
  }

  /** Whether none of the weights that {@link #read} gave is NaN or infinite. */
  boolean isFinite(int[] row) {
    if (grid != null) return true;
    int exponent =
        switch (stored.dtype()) {
          case F16 -> 0x7c00;
          case BF16 -> 0x7f80;
          default -> 0x7f80_0000;
        };
    for (int bits : row) {
      if ((bits & exponent) == exponent) return false;
    }
    return true;
  }

  /**
   * Reads one output channel from the filter's bytes: the bits of floats, or integers less their
   * zero.
   */
  void read(MemorySegment bytes, long channel, int[] into) {
    int depth = depth();
    switch (stored.dtype().bytes()) {
      case 4 ->
          MemorySegment.copy(
              bytes, ValueLayout.JAVA_INT_UNALIGNED, 4 * channel * depth, into, 0, depth);
      case 2 -> {
        short[] halves =
            bytes
                .asSlice(2 * channel * depth, 2L * depth)
                .toArray(ValueLayout.JAVA_SHORT_UNALIGNED);
        for (int i = 0; i < depth; i++) into[i] = halves[i];
      }
      default -> {
        byte[] narrow = bytes.asSlice(channel * depth, depth).toArray(ValueLayout.JAVA_BYTE);
        int mask = stored.dtype().isSigned() ? -1 : 0xff;
        int zero = zero(channel);
        for (int i = 0; i < depth; i++) into[i] = (narrow[i] & mask) - zero;
      }
    }
  }
}
