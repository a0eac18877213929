package dev.tenon.core.decompose;

import static dev.tenon.core.decompose.Decompositions.named;

import dev.tenon.core.build.Builder;
import dev.tenon.core.collect.Lists;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Indexing.OneHot;
import dev.tenon.core.nn.Layout.Split;
import dev.tenon.core.nn.Shapes.Reshape;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rewriter;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.Shape;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Other ways to write ops that the stock runtime has but a device or an older runtime may lack.
 * They undo each other, so only a {@link Legalizer} can apply them.
 */
public final class Alternatives {
  private static final List<Rule> OWN =
      List.of(Rule.of("mergeReshapes", Reshape.class, Alternatives::mergeReshapes).alsoQuantized());

  public static final List<Rule> RULES =
      Lists.concat(
          RankAlternatives.RULES,
          LayoutAlternatives.RULES,
          LayerAlternatives.RULES,
          List.of(
              named("denseOnMatrix"),
              named("pack"),
              named("unpack"),
              // A device that lacks one of these two would also lack the ops that compute sizes.
              named("split")
                  .when(
                      op ->
                          op.inferAll().stream()
                              .allMatch(
                                  piece -> piece.shape().dim(((Split) op).axis()).isStatic())),
              named("oneHot").when(op -> ((OneHot) op).depth().isConstant()),

              // A negation of floats that a device lacks is left to the CPU.
              named("negation").when(op -> ((Unary) op).input().dtype().isInteger()),
              named("square"),
              named("gelu"),
              named("hardSwish"),
              named("preluByRelu"),
              named("softmax")),
          ElementwiseAlternatives.RULES);

  /** The last resort for a quantized op, which changes its rounding. */
  public static final List<Rule> IN_FLOATS = FloatFallback.RULES;

  /** Clears up after the others. */
  public static final Rewriter TIDY = new Rewriter(OWN);

  private Alternatives() {}

  private static @Nullable Value mergeReshapes(Reshape op, RewriteSite site) {
    if (op.input().shape().surelyEquals(site.shape())) return op.input();
    return op.input().producer() instanceof Reshape first
        ? site.builder().reshape(first.input(), op.shape())
        : null;
  }

  /** A reshape with a constant operand, or null if more than one size is open. */
  static @Nullable Value reshaped(Builder b, Value x, Shape shape) {
    if (x.shape().surelyEquals(shape)) return x;
    return shape.isSpellable() ? b.reshape(x, shape.partialSizes()) : null;
  }
}
