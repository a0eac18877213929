package dev.tenon.core.decompose;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.rewrite.RuleCase;
import java.io.IOException;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Evaluates each shared decomposition before and after. */
final class DecompositionsTest {
  private static final List<Rule> RULES = Decompositions.ALL;

  static List<RuleCase> cases() throws IOException {
    return RuleCase.read(DecompositionsTest.class, "decompose.rules");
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
