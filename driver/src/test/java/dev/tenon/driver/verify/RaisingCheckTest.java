package dev.tenon.driver.verify;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.compiler.raise.Raising;
import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Copier;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Rearrangements.Reverse;
import dev.tenon.formats.ModelFile;
import dev.tenon.formats.io.ReadOptions;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

final class RaisingCheckTest {
  private static final String NETWORK =
      """
      func.func @main(%x: tensor<2x8x31x30xf32>, %k: tensor<12x4x3x3xf32>, %w: tensor<7x9xf32>) -> tensor<2x12x9xf32> {
        %c = stablehlo.convolution(%x, %k) dim_numbers = [b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1],
            window = {stride = [2, 2], pad = [[1, 1], [0, 1]]} {batch_group_count = 1 : i64, feature_group_count = 2 : i64}
            : (tensor<2x8x31x30xf32>, tensor<12x4x3x3xf32>) -> tensor<2x12x16x15xf32>
        %t = stablehlo.tanh %c : tensor<2x12x16x15xf32>
        %least = stablehlo.constant dense<0xFF800000> : tensor<f32>
        %p = "stablehlo.reduce_window"(%t, %least) <{window_dimensions = array<i64: 1, 1, 3, 3>, window_strides = array<i64: 1, 1, 2, 2>}> ({
        ^bb0(%a: tensor<f32>, %b: tensor<f32>):
          %m = stablehlo.maximum %a, %b : tensor<f32>
          stablehlo.return %m : tensor<f32>
        }) : (tensor<2x12x16x15xf32>, tensor<f32>) -> tensor<2x12x7x7xf32>
        %d = stablehlo.dot_general %p, %w, contracting_dims = [2] x [0] : (tensor<2x12x7x7xf32>, tensor<7x9xf32>) -> tensor<2x12x7x9xf32>
        %zero = stablehlo.constant dense<0.0> : tensor<f32>
        %s = stablehlo.reduce(%d init: %zero) applies stablehlo.add across dimensions = [2] : (tensor<2x12x7x9xf32>, tensor<f32>) -> tensor<2x12x9xf32>
        return %s : tensor<2x12x9xf32>
      }
      """;

  @TempDir Path folder;

  @Test
  void aRightRaisingIsVerified() throws IOException {
    Program source = read(NETWORK);
    assertThat(Workload.affordable(source)).isNotSameAs(source);
    try (Checker checker = new Checker(source, Map.of())) {
      assertThat(checker.check(() -> source).summary()).startsWith("verified");
    }
  }

  /** The engine gives the memory of an op's first operand to a copy of its second. */
  @Test
  void operandsOutliveTheirPlacesInTheEngine() throws IOException {
    Program source =
        read(
            """
            func.func @main(%x: tensor<4000x64xf32>, %gain: tensor<64xf32>) -> tensor<4000x64xf32> {
              %t = stablehlo.tanh %x : tensor<4000x64xf32>
              %all = stablehlo.broadcast_in_dim %gain, dims = [1] : (tensor<64xf32>) -> tensor<4000x64xf32>
              %y = stablehlo.multiply %t, %all : tensor<4000x64xf32>
              return %y : tensor<4000x64xf32>
            }
            """);
    assertThat(Workload.of(Raising.apply(source)).needsEngine()).isTrue();
    try (Checker checker = new Checker(source, Map.of())) {
      assertThat(checker.check(() -> source).summary()).startsWith("verified");
    }
  }

  @Test
  void aFaultInRaisingAnyOpIsFoundAndNamed() throws IOException {
    Program source = read(NETWORK);
    List<RecordedCall> calls = new Reference(Raising.apply(source), Map.of()).calls();
    for (String op : List.of("convolution", "tanh", "reduce_window", "dot_general", "reduce")) {
      Verdict verdict =
          new RaisingCheck(source, mirroring("stablehlo." + op), calls)
              .extend(new Verdict.Agrees(0, "", List.of()));
      assertThat(verdict.summary())
          .startsWith("verification failed: raising stablehlo." + op + " ");
    }
  }

  @Test
  void anOpThatIsTooCostlyToCheckIsReported() throws IOException {
    Program source =
        read(
            """
            func.func @main(%x: tensor<3000xf32>) -> tensor<f32> {
              %all = stablehlo.broadcast_in_dim %x, dims = [1] : (tensor<3000xf32>) -> tensor<2000x3000xf32>
              %least = stablehlo.constant dense<0xFF800000> : tensor<f32>
              %m = stablehlo.reduce(%all init: %least) applies stablehlo.maximum across dimensions = [0, 1] : (tensor<2000x3000xf32>, tensor<f32>) -> tensor<f32>
              return %m : tensor<f32>
            }
            """);
    try (Checker checker = new Checker(source, Map.of())) {
      assertThat(checker.check(() -> Raising.apply(source)).summary())
          .startsWith("partly verified")
          .contains("the raising of stablehlo.reduce");
    }
  }

  private Program read(String text) throws IOException {
    return ModelFile.find(Files.writeString(folder.resolve("model.mlir"), text))
        .read(ReadOptions.WHOLE);
  }

  /** A raising that gets one kind of op the wrong way round along its last axis. */
  private static UnaryOperator<Program> mirroring(String mnemonic) {
    Copier faulty =
        new Copier() {
          @Override
          protected List<Value> emit(Op op, Builder b) {
            List<Value> results = b.emitAll(op);
            if (!op.mnemonic().equals(mnemonic)) return results;
            Value y = results.getFirst();
            return b.emitAll(new Reverse(y, List.of(y.rank() - 1)));
          }
        };
    return program ->
        Raising.apply(program.mapBodies(body -> faulty.copy(body, body.parameterTypes())));
  }
}
