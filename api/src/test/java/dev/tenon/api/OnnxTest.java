package dev.tenon.api;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The API on an ONNX model with external data, whose expected outputs are ONNX Runtime's. */
final class OnnxTest {
  private static final Path FILES =
      Examples.ROOT.resolve("driver/src/test/resources/dev/tenon/driver/onnx/files");
  private static final Path MODEL = FILES.resolve("nchw/model.onnx");
  private static final Path INPUTS = FILES.resolve("nhwc_inputs.npz");
  private static final Source NHWC = Source.of(MODEL).channelsLast(true);

  private static void assertRight(Source source, float tolerance) {
    try (Model model = Model.load(source);
        Session session = model.newSession(1)) {
      Map<String, Tensor> outputs = session.run(Tensor.readNpz(INPUTS));
      Tensor.readNpz(FILES.resolve("nhwc_outputs.npz"))
          .forEach(
              (name, expected) ->
                  assertThat(outputs.get(name).toFloatArray())
                      .containsExactly(expected.toFloatArray(), within(tolerance)));
    }
  }

  @Test
  void itRunsCalibratesAndConvertsWithItsChannelsLast(@TempDir Path folder) {
    assertRight(NHWC, 1e-5f);
    Path statistics = folder.resolve("statistics.npz");
    Path lite = folder.resolve("model.tflite");
    Converter.from(NHWC).calibration(INPUTS).calibrate(statistics);
    Converter.from(NHWC).quantize(QuantizeMode.INT8).statistics(statistics).convert(lite);
    assertRight(Source.of(lite), 0.2f);
  }

  @Test
  void itsFilesIncludeTheExternalData() {
    try (Model model = Model.load(MODEL.getParent())) {
      assertThat(model.files()).containsExactly(MODEL, MODEL.resolveSibling("weights.bin"));
    }
  }

  @Test
  void aRemedyNamesAMethodAndNoFlag() {
    assertThatThrownBy(() -> Model.load(NHWC.inputShape("image", 1, 3, 6, 8)))
        .hasMessageContaining("hint: Source.inputShape fixes only the sizes");
    assertThatThrownBy(
            () ->
                Converter.from(MODEL)
                    .quantize(QuantizeMode.INT8)
                    .convert(Path.of("unwritten.tflite")))
        .hasMessageContaining(
            "with Converter.calibration, or use Converter.quantize(QuantizeMode.DYNAMIC)");
  }
}
