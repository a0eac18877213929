package dev.tenon.engine.lower;

import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.fixed.Multiplier;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Images.Resize;
import dev.tenon.core.nn.Integers;
import dev.tenon.core.nn.Integers.Quantized;
import dev.tenon.core.nn.Layers.Pool;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.engine.emit.Lanewise;
import dev.tenon.engine.formula.Term;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.function.Supplier;

/**
 * Formulas that round 8-bit results as stock LiteRT does: as XNNPACK where that has the operator,
 * and as the reference where it has not. A step's difference in one element spreads through a deep
 * model, so any third way to round would give a third answer. All terms count steps from the zero
 * point.
 */
final class ByteRounding {
  /** XNNPACK's addition has multipliers of this many bits after the first. */
  private static final int MULTIPLIER_BITS = 20;

  /** Floats hold the products of a byte with each half of a multiplier exactly. */
  private static final int LOW_BITS = 10;

  private static final int MOST_CORRECTIONS = 6;

  /** In steps. A float formula may round a value that is this near a half either way. */
  private static final double DOUBT = 1e-4;

  private ByteRounding() {}

  /** The result of an elementwise op, given what the op's formula for real numbers makes it. */
  static Term elementwise(Quantized q, Function<Value, Term> steps, Supplier<Term> real) {
    if (q.op() instanceof Binary(Binary.Kind kind, Value x, Value slope)
        && kind == Binary.Kind.PRELU
        && ElementwiseFormulas.isQuantizedByte(x)) return leaky(q, x, slope, steps, real);
    if (!q.operands().stream().allMatch(ElementwiseFormulas::isQuantizedByte)) return real.get();
    return switch (q.op()) {
      case Binary(Binary.Kind kind, Value a, Value b) when kind == Binary.Kind.MUL ->
          steps.apply(a).times(steps.apply(b)).times(scale(a) * scale(b) / q.output().scale());
      case Binary(Binary.Kind kind, Value a, Value b)
          when kind == Binary.Kind.ADD || kind == Binary.Kind.SUB -> {
        float first = scale(a) / q.output().scale();
        float second = scale(b) / q.output().scale();
        int shift = MULTIPLIER_BITS - Math.getExponent(Math.max(first, second));
        yield shift <= LOW_BITS
            ? real.get()
            : sum(
                steps.apply(a),
                first,
                steps.apply(b),
                kind == Binary.Kind.ADD ? second : -second,
                shift);
      }
      case Unary(Unary.Kind kind, Value x) when kind == Unary.Kind.HARD_SWISH ->
          corrected(q, x, steps.apply(x), real.get());
      default -> real.get();
    };
  }

  /**
   * (a * m + b * n) >> shift with halves rounded up, for factors that are made integers m and n.
   */
  private static Term sum(Term a, float first, Term b, float second, int shift) {
    double m = Math.scalb(Math.rint(Math.scalb(first, shift)), -LOW_BITS);
    double n = Math.scalb(Math.rint(Math.scalb(second, shift)), -LOW_BITS);
    Term low = a.timesPlus(a.like(m % 1), b.times(n % 1)).apply(Lanewise.FLOOR);
    Term whole = a.timesPlus(a.like(m - m % 1), b.timesPlus(b.like(n - n % 1), low));
    double unit = Math.scalb(1.0, LOW_BITS - shift);
    return whole.timesPlus(a.like(unit), a.like(unit / 2));
  }

  /**
   * The fixed-point kernel differs from the real function at a few of the 256 inputs, which are put
   * right one by one.
   */
  private static Term corrected(Quantized q, Value input, Term x, Term result) {
    Affine in = Affine.of(input.type());
    Affine out = q.output();
    Tensor all = Tensor.ofLongs(input.type().with(Shape.of(256)), i -> in.storage().min() + i);
    Tensor table =
        Evaluator.fold(OpSchema.map(q, _ -> Value.of(all), region -> region)).getFirst().resolved();
    Map<Long, Double> errors = new TreeMap<>();
    for (int i = 0; i < all.count(); i++) {
      long step = all.getLong(i) - in.zero();
      double real = (double) step * in.scale();
      double exact = real * Math.clamp(real + 3, 0, 6) / 6 / out.scale();
      double wanted = (double) (table.getLong(i) - out.zero());
      if (Math.abs(wanted - Math.clamp(exact, q.min() - out.zero(), q.max() - out.zero()))
          > 0.5 - DOUBT) errors.put(step, wanted - exact);
    }
    if (errors.size() > MOST_CORRECTIONS) return result;
    for (Map.Entry<Long, Double> error : errors.entrySet())
      result =
          result.plus(x.equalTo(x.like((double) error.getKey())).and(x.like(error.getValue())));
    return result;
  }

  /** XNNPACK rescales only within one type. */
  static Term requantized(
      Integers.Requantize op, Function<Value, Term> steps, Supplier<Term> real) {
    if (op.input().dtype() != op.infer().dtype()) return real.get();
    float ratio = scale(op.input()) / Affine.of(op.infer()).scale();
    return hasShortForm(ratio) ? timesShort(steps.apply(op.input()), ratio) : real.get();
  }

  /** LEAKY_RELU, whose slope is one float, is XNNPACK's. PRELU is the reference's. */
  private static Term leaky(
      Quantized q, Value input, Value slope, Function<Value, Term> steps, Supplier<Term> real) {
    float ratio = scale(input) / q.output().scale();
    Term x = steps.apply(input);
    if (ElementwiseFormulas.isQuantizedByte(slope))
      return x.lessThan(x.like(0))
          .select(
              roundedTwice(
                  x.times(steps.apply(slope)), scale(input) * scale(slope) / q.output().scale()),
              roundedTwice(x, ratio));
    float negative =
        ElementwiseFormulas.isNumber(slope) ? ratio * (float) slope.tensor().getDouble(0) : 0;
    return hasShortForm(ratio) && hasShortForm(Math.abs(negative))
        ? x.lessThan(x.like(0)).select(timesShort(x, negative), timesShort(x, ratio))
        : real.get();
  }

  private static boolean hasShortForm(float factor) {
    return factor >= 0x1p-8 && factor <= 0x1p7;
  }

  /** The factor has 8 fraction bits, and halves round up. */
  private static Term timesShort(Term x, float factor) {
    return x.timesPlus(x.like(Math.rint(256 * factor) / 256), x.like(0x1p-9));
  }

  /**
   * Rounding before the last shift, as well as after it, moves the result half a unit of the first
   * outwards.
   */
  private static Term roundedTwice(Term x, float factor) {
    int shift = Multiplier.of(factor).shift();
    return shift >= 0
        ? x.times(factor)
        : x.timesPlus(x.like(factor), x.signBit().or(x.like(Math.scalb(0.5, shift))));
  }

  /**
   * Moves halves the way that they are to round: an average's away from the stored 0, a blend's up.
   */
  static Term withoutHalves(Op op, Term result) {
    if (!(op instanceof Quantized q)) return result;
    return switch (q.op()) {
      case Pool pool when pool.kind() == Pool.Kind.AVERAGE -> outwards(q, result, pool.extents());
      case Reduce mean
          when mean.kind() == Reduce.Kind.MEAN
              && q.quantization().equals(mean.input().type().quantization()) ->
          outwards(q, result, mean.input().shape().select(mean.axes()));
      case Resize resize when resize.kind() == Resize.Kind.BILINEAR -> result.plus(0x1p-16);
      default -> result;
    };
  }

  /** The nudge is less than the gap between two averages over the window. */
  private static Term outwards(Quantized q, Term mean, Shape window) {
    return mean.plus(
        mean.plus(q.output().zero()).signBit().or(mean.like(0.25 / (double) window.count())));
  }

  /** How far between two pixels a blend lies, to 11 bits. */
  static double fraction(double exact) {
    return Math.rint(exact * 0x1p11) * 0x1p-11;
  }

  /** What a sum of products is multiplied by, with the roundings of float arithmetic. */
  static float product(Value input, double filterScale, double outputScale) {
    return scale(input) * (float) filterScale / (float) outputScale;
  }

  private static float scale(Value x) {
    return Affine.of(x.type()).scale();
  }
}
