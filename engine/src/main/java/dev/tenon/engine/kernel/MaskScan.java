package dev.tenon.engine.kernel;

import dev.tenon.engine.emit.Element;
import dev.tenon.engine.emit.Emitter;
import dev.tenon.engine.emit.Lanewise;
import dev.tenon.engine.emit.Operand.Constant;
import dev.tenon.engine.emit.Operand.Register;
import dev.tenon.engine.emit.Word;
import java.util.List;

/**
 * Finds the keys at the end of a block that the bias hides from all the queries of a tile, as a
 * causal mask and padding do. Their weights would be exactly 0, so attention leaves them out.
 *
 * @param spare the address of four bytes that may be overwritten
 */
record MaskScan(Emitter e, Word spare) {
  /** With fewer keys in all, looking costs more than it saves. */
  private static final int LEAST_KEYS = 48;

  /** Models hide a key with -inf or with the least float. The gap dwarfs any sensible score. */
  private static final Constant HIDDEN = Constant.of(-1e30f);

  private static final Constant SHOWN = Constant.of(-1e20f);

  private static final Register SEES_FIRST = new Register(0);
  private static final Register ALL_HIDDEN = new Register(1);
  private static final Register X = new Register(2);

  /**
   * Gives a new word with how many of the block's keys to use, which is below 1 for none.
   *
   * @param biases at the tile's first query and the block's first key
   */
  Word keysToUse(Word rows, Word count, Word keysBefore, StridedRows biases) {
    Word used = OpenTiling.copy(e, count);
    e.scope(
        () -> {
          Word seen = OpenTiling.copy(e, count);
          e.add(seen, keysBefore, 1);
          e.ifAtLeast(seen, LEAST_KEYS, () -> trim(used, rows, keysBefore, biases));
        });
    return used;
  }

  private void trim(Word used, Word rows, Word keysBefore, StridedRows biases) {
    // A query that sees no key weighs all the hidden ones, so each must at least see the first.
    e.move(SEES_FIRST, new Constant(List.of(1)));
    e.scope(
        () -> {
          StridedRows row = biases.pointer(e);
          e.add(row.start(), keysBefore, -Float.BYTES);
          e.repeat(
              rows,
              () -> {
                e.broadcast(ALL_HIDDEN, row.at(0), Element.F32);
                e.move(X, SHOWN);
                e.apply(Lanewise.LESS, X, X, ALL_HIDDEN);
                e.apply(Lanewise.AND, SEES_FIRST, SEES_FIRST, X);
                row.advance(e, 1);
              });
        });
    Word goesOn = OpenTiling.constant(e, 1);
    e.whileAtLeast(
        goesOn,
        1,
        () -> {
          e.assign(goesOn, 0);
          // The last vector may reach back into the block before, but not out of the row.
          Word end = OpenTiling.copy(e, keysBefore);
          e.add(end, used, 1);
          e.ifAtLeast(
              used,
              1,
              () ->
                  e.ifAtLeast(
                      end, e.lanes(), () -> addIfLastAreHidden(goesOn, used, rows, biases)));
          e.add(used, goesOn, -e.lanes());
        });
  }

  /** Adds 1 to the word if the last vector of the keys is hidden in every row. */
  private void addIfLastAreHidden(Word to, Word keys, Word rows, StridedRows biases) {
    StridedRows row = biases.pointer(e);
    e.add(row.start(), keys, Float.BYTES);
    e.move(ALL_HIDDEN, SEES_FIRST);
    e.repeat(
        rows,
        () -> {
          e.move(X, row.at(-e.machine().vectorBytes()));
          e.apply(Lanewise.LESS, X, X, HIDDEN);
          e.apply(Lanewise.AND, ALL_HIDDEN, ALL_HIDDEN, X);
          row.advance(e, 1);
        });
    for (int distance = e.lanes() / 2; distance > 0; distance /= 2) {
      e.swapLanes(X, ALL_HIDDEN, distance);
      e.apply(Lanewise.AND, ALL_HIDDEN, ALL_HIDDEN, X);
    }
    Word outcome = e.pointer(spare);
    e.store(outcome.at(0), ALL_HIDDEN, Element.F32, 1);
    Word sum = e.pointer(to);
    e.add(sum, outcome.at(0));
    e.assign(to, sum);
  }
}
