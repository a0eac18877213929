package dev.tenon.formats.tflite.schema;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Clamp;
import java.util.Optional;
import java.util.stream.Stream;

/** The fused activations that are clamps, in the order of their codes. */
public enum Activation {
  NONE(Double.NEGATIVE_INFINITY, Double.POSITIVE_INFINITY),
  RELU(0, Double.POSITIVE_INFINITY),
  RELU_N1_TO_1(-1, 1),
  RELU6(0, 6);

  private final double low;
  private final double high;

  Activation(double low, double high) {
    this.low = low;
    this.high = high;
  }

  public static Optional<Activation> of(Clamp clamp) {
    return Stream.of(RELU, RELU_N1_TO_1, RELU6)
        .filter(each -> clamp.is(each.low, each.high))
        .findFirst();
  }

  public Value apply(Builder b, Value x) {
    return this == NONE ? x : b.clamp(x, low, high);
  }

  public double low() {
    return low;
  }

  public double high() {
    return high;
  }
}
