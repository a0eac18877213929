package dev.tenon.cli;

import static dev.tenon.cli.Outcome.tenon;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.tenon.core.tensor.Tensor;
import dev.tenon.formats.numpy.Npz;
import java.awt.image.BufferedImage;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Random;
import javax.imageio.ImageIO;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * The commands on ONNX files from make_onnx_files.py, whose expected outputs are ONNX Runtime's.
 */
final class OnnxCommandsTest {
  private static final Path FILES =
      Outcome.ROOT.resolve("driver/src/test/resources/dev/tenon/driver/onnx/files");
  private static final Path MODEL = FILES.resolve("nchw/model.onnx");
  private static final Path INPUTS = FILES.resolve("nhwc_inputs.npz");

  @SuppressWarnings("NullAway.Init") // JUnit sets it.
  @TempDir
  Path folder;

  private void givesNhwcOutputs(double tolerance, Object... model) {
    Path out = folder.resolve("out.npz");
    tenon("run", model, "--input", INPUTS, "-o", out).succeeds();
    assertSame(out, FILES.resolve("nhwc_outputs.npz"), tolerance);
  }

  private static void assertSame(Path actual, Path expected, double tolerance) {
    Map<String, Tensor> wanted = Npz.read(expected);
    assertThat(Npz.read(actual))
        .hasSameSizeAs(wanted)
        .allSatisfy(
            (name, tensor) -> {
              Tensor other = Objects.requireNonNull(wanted.get(name));
              assertThat(tensor.type()).isEqualTo(other.type());
              assertThat(tensor.toFloats())
                  .containsExactly(other.toFloats(), within((float) tolerance));
            });
  }

  @Test
  void channelsLastMakesImagesNhwcAndLeavesNoTranspose() throws IOException {
    givesNhwcOutputs(1e-5, MODEL, "--channels-last");
    Path lite = folder.resolve("model.tflite");
    tenon(
            "convert",
            MODEL,
            "--channels-last",
            "--input-shape=image=2,6,8,3",
            "--input",
            INPUTS,
            "-o",
            lite)
        .succeeds();
    givesNhwcOutputs(1e-5, lite);
    assertThat(tenon("inspect", lite).out())
        .contains("image: f32[2,6,8,3]")
        .doesNotContain("TRANSPOSE");
    assertThat(tenon("diff", MODEL, lite, "--channels-last", "--input", INPUTS).succeeds().out())
        .contains("the models agree");
    assertThat(
            tenon("inspect", MODEL, "--channels-last", "--json")
                .json("signatures", "serving_default", "inputs", 0, "shape"))
        .isEqualTo(List.of(-1, -1, 8, 3));
  }

  @ParameterizedTest
  @ValueSource(strings = {"nchw.tflite", "nchw.mlir"})
  void channelsLastAppliesToOtherFormats(String name) {
    Path nchw = folder.resolve(name);
    tenon("convert", MODEL, "--input-shape=image=2,3,6,8", "-o", nchw).succeeds();
    Path lite = folder.resolve("nhwc.tflite");
    tenon("convert", nchw, "--channels-last", "-o", lite).succeeds();
    givesNhwcOutputs(1e-5, lite);
  }

  @Test
  void calibrationDataIsNhwcToo() {
    Path lite = folder.resolve("int8.tflite");
    tenon(
            "convert",
            MODEL,
            "--channels-last",
            "--quantize=int8",
            "--calibration",
            INPUTS,
            "-o",
            lite)
        .succeeds();
    givesNhwcOutputs(0.2, lite);
  }

  @Test
  void channelsLastIsRefusedWhereItDoesNotFit() {
    tenon("run", MODEL, "--channels-last", "--input-shape=image=1,3,6,8")
        .refuses("[batch,height,8,3], which cannot become [1,3,6,8]");
    tenon("run", Outcome.SAVED_MODEL, "--channels-last")
        .refuses("has its channels last already", "leave out --channels-last");
  }

  @Test
  void aPhotoGivesTheSameScoresInBothLayouts() throws IOException {
    BufferedImage image = new BufferedImage(8, 6, BufferedImage.TYPE_INT_RGB);
    image.setRGB(0, 0, 8, 6, new Random(0).ints(48).toArray(), 0, 8);
    Path photo = folder.resolve("photo.png");
    ImageIO.write(image, "png", photo.toFile());
    List<float[]> scores = new ArrayList<>();
    for (boolean last : List.of(false, true)) {
      Path out = folder.resolve("out.npz");
      tenon("run", MODEL, "--channels-last=" + last, "--input", photo, "-o", out).succeeds();
      scores.add(Objects.requireNonNull(Npz.read(out).get("scores")).toFloats());
    }
    assertThat(scores.getFirst()).containsExactly(scores.getLast(), within(1e-5f));
  }

  @Test
  void inspectListsTheOpsOfAModelThatCannotBeRead() throws IOException {
    Outcome unreadable = tenon("inspect", FILES.resolve("unknown_op.onnx"), "--json").succeeds();
    assertThat(unreadable.json("operators")).isEqualTo(Map.of("Relu", 1, "com.example.Mystery", 1));
    assertThat(unreadable.err()).contains("there are no costs");
    assertThat(tenon("inspect", MODEL, "--json").json("operators"))
        .isEqualTo(Map.of("Conv", 1, "Relu", 1, "ReduceMean", 1));
  }

  @Test
  void aFolderOpensIfItHoldsOneModel() throws IOException {
    givesNhwcOutputs(1e-5, FILES.resolve("nchw"), "--channels-last");
    Path repository = Files.createDirectories(folder.resolve("repository"));
    Files.writeString(repository.resolve("config.json"), "{}");
    Files.writeString(repository.resolve("model.safetensors"), "\2\0\0\0\0\0\0\0{}");
    tenon("run", repository)
        .refuses("a Hugging Face model", "optimum-cli export onnx --model " + repository);
    Path exports = Files.createDirectories(repository.resolve("onnx"));
    Files.copy(MODEL, exports.resolve("model.onnx"));
    Files.copy(MODEL.resolveSibling("weights.bin"), exports.resolve("weights.bin"));
    givesNhwcOutputs(1e-5, repository, "--channels-last");
    Files.copy(MODEL, exports.resolve("model_q4.onnx"));
    tenon("run", repository).refuses("holds 2 models", "model.onnx", "model_q4.onnx");
  }

  @Test
  void theListOfFilesReadHasTheExternalData() throws IOException {
    Path list = folder.resolve("read.txt");
    tenon("convert", MODEL, "-o", folder.resolve("model.tflite"), "--list-inputs", list).succeeds();
    assertThat(Files.readAllLines(list))
        .containsExactly(MODEL.toString(), MODEL.resolveSibling("weights.bin").toString());
    Path early = folder.resolve("early.txt");
    Path output = folder.resolve("never.tflite");
    tenon("convert", MODEL, "-o", output, "--list-inputs", early, "--only-read").succeeds();
    assertThat(early).hasSameTextualContentAs(list);
    assertThat(output).doesNotExist();
  }
}
