package dev.tenon.compiler.optimize.simplify;

import dev.tenon.core.collect.Lists;
import dev.tenon.core.rewrite.BlockRule;
import dev.tenon.core.rewrite.Rewrite;
import java.util.List;

/** Rules that drop idle ops and leave one spelling of the rest, which all other rules count on. */
public final class SimplifyPass {
  public static final List<Rewrite> RULES =
      Lists.concat(
          List.of(
              BlockRule.exact(
                  "simplifyShapeArithmetic",
                  "Shapes that are known as expressions are computed once, from the inputs' sizes",
                  ShapeArithmetic::simplify)),
          ArithmeticRules.RULES,
          LogicRules.RULES,
          MovementRules.RULES,
          SliceRules.RULES,
          ReductionRules.RULES,
          QuantizedRules.RULES);

  private SimplifyPass() {}
}
