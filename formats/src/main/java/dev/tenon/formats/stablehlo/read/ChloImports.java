package dev.tenon.formats.stablehlo.read;

import dev.tenon.core.build.Builder;
import dev.tenon.core.hlo.HloElementwise.Special;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Bitcast;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Searches.TopK;
import dev.tenon.core.nn.Signals.ComplexPart;
import dev.tenon.core.nn.Signals.MakeComplex;
import dev.tenon.core.tensor.DType;
import java.util.List;

/** The ops of CHLO, which are StableHLO's higher-level companions. */
final class ChloImports {
  /** B2k / (2k)!, the coefficients of the Euler-Maclaurin formula. */
  private static final double[] EULER_MACLAURIN = {
    1 / 12.0,
    -1 / 720.0,
    1 / 30240.0,
    -1 / 1209600.0,
    1 / 47900160.0,
    -691 / 1307674368000.0,
    1 / 74724249600.0
  };

  private static final int ZETA_TERMS = 10;

  private ChloImports() {}

  @Imports({
    "chlo.acos",
    "chlo.acosh",
    "chlo.asin",
    "chlo.asinh",
    "chlo.atan",
    "chlo.atanh",
    "chlo.bessel_i1e",
    "chlo.cosh",
    "chlo.digamma",
    "chlo.erf_inv",
    "chlo.lgamma",
    "chlo.sinh"
  })
  static Value special(HloNode node, Builder b) {
    return b.emit(new Special(node.namesake(Special.Kind.class), node.input(0)));
  }

  @Imports({"chlo.erf", "chlo.erfc", "chlo.square"})
  static Value unary(HloNode node, Builder b) {
    return b.unary(node.namesake(Unary.Kind.class), node.input(0));
  }

  @Imports("chlo.conj")
  static Value conjugate(HloNode node, Builder b) {
    Value z = node.input(0);
    if (!z.dtype().isComplex()) return z;
    return b.emit(
        new MakeComplex(
            b.emit(new ComplexPart(ComplexPart.Kind.REAL, z)),
            b.neg(b.emit(new ComplexPart(ComplexPart.Kind.IMAG, z)))));
  }

  @Imports({"chlo.is_inf", "chlo.is_pos_inf", "chlo.is_neg_inf"})
  static Value isInfinite(HloNode node, Builder b) {
    Value x = node.name().equals("chlo.is_inf") ? b.abs(node.input(0)) : node.input(0);
    return b.equal(
        x,
        b.like(
            x, node.name().contains("neg") ? Double.NEGATIVE_INFINITY : Double.POSITIVE_INFINITY));
  }

  @Imports({"chlo.top_k", "chlo.topk", "@stablehlo.dynamic_top_k"})
  static List<Value> topK(HloNode node, Builder b) {
    Value x = node.input(0);
    Value k =
        node.inputs().size() > 1
            ? b.cast(node.input(1), DType.I32)
            : b.index(node.shape(0).size(-1));
    List<Value> top = b.emitAll(new TopK(x.dtype() == DType.BOOL ? b.cast(x, DType.I32) : x, k));
    return List.of(b.cast(top.get(0), x.dtype()), top.get(1));
  }

  /** Neighbouring floats of one sign have neighbouring bits. */
  @Imports("chlo.next_after")
  static Value nextAfter(HloNode node, Builder b) {
    Value x = node.input(0);
    Value y = node.input(1);
    DType type = Check.type(DType::isFloat, x, y);
    Value bits = b.emit(new Bitcast(x, DType.valueOf("I" + type.bits())));
    Value rises = b.less(x, y);
    Value outward = b.equal(rises, b.compare(Compare.Kind.GREATER, x, b.like(x, 0)));
    Value next =
        b.emit(
            new Bitcast(b.add(bits, b.select(outward, b.like(bits, 1), b.like(bits, -1))), type));
    Value least = b.emit(new Bitcast(b.like(bits, 1), type));
    next = b.select(b.equal(x, 0), b.select(rises, least, b.neg(least)), next);
    Value moves = b.binary(Binary.Kind.OR, rises, b.compare(Compare.Kind.GREATER, x, y));
    return b.select(moves, next, b.select(b.equal(x, x), y, x));
  }

  @Imports("chlo.zeta")
  static Value zeta(HloNode node, Builder b) {
    Value s = node.input(0);
    Value value = b.select(b.less(s, 1), b.like(s, Double.NaN), hurwitz(b, s, node.input(1)));
    return b.select(b.equal(s, 1), b.like(s, Double.POSITIVE_INFINITY), value);
  }

  /** (-1)^(n+1) n! zeta(n+1, x), and digamma for n = 0. */
  @Imports("chlo.polygamma")
  static Value polygamma(HloNode node, Builder b) {
    Value n = node.input(0);
    Value x = node.input(1);
    Value s = b.add(n, 1);
    Value factorial = b.exp(b.emit(new Special(Special.Kind.LGAMMA, s)));
    Value value =
        b.mul(b.mul(b.binary(Binary.Kind.POW, b.like(n, -1), s), factorial), hurwitz(b, s, x));
    return b.select(b.equal(n, 0), b.emit(new Special(Special.Kind.DIGAMMA, x)), value);
  }

  /** The sum of (q + k)^-s: its first terms, then the Euler-Maclaurin formula for the rest. */
  private static Value hurwitz(Builder b, Value exponent, Value start) {
    DType wide = exponent.dtype() == DType.F64 ? DType.F64 : DType.F32;
    Value s = b.cast(exponent, wide);
    Value q = b.cast(start, wide);
    Value sum = b.like(s, 0);
    for (int k = 0; k < ZETA_TERMS; k++)
      sum = b.add(sum, b.binary(Binary.Kind.POW, b.add(q, k), b.neg(s)));
    Value a = b.add(q, ZETA_TERMS);
    Value tail = b.add(b.div(a, b.add(s, -1)), 0.5);
    Value rising = b.div(s, a);
    for (int k = 0; k < EULER_MACLAURIN.length; k++) {
      tail = b.add(tail, b.mul(rising, EULER_MACLAURIN[k]));
      rising = b.mul(rising, b.div(b.mul(b.add(s, 2 * k + 1), b.add(s, 2 * k + 2)), b.mul(a, a)));
    }
    Value value = b.add(sum, b.mul(tail, b.binary(Binary.Kind.POW, a, b.neg(s))));
    // Far to the left the formula would jump over the poles, so no number is given there.
    return b.cast(
        b.select(b.less(q, b.like(q, -ZETA_TERMS / 2.0)), b.like(q, Double.NaN), value),
        exponent.dtype());
  }
}
