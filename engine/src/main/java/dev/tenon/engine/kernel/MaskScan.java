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
 * causal mask and padding do. Their weights would be exactly 0, so attention leaves them out. It
 * does not if the block has a NaN or a huge number, which even a hidden key passes on.
 *
 * @param spare the address of four bytes that may be overwritten
 */
record MaskScan(Emitter e, Word spare) {
  /** With fewer keys in all, looking costs more than it saves. */
  private static final int LEAST_KEYS = 48;

  /** Models hide a key with -inf or with the least float. The gap dwarfs any sensible score. */
  private static final Constant HIDDEN = Constant.of(-1e30f);

  private static final Constant SHOWN = Constant.of(-1e20f);

  private static final Constant ONE = new Constant(List.of(1));
  private static final Constant MOST_ENERGY = Constant.of(1e20f);

  private static final Register SEES_FIRST = new Register(0);
  private static final Register HOLDS = new Register(1);
  private static final Register X = new Register(2);

  /**
   * Gives a new word with how many of the block's keys to use, which is below 1 for none.
   *
   * @param biases at the tile's first query and the block's first key
   * @param tame 0 for a new block. It becomes 1 or, if the block's numbers are ordinary, 2
   */
  Word keysToUse(Word rows, AttentionBlock block, Word keysBefore, StridedRows biases, Word tame) {
    Word count = block.count();
    Word used = OpenTiling.copy(e, count);
    e.scope(
        () -> {
          Word seen = OpenTiling.copy(e, count);
          e.add(seen, keysBefore, 1);
          e.ifAtLeast(seen, LEAST_KEYS, () -> trim(used, rows, keysBefore, biases));
          Word hidden = OpenTiling.copy(e, count);
          e.add(hidden, used, -1);
          e.ifAtLeast(
              hidden,
              1,
              () -> {
                ifBelow(tame, 1, () -> examine(block, tame));
                ifBelow(tame, 2, () -> e.assign(used, count));
              });
        });
    return used;
  }

  private void ifBelow(Word word, int limit, Runnable body) {
    Word gap = OpenTiling.constant(e, limit);
    e.add(gap, word, -1);
    e.ifAtLeast(gap, 1, body);
  }

  private void examine(AttentionBlock block, Word tame) {
    block.sumSquares(HOLDS);
    e.apply(Lanewise.LESS, HOLDS, HOLDS, MOST_ENERGY);
    e.apply(Lanewise.AND, HOLDS, HOLDS, ONE);
    e.assign(tame, 1);
    addIfAllLanesHold(tame);
  }

  private void trim(Word used, Word rows, Word keysBefore, StridedRows biases) {
    // A query that sees no key weighs all the hidden ones, so each must at least see the first.
    e.move(SEES_FIRST, ONE);
    e.scope(
        () -> {
          StridedRows row = biases.pointer(e);
          e.add(row.start(), keysBefore, -Float.BYTES);
          e.repeat(
              rows,
              () -> {
                e.broadcast(HOLDS, row.at(0), Element.F32);
                e.move(X, SHOWN);
                e.apply(Lanewise.LESS, X, X, HOLDS);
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
    e.move(HOLDS, SEES_FIRST);
    e.repeat(
        rows,
        () -> {
          e.move(X, row.at(-e.machine().vectorBytes()));
          e.apply(Lanewise.LESS, X, X, HIDDEN);
          e.apply(Lanewise.AND, HOLDS, HOLDS, X);
          row.advance(e, 1);
        });
    addIfAllLanesHold(to);
  }

  private void addIfAllLanesHold(Word to) {
    for (int distance = e.lanes() / 2; distance > 0; distance /= 2) {
      e.swapLanes(X, HOLDS, distance);
      e.apply(Lanewise.AND, HOLDS, HOLDS, X);
    }
    Word outcome = e.pointer(spare);
    e.store(outcome.at(0), HOLDS, Element.F32, 1);
    Word sum = e.pointer(to);
    e.add(sum, outcome.at(0));
    e.assign(to, sum);
  }
}
