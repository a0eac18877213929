package dev.tenon.core.eval.math;

import dev.tenon.core.nn.Randoms;
import dev.tenon.core.nn.Randoms.RandomFill;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;
import dev.tenon.core.tensor.TensorType;

/** The Philox4x32-10 generator, and TensorFlow's ways from its bits to floats. */
public final class Philox {
  private final long key;
  private long low;
  private long high;
  private int[] block = {};
  private int used;

  public Philox(long key, long low, long high) {
    this.key = key;
    this.low = low;
    this.high = high;
  }

  public int nextBits() {
    if (used == block.length) {
      block = new int[] {(int) low, (int) (low >>> 32), (int) high, (int) (high >>> 32)};
      for (int round = 0; round < Randoms.ROUNDS; round++) {
        long first = Randoms.MULTIPLIERS.get(0) * Integer.toUnsignedLong(block[0]);
        long second = Randoms.MULTIPLIERS.get(1) * Integer.toUnsignedLong(block[2]);
        block[0] =
            (int) (second >>> 32) ^ block[1] ^ ((int) key + round * Randoms.KEY_STEPS.get(0));
        block[1] = (int) second;
        block[2] =
            (int) (first >>> 32)
                ^ block[3]
                ^ ((int) (key >>> 32) + round * Randoms.KEY_STEPS.get(1));
        block[3] = (int) first;
      }
      used = 0;
      if (++low == 0) high++;
    }
    return block[used++];
  }

  /** Two draws, the first as the low half. */
  public long nextLong() {
    return Integer.toUnsignedLong(nextBits()) | (long) nextBits() << 32;
  }

  /** On [0, 1), from as many low bits as the type's fraction has. */
  public double nextUniform(DType type) {
    int digits = type.fractionBits();
    long bits = type == DType.F64 ? Long.rotateLeft(nextLong(), 32) : nextBits();
    return Math.scalb((double) (bits & (1L << digits) - 1), -digits);
  }

  /** Normal numbers come in pairs, by the Box-Muller transform. */
  public Tensor fill(RandomFill.Kind kind, TensorType type) {
    if (kind == RandomFill.Kind.UNIFORM)
      return Tensor.ofDoubles(type, _ -> nextUniform(type.dtype()));
    DType source = type.dtype() == DType.F64 ? DType.F64 : DType.F32;
    TensorBuffer out = new TensorBuffer(type);
    for (long i = 0; i < out.count(); i += 2) {
      double radius =
          Math.sqrt(-2 * StrictMath.log(Math.max(nextUniform(source), Randoms.LEAST_UNIFORM)));
      double angle = 2 * Math.PI * nextUniform(source);
      out.setDouble(i, radius * StrictMath.sin(angle));
      if (i + 1 < out.count()) out.setDouble(i + 1, radius * StrictMath.cos(angle));
    }
    return out.freeze();
  }
}
