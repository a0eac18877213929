package dev.tenon.driver.hlo;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.core.ir.Program;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.core.text.IrParser;
import dev.tenon.driver.LiteRt;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * LiteRT cannot divide or shift 64 bits, as JAX's unsigned arithmetic and its random numbers need.
 */
final class LongDivisionTest {
  private static final long[] EDGES = {
    Long.MIN_VALUE,
    Long.MIN_VALUE + 1,
    -(1L << 40) - 3,
    -7,
    -1,
    1,
    2,
    7,
    63,
    1L << 32,
    Long.MAX_VALUE
  };

  @ParameterizedTest
  @CsvSource({"div, I64", "floor_div, I64", "shift_right, I64", "shift_right, U64"})
  void isExactAtTheExtremes(String op, DType type) {
    Program program =
        Program.of(
            IrParser.parseBlock(
                "(%%x: %1$s[11,1], %%y: %1$s[11]) { %%z = nn.%2$s %%x, %%y  return %%z }"
                    .formatted(type, op)));
    List<Tensor> inputs =
        List.of(
            Tensor.ofLongs(TensorType.of(type, EDGES.length, 1), i -> EDGES[(int) i]),
            Tensor.ofLongs(
                TensorType.of(type, EDGES.length),
                i -> op.equals("shift_right") ? i * 63 / 10 : EDGES[(int) i]));
    assertThat(LiteRt.run(program, inputs).getFirst().toLongs())
        .containsExactly(Modules.evaluate(program, inputs).getFirst().toLongs());
  }
}
