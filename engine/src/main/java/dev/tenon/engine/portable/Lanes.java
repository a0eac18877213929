package dev.tenon.engine.portable;

import static java.lang.Float.floatToRawIntBits;
import static java.lang.Float.intBitsToFloat;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;

import dev.tenon.engine.emit.Element;
import dev.tenon.engine.emit.Lanewise;
import dev.tenon.engine.portable.PortableOp.Products;
import java.lang.foreign.MemorySegment;

/** The vector instructions in plain Java. Their operands are positions in the array of lanes. */
class Lanes {
  static final int COUNT = 32;

  /** How many steps of a product are widened to floats at a time. */
  static final int STEPS = 64;

  static final MemorySegment MEMORY = MemorySegment.NULL.reinterpret(Long.MAX_VALUE);

  /** Adding this leaves a small number, rounded, in the low bits of the sum. */
  static final float ROUNDER = 0x1.8p23f;

  /** An array for each step of the right matrix, and one for the sums. */
  private static final ThreadLocal<float[][]> ROWS =
      ThreadLocal.withInitial(() -> new float[STEPS + 1][Portable.REGISTERS * COUNT]);

  /** The numbers from -128 to 255. Looking one up is faster than converting it. */
  private static final float[] BYTES = new float[384];

  static {
    for (int i = 0; i < BYTES.length; i++) BYTES[i] = (float) (i - 128);
  }

  void copy(float[] v, int d, int a) {
    System.arraycopy(v, a, v, d, COUNT);
  }

  void fill(float[] v, int d, float value) {
    for (int i = 0; i < COUNT; i++) v[d + i] = value;
  }

  final void load(float[] v, int d, long from, Element element) {
    if (element == Element.F32) loadFloats(v, d, from);
    else if (element.bytes() == 1) loadBytes(v, d, from, element == Element.U8 ? 0xff : -1);
    else if (element == Element.I16) loadShorts(v, d, from);
    else for (int i = 0; i < COUNT; i++) v[d + i] = read(from + 2L * i, element);
  }

  void loadFloats(float[] v, int d, long from) {
    MemorySegment.copy(MEMORY, JAVA_FLOAT_UNALIGNED, from, v, d, COUNT);
  }

  void loadShorts(float[] v, int d, long from) {
    for (int i = 0; i < COUNT; i++) v[d + i] = MEMORY.get(JAVA_SHORT_UNALIGNED, from + 2L * i);
  }

  void loadBytes(float[] v, int d, long from, int mask) {
    for (int i = 0; i < COUNT; i++)
      v[d + i] = BYTES[(MEMORY.get(JAVA_BYTE, from + i) & mask) + 128];
  }

  static float read(long from, Element element) {
    return switch (element) {
      case F32 -> MEMORY.get(JAVA_FLOAT_UNALIGNED, from);
      case F16 -> Float.float16ToFloat(MEMORY.get(JAVA_SHORT_UNALIGNED, from));
      case BF16 -> Float.intBitsToFloat(MEMORY.get(JAVA_SHORT_UNALIGNED, from) << Short.SIZE);
      case I16 -> MEMORY.get(JAVA_SHORT_UNALIGNED, from);
      case I8 -> MEMORY.get(JAVA_BYTE, from);
      case U8 -> (float) (MEMORY.get(JAVA_BYTE, from) & 0xff);
      case BYTE_PAIR ->
          throw new IllegalArgumentException("the portable back end multiplies no integers");
    };
  }

  void store(long to, float[] v, int a, Element element, int count) {
    switch (element) {
      case F32 -> {
        if (count == 1) MEMORY.set(JAVA_FLOAT_UNALIGNED, to, v[a]);
        else MemorySegment.copy(v, a, MEMORY, JAVA_FLOAT_UNALIGNED, to, count);
      }
      case I8, U8 -> {
        for (int i = 0; i < count; i++)
          MEMORY.set(JAVA_BYTE, to + i, (byte) floatToRawIntBits(v[a + i] + ROUNDER));
      }
      case I16 -> {
        for (int i = 0; i < count; i++)
          MEMORY.set(
              JAVA_SHORT_UNALIGNED, to + 2L * i, (short) floatToRawIntBits(v[a + i] + ROUNDER));
      }
      case F16, BF16, BYTE_PAIR ->
          throw new IllegalArgumentException(element + " cannot be stored");
    }
  }

  void apply(Lanewise op, float[] v, int d, int a, int b) {
    switch (op) {
      case ADD -> {
        for (int i = 0; i < COUNT; i++) v[d + i] = v[a + i] + v[b + i];
      }
      case SUB -> {
        for (int i = 0; i < COUNT; i++) v[d + i] = v[a + i] - v[b + i];
      }
      case MUL -> {
        for (int i = 0; i < COUNT; i++) v[d + i] = v[a + i] * v[b + i];
      }
      case MIN, CLAMP_ABOVE -> {
        for (int i = 0; i < COUNT; i++) v[d + i] = pick(v[a + i] < v[b + i], v[a + i], v[b + i]);
      }
      case MAX, CLAMP_BELOW -> {
        for (int i = 0; i < COUNT; i++) v[d + i] = pick(v[a + i] > v[b + i], v[a + i], v[b + i]);
      }
      case ROUND -> {
        for (int i = 0; i < COUNT; i++) v[d + i] = (float) Math.rint(v[a + i]);
      }
      default -> {
        for (int i = 0; i < COUNT; i++) v[d + i] = op.apply(v[a + i], v[b + i]);
      }
    }
  }

  /** The JIT chooses between integers without a branch, which a ReLU would mispredict. */
  private static float pick(boolean first, float x, float y) {
    int a = floatToRawIntBits(x);
    int b = floatToRawIntBits(y);
    return intBitsToFloat(first ? a : b);
  }

  /**
   * {@link Math#fma} takes microseconds on a processor without that instruction. In doubles the
   * product is exact, and the second rounding changes about one sum in a billion by its last bit.
   */
  void multiplyAdd(float[] v, int d, int a, int b, int c) {
    for (int i = 0; i < COUNT; i++) v[d + i] = (float) ((double) v[a + i] * v[b + i] + v[c + i]);
  }

  static void swap(float[] v, int d, int a, int distance) {
    for (int i = 0; i < COUNT; i++) {
      if ((i & distance) != 0) continue;
      float low = v[a + i];
      v[d + i] = v[a + i + distance];
      v[d + i + distance] = low;
    }
  }

  /**
   * Adds the products of some steps to the sums.
   *
   * @param left has the floats of those steps, with the rows {@link #STEPS} apart
   */
  void addProducts(Products products, long[] w, float[] v, float[] left, long first, int count) {
    float[][] right = ROWS.get();
    int columns = products.vectors().length * COUNT;
    for (int at = 0; at < columns; at += COUNT) {
      long from = products.vectors()[at / COUNT].in(w);
      for (int step = 0; step < count; step++)
        load(right[step], at, from + (first + step) * w[products.vectorStep()], products.element());
    }
    float[] sums = right[STEPS];
    for (int row = 0; row < products.rows().length; row++) {
      System.arraycopy(v, row * columns, sums, 0, columns);
      int step = 0;
      for (; step + 4 <= count; step += 4)
        fourSteps(sums, columns, left, row * STEPS + step, right, step);
      for (; step < count; step++) {
        for (int i = 0; i < columns; i++) sums[i] += left[row * STEPS + step] * right[step][i];
      }
      System.arraycopy(sums, 0, v, row * columns, columns);
    }
  }

  /** The JIT turns this into vector code, but only because all the arrays have the same index. */
  private static void fourSteps(
      float[] sums, int columns, float[] left, int at, float[][] right, int step) {
    float a = left[at];
    float b = left[at + 1];
    float c = left[at + 2];
    float d = left[at + 3];
    float[] p = right[step];
    float[] q = right[step + 1];
    float[] r = right[step + 2];
    float[] s = right[step + 3];
    for (int i = 0; i < columns; i++) sums[i] = sums[i] + a * p[i] + b * q[i] + c * r[i] + d * s[i];
  }
}
