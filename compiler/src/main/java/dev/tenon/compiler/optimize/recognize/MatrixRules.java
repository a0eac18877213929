package dev.tenon.compiler.optimize.recognize;

import dev.tenon.compiler.optimize.match.SimpleTransposes;
import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Layout.Transpose;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Tidies matrix products. */
final class MatrixRules {
  static final List<Rule> RULES =
      List.of(
          Rule.exact("transposeOfMatMul", Transpose.class, MatrixRules::transposeOfMatMul)
              .summary("`(a b)'` becomes `b' a'`"),
          Rule.exact("leftFlagIntoTranspose", MatMul.class, MatrixRules::leftFlagIntoTranspose)
              .summary("A product's flag for its left operand joins the transpose before it"),
          Rule.exact("transposeIntoMatMul", MatMul.class, MatrixRules::transposeIntoMatMul)
              .summary("A swap of an operand's last two axes becomes a flag of the product"));

  private MatrixRules() {}

  private static @Nullable Value transposeIntoMatMul(MatMul op, RewriteSite site) {
    MatMul direct = op.withoutSwaps();
    return direct.equals(op) ? null : site.builder().emit(direct);
  }

  private static @Nullable Value transposeOfMatMul(Transpose op, RewriteSite site) {
    if (!op.swapsLastAxes()
        || !(op.input().producer() instanceof MatMul(var a, var b, var swapA, var swapB))
        || !site.absorbs(op.input())) return null;
    return site.builder().emit(new MatMul(b, a, !swapB, !swapA));
  }

  /** Runtimes have fast kernels for a transposed right operand, but not for a left one. */
  private static @Nullable Value leftFlagIntoTranspose(MatMul op, RewriteSite site) {
    if (!op.transposeLhs()
        || !(op.lhs().producer() instanceof Transpose earlier)
        || earlier.swapsLastAxes()
        || !site.absorbs(op.lhs())) return null;
    Builder b = site.builder();
    return b.emit(
        new MatMul(
            SimpleTransposes.apply(b, op.lhs(), SimpleTransposes.swap(op.lhs().rank())),
            op.rhs(),
            false,
            op.transposeRhs()));
  }
}
