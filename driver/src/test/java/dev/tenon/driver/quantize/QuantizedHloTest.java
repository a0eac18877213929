package dev.tenon.driver.quantize;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.compiler.quantize.Precision;
import dev.tenon.compiler.quantize.Recipe;
import dev.tenon.compiler.quantize.Target;
import dev.tenon.core.ir.Program;
import dev.tenon.formats.ModelFile;
import dev.tenon.formats.io.Disk;
import dev.tenon.formats.io.ReadOptions;
import dev.tenon.formats.io.WriteOptions;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.EnumSet;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Quantized StableHLO, read back, computes what the quantized model does. */
final class QuantizedHloTest {
  @SuppressWarnings("NullAway.Init") // JUnit sets it.
  @TempDir
  Path folder;

  /** Gives the text. */
  private String assertKept(
      Specimen specimen, Precision precision, WriteOptions.Quantized form, double mostError)
      throws IOException {
    Program program = specimen.quantize(Recipe.uniform(precision), Target.ANY).program();
    Path file = folder.resolve(precision + "-" + form + ".mlir");
    Disk.replace(
        file,
        ModelFile.outputFormat(file)
            .write(program, new WriteOptions(null, null, null, form), null));
    Program read = ModelFile.find(file).read(ReadOptions.WHOLE);
    assertThat(new Specimen(program, specimen.calls().subList(0, 2)).error(read))
        .as("%s as %s", precision, form)
        .isLessThan(mostError);
    return Files.readString(file);
  }

  @ParameterizedTest
  @EnumSource(mode = EnumSource.Mode.EXCLUDE, names = "STATEFUL")
  void everyModeInEachForm(Networks network) throws IOException {
    for (Precision precision : EnumSet.complementOf(EnumSet.of(Precision.FLOAT))) {
      String typed =
          assertKept(network.specimen(), precision, WriteOptions.Quantized.UNIFORM_TYPES, 0.03);
      if (precision != Precision.FP16) assertThat(typed).contains("!quant.uniform<");
      assertThat(
              assertKept(network.specimen(), precision, WriteOptions.Quantized.INTEGER_MATH, 0.03))
          .doesNotContain("!quant");
    }
  }

  /** Inputs far from zero make any padding that is not the zero point show. */
  @ParameterizedTest
  @ValueSource(
      strings = {
        "(%x: f32[1,6,5,2]) { %y = nn.conv %x, #f32[3,3,3,2], #f32[3], STRIDED  return %y }",
        "(%x: f32[?,?,4,2]) { %y = nn.conv %x, #f32[3,2,3,2], #f32[3], STRIDED  return %y }",
        "(%x: f32[1,?,?,2]) { %y = nn.depthwise_conv %x, #f32[1,3,3,4], #f32[4], SAME  return %y }",
        "(%x: f32[1,3,3,3,2]) { %y = nn.conv %x, #f32[2,2,2,2,2], #f32[2], window={strides=[1, 2, 1], dilations=[2, 1, 1], before=[0, 0, 0], after=[0, 0, 0], same=true}  return %y }",
        "(%x: f32[2,4,?], %z: f32[2,?,5]) { %y = nn.matmul %x, %z, transposeLhs=false, transposeRhs=false  return %y }"
      })
  void integerMathCorrectsForZeroPoints(String model) throws IOException {
    String text =
        assertKept(
            Specimen.of(model).map(x -> x + 2),
            Precision.INT8,
            WriteOptions.Quantized.INTEGER_MATH,
            0.004);
    assertThat(
            text.lines().filter(line -> line.matches(".*(convolution|dot_general|dynamic_conv).*")))
        .isNotEmpty()
        .allMatch(line -> line.matches(".*xi8>, tensor<[^>]*xi8>.*-> tensor<[^>]*xi32>.*"));
  }
}
