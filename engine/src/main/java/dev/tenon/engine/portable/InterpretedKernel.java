package dev.tenon.engine.portable;

import static dev.tenon.engine.portable.Lanes.COUNT;
import static dev.tenon.engine.portable.Lanes.MEMORY;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import dev.tenon.engine.emit.Emitter;
import dev.tenon.engine.emit.Kernel;
import dev.tenon.engine.portable.PortableOp.AddOffset;
import dev.tenon.engine.portable.PortableOp.Apply;
import dev.tenon.engine.portable.PortableOp.Broadcast;
import dev.tenon.engine.portable.PortableOp.Copy;
import dev.tenon.engine.portable.PortableOp.CountDown;
import dev.tenon.engine.portable.PortableOp.Guard;
import dev.tenon.engine.portable.PortableOp.Load;
import dev.tenon.engine.portable.PortableOp.LoadArgument;
import dev.tenon.engine.portable.PortableOp.MultiplyAdd;
import dev.tenon.engine.portable.PortableOp.Products;
import dev.tenon.engine.portable.PortableOp.Store;
import dev.tenon.engine.portable.PortableOp.Sum;
import dev.tenon.engine.portable.PortableOp.SwapLanes;
import java.lang.foreign.MemorySegment;

/**
 * Runs one kernel. Its words are in the array {@code w}, and the lanes of its vectors in {@code v}.
 */
final class InterpretedKernel implements Kernel {
  /** The first words are two that keep their own positions as values, and the two parameters. */
  static final int ZERO = 0;

  static final int ONE = 1;
  private static final int ARGUMENTS = 2;
  private static final int SCRATCH = 3;
  static final int RESERVED = 4;

  /** There is room for registers beyond the machine's, since a product may round its rows up. */
  static final int AFTER_REGISTERS = 2 * Portable.REGISTERS * COUNT;

  private static final ThreadLocal<Frame> FRAMES = ThreadLocal.withInitial(Frame::new);

  /** A thread keeps its arrays, so that a call allocates nothing. */
  private static final class Frame {
    final long[] words = new long[RESERVED + Emitter.POINTERS + Emitter.WORDS];
    final float[] left = new float[Portable.REGISTERS * Lanes.STEPS];
    float[] vectors = new float[0];
  }

  private final Lanes lanes;
  private final PortableOp[] code;

  /** The constants, with gaps for the slots. */
  private final float[] constants;

  InterpretedKernel(Lanes lanes, PortableOp[] code, float[] constants) {
    this.lanes = lanes;
    this.code = code;
    this.constants = constants;
  }

  @Override
  public void run(long arguments, long scratch) {
    Frame frame = FRAMES.get();
    if (frame.vectors.length < AFTER_REGISTERS + constants.length)
      frame.vectors = new float[AFTER_REGISTERS + constants.length];
    System.arraycopy(constants, 0, frame.vectors, AFTER_REGISTERS, constants.length);
    frame.words[ONE] = 1;
    frame.words[ARGUMENTS] = arguments;
    frame.words[SCRATCH] = scratch;
    run(code, frame.words, frame.vectors);
  }

  /** Testing for the frequent instructions in turn is much faster than a virtual call. */
  private void run(PortableOp[] instructions, long[] w, float[] v) {
    for (PortableOp next : instructions) {
      if (next instanceof MultiplyAdd i) lanes.multiplyAdd(v, i.to(), i.a(), i.b(), i.c());
      else if (next instanceof Apply i) lanes.apply(i.op(), v, i.to(), i.a(), i.b());
      else if (next instanceof Load i) lanes.load(v, i.to(), i.from().in(w), i.element());
      else if (next instanceof Copy i) lanes.copy(v, i.to(), i.from());
      else if (next instanceof Store i)
        lanes.store(i.to().in(w), v, i.from(), i.element(), i.count());
      else if (next instanceof Sum i) w[i.to()] = w[i.start()] + w[i.a()] * w[i.b()] * i.factor();
      else runRare(next, w, v);
    }
  }

  private void runRare(PortableOp next, long[] w, float[] v) {
    switch (next) {
      case Broadcast i -> lanes.fill(v, i.to(), Lanes.read(i.from().in(w), i.element()));
      case AddOffset i -> w[i.to()] += MEMORY.get(JAVA_INT_UNALIGNED, i.from().in(w));
      case Products i -> multiply(i, w, v);
      case SwapLanes i -> Lanes.swap(v, i.to(), i.from(), i.distance());
      case CountDown i -> {
        do run(i.body(), w, v);
        while (--w[i.left()] > 0);
      }
      case Guard i -> {
        for (boolean again = true; again && w[i.word()] >= i.least(); again = i.repeats())
          run(i.body(), w, v);
      }
      case LoadArgument i -> {
        long entry = w[ARGUMENTS] + (long) ARGUMENT_BYTES * i.position();
        long mask = MEMORY.get(JAVA_LONG_UNALIGNED, entry + Long.BYTES);
        w[i.to()] = MEMORY.get(JAVA_LONG_UNALIGNED, entry) + (mask & w[SCRATCH]);
      }
      default -> throw new IllegalArgumentException(next + " is not rare");
    }
  }

  /**
   * Both sides go to arrays first, a few steps at a time, since the JIT makes better loops on
   * those.
   */
  private void multiply(Products products, long[] w, float[] v) {
    float[] left = FRAMES.get().left;
    long rowStep = w[products.rowStep()];
    for (long first = 0; first < w[products.steps()]; first += Lanes.STEPS) {
      int count = (int) Math.min(Lanes.STEPS, w[products.steps()] - first);
      for (int row = 0; row < products.rows().length; row++)
        gather(
            left, row * Lanes.STEPS, products.rows()[row].in(w) + first * rowStep, rowStep, count);
      lanes.addProducts(products, w, v, left, first, count);
    }
  }

  private static void gather(float[] to, int at, long from, long stride, int count) {
    if (stride == Float.BYTES)
      MemorySegment.copy(MEMORY, JAVA_FLOAT_UNALIGNED, from, to, at, count);
    else
      for (int i = 0; i < count; i++)
        to[at + i] = MEMORY.get(JAVA_FLOAT_UNALIGNED, from + i * stride);
  }
}
