package dev.tenon.compiler.quantize;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.core.ir.Program;
import dev.tenon.core.text.IrParser;
import org.junit.jupiter.api.Test;

/** The driver's TrainedTest runs the models that are recovered on the real LiteRT. */
final class RecoveryTest {
  @Test
  void aRoundingWithNoBoundsIsLeftAlone() {
    String text = "(%x: f32[4]) { %a = nn.mul %x, f32[][40]  %y = nn.round %a  return %y }";
    assertThat(Recovery.apply(Program.of(IrParser.parseBlock(text)))).isEmpty();
  }
}
