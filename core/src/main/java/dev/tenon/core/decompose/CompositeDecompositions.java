package dev.tenon.core.decompose;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Composites.Attention;
import dev.tenon.core.nn.Composites.Norm;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Reductions.Softmax;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import java.util.List;

/** Norms and attention in the fewest simpler ops. */
final class CompositeDecompositions {
  static final List<Rule> RULES =
      List.of(
          Rule.of("norm", Norm.class, CompositeDecompositions::norm),
          Rule.of("attention", Attention.class, CompositeDecompositions::attention));

  private CompositeDecompositions() {}

  private static Value norm(Norm op, RewriteSite site) {
    Builder b = site.builder();
    Value x = op.input();
    Value d = op.kind() == Norm.Kind.LAYER ? b.sub(x, alongLast(b, Reduce.Kind.MEAN, x)) : x;
    Value variance = alongLast(b, Reduce.Kind.MEAN, b.mul(d, d));
    if (op.epsilon() != 0) variance = b.add(variance, op.epsilon());
    Value y = b.mul(d, b.unary(Unary.Kind.RSQRT, variance));
    if (!op.scale().isAll(1)) y = b.mul(y, op.scale());
    return op.offset().isAll(0) ? y : b.add(y, op.offset());
  }

  private static Value alongLast(Builder b, Reduce.Kind kind, Value x) {
    return b.reduce(kind, x, List.of(x.rank() - 1), true);
  }

  private static Value attention(Attention op, RewriteSite site) {
    Builder b = site.builder();
    Value scores = b.emit(new MatMul(op.query(), op.key(), false, true).withoutSwaps());
    if (op.scale() != 1) scores = b.mul(scores, op.scale());
    if (!op.bias().isAll(0)) scores = b.add(scores, op.bias());
    Value weights = b.emit(new Softmax(Softmax.Kind.SOFTMAX, scores));
    if (op.kind() == Attention.Kind.SAFE_ATTENTION)
      weights =
          b.select(
              b.compare(Compare.Kind.NOT_EQUAL, weights, weights), b.like(weights, 0), weights);
    return b.emit(new MatMul(weights, op.value(), false, false).withoutSwaps());
  }
}
