package dev.tenon.engine.formula;

import dev.tenon.core.decompose.Decompositions;
import dev.tenon.engine.emit.Lanewise;
import java.util.List;
import java.util.stream.IntStream;

/** The transcendental functions as formulas, good to a few units in the last place. */
public final class Functions {
  private static final double LN2 = Math.log(2);

  /** Has so few bits that its product with any exponent is exact. */
  private static final double LN2_HIGH = 355 / 512.0;

  /**
   * Adding it rounds a float, and leaves the biased exponent for that power of two in its low bits.
   */
  private static final double EXPONENT_MAGIC = 0x1.8p23 + 127;

  /** The Taylor series of (e^r - 1 - r) / r^2. */
  private static final List<Double> EXP_TAIL =
      List.of(1 / 2.0, 1 / 6.0, 1 / 24.0, 1 / 120.0, 1 / 720.0, 1 / 5040.0);

  /** The polynomial with the least relative error from e^r, 1e-7, for r up to log(2) / 2. */
  private static final List<Double> EXP_FIT =
      List.of(1.0, 0.99999976, 0.4999915, 0.16667636, 0.041897953, 0.008290324);

  /**
   * The binary logarithm of the normal distribution function, fitted for the least error in GELU.
   * It falls to -127 at {@link #LEAST_NORMAL}, so that the function itself is exactly 0 there.
   */
  private static final List<Double> LOG_NORMAL_FIT =
      List.of(
          -1.0,
          1.151133,
          -0.45895332,
          0.05321787,
          0.007992108,
          7.570406e-4,
          3.5312125e-5,
          5.4465227e-7);

  private static final double LEAST_NORMAL = -13;

  /** log((1 + s) / (1 - s)) is 2s plus s^3 times this series in s^2. */
  private static final List<Double> LOG_TAIL = List.of(2 / 3.0, 2 / 5.0, 2 / 7.0, 2 / 9.0);

  /** The whole of that logarithm over s, with enough terms for an s of up to 1/3. */
  private static final List<Double> SOFTPLUS_SERIES =
      List.of(2.0, 2 / 3.0, 2 / 5.0, 2 / 7.0, 2 / 9.0, 2 / 11.0, 2 / 13.0);

  private Functions() {}

  public static Term exp(Term x) {
    Term bounded = x.clamp(-104, 89);
    Term n = bounded.times(1 / LN2).apply(Lanewise.ROUND);
    // Two factors reach both the subnormals and infinity.
    Term half = n.times(0.5).apply(Lanewise.FLOOR);
    return restLessOne(bounded, n).plus(1).times(powerOfTwo(half)).times(powerOfTwo(n.minus(half)));
  }

  /** Gives 0 for results below 2^-126.5, and infinity for those above 2^127.5. */
  public static Term roughExp(Term x) {
    return roughExpBelow(x.clamp(Double.NEGATIVE_INFINITY, 89));
  }

  /** The same for an x that is known not to be above 89, as in a softmax. */
  public static Term roughExpBelow(Term x) {
    Term bounded = x.clamp(-88, Double.POSITIVE_INFINITY);
    Term biased = bounded.timesPlus(x.like(1 / LN2), x.like(EXPONENT_MAGIC));
    Term rest = biased.plus(-EXPONENT_MAGIC).timesPlus(x.like(-LN2), bounded);
    return rest.polynomial(EXP_FIT).times(biased.apply(Lanewise.TO_EXPONENT));
  }

  /** 2^x, for x between -127 and 127. */
  private static Term roughExp2(Term x) {
    Term biased = x.plus(EXPONENT_MAGIC);
    List<Double> fit =
        IntStream.range(0, EXP_FIT.size())
            .mapToObj(i -> EXP_FIT.get(i) * StrictMath.pow(LN2, i))
            .toList();
    return x.minus(biased.plus(-EXPONENT_MAGIC))
        .polynomial(fit)
        .times(biased.apply(Lanewise.TO_EXPONENT));
  }

  /** e^x - 1, for x between -88 and 88. */
  private static Term expm1(Term x) {
    Term n = x.times(1 / LN2).apply(Lanewise.ROUND);
    Term power = powerOfTwo(n);
    return restLessOne(x, n).timesPlus(power, power.plus(-1));
  }

  /** e^r - 1, where r = x - n log 2. */
  private static Term restLessOne(Term x, Term n) {
    Term r = n.timesPlus(x.like(LN2_HIGH - LN2), n.timesPlus(x.like(-LN2_HIGH), x));
    return r.polynomial(EXP_TAIL).timesPlus(r.times(r), r);
  }

  private static Term powerOfTwo(Term n) {
    return n.plus(EXPONENT_MAGIC).apply(Lanewise.TO_EXPONENT);
  }

  public static Term log(Term x) {
    Terms terms = x.terms();
    Term tiny = x.lessThan(x.like(Float.MIN_NORMAL));
    // Splits x into 2^n times a number between sqrt(1/2) and sqrt(2).
    int root = Float.floatToRawIntBits((float) Math.sqrt(0.5));
    Term bits =
        tiny.select(x.times(0x1p24), x)
            .apply(Lanewise.INT_ADD, terms.bits(Float.floatToRawIntBits(1) - root));
    Term n =
        bits.apply(Lanewise.FROM_EXPONENT)
            .apply(Lanewise.INT_TO_FLOAT)
            .plus(-127)
            .minus(tiny.and(x.like(24)));
    Term m = bits.and(terms.bits(0x7f_ffff)).apply(Lanewise.INT_ADD, terms.bits(root));
    Term s = m.plus(-1).over(m.plus(1));
    Term square = s.times(s);
    Term log =
        n.timesPlus(x.like(LN2), square.polynomial(LOG_TAIL).timesPlus(square.times(s), s.plus(s)));
    // The root of a negative number is the NaN that its logarithm should be.
    Term special =
        x.equalTo(x.like(0)).select(x.like(Double.NEGATIVE_INFINITY), x.apply(Lanewise.SQRT));
    return x.like(0)
        .lessThan(x)
        .and(x.lessThan(x.like(Double.POSITIVE_INFINITY)))
        .select(log, special);
  }

  public static Term sigmoid(Term x) {
    return x.like(1).over(roughExp(x.negated()).plus(1));
  }

  public static Term tanh(Term x) {
    Term grown = expm1(x.abs().clamp(Double.NEGATIVE_INFINITY, 10).times(2));
    return grown.over(grown.plus(2)).or(x.signBit());
  }

  public static Term elu(Term x) {
    return x.lessThan(x.like(0)).select(expm1(x.clamp(-30, 0)), x);
  }

  /** By log(1 + e) = log((1 + s) / (1 - s)), where e = exp(-|x|) and s = e / (2 + e) <= 1/3. */
  public static Term softplus(Term x) {
    Term e = roughExp(x.abs().negated());
    Term s = e.over(e.plus(2));
    Term positive = x.lessThan(x.like(0)).select(x.like(0), x);
    return s.times(s).polynomial(SOFTPLUS_SERIES).timesPlus(s, positive);
  }

  /** erfc(z), for z >= 0. */
  private static Term tail(Term z) {
    Term t = z.like(2).over(z.plus(2));
    return roughExp(z.negated().timesPlus(z, t.polynomial(Decompositions.ERFC_EXPONENT))).times(t);
  }

  public static Term erfc(Term x) {
    Term tail = tail(x.abs());
    return x.lessThan(x.like(0)).select(x.like(2).minus(tail), tail);
  }

  /** Near zero, 1 - erfc would lose every digit. */
  public static Term erf(Term x) {
    Term series =
        x.times(x).polynomial(Decompositions.ERF_SERIES).times(x.times(2 / Math.sqrt(Math.PI)));
    return x.abs()
        .lessThan(x.like(0.5))
        .select(series, x.like(1).minus(tail(x.abs())).or(x.signBit()));
  }

  /** By x P(x) = max(x, 0) - |x| P(-|x|), where P is the normal distribution function. */
  public static Term gelu(Term x) {
    Term negative = x.or(x.like(-0.0)).clamp(LEAST_NORMAL, Double.POSITIVE_INFINITY);
    // The factor is bounded only for a positive x, so each infinity gives what x P(x) gives.
    return roughExp2(negative.polynomial(LOG_NORMAL_FIT))
        .timesPlus(x.apply(Lanewise.MIN, negative), x.clamp(0, Double.POSITIVE_INFINITY));
  }

  /** By (1 + tanh u) / 2 = sigmoid(2u). */
  public static Term geluByTanh(Term x) {
    double factor = -2 * Math.sqrt(2 / Math.PI);
    return x.over(
        roughExp(x.times(x).timesPlus(x.like(0.044715 * factor), x.like(factor)).times(x)).plus(1));
  }

  public static Term hardSwish(Term x) {
    return x.timesPlus(x.like(1 / 6.0), x.like(0.5)).saturate(0, 1).times(x);
  }
}
