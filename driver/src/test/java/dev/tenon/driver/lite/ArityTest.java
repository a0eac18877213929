package dev.tenon.driver.lite;

import static dev.tenon.driver.lite.Graph.f32;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.formats.io.ReadOptions;
import dev.tenon.formats.tflite.read.LiteReader;
import dev.tenon.formats.tflite.schema.Builtin;
import dev.tenon.formats.tflite.schema.LiteModel;
import dev.tenon.formats.tflite.schema.Options;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** A damaged file may give an operator any number of inputs and outputs. */
final class ArityTest {
  private static LiteModel model(Builtin builtin, int inputs, int outputs, boolean indices) {
    Graph g = new Graph();
    List<Integer> operands =
        IntStream.range(0, inputs)
            .mapToObj(
                i ->
                    i > 0 && indices ? g.constant(Tensor.scalar(DType.I32, 1)) : g.input(f32(2, 2)))
            .toList();
    List<Integer> results = IntStream.range(0, outputs).mapToObj(_ -> g.tensor(f32(2, 2))).toList();
    g.op(Options.of(builtin), operands, results);
    return g.model(results.toArray(Integer[]::new));
  }

  @Test
  void everyOperatorIsReadOrRefused() {
    for (Builtin builtin : Builtin.values())
      for (int inputs = 0; inputs <= 4; inputs++)
        for (int outputs = 0; outputs <= 3; outputs++)
          for (boolean indices : List.of(false, true)) {
            LiteModel model = model(builtin, inputs, outputs, indices);
            Throwable thrown = catchThrowable(() -> LiteReader.read(model, ReadOptions.WHOLE));
            if (thrown != null)
              assertThat(thrown)
                  .as("%s with %d inputs and %d outputs", builtin, inputs, outputs)
                  .isInstanceOf(Refusal.class);
          }
  }

  @Test
  void aMissingOutputIsNamed() {
    assertThatThrownBy(() -> LiteReader.read(model(Builtin.TOPK_V2, 2, 0, true), ReadOptions.WHOLE))
        .hasMessageContaining("TOPK_V2 has no output 1");
  }
}
