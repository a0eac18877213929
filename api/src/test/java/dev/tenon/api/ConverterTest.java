package dev.tenon.api;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CancellationException;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

final class ConverterTest {
  @TempDir Path folder;

  private Converter int8() {
    return Converter.from(Examples.MODEL).quantize(QuantizeMode.INT8);
  }

  @Test
  void streamedSamplesGiveTheSameFileAsStoredOnes() {
    ConversionResult result =
        int8().calibration(Examples.CALIBRATION).convert(folder.resolve("a.tflite"));
    float[] reused = new float[Examples.PIXELS];
    Stream<Map<String, Tensor>> once =
        Examples.samples().stream()
            .map(
                sample -> {
                  System.arraycopy(sample.get("image").toFloatArray(), 0, reused, 0, reused.length);
                  return Map.of("image", Tensor.wrap(reused, 1, 24, 24, 1));
                });
    Iterator<Map<String, Tensor>> samples = once.iterator();
    int8().calibration(() -> samples).convert(folder.resolve("b.tflite"));
    assertThat(folder.resolve("b.tflite")).hasSameBinaryContentAs(folder.resolve("a.tflite"));
    assertThat(result.verified()).isTrue();
    assertThat(result.quantizationError().orElseThrow()).isBetween(1e-4, 0.1);
    assertThat(folder.resolve("a.tflite")).hasSize(result.bytes());
  }

  @Test
  void partsOfTheDataMergeToTheWhole() {
    List<Map<String, Tensor>> samples = Examples.samples();
    Path whole = folder.resolve("whole.npz");
    Path merged = folder.resolve("merged.npz");
    List<Path> parts = List.of(folder.resolve("0.npz"), folder.resolve("1.npz"));
    Converter.from(Examples.MODEL).calibration(samples).calibrate(whole);
    Converter.from(Examples.MODEL).calibration(samples.subList(0, 3)).calibrate(parts.get(0));
    Converter.from(Examples.MODEL)
        .calibration(samples.subList(3, samples.size()))
        .calibrate(parts.get(1));
    Converter.mergeStatistics(parts, merged);
    int8().statistics(whole).convert(folder.resolve("a.tflite"));
    int8().statistics(merged).convert(folder.resolve("b.tflite"));
    assertThat(folder.resolve("b.tflite")).hasSameBinaryContentAs(folder.resolve("a.tflite"));
  }

  @ParameterizedTest
  @ValueSource(strings = {"reading", "optimizing", "verifying", "calibrating", "writing"})
  void anInterruptLeavesTheOutputAlone(String stage) throws IOException {
    Path output = Files.writeString(folder.resolve("out.tflite"), "old");
    Converter converter =
        int8()
            .calibration(Examples.CALIBRATION)
            .progress(
                (task, _, _) -> {
                  if (task.equals(stage)) Thread.currentThread().interrupt();
                });
    try {
      assertThatThrownBy(() -> converter.convert(output)).isInstanceOf(CancellationException.class);
    } finally {
      assertThat(Thread.interrupted()).isTrue();
    }
    assertThat(output).hasContent("old");
    assertThat(folder.toFile().list()).containsExactly("out.tflite");
  }

  @Test
  void inputsAndOutputsMayHaveDifferentTypes() {
    Path file = folder.resolve("out.tflite");
    int8().calibration(Examples.CALIBRATION).ioType(DataType.UINT8, DataType.FLOAT32).convert(file);
    try (Model model = Model.load(file)) {
      assertThat(model.signature().inputs().getFirst().type()).isEqualTo(DataType.UINT8);
      // The pixels are multiples of 1/16, which 15 steps each hold exactly.
      assertThat(model.signature().inputs().getFirst().scale()).isCloseTo(1 / 240.0, within(1e-8));
      assertThat(model.signature().outputs().getFirst().type()).isEqualTo(DataType.FLOAT32);
    }
  }

  @Test
  void aTargetWithStaticShapesFixesTheBatch() {
    Path file = folder.resolve("out.tflite");
    Converter.from(Examples.MODEL).target("micro").convert(file);
    try (Model model = Model.load(file)) {
      assertThat(model.signature().inputs().getFirst().shape()).containsExactly(1L, 24L, 24L, 1L);
    }
    assertThatThrownBy(() -> Converter.from(Examples.MODEL).target("mikro").convert(file))
        .isInstanceOf(TenonException.class)
        .hasMessageContaining("mikro");
    assertThatThrownBy(() -> Converter.from(Examples.MODEL).minRuntime("new").convert(file))
        .isInstanceOf(TenonException.class)
        .hasMessageContaining("new");
  }

  @Test
  void warningsAreData() {
    ConversionResult result =
        int8().calibration(Examples.samples().subList(0, 4)).convert(folder.resolve("out.tflite"));
    assertThat(result.warnings())
        .anySatisfy(
            each -> {
              assertThat(each.code()).isEqualTo("quantization");
              assertThat(each.message()).contains("very few calibration samples");
            });
  }

  @Test
  void aBadSampleIsNamedByItsPosition() {
    List<Map<String, Tensor>> samples = new ArrayList<>(Examples.samples());
    float[] pixels = new float[Examples.PIXELS];
    pixels[5] = Float.NaN;
    samples.set(17, Map.of("image", Tensor.of(pixels, 1, 24, 24, 1)));
    assertThatThrownBy(() -> int8().calibration(samples).convert(folder.resolve("out.tflite")))
        .isInstanceOf(TenonException.class)
        .hasMessageContaining("the calibration data, sample 17")
        .hasMessageNotContaining("tenon-samples");
  }

  @Test
  void refusesSettingsThatWouldBeIgnored() {
    Path output = folder.resolve("out.tflite");
    assertThatThrownBy(
            () -> Converter.from(Examples.MODEL).calibration(Examples.CALIBRATION).convert(output))
        .isInstanceOf(IllegalArgumentException.class)
        .hasMessageContaining("need quantize");
    assertThatThrownBy(() -> int8().maxError(0.1).convert(output))
        .isInstanceOf(IllegalArgumentException.class)
        .hasMessageContaining("Converter.maxError needs Converter.calibration");
  }
}
