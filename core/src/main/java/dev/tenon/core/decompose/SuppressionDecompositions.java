package dev.tenon.core.decompose;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Regions;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.Reductions.ArgReduce;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Searches.NonMaxSuppression;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.DType;
import java.util.List;

/** Non-maximum suppression as a loop that picks one box at a time. */
final class SuppressionDecompositions {
  static final List<Rule> RULES =
      List.of(Rule.of("suppress", NonMaxSuppression.class, SuppressionDecompositions::suppress));

  private SuppressionDecompositions() {}

  /** The loop carries the count, the scores that are left, and the two results. */
  private static List<Value> suppress(NonMaxSuppression op, RewriteSite site) {
    Builder b = site.builder();
    // One spare box, which is never picked, keeps the reductions from being empty.
    Value boxes = b.pad(op.boxes(), new long[] {0, 1, 0, 0}, 0);
    Value scores = b.pad(op.scores(), new long[] {0, 1}, Double.NEGATIVE_INFINITY);
    Value gone = b.like(scores, Double.NEGATIVE_INFINITY);
    Value limit = b.cast(op.limit(), DType.I32);
    Value places = b.iota(limit);
    List<Value> corners = b.split(boxes, 1, 2);
    Value low = b.min(corners.get(0), corners.get(1));
    Value high = b.max(corners.get(0), corners.get(1));
    Value areas = b.reduce(Reduce.Kind.PROD, b.sub(high, low), List.of(1), false);
    Value decay =
        b.select(
            b.less(b.like(scores, 0), op.sigma()),
            b.div(b.like(scores, -0.5), op.sigma()),
            b.like(scores, 0));
    Regions.Body more =
        (on, carried) ->
            List.of(
                on.and(
                    on.less(carried.get(0), limit),
                    on.less(
                        op.leastScore(),
                        on.reduce(Reduce.Kind.MAX, carried.get(1), List.of(0), false))));
    Regions.Body pick =
        (on, carried) -> {
          Value left = carried.get(1);
          Value best = on.emit(new ArgReduce(ArgReduce.Kind.MAX, left, 0, DType.I32));
          Value sides =
              on.sub(on.min(high, on.gather(high, best, 0)), on.max(low, on.gather(low, best, 0)));
          Value shared = on.reduce(Reduce.Kind.PROD, on.relu(sides), List.of(1), false);
          Value overlap =
              on.select(
                  on.equal(shared, 0),
                  shared,
                  on.div(shared, on.sub(on.add(areas, on.gather(areas, best, 0)), shared)));
          Value stays =
              on.and(
                  on.and(on.less(overlap, op.fatalOverlap()), on.less(op.leastScore(), left)),
                  on.compare(Compare.Kind.NOT_EQUAL, on.positions(scores, 0), best));
          Value here = on.equal(places, carried.get(0));
          return List.of(
              on.add(carried.get(0), 1),
              on.select(stays, on.mul(left, on.exp(on.mul(on.mul(decay, overlap), overlap))), gone),
              on.select(here, best, carried.get(2)),
              on.select(here, on.gather(left, best, 0), carried.get(3)));
        };
    List<Value> initial =
        List.of(
            b.index(0),
            b.select(b.less(op.leastScore(), scores), scores, gone),
            b.broadcastTo(b.index(0), b.vector(limit)),
            b.broadcastTo(b.like(scores, 0), b.vector(limit)));
    List<Value> done =
        Regions.loop(b, initial, initial.stream().map(Value::type).toList(), more, pick);
    return List.of(done.get(2), done.get(3), done.get(0));
  }
}
