package dev.tenon.formats.tflite.write;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.DimTracking;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Cast;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Does in integers the f64 arithmetic that dividing two sizes brings about, since the runtime has
 * none. It does so only where f64's roundings provably cannot change the result.
 *
 * <p>A fraction n/d that is not a whole number or a half lies at least 1/2d from one. Two roundings
 * move it by less than that while n is below 2^50. One that is a whole number or a half survives a
 * single division. By a theorem of Kahan's, it also survives a division and then a multiplication
 * by a sum of two powers of 2 (Goldberg, "What Every Computer Scientist Should Know About
 * Floating-Point Arithmetic", theorem 7). It need not survive any other: 1 / 49 * 49 is below 1.
 */
final class RatioExpansions {
  static final List<Rule> RULES =
      List.of(
          Rule.of(
              "ratioInIntegers",
              Op.class,
              (Rule.OneResult<Op>) (op, site) -> inIntegers(op, site.builder())));

  private static final double LARGEST = 0x1p50;

  /** The most bits that a constant may have after the point. */
  private static final int MOST_FRACTION_BITS = 10;

  /** How many ops back a formula is followed. */
  private static final int MOST_DEPTH = 10;

  /** An i64 tensor, and a bound on the size of its elements. */
  private record Whole(Value value, double bound) {
    Whole times(Builder b, Whole other) {
      if (isOne() || other.isOne()) return isOne() ? other : this;
      return new Whole(b.mul(value, other.value), bound * other.bound);
    }

    boolean isOne() {
      return value.rank() == 0 && value.isAll(1);
    }
  }

  /** The true value of an f64 tensor, and how often the f64 was rounded on its way. */
  private record Fraction(Whole top, Whole bottom, int roundings) {
    /** How many bits are set in a positive scalar constant. For anything else it is 64. */
    int bitsSet() {
      Value number = top.value;
      boolean plain =
          roundings == 0
              && number.isConstant()
              && number.rank() == 0
              && number.tensor().getLong(0) > 0;
      return plain ? Long.bitCount(number.tensor().getLong(0)) : Long.SIZE;
    }
  }

  private RatioExpansions() {}

  /** Whether the op ends such arithmetic. The op itself may be one that the runtime has. */
  static boolean appliesTo(Op op) {
    return (op instanceof Cast || op instanceof Compare)
        && op.operands().getFirst().dtype() == DType.F64
        && inIntegers(op, new Builder()) != null;
  }

  private static @Nullable Value inIntegers(Op op, Builder b) {
    if (op instanceof Compare compare) return compared(compare, b);
    if (!(op instanceof Cast(var x, var to))) return null;
    Fraction ratio = fraction(x, b, MOST_DEPTH);
    if (ratio == null) return null;
    if (to == DType.F32) return ratio.roundings < 2 ? inFloats(b, ratio.top, ratio.bottom) : null;
    if (to != DType.I32 && to != DType.I64) return null;
    return b.cast(
        ratio.bottom.isOne() ? ratio.top.value : b.div(ratio.top.value, ratio.bottom.value), to);
  }

  /**
   * For integers up to 2^24 this is the f64 quotient rounded again, since f64 has twice the bits.
   */
  private static Value inFloats(Builder b, Whole top, Whole bottom) {
    return b.div(b.cast(top.value, DType.F32), b.cast(bottom.value, DType.F32));
  }

  /** The difference is divided as floats, which keeps its sign and makes 0 / 0 a NaN. */
  private static @Nullable Value compared(Compare op, Builder b) {
    Fraction x = fraction(op.lhs(), b, MOST_DEPTH);
    Fraction y = fraction(op.rhs(), b, MOST_DEPTH);
    if (x == null || y == null || x.roundings + y.roundings > 1) return null;
    Fraction difference = overOneBottom(b, Binary.Kind.SUB, x, y);
    if (difference.top.bound > LARGEST) return null;
    return b.compare(
        op.kind(), inFloats(b, difference.top, difference.bottom), b.scalar(DType.F32, 0));
  }

  private static @Nullable Fraction fraction(Value x, Builder b, int depth) {
    if (x.dtype() != DType.F64 || depth == 0) return null;
    Fraction found =
        switch (x.producer()) {
          case null -> x.isConstant() ? constant(x, b) : null;
          case Cast cast ->
              isSmallInteger(cast.input())
                  ? whole(b, b.cast(cast.input(), DType.I64), 0x1p32)
                  : null;
          case Unary(var kind, var input) -> rounded(kind, fraction(input, b, depth - 1), b);
          case Binary(var kind, var lhs, var rhs) ->
              combined(kind, fraction(lhs, b, depth - 1), fraction(rhs, b, depth - 1), b);
          default -> null;
        };
    return found == null || Math.max(found.top.bound, found.bottom.bound) > LARGEST ? null : found;
  }

  /** A tensor's sizes fit 32 bits whatever their type. */
  private static boolean isSmallInteger(Value x) {
    return x.dtype().isInteger()
        && (x.dtype().bits() <= Integer.SIZE
            || (DimTracking.isTracked(x.type())
                && x.contents().stream().allMatch(RatioExpansions::isSize)));
  }

  private static boolean isSize(Dim dim) {
    return dim.isStatic()
        ? dim.hasNumbersWithin(0, Integer.MAX_VALUE)
        : !dim.isUnknown() && dim.asAtom() != null;
  }

  private static Fraction whole(Builder b, Value value, double bound) {
    return new Fraction(new Whole(value, bound), new Whole(b.scalar(DType.I64, 1), 1), 0);
  }

  private static @Nullable Fraction constant(Value x, Builder b) {
    for (int bits = 0; bits <= MOST_FRACTION_BITS; bits++) {
      double scale = 1 << bits;
      if (!x.tensor().allMatch(each -> each * scale == Math.rint(each * scale))) continue;
      double bound = Arrays.stream(x.tensor().toDoubles()).map(Math::abs).max().orElse(0) * scale;
      return new Fraction(
          new Whole(b.cast(b.mul(x, scale), DType.I64), bound),
          new Whole(b.scalar(DType.I64, scale), scale),
          0);
    }
    return null;
  }

  private static @Nullable Fraction rounded(Unary.Kind kind, @Nullable Fraction x, Builder b) {
    if (x == null) return null;
    Value top = x.top.value;
    Value bottom = x.bottom.value;
    Value result =
        switch (kind) {
          case FLOOR -> b.floorDiv(top, bottom);
          case CEIL -> b.neg(b.floorDiv(b.neg(top), bottom));
          case ROUND -> {
            Value raised = b.add(b.mul(top, 2), bottom);
            Value up = b.floorDiv(raised, b.mul(bottom, 2));
            Value tie = b.equal(b.mul(up, b.mul(bottom, 2)), raised);
            yield b.select(tie, b.sub(up, b.floorMod(up, b.like(up, 2))), up);
          }
          default -> null;
        };
    return result == null ? null : whole(b, result, x.top.bound);
  }

  private static @Nullable Fraction combined(
      Binary.Kind kind, @Nullable Fraction x, @Nullable Fraction y, Builder b) {
    if (x == null || y == null) return null;
    int roundings = x.roundings + y.roundings;
    return switch (kind) {
      case ADD, SUB, MINIMUM, MAXIMUM -> roundings == 0 ? overOneBottom(b, kind, x, y) : null;
      case MUL -> {
        int bits = Math.min(x.bitsSet(), y.bitsSet());
        boolean exact = roundings == 0 || bits == 1;
        yield exact || (roundings == 1 && bits == 2)
            ? new Fraction(
                x.top.times(b, y.top), x.bottom.times(b, y.bottom), exact ? roundings : 2)
            : null;
      }
      case DIV ->
          roundings == 0 || y.bitsSet() == 1
              ? new Fraction(
                  x.top.times(b, y.bottom),
                  x.bottom.times(b, y.top),
                  y.bitsSet() == 1 ? roundings : 1)
              : null;
      default -> null;
    };
  }

  private static Fraction overOneBottom(Builder b, Binary.Kind kind, Fraction x, Fraction y) {
    Whole left = x.top.times(b, y.bottom);
    Whole right = y.top.times(b, x.bottom);
    return new Fraction(
        new Whole(b.binary(kind, left.value, right.value), left.bound + right.bound),
        x.bottom.times(b, y.bottom),
        x.roundings + y.roundings);
  }
}
