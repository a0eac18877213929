package dev.tenon.formats.tflite.write;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Copier;
import dev.tenon.core.build.Regions;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ControlFlow.Case;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import java.util.List;

/** Control flow that the runtime lacks. */
final class FlowExpansions {
  static final List<Rule> RULES =
      List.of(
          Rule.of("chainBranches", Case.class, FlowExpansions::chainBranches)
              .summary("A choice among branches becomes a chain of two-way branches."));

  private FlowExpansions() {}

  private static List<Value> chainBranches(Case op, RewriteSite site) {
    return from(0, op, site.builder());
  }

  private static List<Value> from(int first, Case op, Builder b) {
    Regions.Body branch =
        (inner, _) -> new Copier().inline(op.branches().get(first), inner, List.of());
    if (first == op.branches().size() - 1) return branch.build(b, List.of());
    Value chosen = b.equal(op.index(), first);
    return Regions.ifElse(b, chosen, branch, (inner, _) -> from(first + 1, op, inner));
  }
}
