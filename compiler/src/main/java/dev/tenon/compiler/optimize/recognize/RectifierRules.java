package dev.tenon.compiler.optimize.recognize;

import static java.util.Objects.requireNonNull;

import dev.tenon.compiler.optimize.match.Match;
import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Clamp;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.ElementwiseOps.Select;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.DType;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Finds ReLU with a leak. Its many spellings share one property, f(kx) = k f(x) for every k > 0,
 * and such a function is fixed by its values at 1 and at -1.
 */
final class RectifierRules {
  static final List<Rule> RULES =
      List.of(
          Rule.of("findLeakyRelu", Op.Single.class, RectifierRules::findLeakyRelu)
              .summary(
                  "A leaky or parametric ReLU made of relu, abs, max, min or select becomes one op"));

  private static final int MOST_DEPTH = 5;

  private RectifierRules() {}

  private static @Nullable Value findLeakyRelu(Op.Single op, RewriteSite site) {
    boolean joins =
        op instanceof Select
            || (op instanceof Binary
                && op.operands().stream().anyMatch(each -> !each.isConstant()));
    if (!joins || op.operands().getLast().dtype() != DType.F32) return null;
    // Every path leads to x, so any one path holds all the candidates.
    Value x = variable(op);
    for (int depth = 0; x != null && depth < MOST_DEPTH; depth++, x = variable(x.producer())) {
      Set<Op> parts = Collections.newSetFromMap(new IdentityHashMap<>());
      if (!scales(op, x, MOST_DEPTH, parts)) continue;
      if (parts.stream().noneMatch(RectifierRules::bends)
          || parts.stream().noneMatch(RectifierRules::forks)) continue;
      return rebuild(op, x, site);
    }
    return null;
  }

  private static @Nullable Value rebuild(Op op, Value x, RewriteSite site) {
    Builder b = site.builder();
    Value rising = at(op, x, b.like(x, 1), b);
    Value slope = b.neg(at(op, x, b.like(x, -1), b));
    if (!Match.isFiniteConstant(rising) || !Match.isFiniteConstant(slope)) return null;
    if (!rising.tensor().allMatch(gain -> Match.rounds(gain, 1, DType.F32))) return null;
    if (!at(op, x, b.like(x, Double.NaN), b).tensor().allMatch(Double::isNaN))
      return site.skip("the formula removes NaN");
    if (!slope.shape().fitsInto(x.shape())) return site.skip("the slope widens the input");
    if (slope.rank() > 0 && x.rank() > Match.SAFE_RANK)
      return site.skip("runtimes lack a slope for each channel at this rank");
    if (slope.isAll(0)) return b.relu(x);
    return slope.isAll(-1) ? b.abs(x) : b.binary(Binary.Kind.PRELU, x, slope);
  }

  private static @Nullable Value variable(@Nullable Op op) {
    return op == null || !Match.isElementwise(op)
        ? null
        : op.operands().stream().filter(each -> !each.isConstant()).findFirst().orElse(null);
  }

  /** Whether the op's result grows in proportion to a positive factor on x. */
  private static boolean scales(@Nullable Op op, Value x, int depth, Set<Op> parts) {
    if (depth == 0 || op == null || !Match.isElementwise(op)) return false;
    parts.add(op);
    Predicate<Value> inX =
        value -> value == x || value.isAll(0) || scales(value.producer(), x, depth - 1, parts);
    return switch (op) {
      case Unary(var kind, var y) ->
          (kind == Unary.Kind.NEG || kind == Unary.Kind.ABS) && inX.test(y);
      case Clamp(var y, var low, var high) ->
          (low == 0 || Double.isInfinite(low))
              && (high == 0 || Double.isInfinite(high))
              && inX.test(y);
      case Binary(var kind, var lhs, var rhs) ->
          switch (kind) {
            case ADD, SUB, MAXIMUM, MINIMUM -> inX.test(lhs) && inX.test(rhs);
            case MUL, DIV, PRELU -> rhs.isConstant() && inX.test(lhs);
            default -> false;
          };
      case Select(var condition, var ifTrue, var ifFalse) ->
          condition.producer() instanceof Compare(var _, var lhs, var rhs)
              && Stream.of(lhs, rhs, ifTrue, ifFalse).allMatch(inX);
      default -> false;
    };
  }

  private static boolean bends(Op op) {
    return !Polynomial.isArithmetic(op);
  }

  /** A chain without a fork is as short as it can be already. */
  private static boolean forks(Op op) {
    return op.operands().stream().filter(each -> !each.isConstant()).count() > 1;
  }

  /** The op's result with a constant in place of x, which the builder folds. */
  private static Value at(Op op, Value x, Value point, Builder b) {
    UnaryOperator<Value> operand =
        each ->
            each == x
                ? point
                : each.isConstant() ? each : at(requireNonNull(each.producer()), x, point, b);
    return b.emitAll(OpSchema.map(op, operand, region -> region)).getFirst();
  }
}
