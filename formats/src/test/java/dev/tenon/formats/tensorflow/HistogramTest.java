package dev.tenon.formats.tensorflow;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tenon.core.build.Assertions;
import dev.tenon.core.ir.Program;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The expected counts are TensorFlow's. */
final class HistogramTest {
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          f32[11] | [0,0.1,0.2,0.3,0.4,0.5,0.6,0.7,0.8,0.9,1] | f32[2][0,1]  | 10 | [1,1,1,1,1,1,2,0,2,1]
          f32[5]  | [-9,-1e-10,0,1e-10,9]                     | f32[2][-1,1] | 2  | [2,3]
          f32[2]  | [-9,9]                                    | f32[2][-1,1] | 1  | [2]
          i32[6]  | [-5,4,5,10,11,2000000000]                 | i32[2][1,31] | 9  | [2,1,1,1,0,0,0,0,1]
          """)
  void findsBinsAsInF64(String type, String values, String range, int bins, String counts) {
    String expected = "i32[" + bins + "]" + counts;
    String graph = "x: %s\nr: %s\ny = HistogramFixedWidth x %s i32[][%d]";
    String rangeType = range.substring(0, range.indexOf(']') + 1);
    Program fixed = Graphs.read(graph.formatted(type, rangeType, range, bins), "y");
    Graphs.run(fixed).gives(type + values, expected);
    Graphs.runConverted(Assertions.removed(fixed)).gives(type + values, expected);
    Program open = Graphs.read(graph.formatted(type, rangeType, "r", bins), "y");
    Graphs.run(open).gives(type + values + ", " + range, expected);
    assertThatThrownBy(() -> Graphs.runConverted(Assertions.removed(open)))
        .hasMessageContaining("f64");
  }

  @Test
  void keepsApartIntegersThatF32WouldMerge() {
    String graph = "x: i32[3]\ny = HistogramFixedWidth x i32[2][16777216,16777219] i32[][3]";
    Graphs.run(Graphs.read(graph, "y"))
        .gives("i32[3][16777216, 16777217, 16777218]", "i32[3][1, 1, 1]");
  }
}
