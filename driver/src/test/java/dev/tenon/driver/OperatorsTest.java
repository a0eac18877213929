package dev.tenon.driver;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Every op, with every element type, is either refused or gives the evaluator's result on the real
 * LiteRT.
 */
final class OperatorsTest {
  /** With these, every op converts. */
  private static final Set<DType> COMPLETE =
      EnumSet.of(
          DType.BOOL,
          DType.I8,
          DType.U8,
          DType.I16,
          DType.U16,
          DType.I32,
          DType.F16,
          DType.BF16,
          DType.F32);

  static List<String> lines() {
    return OperatorCase.lines();
  }

  @ParameterizedTest
  @MethodSource("lines")
  void agreesWithLiteRt(String line) {
    List<OperatorCase> cases = OperatorCase.of(line);
    assertThat(cases).isNotEmpty();
    for (OperatorCase each : cases) {
      List<Tensor> actual;
      try {
        actual = LiteRt.run(each.program(), each.inputs());
      } catch (Refusal refusal) {
        assertThat(COMPLETE).as(each.text() + refusal.getMessage()).doesNotContain(each.type());
        assertThat(refusal.diagnostics())
            .as(each.text())
            .allMatch(problem -> problem.code() == Code.NOT_CONVERTIBLE);
        continue;
      }
      List<Tensor> expected = each.expected();
      for (int i = 0; i < expected.size(); i++) {
        assertThat(each.tolerance().mismatch(actual.get(i), expected.get(i)))
            .as(each.text())
            .isEmpty();
      }
    }
  }
}
