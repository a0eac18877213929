package dev.tenon.compiler.optimize.recognize;

import dev.tenon.core.collect.Lists;
import dev.tenon.core.rewrite.Rule;
import java.util.List;

/** Rules that find activations, norms and attention in the arithmetic that spells them out. */
public final class RecognizePass {
  public static final List<Rule> RULES =
      Lists.concat(
          ActivationRules.RULES,
          RectifierRules.RULES,
          NormRules.RULES,
          AttentionRules.RULES,
          BlockwiseRules.RULES,
          MatrixRules.RULES);

  private RecognizePass() {}
}
