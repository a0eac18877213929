package dev.tenon.compiler.optimize.simplify;

import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.table.AnnotatedMethod;
import java.lang.invoke.MethodHandles;
import java.util.List;

/** Rules that drop idle ops and leave one spelling of the rest, which all other rules count on. */
public final class Simplifying {
  public static final List<AnnotatedMethod<Rule>> RULES =
      AnnotatedMethod.scan(
          MethodHandles.lookup(),
          Rule.class,
          ArithmeticRules.class,
          LogicRules.class,
          MovementRules.class,
          SliceRules.class,
          ReductionRules.class,
          QuantizedRules.class);

  private Simplifying() {}
}
