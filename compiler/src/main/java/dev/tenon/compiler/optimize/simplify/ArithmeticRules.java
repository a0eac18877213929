package dev.tenon.compiler.optimize.simplify;

import static java.util.Objects.requireNonNull;

import dev.tenon.compiler.optimize.match.Match;
import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Cast;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Brings elementwise arithmetic into one form, with the constant on the right, and trims it. */
final class ArithmeticRules {
  static final List<Rule> RULES =
      List.of(
          Rule.exact("absorbNegation", Binary.class, ArithmeticRules::absorbNegation)
              .summary("A negation joins the sum, difference or product with a constant after it"),
          Rule.of("absorbReciprocal", Binary.class, ArithmeticRules::absorbReciprocal)
              .summary("`1 / sqrt(x)` becomes `rsqrt(x)`, and `x * (1 / y)` becomes `x / y`"),
          Rule.exact("constantToTheRight", Binary.class, ArithmeticRules::constantToTheRight)
              .summary("A constant goes to the right of an op that commutes"),
          Rule.of("divideByConstant", Binary.class, ArithmeticRules::divideByConstant)
              .summary(
                  "`x / c` becomes `x * (1 / c)`, unless the result is about to be rounded or compared"),
          Rule.exact("dropOne", Binary.class, ArithmeticRules::dropOne)
              .summary("`x * 1`, `x / 1` and `x ^ 1` become `x`"),
          Rule.of("dropZero", Binary.class, ArithmeticRules::dropZero)
              .summary("`x + 0` and `x - 0` become `x`"),
          Rule.of("mergeConstants", Binary.class, ArithmeticRules::mergeConstants)
              .summary("`(x + a) + b` and `(x * a) * b` take one step"),
          Rule.of("mergeScaleAndShift", Binary.class, ArithmeticRules::mergeScaleAndShift)
              .summary("`(x * a + b) * c` and `(x + a) * b + c` become one product and one sum"),
          Rule.of("reducePower", Binary.class, ArithmeticRules::reducePower)
              .summary("Powers of 2, 1/2, -1/2 and -1 become a square, a root or a quotient"),
          Rule.of("findSquaredDifference", Unary.class, ArithmeticRules::findSquaredDifference)
              .summary("`(a - b)^2` becomes one op"),
          Rule.exact("mergeUnary", Unary.class, ArithmeticRules::mergeUnary)
              .summary(
                  "Two functions that undo or repeat each other, such as `--x` or `abs(abs(x))`, become one or none"),
          Rule.exact("mergeCasts", Cast.class, ArithmeticRules::mergeCasts)
              .summary("A cast through a wider type becomes one cast, or none"),
          Rule.exact("shrinkConstant", Op.Broadcasting.class, ArithmeticRules::shrinkConstant)
              .summary("A constant that repeats along an axis is left to broadcasting"),
          Rule.of("splitSquaredDifference", Binary.class, ArithmeticRules::splitSquaredDifference)
              .summary("Above rank 4, a squared difference becomes a difference and a square"),
          Rule.exact("subtractConstantAsAdd", Binary.class, ArithmeticRules::subtractConstantAsAdd)
              .summary("`x - c` becomes `x + -c`"));

  private ArithmeticRules() {}

  private static @Nullable Value constantToTheRight(Binary op, RewriteSite site) {
    boolean swaps = op.kind().commutes() && op.lhs().isConstant() && !op.rhs().isConstant();
    return swaps ? site.builder().binary(op.kind(), op.rhs(), op.lhs()) : null;
  }

  private static @Nullable Value shrinkConstant(Op.Broadcasting op, RewriteSite site) {

    for (Value operand : op.operands()) {
      if (!operand.isConstant() || operand.rank() == 0) continue;
      Tensor small = Constants.withoutRepeats(operand.tensor());
      if (small.shape().equals(operand.shape())) continue;
      Op narrow =
          OpSchema.map(op, each -> each == operand ? Value.of(small) : each, region -> region);
      boolean fits =
          op.operands().stream()
              .anyMatch(other -> other != operand && operand.shape().fitsInto(other.shape()));
      if (fits) return site.builder().emitAll(narrow).getFirst();
    }
    return null;
  }

  private static @Nullable Value dropOne(Binary op, RewriteSite site) {
    return switch (op.kind()) {
      case MUL, DIV, POW, PRELU -> dropNeutral(op, 1, site);
      default -> null;
    };
  }

  /** Not exact: -0 + 0 is 0. */
  private static @Nullable Value dropZero(Binary op, RewriteSite site) {
    return op.kind() == Binary.Kind.ADD || op.kind() == Binary.Kind.SUB
        ? dropNeutral(op, 0, site)
        : null;
  }

  private static @Nullable Value dropNeutral(Binary op, double neutral, RewriteSite site) {
    if (!op.rhs().isAll(neutral)) return null;
    return op.rhs().shape().fitsInto(op.lhs().shape())
        ? op.lhs()
        : site.skip("the constant widens the result");
  }

  private static @Nullable Value subtractConstantAsAdd(Binary op, RewriteSite site) {
    if (op.kind() != Binary.Kind.SUB || !Match.isFiniteConstant(op.rhs())) return null;
    Builder b = site.builder();
    Value negated = b.neg(op.rhs());
    return negated.isConstant() ? b.add(op.lhs(), negated) : null;
  }

  private static @Nullable Value divideByConstant(Binary op, RewriteSite site) {
    if (op.kind() != Binary.Kind.DIV
        || !hasF32Constant(op)
        || !op.rhs().tensor().allMatch(c -> Math.abs(Math.getExponent(c)) < 100)) return null;
    boolean powersOfTwo =
        op.rhs().tensor().allMatch(c -> Math.abs(c) == Math.scalb(1.0, Math.getExponent(c)));
    if (!powersOfTwo && Match.feedsRounding(site)) return site.skip(Match.FEEDS_ROUNDING);
    Builder b = site.builder();
    return b.mul(op.lhs(), b.div(b.like(op.rhs(), 1), op.rhs()));
  }

  /** Only where that neither overflows nor cancels what x + a rounded away. */
  private static @Nullable Value mergeConstants(Binary op, RewriteSite site) {
    if (op.kind() != Binary.Kind.ADD && op.kind() != Binary.Kind.MUL) return null;
    Binary inner = Match.binary(op.lhs(), op.kind());
    if (inner == null || !op.rhs().isConstant() || !inner.rhs().isConstant()) return null;
    if (!op.lhs().dtype().isInteger()) {
      if (!hasF32Constant(op) || !hasF32Constant(inner)) return null;
      if (!isModerate(inner.rhs(), op.kind()) || !isModerate(op.rhs(), op.kind()))
        return site.skip("a constant is extreme");
      if (Match.feedsRounding(site)) return site.skip(Match.FEEDS_ROUNDING);
    }
    if (!site.absorbs(op.lhs())) return site.skip("the inner result is used elsewhere");
    Builder b = site.builder();
    Value merged = b.binary(op.kind(), inner.rhs(), op.rhs());
    return merged.isConstant() ? b.binary(op.kind(), inner.lhs(), merged) : null;
  }

  private static @Nullable Value mergeScaleAndShift(Binary op, RewriteSite site) {
    boolean scales = op.kind() == Binary.Kind.MUL;
    if ((!scales && op.kind() != Binary.Kind.ADD) || !op.rhs().isConstant()) return null;
    Binary middle = Match.binary(op.lhs(), scales ? Binary.Kind.ADD : Binary.Kind.MUL);
    Binary inner = middle == null ? null : Match.binary(middle.lhs(), op.kind());
    if (middle == null
        || inner == null
        || !Stream.of(op, middle, inner)
            .allMatch(each -> hasF32Constant(each) && isModerate(each.rhs(), each.kind())))
      return null;
    Builder b = site.builder();
    Value scale = scales ? b.mul(inner.rhs(), op.rhs()) : middle.rhs();
    Value shift = b.mul(middle.rhs(), scales ? op.rhs() : inner.rhs());
    if (!scale.isConstant() || !shift.isConstant()) return null;
    if (!shift.tensor().allMatch(c -> Math.abs(c) <= Match.MOST_CANCELLED))
      return site.skip("the shift is so large that digits would cancel");
    if (Match.feedsRounding(site)) return site.skip(Match.FEEDS_ROUNDING);
    if (!site.absorbs(op.lhs()) || !site.absorbs(middle.lhs())) return null;
    return b.add(b.mul(inner.lhs(), scale), scales ? shift : b.add(shift, op.rhs()));
  }

  private static boolean hasF32Constant(Binary op) {
    return op.rhs().dtype() == DType.F32 && Match.isFiniteConstant(op.rhs());
  }

  /** Adding and taking away a huge number is how some models round, so that must stay. */
  private static boolean isModerate(Value constant, Binary.Kind kind) {
    return constant
        .tensor()
        .allMatch(
            x ->
                kind == Binary.Kind.ADD
                    ? Math.abs(x) <= Match.MOST_CANCELLED
                    : x == 0 || Math.abs(Math.getExponent(x)) < 32);
  }

  private static @Nullable Value absorbNegation(Binary op, RewriteSite site) {
    Value left = Match.operandOf(op.lhs(), Unary.Kind.NEG);
    Value right = Match.operandOf(op.rhs(), Unary.Kind.NEG);
    if ((left == null && right == null) || !op.lhs().dtype().isFloat()) return null;
    Builder b = site.builder();
    return switch (op.kind()) {
      case ADD -> right != null ? b.sub(op.lhs(), right) : b.sub(op.rhs(), requireNonNull(left));
      case SUB -> right != null ? b.add(op.lhs(), right) : null;
      case MUL, DIV -> {
        if (left != null && right != null) yield b.binary(op.kind(), left, right);
        yield left != null && op.rhs().isConstant()
            ? b.binary(op.kind(), left, b.neg(op.rhs()))
            : null;
      }
      default -> null;
    };
  }

  private static @Nullable Value mergeUnary(Unary op, RewriteSite site) {
    Builder b = site.builder();
    Binary product = Match.binary(op.input(), Binary.Kind.MUL);
    if (op.kind() == Unary.Kind.NEG && product != null && Match.isFiniteConstant(product.rhs()))
      return site.absorbs(op.input()) ? b.mul(product.lhs(), b.neg(product.rhs())) : null;
    if (!(op.input().producer() instanceof Unary(var inner, var x)) || x.dtype().isComplex())
      return null;
    return switch (op.kind()) {
      case NEG, NOT -> inner == op.kind() ? x : null;
      case ABS, SQUARE ->
          (inner == Unary.Kind.NEG && !x.dtype().isUnsigned()) || inner == Unary.Kind.ABS
              ? b.unary(op.kind(), x)
              : null;
      case FLOOR, CEIL, ROUND ->
          inner == Unary.Kind.FLOOR || inner == Unary.Kind.CEIL || inner == Unary.Kind.ROUND
              ? op.input()
              : null;
      default -> null;
    };
  }

  private static @Nullable Value reducePower(Binary op, RewriteSite site) {
    if (op.kind() != Binary.Kind.POW) return null;
    double exponent = Match.scalar(op.rhs());
    Builder b = site.builder();
    Value x = op.lhs();
    if (exponent == 2) return b.unary(Unary.Kind.SQUARE, x);
    if (exponent == 0.5) return b.sqrt(x);
    if (exponent == -0.5) return b.unary(Unary.Kind.RSQRT, x);
    return exponent == -1 ? b.div(b.like(x, 1), x) : null;
  }

  private static @Nullable Value absorbReciprocal(Binary op, RewriteSite site) {
    Builder b = site.builder();
    Value radicand = Match.operandOf(op.rhs(), Unary.Kind.SQRT);
    if (op.kind() == Binary.Kind.DIV && radicand != null && Match.scalar(op.lhs()) == 1)
      return site.absorbs(op.rhs()) ? b.unary(Unary.Kind.RSQRT, radicand) : null;
    if (op.kind() != Binary.Kind.MUL) return null;
    for (int side = 0; side < 2; side++) {
      Value factor = op.operands().get(side);
      Binary reciprocal = Match.binary(factor, Binary.Kind.DIV);
      if (reciprocal != null
          && Match.scalar(reciprocal.lhs()) == 1
          && !Match.feedsRounding(site)
          && site.absorbs(factor)) return b.div(op.operands().get(1 - side), reciprocal.rhs());
    }
    return null;
  }

  private static @Nullable Value findSquaredDifference(Unary op, RewriteSite site) {
    Binary difference = Match.binary(op.input(), Binary.Kind.SUB);
    return op.kind() == Unary.Kind.SQUARE
            && difference != null
            && op.input().dtype() == DType.F32
            && op.input().rank() <= Match.SAFE_RANK
            && site.absorbs(op.input())
        ? site.builder().binary(Binary.Kind.SQUARED_DIFFERENCE, difference.lhs(), difference.rhs())
        : null;
  }

  /** Runtimes broadcast a difference at more ranks, and a norm has computed it already. */
  private static @Nullable Value splitSquaredDifference(Binary op, RewriteSite site) {
    if (op.kind() != Binary.Kind.SQUARED_DIFFERENCE
        || op.lhs().dtype() != DType.F32
        || site.shape().rank() <= Match.SAFE_RANK) return null;
    Builder b = site.builder();
    return b.unary(Unary.Kind.SQUARE, b.sub(op.lhs(), op.rhs()));
  }

  /** Only a step through a type that holds every value of the source can be left out. */
  private static @Nullable Value mergeCasts(Cast op, RewriteSite site) {
    if (op.input().dtype() == op.to()) return op.input();
    if (!(op.input().producer() instanceof Cast(var source, var middle))
        || source.type().isQuantized()) return null;
    DType from = source.dtype();
    boolean lossless =
        from == DType.BOOL
            || (from.isFloat() && middle.isFloat() && middle.bits() > from.bits())
            || (from.isInteger() && middle.isSigned() && middle.bits() > from.bits());
    return lossless
        ? site.builder().cast(source, op.to())
        : site.skip("the first cast loses values");
  }
}
