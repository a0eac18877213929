package dev.tenon.engine.kernel;

import dev.tenon.engine.emit.Element;
import dev.tenon.engine.emit.Emitter;
import dev.tenon.engine.emit.KernelSpec;
import dev.tenon.engine.emit.Lanewise;
import dev.tenon.engine.emit.Operand;
import dev.tenon.engine.emit.Operand.Register;
import dev.tenon.engine.emit.Word;
import dev.tenon.engine.kernel.Tiling.Tile;

/**
 * Transposes a matrix of four-byte elements, a square of vectors at a time. Its arguments are the
 * source and the target, and the strides are the bytes between their rows.
 */
public record TransposeKernel(long rows, long columns, long sourceStride, long targetStride)
    implements KernelSpec {
  @Override
  public void emit(Emitter e) {
    Word source = e.argument();
    Word target = e.argument();
    Tiling.cover(
        e,
        0,
        columns,
        e.lanes(),
        across ->
            Tiling.cover(
                e,
                0,
                rows,
                e.lanes(),
                down -> square(e, e.pointer(source), e.pointer(target), down, across)));
  }

  private void square(Emitter e, Word from, Word to, Tile down, Tile across) {
    down.seek(e, from, sourceStride);
    across.seek(e, from, 4);
    across.seek(e, to, targetStride);
    down.seek(e, to, 4);
    for (int row = 0; row < e.lanes(); row++) {
      e.move(
          new Register(row),
          row < down.length() ? from.at(row * sourceStride) : Operand.Constant.of(0));
    }
    inRegisters(e);
    for (int row = 0; row < across.length(); row++)
      e.store(to.at(row * targetStride), new Register(row), Element.F32, down.length());
  }

  /** Transposes the square whose rows are the first registers, and overwrites the next one. */
  static void inRegisters(Emitter e) {
    for (int distance = 1; distance < e.lanes(); distance *= 2) {
      for (int row = 0; row < e.lanes(); row++) {
        if ((row & distance) == 0)
          exchange(e, new Register(row), new Register(row + distance), distance);
      }
    }
  }

  /**
   * Exchanges the upper block of each pair of blocks in one row with the lower block in the other.
   */
  private static void exchange(Emitter e, Register upper, Register lower, int distance) {
    Register difference = new Register(e.lanes());
    e.swapLanes(difference, upper, distance);
    e.apply(Lanewise.XOR, difference, difference, lower);
    e.apply(
        Lanewise.AND,
        difference,
        difference,
        Operand.Constant.mask(e.lanes(), lane -> (lane & distance) == 0));
    e.apply(Lanewise.XOR, lower, lower, difference);
    e.swapLanes(difference, difference, distance);
    e.apply(Lanewise.XOR, upper, upper, difference);
  }
}
