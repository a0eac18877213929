package dev.tenon.engine.lower;

import dev.tenon.engine.emit.Lanewise;
import dev.tenon.engine.formula.Combine;
import dev.tenon.engine.formula.Term;
import dev.tenon.engine.formula.Terms;
import dev.tenon.engine.memory.Encoding;
import dev.tenon.engine.memory.Size;
import dev.tenon.engine.memory.View;
import java.util.Collections;
import java.util.List;
import java.util.stream.Stream;

/**
 * A float tensor rounded to 8 bits as it runs, as a hybrid layer's input is.
 *
 * @param steps whole numbers, counted from 0
 * @param scales what a step stands for, with a size of 1 on each axis that shares a range
 */
record DynamicRange(View steps, View scales) {
  /** The axes from {@code axis} on share one range. */
  static DynamicRange round(
      PlanSite site, View input, int axis, boolean asymmetric, Encoding encoding) {
    List<Size> outer = input.extents();
    List<Size> shared = outer.subList(axis, outer.size());
    Size length = Size.product(shared);
    Collections.fill(shared, Size.ONE);
    View scales = View.allocate(Encoding.F32, outer);
    View steps = View.allocate(encoding, input.extents());
    List<Size> matrix = List.of(scales.elements(), length);
    View rows = site.copies.reshaped(input, matrix);

    Terms terms = new Terms();
    Term x = terms.leaf(0);
    Term low = x.apply(Lanewise.MIN, x.like(0)).acrossRow(Combine.MIN);
    Term high = x.apply(Lanewise.MAX, x.like(0)).acrossRow(Combine.MAX);
    Term range = asymmetric ? high.minus(low) : Combine.MAX.apply(low.negated(), high);
    Term scale = range.over(x.like(asymmetric ? 255 : 127));
    BoundEpilogue measure =
        new BoundEpilogue(
            terms.finish(scale),
            List.of(rows, scales.as(List.of(scales.elements(), Size.ONE)).broadcastTo(matrix)));

    Term zero =
        asymmetric
            ? x.like(-128)
                .minus(low.over(scale))
                .apply(Lanewise.ROUND)
                .saturate(-128, 127)
                .oncePerRow()
            : x.like(0);
    Term inverse = (asymmetric ? x.like(1).over(scale) : x.like(127).over(range)).oncePerRow();
    // Stock LiteRT gives asymmetric inputs to XNNPACK, which rounds ties to even before it adds the
    // zero point. LiteRT's own kernel for symmetric ones rounds them away from 0.
    Term exact = x.times(inverse);
    Term whole =
        asymmetric
            ? exact.apply(Lanewise.ROUND)
            : exact.abs().plus(Math.nextDown(0.5f)).apply(Lanewise.FLOOR).or(exact.signBit());
    Term stored = whole.plus(zero).saturate(asymmetric ? -128 : -127, 127);
    BoundEpilogue round =
        new BoundEpilogue(terms.finish(stored.minus(zero)), List.of(rows, steps.as(matrix)));

    site.copies.add(
        "dynamic range",
        input.footprint().times(2),
        Stream.of(measure, round).flatMap(sink -> site.copies.tasks(sink).stream()).toList());
    return new DynamicRange(steps, scales);
  }
}
