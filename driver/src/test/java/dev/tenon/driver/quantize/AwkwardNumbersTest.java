package dev.tenon.driver.quantize;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.tenon.compiler.quantize.Precision;
import dev.tenon.compiler.quantize.Quantizer;
import dev.tenon.core.ir.Program;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.driver.LiteRt;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Weights and ranges that break a naive quantizer still give a file that is right on LiteRT. */
final class AwkwardNumbersTest {
  private static void assertInteger(Specimen specimen, double mostError) {
    for (Precision precision : List.of(Precision.INT8, Precision.INT16X8)) {
      Quantizer.Result result = specimen.quantize(precision);
      assertThat(result.fallbacks()).as(precision.toString()).isEmpty();
      assertThat(specimen.errorOnLiteRt(result.program()))
          .as(precision.toString())
          .isLessThanOrEqualTo(mostError);
      assertThat(specimen.error(Specimen.readBack(result.program())))
          .as(precision.toString())
          .isLessThanOrEqualTo(mostError);
    }
  }

  private static Specimen dense(String weights, String bias) {
    return Specimen.of(
        "(%%x: f32[1,2]) { %%y = nn.fully_connected %%x, f32[2,2][%s], f32[2][%s]  return %%y }"
            .formatted(weights, bias));
  }

  @Test
  void channelsOfZeros() {
    assertInteger(dense("0, 0, 1, -0.7", "0.5, 0"), 0.02);
    assertInteger(dense("0", "0.5, 2"), 0.02);
    assertInteger(dense("0", "0"), 0);
  }

  @Test
  void tinyAndHugeScales() {
    assertInteger(dense("1e-30, 2e-30, 1, -0.7", "1e-3, 0"), 0.02);
    assertInteger(dense("1e-9, 2e-9, 3e-9, -1e-9", "0").map(x -> 1e-4 * x), 0.02);
    assertInteger(dense("1e9, 2e9, 3e9, -1e9", "0").map(x -> 1e9 * x), 0.02);
  }

  @Test
  void aBiasTooLargeForItsIntegers() {
    assertInteger(dense("1e-6, 2e-6, 1, -0.7", "1000, -3").map(x -> 1e-3 * x), 0.02);
  }

  @Test
  void inputsThatAreAllZero() {
    assertInteger(dense("1, 2, 3, 4", "0.5, -1").map(_ -> 0), 0.02);
  }

  @Test
  void addendsOfVeryDifferentSizes() {
    assertInteger(
        Specimen.of(
            "(%x: f32[8], %z: f32[8]) { %s = nn.mul %z, f32[][1e-6]  %y = nn.add %x, %s  return %y }"),
        0.02);
  }

  @Test
  void wholeNumbersBecomeRealsWithoutFloats() {
    Specimen specimen =
        Specimen.of(
            "(%x: f32[4], %n: i32[4]) { %f = nn.cast %n, to=f32  %y = nn.add %x, %f  return %y }");
    assertInteger(specimen, 0.02);
    Program quantized = specimen.quantize(Precision.INT8).program();
    Tensor far = Tensor.vector(DType.I32, Integer.MAX_VALUE, Integer.MIN_VALUE, 1, 0);
    float[] y =
        LiteRt.run(quantized, List.of(Tensor.zeros(TensorType.of(DType.F32, 4)), far))
            .getFirst()
            .toFloats();
    assertThat(y).containsExactly(new float[] {1, 0, 1, 0}, within(0.03f));
  }

  @Test
  void aFunctionAtTheEdgeOfItsDomain() {
    assertInteger(
        Specimen.of("(%x: f32[16]) { %y = nn.acos %x  return %y }").map(x -> Math.clamp(x, -1, 1)),
        0.05);
  }

  @Test
  void aFunctionThatJumpsGivesOnlyItsOwnValues() {
    Specimen specimen =
        Specimen.of("(%x: f32[16]) { %y = nn.floor %x  return %y }").map(x -> Math.rint(x) + 0.5);
    assertThat(specimen.errorOnLiteRt(specimen.quantize(Precision.INT8).program()))
        .isLessThan(1e-6);
    assertThat(specimen.quantize(Precision.INT16X8).fallbacks()).hasSize(1);
  }

  @Test
  void aNanThatNoSampleSelects() {
    assertInteger(
        Specimen.of(
            """
            (%i: i32[4,1]) {
              %e = nn.gather_nd #f32[8,4], %i  %in = nn.less %i, i32[][8]
              %y = nn.select %in, %e, f32[][NaN]  return %y }"""),
        0.02);
  }

  /** No sample is above the threshold, so a tight range would end at it. */
  @Test
  void aThresholdAtTheEndOfTheRangeCanBePassed() {
    Specimen specimen = Specimen.of("(%x: f32[8]) { %y = nn.greater %x, f32[][9]  return %y }");
    assertThat(
            specimen
                .map(x -> 20 * Math.signum(x))
                .errorOnLiteRt(specimen.quantize(Precision.INT8).program()))
        .isZero();
  }

  @Test
  void aBranchThatNoSampleTakesStaysInFloats() {
    Specimen specimen =
        Specimen.of(
            """
            (%x: f32[8]) {
              %m = nn.reduce_max %x, axes=[0], keepDims=false  %far = nn.greater %m, f32[][9]
              %y = nn.if %far, then=() { %a = nn.exp %x  return %a }, otherwise=() { %b = nn.tanh %x  return %b }
              return %y }""");
    Quantizer.Result result = specimen.quantize(Precision.INT8);
    assertThat(result.fallbacks().values())
        .isNotEmpty()
        .allMatch(why -> why.contains("no finite range"));
    assertThat(specimen.errorOnLiteRt(result.program())).isLessThan(0.03);
  }

  /** One channel is a thousand times the others, and the second layer undoes that. */
  @Test
  void equalizationRescuesQuietChannels() {
    Specimen specimen =
        Specimen.of(
            """
            (%x: f32[1,4,4,2]) {
              %a = nn.conv %x, f32[2,1,1,2][300, 200, 0.2, -0.3], f32[2][0], SAME  %r = nn.clamp %a, low=0, high=Infinity
              %y = nn.depthwise_conv %r, f32[1,1,2,2][0.001, 1, 0.002, 1], f32[2][0], SAME  return %y }""");
    assertInteger(specimen, 0.05);
  }
}
