package dev.tenon.spark;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tenon.api.DataType;
import java.util.Arrays;
import org.apache.spark.sql.types.DataTypes;
import org.junit.jupiter.api.Test;
import scala.jdk.javaapi.CollectionConverters;

final class CellsTest {
  private static Object array(Object... elements) {
    return CollectionConverters.asScala(Arrays.asList(elements));
  }

  private static long[] shape(Object cell, long... declared) {
    return Cells.read(cell, DataType.FLOAT32, declared).shape();
  }

  @Test
  void aValueMayBeWholeOrFlatOrLackTheBatchAxis() {
    assertThat(shape(1.0)).isEmpty();
    assertThat(shape(1.0, -1)).containsExactly(1);
    assertThat(shape(1.0, -1, 1)).containsExactly(1, 1);
    assertThat(shape(array(1, 2, 3), -1)).containsExactly(3);
    assertThat(shape(array(1, 2, 3, 4), 2, 2)).containsExactly(2, 2);
    assertThat(shape(array(1, 2, 3, 4), -1, -1, 2)).containsExactly(1, 2, 2);
    assertThat(shape(array(array(1, 2, 3), array(4, 5, 6)), 1, -1, -1)).containsExactly(1, 2, 3);
    assertThat(shape(new byte[16], -1, 2, 2)).containsExactly(1, 2, 2);
  }

  @Test
  void nothingIsGuessedOrWrappedAround() {
    assertThatThrownBy(() -> shape(array(1, 2, 3, 4), 1, -1, -1)).hasMessageContaining("shape [4]");
    assertThatThrownBy(() -> shape(array(array(1, 2), array(3)), -1, -1))
        .hasMessageContaining("differ in length");
    assertThatThrownBy(() -> shape(array(1, 2, 3), -1, 2)).hasMessageContaining("shape [3]");
    assertThatThrownBy(() -> shape(array(1, null), 2)).hasMessageContaining("holds a null");
    assertThatThrownBy(() -> shape(new byte[5], -1)).hasMessageContaining("5 bytes");
    assertThatThrownBy(() -> Cells.read(200, DataType.INT8, new long[0]))
        .hasMessage("it holds a number that does not fit INT8");
    assertThat(Cells.feeds(DataTypes.DoubleType, DataType.INT32)).isFalse();
  }

  @Test
  void valuesSurviveTheRoundTrip() {
    long[] pair = {2};
    assertThat(Cells.write(Cells.read(array(200, 0), DataType.UINT8, pair)))
        .isEqualTo(new int[] {200, 0});
    assertThat(Cells.write(Cells.read(array(-8, 7), DataType.INT4, pair)))
        .isEqualTo(new int[] {-8, 7});
    assertThat(Cells.write(Cells.read(array(Long.MIN_VALUE, 1L), DataType.INT64, pair)))
        .isEqualTo(new long[] {Long.MIN_VALUE, 1});
    assertThat(Cells.write(Cells.read(array(0.5, -2.0), DataType.FLOAT16, pair)))
        .isEqualTo(new float[] {0.5f, -2});
    assertThat(Cells.read(array("é", ""), DataType.STRING, pair).toStringArray())
        .containsExactly("é", "");
  }
}
