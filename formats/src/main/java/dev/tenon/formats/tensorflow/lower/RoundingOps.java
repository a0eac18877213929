package dev.tenon.formats.tensorflow.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.FakeQuant;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.formats.tensorflow.graph.Lowers;
import dev.tenon.formats.tensorflow.graph.TfNode;
import java.util.List;
import java.util.function.BinaryOperator;

/** Ops that imitate quantization in floats. */
final class RoundingOps {
  private RoundingOps() {}

  @Lowers({
    "FakeQuantWithMinMaxArgs",
    "FakeQuantWithMinMaxVars",
    "FakeQuantWithMinMaxVarsPerChannel"
  })
  static Value fakeQuant(TfNode node, Builder b) {
    boolean inAttributes = node.is("FakeQuantWithMinMaxArgs");
    Value min = inAttributes ? b.scalar(DType.F32, node.real("min", -6)) : node.input(1);
    Value max = inAttributes ? b.scalar(DType.F32, node.real("max", 6)) : node.input(2);
    return b.emit(
        new FakeQuant(
            node.input(0),
            min,
            max,
            node.integer("num_bits", 8),
            node.flag("narrow_range", false)));
  }

  /**
   * The grid has its zero at 0, and the finest step with which both bounds lie within its levels.
   */
  @Lowers({
    "QuantizeAndDequantize",
    "QuantizeAndDequantizeV2",
    "QuantizeAndDequantizeV3",
    "QuantizeAndDequantizeV4"
  })
  static Value quantizeAndDequantize(TfNode node, Builder b) {
    Value x = node.input(0);
    boolean third = node.is("QuantizeAndDequantizeV3");
    long bits = third ? node.constant(3) : node.integer("num_bits", 8);
    boolean signed = node.flag("signed_input", true);
    Check.that(bits > 0 && bits < 63, "%d bits are not between 1 and 62", bits);
    Value first =
        b.like(
            x,
            signed
                ? (double) (-(1L << (bits - 1)) + (node.flag("narrow_range", false) ? 1 : 0))
                : 0);
    Value last = b.like(x, (double) ((1L << (bits - (signed ? 1 : 0))) - 1));
    boolean given = node.flag("range_given", third);
    Value min = bound(node, b, given, Reduce.Kind.MIN);
    Value max = bound(node, b, given, Reduce.Kind.MAX);
    BinaryOperator<Value> scale =
        (level, bound) ->
            b.select(
                b.less(b.like(x, 0), b.mul(level, bound)),
                b.div(level, bound),
                b.like(x, x.dtype().largest()));
    Value minDecides = b.less(scale.apply(first, min), scale.apply(last, max));
    Value step = b.select(minDecides, b.div(min, first), b.div(max, last));
    Value clipped =
        given
            ? b.max(
                b.min(x, b.select(minDecides, b.mul(last, step), max)),
                b.select(minDecides, min, b.mul(first, step)))
            : x;
    Value steps = b.mul(clipped, b.min(scale.apply(first, min), scale.apply(last, max)));
    boolean halfUp =
        node.string("round_mode", "").equals("HALF_UP") || node.is("QuantizeAndDequantize");
    return b.mul(halfUp ? b.floor(b.add(steps, 0.5)) : b.unary(Unary.Kind.ROUND, steps), step);
  }

  private static Value bound(TfNode node, Builder b, boolean given, Reduce.Kind side) {
    Value x = node.input(0);
    int axis = node.integer("axis", -1);
    if (!given) return b.reduce(side, x, Axes.others(List.of(axis), x.rank()), true);
    boolean min = side == Reduce.Kind.MIN;
    if (node.is("QuantizeAndDequantize"))
      return b.like(x, node.real(min ? "input_min" : "input_max", 0));
    Value bound = node.input(min ? 1 : 2);
    return axis == -1 ? bound : b.along(Check.axis(axis, x.rank()), x.rank(), bound);
  }
}
