package dev.tenon.formats.tensorflow.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.compose.Positions;
import dev.tenon.core.compose.SegmentIds;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.Reductions.Cumulative;
import dev.tenon.core.nn.Reductions.Reduce;
import java.util.List;

/**
 * A division of a list into consecutive rows, as in a ragged tensor.
 *
 * @param splits the i32 position at which each row starts, and then the length of the list
 */
record RowPartition(Value splits) {
  /** From splits that a model gives, which are checked. */
  static RowPartition ofSplits(Builder b, Value given) {
    Check.rank(given, 1);
    Value splits = Positions.narrowed(b, given);
    Value before = b.slice(b.vector(b.index(0), splits), 0, b.index(0), b.extent(splits, 0));
    b.require(
        b.and(
            b.equal(b.gather(splits, b.index(0), 0), 0),
            b.compare(Compare.Kind.LESS_EQUAL, before, splits)),
        "the row splits {0} do not ascend from 0",
        given);
    return new RowPartition(splits);
  }

  static RowPartition ofLengths(Builder b, Value lengths) {
    return new RowPartition(runningSum(b, b.vector(b.index(0), lengths)));
  }

  /** From the row of each element, which is checked. */
  static RowPartition ofRowIds(Builder b, Value given, Value rows) {
    SegmentIds.requireSorted(b, given);
    return ofLengths(b, ScatterOps.tally(b, b.checked(Positions.narrowed(b, given), rows), rows));
  }

  private static Value runningSum(Builder b, Value vector) {
    return b.emit(new Cumulative(Cumulative.Kind.SUM, vector, 0, false, false));
  }

  Value rows(Builder b) {
    return b.add(b.extent(splits, 0), -1);
  }

  Value elements(Builder b) {
    return b.gather(splits, rows(b), 0);
  }

  Value starts(Builder b) {
    return b.slice(splits, 0, b.index(0), rows(b));
  }

  Value lengths(Builder b) {
    return b.sub(b.slice(splits, 0, b.index(1), rows(b)), starts(b));
  }

  /** The length of the longest row, or 0 without rows. */
  Value width(Builder b) {
    return b.reduce(Reduce.Kind.MAX, b.vector(b.index(0), lengths(b)), List.of(0), false);
  }

  /**
   * The row of each element, which is one less than the number of splits that are not beyond it.
   */
  Value rowIds(Builder b) {
    Value reached = runningSum(b, ScatterOps.tally(b, splits, b.add(elements(b), 1)));
    return b.add(b.slice(reached, 0, b.index(0), elements(b)), -1);
  }

  /** The position of each element in its row. */
  Value columns(Builder b) {
    return b.sub(b.iota(elements(b)), b.gather(splits, rowIds(b), 0));
  }

  /** Asserts that the rows cover a list of this length, or with {@code LESS_EQUAL} its start. */
  void requireCovers(Builder b, Compare.Kind relation, Value length) {
    b.require(
        b.compare(relation, elements(b), length),
        "the rows of a ragged tensor hold {0} values, but there are {1}",
        elements(b),
        length);
  }
}
