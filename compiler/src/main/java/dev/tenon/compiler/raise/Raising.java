package dev.tenon.compiler.raise;

import dev.tenon.core.collect.Lists;
import dev.tenon.core.hlo.HloDialect;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Program;
import dev.tenon.core.rewrite.Rewriter;
import dev.tenon.core.rewrite.Rule;
import java.util.ArrayList;
import java.util.List;

/**
 * Turns StableHLO into nn wherever nn has the same thing, op by op. The optimizer then finds
 * softmax, norms, attention and activations, and cancels transposes, as it does for any model.
 */
public final class Raising {
  public static final List<Rule> RULES =
      Lists.concat(
          ExpansionRaising.RULES,
          ElementwiseRaising.RULES,
          LayoutRaising.RULES,
          IndexingRaising.RULES,
          LayerRaising.RULES,
          PoolRaising.RULES,
          ReductionRaising.RULES,
          SortRaising.RULES,
          QuantizedRaising.RULES);

  private Raising() {}

  /** A program with no StableHLO in it is given back as it is. */
  public static Program apply(Program program) {
    return isNeeded(program) ? new Rewriter(RULES).apply(program) : program;
  }

  public static boolean isNeeded(Program program) {
    List<Op> found = new ArrayList<>();
    program
        .bodies()
        .forEach(
            body ->
                body.walk(
                    operation -> {
                      if (found.isEmpty() && HloDialect.has(operation.op()))
                        found.add(operation.op());
                    }));
    return !found.isEmpty();
  }
}
