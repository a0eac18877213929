package dev.tenon.engine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A layer whose weights are packed on several threads, and whose output is prefetched. */
final class LargeLayerTest {
  private static final int DEPTH = 301;
  private static final int CHANNELS = 699;

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void theIdentityGivesEveryWeight(boolean storedTransposed) {
    Trial t = new Trial(0);
    Value x =
        t.input(
            Tensor.ofDoubles(
                TensorType.of(DType.F32, DEPTH, DEPTH), i -> i / DEPTH == i % DEPTH ? 1 : 0));
    Tensor columns = t.weights(1, DEPTH, CHANNELS).tensor();
    Value filter =
        storedTransposed
            ? t.b.moveAxis(Value.of(columns), 0, 1)
            : Value.of(columns.transpose(List.of(1, 0)));
    Value bias = t.b.zeros(DType.F32, Shape.of(CHANNELS));
    Block block = t.b.finish(List.of(t.b.emit(new FullyConnected(x, filter, bias))));
    try (Engine engine = new Engine(Backends.best())) {
      assertThat(Rig.run(engine, block, t.inputs, 1, 1).results().getFirst().toFloats())
          .isEqualTo(columns.toFloats());
    }
  }
}
