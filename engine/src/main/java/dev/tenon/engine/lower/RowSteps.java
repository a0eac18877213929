package dev.tenon.engine.lower;

import dev.tenon.core.collect.Lists;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Composites.Norm;
import dev.tenon.core.nn.Integers.ScaledSoftmax;
import dev.tenon.core.nn.Reductions.L2Normalize;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Reductions.Softmax;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.engine.emit.Lanewise;
import dev.tenon.engine.formula.Combine;
import dev.tenon.engine.formula.Functions;
import dev.tenon.engine.formula.Term;
import dev.tenon.engine.memory.Size;
import dev.tenon.engine.memory.View;
import java.util.ArrayList;
import java.util.List;
import java.util.function.UnaryOperator;

/** Steps for the ops that combine whole rows: softmax, norms and reductions. */
final class RowSteps {
  /** Floats are summed one by one, which loses more than the tolerance over longer runs. */
  private static final long MOST_TERMS = 1 << 16;

  private RowSteps() {}

  @Plans(finishes = true, openSizes = true)
  static boolean softmax(Softmax op, PlanSite site) {
    if (op.kind() == Softmax.Kind.SOFTMAX)
      return scaledSoftmax(new ScaledSoftmax(op.input(), 1), site);
    if (op.input().dtype() != DType.F32) return false;
    Term x = site.real(op.input());
    return site.map(
        x.minus(x.acrossRow(Combine.MAX))
            .minus(Functions.log(belowMaximum(x, 1).acrossRow(Combine.SUM)).oncePerRow()));
  }

  /**
   * LiteRT's integer kernel takes the result's range to be from 0 to 1, whatever it is said to be.
   */
  @Plans(finishes = true, openSizes = true)
  static boolean scaledSoftmax(ScaledSoftmax op, PlanSite site) {
    TensorType result = site.operation().result().type();
    if (!ElementwiseFormulas.isTuned(op.input())
        || !ElementwiseFormulas.isTuned(site.operation().result())
        || (result.isQuantized()
            && !Affine.of(result)
                .equals(new Affine(result.dtype(), 1 / 256f, (int) result.dtype().min()))))
      return false;
    Term x = site.leaf(site.view(op.input()));
    return site.map(
        share(belowMaximum(x, op.beta() * PlanSite.unit(op.input()))).times(1 / site.unit()));
  }

  /** The exponential of how far each element is below its row's largest, times a factor. */
  static Term belowMaximum(Term x, double factor) {
    return Functions.roughExp(x.minus(x.acrossRow(Combine.MAX)).times(factor));
  }

  /** Each element's share of its row's sum. */
  static Term share(Term x) {
    return x.times(x.like(1).over(x.acrossRow(Combine.SUM)).oncePerRow());
  }

  @Plans(finishes = true, openSizes = true)
  static boolean norm(Norm op, PlanSite site) {
    if (op.input().dtype() != DType.F32) return false;
    Term x = site.real(op.input());
    Term length = site.number(site.extents(op.input()).getLast());
    Term d =
        op.kind() == Norm.Kind.LAYER
            ? x.minus(x.acrossRow(Combine.SUM).over(length).oncePerRow())
            : x;
    Term inverse =
        x.like(1)
            .over(
                d.times(d)
                    .acrossRow(Combine.SUM)
                    .over(length)
                    .plus(op.epsilon())
                    .apply(Lanewise.SQRT))
            .oncePerRow();
    return site.map(d.times(inverse).timesPlus(site.real(op.scale()), site.real(op.offset())));
  }

  @Plans(finishes = true, openSizes = true)
  static boolean l2Normalize(L2Normalize op, PlanSite site) {
    if (op.input().dtype() != DType.F32) return false;
    Term x = site.real(op.input());
    return site.map(
        x.over(
            x.times(x)
                .acrossRow(Combine.SUM)
                .apply(Lanewise.SQRT)
                .clamp(L2Normalize.LEAST_LENGTH, Double.POSITIVE_INFINITY)
                .oncePerRow()));
  }

  @Plans(finishes = true, openSizes = true)
  static boolean reduce(Reduce op, PlanSite site) {
    Value result = site.operation().result();
    Combine combine =
        switch (op.kind()) {
          case SUM, MEAN ->
              ElementwiseFormulas.isTuned(op.input()) && ElementwiseFormulas.isTuned(result)
                  ? Combine.SUM
                  : null;
          case PROD -> op.input().dtype() == DType.F32 ? Combine.PRODUCT : null;
          case MAX -> ElementwiseFormulas.shareGrid(op.input(), result) ? Combine.MAX : null;
          case MIN -> ElementwiseFormulas.shareGrid(op.input(), result) ? Combine.MIN : null;
          case ANY, ALL -> null;
        };
    if (combine == null || !ValueStorage.fits(op.input())) return false;
    int rank = op.input().rank();
    Size terms = Size.product(site.builder.sizes().of(op.input().shape().select(op.axes())));
    int firstInner = op.axes().stream().max(Integer::compare).orElse(-1) + 1;
    Size inner = Size.product(site.extents(op.input()).subList(firstInner, rank));
    boolean inRows =
        inner.isOpen() || inner.get() < 4 || (!terms.isOpen() && terms.get() > MOST_TERMS);
    if (combine == Combine.SUM && !terms.isOpen() && terms.get() > MOST_TERMS * 32) return false;
    if (combine == Combine.SUM || !inRows)
      terms.requireAtMost(Size.of(inRows ? MOST_TERMS * 32 : MOST_TERMS));
    List<Integer> kept = Axes.others(op.axes(), rank);
    List<Integer> order = new ArrayList<>(kept);
    order.addAll(
        inRows ? kept.size() : kept.size() - (rank - firstInner),
        op.axes().stream().sorted().toList());
    View input = site.view(op.input()).permute(order);
    UnaryOperator<Term> scaled =
        total ->
            (op.kind() == Reduce.Kind.MEAN ? total.over(site.number(terms)) : total)
                .times(PlanSite.unit(op.input()) / site.unit());
    if (inRows) {
      List<Size> sizes = Lists.concat(site.extents(), List.of(terms));
      return site.map(
          scaled.apply(site.rows(site.copies.reshaped(input, sizes)).acrossRow(combine)));
    }
    Size outer = Size.product(input.extents().subList(0, kept.size() - (rank - firstInner)));
    View source =
        site.copies.withAdjacentLanes(site.copies.reshaped(input, List.of(outer, terms, inner)));
    // The kernel has the stride between the terms in its code.
    if (source.pitch(1).isOpen()) source = site.copies.copy(source, source.encoding());
    return site.add(
        "sliding",
        0,
        SlidingSteps.combineMiddle(
            site.builder,
            source,
            combine,
            site.finish(scaled.apply(site.terms.total()), List.of(outer, inner))));
  }
}
