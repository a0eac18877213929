package dev.tenon.core.rewrite;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tenon.core.diagnostic.Location;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.text.IrParser;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;

final class RewriterTest {
  static final class Rules {
    static final List<Rule> RULES =
        List.of(
            Rule.of("changesType", Unary.class, Rules::changesType),
            Rule.of("cosToSin", Unary.class, Rules::cosToSin),
            Rule.of("doubles", Unary.class, Rules::doubles),
            Rule.of("dropsNegations", Unary.class, Rules::dropsNegations),
            Rule.of("sinToCos", Unary.class, Rules::sinToCos));

    private static @Nullable Value sinToCos(Unary op, RewriteSite site) {
      return op.kind() == Unary.Kind.SIN ? site.builder().unary(Unary.Kind.COS, op.input()) : null;
    }

    private static @Nullable Value cosToSin(Unary op, RewriteSite site) {
      return op.kind() == Unary.Kind.COS ? site.builder().unary(Unary.Kind.SIN, op.input()) : null;
    }

    private static @Nullable Value doubles(Unary op, RewriteSite site) {
      return site.builder().unary(op.kind(), site.builder().unary(op.kind(), op.input()));
    }

    private static @Nullable Value dropsNegations(Unary op, RewriteSite site) {
      if (op.kind() != Unary.Kind.NEG
          || !(op.input().producer() instanceof Unary(var kind, var x))
          || kind != op.kind()) return null;
      return site.absorbs(op.input()) ? x : site.skip("shared");
    }

    private static Value changesType(Unary op, RewriteSite site) {
      return site.builder().cast(op.input(), DType.I32);
    }
  }

  private static Rewriter rewriter(String... names) {
    return new Rewriter(
        Rules.RULES.stream().filter(rule -> List.of(names).contains(rule.name())).toList());
  }

  private static final Block SINE =
      IrParser.parseBlock(
          "(%x: f32[2]) { %a = nn.neg %x  %b = nn.neg %a  %y = nn.sin %b  return %y }");

  @Test
  void namesOnlyTheRulesThatUndoEachOther() {
    assertThatThrownBy(
            () -> rewriter("sinToCos", "cosToSin", "dropsNegations").apply(SINE, Trace.NONE))
        .hasMessageContaining("the rules [cosToSin, sinToCos] never settle");
  }

  @Test
  void stopsARuleThatGrowsTheBlockWithoutEnd() {
    assertThatThrownBy(() -> rewriter("doubles").apply(SINE, Trace.NONE))
        .hasMessageContaining("[doubles] never settle");
  }

  @Test
  void refusesARuleThatChangesAType() {
    assertThatThrownBy(() -> rewriter("changesType").apply(SINE, Trace.NONE))
        .hasMessageContaining("changesType turned");
  }

  @Test
  void foldsMergesAndDropsWithNoRules() {
    new RuleTester(
            rewriter(),
            """
            (%x: f32[2]) {
              %c = nn.add f32[][1], f32[][2]  %dead = nn.exp %x
              %a = nn.mul %x, %c  %b = nn.mul %x, f32[][3]  %y = nn.add %a, %b
              return %y }""")
        .gives("(%x: f32[2]) { %a = nn.mul %x, f32[][3]  %y = nn.add %a, %a  return %y }");
  }

  @Test
  void foldsNothingIntoAMuchLargerConstant() {
    new RuleTester(
            rewriter(), "() { %y = nn.broadcast_to f32[2][1, 2], i32[2][8192, 2]  return %y }")
        .leaves("broadcast_to");
    new RuleTester(rewriter(), "() { %y = nn.broadcast_to f32[2][1, 2], i32[2][8, 2]  return %y }")
        .leaves();
  }

  @Test
  void dropsADeadBranchAndRewritesInsideALiveOne() {
    new RuleTester(
            rewriter("dropsNegations"),
            """
            (%x: f32[2], %c: bool[]) {
              %k = nn.less i32[][1], i32[][2]
              %a = nn.if %k, then=() { %t = nn.tanh %x  return %t }, otherwise=() { %e = nn.exp %x  return %e }
              %y = nn.if %c, then=() { %n = nn.neg %a  %m = nn.neg %n  return %m }, otherwise=() { return %x }
              return %y }""")
        .leaves("tanh", "if");
  }

  @Test
  void waitsForAUseThatDiesAndReportsOnlyTheMissesThatRemain() {
    String text = "(%x: f32[2]) { %a = nn.neg %x  %other = nn.exp %a  %y = nn.neg %a  return %y";
    List<Rewriter.Event> events = new ArrayList<>();
    rewriter("dropsNegations").apply(IrParser.parseBlock(text + " }"), events::add);
    assertThat(events)
        .containsExactly(new Rewriter.Event("dropsNegations", Location.unknown(), null));

    events.clear();
    rewriter("dropsNegations").apply(IrParser.parseBlock(text + ", %other }"), events::add);
    assertThat(events)
        .containsExactly(new Rewriter.Event("dropsNegations", Location.unknown(), "shared"));
  }

  @Test
  void aLimitedTraceStopsAfterSoManyRewrites() {
    Block three =
        IrParser.parseBlock(
            "(%x: f32[2]) { %a = nn.sin %x  %b = nn.sin %a  %y = nn.sin %b  return %y }");
    assertThat(rewriter("sinToCos").apply(three, Trace.limitedTo(2)).operations())
        .extracting(each -> each.op().mnemonic())
        .containsExactly("nn.cos", "nn.cos", "nn.sin");
  }
}
