package dev.tenon.core.compose;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Value;

/** Thresholds for the overlap of boxes in non-maximum suppression. */
public final class Overlaps {
  /** Just over half the spacing of f32 numbers: adding so much of a number gives the next one. */
  private static final double HALF_STEP = 6e-8;

  private Overlaps() {}

  /** TensorFlow and ONNX drop a box above the threshold, where the IR drops one that reaches it. */
  public static Value justAbove(Builder b, Value threshold) {
    return b.max(
        b.add(threshold, b.mul(threshold, HALF_STEP)), b.like(threshold, Float.MIN_NORMAL));
  }
}
