package dev.tenon.driver.quantize;

import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.tenon.compiler.quantize.Precision;
import dev.tenon.compiler.quantize.Quantizer;
import dev.tenon.compiler.quantize.Recipe;
import dev.tenon.core.ir.Program;
import dev.tenon.core.nn.Integers.Quantized;
import dev.tenon.core.nn.Weighted;
import dev.tenon.core.tensor.Quantization;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Models that carry their own scales become integer with no data, and keep those scales. */
final class TrainedTest {
  /** With rounding at the same places, only a rare tie differs. */
  private static Program assertRecovered(Specimen specimen) {
    Quantizer.Result result = specimen.quantizer().apply(Recipe.uniform(Precision.INT8));
    assertThat(result.fallbacks()).isEmpty();
    assertThat(Specimen.tensors(result.program()))
        .filteredOn(type -> type.dtype().isFloat())
        .hasSize(2);
    assertThat(specimen.errorOnLiteRt(result.program())).isLessThan(0.004);
    return result.program();
  }

  private static Quantization filterScales(Program program) {
    return program.bodies().getFirst().operations().stream()
        .flatMap(
            each ->
                each.op() instanceof Quantized q && q.op() instanceof Weighted layer
                    ? Stream.of(layer.filter())
                    : Stream.empty())
        .map(filter -> requireNonNull(filter.type().quantization()))
        .findFirst()
        .orElseThrow();
  }

  private static Specimen scaledAfterTraining(String factors) {
    return Specimen.of(
        """
        (%x: f32[4,3]) {
          %q = nn.fake_quant %x, f32[][-3], f32[][2.1], bits=8, narrow=false
          %w = nn.fake_quant f32[2,3][1.27, 0.5, -0.33, 0.07, -1.27, 0.9], f32[][-1.27], f32[][1.27], bits=8, narrow=true
          %f = nn.fully_connected %q, %w, f32[2][0.1, -0.2]  %m = nn.mul %f, f32[2][FACTORS]
          %y = nn.fake_quant %m, f32[][-12], f32[][13.5], bits=8, narrow=false  return %y }"""
            .replace("FACTORS", factors));
  }

  @Test
  void aMultiplyFoldsIntoTheScalesOfTrainedWeights() {
    assertThat(filterScales(assertRecovered(scaledAfterTraining("2, -4"))).scales())
        .map(Double::floatValue)
        .usingElementComparator((a, b) -> Math.abs(a - b) < 1e-6 ? 0 : 1)
        .containsExactly(0.02f, 0.04f);
    assertRecovered(scaledAfterTraining("3, 3"));
    assertRecovered(scaledAfterTraining("0, 2"));
  }

  @Test
  void fewerBitsKeepTheirGrid() {
    assertRecovered(
        Specimen.of(
            """
            (%x: f32[4,2]) {
              %q = nn.fake_quant %x, f32[][-2], f32[][1.75], bits=4, narrow=false
              %f = nn.fully_connected %q, f32[2,2][1.27, 0.53, -0.31, 1.27], f32[2][0]
              %y = nn.fake_quant %f, f32[][0], f32[][2.537], bits=6, narrow=false  return %y }"""));
  }

  /** The sums of the weights are 100 and -50, so the zero point -3 calls for -300 and 150. */
  private static Specimen spelledOut(String correction) {
    return Specimen.of(
        """
        (%x: f32[4,2]) {
          %a = nn.mul %x, f32[][40]  %b = nn.add %a, f32[][-3]  %c = nn.round %b
          %d = nn.clamp %c, low=-128, high=127  %q = nn.cast %d, to=i8  %wide = nn.cast %q, to=f32
          %sum = nn.matmul %wide, f32[2,2][127, 77, -27, -127], transposeLhs=false, transposeRhs=false
          %centred = nn.sub %sum, f32[2][CORRECTION]  %real = nn.mul %centred, f32[2][0.00025, 0.0005]
          %e = nn.mul %real, f32[][16]  %f = nn.add %e, f32[][5]  %g = nn.round %f
          %h = nn.clamp %g, low=-128, high=127  %out = nn.cast %h, to=i8  %i = nn.cast %out, to=f32
          %j = nn.sub %i, f32[][5]  %y = nn.mul %j, f32[][0.0625]  return %y }"""
            .replace("CORRECTION", correction));
  }

  @Test
  void arithmeticThatSpellsQuantizationOutIsRecovered() {
    Program program = assertRecovered(spelledOut("-300, 150"));
    assertThat(program.bodies().getFirst().size()).isEqualTo(3);
    assertThat(filterScales(program).scales().getLast()).isCloseTo(0.02, within(1e-7));
  }

  @Test
  void aWrongCorrectionIsNotTakenOnTrust() {
    assertRecovered(spelledOut("3000, 0"));
  }

  @Test
  void aQuantizedFileKeepsItsNumbers() {
    Specimen specimen = Networks.CONVOLUTIONAL.specimen();
    Specimen file =
        new Specimen(
            Specimen.readBack(specimen.quantize(Precision.INT8).program()), specimen.calls());
    Program again = file.quantizer().apply(Recipe.uniform(Precision.INT8)).program();
    assertThat(file.error(again)).isZero();
  }
}
