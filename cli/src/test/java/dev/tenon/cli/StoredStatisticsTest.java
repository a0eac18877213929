package dev.tenon.cli;

import static dev.tenon.cli.Outcome.tenon;
import static dev.tenon.cli.StoredFormatsTest.SAMPLES;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.api.Converter;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Samples;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.numpy.Npz;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Statistics and recipes outlive the optimizer that they were made with. Leaving rules out stands
 * for a later release. Tenon 0.1.0 wrote the stored ones from 200 standard normal samples, with the
 * norm folded into the first layer and the last four ops fused into one.
 */
final class StoredStatisticsTest {
  private static final Path MODEL = SAMPLES.resolve("embedder-1.ir");
  private static final Path FIRST_VERSION = SAMPLES.resolve("embedder-statistics-1.npz");
  private static final Path SECOND_VERSION = SAMPLES.resolve("embedder-statistics-2.npz");

  @TempDir Path folder;

  @BeforeEach
  void writeSamples() {
    Npz.write(
        folder.resolve("data.npz"),
        Map.of("x", new Samples(5, 1).next(TensorType.of(DType.F32, 100, 6))));
  }

  private Outcome convert(Path model, Object... flags) {
    return tenon(
        "convert",
        model,
        "-o",
        folder.resolve("q.tflite"),
        "--calibration",
        folder.resolve("data.npz"),
        Stream.of(flags)
            .flatMap(flag -> flag instanceof Object[] many ? Stream.of(many) : Stream.of(flag))
            .toArray());
  }

  private static Object[] without(String rules) {
    return Stream.of(rules.split(" ")).map(rule -> "--disable-rule=" + rule).toArray();
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "findElu",
        "findNorm",
        "foldIntoWeights",
        "foldIntoWeights mergeScaleAndShift findNorm"
      })
  void statisticsServeAnotherOptimizer(String rules) {
    for (Path statistics : List.of(FIRST_VERSION, SECOND_VERSION)) {
      for (String mode : List.of("int8", "int16x8"))
        convert(
                MODEL,
                "--quantize",
                mode,
                "--strict",
                "--max-error=0.04",
                "--statistics",
                statistics,
                without(rules))
            .succeeds();
    }
  }

  @Test
  void versionsAreMergedByTheConversion() {
    convert(
            MODEL,
            "--quantize=int8",
            "--strict",
            "--max-error=0.04",
            "--statistics",
            FIRST_VERSION,
            "--statistics",
            SECOND_VERSION)
        .succeeds();
    Path merged = folder.resolve("merged.npz");
    Converter.mergeStatistics(List.of(FIRST_VERSION, FIRST_VERSION), merged);
    convert(MODEL, "--quantize=int8", "--strict", "--max-error=0.04", "--statistics", merged)
        .succeeds();
  }

  /** The first edit gives other weights, the second another formula, and the third other nodes. */
  @ParameterizedTest
  @ValueSource(
      strings = {"-0\\.(\\d)(\\d)=>0.$2$1", "nn.mul %a=>nn.div %a", "(first|second)/=>$1_1/"})
  void statisticsOfAnotherModelAreRefused(String edit) throws IOException {
    String[] sides = edit.split("=>", -1);
    Path other =
        Files.writeString(
            folder.resolve("other.ir"), Files.readString(MODEL).replaceAll(sides[0], sides[1]));
    assertThat(convert(other, "--quantize=int8", "--statistics", FIRST_VERSION).err())
        .contains("of another model");
    // Version 2 knows a model by what it computes, whatever its nodes are called.
    assertThat(
            convert(other, "--quantize=int8", "--statistics", SECOND_VERSION)
                .err()
                .contains("of another model"))
        .isEqualTo(!edit.contains("first"));
  }

  @ParameterizedTest
  @ValueSource(strings = {"findElu", "foldIntoWeights findNorm"})
  void aRecipeServesAnotherOptimizer(String rules) {
    Path applied = folder.resolve("applied.json");
    convert(
            MODEL,
            "--recipe",
            SAMPLES.resolve("embedder-recipe-1.json"),
            "--save-recipe",
            applied,
            without(rules))
        .succeeds();
    assertThat(applied)
        .content()
        .contains(
            "\"first/MatMul\" : \"int16x8\"",
            "\"second/MatMul\" : \"int8\"",
            "\"unit/truediv\" : \"float\"");
  }

  @Test
  void aRecipeMayNameALayerThatIsGoneButNotOneThatNeverWas() throws IOException {
    String text = "{\"tenon_recipe\": 1, \"default\": \"int8\", \"layers\": {\"%s\": \"float\"}}";
    Path recipe = Files.writeString(folder.resolve("r.json"), text.formatted("norm/add#2"));
    assertThat(convert(MODEL, "--recipe", recipe).succeeds().err())
        .contains("no layer for the recipe's norm/add#2");
    Files.writeString(recipe, text.formatted("third/MatMul"));
    assertThat(convert(MODEL, "--recipe", recipe).err()).contains("error[", "third/MatMul");
  }
}
