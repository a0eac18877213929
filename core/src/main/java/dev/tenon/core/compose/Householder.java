package dev.tenon.core.compose;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Regions;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Indexing.Gather;
import dev.tenon.core.nn.Reductions.ArgReduce;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.tensor.DType;
import java.util.List;

/**
 * The QR factorization of batches of real matrices by Householder reflections, with the signs that
 * LAPACK and Eigen give.
 *
 * @param reflectors a column v for each step, which stands for the reflection {@code I - v v'}
 * @param r the reflected matrices, which have the shape of the given ones
 */
public record Householder(Value reflectors, Value r) {
  /**
   * With {@code pivoting}, each step clears the longest column that is left, and not the next one.
   * The columns stay in place, so r is then triangular only up to their order, and the largest
   * elements of its rows fall, which reveals the rank.
   */
  public static Householder of(Builder outer, Value matrices, boolean pivoting) {
    int rows = Check.leastRank(matrices, 2).rank() - 2;
    Value count = outer.min(outer.extent(matrices, rows), outer.extent(matrices, rows + 1));
    Value zero = outer.like(matrices, 0);
    Value none = outer.broadcastTo(zero, outer.vector(outer.extents(matrices, 0, rows + 1), count));
    List<Value> last =
        Regions.repeat(
            outer,
            count,
            List.of(none, matrices),
            (b, k, state) -> {
              Value a = state.get(1);
              Value row = b.positions(a, rows);
              Value rest = b.select(b.less(row, k), zero, a);
              Value chosen = pivoting ? longestColumn(b, rest) : k;
              Value column =
                  pivoting
                      ? b.emit(new Gather(rest, chosen, rows + 1, rows))
                      : GaussianElimination.line(b, rest, rows + 1, k);
              Value v = reflector(b, column, k);
              Value cleared =
                  b.and(
                      b.less(k, row),
                      b.equal(b.positions(a, rows + 1), pivoting ? b.expandDims(chosen, rows) : k));
              return List.of(
                  b.select(b.equal(b.iota(count), k), v, state.get(0)),
                  b.select(cleared, zero, reflect(b, v, a)));
            });
    return new Householder(last.get(0), last.get(1));
  }

  private static Value longestColumn(Builder b, Value matrices) {
    Value lengths = columnSums(b, b.mul(matrices, matrices));
    return b.emit(new ArgReduce(ArgReduce.Kind.MAX, lengths, matrices.rank() - 1, DType.I32));
  }

  /** It clears the column below row k, and is zero if there is nothing to clear. */
  private static Value reflector(Builder b, Value column, Value k) {
    int rows = column.rank() - 2;
    Value diagonal = b.equal(b.positions(column, rows), k);
    Value head = GaussianElimination.line(b, column, rows, k);
    Value tail = columnSums(b, b.select(diagonal, b.like(column, 0), b.mul(column, column)));
    Value length = b.sqrt(b.add(b.mul(head, head), tail));
    Value grown = b.add(head, b.select(b.less(head, 0), b.neg(length), length));
    Value scale = b.sqrt(b.mul(length, b.abs(grown)));
    return b.select(
        b.equal(tail, 0), b.like(column, 0), b.div(b.select(diagonal, grown, column), scale));
  }

  /** Multiplies matrices from the left by the square Q, or by its transpose. */
  public Value times(Builder outer, Value matrices, boolean transposed) {
    int columns = reflectors.rank() - 1;
    Value count = outer.extent(reflectors, columns);
    return Regions.repeat(
            outer,
            count,
            List.of(matrices),
            (b, step, state) -> {
              Value k = transposed ? step : b.sub(b.add(count, -1), step);
              return List.of(
                  reflect(
                      b, GaussianElimination.line(b, reflectors, columns, k), state.getFirst()));
            })
        .getFirst();
  }

  private static Value reflect(Builder b, Value v, Value matrices) {
    return b.sub(matrices, b.mul(v, columnSums(b, b.mul(v, matrices))));
  }

  private static Value columnSums(Builder b, Value matrices) {
    return b.reduce(Reduce.Kind.SUM, matrices, List.of(matrices.rank() - 2), true);
  }
}
