package dev.tenon.formats.tensorflow.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.compose.Diagonals;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.formats.tensorflow.graph.Lowers;
import dev.tenon.formats.tensorflow.graph.TfNode;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;

/** The diagonals and bands of matrices. */
final class DiagonalOps {
  private DiagonalOps() {}

  @Lowers(
      value = {"MatrixDiag", "MatrixDiagV2", "MatrixDiagV3"},
      limits = "`k` must be constant")
  static Value matrixDiag(TfNode node, Builder b) {
    Value packed = node.input(0);
    Diagonals band = band(node, 1);
    Value longest = b.extent(packed, Check.leastRank(packed, 1).rank() - 1);
    if (node.is("MatrixDiag")) return band.unpack(b, packed, longest, longest, b.like(packed, 0));
    Value rows = b.add(longest, -Math.min(band.high(), 0));
    Value columns = b.add(longest, Math.max(band.low(), 0));
    boolean openRows = node.input(2).isAll(-1);
    boolean openColumns = node.input(3).isAll(-1);
    if (openRows && openColumns) {
      rows = b.add(longest, Math.max(-Math.min(band.high(), 0), Math.max(band.low(), 0)));
      columns = rows;
    }
    return band.unpack(
        b,
        packed,
        openRows ? rows : node.input(2),
        openColumns ? columns : node.input(3),
        node.input(4));
  }

  @Lowers(
      value = {"MatrixSetDiag", "MatrixSetDiagV2", "MatrixSetDiagV3"},
      limits = "`k` must be constant")
  static Value matrixSetDiag(TfNode node, Builder b) {
    return band(node, 2).set(b, node.input(0), node.input(1));
  }

  @Lowers(
      value = {"MatrixDiagPart", "MatrixDiagPartV2", "MatrixDiagPartV3"},
      limits = "`k` must be constant")
  static Value matrixDiagPart(TfNode node, Builder b) {
    Value fill = node.is("MatrixDiagPart") ? b.like(node.input(0), 0) : node.input(2);
    return band(node, 1).pack(b, node.input(0), fill);
  }

  private static Diagonals band(TfNode node, int input) {
    if (node.is("MatrixDiag", "MatrixSetDiag", "MatrixDiagPart")) return Diagonals.MAIN;
    List<Integer> ends = Axes.of(node.constants(input));
    Check.that(ends.size() == 1 || ends.size() == 2, "%s are not one or two diagonals", ends);
    boolean aligned =
        node.is("MatrixDiagV3", "MatrixSetDiagV3", "MatrixDiagPartV3")
            && !ends.getFirst().equals(ends.getLast());
    String align = aligned ? node.string("align", "RIGHT_LEFT") : "LEFT_LEFT";
    return new Diagonals(
        ends.getFirst(), ends.getLast(), align.startsWith("RIGHT"), align.endsWith("RIGHT"));
  }

  @Lowers("Diag")
  static Value diag(TfNode node, Builder b) {
    Value flat = b.flatten(node.input(0));
    Value square =
        Diagonals.MAIN.unpack(b, flat, b.extent(flat, 0), b.extent(flat, 0), b.like(flat, 0));
    return b.reshapeTo(square, b.shapeOf(node.input(0)), b.shapeOf(node.input(0)));
  }

  @Lowers("DiagPart")
  static Value diagPart(TfNode node, Builder b) {
    Value x = node.input(0);
    return b.reshapeTo(
        Diagonals.MAIN.pack(b, b.flatten(x, x.rank() / 2), b.like(x, 0)),
        b.extents(x, 0, x.rank() / 2));
  }

  /** A negative number of diagonals keeps the whole triangle. */
  @Lowers("MatrixBandPart")
  static Value bandPart(TfNode node, Builder b) {
    Value x = node.input(0);
    int rank = Check.leastRank(x, 2).rank();
    Value above = b.sub(b.positions(x, rank - 1), b.positions(x, rank - 2));
    Value zero = b.zeros(x.dtype(), Shape.SCALAR);
    Optional<Value> inside =
        IntStream.of(1, 2)
            .filter(side -> !node.input(side).isConstant() || node.constant(side) >= 0)
            .mapToObj(
                side -> {
                  Value count = b.cast(node.input(side), DType.I32);
                  Value most = b.select(b.less(count, 0), b.index(Integer.MAX_VALUE), count);
                  return side == 1
                      ? b.compare(Compare.Kind.GREATER_EQUAL, above, b.neg(most))
                      : b.compare(Compare.Kind.LESS_EQUAL, above, most);
                })
            .reduce(b::and);
    return inside.map(mask -> b.select(mask, x, zero)).orElse(x);
  }
}
