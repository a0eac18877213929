package dev.tenon.formats.tensorflow.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.compose.Einsum;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Scatters.Segment;
import dev.tenon.core.tensor.DType;
import dev.tenon.formats.tensorflow.graph.Lowers;
import dev.tenon.formats.tensorflow.graph.TfNode;
import java.util.List;

/** Matrix products. */
final class MatrixOps {
  private MatrixOps() {}

  @Lowers("MatMul")
  static Value matMul(TfNode node, Builder b) {
    node.inputs().forEach(matrix -> Check.rank(matrix, 2));
    return b.emit(
        new MatMul(
            node.input(0),
            node.input(1),
            node.flag("transpose_a", false),
            node.flag("transpose_b", false)));
  }

  @Lowers({"BatchMatMul", "BatchMatMulV2", "BatchMatMulV3"})
  static Value batchMatMul(TfNode node, Builder b) {
    DType type = node.dtype("Tout", node.input(0).dtype());
    boolean adjointLhs = node.flag("adj_x", false);
    boolean adjointRhs = node.flag("adj_y", false);
    Value lhs = b.cast(node.input(0), type);
    Value rhs = b.cast(node.input(1), type);
    return b.emit(
        new MatMul(
            adjointLhs ? ComplexOps.conjugate(b, lhs) : lhs,
            adjointRhs ? ComplexOps.conjugate(b, rhs) : rhs,
            adjointLhs,
            adjointRhs));
  }

  /** Each stored element scales a row of the dense matrix, and adds it to a row of the result. */
  @Lowers("SparseTensorDenseMatMul")
  static Value sparseMatMul(TfNode node, Builder b) {
    boolean adjoint = node.flag("adjoint_a", false);
    Value places = b.cast(node.input(0), DType.I32);
    Value values = adjoint ? ComplexOps.conjugate(b, node.input(1)) : node.input(1);
    Value dense =
        node.flag("adjoint_b", false)
            ? ComplexOps.conjugate(b, b.transpose(node.input(3), List.of(1, 0)))
            : node.input(3);
    Value outer = b.index(adjoint ? 1 : 0);
    Value rows = b.gather(dense, b.gather(places, b.index(adjoint ? 0 : 1), 1), 0);
    b.require(
        b.less(b.index(-1), places), "an index of the sparse matrix is negative: {0}", places);
    return b.emit(
        new Segment(
            Segment.Kind.SUM,
            b.mul(rows, b.expandDims(values, 1)),
            b.gather(places, outer, 1),
            b.gather(b.cast(node.input(2), DType.I32), outer, 0)));
  }

  @Lowers({"Einsum", "XlaEinsum"})
  static Value einsum(TfNode node, Builder b) {
    return Einsum.build(b, node.string("equation"), node.inputs());
  }

  @Lowers("Cross")
  static Value cross(TfNode node, Builder b) {
    int last = Check.leastRank(node.input(0), 1).rank() - 1;
    Value next = b.indices(1, 2, 0);
    Value x = node.input(0);
    Value y = node.input(1);
    return b.gather(
        b.sub(b.mul(x, b.gather(y, next, last)), b.mul(b.gather(x, next, last), y)), next, last);
  }
}
