package dev.tenon.driver;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.compiler.Passes;
import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Program;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.core.tensor.Tolerance;
import dev.tenon.formats.ModelFile;
import dev.tenon.formats.io.ReadOptions;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A pixel without data spoils only the results whose window it is in. */
final class ResamplingTest {
  private static final String OPERANDS =
      """
      node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } }
        attr { key: "shape" value { shape { dim { size: 1 } dim { size: 8 } dim { size: 8 } dim { size: 1 } } } } }
      node { name: "size" op: "Const" attr { key: "dtype" value { type: DT_INT32 } }
        attr { key: "value" value { tensor { dtype: DT_INT32 tensor_shape { dim { size: 2 } } int_val: 4 } } } }
      node { name: "scale" op: "Const" attr { key: "dtype" value { type: DT_FLOAT } }
        attr { key: "value" value { tensor { dtype: DT_FLOAT tensor_shape { dim { size: 2 } } float_val: 0.5 } } } }
      node { name: "shift" op: "Const" attr { key: "dtype" value { type: DT_FLOAT } }
        attr { key: "value" value { tensor { dtype: DT_FLOAT tensor_shape { dim { size: 2 } } float_val: 0 } } } }
      """;

  @ParameterizedTest
  @ValueSource(
      strings = {
        "op: 'ResizeArea' input: ['x', 'size']",
        "op: 'ScaleAndTranslate' input: ['x', 'size', 'scale', 'shift']"
            + " attr { key: 'kernel_type' value { s: 'box' } }"
      })
  void nanStaysInItsWindow(String node, @TempDir Path folder) throws IOException {
    Path file =
        Files.writeString(
            folder.resolve("graph.pbtxt"), OPERANDS + "node { name: 'y' " + node + " }");
    Program program = Passes.optimize(ModelFile.find(file).read(ReadOptions.WHOLE));
    List<Tensor> image = List.of(onesWithNaN(8, 2 * 8 + 4));
    Tensor expected = onesWithNaN(4, 4 + 2);

    Tensor actual =
        new Evaluator(new State(List.of())).run(program.bodies().getFirst(), image).getFirst();
    assertThat(Tolerance.F32.mismatch(actual, expected)).isEmpty();
  }

  private static Tensor onesWithNaN(int side, int at) {
    return Tensor.ofDoubles(
        TensorType.of(DType.F32, 1, side, side, 1), i -> i == at ? Double.NaN : 1);
  }
}
