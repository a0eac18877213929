package dev.tenon.compiler.optimize.layout;

import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.table.AnnotatedMethod;
import java.lang.invoke.MethodHandles;
import java.util.List;

/** Rules that fold transposes into weights, and move reshapes until they meet and cancel. */
public final class Rearranging {
  public static final List<AnnotatedMethod<Rule>> RULES =
      AnnotatedMethod.scan(
          MethodHandles.lookup(), Rule.class, TransposeRules.class, ReshapeRules.class);

  private Rearranging() {}
}
