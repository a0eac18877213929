package dev.tenon.engine.kernel;

import dev.tenon.engine.emit.Element;
import dev.tenon.engine.emit.Emitter;
import dev.tenon.engine.emit.Operand;
import dev.tenon.engine.emit.Operand.Memory;
import dev.tenon.engine.emit.Operand.Register;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The steps of a {@link Microkernel} on {@link Emitter#addMatrixProduct}, two rows and two steps at
 * a time. Both matrices keep their usual layouts, and are interleaved as they are loaded. Until
 * {@link #separateRows}, the first register of a pair of rows has the first two columns of both,
 * and the second has the others.
 */
record PairedSteps(Emitter e, int rows, int vectors) {
  /** With fewer rows, interleaving costs as much as the instruction saves. */
  static final int LEAST_ROWS = 4;

  boolean fit() {
    return rows >= LEAST_ROWS && rows % 2 == 0 && passing().id() < e.machine().registers();
  }

  private Register sum(int row, int vector) {
    return new Register(row * vectors + vector);
  }

  private Register left(int row) {
    return new Register(rows * vectors + row / 2);
  }

  private Register passing() {
    return left(rows);
  }

  /**
   * Adds the products of one or two steps.
   *
   * @param nextStep the bytes from a vector to that of the second step, or null if there is none
   */
  void add(List<Memory> leftRows, List<Memory> rightVectors, @Nullable Long nextStep) {
    for (int row = 0; row < rows; row += 2) {
      e.load(left(row), leftRows.get(row), Element.F32);
      e.interleave(left(row), left(row), leftRows.get(row + 1), 2, 0);
    }
    for (int v = 0; v < vectors; v++) {
      Memory first = rightVectors.get(v);
      Operand second = nextStep == null ? Operand.Constant.of(0) : first.plus(nextStep);
      for (int half = 0; half < 2; half++) {
        e.load(passing(), first, Element.F32);
        e.interleave(passing(), passing(), second, 1, half);
        for (int row = 0; row < rows; row += 2)
          e.addMatrixProduct(sum(row + half, v), left(row), passing());
      }
    }
  }

  void separateRows() {
    for (int row = 0; row < rows; row += 2) {
      for (int v = 0; v < vectors; v++) {
        e.move(passing(), sum(row, v));
        for (int half = 0; half < 2; half++)
          e.interleave(sum(row + half, v), passing(), sum(row + 1, v), 2, half);
      }
    }
  }
}
