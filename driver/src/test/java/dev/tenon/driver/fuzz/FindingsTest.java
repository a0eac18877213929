package dev.tenon.driver.fuzz;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Program;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Samples;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.core.text.IrParser;
import dev.tenon.driver.LiteRt;
import dev.tenon.formats.tflite.schema.Buffers;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.concurrent.CancellationException;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The smallest form of each kind of fault that fuzzing, or reading with it in mind, has found. */
final class FindingsTest {
  private static final int DEEP = 20_000;

  private static void refuses(String mlir, String message) {
    assertThatThrownBy(() -> FuzzTarget.stablehlo(mlir.getBytes(UTF_8)))
        .isInstanceOf(Refusal.class)
        .hasMessageContaining(message);
  }

  private static List<Tensor> evaluate(String block) {
    Block body = IrParser.parseBlock(block);
    return new Evaluator(new State(List.of()))
        .run(body, body.parameterTypes().stream().map(new Samples(0, 1)::next).toList());
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      '' | module {
      '#a = ' | [
      '#a = ' | {a =
      '#a = ' | array<i1:
      '!a = ' | tuple<
      '!a = ' | (
      """)
  void deepMlirIsRefused(String start, String level) {
    refuses(start + level.repeat(DEEP), "needs 101 levels");
  }

  @Test
  void otherRepeatsInMlirDoNotUseTheStack() {
    refuses("{-# " + "a: {".repeat(DEEP), "the file ends");
    refuses("stablehlo.convolution " + "window = {".repeat(DEEP), "a window cannot hold a window");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      '#a0 = 1' | '#aN = [#aP, #aP]' | its references written out
      !a0 = i1 | !aN = tuple<!aP, !aP> | its references written out
      !a0 = i1 | !aN = tuple<tensor<!aP>, tensor<!aP>> | its references written out
      '#a0 = 1' | '#aN = [#aP]' | needs 101 levels
      """)
  void aliasesCountAtEachUse(String first, String next, String message) {
    refuses(
        IntStream.range(1, 200)
            .mapToObj(i -> next.replace("N", "" + i).replace("P", "" + (i - 1)))
            .collect(Collectors.joining("\n", first + "\n", "")),
        message);
  }

  @Test
  void deepIrIsRefused() {
    assertThatThrownBy(
            () -> evaluate("(%x: f32[]) { %y = nn.neg %x @ " + "fused {parts=[".repeat(DEEP)))
        .isInstanceOf(Refusal.class)
        .hasMessageContaining("needs 101 levels");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      nn.reshape %x, i32[2000000000][1] | a list of sizes needs
      stablehlo.reduce_window inputs=[%x], initial=[f32[][0]], window=[1], sliding={strides=[1], low=[0], high=[-4], baseDilations=[1], windowDilations=[1]}, body=(%a: f32[], %b: f32[]) { return %a } | removes more than an extent of 3
      nn.unpack f32[2000000000][1], axis=0, count=2000000000 | a list of results needs
      nn.pad %x, i64[1,2][9223372036854775807], f32[][0] | does not fit in 64 bits
      """)
  void impossibleSizesAreRefused(String op, String message) {
    assertThatThrownBy(() -> evaluate("(%x: f32[3]) { %y = " + op + " return %y }"))
        .isInstanceOf(Refusal.class)
        .hasMessageContaining(message);
  }

  @Test
  void aPoolVisitsOnlyTheCellsOnItsInput() {
    String window =
        "window={strides=[1, 1], dilations=[1, 1], before=[0, 0], after=[0, 0], same=true}";
    assertThat(
            evaluate(
                    "() { %y = nn.max_pool f32[1,2,2,1][1, 4, 2, 3], extents=[2000000000, 2000000000], "
                        + window
                        + " return %y }")
                .getFirst()
                .toFloats())
        .containsExactly(4, 4, 4, 4);
  }

  @Test
  void anExponentHasOneSign() {
    refuses("#a = 1.00000000000000000e+-2", "expected an exponent");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "nn.concat data=[%x, %q], axis=0",
        "nn.pack data=[%q, %x], axis=0",
        "nn.select bool[][true], %x, %q"
      })
  void elementsThatAreCopiedTogetherAreStoredAlike(String op) {
    String block =
        "(%x: f32[3], %q: i8[3] quantized{scales=[1], zeroPoints=[0], axis=-1, blockSize=0}) { %y = "
            + op
            + " return %y }";
    assertThatThrownBy(() -> IrParser.parseBlock(block))
        .hasMessageContaining("the element types differ");
  }

  @Test
  void aProgramHasASignature() {
    assertThatThrownBy(() -> IrParser.parse("tenon.ir 1", "model"))
        .hasMessageContaining("expected a signature");
  }

  @Test
  void aHugeWindowIsNotUnrolled() {
    Block body =
        IrParser.parseBlock(
            "(%x: f32[1,6,6,2]) { %y = nn.max_pool %x, extents=[2, 5000000], window={strides=[1, 1], dilations=[2, 1], before=[0, 0], after=[0, 0], same=true} return %y }");
    assertThatThrownBy(() -> LiteRt.bytes(Program.of(body)))
        .hasMessageContaining("a window as slices needs");
  }

  @Test
  void anInterruptEndsTheEvaluationOfRegions() {
    Thread.currentThread().interrupt();
    try {
      assertThatThrownBy(() -> evaluate("(%x: f32[]) { return %x }"))
          .isInstanceOf(CancellationException.class);
    } finally {
      Thread.interrupted();
    }
  }

  @Test
  void aPoolsPositionsAreSoughtOnlyOnItsInput() {
    String window =
        "window={strides=[1, 1], dilations=[1, 1], before=[0, 0], after=[0, 0], same=true}";
    assertThat(
            evaluate(
                    "() { %y = nn.pool_position f32[1,1,2,1][1, 4], extents=[1, 2000000001], "
                        + window
                        + " return %y }")
                .getFirst()
                .toLongs())
        .containsExactly(1_000_000_001, 1_000_000_000);
  }

  @Test
  void aPackedScalarIsReadLikeAnyOther() {
    Tensor packed = Buffers.decode(TensorType.of(DType.I4), MemorySegment.ofArray(new byte[] {3}));
    assertThat(packed.getLong(0)).isEqualTo(3);
  }
}
