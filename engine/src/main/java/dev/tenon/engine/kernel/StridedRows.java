package dev.tenon.engine.kernel;

import dev.tenon.engine.emit.Emitter;
import dev.tenon.engine.emit.Operand.Memory;
import dev.tenon.engine.emit.Word;

/**
 * A place in a matrix whose rows are a run-time number of bytes apart.
 *
 * @param start the address of the row at hand
 */
record StridedRows(Word start, Word stride) {
  /** The same place in a word of its own, which can move on while this one stays. */
  StridedRows copy(Emitter e) {
    return new StridedRows(OpenTiling.copy(e, start), stride);
  }

  /** The same in a pointer, through which the row can be read and written. */
  StridedRows pointer(Emitter e) {
    return new StridedRows(e.pointer(start), stride);
  }

  Memory at(long offset) {
    return start.at(offset);
  }

  void advance(Emitter e, int rows) {
    e.add(start, stride, rows);
  }

  /** Counts a row off. The last one repeats, so that a tile may hang over the matrix's end. */
  void advanceWithin(Emitter e, Word rowsLeft) {
    e.add(rowsLeft, -1);
    e.ifAtLeast(rowsLeft, 1, () -> advance(e, 1));
  }
}
