package dev.tenon.driver.device;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.core.device.Release;
import dev.tenon.core.ir.Program;
import dev.tenon.core.tensor.DType;
import dev.tenon.driver.OperatorCase;
import dev.tenon.driver.quantize.QuantizedCase;
import dev.tenon.formats.io.WriteOptions;
import dev.tenon.formats.tflite.schema.Builtin;
import dev.tenon.formats.tflite.schema.LiteModel;
import dev.tenon.formats.tflite.schema.LiteModel.Slot;
import dev.tenon.formats.tflite.schema.LiteModel.Subgraph;
import dev.tenon.formats.tflite.write.KernelHistory;
import dev.tenon.formats.tflite.write.LiteTarget;
import dev.tenon.formats.tflite.write.LiteWriter;
import java.util.List;
import java.util.Objects;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A file claims no runtime on which try_operators.py found it wrong. */
final class KernelHistoryTest {
  private static OperatorCase floats(String line) {
    return OperatorCase.of(line, DType.F32).getFirst();
  }

  private static Subgraph quantized(String mode, String line) {
    Program program =
        QuantizedCase.of(floats(line)).stream()
            .filter(each -> each.text().startsWith(mode + " ("))
            .findFirst()
            .orElseThrow()
            .program()
            .apply(LiteTarget.STOCK);
    return LiteWriter.write(program, WriteOptions.DEFAULT).subgraphs().getFirst();
  }

  private static List<Slot> inputs(Subgraph graph, Builtin builtin) {
    return graph.operators().stream()
        .filter(each -> each.builtin() == builtin)
        .flatMap(each -> each.inputs().stream().limit(2))
        .map(graph.tensors()::get)
        .toList();
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      2.15.0 | mul %T[2,3,2,2,3], %T[3]
      2.14.0 | pad %T[2,3], i64[2,2][1, 0, 2, 1], T[][0]
      2.10.0 | matmul %T[2,2,2,3,4], %T[2,2,2,4,3], transposeLhs=false, transposeRhs=false""")
  void theMetadataNamesTheFirstRuntimeThatIsRight(String least, String line) {
    Program program = floats(line).program();
    LiteModel stock = LiteWriter.write(program, WriteOptions.DEFAULT);
    assertThat(
            Objects.requireNonNull(stock.metadata().get(LiteModel.MIN_RUNTIME))
                .bytes()
                .getString(0))
        .isEqualTo(least);
    Release old = Release.parse("2.7");
    LiteModel rewritten =
        LiteWriter.write(
            program, new WriteOptions(null, old, null, WriteOptions.Quantized.AS_FOUND));
    assertThat(KernelHistory.newest(rewritten.subgraphs()).since()).isLessThanOrEqualTo(old);
  }

  @Test
  void aSixteenBitDenseLayerGetsAMatrix() {
    Subgraph graph = quantized("int16x8", "fully_connected %F[2,3,32], #F[40,32], #F[40]");
    assertThat(inputs(graph, Builtin.FULLY_CONNECTED).getFirst().type().shape().sizes())
        .containsExactly(6, 32);
  }

  @Test
  void aHybridConvolutionWithEqualScalesGetsOne() {
    Subgraph graph =
        quantized("dynamic", "conv %F[1,5,5,32], #F[8,3,3,32], #F[8], window(1 1; 1 1; same)");
    assertThat(
            Objects.requireNonNull(inputs(graph, Builtin.CONV_2D).getLast().type().quantization())
                .scales())
        .hasSize(1);
  }

  @Test
  void aProductIsHybridOnlyOverOneBatchAxis() {
    String product = "matmul %%F[%d,2,3,32], #F[2,32,32], transposeLhs=false, transposeRhs=false";
    assertThat(
            inputs(quantized("dynamic", product.formatted(1)), Builtin.BATCH_MATMUL)
                .getLast()
                .type()
                .dtype())
        .isEqualTo(DType.I8);
    assertThat(
            inputs(quantized("dynamic", product.formatted(2)), Builtin.BATCH_MATMUL)
                .getLast()
                .type()
                .dtype())
        .isEqualTo(DType.F32);
  }
}
