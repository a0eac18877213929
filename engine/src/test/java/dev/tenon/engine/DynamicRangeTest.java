package dev.tenon.engine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Integers;
import dev.tenon.core.nn.Layers;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.List;
import org.junit.jupiter.api.Test;

/** How a hybrid layer rounds ties. The expected values are those of the real LiteRT. */
final class DynamicRangeTest {
  @Test
  void anAsymmetricInputRoundsToEvenWhateverItsZeroPoint() {
    check(
        true,
        new float[] {-101, 154, 0.5f, 1.5f, 2.5f, -0.5f, -1.5f, -2.5f, 40.5f, 41.5f},
        new float[] {-101, 154, 0, 2, 2, 0, -2, -2, 40, 42});
  }

  @Test
  void aSymmetricInputRoundsAwayFromZero() {
    check(
        false,
        new float[] {-127, 127, 0.5f, 1.5f, 2.5f, -0.5f, -1.5f, -2.5f, 40.5f, 41.5f},
        new float[] {-127, 127, 1, 2, 3, -1, -2, -3, 41, 42});
  }

  private static void check(boolean asymmetric, float[] input, float[] expected) {
    int n = input.length;
    Trial t = new Trial(0);
    Value x = t.input(Tensor.floats(Shape.of(1, n), input));
    Tensor identity =
        Tensor.ofLongs(
            new TensorType(DType.I8, Shape.of(n, n), Quantization.perTensor(1, 0)),
            i -> i / n == i % n ? 1 : 0);
    Layers.FullyConnected layer =
        new Layers.FullyConnected(x, Value.of(identity), t.b.zeros(DType.F32, Shape.of(n)));
    Block block = t.b.finish(List.of(t.b.emit(new Integers.Hybrid(layer, asymmetric))));
    assertThat(new Evaluator(new State(List.of())).run(block, t.inputs).getFirst().toFloats())
        .containsExactly(expected);
    try (Engine engine = new Engine(Backends.best())) {
      assertThat(Rig.run(engine, block, t.inputs, 1, 1).results().getFirst().toFloats())
          .containsExactly(expected);
    }
  }
}
