package dev.tenon.core.alternative;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.core.build.Copier;
import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.eval.State;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.fixed.Multiplier;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Program;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.rewrite.Legalizer;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Samples;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.Tolerance;
import dev.tenon.core.text.IrParser;
import dev.tenon.core.verify.Verifier;
import java.io.IOException;
import java.io.InputStream;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Evaluates each alternative before and after, on the cases in alternatives.txt. */
final class AlternativesTest {
  private static final Map<String, Rule> RULES =
      Stream.concat(Alternatives.RULES.stream(), Alternatives.IN_FLOATS.stream())
          .collect(Collectors.toMap(Rule::name, rule -> rule));

  static List<String> cases() throws IOException {
    try (InputStream in =
        requireNonNull(AlternativesTest.class.getResourceAsStream("alternatives.txt"))) {
      return new String(in.readAllBytes(), UTF_8)
          .lines()
          .filter(line -> !line.isBlank() && !line.startsWith("#"))
          .toList();
    }
  }

  private static Block parse(List<String> cells) {
    List<String> types = List.of(cells.getFirst().split(" "));
    StringBuilder text =
        new StringBuilder(
            IntStream.range(0, types.size())
                .mapToObj(i -> "%" + (char) ('a' + i) + ": " + types.get(i))
                .collect(Collectors.joining(", ", "(", ") {\n")));
    for (int i = 1; i < cells.size(); i++) {
      String results =
          cells.get(i).matches("(split|unpack) .*") ? "%" + (i - 1) + ", %last" : "%" + (i - 1);
      text.append(
          results
              + " = nn."
              + cells.get(i)
              + "\n"
              + (i == cells.size() - 1 ? "return " + results + " }" : ""));
    }
    Random random = new Random(1);
    return IrParser.parseBlock(
        Pattern.compile("\\[([\\d,]+)\\]~")
            .matcher(text)
            .replaceAll(
                shape ->
                    "[$1]"
                        + random
                            .ints(
                                Stream.of(shape.group(1).split(","))
                                    .mapToInt(Integer::parseInt)
                                    .reduce(1, Math::multiplyExact),
                                -9,
                                9)
                            .boxed()
                            .toList())
            .replace("Q(", " quantizedGRID(")
            .replaceAll(
                "GRID\\((.*?),(.*?)\\)", "{scales=[$1], zeroPoints=[$2], axis=-1, blockSize=0}")
            .replace(
                "WINDOW",
                "window={strides=[1, 1], dilations=[1, 1], before=[0, 0], after=[0, 0], same=false}"));
  }

  @ParameterizedTest
  @MethodSource("cases")
  void keepsTheResultOrDeclines(String line) {
    List<String> cells = List.of(line.split(" \\| "));
    Block before = parse(cells.subList(1, cells.size()));
    // The target rejects the last op, and takes all that it becomes.
    int[] asked = {0};
    Legalizer fitter =
        new Legalizer(
            List.of(requireNonNull(RULES.get(cells.getFirst().replace("!", "")))),
            _ -> ++asked[0] != before.size());
    Block after = fitter.apply(before);
    Verifier.verify(Program.of(after));
    assertThat(after.sameAs(new Copier().copy(before, before.parameterTypes())))
        .as("unchanged")
        .isEqualTo(line.startsWith("!"));
    assertAgree(before, after);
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
    assertThat(cases().stream().map(line -> line.split(" ", 2)[0])).containsAll(RULES.keySet());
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
    Block view = FloatView.of(layer);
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
    Block view = FloatView.of(chain);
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
