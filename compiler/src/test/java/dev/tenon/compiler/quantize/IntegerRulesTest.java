package dev.tenon.compiler.quantize;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.core.collect.Lists;
import dev.tenon.core.decompose.Decompositions;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.rewrite.RuleCase;
import java.io.IOException;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Evaluates each rule that prepares floats for integer kernels, before and after. */
final class IntegerRulesTest {
  private static final List<Rule> RULES =
      Lists.concat(IntegerRules.RULES, Substitutes.RULES).stream()
          .filter(rule -> !Decompositions.ALL.contains(rule))
          .toList();

  static List<RuleCase> cases() throws IOException {
    return RuleCase.read(IntegerRulesTest.class, "integers.rules");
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
