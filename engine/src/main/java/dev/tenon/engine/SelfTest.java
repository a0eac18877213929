package dev.tenon.engine;

import dev.tenon.engine.emit.Backend;
import dev.tenon.engine.emit.Element;
import dev.tenon.engine.emit.Emitter;
import dev.tenon.engine.emit.Kernel;
import dev.tenon.engine.emit.KernelSpec;
import dev.tenon.engine.emit.Lanewise;
import dev.tenon.engine.emit.Machine;
import dev.tenon.engine.emit.Operand.Constant;
import dev.tenon.engine.emit.Operand.Register;
import dev.tenon.engine.emit.Region;
import dev.tenon.engine.emit.Word;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.IntUnaryOperator;

/**
 * One small kernel that tries a back end's arithmetic before any model depends on it. It finds an
 * emulator or a floating-point mode that gives other results than the processor's manual does.
 */
final class SelfTest implements KernelSpec {
  /** There are ties for the roundings, and a number whose square is subnormal. */
  private static final float[] LEFT = {2.5f, -3.5f, 1e-20f, 100.7f};

  private static final float[] RIGHT = {Float.NaN, -3.5f, 1e-20f, 0.3f};

  private static final Register A = new Register(0);
  private static final Register B = new Register(1);
  private static final Register RESULT = new Register(2);

  /** The memory has the table of the one argument, then the left vector, and then the results. */
  private static final int LEFT_AT = Region.ALIGNMENT;

  private static final int RESULTS_AT = 2 * Region.ALIGNMENT;
  private static final int BYTES = 4096;

  private record Expectation(String instruction, List<Float> lanes) {}

  private final List<Expectation> expectations = new ArrayList<>();

  private SelfTest() {}

  /** The first instruction whose result is wrong, if there is one. */
  static Optional<String> fault(Backend backend) {
    SelfTest test = new SelfTest();
    int lanes = backend.machine().lanes();
    try (Region region = backend.allocate(BYTES);
        Kernel kernel = backend.compile(test)) {
      MemorySegment memory = region.memory();
      // The argument is all mask, and so becomes the address that is passed as the scratch memory.
      memory.set(ValueLayout.JAVA_LONG, 0, 0);
      memory.set(ValueLayout.JAVA_LONG, Long.BYTES, -1);
      MemorySegment left = memory.asSlice(LEFT_AT);
      for (int lane = 0; lane < lanes; lane++)
        left.setAtIndex(ValueLayout.JAVA_FLOAT, lane, LEFT[lane % LEFT.length]);
      kernel.run(memory.address(), memory.address());
      float[] results = memory.asSlice(RESULTS_AT).toArray(ValueLayout.JAVA_FLOAT);
      int at = 0;
      for (Expectation expected : test.expectations) {
        for (int lane = 0; lane < lanes; lane++) {
          if (Float.compare(results[at++], expected.lanes.get(lane % LEFT.length)) != 0)
            return Optional.of(expected.instruction);
        }
      }
    }
    return Optional.empty();
  }

  @Override
  public void emit(Emitter e) {
    Word out = e.pointer(e.argument());
    e.load(A, out.at(LEFT_AT), Element.F32);
    List<Integer> right = new ArrayList<>();
    for (float lane : RIGHT) right.add(Float.floatToRawIntBits(lane));
    e.move(B, new Constant(right));
    e.add(out, RESULTS_AT);
    Float[] lanes = new Float[LEFT.length];

    for (Lanewise op : Lanewise.values()) {
      if (!e.machine().has(op)) continue;
      e.apply(op, RESULT, A, B);
      for (int i = 0; i < lanes.length; i++) lanes[i] = op.apply(LEFT[i], RIGHT[i]);
      expect(e, out, op.name(), lanes);
    }

    e.move(RESULT, A);
    e.addProduct(RESULT, A, B);
    for (int i = 0; i < lanes.length; i++) lanes[i] = Math.fma(LEFT[i], RIGHT[i], LEFT[i]);
    expect(e, out, "the fused multiply-add", lanes);

    if (e.machine().dot() == Machine.Dot.BYTES)
      expectSums(e, out, () -> e.dotBytes(RESULT, A, B), i -> dot(LEFT[i], 0xff, RIGHT[i]));
    if (e.machine().dot() == Machine.Dot.SIGNED_BYTES)
      expectSums(e, out, () -> e.dotSignedBytes(RESULT, A, 1, B), i -> dot(LEFT[1], -1, RIGHT[i]));
    if (e.machine().matrices()) {
      expectSums(
          e,
          out,
          () -> e.addMatrixProduct(RESULT, A, B),
          i -> dot(LEFT[i & 2], -1, RIGHT[i % 2 * 2]) + dot(LEFT[i | 1], -1, RIGHT[i % 2 * 2 + 1]));
    }
  }

  private void expectSums(Emitter e, Word out, Runnable multiply, IntUnaryOperator sums) {
    e.move(RESULT, Constant.of(0));
    multiply.run();
    // A negative integer has the bits of a NaN, and those all compare as equal.
    e.apply(Lanewise.INT_TO_FLOAT, RESULT, RESULT, RESULT);
    Float[] lanes = new Float[LEFT.length];
    for (int i = 0; i < lanes.length; i++) lanes[i] = (float) sums.applyAsInt(i);
    expect(e, out, "the dot product", lanes);
  }

  private void expect(Emitter e, Word out, String instruction, Float[] lanes) {
    e.store(out.at(0), RESULT, Element.F32, e.lanes());
    e.add(out, e.machine().vectorBytes());
    expectations.add(new Expectation(instruction, List.of(lanes)));
  }

  /** The product of the bytes of two lanes. The mask can make those of the first unsigned. */
  private static int dot(float a, int mask, float b) {
    int sum = 0;
    for (int shift = 0; shift < Integer.SIZE; shift += Byte.SIZE)
      sum +=
          ((byte) (Float.floatToRawIntBits(a) >> shift) & mask)
              * (byte) (Float.floatToRawIntBits(b) >> shift);
    return sum;
  }
}
