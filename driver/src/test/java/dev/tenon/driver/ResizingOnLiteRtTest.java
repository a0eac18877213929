package dev.tenon.driver;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.tensor.Samples;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.text.IrParser;
import dev.tenon.formats.tflite.write.LiteTarget;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** XNNPACK skips a copy whose new target lies where its old source did. */
final class ResizingOnLiteRtTest {
  @ParameterizedTest
  @ValueSource(
      strings = {
        """
        (%a: f32[1,1,n,1], %d: bool[2,2,n,1], %b: f32[1,1,n,1], %c: bool[1,1,n,1]) {
          %x = nn.select %c, %a, %b
          %twice = nn.concat data=[%x, %x], axis=0
          %y = nn.select %d, %twice, %x
          %z = nn.clamp %y, low=-99.0, high=99.0
          return %z
        }""",
        """
        (%a: f32[1,1,n,1], %d: bool[2,2,n,1], %b: f32[1,1,n,1], %c: bool[1,1,n,1]) {
          %w = nn.select %c, %b, %a
          %x = nn.select %c, %a, %b
          %both = nn.concat data=[%w, %x], axis=0
          %y = nn.select %d, %both, %x
          %z = nn.clamp %y, low=-99.0, high=99.0
          return %z
        }""",
        """
        (%a: f32[2,n], %b: f32[2,n], %c: bool[2,n]) {
          %x = nn.select %c, %a, %b
          %top, %bottom = nn.split %x, i32[2][1, 1], axis=0
          %y = nn.select %c, %top, %bottom
          %z = nn.clamp %y, low=-99.0, high=99.0
          return %z
        }""",
        """
        (%a: f32[n,3], %b: f32[n,3]) {
          %y = nn.concat data=[%a, %b], axis=0
          return %y
        }"""
      })
  void piecesStayRightAsInputsGrow(String text) {
    Block body = IrParser.parseBlock(text);
    try (LiteRt runtime = new LiteRt(LiteRt.bytes(Program.of(body)), LiteRt.Resolver.STOCK)) {
      for (int size : List.of(8, 16, 32, 64, 3)) {
        Samples samples = new Samples(size, size);
        List<Tensor> inputs = body.parameterTypes().stream().map(samples::next).toList();
        assertThat(runtime.call(Signature.DEFAULT, inputs))
            .isEqualTo(new Evaluator(new State(List.of())).run(body, inputs));
      }
    }
  }

  @Test
  void piecesWithFixedPlacesStayWithXnnpack() {
    Program program =
        Program.of(
            IrParser.parseBlock(
                "(%a: f32[n,3], %b: f32[n,2]) { %y = nn.concat data=[%a, %b], axis=1  return %y }"));
    assertThat(LiteTarget.STOCK.legalize(program).bodies().getFirst().operations()).hasSize(1);
  }
}
