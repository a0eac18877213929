package dev.tenon.driver.verify;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.function.LongToDoubleFunction;
import org.junit.jupiter.api.Test;

final class ComparisonTest {
  private static Tensor onesPlus(LongToDoubleFunction offset) {
    return Tensor.ofDoubles(TensorType.of(DType.F32, 100), i -> 1 + offset.applyAsDouble(i));
  }

  private static Comparison offBy(double gap) {
    return new Comparison(onesPlus(_ -> gap), onesPlus(_ -> 0), 1, 1);
  }

  @Test
  void anOutputThatNoiseScramblesNeitherFailsNorCounts() {
    Tensor scrambled = onesPlus(i -> i == 0 ? 0.2 : 0.01);
    assertThat(offBy(0.3).isLike(scrambled)).isTrue();
    assertThat(offBy(0.3).isTelling()).isFalse();
    assertThat(offBy(0.5).isLike(scrambled)).isFalse();
  }

  @Test
  void oneUnstableElementExcusesNoOthers() {
    assertThat(offBy(0.1).isLike(onesPlus(i -> i == 0 ? 0.2 : 0))).isFalse();
  }
}
