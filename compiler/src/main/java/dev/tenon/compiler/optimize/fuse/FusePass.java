package dev.tenon.compiler.optimize.fuse;

import dev.tenon.core.collect.Lists;
import dev.tenon.core.rewrite.Rule;
import java.util.List;

/** Rules that merge a layer with the ops beside it. */
public final class FusePass {
  public static final List<Rule> RULES =
      Lists.concat(WeightRules.RULES, LookupRules.RULES, PaddingRules.RULES, DilationRules.RULES);

  private FusePass() {}
}
