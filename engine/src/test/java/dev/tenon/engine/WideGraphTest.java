package dev.tenon.engine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

final class WideGraphTest {
  private static final int HEADS = 25_000;

  /** Planning that is quadratic in the parts of a join takes minutes over this. */
  @Test
  void thousandsOfHeadsWriteToTheirPlacesInAJoin() {
    Builder b = new Builder();
    Tensor input = Tensor.floats(Shape.of(2), 0, 1);
    Value x = b.parameter(input.type());
    List<Value> heads =
        IntStream.range(0, HEADS)
            .mapToObj(i -> b.add(x, Value.of(Tensor.floats(Shape.of(2), 2 * i, 2 * i))))
            .toList();
    Block block = b.finish(List.of(b.concat(heads, 0)));
    try (Engine engine = new Engine(Backends.best())) {
      assertThat(Rig.run(engine, block, List.of(input), 1, 1).results())
          .containsExactly(Tensor.ofLongs(TensorType.of(DType.F32, 2 * HEADS), i -> i));
    }
  }
}
