package dev.tenon.compiler;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.core.rewrite.Rewriter;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.rewrite.RuleTester;
import dev.tenon.core.text.IrParser;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Runs the cases in the .rules file of each pass. A case is a heading and a block of IR:
 *
 * <ul>
 *   <li>{@code RULE leaves OP...}: the rule fires, and these ops remain;
 *   <li>{@code RULE stays}, or {@code RULE stays: REASON}: it must not fire.
 * </ul>
 *
 * <p>{@code RULE+OTHER} adds rules that tidy up. Every block is evaluated before and after.
 */
final class RuleCasesTest {
  private static final Pattern HEADING = Pattern.compile("(?m)^([\\w+]+) (leaves|stays):? ?(.*)$");
  private static final List<Rule> RULES = Passes.named("optimize").rules(Rule.class);

  private record Case(List<String> rules, boolean fires, String expected, String text) {
    @Override
    public String toString() {
      return rules + (fires ? " leaves " : " stays ") + expected;
    }
  }

  static List<Case> cases() throws IOException {
    List<Case> cases = new ArrayList<>();
    for (Pass pass : Passes.GROUPS) {
      try (InputStream in =
          requireNonNull(RuleCasesTest.class.getResourceAsStream(pass.name() + ".rules"))) {
        String text = new String(in.readAllBytes(), UTF_8).replaceAll("(?m)^#.*", "");
        String[] blocks = HEADING.split(text, -1);
        Matcher heading = HEADING.matcher(text);
        for (int i = 1; heading.find(); i++) {
          cases.add(
              new Case(
                  List.of(heading.group(1).split("\\+")),
                  heading.group(2).equals("leaves"),
                  heading.group(3),
                  blocks[i]));
        }
      }
    }
    return cases;
  }

  @ParameterizedTest
  @MethodSource("cases")
  void ruleAlone(Case each) {
    List<Rule> chosen = RULES.stream().filter(rule -> each.rules.contains(rule.name())).toList();
    assertThat(chosen).hasSameSizeAs(each.rules);
    RuleTester tester = new RuleTester(new Rewriter(chosen), each.text);
    if (each.fires) {
      tester
          .fires(each.rules.getFirst())
          .leaves(each.expected.isEmpty() ? new String[0] : each.expected.split(" "));
    } else {
      tester.changesNothing();
      if (!each.expected.isEmpty()) tester.skipsBecause(each.expected);
    }
  }

  /** The tester fails if the rules change the result or do not settle. */
  @ParameterizedTest
  @MethodSource("cases")
  void allRulesTogetherDoNoWorse(Case each) {
    long alone =
        each.fires ? each.expected.split(" ", -1).length : IrParser.parseBlock(each.text).size();

    assertThat(new RuleTester(new Rewriter(RULES), each.text).result().size())
        .isLessThanOrEqualTo(alone);
  }

  @Test
  void everyRuleHasACaseWhereItFiresAndOneWhereItMustNot() throws IOException {
    List<String> names = RULES.stream().map(Rule::name).toList();
    assertThat(names).doesNotHaveDuplicates();
    for (boolean fires : List.of(true, false)) {
      assertThat(
              cases().stream()
                  .filter(each -> each.fires == fires)
                  .map(each -> each.rules.getFirst()))
          .containsAll(names);
    }
  }
}
