package dev.tenon.formats.stablehlo.read;

import dev.tenon.core.build.Builder;
import dev.tenon.core.compose.GaussianElimination;
import dev.tenon.core.hlo.HloLinear.Cholesky;
import dev.tenon.core.hlo.HloLinear.TriangularSolve;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.tensor.DType;
import java.util.List;

/**
 * The calls of LAPACK in an export for the CPU, which stand behind solve, inv, det and cholesky.
 */
final class LapackImports {
  private LapackImports() {}

  /**
   * The second result is 0 for each matrix that is positive definite. JAX only compares it with 0.
   */
  @Imports({"@lapack_spotrf_ffi", "@lapack_dpotrf_ffi", "@lapack_cpotrf_ffi", "@lapack_zpotrf_ffi"})
  static List<Value> cholesky(HloNode node, Builder b) {
    Value factor = b.emit(new Cholesky(node.input(0), node.setting("uplo") == 'L'));
    int rank = factor.rank();
    Value failed = b.compare(Compare.Kind.NOT_EQUAL, factor, factor);
    return List.of(
        factor,
        b.cast(b.reduce(Reduce.Kind.ANY, failed, List.of(rank - 2, rank - 1), false), DType.I32));
  }

  @Imports({"@lapack_strsm_ffi", "@lapack_dtrsm_ffi", "@lapack_ctrsm_ffi", "@lapack_ztrsm_ffi"})
  static Value solve(HloNode node, Builder b) {
    TriangularSolve.Kind transpose =
        switch (node.setting("trans_x")) {
          case 'N' -> TriangularSolve.Kind.NO_TRANSPOSE;
          case 'T' -> TriangularSolve.Kind.TRANSPOSE;
          default -> TriangularSolve.Kind.ADJOINT;
        };
    Value x =
        b.emit(
            new TriangularSolve(
                node.input(0),
                node.input(1),
                node.setting("side") == 'L',
                node.setting("uplo") == 'L',
                node.setting("diag") == 'U',
                transpose));
    // Older releases of JAX also pass a factor.
    return node.inputs().size() > 2 ? b.mul(x, node.input(2)) : x;
  }

  /** The factors, the pivots counted from 1, and the first pivot that is zero, or 0 if none is. */
  @Imports({"@lapack_sgetrf_ffi", "@lapack_dgetrf_ffi"})
  static List<Value> factorize(HloNode node, Builder b) {
    return GaussianElimination.lu(b, node.input(0));
  }
}
