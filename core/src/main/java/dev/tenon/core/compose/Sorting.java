package dev.tenon.core.compose;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Regions;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Searches.TopK;
import java.util.List;

/** Stable sorts, which give the i32 positions of the elements in their new order. */
public final class Sorting {
  /** Up to this many columns, the passes of a sort are written out and need no loop. */
  private static final int MOST_UNROLLED = 4;

  private Sorting() {}

  /** Reverses the order of numbers, and is its own inverse. Negating an integer could overflow. */
  public static Value flipped(Builder b, Value x) {
    return x.dtype().isFloat() ? b.neg(x) : b.unary(Unary.Kind.NOT, x);
  }

  public static Value risingOrder(Builder b, Value vector) {
    Value keys = flipped(b, vector);
    return b.emitAll(new TopK(keys, b.extent(keys, 0))).get(1);
  }

  /** A radix sort of a matrix's rows: each pass sorts by one column, from the last. */
  public static Value lexicographicOrder(Builder b, Value rows) {
    if (rows.dim(1).is(1)) return risingOrder(b, b.flatten(rows));
    Value columns = b.extent(rows, 1);
    Regions.Step step =
        (on, pass, state) -> {
          Value order = state.getFirst();
          Value keys = on.gather(rows, on.sub(on.add(columns, -1), pass), 1);
          return List.of(on.gather(order, risingOrder(on, on.gather(keys, order, 0)), 0));
        };
    List<Value> state = List.of(b.iota(b.extent(rows, 0)));
    if (!rows.dim(1).isStatic() || rows.dim(1).size() > MOST_UNROLLED)
      return Regions.repeat(b, columns, state, step).getFirst();
    for (int pass = 0; pass < rows.dim(1).size(); pass++)
      state = step.build(b, b.index(pass), state);
    return state.getFirst();
  }
}
