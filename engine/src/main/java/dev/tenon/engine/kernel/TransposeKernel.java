package dev.tenon.engine.kernel;

import dev.tenon.engine.emit.Element;
import dev.tenon.engine.emit.Emitter;
import dev.tenon.engine.emit.KernelSpec;
import dev.tenon.engine.emit.Lanewise;
import dev.tenon.engine.emit.Operand;
import dev.tenon.engine.emit.Operand.Register;
import dev.tenon.engine.emit.Word;
import dev.tenon.engine.kernel.Tiling.Tile;
import java.util.function.Consumer;

/**
 * Transposes a matrix of four-byte elements, a square of vectors at a time. Its arguments are the
 * source and the target, and the strides are the bytes between their rows. Each number that is
 * {@link Amount#OPEN} follows as an argument, and an open extent is given in whole squares.
 */
public record TransposeKernel(long rows, long columns, long sourceStride, long targetStride)
    implements KernelSpec {
  @Override
  public void emit(Emitter e) {
    Word source = e.argument();
    Word target = e.argument();
    Amount height = Amount.take(e, rows);
    Amount width = Amount.take(e, columns);
    Amount fromStride = Amount.take(e, sourceStride);
    Amount toStride = Amount.take(e, targetStride);
    cover(
        e,
        width,
        across ->
            cover(
                e,
                height,
                down -> {
                  load(e, e.pointer(source), fromStride, down, across);
                  inRegisters(e);
                  store(e, e.pointer(target), toStride, down, across);
                }));
  }

  private static void cover(Emitter e, Amount extent, Consumer<Tile> body) {
    Word squares = extent.word();
    if (squares == null) Tiling.cover(e, 0, extent.fixed(), e.lanes(), body);
    else e.loop(squares, index -> body.accept(new Tile(index, e.lanes(), 0, e.lanes())));
  }

  private static void load(Emitter e, Word from, Amount stride, Tile down, Tile across) {
    down.seek(e, from, stride);
    across.seek(e, from, 4);
    for (int row = 0; row < e.lanes(); row++)
      e.move(
          new Register(row),
          row < down.length() ? next(e, from, stride, row) : Operand.Constant.of(0));
  }

  private static void store(Emitter e, Word to, Amount stride, Tile down, Tile across) {
    across.seek(e, to, stride);
    down.seek(e, to, 4);
    for (int row = 0; row < across.length(); row++)
      e.store(next(e, to, stride, row), new Register(row), Element.F32, down.length());
  }

  /** The address of each row in turn. With an open stride the pointer moves along. */
  private static Operand.Memory next(Emitter e, Word pointer, Amount stride, int row) {
    if (!stride.isOpen()) return pointer.at(row * stride.fixed());
    if (row > 0) stride.addTo(e, pointer, 1);
    return pointer.at(0);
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
