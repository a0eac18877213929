package dev.tenon.formats.tensorflow.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Regions;
import dev.tenon.core.compose.GaussianElimination;
import dev.tenon.core.compose.Householder;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.formats.tensorflow.graph.Lowers;
import dev.tenon.formats.tensorflow.graph.TfNode;
import java.util.List;

/** Factorizations, inverses, determinants and linear systems, on batches of real matrices. */
final class LinearAlgebraOps {
  private static final String REAL = "Real matrices";
  private static final String SINGULAR = "the matrix is not invertible";

  private LinearAlgebraOps() {}

  @Lowers(
      value = {"Cholesky", "BatchCholesky"},
      limits = REAL)
  static Value cholesky(TfNode node, Builder b) {
    return result(node, b, GaussianElimination.cholesky(b, square(node, b)));
  }

  @Lowers(
      value = "Lu",
      outputs = {"lu", "p"},
      limits = REAL)
  static List<Value> lu(TfNode node, Builder b) {
    List<Value> factors = GaussianElimination.lu(b, square(node, b));
    b.require(b.equal(factors.get(2), 0), SINGULAR);
    Value order = GaussianElimination.permutation(b, factors.get(1));
    return List.of(
        result(node, b, factors.get(0)), b.cast(order, node.dtype("output_idx_type", DType.I32)));
  }

  @Lowers(
      value = "Qr",
      outputs = {"q", "r"},
      limits = REAL)
  static List<Value> qr(TfNode node, Builder b) {
    Value a = matrices(node, 0, b);
    Householder qr = Householder.of(b, a, false);
    Value kept = node.flag("full_matrices", false) ? height(b, a) : width(b, qr.reflectors());
    return List.of(
        result(node, b, qr.times(b, identity(b, a, kept), false)),
        result(node, b, topRows(b, qr.r(), kept)));
  }

  /** TensorFlow adds the logarithms of the pivots, since a partial product might overflow. */
  @Lowers(
      value = "LogMatrixDeterminant",
      outputs = {"sign", "log_abs_determinant"},
      limits = REAL)
  static List<Value> logDeterminant(TfNode node, Builder b) {
    return signAndLogarithm(b, square(node, b)).stream().map(x -> result(node, b, x)).toList();
  }

  @Lowers(
      value = {"MatrixDeterminant", "BatchMatrixDeterminant"},
      limits = REAL)
  static Value determinant(TfNode node, Builder b) {
    List<Value> parts = signAndLogarithm(b, square(node, b));
    return result(node, b, b.mul(parts.get(0), b.exp(parts.get(1))));
  }

  private static List<Value> signAndLogarithm(Builder b, Value a) {
    Value pivots = GaussianElimination.signedPivots(b, a);
    List<Integer> last = List.of(pivots.rank() - 1);
    return List.of(
        b.reduce(Reduce.Kind.PROD, b.unary(Unary.Kind.SIGN, pivots), last, false),
        b.reduce(Reduce.Kind.SUM, b.log(b.abs(pivots)), last, false));
  }

  @Lowers(
      value = {"MatrixInverse", "BatchMatrixInverse"},
      limits = REAL)
  static Value inverse(TfNode node, Builder b) {
    Value a = adjointIfAsked(node, b, square(node, b));
    return result(node, b, solve(b, a, identity(b, a, height(b, a))));
  }

  @Lowers(
      value = {"MatrixSolve", "BatchMatrixSolve"},
      limits = REAL)
  static Value solve(TfNode node, Builder b) {
    Value a = adjointIfAsked(node, b, square(node, b));
    return result(node, b, solve(b, a, rightSide(node, b)));
  }

  /** With the right side beside the matrix, the elimination also does the forward substitution. */
  private static Value solve(Builder b, Value a, Value right) {
    int columns = a.rank() - 1;
    List<Value> factors = GaussianElimination.lu(b, b.concat(List.of(a, right), columns));
    b.require(b.equal(factors.get(2), 0), SINGULAR);
    Value upper = b.slice(factors.get(0), columns, b.index(0), width(b, a));
    Value reduced = b.slice(factors.get(0), columns, width(b, a), width(b, right));
    return GaussianElimination.solve(b, upper, reduced, false, false);
  }

  /** This is the only one of the ops whose batches broadcast. */
  @Lowers(
      value = {"MatrixTriangularSolve", "BatchMatrixTriangularSolve"},
      limits = REAL)
  static Value triangularSolve(TfNode node, Builder b) {
    Value a = adjointIfAsked(node, b, square(node, b));
    Value right = matrices(node, 1, b);
    requireSame(b, height(b, a), height(b, right), "the heights of the matrix and the right side");
    if (a.rank() > 2 || right.rank() > 2) {
      Value batch =
          b.broadcastShapes(b.extents(a, 0, a.rank() - 2), b.extents(right, 0, right.rank() - 2));
      right = b.broadcastTo(right, b.vector(batch, height(b, right), width(b, right)));
      while (a.rank() < right.rank()) a = b.expandDims(a, 0);
    }
    boolean lower = node.flag("lower", true) != node.flag("adjoint", false);
    return result(node, b, GaussianElimination.solve(b, a, right, lower, false));
  }

  /** The fast way solves the normal equations of the shorter side. Only it is regularized. */
  @Lowers(
      value = {"MatrixSolveLs", "BatchMatrixSolveLs"},
      limits = REAL)
  static Value leastSquares(TfNode node, Builder b) {
    Value a = matrices(node, 0, b);
    Value right = rightSide(node, b);
    if (!node.flag("fast", true)) return result(node, b, shortestSolution(b, a, right));
    Value ridge = b.cast(node.input(2), a.dtype());
    b.require(
        b.compare(Compare.Kind.GREATER_EQUAL, ridge, b.like(a, 0)),
        "the regularizer {0} is negative",
        ridge);
    Regions.Body wide =
        (on, _) -> {
          Value gram = on.emit(new MatMul(a, a, false, true));
          return List.of(
              on.emit(new MatMul(a, solveDefinite(on, gram, ridge, right), true, false)));
        };
    Regions.Body tall =
        (on, _) -> {
          Value gram = on.emit(new MatMul(a, a, true, false));
          return List.of(
              solveDefinite(on, gram, ridge, on.emit(new MatMul(a, right, true, false))));
        };
    return result(
        node, b, Regions.ifElse(b, b.less(height(b, a), width(b, a)), wide, tall).getFirst());
  }

  private static Value solveDefinite(Builder b, Value gram, Value ridge, Value right) {
    Value lower =
        GaussianElimination.cholesky(b, b.select(diagonal(b, gram), b.add(gram, ridge), gram));
    b.require(
        b.equal(lower, lower),
        "the matrix is rank deficient or ill-conditioned; raise l2_regularizer, or set fast=False");
    Value half = GaussianElimination.solve(b, lower, right, true, false);
    return GaussianElimination.solve(b, transposed(b, lower), half, false, false);
  }

  /**
   * The complete orthogonal decomposition. A pivoted QR factorization leaves as many equations as
   * the matrix has rank, by Eigen's threshold, and a second one finds their shortest solution.
   */
  private static Value shortestSolution(Builder b, Value a, Value right) {
    int rows = a.rank() - 2;
    Value zero = b.like(a, 0);
    Householder first = Householder.of(b, a, true);
    Value count = width(b, first.reflectors());
    Value equations = topRows(b, first.r(), count);
    Value pivots = b.reduce(Reduce.Kind.MAX, b.abs(equations), List.of(rows + 1), true);
    Value precision = b.mul(b.cast(count, a.dtype()), Math.scalb(1.0, -a.dtype().fractionBits()));
    Value threshold = b.mul(b.reduce(Reduce.Kind.MAX, pivots, List.of(rows), true), precision);
    Value dropped = b.compare(Compare.Kind.LESS_EQUAL, pivots, threshold);
    Householder second =
        Householder.of(b, transposed(b, b.select(dropped, zero, equations)), false);
    Value lower = transposed(b, topRows(b, second.r(), count));
    Value solved =
        GaussianElimination.solve(
            b,
            b.select(b.and(dropped, diagonal(b, lower)), b.like(a, 1), lower),
            b.select(dropped, zero, topRows(b, first.times(b, right, true), count)),
            true,
            false);
    return second.times(b, b.pad(solved, rows, b.index(0), b.sub(width(b, a), count), 0), false);
  }

  /** An input, in f32 if its floats are narrower. */
  private static Value matrices(TfNode node, int index, Builder b) {
    Value x = node.input(index);
    Check.leastRank(x, 2);
    if (x.dtype().isComplex()) {
      throw Code.UNSUPPORTED_OP
          .refuse("%s is only supported for real matrices", node.op())
          .hint("write the complex matrix A + iB as the real one [[A, -B], [B, A]]");
    }
    return Check.type(DType::isFloat, x) == DType.F64 ? x : b.cast(x, DType.F32);
  }

  private static Value square(TfNode node, Builder b) {
    Value a = matrices(node, 0, b);
    requireSame(b, height(b, a), width(b, a), "the height and the width of the matrix");
    return a;
  }

  /** The second input, which has the batch and the height of the first. */
  private static Value rightSide(TfNode node, Builder b) {
    Value a = node.input(0);
    Value right = matrices(node, 1, b);
    Check.rank(right, a.rank());
    for (int axis = 0; axis < a.rank() - 1; axis++)
      requireSame(
          b,
          b.extent(a, axis),
          b.extent(right, axis),
          "the sizes of the matrix and the right side");
    return right;
  }

  private static void requireSame(Builder b, Value first, Value second, String what) {
    Dim one = first.contents().getFirst();
    Dim other = second.contents().getFirst();
    Check.same(one, other, what);
    if (!one.surelyEquals(other))
      b.require(b.equal(first, second), what + " differ: {0} and {1}", first, second);
  }

  private static Value result(TfNode node, Builder b, Value x) {
    return b.cast(x, node.input(0).dtype());
  }

  private static Value adjointIfAsked(TfNode node, Builder b, Value a) {
    return node.flag("adjoint", false) ? transposed(b, a) : a;
  }

  /** The first columns of identity matrices that have the batch and the height of others. */
  private static Value identity(Builder b, Value like, Value columns) {
    Value ones = b.equal(b.positions(like, like.rank() - 2), b.iota(columns));
    return b.broadcastTo(
        b.cast(ones, like.dtype()), b.vector(b.extents(like, 0, like.rank() - 1), columns));
  }

  private static Value diagonal(Builder b, Value a) {
    return b.equal(b.positions(a, a.rank() - 2), b.positions(a, a.rank() - 1));
  }

  private static Value transposed(Builder b, Value a) {
    return b.moveAxis(a, a.rank() - 2, a.rank() - 1);
  }

  private static Value topRows(Builder b, Value a, Value count) {
    return b.slice(a, a.rank() - 2, b.index(0), count);
  }

  private static Value height(Builder b, Value a) {
    return b.extent(a, a.rank() - 2);
  }

  private static Value width(Builder b, Value a) {
    return b.extent(a, a.rank() - 1);
  }
}
