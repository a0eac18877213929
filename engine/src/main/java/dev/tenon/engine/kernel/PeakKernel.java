package dev.tenon.engine.kernel;

import dev.tenon.engine.emit.Element;
import dev.tenon.engine.emit.Emitter;
import dev.tenon.engine.emit.KernelSpec;
import dev.tenon.engine.emit.Machine;
import dev.tenon.engine.emit.Operand.Register;
import dev.tenon.engine.emit.Word;

/**
 * Does one kind of instruction as fast as the processor can, so that no real kernel is faster. Its
 * argument is {@link #BYTES} of memory.
 */
public record PeakKernel(Work work) implements KernelSpec {
  /** This much fits any first-level cache. */
  public static final int BYTES = 8192;

  private static final int ROUNDS = 2048;

  /** What is measured. */
  public enum Work {
    FLOAT_PRODUCTS,
    /** Of bytes, if the machine multiplies integers at all. */
    INTEGER_PRODUCTS,
    COPIES
  }

  /** The multiplications and additions, or the bytes read and written, in one run. */
  public long amount(Machine machine) {
    if (work == Work.COPIES) return (long) copies(machine) * BYTES;
    int steps = arithmetic(machine).prefersPairs(machine) ? 2 : arithmetic(machine).stepsAtOnce();
    return 2L * steps * arithmetic(machine).perStep() * machine.lanes() * sums(machine) * ROUNDS;
  }

  private GemmTypes arithmetic(Machine machine) {
    if (work == Work.FLOAT_PRODUCTS || machine.dot() == Machine.Dot.NONE) return GemmTypes.FLOATS;
    if (machine.dot() == Machine.Dot.HALVES) return GemmTypes.SMALL_BYTES;
    return machine.dot() == Machine.Dot.SIGNED_BYTES ? GemmTypes.SIGNED_BYTES : GemmTypes.BYTES;
  }

  /** Enough that no instruction waits for the one before it. */
  private static int sums(Machine machine) {
    return Math.min(machine.registers() - 4, 16);
  }

  private static int copies(Machine machine) {
    return ROUNDS * machine.vectorBytes() / 512;
  }

  @Override
  public void emit(Emitter e) {
    Word memory = e.pointer(e.argument());
    if (work == Work.COPIES) e.repeat(copies(e.machine()), () -> copy(e, e.pointer(memory)));
    else multiply(e, memory);
  }

  private void multiply(Emitter e, Word memory) {
    int sums = sums(e.machine());
    GemmTypes arithmetic = arithmetic(e.machine());
    Register factor = new Register(sums);
    Register product = new Register(sums + 2);
    for (int i = 0; i < product.id(); i++)
      e.move(new Register(i), memory.at((long) i * e.machine().vectorBytes()));
    e.repeat(
        ROUNDS,
        () -> {
          for (int i = 0; i < sums; i++) {
            if (arithmetic.prefersPairs(e.machine()))
              e.addMatrixProduct(new Register(i), factor, factor);
            else if (arithmetic == GemmTypes.SMALL_BYTES)
              GemmTypes.multiplyPair(e, new Register(i), factor, factor, product);
            else arithmetic.multiply(e, new Register(i), factor, factor, product);
          }
        });
    for (int i = 0; i < sums; i++)
      e.store(
          memory.at((long) i * e.machine().vectorBytes()), new Register(i), Element.F32, e.lanes());
  }

  /** Copies the first half of the memory to the second. */
  private static void copy(Emitter e, Word from) {
    int batch = 4;
    long vector = e.machine().vectorBytes();
    e.repeat(
        BYTES / 2 / (batch * vector),
        () -> {
          for (int i = 0; i < batch; i++) e.move(new Register(i), from.at(i * vector));
          for (int i = 0; i < batch; i++)
            e.store(from.at(BYTES / 2 + i * vector), new Register(i), Element.F32, e.lanes());
          e.add(from, batch * vector);
        });
  }
}
