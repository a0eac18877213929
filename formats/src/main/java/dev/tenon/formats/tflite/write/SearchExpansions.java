package dev.tenon.formats.tflite.write;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Searches.NonMaxSuppression;
import dev.tenon.core.nn.Searches.TopK;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.DType;
import java.util.List;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** Keeps the runtime's searching operators away from the inputs that they get wrong. */
final class SearchExpansions {
  static final List<Rule> RULES =
      List.of(
          Rule.of("takeAtLeastOne", TopK.class, SearchExpansions::takeAtLeastOne),
          Rule.of("prepareBoxes", NonMaxSuppression.class, SearchExpansions::prepareBoxes));

  /**
   * Stand-ins for empty boxes lie from here on, beyond any image. Whole numbers there are still
   * exact in f32.
   */
  private static final double FAR = -0x1p23;

  private SearchExpansions() {}

  /** Takes at least one element, from rows that have at least one, and then cuts the results. */
  private static @Nullable List<Value> takeAtLeastOne(TopK op, RewriteSite site) {
    if (IndexingEncoders.isSafe(op)) return null;
    Builder b = site.builder();
    Value x = op.input();
    int last = x.rank() - 1;
    boolean filled = x.dim(last).isStatic() && !x.dim(last).is(0);
    Value rows = filled ? x : b.pad(x, last, b.index(0), b.index(1), Double.NEGATIVE_INFINITY);
    return b.emitAll(new TopK(rows, b.max(op.k(), b.index(1)))).stream()
        .map(top -> b.slice(top, last, b.index(0), op.k()))
        .toList();
  }

  /**
   * The scores become ranks, which have no ties. A box that overlaps nothing, not even itself,
   * becomes a unit square of its own. Soft-NMS makes new ties as it goes, and is left to the loop.
   */
  private static @Nullable List<Value> prepareBoxes(NonMaxSuppression op, RewriteSite site) {
    if (op.loose() || !op.sigma().isAll(0)) return null;
    Builder b = site.builder();
    Value scores = op.scores();
    UnaryOperator<Value> order = x -> b.emitAll(new TopK(x, b.extent(x, 0))).get(1);
    Value wanted = b.less(op.leastScore(), scores);
    Value ranks =
        b.cast(
            order.apply(b.neg(order.apply(b.select(wanted, scores, op.leastScore())))), DType.F32);
    List<Value> corners = b.split(op.boxes(), 1, 2);
    Value empty =
        b.equal(
            b.reduce(Reduce.Kind.PROD, b.sub(corners.get(1), corners.get(0)), List.of(1), true), 0);
    Value harmless = b.less(b.like(scores, 1), op.fatalOverlap());
    Value alone =
        harmless.isConstant() && !harmless.tensor().getBoolean(0)
            ? empty
            : b.binary(Binary.Kind.OR, empty, harmless);
    Value squares =
        b.add(b.expandDims(ranks, 1), b.add(b.cast(b.indices(0, 0, 1, 1), DType.F32), FAR));
    Value floor = b.like(scores, -Float.MAX_VALUE);
    List<Value> picked =
        b.emitAll(
            new NonMaxSuppression(
                b.select(alone, squares, op.boxes()),
                b.select(wanted, b.neg(ranks), floor),
                op.limit(),
                b.min(op.fatalOverlap(), b.like(scores, 1)),
                floor,
                op.sigma(),
                true));
    Value real = b.less(b.iota(op.limit()), picked.get(2));
    Value kept =
        b.select(
            real,
            b.gather(b.pad(scores, new long[] {0, 1}, 0), picked.get(0), 0),
            b.like(scores, 0));
    return List.of(picked.get(0), kept, picked.get(2));
  }
}
