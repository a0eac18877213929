package dev.tenon.compiler.raise;

import dev.tenon.core.rewrite.Rewriter;
import dev.tenon.core.rewrite.RuleTester;
import org.junit.jupiter.api.Test;

final class QuantizedRaisingTest {
  /** The tensor has as many blocks as columns, so a scale for each column would also broadcast. */
  @Test
  void aWideSumKeepsTheScalesOfItsBlocks() {
    new RuleTester(
            new Rewriter(QuantizedRaising.RULES),
            """
            (%x: f32[2,4]) {
              %q = nn.quantize %x, storage=i32,
                  quantization={scales=[0.5, 0.25, 0.125, 1.0], zeroPoints=[0, 0, 0, 0], axis=1, blockSize=2}
              %y = nn.dequantize %q
              return %y }""")
        .fires("roundWideSum");
  }
}
