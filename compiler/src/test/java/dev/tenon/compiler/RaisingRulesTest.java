package dev.tenon.compiler;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.compiler.raise.Raising;
import dev.tenon.core.collect.Lists;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.rewrite.RuleCase;
import java.io.IOException;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Evaluates each rule that raises StableHLO or unrolls a loop, before and after. */
final class RaisingRulesTest {
  private static final List<Rule> RULES = Lists.concat(Raising.RULES, Unrolling.RULES);

  static List<RuleCase> cases() throws IOException {
    return RuleCase.read(RaisingRulesTest.class, "raise.rules");
  }

  @ParameterizedTest
  @MethodSource("cases")
  void keepsTheResultOrDeclines(RuleCase each) {
    each.checkOnce(RULES);
  }

  @Test
  void everyRuleHasACase() throws IOException {
    assertThat(RuleCase.uncovered(RULES, cases())).isEmpty();
  }
}
