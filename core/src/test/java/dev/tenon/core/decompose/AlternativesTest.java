package dev.tenon.core.decompose;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.core.collect.Lists;
import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.eval.State;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.fixed.Multiplier;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Op;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.rewrite.Legalizer;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.rewrite.RuleCase;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Samples;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.Tolerance;
import dev.tenon.core.text.IrParser;
import java.io.IOException;
import java.util.List;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Evaluates each alternative before and after. */
final class AlternativesTest {
  private static final List<Rule> RULES =
      Lists.concat(Alternatives.RULES, Alternatives.IN_FLOATS).stream()
          .filter(rule -> !Decompositions.ALL.contains(rule))
          .toList();

  static List<RuleCase> cases() throws IOException {
    return RuleCase.read(AlternativesTest.class, "alternatives.rules");
  }

  /**
   * The first cell has the types of %a, %b and so on, and the others are ops. Q(scale,zero) is a
   * grid.
   */
  private static Block parse(List<String> cells) {
    List<String> types = List.of(cells.getFirst().split(" "));
    StringBuilder text =
        new StringBuilder(
            IntStream.range(0, types.size())
                .mapToObj(i -> "%" + (char) ('a' + i) + ": " + types.get(i))
                .collect(Collectors.joining(", ", "(", ") {\n")));
    for (int i = 1; i < cells.size(); i++) {
      String results = "%" + (i - 1);
      text.append(
          results
              + " = nn."
              + cells.get(i)
              + "\n"
              + (i == cells.size() - 1 ? "return " + results + " }" : ""));
    }
    return IrParser.parseBlock(
        text.toString()
            .replace("Q(", " quantizedGRID(")
            .replaceAll(
                "GRID\\((.*?),(.*?)\\)", "{scales=[$1], zeroPoints=[$2], axis=-1, blockSize=0}"));
  }

  @ParameterizedTest
  @MethodSource("cases")
  void keepsTheResultOrDeclines(RuleCase each) {
    each.checkOnce(RULES);
  }

  private static void assertAgree(Block before, Block after) {
    Evaluator evaluator = new Evaluator(new State(List.of()));
    for (int seed = 0; seed < 6; seed++) {
      List<Tensor> inputs =
          before.parameterTypes().stream().map(new Samples(seed, 1 + seed % 2)::next).toList();
      List<Tensor> expected = evaluator.run(before, inputs);
      List<Tensor> actual = evaluator.run(after, inputs);
      for (int i = 0; i < expected.size(); i++) {
        Tensor want = expected.get(i);
        Tensor got = actual.get(i);
        assertThat(got.type()).isEqualTo(want.type());
        if (!want.type().isQuantized()) assertThat(Tolerance.F32.mismatch(got, want)).isEmpty();
        else
          assertThat(
                  LongStream.range(0, want.count())
                      .map(at -> Math.abs(got.getLong(at) - want.getLong(at))))
              .allMatch(steps -> steps <= 1);
      }
    }
  }

  @Test
  void everyRuleHasACase() throws IOException {
    assertThat(RuleCase.uncovered(RULES, cases())).isEmpty();
  }

  @Test
  void leavesAnOpWholeUnlessItsExpansionIsAccepted() {
    Block gelu = parse(List.of("f32[4]", "gelu_tanh %a"));
    Predicate<Op> noFunctions = op -> !op.mnemonic().matches("nn.(gelu_tanh|tanh)");
    assertThat(new Legalizer(Alternatives.RULES, noFunctions).apply(gelu).sameAs(gelu)).isTrue();
  }

  @Test
  void aFloatViewFoldsBiasesButKeepsWeightsSmall() {
    Block layer =
        parse(
            List.of(
                "i8[1,2]Q(0.5,0)",
                "quantized op=(nn.fully_connected %a, i8[2,2]Q(1.0,0)[1, 0, 0, 1], i32[2]Q(0.5,0)[10, -4]), low=-Infinity, high=Infinity, storage=i8, quantization=GRID(1.0,0)"));
    Block view = FloatFallback.of(layer);
    assertThat(view.operations())
        .extracting(each -> each.op().mnemonic())
        .containsExactly("nn.dequantize", "nn.dequantize", "nn.fully_connected", "nn.quantize");
    assertThat(view.operations().get(2).operands().getLast().tensor().toDoubles())
        .containsExactly(5, -2);
    assertAgree(layer, view);
  }

  @Test
  void aFloatViewDropsRoundingsButKeepsTheirRanges() {
    String add =
        "quantized op=(nn.add %s, %%a), low=-Infinity, high=Infinity, storage=i8, quantization=GRID(0.1,%d)";
    // A zero point of -128 is all that is left of a ReLU.
    Block chain =
        parse(List.of("i8[50]Q(0.1,0)", add.formatted("%a", -128), add.formatted("%0", 0)));
    Block view = FloatFallback.of(chain);
    assertThat(view.operations()).filteredOn(each -> each.op() instanceof Dequantize).hasSize(1);
    assertAgree(chain, view);
  }

  @Test
  void aMultiplyAccumulateKernelHasAMultiplierAndAClamp() {
    assertThat(Multiplier.of(0.5 * 0.25 / 0.5)).isEqualTo(new Multiplier(1073741824, -1));
    assertThat(Multiplier.of(1 - 0x1p-40)).isEqualTo(new Multiplier(1073741824, 1));
    Affine output = new Affine(DType.I8, 0.5f, -128);
    assertThat(List.of(output.quantize(0), output.quantize(6))).containsExactly(-128, -116);
  }
}
