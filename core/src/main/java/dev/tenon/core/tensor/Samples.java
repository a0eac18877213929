package dev.tenon.core.tensor;

import java.util.Random;

/** Seeded inputs, for benchmarks and for comparing a program with its rewritten self. */
public final class Samples {
  private final Random random;
  private final long dynamicSize;

  /** Every dimension that is not static gets {@code dynamicSize}. */
  public Samples(long seed, long dynamicSize) {
    this.random = new Random(seed);
    this.dynamicSize = dynamicSize;
  }

  /** Floats are standard normal. Integers are 0 or 1, which suits nearly any use as an index. */
  public Tensor next(TensorType declared) {
    Shape shape =
        Shape.generate(declared.shape().rank(), axis -> sized(declared.shape().dim(axis)));
    TensorBuffer out = new TensorBuffer(declared.with(shape));
    for (long i = 0; i < out.count(); i++) {
      switch (declared.dtype()) {
        case STRING -> out.setString(i, "word" + random.nextInt(4));
        case C64, C128 -> out.setComplex(i, random.nextGaussian(), random.nextGaussian());
        case F16, BF16, F32, F64 -> out.setDouble(i, random.nextGaussian());
        default -> out.setLong(i, declared.isQuantized() ? random.nextLong() : random.nextInt(2));
      }
    }
    return out.freeze();
  }

  private Dim sized(Dim dim) {
    return Dim.of(Math.max(0, dim.evaluate(_ -> dynamicSize)));
  }
}
