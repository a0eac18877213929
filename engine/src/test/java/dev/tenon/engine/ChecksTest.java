package dev.tenon.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tenon.core.build.Copier;
import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.core.text.IrParser;
import dev.tenon.engine.plan.StepInfo;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

final class ChecksTest {
  /**
   * A map over the rows of x, which asserts that it stays below a limit, and writes row k + shift.
   */
  private static final String MAP =
      """
      (%x: f32[8,128,128], %limit: i32[], %shift: i32[]) {
        %i, %a = nn.while initial=[i32[][0], %x],
          condition=(%j: i32[], %l: f32[8,128,128]) { %c = nn.less %j, i32[][6]  return %c },
          body=(%k: i32[], %list: f32[8,128,128]) {
            %ok = nn.less %k, %limit
            nn.assert %ok, data=[%k, %limit], message="step {0} is not below {1}"
            %row = nn.gather %x, %k, axis=0, batchAxes=0
            %t = nn.tanh %row
            %y = nn.expand_dims %t, axis=0
            %moved = nn.add %k, %shift
            %at = nn.checked_index %moved, i32[][8]
            %one = nn.reshape %at, i32[1][1]
            %begin = nn.concat data=[%one, i32[2][0, 0]], axis=0
            %written = nn.update_slice %list, %y, %begin
            %next = nn.add %k, i32[][1]
            return %next, %written
          }
        return %a
      }
      """;

  private final Engine engine = new Engine(Backends.best());

  @AfterEach
  void close() {
    engine.close();
  }

  private static List<Tensor> mapInputs(int limit, int shift) {
    return List.of(
        Tensor.zeros(TensorType.of(DType.F32, 8, 128, 128)),
        Tensor.scalar(DType.I32, limit),
        Tensor.scalar(DType.I32, shift));
  }

  private static List<Tensor> tensors(String literals) {
    return IrParser.parseBlock("() { return " + literals + " }").results().stream()
        .map(Value::tensor)
        .toList();
  }

  private void assertFails(Block block, List<Tensor> inputs, int threads, String message) {
    assertThatThrownBy(() -> new Evaluator(new State(List.of())).run(block, inputs))
        .hasMessageContaining(message);
    assertThatThrownBy(() -> Rig.run(engine, block, inputs, threads, 1))
        .hasMessageContaining(message);
  }

  @ParameterizedTest
  @ValueSource(ints = {1, 2})
  void aLoopWithChecksStaysTunedAndReportsItsFirstFailure(int threads) {
    Block block = IrParser.parseBlock(MAP);
    Rig.Outcome outcome = Rig.run(engine, block, mapInputs(6, 2), threads, 2);
    assertThat(outcome.kernels()).doesNotContain(StepInfo.REFERENCE, StepInfo.CONTROL);
    assertThat(outcome.kernels().contains("parallel loop")).isEqualTo(threads > 1);
    assertFails(block, mapInputs(2, 0), threads, "step 2 is not below 2");
    assertFails(block, mapInputs(6, 4), threads, "the index 8 is outside 0 to 7");
    assertFails(block, mapInputs(6, -1), threads, "the index -1 is outside 0 to 7");
  }

  @Test
  void everyElementMustHoldInTheBranchThatRuns() {
    Block block =
        IrParser.parseBlock(
            """
            (%p: bool[], %x: f32[?]) {
              nn.if %p,
                then=() {
                  %ok = nn.less %x, f32[][10]
                  nn.assert %ok, data=[%x], message="too large: {0}"
                  return
                },
                otherwise=() { return }
              return %x
            }
            """);
    String large = "f32[11][1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 1]";
    for (String fine : List.of("bool[][false], " + large, "bool[][true], f32[0][]"))
      assertThat(Rig.run(engine, block, tensors(fine), 1, 1).results())
          .containsExactly(tensors(fine).getLast());
    assertFails(block, tensors("bool[][true], " + large), 1, "9.0 10.0 ...]");
  }

  @Test
  void anAssertionOnSizesSpeaksBeforeTheOpThatItGuards() {
    Block block =
        IrParser.parseBlock(
            """
            (%x: f32[?]) {
              %shape = nn.shape_of %x, indexType=i32
              %ok = nn.equal %shape, i32[1][4]
              nn.assert %ok, data=[%shape], message="four are needed, not {0}"
              %y = nn.reshape %x, i32[2][2, 2]
              return %y
            }
            """);
    Block fixed = new Copier().copy(block, List.of(TensorType.of(DType.F32, 4)));
    assertThat(Rig.run(engine, fixed, tensors("f32[4][1, 2, 3, 4]"), 1, 1).kernels())
        .doesNotContain("check");
    assertThat(Rig.run(engine, block, tensors("f32[4][1, 2, 3, 4]"), 1, 1).results())
        .isEqualTo(tensors("f32[2,2][1, 2, 3, 4]"));
    assertFails(block, tensors("f32[3][1, 2, 3]"), 1, "four are needed, not [3]");
  }
}
