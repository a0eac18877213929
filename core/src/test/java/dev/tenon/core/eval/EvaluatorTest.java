package dev.tenon.core.eval;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.core.hlo.HloDialect;
import dev.tenon.core.ir.Op;
import dev.tenon.core.nn.Dialect;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

final class EvaluatorTest {
  @Test
  void everyOpHasAKernel() {
    assertThat(Stream.concat(Dialect.ops().stream(), HloDialect.ops().stream()))
        .filteredOn(op -> !Evaluator.hasKernel(op) && !Op.NeedsLibrary.class.isAssignableFrom(op))
        .isEmpty();
  }
}
