package dev.tenon.formats.onnx.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.compose.GaussianElimination;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.tensor.Shape;
import dev.tenon.formats.onnx.graph.LowersOnnx;
import dev.tenon.formats.onnx.graph.OnnxNode;
import java.util.List;

/** Triangles, diagonals and determinants of the matrices on the last two axes. */
final class MatrixLowerings {
  private MatrixLowerings() {}

  @LowersOnnx({"Trilu", "com.microsoft.Trilu"})
  static Value triangle(OnnxNode node, Builder b) {
    node.understands(2, "upper");
    Value x = node.input(0);
    Value k = node.has(1) ? b.reshape(node.sizes(1)) : b.index(0);
    Value dropped =
        node.flag("upper", true) ? b.less(diagonals(x, b), k) : b.less(k, diagonals(x, b));
    return b.select(dropped, b.zeros(x.dtype(), Shape.SCALAR), x);
  }

  @LowersOnnx("EyeLike")
  static Value eye(OnnxNode node, Builder b) {
    Value x = node.input(0);
    Check.rank(x, 2);
    return b.cast(b.equal(diagonals(x, b), node.integer("k", 0)), node.dtype("dtype", x.dtype()));
  }

  /** Which diagonal each cell of a matrix is on. Those above the main one are positive. */
  private static Value diagonals(Value x, Builder b) {
    int rank = Check.leastRank(x, 2).rank();
    return b.sub(b.positions(x, rank - 1), b.positions(x, rank - 2));
  }

  @LowersOnnx("Det")
  static Value determinant(OnnxNode node, Builder b) {
    Value x = ReductionLowerings.wide(node.input(0), b);
    int rows = Check.leastRank(x, 2).rank() - 2;
    Check.same(x.dim(rows), x.dim(rows + 1), "the matrix's height and width");
    Value signed = GaussianElimination.signedPivots(b, x);
    return b.cast(b.reduce(Reduce.Kind.PROD, signed, List.of(rows), false), node.input(0).dtype());
  }
}
