package dev.tenon.cli;

import static dev.tenon.cli.Outcome.tenon;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tenon.api.Converter;
import dev.tenon.api.QuantizeMode;
import dev.tenon.api.TenonException;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.formats.numpy.Npy;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;

/** No output replaces an input or another output, however either is named. */
@DisabledOnOs(OS.WINDOWS)
final class OverwritesTest {
  @TempDir Path folder;
  private Path model;
  private Path samples;
  private Path sample;
  private Path output;

  @BeforeEach
  void writeAModelAndItsSamples() throws IOException {
    model =
        Outcome.model(
            folder.resolve("0-read.ir"),
            """
            ["x"] -> ["y"] (%x: f32[1,2]) {
              %y = nn.fully_connected %x, f32[2,2][1, 2, 3, 4], f32[2][0]
              return %y }""");
    samples = Files.createDirectory(folder.resolve("samples"));
    sample = samples.resolve("a.npy");
    Npy.write(sample, Tensor.floats(Shape.of(3, 2), 1, 2, 3, 4, 5, -6));
    output = folder.resolve("m.tflite");
  }

  private Map<Path, String> files() throws IOException {
    Map<Path, String> contents = new TreeMap<>();
    try (Stream<Path> all = Files.walk(folder)) {
      for (Path each : all.filter(Files::isRegularFile).toList())
        contents.put(each, Files.readString(each, StandardCharsets.ISO_8859_1));
    }
    return contents;
  }

  private void assertRefused(String phrase, Object... command) throws IOException {
    Map<Path, String> before = files();
    tenon(command).refuses("error[file]", phrase);
    assertThat(files()).isEqualTo(before);
  }

  private void assertRefused(Runnable call) throws IOException {
    Map<Path, String> before = files();
    assertThatThrownBy(call::run)
        .isInstanceOf(TenonException.class)
        .hasMessageContaining("error[file]: the output would");
    assertThat(files()).isEqualTo(before);
  }

  private Object[] quantizing(String mode) {
    return new Object[] {"convert", model, "-o", output, "--quantize", mode, "--calibration"};
  }

  private Path copyOfSavedModel() throws IOException {
    Path copy = folder.resolve("saved");
    try (Stream<Path> all = Files.walk(Outcome.SAVED_MODEL)) {
      for (Path each : all.toList())
        Files.copy(each, copy.resolve(Outcome.SAVED_MODEL.relativize(each)));
    }
    return copy;
  }

  @Test
  void theModelUnderAnyName() throws IOException {
    Path soft = Files.createSymbolicLink(folder.resolve("soft.ir"), model);
    Path hard = Files.createLink(folder.resolve("hard.ir"), model);
    Path alias = Files.createSymbolicLink(folder.resolve("alias"), folder);
    for (Path same : List.of(model, soft, hard, alias.resolve("0-read.ir")))
      assertRefused(
          "--partitions would replace", "place", model, "--devices=gpu", "--partitions", same);
    assertRefused("0-read.ir", "convert", model, "-o", output, "--dump-ir", alias);
  }

  @Test
  void thePartsOfASavedModel() throws IOException {
    Path saved = copyOfSavedModel();
    Path elsewhere = Files.writeString(folder.resolve("words.pb"), "never read");
    Files.createSymbolicLink(
        Files.createDirectory(saved.resolve("assets")).resolve("words"), elsewhere);
    for (Path part :
        List.of(
            saved.resolve("saved_model.pb"),
            saved.resolve("saved_model.pbtxt"),
            saved.resolve("fingerprint.pb"),
            saved.resolve("variables/new.pb"),
            elsewhere)) assertRefused("--output would", "cluster", saved, "-o", part);
    assertRefused(
        "is part of the TensorFlow SavedModel",
        "tflite_convert",
        "--saved_model_dir=" + saved,
        "--output_file=" + saved.resolve("variables/variables.index"));
    for (int again = 0; again < 2; again++)
      tenon("cluster", saved, "-o", saved.resolve("marked.pb")).succeeds();
  }

  @Test
  void aFileThatIsOrWouldBeASample() throws IOException {
    Path hard = Files.createLink(folder.resolve("hard.npz"), sample);
    for (Path file : List.of(sample, samples.resolve("new.npz"), hard))
      assertRefused(
          "--save-statistics would", quantizing("int8"), samples, "--save-statistics", file);
    tenon(quantizing("int8"), samples, "--save-recipe", samples.resolve("r.json")).succeeds();
  }

  @Test
  void aRecipeMayBeSavedOverItself() {
    Path recipe = folder.resolve("r.json");
    tenon("convert", model, "-o", output, "--quantize=fp16", "--save-recipe", recipe).succeeds();
    tenon("convert", model, "-o", output, "--recipe", recipe, "--save-recipe", recipe).succeeds();
  }

  @Test
  void twoOutputs() throws IOException {
    Path alias = Files.createSymbolicLink(folder.resolve("alias"), folder);
    assertRefused(
        "is also given as --output",
        "place",
        model,
        "--devices=gpu",
        "-o",
        output,
        "--partitions",
        alias.resolve("m.tflite"));
    Path dumps = folder.resolve("dumps");
    tenon(
            "convert",
            model,
            "-o",
            output,
            "--dump-ir",
            dumps,
            "--quantize=fp16",
            "--save-recipe",
            dumps.resolve("0-read.ir"))
        .refuses("another output");
  }

  @Test
  void aSearchReplacesItsOwnRecipeButNotAnEditedOne() throws IOException {
    Path recipe = folder.resolve("m.recipe.json");
    for (String limit : List.of("0.5", "1e-6"))
      assertThat(
              tenon(quantizing("auto"), samples, "--max-error", limit, "--json")
                  .succeeds()
                  .json("quantization", "recipe"))
          .isEqualTo(recipe.toString());
    String edited =
        Files.readString(recipe).replaceFirst("(\"default\" *: *)\"[^\"]*\"", "$1\"int16x8\"");
    Files.writeString(recipe, edited);
    assertThat(tenon(quantizing("auto"), samples, "--max-error=0.5").succeeds().err())
        .contains("m.2.recipe.json");
    assertThat(recipe).hasContent(edited);
    tenon(
            "convert",
            model,
            "-o",
            output,
            "--calibration",
            samples,
            "--recipe",
            folder.resolve("m.2.recipe.json"))
        .succeeds();
  }

  @Test
  void theJavaApi() throws IOException {
    Converter.from(model).convert(output);
    assertRefused(() -> Converter.from(output).quantize(QuantizeMode.FP16).convert(output));
    for (Path data : List.of(sample, samples)) {
      for (Path input : List.of(model, sample))
        assertRefused(() -> Converter.from(model).calibration(data).calibrate(input));
    }
    Path part = folder.resolve("part.npz");
    Converter.from(model).calibration(samples).calibrate(part);
    assertRefused(() -> Converter.mergeStatistics(List.of(part, part), part));
    // One call's input may be the next call's output.
    Converter.from(model).convert(output);
  }

  @Test
  void aFileWhereAFolderIsWanted() throws IOException {
    assertRefused("is a file, not a folder", "cluster", Outcome.SAVED_MODEL, "--stablehlo", sample);
  }
}
