package dev.tenon.core.eval.hlo;

import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;

/** The bits of elements, as they are stored. */
final class ElementBits {
  private ElementBits() {}

  /** The unsigned integers that have a float tensor's bits. */
  static Tensor of(Tensor floats) {
    DType unsigned =
        switch (floats.dtype().bits()) {
          case 16 -> DType.U16;
          case 32 -> DType.U32;
          default -> DType.U64;
        };
    return Tensor.wrap(floats.type().with(unsigned), floats.bytes());
  }

  /**
   * A float's rank in the total order, given its bits. Neighbours differ by 1, and 0 has rank 0.
   */
  static long rank(long bits, DType type) {
    long sign = 1L << (type.bits() - 1);
    return (bits & sign) == 0 ? bits : ~(bits ^ sign);
  }
}
