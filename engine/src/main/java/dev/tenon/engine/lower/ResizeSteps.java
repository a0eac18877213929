package dev.tenon.engine.lower;

import dev.tenon.core.nn.Images.Resize;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.engine.formula.Term;
import dev.tenon.engine.formula.Terms;
import dev.tenon.engine.memory.Encoding;
import dev.tenon.engine.memory.View;
import dev.tenon.engine.plan.KernelCall;
import java.util.ArrayList;
import java.util.List;
import java.util.function.DoubleUnaryOperator;

/** Resizes images in two passes, with one call for each column and then one for each row. */
final class ResizeSteps {
  /** LiteRT's int8 kernel holds positions with this many fraction bits. */
  private static final int FRACTION_BITS = 10;

  private ResizeSteps() {}

  @Plans(finishes = true)
  static boolean resize(Resize op, PlanSite site) {
    long[] from = op.input().shape().sizes();
    long[] to = site.sizes();
    boolean blends = op.kind() == Resize.Kind.BILINEAR;
    if (!ValueStorage.fits(op.input())
        || !ElementwiseFormulas.shareGrid(op.input(), site.operation().result())
        || (blends
            && op.input().dtype().isSigned()
            && !(isExact(op, from[1], to[1]) && isExact(op, from[2], to[2])))) return false;
    View input = site.copies.loadable(site.view(op.input()));
    View wide = View.allocate(Encoding.F32, to[0], from[1], to[2], to[3]);
    Terms terms = new Terms();
    Term low = terms.leaf(0).plus(-input.encoding().zero());
    Term blended =
        blends ? blend(low, terms.leaf(1).plus(-input.encoding().zero()), terms.leaf(2)) : low;
    List<View> views =
        blends
            ? List.of(wide, wide, fractions(op, site, 2).broadcastTo(wide.sizes()), wide)
            : List.of(wide, wide);
    site.copies.add(
        "resize",
        input.bytes() + wide.bytes(),
        pass(op, 2, input, new BoundEpilogue(terms.finish(blended), views)));

    View standIn = wide.slice(1, 0, 1);
    Term result =
        blends
            ? blend(site.leaf(standIn), site.leaf(standIn), site.leaf(fractions(op, site, 1)))
            : site.leaf(standIn);
    BoundEpilogue sink = site.finish(result, to);
    return site.add(
        "resize",
        0,
        TaskSplit.bundle(
            pass(op, 1, wide, sink), TaskSplit.count(site.builder, sink.output().count() / 2)));
  }

  private static boolean isExact(Resize op, long from, long to) {
    int corner = op.alignCorners() && to > 1 ? 1 : 0;
    return ((from - corner) << (FRACTION_BITS - 1)) % (to - corner) == 0;
  }

  private static Term blend(Term low, Term high, Term fraction) {
    return high.minus(low).timesPlus(fraction, low);
  }

  private static View fractions(Resize op, PlanSite site, int axis) {
    long from = op.input().shape().size(axis);
    long to = site.sizes()[axis];
    TensorType type = new TensorType(DType.F32, Shape.of(1, 1, 1, 1).with(axis, Dim.of(to)));
    DoubleUnaryOperator held =
        op.input().type().isQuantized() ? ByteRounding::fraction : exact -> exact;
    return site.builder.constant(
        Tensor.ofDoubles(type, at -> held.applyAsDouble(op.between(at, from, to).fraction())));
  }

  /** The sink's first leaves stand in for the source's lower and higher neighbours. */
  private static List<List<KernelCall>> pass(Resize op, int axis, View source, BoundEpilogue sink) {
    List<List<KernelCall>> tasks = new ArrayList<>();
    long from = source.size(axis);
    long to = sink.size(axis);
    for (long at = 0; at < to; at++) {
      List<View> views = new ArrayList<>(sink.pick(axis, at).views());
      if (op.kind() == Resize.Kind.NEAREST) {
        views.set(0, source.pick(axis, op.nearest(at, from, to)));
      } else {
        views.set(0, source.pick(axis, op.between(at, from, to).low()));
        views.set(1, source.pick(axis, op.between(at, from, to).high()));
      }
      tasks.add(
          List.of(Copies.call(Copies.simplified(new BoundEpilogue(sink.formula(), views), 0))));
    }
    return tasks;
  }
}
