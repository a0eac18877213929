package dev.tenon.compiler.optimize.recognize;

import dev.tenon.compiler.optimize.match.Transposes;
import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Composites.Attention;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Layout.Transpose;
import dev.tenon.core.nn.Reductions.Softmax;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.DType;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Tidies matrix products, and finds attention among them. */
final class MatrixRules {
  static final List<Rule> RULES =
      List.of(
          Rule.exact("transposeOfMatMul", Transpose.class, MatrixRules::transposeOfMatMul)
              .summary("`(a b)'` becomes `b' a'`"),
          Rule.of("findAttention", MatMul.class, MatrixRules::findAttention)
              .summary("`softmax(q k' * scale + mask) v` becomes attention"),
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
    return b.emit(new MatMul(swap(b, op.lhs(), true), op.rhs(), false, op.transposeRhs()));
  }

  private static @Nullable Value findAttention(MatMul op, RewriteSite site) {
    // An einsum may compute the result's transpose, v' softmax'.
    boolean flipped = op.transposeRhs() && op.rhs().producer() instanceof Softmax;
    Value weights = flipped ? op.rhs() : op.lhs();
    if (!(weights.producer() instanceof Softmax(var kind, var logits))
        || kind != Softmax.Kind.SOFTMAX
        || weights.dtype() != DType.F32
        || (!flipped && op.transposeLhs())) return null;
    Builder b = site.builder();
    Value scaled = logits;
    Value bias = b.like(logits, 0);
    if (logits.producer() instanceof Binary(var sum, var lhs, var rhs) && sum == Binary.Kind.ADD) {
      boolean left = unscaled(lhs).producer() instanceof MatMul;
      scaled = left ? lhs : rhs;
      bias = left ? rhs : lhs;
    }
    Value scores = unscaled(scaled);
    if (!(scores.producer() instanceof MatMul product)) return null;
    if (!bias.shape().fitsInto(scores.shape())) return site.skip("the mask may widen the scores");
    if (!Stream.of(weights, logits, scaled, scores).allMatch(site::absorbs))
      return site.skip("the scores are used elsewhere");
    Value result =
        b.emit(
            new Attention(
                swap(b, product.lhs(), product.transposeLhs()),
                swap(b, product.rhs(), !product.transposeRhs()),
                flipped
                    ? swap(b, op.lhs(), !op.transposeLhs())
                    : swap(b, op.rhs(), op.transposeRhs()),
                bias,
                Monomial.of(scaled, 1, scores::equals).scale()));
    return swap(b, result, flipped);
  }

  private static Value unscaled(Value value) {
    Monomial parts = Monomial.of(value, 1, _ -> false);
    return parts.factors().size() == 1
            && parts.divisors().isEmpty()
            && Double.isFinite(parts.scale())
        ? parts.factors().getFirst()
        : value;
  }

  private static Value swap(Builder b, Value matrix, boolean wanted) {
    return wanted ? Transposes.apply(b, matrix, Transposes.swap(matrix.rank())) : matrix;
  }
}
