package dev.tenon.driver.quantize;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tenon.compiler.quantize.Boundary;
import dev.tenon.compiler.quantize.Precision;
import dev.tenon.compiler.quantize.Quantizer;
import dev.tenon.compiler.quantize.Recipe;
import dev.tenon.compiler.quantize.calibrate.Host;
import dev.tenon.compiler.quantize.calibrate.Sample;
import dev.tenon.compiler.quantize.calibrate.Statistics;
import dev.tenon.compiler.quantize.search.CandidateEvaluator;
import dev.tenon.compiler.quantize.search.Fidelity;
import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.driver.LiteRt;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Boxes in pixels and scores between 0 and 1, in one tensor. */
class JoinsTest {
  private static final String JOIN = "%j = nn.concat data=[%boxes, %scores], axis=1 ";

  private static Specimen detector(double size, String tail) {
    return Specimen.of(
        """
        (%x: f32[3,8], %which: bool[]) {
          %a = nn.fully_connected %x, #f32[4,8], #f32[4]
          %unit = nn.sigmoid %a
          %boxes = nn.mul %unit, f32[][SIZE]
          %b = nn.fully_connected %x, #f32[4,8], #f32[4]
          %scores = nn.sigmoid %b
          TAIL
          return %y
        }"""
            .replace("SIZE", Double.toString(size))
            .replace("TAIL", tail));
  }

  private static List<Sample> samples(Specimen specimen) {
    return specimen.calls().stream()
        .map(call -> new Sample(Map.of(Signature.DEFAULT, call)))
        .toList();
  }

  /** The greatest error on LiteRT of the elements that are at most 1 in floats. */
  private static double scoreError(Specimen specimen, Program quantized) {
    List<Double> errors = new ArrayList<>();
    try (LiteRt runtime = new LiteRt(LiteRt.bytes(quantized), LiteRt.Resolver.STOCK)) {
      for (List<Tensor> call : specimen.calls()) {
        Tensor want =
            new Evaluator(new State(List.of()))
                .run(specimen.model().bodies().getFirst(), call)
                .getFirst();
        Tensor got = runtime.call(Signature.DEFAULT, call).getFirst();
        for (long i = 0; i < want.count(); i++) {
          if (Math.abs(want.getDouble(i)) <= 1)
            errors.add(Math.abs(got.getDouble(i) - want.getDouble(i)));
        }
      }
    }
    return Collections.max(errors);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "%y = nn.concat data=[%boxes, %scores], axis=1",
        "%y = nn.pack data=[%boxes, %scores], axis=1",
        JOIN + "%y = nn.reshape %j, i32[1][24]",
        JOIN + "%t = nn.transpose %j, permutation=[1, 0] %y = nn.concat data=[%t, %t], axis=1",
        JOIN + "%y = nn.slice %j, i32[2][0, 2], i32[2][3, 4]",
        JOIN + "%y = nn.gather %j, i32[3][7, 0, 5], axis=1, batchAxes=0",
        JOIN + "%y = nn.update_slice %j, %scores, i32[2][0, 1]",
        JOIN
            + "%y = nn.if %which, then=() { %k = nn.concat data=[%boxes, %unit], axis=1 return %k }, otherwise=() { return %j }"
      })
  void aFloatOutputIsJoinedAfterDequantizing(String tail) {
    Specimen specimen = detector(6400, tail);
    for (Precision precision : List.of(Precision.INT8, Precision.INT16X8)) {
      Quantizer.Result result = specimen.quantize(precision);
      assertThat(scoreError(specimen, result.program())).isLessThan(0.02);
      assertThat(result.fallbacks()).isEmpty();
    }
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        JOIN
            + "%s = nn.gather %j, i32[2][7, 5], axis=1, batchAxes=0 %y = nn.fully_connected %s, #f32[4,2], #f32[4]",
        JOIN + "%y = nn.mul %j, f32[8][1, 1, 1, 1, 0.5, 0.5, 0.5, 0.5]",
        JOIN + "%y = nn.fully_connected %j, f32[1,8][1e-4, 0, 0, 0, 1, -1, 0.5, 0], f32[1][0]"
      })
  void aSmallPartSurvivesInsideTheModel(String tail) {
    Specimen near = detector(100, tail);
    assertThat(scoreError(near, near.quantize(Precision.INT8).program())).isLessThan(0.03);
    assertThat(near.quantize(Precision.INT8).fallbacks()).isEmpty();
    Specimen far = detector(6400, tail);
    for (Precision precision : List.of(Precision.INT8, Precision.INT16X8))
      assertThat(scoreError(far, far.quantize(precision).program())).isLessThan(0.03);
  }

  private static Program withOutputs(Specimen specimen, DType type) {
    Quantizer quantizer =
        new Quantizer(specimen.model(), Specimen.LITERT, new Boundary.Types(type, type));
    Precision precision = type == DType.I16 ? Precision.INT16X8 : Precision.INT8;
    Statistics seen =
        quantizer.calibrate(Set.of(precision), samples(specimen)::forEach, Host.REFERENCE);
    return Boundary.apply(quantizer.with(seen).apply(Recipe.uniform(precision)).program(), type);
  }

  @Test
  void anIntegerOutputIsRefusedOnlyIfItWouldLoseAPart() {
    String tail = JOIN + "%y = nn.transpose %j, permutation=[1, 0]";
    for (DType type : List.of(DType.I8, DType.U8, DType.I16)) {
      assertThatThrownBy(() -> withOutputs(detector(640, tail), type))
          .hasMessageContaining("the output 'result0' cannot be " + type);
      Program kept = withOutputs(detector(type == DType.I16 ? 100 : 6, tail), type);
      assertThat(kept.bodies().getFirst().results().getFirst().dtype()).isEqualTo(type);
    }
  }

  @Test
  void boxesAreScaledToPixelsInSixteenBits() {
    Program quantized = detector(640, JOIN.replace("%j", "%y")).quantize(Precision.INT8).program();
    assertThat(quantized.bodies().getFirst().results().getFirst().operation().operands())
        .map(part -> part.operation().operands().getFirst().dtype())
        .containsExactly(DType.I16, DType.I8);
  }

  @Test
  void partsOfLikeRangeAreJoinedInIntegers() {
    Program quantized = detector(2, JOIN.replace("%j", "%y")).quantize(Precision.INT8).program();
    assertThat(quantized.bodies().getFirst().results().getFirst().producer())
        .isInstanceOf(Dequantize.class);
  }

  private static Fidelity judge(Specimen specimen, Program candidate) {
    return new CandidateEvaluator(specimen.model(), samples(specimen), Host.REFERENCE)
        .measure(candidate);
  }

  @Test
  void anUnlikelyClassIsNoPartOfItsOwn() {
    Specimen classifier =
        Specimen.of(
            """
            (%x: f32[1,8]) {
              %logits = nn.fully_connected %x, #f32[4,8], f32[4][0, 0, 0, -8]
              %y = nn.softmax %logits
              return %y
            }""");
    assertThat(judge(classifier, classifier.quantize(Precision.INT8).program()).error())
        .isLessThan(0.03);
  }
}
