package dev.tenon.compiler.optimize.recognize;

import static java.util.Objects.requireNonNull;

import dev.tenon.compiler.optimize.match.Match;
import dev.tenon.core.build.Builder;
import dev.tenon.core.collect.Lists;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Composites.Norm;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Clamp;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Reductions.L2Normalize;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Finds layer, RMS and L2 normalization. */
final class NormRules {
  static final List<Rule> RULES =
      List.of(
          Rule.of("centerBeforeScaling", Binary.class, NormRules::centerBeforeScaling)
              .summary(
                  "`x * s + (c - mean * s)`, as TensorFlow writes a norm, becomes `(x - mean) * s + c`"),
          Rule.of("findNorm", Binary.class, NormRules::findNorm)
              .summary(
                  "A value over the root of its variance or mean square, or over its length with a floor of 1e-6, becomes a norm"),
          Rule.of("foldIntoNorm", Binary.class, NormRules::foldIntoNorm)
              .summary("A scale or shift by one constant per channel joins the norm before it"));

  private NormRules() {}

  /**
   * What stands under a norm's root.
   *
   * @param subject recognizes the value that is divided by the root
   * @param quotient builds that quotient as one op
   */
  private record Moment(Predicate<Value> subject, Function<Builder, Value> quotient) {}

  private static @Nullable Value centerBeforeScaling(Binary op, RewriteSite site) {
    if (!op.lhs().dtype().isFloat()) return null;
    if (op.kind() == Binary.Kind.SUB)
      return center(op.lhs(), new Shift(null, op.rhs(), 1), op.rhs(), site);
    if (op.kind() != Binary.Kind.ADD) return null;
    Value centered = center(op.lhs(), Shift.of(op.rhs()), op.rhs(), site);
    return centered != null ? centered : center(op.rhs(), Shift.of(op.lhs()), op.lhs(), site);
  }

  /** {@code offset - sign * term}. */
  private record Shift(@Nullable Value offset, Value term, double sign) {
    static Shift of(Value value) {
      return switch (value.producer()) {
        case Binary(var kind, var lhs, var rhs) when kind == Binary.Kind.ADD ->
            new Shift(rhs, lhs, -1);
        case Binary(var kind, var lhs, var rhs) when kind == Binary.Kind.SUB ->
            new Shift(lhs, rhs, 1);
        case null, default -> new Shift(null, value, -1);
      };
    }
  }

  private static @Nullable Value center(
      Value scaled, Shift shift, Value shifted, RewriteSite site) {
    Binary product = Match.binary(scaled, Binary.Kind.MUL);
    if (product == null) return null;
    for (int side = 0; side < 2; side++) {
      Value x = product.operands().get(side);
      Value s = product.operands().get(1 - side);
      Monomial parts = Monomial.of(shift.term, 2, s::equals);
      for (Value mean : parts.factors()) {
        if (mean.producer() instanceof Reduce reduce
            && reduce.kind() == Reduce.Kind.MEAN
            && reduce.input() == x
            && parts.is(shift.sign, mean, s)
            && site.absorbs(scaled)
            && site.absorbs(shifted)) {
          Builder b = site.builder();
          Value y = b.mul(b.sub(x, mean), s);
          return shift.offset == null ? y : b.add(y, shift.offset);
        }
      }
    }
    return null;
  }

  private static @Nullable Value findNorm(Binary op, RewriteSite site) {
    if (op.lhs().dtype() != DType.F32) return null;
    Monomial outline = Monomial.of(op, Monomial.MOST_DEPTH, _ -> false);
    if (outline == null) return null;
    for (Value root : Lists.concat(outline.factors(), outline.divisors())) {
      boolean divides = outline.divisors().contains(root);
      Moment moment =
          divides ? underDivisor(root) : moment(Match.operandOf(root, Unary.Kind.RSQRT));
      if (moment == null) continue;
      Monomial parts = requireNonNull(Monomial.of(op, Monomial.MOST_DEPTH, moment.subject));
      List<Value> rest = new ArrayList<>(parts.factors());
      Value subject = rest.stream().filter(moment.subject).findFirst().orElse(null);
      if (!rest.remove(subject)
          || !(divides
              ? parts.divisors().equals(List.of(root))
              : parts.divisors().isEmpty() && rest.remove(root))
          || !rest.stream().allMatch(Value::isConstant)) continue;
      Builder b = site.builder();
      Value y = moment.quotient.apply(b);
      for (Value factor : rest) y = b.mul(y, factor);
      return parts.scale() == 1 ? y : b.mul(y, parts.scale());
    }
    return null;
  }

  /** The divisor is a root, or in PyTorch's spelling of L2 a root with a floor. */
  private static @Nullable Moment underDivisor(Value divisor) {
    Value floored = aboveFloor(divisor, L2Normalize.LEAST_LENGTH);
    return floored == null
        ? moment(Match.operandOf(divisor, Unary.Kind.SQRT))
        : l2(Match.operandOf(floored, Unary.Kind.SQRT));
  }

  private static @Nullable Moment moment(@Nullable Value radicand) {
    if (radicand == null) return null;
    Value floored = aboveFloor(radicand, L2Normalize.LEAST_LENGTH * L2Normalize.LEAST_LENGTH);

    // L2 normalization has this floor built in, so it cannot stand for a formula without it.
    if (floored != null) return l2(floored);
    Binary sum = Match.binary(radicand, Binary.Kind.ADD);
    double epsilon = sum == null ? 0 : Match.scalar(sum.rhs());
    Value variance = sum == null ? radicand : sum.lhs();
    if (!(epsilon >= 0)) return null;
    Value squares = Match.alongLast(variance, Reduce.Kind.MEAN);
    Value base = Match.baseOfSquare(squares);
    Value x = base == null ? varianceOf(variance, squares) : uncentered(base);
    if (x != null) return norm(Norm.Kind.LAYER, x, epsilon, value -> uncentered(value) == x);
    return base == null ? null : norm(Norm.Kind.RMS, base, epsilon, base::equals);
  }

  /** The x of {@code mean(squared_difference(x, mean x))}, or of {@code mean(x^2) - mean(x)^2}. */
  private static @Nullable Value varianceOf(Value variance, @Nullable Value squares) {
    if (squares != null) {
      Binary difference = Match.binary(squares, Binary.Kind.SQUARED_DIFFERENCE);
      return difference == null ? null : lessItsMean(difference);
    }
    Value floored = aboveFloor(variance, 0);
    Binary difference = Match.binary(floored == null ? variance : floored, Binary.Kind.SUB);
    if (difference == null) return null;
    Value x = Match.baseOfSquare(Match.alongLast(difference.lhs(), Reduce.Kind.MEAN));
    return Match.alongLast(Match.baseOfSquare(difference.rhs()), Reduce.Kind.MEAN) == x ? x : null;
  }

  private static @Nullable Value uncentered(Value value) {
    Binary difference = Match.binary(value, Binary.Kind.SUB);
    return difference == null ? null : lessItsMean(difference);
  }

  private static @Nullable Value lessItsMean(Binary op) {
    return Match.alongLast(op.rhs(), Reduce.Kind.MEAN) == op.lhs() ? op.lhs() : null;
  }

  private static @Nullable Value aboveFloor(Value value, double floor) {
    return value.producer() instanceof Clamp(var x, var low, var high)
            && Match.near(low, floor)
            && high == Double.POSITIVE_INFINITY
        ? x
        : null;
  }

  private static @Nullable Moment norm(
      Norm.Kind kind, Value x, double epsilon, Predicate<Value> subject) {
    if (!x.dim(-1).isStatic() || x.dim(-1).is(0)) return null;
    Shape vector = Shape.of(x.dim(-1));
    Value ones = Value.of(Tensor.scalar(x.dtype(), 1).splat(vector));
    return new Moment(
        subject, b -> b.emit(new Norm(kind, x, ones, b.zeros(x.dtype(), vector), epsilon)));
  }

  private static @Nullable Moment l2(@Nullable Value sum) {
    Value x = Match.baseOfSquare(Match.alongLast(sum, Reduce.Kind.SUM));
    return x == null || x.rank() > Match.SAFE_RANK
        ? null
        : new Moment(x::equals, b -> b.emit(new L2Normalize(x)));
  }

  private static @Nullable Value foldIntoNorm(Binary op, RewriteSite site) {
    boolean scales = op.kind() == Binary.Kind.MUL;
    if ((!scales && op.kind() != Binary.Kind.ADD)
        || !(op.lhs().producer() instanceof Norm norm)
        || !norm.scale().isConstant()
        || !norm.offset().isConstant()
        || !Match.isFiniteConstant(op.rhs())) return null;
    Builder b = site.builder();
    Value c = Match.perChannel(b, op.rhs(), op.lhs().shape(), norm.scale().dim(0).size());
    if (c == null) return site.skip("the constant is not one number per channel");
    if (!site.absorbs(op.lhs())) return site.skip("the norm's result is used elsewhere");
    Value scale = scales ? b.mul(norm.scale(), c) : norm.scale();
    Value offset = b.binary(op.kind(), norm.offset(), c);
    return b.emit(new Norm(norm.kind(), norm.input(), scale, offset, norm.epsilon()));
  }
}
