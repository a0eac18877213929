package dev.tenon.driver;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.tenon.compiler.Passes;
import dev.tenon.core.build.Assertions;
import dev.tenon.core.ir.Program;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.formats.ModelFile;
import dev.tenon.formats.io.ReadOptions;
import dev.tenon.formats.numpy.Npz;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

/**
 * The example's .tflite, in builtins alone, trains on the real LiteRT as its source does in
 * TensorFlow.
 */
final class TrainingOnLiteRtTest {
  @Test
  void followsTensorFlowsLoss() {
    Path example = Path.of("../examples/training");
    Map<String, Tensor> data = Npz.read(example.resolve("batches.npz"));
    ReadOptions train =
        new ReadOptions(List.of("train"), true, List.of(), List.of(), Map.of(), Map.of());
    Program program =
        Passes.optimize(
            Assertions.removed(ModelFile.find(example.resolve("saved_model")).read(train)));
    try (LiteRt runtime = new LiteRt(LiteRt.bytes(program), LiteRt.Resolver.STOCK)) {
      for (int step = 0; step < 20; step++) {
        List<Tensor> batch = List.of(row(data.get("images"), step), row(data.get("labels"), step));
        assertThat(runtime.call("train", batch).getFirst().getDouble(0))
            .isCloseTo(data.get("losses").getDouble(step), within(1e-4));
      }
    }
  }

  private static Tensor row(Tensor all, int index) {
    Shape shape = all.shape().from(1);
    return all.gather(shape, i -> index * shape.count() + i);
  }
}
