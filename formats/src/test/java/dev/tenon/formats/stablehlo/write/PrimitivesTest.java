package dev.tenon.formats.stablehlo.write;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.rewrite.RuleCase;
import java.io.IOException;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Evaluates each rule that lowers an op to StableHLO, before and after. */
final class PrimitivesTest {
  private static final List<Rule> RULES = Primitives.RULES;

  static List<RuleCase> cases() throws IOException {
    return RuleCase.read(PrimitivesTest.class, "primitives.rules");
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
