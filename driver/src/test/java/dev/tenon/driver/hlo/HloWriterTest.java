package dev.tenon.driver.hlo;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Program;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.driver.OperatorCase;
import dev.tenon.formats.stablehlo.bytecode.Version;
import java.io.IOException;
import java.util.EnumSet;
import java.util.List;
import java.util.regex.Pattern;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Every op of nn keeps its results when it is written as StableHLO and read again. */
final class HloWriterTest {
  /**
   * Ops with sizes that depend on the data, with a seeded stream, or for audio, and a transform of
   * an open length.
   */
  private static final Pattern NOT_WRITTEN =
      Pattern.compile("nn\\.(nonzero|unique|random_|multinomial|spectrogram|mfcc)|\\?].*nn\\.rfft");

  static List<String> lines() {
    return OperatorCase.lines();
  }

  @ParameterizedTest
  @MethodSource("lines")
  void keepsTheResults(String line) throws IOException {
    for (OperatorCase each : OperatorCase.of(line)) {
      if (!EnumSet.of(DType.F32, DType.I32, DType.BOOL).contains(each.type())) continue;
      Program read;
      try {
        read = Modules.read(Modules.artifact(each.program(), Version.DEFAULT));
      } catch (Refusal refusal) {
        if (!NOT_WRITTEN.matcher(each.text()).find())
          assertThat(refusal.getMessage())
              .as(each.text())
              .containsPattern("input-shape|a size depends on the data");
        continue;
      }
      List<Tensor> expected = each.expected();
      List<Tensor> actual = Modules.evaluate(read, each.inputs());
      for (int i = 0; i < expected.size(); i++)
        assertThat(each.tolerance().mismatch(actual.get(i), expected.get(i)))
            .as(each.text())
            .isEmpty();
    }
  }
}
