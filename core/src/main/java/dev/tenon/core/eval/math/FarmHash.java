package dev.tenon.core.eval.math;

import static java.lang.Long.rotateRight;
import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.nio.ByteBuffer;

/**
 * FarmHash's Fingerprint64, whose values are fixed for good. Each range of lengths has a formula.
 */
public final class FarmHash {
  private static final long K0 = 0xc3a5c85c97cb3127L;
  private static final long K1 = 0xb492b66fbe98f273L;
  private static final long K2 = 0x9ae16a3b2f90404fL;

  private record Pair(long first, long second) {}

  private final ByteBuffer bytes;
  private final int length;

  private FarmHash(byte[] data) {
    bytes = ByteBuffer.wrap(data).order(LITTLE_ENDIAN);
    length = data.length;
  }

  public static long fingerprint64(byte[] data) {
    FarmHash hash = new FarmHash(data);
    return data.length <= 16 ? hash.upTo16() : data.length <= 64 ? hash.upTo64() : hash.longer();
  }

  private long upTo16() {
    long factor = K2 + 2L * length;
    if (length >= 8) {
      long head = word(0) + K2;
      long tail = word(length - 8);
      return combine(
          rotateRight(tail, 37) * factor + head, (rotateRight(head, 25) + tail) * factor, factor);
    }
    if (length >= 4) {
      return combine(
          length + (Integer.toUnsignedLong(bytes.getInt(0)) << 3),
          Integer.toUnsignedLong(bytes.getInt(length - 4)),
          factor);
    }
    if (length == 0) return K2;
    long front = unsigned(0) + (unsigned(length / 2) << 8);
    return fold((front * K2) ^ ((length + (unsigned(length - 1) << 2)) * K0)) * K2;
  }

  private long upTo64() {
    long factor = K2 + 2L * length;
    long a = word(0) * (length <= 32 ? K1 : K2);
    long b = word(8);
    long c = word(length - 8) * factor;
    long outer = rotateRight(a + b, 43) + rotateRight(c, 30) + word(length - 16) * K2;
    long mixed = combine(outer, a + rotateRight(b + K2, 18) + c, factor);
    if (length <= 32) return mixed;
    long e = word(16) * factor;
    long f = word(24);
    long g = (outer + word(length - 32)) * factor;
    long h = (mixed + word(length - 24)) * factor;
    return combine(
        rotateRight(e + f, 43) + rotateRight(g, 30) + h, e + rotateRight(f + a, 18) + g, factor);
  }

  /** Rounds of 64 bytes. The last one ends with the data, and so may overlap the one before. */
  private long longer() {
    long seed = 81;
    long x = seed * K2 + word(0);
    long y = seed * K1 + 113;
    long z = fold(y * K2 + 113) * K2;
    Pair v = new Pair(0, 0);
    Pair w = v;
    long factor = K1;
    for (int start = 0; start < length; start += 64) {
      boolean last = start + 64 >= length;
      int at = last ? length - 64 : start;
      long weight = last ? 9 : 1;
      if (last) {
        factor = K1 + ((z & 0xff) << 1);
        long raised = w.first + ((length - 1) & 63);
        v = new Pair(v.first + raised, v.second);
        w = new Pair(raised + v.first, w.second);
      }
      long mixed = (rotateRight(x + y + v.first + word(at + 8), 37) * factor) ^ (w.second * weight);
      y = rotateRight(y + v.second + word(at + 48), 42) * factor + v.first * weight + word(at + 40);
      x = rotateRight(z + w.first, 33) * factor;
      z = mixed;
      v = digest(at, v.second * factor, z + w.first);
      w = digest(at + 32, x + w.second, y + word(at + 16));
    }
    return combine(
        combine(v.first, w.first, factor) + fold(y) * K0 + z,
        combine(v.second, w.second, factor) + x,
        factor);
  }

  /** Mixes 32 bytes into two seeds. */
  private Pair digest(int at, long first, long second) {
    long start = first + word(at);
    long sum = start + word(at + 8) + word(at + 16);
    return new Pair(
        sum + word(at + 24),
        rotateRight(second + start + word(at + 24), 21) + rotateRight(sum, 44) + start);
  }

  private static long combine(long u, long v, long factor) {
    return fold((v ^ fold((u ^ v) * factor)) * factor) * factor;
  }

  private static long fold(long value) {
    return value ^ (value >>> 47);
  }

  private long word(int at) {
    return bytes.getLong(at);
  }

  private long unsigned(int at) {
    return Byte.toUnsignedLong(bytes.get(at));
  }
}
