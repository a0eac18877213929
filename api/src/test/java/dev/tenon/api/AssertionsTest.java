package dev.tenon.api;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

final class AssertionsTest {
  /** No seeded input passes the first assertion, and the second always holds. */
  private static final String MODEL =
      """
      tenon.ir 1

      signature "serving_default" ["x", "i"] -> ["y"] (%x: f32[3], %i: i32[1]) {
        %large = nn.greater %x, f32[][1000]
        nn.assert %large, data=[%x], message="too small: {0}"
        nn.assert bool[][true], data=[], message="never"
        %at = nn.checked_index %i, i32[][3]
        %y = nn.update_slice %x, f32[1][99], %at
        return %y
      }
      """;

  @TempDir Path folder;

  @Test
  void sizesThatTheModelTiesTogetherAreRejectedInItsOwnWords() throws IOException {
    Path file =
        Files.writeString(
            folder.resolve("model.tir"),
            """
      tenon.ir 1

      signature "serving_default" ["a", "b"] -> ["y"] (%a: f32[n], %b: f32[n]) {
        %first = nn.shape_of %a, indexType=i32
        %second = nn.shape_of %b, indexType=i32
        %same = nn.equal %first, %second
        nn.assert %same, data=[%first, %second], message="{0} and {1} differ"
        %y = nn.add %a, %b
        return %y
      }
      """);
    Map<String, Tensor> inputs =
        Map.of("a", Tensor.wrap(new float[3], 3), "b", Tensor.wrap(new float[1], 1));
    try (Model model = Model.load(file);
        Session session = model.newSession()) {
      assertThatThrownBy(() -> session.run(inputs)).hasMessageContaining("[3] and [1] differ");
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"out.tflite", "out.mlir"})
  void aConversionIsVerifiedAndNamesWhatItLeavesOut(String output) throws IOException {
    Path model = Files.writeString(folder.resolve("model.tir"), MODEL);
    ConversionResult result = Converter.from(model).convert(folder.resolve(output));
    assertThat(result.verified()).isTrue();
    assertThat(result.warnings())
        .extracting(Diagnostic::message)
        .containsExactly("the file leaves out the assertion \"too small: ?\"");
  }
}
