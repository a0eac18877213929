package dev.tenon.compiler.optimize.recognize;

import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.table.AnnotatedMethod;
import java.lang.invoke.MethodHandles;
import java.util.List;

/** Rules that find activations, norms and attention in the arithmetic that spells them out. */
public final class Recognizing {
  public static final List<AnnotatedMethod<Rule>> RULES =
      AnnotatedMethod.scan(
          MethodHandles.lookup(),
          Rule.class,
          ActivationRules.class,
          RectifierRules.class,
          NormRules.class,
          MatrixRules.class);

  private Recognizing() {}
}
