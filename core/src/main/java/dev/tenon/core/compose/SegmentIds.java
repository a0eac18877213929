package dev.tenon.core.compose;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Compare;

/** What the sorted segment reductions of the source formats demand of their ids. */
public final class SegmentIds {
  private SegmentIds() {}

  /** Asserts that no id is less than the one before it, or than 0. */
  public static void requireSorted(Builder b, Value ids) {
    Check.rank(ids, 1);
    Value before = b.slice(b.vector(b.like(ids, 0), ids), 0, b.index(0), b.extent(ids, 0));
    b.require(
        b.compare(Compare.Kind.LESS_EQUAL, before, ids),
        "the segment ids {0} are negative or not in increasing order",
        ids);
  }
}
