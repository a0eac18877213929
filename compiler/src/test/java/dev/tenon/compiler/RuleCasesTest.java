package dev.tenon.compiler;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.core.rewrite.Rewriter;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.rewrite.RuleCase;
import dev.tenon.core.rewrite.RuleTester;
import dev.tenon.core.text.IrParser;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Runs the {@link RuleCase cases} in the .rules file of each pass of the optimizer. */
final class RuleCasesTest {

  private static final List<Rule> RULES = Passes.named("optimize").rules(Rule.class);

  static List<RuleCase> cases() throws IOException {
    List<RuleCase> cases = new ArrayList<>();
    for (Pass pass : Passes.GROUPS)
      cases.addAll(RuleCase.read(RuleCasesTest.class, pass.name() + ".rules"));
    return cases;
  }

  @ParameterizedTest
  @MethodSource("cases")
  void ruleAlone(RuleCase each) {
    each.checkSettled(RULES);
  }

  /** The tester fails if the rules change the result or do not settle. */
  @ParameterizedTest
  @MethodSource("cases")
  void allRulesTogetherDoNoWorse(RuleCase each) {
    long alone =
        each.fires()
            ? each.expected().split(" ", -1).length
            : IrParser.parseBlock(each.text()).size();
    assertThat(new RuleTester(new Rewriter(RULES), each.text()).result().size())
        .isLessThanOrEqualTo(alone);
  }

  @Test
  void everyRuleHasACaseWhereItFiresAndOneWhereItMustNot() throws IOException {
    List<String> names = RULES.stream().map(Rule::name).toList();
    assertThat(names).doesNotHaveDuplicates();
    assertThat(RuleCase.uncovered(RULES, cases())).isEmpty();
  }
}
