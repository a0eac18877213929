package dev.tenon.formats.tensorflow;

import static dev.tenon.formats.tensorflow.Graphs.ops;
import static dev.tenon.formats.tensorflow.Graphs.read;
import static dev.tenon.formats.tensorflow.Graphs.run;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Diagnostic;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Program;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** TensorFlow 2's branches, loops and calls. */
final class ControlFlowTest {
  private static final String BRANCHES =
      """
      def double x -> y
        y = Mul x f32[][2]
      end
      def twice x -> y
        y = ConcatV2 x x i32[][0]
      end
      def same x -> x
      end
      """;

  @Test
  void branchesMayDifferInShape() {
    run(read(
            BRANCHES
                + "p: bool[]\nx: f32[1]\ny = StatelessIf p x then_branch=@double else_branch=@twice",
            "y"))
        .gives("bool[][true], f32[1][3]", "f32[1][6]")
        .gives("bool[][false], f32[1][3]", "f32[2][3, 3]");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      i32[]    | i32[][-2]      | 6
      i32[]    | i32[][0]       | 3
      f32[?]   | f32[1][0]      | 6
      f32[?]   | f32[0][]       | 3
      string[] | string[][""]   | 3
      """)
  void takesAnyTensorAsACondition(String type, String condition, int expected) {
    run(read(
            BRANCHES
                + "p: "
                + type
                + "\nx: f32[]\ny = If p x then_branch=@double else_branch=@same",
            "y"))
        .gives(condition + ", f32[][3]", "f32[][" + expected + "]");
  }

  @Test
  void anIndexOutOfRangeTakesTheLastBranch() {
    run(read(BRANCHES + "k: i32[]\nx: f32[1]\ny = Case k x branches=(@same;@twice;@double)", "y"))
        .gives("i32[][0], f32[1][3]", "f32[1][3]")
        .gives("i32[][1], f32[1][3]", "f32[2][3, 3]")
        .gives("i32[][-1], f32[1][3]", "f32[1][6]")
        .gives("i32[][7], f32[1][3]", "f32[1][6]");
  }

  @Test
  void aBranchThatIsNeverTakenMayBeUnsupported() {
    String graph =
        BRANCHES
            + "def odd x -> y\ny = Odd x\nend\nx: f32[]\ny = If bool[][true] x then_branch=@double else_branch=@odd";
    assertThat(ops(read(graph, "y"))).containsExactly("nn.mul");
  }

  private static final String GROWING =
      """
      def more i n axis x unused -> go
        go = Less i n
      end
      def grow i n axis x unused -> next n axis longer odd
        next = AddV2 i i32[][1]
        longer = ConcatV2 x x axis
        odd = Odd unused
      end
      n: i32[]
      x: f32[1,1]
      w = While i32[][0] n i32[][1] x x cond=@more body=@grow
      """;

  @Test
  void aLoopKeepsConstantsAndWidensOnlyWhatChanges() {
    Program program = read(GROWING, "w:3");
    assertThat(program.bodies().getFirst().operations().getLast().resultTypes())
        .hasToString("[i32[], f32[1,?]]");
    run(program)
        .gives("i32[][2], f32[1,1][5]", "f32[1,4][5]")
        .gives("i32[][0], f32[1,1][5]", "f32[1,1][5]");
  }

  @Test
  void anUnsupportedOpCountsOnceItsResultIsNeeded() {
    assertThatThrownBy(() -> read(GROWING, "w:4"))
        .hasMessageContaining("the TensorFlow op Odd is not supported");
  }

  @Test
  void aLoopMayReadWhatStartsEmpty() {
    String graph =
        """
        def more i x -> go
          go = Less i i32[][3]
        end
        def last x -> y
          y = StridedSlice x i32[1][-1] i32[1][0] i32[1][1] shrink_axis_mask=1
        end
        def seed x -> y
          y = Identity f32[][1]
        end
        def step i x -> next longer
          next = AddV2 i i32[][1]
          previous = If i x then_branch=@last else_branch=@seed
          doubled = Mul previous f32[1][2]
          longer = ConcatV2 x doubled i32[][0]
        end
        w = While i32[][0] f32[0][] cond=@more body=@step
        """;
    run(read(graph, "w:1")).gives("", "f32[3][2, 4, 8]");
  }

  @Test
  void refusesARankThatChanges() {
    String graph =
        "def go x -> p\np = Identity bool[][true]\nend\ndef up x -> y\ny = ExpandDims x i32[][0]\nend\nx: f32[]\nw = While x cond=@go body=@up";
    assertThatThrownBy(() -> read(graph, "w"))
        .hasMessageContaining("its type and rank must be fixed")
        .hasMessageContaining("node w");
  }

  @Test
  void refusesRecursion() {
    assertThatThrownBy(
            () -> read("def f x -> y\ny = f x\nend\nx: f32[]\ny = PartitionedCall x f=@f", "y"))
        .hasMessageContaining("as in a recursive function");
  }

  @Test
  void listsEveryProblemOnceAndGroupsThemByKind() {
    String graph = "x: f32[]\na = Odd x\nb = Neg a\nc = Odd b\nd = EagerPyFunc x\ny = AddV2 c d";
    assertThatThrownBy(() -> read(graph, "y"))
        .isInstanceOfSatisfying(
            Refusal.class,
            refusal ->
                assertThat(refusal.diagnostics())
                    .extracting(Diagnostic::code)
                    .containsExactly(Code.UNSUPPORTED_OP, Code.PYTHON_FUNCTION))
        .hasMessageContaining("Odd is not supported\n  in node a\n  in node c\n  hint:");
  }

  @Test
  void aSideEffectThatFailsIsNotDropped() {
    String graph =
        "def f x -> x ^effect\neffect = Odd x\nend\nx: f32[]\ny = StatefulPartitionedCall x f=@f";
    assertThatThrownBy(() -> read(graph, "y")).hasMessageContaining("in node effect");
  }

  @Test
  void dropsAnAssertionWithItsMessage() {
    assertThat(
            ops(
                read(
                    "x: f32[]\ntext = StringFormat x\ncheck = Assert bool[][true] text\ny = Neg x ^check",
                    "y")))
        .containsExactly("nn.neg");
  }

  @Test
  void aFunctionFindsTheOutputsThatFollowAList() {
    String graph =
        """
        def halves v -> s:output_values:1 s:output_shape:0
        s = SparseSplit i64[][0] i64[2,1][0,2] v i64[1][3] num_split=2
        end
        x: f32[2]
        y = PartitionedCall x f=@halves
        """;
    run(read(graph, "y y:1")).gives("f32[2][5, 6]", "f32[1][6], i64[1][2]");
  }
}
