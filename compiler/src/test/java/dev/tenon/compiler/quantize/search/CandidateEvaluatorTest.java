package dev.tenon.compiler.quantize.search;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.compiler.quantize.calibrate.Host;
import dev.tenon.compiler.quantize.calibrate.Sample;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Samples;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.core.text.IrParser;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

final class CandidateEvaluatorTest {
  /** Boxes in pixels and scores between 0 and a factor, in one output. */
  private static Program detector(int factor, String shape) {
    return Program.of(
        IrParser.parseBlock(
            """
            (%x: f32[3,4]) {
              %unit = nn.sigmoid %x
              %boxes = nn.mul %unit, f32[][640]
              %scores = nn.mul %unit, f32[][FACTOR]
              %j = nn.concat data=[%boxes, %scores], axis=1
              %y = nn.reshape %j, SHAPE
              return %y
            }"""
                .replace("FACTOR", Integer.toString(factor))
                .replace("SHAPE", shape)));
  }

  @ParameterizedTest
  @ValueSource(strings = {"i32[2][3, 8]", "i32[3][3, 2, 4]", "i32[2][1, 24]"})
  void theErrorSeesScoresThatAreErased(String shape) {
    Samples seeded = new Samples(2, 3);
    List<Sample> samples =
        Stream.generate(() -> seeded.next(TensorType.of(DType.F32, 3, 4)))
            .limit(24)
            .map(input -> new Sample(Map.of(Signature.DEFAULT, List.of(input))))
            .toList();
    Fidelity measured =
        new CandidateEvaluator(detector(1, shape), samples, Host.REFERENCE)
            .measure(detector(0, shape));
    assertThat(measured.error()).isBetween(0.999, 1.001);
    assertThat(measured.part()).contains("position");
  }
}
