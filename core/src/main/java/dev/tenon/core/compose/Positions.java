package dev.tenon.core.compose;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.DimTracking;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.DType;

/** Indices that come from data, and so may be of any integer type and anywhere. */
public final class Positions {
  private Positions() {}

  /** As i32. An index too large for that stays too large for any axis. */
  public static Value narrowed(Builder b, Value index) {
    DType type = Check.type(DType::isInteger, index);
    if (type == DType.I32 || type.bits() < Integer.SIZE) return b.cast(index, DType.I32);
    // A tensor's sizes fit 32 bits, and a clamp would hide which sizes these are.
    if (DimTracking.isTracked(index.type())
        && index.contents().stream()
            .allMatch(
                dim ->
                    !dim.isUnknown() && dim.hasNumbersWithin(Integer.MIN_VALUE, Integer.MAX_VALUE)))
      return b.cast(index, DType.I32);
    return b.cast(
        b.clamp(index, type.isSigned() ? Integer.MIN_VALUE : 0, Integer.MAX_VALUE), DType.I32);
  }

  /** The nearest i32 indices from 0 to {@code last}, which broadcasts against them. */
  public static Value clamped(Builder b, Value index, Value last) {
    return b.min(b.max(narrowed(b, index), b.index(0)), last);
  }
}
