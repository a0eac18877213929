package dev.tenon.engine.portable;

import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static jdk.incubator.vector.FloatVector.fromArray;
import static jdk.incubator.vector.VectorOperators.B2I;
import static jdk.incubator.vector.VectorOperators.I2B;
import static jdk.incubator.vector.VectorOperators.I2F;
import static jdk.incubator.vector.VectorOperators.S2F;
import static jdk.incubator.vector.VectorOperators.XOR;

import dev.tenon.engine.emit.Element;
import dev.tenon.engine.emit.Lanewise;
import dev.tenon.engine.portable.PortableOp.Products;
import java.nio.ByteOrder;
import jdk.incubator.vector.ByteVector;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.ShortVector;
import jdk.incubator.vector.VectorMask;
import jdk.incubator.vector.VectorSpecies;

/**
 * The frequent instructions on the Vector API. Each has a small method, and none of these takes or
 * returns a vector, because the JIT would box it wherever it does not inline the method.
 */
final class VectorLanes extends Lanes {
  private static final VectorSpecies<Float> FLOATS =
      FloatVector.SPECIES_PREFERRED.length() >= 8
          ? FloatVector.SPECIES_256
          : FloatVector.SPECIES_128;
  private static final VectorSpecies<Integer> INTS = FLOATS.withLanes(int.class);
  private static final int WIDTH = FLOATS.length();
  private static final VectorSpecies<Short> SHORTS =
      WIDTH == 8 ? ShortVector.SPECIES_128 : ShortVector.SPECIES_64;
  private static final ByteOrder ORDER = ByteOrder.nativeOrder();

  /** On x86-64, the fused multiply-add came with the wide vectors of AVX2. */
  private static final boolean MAY_LACK_FMA =
      WIDTH < 8 && System.getProperty("os.arch", "").matches("amd64|x86_64");

  private static final ThreadLocal<float[]> PANELS =
      ThreadLocal.withInitial(() -> new float[STEPS * COUNT]);

  private VectorLanes() {}

  /** A caller that named this class's type would make a JVM without the module load it. */
  static Lanes create() {
    return new VectorLanes();
  }

  @Override
  void copy(float[] v, int d, int a) {
    for (int i = 0; i < COUNT; i += WIDTH) fromArray(FLOATS, v, a + i).intoArray(v, d + i);
  }

  @Override
  void fill(float[] v, int d, float value) {
    for (int i = 0; i < COUNT; i += WIDTH) FloatVector.broadcast(FLOATS, value).intoArray(v, d + i);
  }

  @Override
  void loadFloats(float[] v, int d, long from) {
    for (int i = 0; i < COUNT; i += WIDTH)
      FloatVector.fromMemorySegment(FLOATS, MEMORY, from + 4L * i, ORDER).intoArray(v, d + i);
  }

  @Override
  void loadShorts(float[] v, int d, long from) {
    for (int i = 0; i < COUNT; i += WIDTH) {
      ShortVector shorts = ShortVector.fromMemorySegment(SHORTS, MEMORY, from + 2L * i, ORDER);
      ((FloatVector) shorts.convertShape(S2F, FLOATS, 0)).intoArray(v, d + i);
    }
  }

  @Override
  void loadBytes(float[] v, int d, long from, int mask) {
    for (int i = 0; i < COUNT; i += WIDTH) {
      ByteVector bytes =
          ByteVector.fromMemorySegment(ByteVector.SPECIES_64, MEMORY, from + i, ORDER);
      IntVector whole = ((IntVector) bytes.convertShape(B2I, INTS, 0)).and(mask);
      ((FloatVector) whole.convertShape(I2F, FLOATS, 0)).intoArray(v, d + i);
    }
  }

  @Override
  void store(long to, float[] v, int a, Element element, int count) {
    if (count % WIDTH != 0 || element.bytes() == 2) {
      super.store(to, v, a, element, count);
      return;
    }
    for (int i = 0; i < COUNT && i < count; i += WIDTH) {
      if (element == Element.F32)
        fromArray(FLOATS, v, a + i).intoMemorySegment(MEMORY, to + 4L * i, ORDER);
      else storeBytes(to + i, v, a + i);
    }
  }

  private static void storeBytes(long to, float[] v, int a) {
    ByteVector bytes =
        (ByteVector)
            fromArray(FLOATS, v, a)
                .add(ROUNDER)
                .reinterpretAsInts()
                .convertShape(I2B, ByteVector.SPECIES_64, 0);
    if (WIDTH == 8) bytes.intoMemorySegment(MEMORY, to, ORDER);
    else MEMORY.set(JAVA_INT_UNALIGNED, to, bytes.reinterpretAsInts().lane(0));
  }

  @Override
  void apply(Lanewise op, float[] v, int d, int a, int b) {
    switch (op) {
      case ADD -> add(v, d, a, b);
      case SUB -> subtract(v, d, a, b);
      case MUL -> multiply(v, d, a, b);
      case DIV -> divide(v, d, a, b);
      case AND -> and(v, d, a, b);
      case XOR -> xor(v, d, a, b);
      case MIN, CLAMP_ABOVE -> pick(v, d, a, b, a, b);
      case MAX, CLAMP_BELOW -> pick(v, d, a, b, b, a);
      case ROUND -> round(v, d, a);
      default -> super.apply(op, v, d, a, b);
    }
  }

  private static void add(float[] v, int d, int a, int b) {
    for (int i = 0; i < COUNT; i += WIDTH)
      fromArray(FLOATS, v, a + i).add(fromArray(FLOATS, v, b + i)).intoArray(v, d + i);
  }

  private static void subtract(float[] v, int d, int a, int b) {
    for (int i = 0; i < COUNT; i += WIDTH)
      fromArray(FLOATS, v, a + i).sub(fromArray(FLOATS, v, b + i)).intoArray(v, d + i);
  }

  private static void multiply(float[] v, int d, int a, int b) {
    for (int i = 0; i < COUNT; i += WIDTH)
      fromArray(FLOATS, v, a + i).mul(fromArray(FLOATS, v, b + i)).intoArray(v, d + i);
  }

  private static void divide(float[] v, int d, int a, int b) {
    for (int i = 0; i < COUNT; i += WIDTH)
      fromArray(FLOATS, v, a + i).div(fromArray(FLOATS, v, b + i)).intoArray(v, d + i);
  }

  private static void and(float[] v, int d, int a, int b) {
    for (int i = 0; i < COUNT; i += WIDTH)
      fromArray(FLOATS, v, a + i)
          .reinterpretAsInts()
          .and(fromArray(FLOATS, v, b + i).reinterpretAsInts())
          .reinterpretAsFloats()
          .intoArray(v, d + i);
  }

  private static void xor(float[] v, int d, int a, int b) {
    for (int i = 0; i < COUNT; i += WIDTH) {
      IntVector x = fromArray(FLOATS, v, a + i).reinterpretAsInts();
      x.lanewise(XOR, fromArray(FLOATS, v, b + i).reinterpretAsInts())
          .reinterpretAsFloats()
          .intoArray(v, d + i);
    }
  }

  /** {@code d = low < high ? a : b}. */
  private static void pick(float[] v, int d, int a, int b, int low, int high) {
    for (int i = 0; i < COUNT; i += WIDTH) {
      VectorMask<Float> less = fromArray(FLOATS, v, low + i).lt(fromArray(FLOATS, v, high + i));
      fromArray(FLOATS, v, b + i).blend(fromArray(FLOATS, v, a + i), less).intoArray(v, d + i);
    }
  }

  /** From 2^23 on a float has no fraction, so adding that rounds, and larger ones stay. */
  private static void round(float[] v, int d, int a) {
    for (int i = 0; i < COUNT; i += WIDTH) {
      FloatVector x = fromArray(FLOATS, v, a + i);
      FloatVector size = x.abs();
      IntVector whole =
          size.blend(size.add(0x1p23f).sub(0x1p23f), size.lt(0x1p23f)).reinterpretAsInts();
      whole
          .or(x.reinterpretAsInts().and(Integer.MIN_VALUE))
          .reinterpretAsFloats()
          .intoArray(v, d + i);
    }
  }

  @Override
  void multiplyAdd(float[] v, int d, int a, int b, int c) {
    if (MAY_LACK_FMA) {
      super.multiplyAdd(v, d, a, b, c);
      return;
    }
    for (int i = 0; i < COUNT; i += WIDTH)
      fromArray(FLOATS, v, a + i)
          .fma(fromArray(FLOATS, v, b + i), fromArray(FLOATS, v, c + i))
          .intoArray(v, d + i);
  }

  @Override
  void addProducts(Products products, long[] w, float[] v, float[] left, long first, int count) {
    float[] panel = PANELS.get();
    int columns = products.vectors().length * COUNT;
    long stride = w[products.vectorStep()];
    for (int at = 0; at < columns; at += COUNT) {
      widen(
          panel,
          products.vectors()[at / COUNT].in(w) + first * stride,
          stride,
          products.element(),
          count);
      for (int row = 0; row < products.rows().length; row += 4) {
        for (int lane = 0; lane < COUNT; lane += 2 * WIDTH)
          fourRows(v, row * columns + at + lane, columns, left, row * STEPS, panel, lane, count);
      }
    }
  }

  private void widen(float[] panel, long from, long stride, Element element, int count) {
    for (int step = 0; step < count; step++)
      load(panel, step * COUNT, from + step * stride, element);
  }

  /** It avoids the fused multiply-add, which a processor without one takes very long to imitate. */
  private static void fourRows(
      float[] v, int d, int down, float[] left, int row, float[] panel, int lane, int count) {
    FloatVector a0 = fromArray(FLOATS, v, d);
    FloatVector a1 = fromArray(FLOATS, v, d + WIDTH);
    FloatVector b0 = fromArray(FLOATS, v, d + down);
    FloatVector b1 = fromArray(FLOATS, v, d + down + WIDTH);
    FloatVector c0 = fromArray(FLOATS, v, d + 2 * down);
    FloatVector c1 = fromArray(FLOATS, v, d + 2 * down + WIDTH);
    FloatVector d0 = fromArray(FLOATS, v, d + 3 * down);
    FloatVector d1 = fromArray(FLOATS, v, d + 3 * down + WIDTH);
    for (int step = 0; step < count; step++) {
      FloatVector low = fromArray(FLOATS, panel, step * COUNT + lane);
      FloatVector high = fromArray(FLOATS, panel, step * COUNT + lane + WIDTH);
      FloatVector x = FloatVector.broadcast(FLOATS, left[row + step]);
      a0 = a0.add(x.mul(low));
      a1 = a1.add(x.mul(high));
      x = FloatVector.broadcast(FLOATS, left[row + STEPS + step]);
      b0 = b0.add(x.mul(low));
      b1 = b1.add(x.mul(high));
      x = FloatVector.broadcast(FLOATS, left[row + 2 * STEPS + step]);
      c0 = c0.add(x.mul(low));
      c1 = c1.add(x.mul(high));
      x = FloatVector.broadcast(FLOATS, left[row + 3 * STEPS + step]);
      d0 = d0.add(x.mul(low));
      d1 = d1.add(x.mul(high));
    }
    a0.intoArray(v, d);
    a1.intoArray(v, d + WIDTH);
    b0.intoArray(v, d + down);
    b1.intoArray(v, d + down + WIDTH);
    c0.intoArray(v, d + 2 * down);
    c1.intoArray(v, d + 2 * down + WIDTH);
    d0.intoArray(v, d + 3 * down);
    d1.intoArray(v, d + 3 * down + WIDTH);
  }
}
