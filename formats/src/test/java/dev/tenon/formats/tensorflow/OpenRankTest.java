package dev.tenon.formats.tensorflow;

import static dev.tenon.formats.tensorflow.Graphs.parse;
import static dev.tenon.formats.tensorflow.Graphs.read;
import static dev.tenon.formats.tensorflow.Graphs.run;
import static dev.tenon.formats.tensorflow.Graphs.runConverted;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tenon.core.build.Assertions;
import dev.tenon.core.ir.Program;
import dev.tenon.core.tensor.Shape;
import dev.tenon.formats.io.ReadOptions;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

/** Tensors whose rank the model leaves open: some inputs, and a Squeeze without axes. */
final class OpenRankTest {
  private static Program readFor(String graph, Shape sample) {
    return read(
        parse(graph),
        new ReadOptions(List.of(), true, List.of(), List.of("y"), Map.of(), Map.of("x", sample)));
  }

  @Test
  void anInputNeedsNoRankIfItIsOnlyReshaped() {
    String graph =
        """
        def rows a -> r:output:0
        wide = Cast a DstT=f32
        r = Reshape wide:y:0 i32[2][-1,2]
        end
        x = Placeholder dtype=i32
        y = PartitionedCall x f=@rows
        rank = Rank x
        """;
    runConverted(read(graph, "y")).gives("i32[1,4][1, 2, 3, 4]", "f32[2,2][1, 2, 3, 4]");
    assertThatThrownBy(() -> read(graph, "y rank")).hasMessageContaining("does not give the rank");
  }

  @Test
  void aSqueezeThatIsReshapedTakesAnySize() {
    Program program = read("x: f32[?,1,2]\ns = Squeeze x\ny = Reshape s i32[2][-1,2]", "y");
    run(program).gives("f32[1,1,2][1, 2]", "f32[1,2][1, 2]");
    runConverted(program).gives("f32[2,1,2][1, 2, 3, 4]", "f32[2,2][1, 2, 3, 4]");
  }

  @Test
  void laterOpsShowThatASizeIsNotOne() {
    Program program = read("x: f32[?,1,2]\ns = Squeeze x\ny = MatMul s f32[2,1][1,10]", "y");
    runConverted(Assertions.removed(program)).gives("f32[2,1,2][1, 2, 3, 4]", "f32[2,1][21, 43]");
    assertThatThrownBy(() -> run(program).gives("f32[1,1,2][1, 2]", "f32[1,1][21]"))
        .hasMessageContaining("axis 0 has the size 1");
  }

  @Test
  void laterOpsShowThatASizeIsOne() {
    Program program = read("x: f32[2,?,2]\ns = Squeeze x\ny = MatMul s f32[2,1][1,10]", "y");
    runConverted(program).gives("f32[2,1,2][1, 2, 3, 4]", "f32[2,1][21, 43]");
  }

  @Test
  void whereBothReadingsWorkOnlyTheDataDecides() {
    String graph = "x: f32[?,1]\ny = Squeeze x";
    assertThatThrownBy(() -> read(graph, "y")).hasMessageContaining("Squeeze without axes");
    run(readFor(graph, Shape.of(1, 1))).gives("f32[1,1][5]", "f32[][5]");
    run(readFor(graph, Shape.of(2, 1))).gives("f32[2,1][5, 6]", "f32[2][5, 6]");
  }

  @Test
  void aSizeThatDependsOnValuesRunsUnlessItIsOne() {
    Program program = readFor("x: f32[?]\nat = Where x\ny = Squeeze at", Shape.of(3));
    run(program).gives("f32[3][1, 0, 1]", "i64[2][0, 2]");
    assertThatThrownBy(() -> run(program).gives("f32[3][1, 0, 0]", "i64[][0]"))
        .hasMessageContaining("has the size 1");
  }
}
