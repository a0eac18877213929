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
 * Gaussian elimination on batches of real matrices, as loops that treat a whole column at a time.
 */
public final class GaussianElimination {
  private GaussianElimination() {}

  /**
   * The lower factor, from the lower triangle. It is all NaN if the matrix is not positive
   * definite.
   */
  public static Value cholesky(Builder outer, Value matrices) {
    int rows = matrices.rank() - 2;
    Value factors =
        Regions.repeat(
                outer,
                outer.extent(matrices, rows),
                List.of(matrices),
                (b, k, state) -> {
                  Value a = state.getFirst();
                  Value column = line(b, a, rows + 1, k);
                  column = b.div(column, b.sqrt(line(b, column, rows, k)));
                  Value reduced = b.sub(a, b.mul(column, b.moveAxis(column, rows, rows + 1)));
                  Value at = b.positions(a, rows + 1);
                  return List.of(
                      b.select(b.less(k, at), reduced, b.select(b.equal(at, k), column, a)));
                })
            .getFirst();
    Builder b = outer;
    Value lower =
        b.select(
            b.less(b.positions(factors, rows), b.positions(factors, rows + 1)),
            b.like(factors, 0),
            factors);
    Value definite =
        b.reduce(Reduce.Kind.ALL, b.equal(lower, lower), List.of(rows, rows + 1), true);
    return b.select(definite, lower, b.like(lower, Double.NaN));
  }

  /** Solves {@code a x = right} by substitution. The other triangle of {@code a} is not used. */
  public static Value solve(
      Builder outer, Value a, Value right, boolean lower, boolean unitDiagonal) {
    int rows = a.rank() - 2;
    Value count = outer.extent(a, rows);
    return Regions.repeat(
            outer,
            count,
            List.of(right),
            (b, step, state) -> {
              Value x = state.getFirst();
              Value k = lower ? step : b.sub(b.add(count, -1), step);
              Value column = line(b, a, rows + 1, k);
              Value row = line(b, x, rows, k);
              Value solved = unitDiagonal ? row : b.div(row, line(b, column, rows, k));
              Value at = b.positions(x, rows);
              return List.of(
                  b.select(
                      lower ? b.less(k, at) : b.less(at, k),
                      b.sub(x, b.mul(column, solved)),
                      b.select(b.equal(at, k), solved, x)));
            })
        .getFirst();
  }

  /** LU factorization with partial pivoting. The three results are those of LAPACK's getrf. */
  public static List<Value> lu(Builder outer, Value matrices) {
    Check.type(DType::isFloat, matrices);
    int rows = Check.leastRank(matrices, 2).rank() - 2;
    Value count = outer.min(outer.extent(matrices, rows), outer.extent(matrices, rows + 1));
    Value batch = outer.extents(matrices, 0, rows);
    List<Value> initial =
        List.of(
            matrices,
            outer.broadcastTo(outer.index(0), outer.vector(batch, count)),
            outer.broadcastTo(outer.index(0), batch));
    return Regions.repeat(
        outer,
        count,
        initial,
        (b, k, state) -> {
          Value a = state.getFirst();
          Value row = b.positions(a, rows);
          Value column = b.positions(a, rows + 1);
          Value sizes = b.select(b.less(row, k), b.like(a, -1), b.abs(line(b, a, rows + 1, k)));
          Value chosen = b.emit(new ArgReduce(ArgReduce.Kind.MAX, sizes, rows, DType.I32));
          Value best = b.emit(new Gather(a, chosen, rows, rows));
          a =
              b.select(
                  b.equal(row, k),
                  best,
                  b.select(b.equal(row, b.expandDims(chosen, rows)), line(b, a, rows, k), a));
          Value pivot = line(b, best, rows + 1, k);
          Value singular = b.equal(pivot, 0);
          Value factors = b.div(line(b, a, rows + 1, k), b.select(singular, b.like(a, 1), pivot));
          Value reduced =
              b.select(
                  b.less(k, column),
                  b.sub(a, b.mul(factors, best)),
                  b.select(b.equal(column, k), factors, a));
          return List.of(
              b.select(b.less(k, row), reduced, a),
              b.select(b.equal(b.iota(count), k), b.add(chosen, 1), state.get(1)),
              b.select(
                  b.and(b.squeeze(singular, rows, rows + 1), b.equal(state.get(2), 0)),
                  b.add(k, 1),
                  state.get(2)));
        });
  }

  /**
   * The pivots of square matrices, negated where rows were exchanged. Their product is the
   * determinant.
   */
  public static Value signedPivots(Builder b, Value matrices) {
    List<Value> factors = lu(b, matrices);
    Value pivots = Diagonals.MAIN.pack(b, factors.get(0), b.like(matrices, 0));
    Value stayed = b.equal(factors.get(1), b.add(b.positions(matrices, matrices.rank() - 1), 1));
    return b.select(stayed, pivots, b.neg(pivots));
  }

  /** Where each row of square matrices came from, given the exchanges that {@link #lu} made. */
  public static Value permutation(Builder outer, Value exchanges) {
    int last = exchanges.rank() - 1;
    Value at = outer.positions(exchanges, last);
    return Regions.repeat(
            outer,
            outer.extent(exchanges, last),
            List.of(outer.broadcastTo(at, outer.shapeOf(exchanges))),
            (b, k, state) -> {
              Value rows = state.getFirst();
              Value other = b.add(line(b, exchanges, last, k), -1);
              return List.of(
                  b.select(
                      b.equal(at, k),
                      b.emit(new Gather(rows, other, last, last)),
                      b.select(b.equal(at, other), line(b, rows, last, k), rows)));
            })
        .getFirst();
  }

  /** One row or column, which keeps its axis. */
  static Value line(Builder b, Value matrices, int axis, Value index) {
    return b.slice(matrices, axis, index, b.index(1));
  }
}
