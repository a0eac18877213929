package dev.tenon.api;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Trains the example's network, whose losses in TensorFlow are stored beside its batches. */
final class TrainingTest {
  private static final Path MODEL = Examples.ROOT.resolve("examples/training/saved_model");
  private static final Map<String, Tensor> DATA =
      Tensor.readNpz(MODEL.resolveSibling("batches.npz"));
  private static final float[] LOSSES = DATA.get("losses").toFloatArray();

  @TempDir Path folder;

  private static void train(Session session, int from, int to) {
    for (int step = from; step < to; step++) {
      float[] images =
          Arrays.copyOfRange(DATA.get("images").toFloatArray(), step * 512, (step + 1) * 512);
      int[] labels = Arrays.copyOfRange(DATA.get("labels").toIntArray(), step * 8, (step + 1) * 8);
      Map<String, Tensor> batch =
          Map.of("images", Tensor.of(images, 8, 8, 8, 1), "labels", Tensor.of(labels, 8));
      assertThat(session.run("train", batch).get("loss").toFloatArray()[0])
          .as("step %d", step)
          .isCloseTo(LOSSES[step], within(1e-4f));
    }
  }

  @Test
  void followsTensorFlowsLossAcrossASaveAndALoad() {
    Path weights = folder.resolve("weights.npz");
    try (Model model = Model.load(MODEL);
        Session first = model.newSession();
        Session second = model.newSession();
        Session third = model.newSession()) {
      train(first, 0, 10);
      first.saveVariables(weights);
      Map<String, Tensor> halfway = first.variables();
      train(first, 10, 20);
      second.loadVariables(weights);
      second.saveVariables(weights);
      train(second, 10, 20);
      third.setVariables(halfway);
      train(third, 10, 20);
    }
  }

  @Test
  void changesNoVariableUnlessAllFit() {
    try (Model model = Model.load(MODEL);
        Session session = model.newSession()) {
      String bias =
          session.variables().keySet().stream()
              .filter(name -> name.endsWith("dense/bias"))
              .findFirst()
              .orElseThrow();
      Tensor large = Tensor.of(new float[] {9, 0, 0}, 3);
      assertThatThrownBy(() -> session.setVariables(Map.of(bias, large, "other", large)))
          .hasMessageContaining("'other'");
      assertThatThrownBy(() -> session.setVariables(Map.of(bias, Tensor.of(new float[2], 2))))
          .hasMessageContaining("is f32[3]");
      assertThatThrownBy(() -> session.loadVariables(MODEL.resolveSibling("batches.npz")))
          .hasMessageContaining("batches.npz: it has no variable");
      train(session, 0, 1);
    }
  }

  @Test
  void opensNoFileThatACallNames() throws IOException {
    try (Model model = Model.load(MODEL);
        Session session = model.newSession()) {
      Map<String, Tensor> path =
          Map.of(
              "path",
              Tensor.of(new String[] {folder.resolve("checkpoint").toString()}, new long[0]));
      for (String signature : new String[] {"save", "restore"})
        assertThatThrownBy(() -> session.run(signature, path))
            .hasMessageContaining("opens no file");
      train(session, 0, 1);
    }
    assertThat(folder).isEmptyDirectory();
  }

  @Test
  void convertsSavingAndRestoringOnlyWithFlex() throws IOException {
    Path file = folder.resolve("model.tflite");
    assertThatThrownBy(() -> Converter.from(MODEL).convert(file))
        .hasMessageContaining("saves or restores a checkpoint");
    Converter.from(MODEL).allowFlex(true).convert(file);
    assertThat(new String(Files.readAllBytes(file), StandardCharsets.ISO_8859_1))
        .contains("FlexSave", "FlexRestore")
        .doesNotContain("FlexConv", "FlexBias");
  }
}
