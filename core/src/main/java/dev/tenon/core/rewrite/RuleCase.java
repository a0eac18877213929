package dev.tenon.core.rewrite;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.tenon.core.ir.Block;
import dev.tenon.core.text.IrParser;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * A case of a .rules file, which is a heading and a block of IR. The block is evaluated before and
 * after the rule. The heading is one of these:
 *
 * <ul>
 *   <li>{@code RULE leaves OP...}: the rule fires, and these ops remain. {@code RULE+OTHER} adds
 *       rules that tidy up.
 *   <li>{@code RULE fires}: the rule replaces the block's last op.
 *   <li>{@code RULE always fires}: the same, for a rule that has no condition.
 *   <li>{@code RULE stays}, or {@code RULE stays: REASON}: the rule must not fire.
 * </ul>
 */
public record RuleCase(List<String> rules, String verdict, String expected, String text) {
  private static final Pattern HEADING =
      Pattern.compile("(?m)^([\\w+]+) (leaves|fires|always fires|stays):? ?(.*)$");

  /** The cases in a resource that lies beside a class. */
  public static List<RuleCase> read(Class<?> beside, String file) throws IOException {
    try (InputStream in = requireNonNull(beside.getResourceAsStream(file), file)) {
      String text = new String(in.readAllBytes(), UTF_8).replaceAll("(?m)^#.*", "");
      String[] blocks = HEADING.split(text, -1);
      List<RuleCase> cases = new ArrayList<>();
      for (Matcher heading = HEADING.matcher(text); heading.find(); ) {
        List<String> rules = List.of(heading.group(1).split("\\+"));
        cases.add(
            new RuleCase(rules, heading.group(2), heading.group(3), blocks[cases.size() + 1]));
      }
      return cases;
    }
  }

  /** The rules that lack a case where they fire, or one where their condition stops them. */
  public static List<String> uncovered(List<Rule> table, List<RuleCase> cases) {
    List<String> names = new ArrayList<>();
    for (Rule rule : table) {
      List<RuleCase> own =
          cases.stream().filter(each -> each.rules.getFirst().equals(rule.name())).toList();
      if (own.stream().noneMatch(RuleCase::fires)
          || own.stream().noneMatch(each -> !each.fires() || each.verdict.equals("always fires")))
        names.add(rule.name());
    }
    return names;
  }

  public boolean fires() {
    return !verdict.equals("stays");
  }

  /** Applies the named rules of the table until none fires. */
  public void checkSettled(List<Rule> table) {
    check(new Rewriter(chosen(table)));
  }

  /** Offers the last op to the rule once, as a target does with an op that it lacks. */
  public void checkOnce(List<Rule> table) {
    Block block = IrParser.parseBlock(text);
    String last = block.operations().getLast().op().mnemonic();
    AtomicInteger left = new AtomicInteger();
    block.walk(each -> left.addAndGet(each.op().mnemonic().equals(last) ? 1 : 0));
    check(
        new Rewriter(
            chosen(table), op -> op.mnemonic().equals(last) && left.decrementAndGet() == 0));
  }

  private List<Rule> chosen(List<Rule> table) {
    List<Rule> chosen = table.stream().filter(rule -> rules.contains(rule.name())).toList();
    if (chosen.size() != rules.size())
      throw new AssertionError("expected one rule for each of " + rules);
    return chosen;
  }

  private void check(Rewriter rewriter) {
    RuleTester tester = new RuleTester(rewriter, text);
    if (fires()) tester.fires(rules.getFirst());
    else tester.changesNothing();
    if (verdict.equals("leaves"))
      tester.leaves(expected.isEmpty() ? new String[0] : expected.split(" "));
    else if (!expected.isEmpty()) tester.skipsBecause(expected);
  }

  @Override
  public String toString() {
    return rules + " " + verdict + " " + expected;
  }
}
