package dev.tenon.compiler.optimize.simplify;

import dev.tenon.compiler.optimize.match.Match;
import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.ElementwiseOps.Select;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.DType;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Trims comparisons, selections and logic. */
final class LogicRules {
  static final List<Rule> RULES =
      List.of(
          Rule.exact("simplifySelect", Select.class, LogicRules::simplifySelect)
              .summary("A selection with one outcome goes, and one by `not c` swaps its branches"),
          Rule.exact("dropIdleOperand", Binary.class, LogicRules::dropIdleOperand)
              .summary(
                  "`x and x`, `x and true`, `x or false`, `max(x, x)` and the like become `x`"),
          Rule.exact("negateComparison", Unary.class, LogicRules::negateComparison)
              .summary("`not (a == b)` and the like become the opposite comparison"),
          Rule.exact("mergeBounds", Binary.class, LogicRules::mergeBounds)
              .summary("Of two upper bounds on one integer, only the lower is tested"));

  private LogicRules() {}

  private static @Nullable Value simplifySelect(Select op, RewriteSite site) {
    Value negated = Match.operandOf(op.condition(), Unary.Kind.NOT);
    if (negated != null) return site.builder().select(negated, op.ifFalse(), op.ifTrue());
    Value outcome =
        op.ifTrue() == op.ifFalse() || isAlways(op.condition(), true)
            ? op.ifTrue()
            : isAlways(op.condition(), false) ? op.ifFalse() : null;
    if (outcome == null) return null;
    return op.operands().stream()
            .allMatch(each -> each == outcome || each.shape().fitsInto(outcome.shape()))
        ? outcome
        : site.skip("another operand widens the result");
  }

  private static @Nullable Value dropIdleOperand(Binary op, RewriteSite site) {
    boolean logical = op.kind() == Binary.Kind.AND || op.kind() == Binary.Kind.OR;
    boolean extreme = op.kind() == Binary.Kind.MAXIMUM || op.kind() == Binary.Kind.MINIMUM;
    boolean idle =
        op.lhs() == op.rhs()
            ? logical || extreme
            : logical
                && isAlways(op.rhs(), op.kind() == Binary.Kind.AND)
                && op.rhs().shape().fitsInto(op.lhs().shape());
    return idle ? op.lhs() : null;
  }

  /** With a NaN both {@code a < b} and {@code a >= b} fail, so floats keep their order tests. */
  private static @Nullable Value negateComparison(Unary op, RewriteSite site) {
    if (op.kind() != Unary.Kind.NOT
        || !(op.input().producer() instanceof Compare(var kind, var lhs, var rhs))) return null;
    Compare.Kind opposite =
        switch (kind) {
          case EQUAL -> Compare.Kind.NOT_EQUAL;
          case NOT_EQUAL -> Compare.Kind.EQUAL;
          case LESS -> Compare.Kind.GREATER_EQUAL;
          case LESS_EQUAL -> Compare.Kind.GREATER;
          case GREATER -> Compare.Kind.LESS_EQUAL;
          case GREATER_EQUAL -> Compare.Kind.LESS;
        };
    boolean ordered = kind != Compare.Kind.EQUAL && kind != Compare.Kind.NOT_EQUAL;
    if (ordered && lhs.type().expressed().isFloat()) return site.skip("NaN fails both comparisons");
    return site.absorbs(op.input()) ? site.builder().compare(opposite, lhs, rhs) : null;
  }

  /** A loop tests its own bound and TensorFlow's limit, whose minimum can then be hoisted. */
  private static @Nullable Value mergeBounds(Binary op, RewriteSite site) {
    if (op.kind() != Binary.Kind.AND
        || !(op.lhs().producer() instanceof Compare(var kind, var x, var first))
        || !(op.rhs().producer() instanceof Compare(var otherKind, var y, var second))
        || kind != Compare.Kind.LESS
        || otherKind != kind
        || x != y
        || x.type().isQuantized()
        || !x.dtype().isInteger()
        || !site.absorbs(op.lhs())
        || !site.absorbs(op.rhs())) return null;
    Builder b = site.builder();
    return b.compare(kind, x, b.min(first, second));
  }

  private static boolean isAlways(Value condition, boolean truth) {
    return condition.isConstant()
        && condition.dtype() == DType.BOOL
        && condition.tensor().allMatch(x -> (x != 0) == truth);
  }
}
