package dev.tenon.formats.tensorflow;

import static dev.tenon.formats.tensorflow.Graphs.ops;
import static dev.tenon.formats.tensorflow.Graphs.read;
import static dev.tenon.formats.tensorflow.Graphs.run;
import static dev.tenon.formats.tensorflow.Graphs.runConverted;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tenon.core.build.Assertions;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Program;
import dev.tenon.formats.io.Extensions;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Data on which TensorFlow fails must fail here too, and data that it accepts must pass. */
final class RunTimeErrorsTest {
  private static void assertFails(Graphs.Session session, String inputs, String message) {
    assertThatThrownBy(() -> session.gives(inputs, "f32[][0]"))
        .isInstanceOf(Refusal.class)
        .hasMessageContaining(message);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          TensorListSetItem list i f32[][99]                                    | 2 | f32[3][1, 2, 99]       | 7
          TensorListSetItem list i f32[][99]                                    | 0 | f32[3][99, 2, 3]       | -1
          TensorListSetItem list i f32[][99] resize_if_index_out_of_bounds=true | 4 | f32[5][1, 2, 3, 0, 99] | -1
          TensorListResize list i                                               | 1 | f32[1][1]              | -1
          TensorListScatterIntoExistingList list f32[1][99] at                  | 3 | f32[4][1, 2, 3, 99]    | -1
          TensorListScatterV2 f32[1][99] at i32[][-1] i32[][2]                  | 1 | f32[2][0, 99]          | 2
          """)
  void aListIndexOutOfRangeFailsInTheWrittenFileToo(
      String change, int good, String expected, int bad) {
    for (String size : new String[] {"3", "?"}) {
      Program program =
          read(
              """
              i: i32[]
              x: f32[%s]
              at = Reshape i i32[1][1]
              list = TensorListFromTensor x i32[][-1]
              changed = %s
              y = TensorListStack changed i32[][-1] ^x
              """
                  .formatted(size, change),
              "y");
      String inputs = "i32[][%d], f32[3][1, 2, 3]";
      run(program).gives(inputs.formatted(good), expected);
      runConverted(program).gives(inputs.formatted(good), expected);
      assertFails(run(program), inputs.formatted(bad), "the index " + bad);
      assertFails(runConverted(program), inputs.formatted(bad), "the index");
    }
  }

  @Test
  void anEmptyListTakesNoWriteAndGivesNoElement() {
    Program write =
        read(
            """
            x: f32[]
            list = TensorListReserve i32[][-1] i32[][0] element_dtype=f32
            set = TensorListSetItem list i32[][0] x
            y = TensorListStack set i32[][-1]
            """,
            "y");
    assertFails(run(write), "f32[][1]", "there are no elements");
    assertFails(runConverted(write), "f32[][1]", "the index");
    Program pop =
        read(
            """
            x: f32[?]
            list = TensorListFromTensor x i32[][-1]
            rest = TensorListPopBack list i32[][-1]
            y = TensorListStack rest i32[][-1]
            """,
            "y");
    assertFails(run(pop), "f32[0][]", "the index -1");
  }

  @Test
  void elementsOfDifferentShapesDoNotStack() {
    Program program =
        read(
            """
            a: f32[?]
            b: f32[?]
            list = TensorListReserve i32[][-1] i32[][2] element_dtype=f32
            one = TensorListSetItem list i32[][0] a
            two = TensorListSetItem one i32[][1] b
            y = TensorListStack two i32[][-1]
            """,
            "y");
    run(program).gives("f32[1][1], f32[1][2]", "f32[2,1][1, 2]");
    assertFails(run(program), "f32[1][1], f32[2][2, 3]", "differ in shape");
  }

  @ParameterizedTest
  @CsvSource({"i32, -1, 0", "i32, 0, 2", "i32, 1, -1", "i64, 4294967296, 0"})
  void aWrittenScatterChecksEachCoordinate(String type, long row, long column) {
    Program program =
        read("i: " + type + "[1,2]\ny = TensorScatterUpdate f32[2,2][1,2,3,4] i f32[1][9]", "y");
    runConverted(program).gives(type + "[1,2][1, 0]", "f32[2,2][1, 2, 9, 4]");
    assertFails(runConverted(program), type + "[1,2][" + row + ", " + column + "]", "the index");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
          SegmentSum f32[2][1,2] i                             | 0, 0  | f32[1][3]           | 1, 0  | not in increasing order
          SegmentMax f32[2][1,2] i                             | 0, 1  | f32[2][1, 2]        | -1, 0 | are negative
          Bincount i i32[][2] f32[0][]                         | 1, 5  | f32[2][0, 1]        | 1, -1 | is negative
          DynamicPartition f32[2][1,2] i num_partitions=2      | 1, 0  | f32[1][2]           | 2, 0  | outside 0 to 1
          SparseToDense i i32[1][3] f32[2][1,2] f32[][0]       | 0, 2  | f32[3][1, 0, 2]     | 1, 1  | repeated
          HistogramFixedWidth i32[2][1,2] i i32[][2]           | 0, 4  | i32[2][1, 1]        | 4, 0  | is empty
          InvertPermutation i                                  | 1, 0  | i32[2][1, 0]        | 1, 1  | [1 1] is not a permutation
          UnravelIndex i i32[1][3]                             | 2, 0  | i32[1,2][2, 0]      | 3, 0  | outside the shape [3]
          Transpose f32[1,2][1,2] i                            | 1, 0  | f32[2,1][1, 2]      | 3, 0  | out of range for rank 2
          Roll f32[2][1,2] i32[2][1,0] i                       | 0, -1 | f32[2][2, 1]        | 1, 0  | out of range for rank 1
          ReverseV2 f32[1,2][1,2] i                            | 0, -1 | f32[1,2][2, 1]      | 0, 3  | out of range for rank 2
          """)
  void anOperatorRejectsWhatTensorFlowRejects(
      String op, String good, String expected, String bad, String message) {
    Program program = read("i: i32[2]\ny = " + op, "y");
    run(program).gives("i32[2][" + good + "]", expected);
    assertFails(run(program), "i32[2][" + bad + "]", message);
  }

  @Test
  void aGuardedAssertionFailsWithItsOwnMessageAndNeedsNoBranch() {
    Program program =
        read(
            """
            def pass p x -> p
            end
            def fail p x -> p ^check
              text = NoSuchOp x
              check = Assert p string[]["positive"] x text
            end
            x: f32[]
            p = Greater x f32[][0]
            guard = If p p x then_branch=@pass else_branch=@fail
            y = Neg x ^guard
            """,
            "y");
    assertThat(ops(program)).containsExactly("nn.greater", "nn.assert", "nn.neg");
    run(program).gives("f32[][2]", "f32[][-2]");
    assertFails(run(program), "f32[][-2]", "assertion failed: positive -2.0 ?");
    assertThat(ops(Assertions.removed(program))).containsExactly("nn.neg");
  }

  @Test
  void anAssertionThatCannotBeReadStopsOnlyRunning() {
    Program program = read("x: f32[]\np = NoSuchOp x\na = Assert p\ny = Neg x ^a", "y");
    assertFails(run(program), "f32[][1]", "cannot read");
    runConverted(Assertions.removed(program)).gives("f32[][1]", "f32[][-1]");
  }

  @Test
  void anAssertionNeedsNoFlexDelegate() {
    Program program =
        read(
            Graphs.parse("x: f32[2]\ny = CheckNumerics x message=\"x\""),
            Graphs.outputs("y")
                .with(new Extensions(List.of(), Extensions.Flex.NEEDED, false, List.of())));
    assertThat(ops(Assertions.removed(program))).isEmpty();
  }

  @Test
  void checksNumbersAndShapes() {
    Program program =
        read("x: f32[?]\nc = CheckNumerics x message=\"logits\"\ny = EnsureShape c shape=<2>", "y");
    run(program).gives("f32[2][1, -3e38]", "f32[2][1, -3e38]");
    for (String bad : new String[] {"NaN", "Infinity", "-Infinity"})
      assertFails(run(program), "f32[2][1, " + bad + "]", "logits : Tensor had Inf or NaN");
    assertFails(run(program), "f32[1][1]", "the shape [1] is not compatible");
  }
}
