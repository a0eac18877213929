package dev.tenon.compiler.quantize;

import dev.tenon.core.build.Builder;
import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import java.util.Arrays;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/**
 * A value that counts steps of a grid, or is computed from such: {@code gain * real + offset}.
 *
 * @param offset a constant that broadcasts against the value
 * @param size the greatest magnitude that has gone into the offset, by which a rounding error in it
 *     is known
 */
record Steps(Value real, double gain, Tensor offset, double size) {
  /** Offsets that should cancel do so only to about this share of their size. */
  private static final double CANCELLED = 1e-5;

  static Steps of(Value real, double gain, double offset) {
    return new Steps(real, gain, Tensor.scalar(DType.F32, offset), Math.abs(offset));
  }

  boolean isUniform() {
    return offset.count() == 1;
  }

  double uniformOffset() {
    return offset.resolved().getDouble(0);
  }

  Steps on(Value other) {
    return new Steps(other, gain, offset, size);
  }

  Steps plus(Tensor constant) {
    return new Steps(
            real,
            gain,
            fold(Binary.Kind.ADD, offset, constant),
            Math.max(size, magnitude(constant)))
        .tidied();
  }

  Steps times(Tensor factor, Builder b) {
    Tensor scaled = fold(Binary.Kind.MUL, offset, factor);
    return factor.count() == 1
        ? new Steps(real, gain * factor.resolved().getDouble(0), scaled, size * magnitude(factor))
        : new Steps(
            b.mul(real, Value.of(fold(Binary.Kind.MUL, factor, Tensor.scalar(DType.F32, gain)))),
            1,
            scaled,
            size * magnitude(factor));
  }

  /**
   * With an offset that is the same everywhere, or in each channel, made as small as that allows.
   */
  Steps tidied() {
    float[] all = offset.toFloats();
    int channels = offset.shape().rank() == 0 ? 1 : (int) offset.shape().size(-1);
    double slack = CANCELLED * size;
    if (IntStream.range(0, all.length).allMatch(i -> Math.abs(all[i]) <= slack))
      return of(real, gain, 0);
    for (int period : new int[] {1, channels}) {
      if (IntStream.range(0, all.length)
          .allMatch(i -> Math.abs(all[i] - all[i % period]) <= slack)) {
        return new Steps(
            real,
            gain,
            Tensor.floats(
                period == 1 ? Shape.SCALAR : Shape.of(period), Arrays.copyOf(all, period)),
            size);
      }
    }
    return this;
  }

  /** The value itself, in floats. */
  Value build(Builder b) {
    Value scaled = Math.abs(gain - 1) < CANCELLED ? real : b.mul(real, gain);
    return offset.allMatch(x -> x == 0) ? scaled : b.add(scaled, Value.of(offset));
  }

  static Tensor fold(Binary.Kind kind, Tensor lhs, Tensor rhs) {
    return Evaluator.fold(new Binary(kind, Value.of(lhs), Value.of(rhs))).getFirst().resolved();
  }

  static double magnitude(Tensor constant) {
    return LongStream.range(0, constant.count())
        .mapToDouble(constant.resolved()::getDouble)
        .map(Math::abs)
        .max()
        .orElse(0);
  }
}
