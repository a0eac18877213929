package dev.tenon.driver.quantize;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.compiler.quantize.Boundary;
import dev.tenon.compiler.quantize.Precision;
import dev.tenon.compiler.quantize.Quantizer;
import dev.tenon.compiler.quantize.Recipe;
import dev.tenon.core.ir.Program;
import dev.tenon.core.nn.Integers.Quantized;
import dev.tenon.core.nn.Weighted;
import dev.tenon.core.tensor.DType;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What trained transformers have and 8 bits cannot hold, on the real LiteRT and on the engine. */
final class TransformersTest {
  /** A block whose stream has one channel, and one token, this many times louder than the rest. */
  private static Specimen block(double channel, double token) {
    return Specimen.of(
        """
        (%%x: f32[1,8,32]) {
          %%e = nn.fully_connected %%x, #f32[32,32], #f32[32]  %%c = nn.add %%e, f32[32][%s%s]
          %%s = nn.mul %%c, f32[8,1][1, 1, 1, 1, 1, 1, 1, %s]
          %%n = nn.layer_norm %%s, f32[32][1], f32[32][0], epsilon=0.00001
          %%g = nn.mul %%n, f32[32][%s%s]
          %%y = nn.fully_connected %%g, #f32[32,32], #f32[32]  return %%y }"""
            .formatted(channel, ", 0".repeat(31), token, 1 / channel, ", 1".repeat(31)));
  }

  private static boolean hasWideTensors(Program program) {
    return Specimen.tensors(program).stream().anyMatch(type -> type.dtype() == DType.I16);
  }

  private static void assertAccurate(Specimen specimen, double most) {
    Quantizer.Result result = specimen.quantize(Precision.INT8);
    assertThat(result.fallbacks()).isEmpty();
    assertThat(specimen.errorOnLiteRt(result.program())).isLessThan(most);
    assertThat(specimen.errorOnEngine(Specimen.readBack(result.program()))).isLessThan(most);
    result
        .program()
        .bodies()
        .getFirst()
        .walk(
            operation -> {
              if (operation.op() instanceof Quantized q && q.op() instanceof Weighted)
                assertThat(q.storage()).isEqualTo(DType.I8);
            });
  }

  @Test
  void anOutlyingChannelLeavesTheOthersTheirLevels() {
    assertAccurate(block(60, 1), 0.04);
  }

  @ParameterizedTest
  @ValueSource(doubles = {30, 100})
  void aLoudTokenLeavesTheOthersTheirNorm(double token) {
    assertAccurate(block(1, token), 0.04);
  }

  @Test
  void aTameStreamStaysInEightBits() {
    Specimen tame =
        Specimen.of(
            """
            (%x: f32[1,8,64]) { %n = nn.layer_norm %x, f32[64][1], f32[64][0], epsilon=0.001
              %y = nn.fully_connected %n, #f32[32,64], #f32[32]  return %y }""");
    assertThat(hasWideTensors(tame.quantize(Precision.INT8).program())).isFalse();
  }

  @Test
  void thinAttentionKeepsItsProbabilities() {
    assertAccurate(
        Specimen.of(
            """
            (%s: f32[1,2,600], %v: f32[1,600,4]) {
              %t = nn.mul %s, f32[][0.5]  %p = nn.softmax %t
              %nan = nn.not_equal %p, %p  %q = nn.select %nan, f32[][0], %p
              %y = nn.matmul %q, %v, transposeLhs=false, transposeRhs=false  return %y }"""),
        0.04);
  }

  @Test
  void integerPortsKeepTheirWidth() {
    Specimen specimen =
        Specimen.of(
            """
            (%%x: f32[1,8,32]) { %%s = nn.mul %%x, f32[32][60%s]  %%t = nn.add %%s, %%x
              %%y = nn.layer_norm %%t, f32[32][1.5], #f32[32], epsilon=0.001  return %%y }"""
                .formatted(", 1".repeat(31)));
    Boundary.Types bytes = new Boundary.Types(DType.I8, DType.I8);
    Quantizer quantizer = new Quantizer(specimen.model(), Specimen.LITERT, bytes);
    Program program =
        Boundary.apply(
            specimen.quantize(Recipe.uniform(Precision.INT8), quantizer).program(), bytes);
    assertThat(hasWideTensors(program)).isTrue();
    assertThat(Specimen.tensors(program)).noneMatch(type -> type.dtype().isFloat());
  }
}
