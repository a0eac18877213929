package dev.tenon.driver.quantize;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.tenon.compiler.quantize.Precision;
import dev.tenon.compiler.quantize.calibrate.Host;
import dev.tenon.compiler.quantize.calibrate.Sample;
import dev.tenon.compiler.quantize.search.Attribution;
import dev.tenon.compiler.quantize.search.CandidateEvaluator;
import dev.tenon.compiler.quantize.search.Fidelity;
import dev.tenon.compiler.quantize.search.Measure;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalDouble;
import org.junit.jupiter.api.Test;

/** The report judges each kind of output in its own terms. */
final class MeasuresTest {
  private static CandidateEvaluator judge(Specimen specimen) {
    String signature = specimen.model().signatures().getFirst().name();
    return new CandidateEvaluator(
        specimen.model(),
        specimen.calls().stream().map(inputs -> new Sample(Map.of(signature, inputs))).toList(),
        Host.REFERENCE);
  }

  private static Fidelity compare(String model, String from, String to) {
    return judge(Specimen.of(model)).measure(Specimen.of(model.replace(from, to)).model());
  }

  @Test
  void classesHaveTheirTopOne() {
    String model =
        "(%x: f32[1,1]) { %y = nn.fully_connected %x, f32[2,1][0, 0], f32[2][1, 2]  return %y }";
    assertThat(compare(model, "[1, 2]", "[3, 2]").measures()).isEqualTo(Map.of(Measure.TOP_1, 0.0));
  }

  @Test
  void embeddingsHaveTheirCosine() {
    String model =
        "(%x: f32[1,2]) { %y = nn.layer_norm %x, f32[2][0], f32[2][3, 4], epsilon=0.1  return %y }";
    assertThat(compare(model, "[3, 4]", "[4, 3]").measures())
        .isEqualTo(Map.of(Measure.COSINE, 24 / 25.0));
  }

  @Test
  void aLanguageModelHasItsDivergence() {
    String model =
        """
        (%x: f32[1]) { %ids = nn.arg_max %x, axis=0, indexType=i32
          %e = nn.gather f32[2,1][0, 0], %ids, axis=0, batchAxes=0
          %y = nn.fully_connected %e, f32[2,1][0, 0], f32[2][1, 1]  return %y }""";
    assertThat(compare(model, "[1, 1]", "[1, 2]").measures().get(Measure.DIVERGENCE))
        .isCloseTo(Math.log((1 + Math.E) / 2) - 0.5, within(1e-9));
  }

  @Test
  void idsAreRightOrWrong() {
    String model =
        """
        (%x: f32[1]) { %i = nn.arg_max %x, axis=0, indexType=i32
          %y = nn.add %i, i32[4][5, 6, 7, 9000]  return %y }""";
    Fidelity measured = compare(model, "[5,", "[4,");
    assertThat(measured.measures()).isEqualTo(Map.of(Measure.EQUAL, 0.75));
    assertThat(measured.error()).isEqualTo(0.25);
  }

  @Test
  void untriedLayersShareTheMeasuredError() {
    Specimen specimen = Networks.CONVOLUTIONAL.specimen();
    List<Attribution.Cost> costs =
        Attribution.of(
            specimen.quantizer(),
            specimen.quantize(Precision.INT8),
            Optional.empty(),
            OptionalDouble.of(0.3));
    assertThat(costs).allMatch(Attribution.Cost::estimated);
    assertThat(costs.stream().mapToDouble(cost -> cost.alone() * cost.alone()).sum())
        .isCloseTo(0.09, within(1e-9));
  }

  @Test
  void sharedWeightsCountOnce() {
    Specimen specimen =
        Specimen.of(
            """
            (%x: f32[1,8]) { %w = nn.reshape #f32[8,2,4], i32[2][8, 8]
              %a = nn.fully_connected %x, %w, #f32[8]  %t = nn.tanh %a
              %y = nn.fully_connected %t, %w, #f32[8]  return %y }""");
    assertThat(specimen.quantizer().weights()).isEqualTo(64 + 8 + 8);
  }
}
