package dev.tenon.engine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.engine.emit.Machine;
import dev.tenon.engine.kernel.GemmKernel;
import dev.tenon.engine.kernel.GemmTypes;
import dev.tenon.engine.run.EngineSession;
import dev.tenon.engine.x86.GuardedMemory;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Sums of four products in 16 bits are exact, also for weights on both sides of their limit. */
final class SmallWeightsTest {
  private static final int DEPTH = 264;

  /** The places of the four weights that meet in one sum, from the start of a pair of steps. */
  private static final int[] TOGETHER = {0, 1, 4, 5};

  @ParameterizedTest
  @CsvSource({"5, 4, true", "70, 25, true", "160, 50, true", "32, 900, false"})
  void theSumsAreExact(int channels, int planted, boolean suits) {
    Trial t = new Trial(channels);
    long[] weights = t.random.longs((long) channels * DEPTH, -32, 33).toArray();
    for (int i = 0; i < planted; i++) {
      int first = 8 * t.random.nextInt(weights.length / 8) + t.oneOf(0, 2);
      int sign = t.oneOf(-1, 1);
      long[] four = {64, 60, t.between(4, 5), t.oneOf(0, -1, 64)};
      for (int j = 0; j < four.length; j++) weights[first + TOGETHER[j]] = sign * four[j];
    }
    Quantization whole = Quantization.perTensor(1, 0);
    Tensor filter =
        Tensor.ofLongs(
            new TensorType(DType.I8, Shape.of(channels, DEPTH), whole), i -> weights[(int) i]);
    Value x = t.b.parameter(new TensorType(DType.U8, Shape.partial(-1, DEPTH), whole));
    FullyConnected layer =
        new FullyConnected(
            t.b.emit(new Dequantize(x)),
            t.b.emit(new Dequantize(Value.of(filter))),
            t.b.zeros(DType.F32, Shape.of(channels)));
    Block block = t.b.finish(List.of(t.b.emit(layer)));
    AttentionTest.Recording backend =
        new AttentionTest.Recording(Backends.best(), new ArrayList<>());
    try (Engine engine = new Engine(backend, new GuardedMemory());
        EngineSession session = engine.open(new State(List.of()), 2)) {
      for (long rows : new long[] {2, 1, 3, 4, 13}) {
        List<Tensor> inputs =
            List.of(
                Tensor.ofLongs(
                    x.type().with(Shape.of(rows, DEPTH)),
                    i -> i < DEPTH ? 255 : t.between(0, 255)));
        assertThat(session.run(block, inputs).getFirst().toFloats())
            .isEqualTo(
                new Evaluator(new State(List.of())).run(block, inputs).getFirst().toFloats());
      }
    }
    assertThat(
            backend.compiled().stream()
                .anyMatch(
                    spec ->
                        spec instanceof GemmKernel gemm
                            && gemm.arithmetic() == GemmTypes.SMALL_BYTES))
        .isEqualTo(suits && backend.machine().dot() == Machine.Dot.HALVES);
  }
}
