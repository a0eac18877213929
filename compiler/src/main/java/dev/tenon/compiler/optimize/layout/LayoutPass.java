package dev.tenon.compiler.optimize.layout;

import dev.tenon.core.collect.Lists;
import dev.tenon.core.rewrite.BlockRule;
import dev.tenon.core.rewrite.Rewrite;
import java.util.List;

/** Rules that fold transposes into weights, and move reshapes until they meet and cancel. */
public final class LayoutPass {
  public static final List<Rewrite> RULES =
      Lists.concat(
          List.of(
              new BlockRule(
                  "assignLayouts",
                  "Every tensor gets the order of axes, such as NCHW or NHWC, with which the whole graph moves the least data",
                  block -> LayoutAssignment.apply(block, false),
                  block -> LayoutAssignment.apply(block, true))),
          TransposeRules.RULES,
          ReshapeRules.RULES);

  private LayoutPass() {}
}
