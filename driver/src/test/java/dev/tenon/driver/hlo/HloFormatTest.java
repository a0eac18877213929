package dev.tenon.driver.hlo;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tenon.compiler.Passes;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Program;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.formats.stablehlo.bytecode.Version;
import java.io.IOException;
import java.util.List;
import java.util.function.Function;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The text and the artifacts that JAX does not write, and what is refused. */
final class HloFormatTest {
  private static final List<Tensor> INPUT = List.of(Tensor.floats(Shape.of(2), 1, -2));

  /** A module whose one argument is %x, and whose result is %y. V is the type of both. */
  private static String module(String body) {
    return ("func.func @main(%x: V) -> V {\n  " + body + "\n  return %y : V\n}\n")
        .replaceAll("\\bV\\b", "tensor<2xf32>");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      textBlock =
          """
      %y = "stablehlo.add"(%x, %x) : (V, V) -> V loc(fused["a", "b":1:2])                           | 2 -4
      %y = stablehlo.constant dense<[0x3FC00000, 0xFF800000]> : V                                   | 1.5 -Infinity
      %y = stablehlo.constant dense<"0x0000803F00000040"> : V                                       | 1 2
      %y = stablehlo.constant dense<"0x00004040"> : V                                               | 3 3
      %y = chlo.square %x : V -> V // A comment.                                                    | 1 4
      %t = stablehlo.tuple %x, %x : tuple<V, V> %y = stablehlo.get_tuple_element %t[1] : (tuple<V, V>) -> V | 1 -2
      %q = stablehlo.uniform_quantize %x : (V) -> tensor<2x!quant.uniform<i8<-2:127>:f32, 0.75:0>> %y = stablehlo.uniform_dequantize %q : (tensor<2x!quant.uniform<i8<-2:127>:f32, 0.75:0>>) -> V | 0.75 -1.5
      %y = "stablehlo.all_gather"(%x) {all_gather_dim = 0 : i64, replica_groups = dense<0> : tensor<1x1xi64>} : (V) -> V | 1 -2
      %y = "stablehlo.collective_permute"(%x) {source_target_pairs = dense<> : tensor<0x2xi64>} : (V) -> V | 0 0
      %y = "stablehlo.batch_norm_inference"(%x, %x, %x, %x, %x) {epsilon = 3.0 : f32, feature_index = 0 : i64} : (V, V, V, V, V) -> V | 1 -2
      """)
  void reads(String body, String expected) throws IOException {
    Program program = Modules.read(module(body));
    for (Program each :
        List.of(program, Passes.optimize(program), Modules.read(Modules.text(program)))) {
      assertThat(Modules.evaluate(each, INPUT).getFirst().toDoubles())
          .containsExactly(
              Stream.of(expected.split(" ")).mapToDouble(Double::parseDouble).toArray());
    }
  }

  @Test
  void readsAliasesResourcesAndNames() throws IOException {
    Program program =
        Modules.read(
            """
        !pair = tensor<2xf32>
        module @m attributes {mhlo.num_replicas = 1 : i32} {
          func.func public @main(%x: !pair {tenon.name = "gr\\C3\\B6\\C3\\9Fe \\22"}) -> (!pair {tenon.name = "sum"}) {
            %w = stablehlo.constant dense_resource<weights> : !pair
            %y = stablehlo.add %x, %w : !pair loc(#place)
            return %y : !pair
          }
        }
        #place = loc("dense_1")
        {-# dialect_resources: { builtin: { weights: "0x040000000000803F00000040" } } #-}
        """);
    for (Program each :
        List.of(
            program,
            Modules.read(Modules.text(program)),
            Modules.read(Modules.artifact(program, Version.DEFAULT)))) {
      assertThat(each.signatures().getFirst().inputs()).containsExactly("größe \"");
      assertThat(each.signatures().getFirst().outputs()).containsExactly("sum");
      assertThat(each.bodies().getFirst().operations().getFirst().location().describe())
          .contains("dense_1");
      assertThat(Modules.evaluate(each, INPUT).getFirst().toDoubles()).containsExactly(2, 0);
    }
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      textBlock =
          """
      %y = stablehlo.add %x, %z : V                            | 2:26: %z is not defined
      %y = stablehlo.constant dense<[1.0]> : V                 | 2:37: expected ',' and 1 more elements
      %y = stablehlo.negate %x : tensor<2xf3x                  | 3:3: expected '>'
      %y = stablehlo.negate %x : (tensor<3xf32>) -> V          | 2:30: operand 0 is tensor<2xf32>, not tensor<3xf32>
      %y = stablehlo.and %x, %x : V                            | 2:8: stablehlo.and
      %y = stablehlo.custom_call @fast(%x) : (V) -> V %z = stablehlo.custom_call @slow(%x) : (V) -> V | 2:8: the custom call @fast is not known, nor @slow
      %y = call @main(%x) : (V) -> V                           | 2:8: @main calls itself
      %y = "stablehlo.all_gather"(%x) {replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>} : (V) -> V | 2:8: stablehlo.all_gather involves several replicas
      """)
  void showsWhereTextIsWrong(String body, String message) {
    assertThatThrownBy(() -> Modules.read(module(body)))
        .isInstanceOf(Refusal.class)
        .hasMessageContainingAll("model.mlir:" + message, "%y", "^");
  }

  @Test
  void countsTheLinesOfALongFile() {
    String body = "// a comment\n".repeat(50_000) + "%y = stablehlo.add %x, %z : V";
    assertThatThrownBy(() -> Modules.read(module(body))).hasMessageContaining("model.mlir:50002:");
  }

  @ParameterizedTest
  @CsvSource({
    "expect_eq, 1.0, 1.0000001",
    "expect_close, 1.0000003, 1.0000005",
    "expect_almost_eq, 1.0009, 1.0011",
    "eq, 1.00009, 1.00011"
  })
  void checksWithinTheirTolerance(String check, String near, String far) {
    Function<String, Program> against =
        value ->
            Modules.read(
                module(
                    "%y = stablehlo.constant dense<["
                        + value
                        + ", -2.0]> : V stablehlo.custom_call @check."
                        + check
                        + "(%x, %y) : (V, V) -> ()"));
    assertThat(Modules.evaluate(against.apply(near), INPUT)).hasSize(1);
    assertThatThrownBy(() -> Modules.evaluate(Passes.optimize(against.apply(far)), INPUT))
        .hasMessageContaining("check." + check + " fails");
  }

  @Test
  void writesEveryVersion() throws IOException {
    Program program = Modules.read(module("%y = stablehlo.abs %x : V"));
    for (int minor = 0; minor <= Version.NEWEST.minor(); minor++) {
      byte[] artifact = Modules.artifact(program, new Version(1, minor, 0));
      assertThat(new String(artifact, ISO_8859_1)).contains("StableHLO_v1." + minor + ".0");
      assertThat(Modules.evaluate(Modules.read(artifact), INPUT).getFirst().toDoubles())
          .containsExactly(1, 2);
    }
  }

  @Test
  void writesTheNewestFormThatTheVersionHas() throws IOException {
    Program program =
        Modules.read(
            module(
                """
        %i = stablehlo.constant dense<1> : tensor<2xi32>
        %y = "stablehlo.scatter"(%x, %i, %x) ({ ^bb0(%a: tensor<f32>, %b: tensor<f32>):
          %s = stablehlo.sine %a : tensor<f32>
          stablehlo.return %s : tensor<f32>
        }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>} : (V, tensor<2xi32>, V) -> V"""));
    assertThat(new String(Modules.artifact(program, Version.DEFAULT), ISO_8859_1))
        .contains("scatter_v2");
    assertThat(new String(Modules.artifact(program, Version.OLDEST_WRITTEN), ISO_8859_1))
        .contains("scatter_v1");
  }

  @Test
  void namesTheVersionsThatDoNotSuit() throws IOException {
    Program program = Modules.read(module("%y = stablehlo.tan %x : V"));
    assertThatThrownBy(() -> Modules.artifact(program, Version.OLDEST_WRITTEN))
        .hasMessageContaining("needs StableHLO 1.4.0, not 1.0.0");
    assertThatThrownBy(() -> Modules.artifact(program, new Version(2, 0, 0)))
        .hasMessageContaining("2.0.0 cannot be written");
    byte[] future =
        new String(Modules.artifact(program, Version.DEFAULT), ISO_8859_1)
            .replace("_v1.4.0", "_v7.1.0")
            .getBytes(ISO_8859_1);
    assertThatThrownBy(() -> Modules.read(future))
        .hasMessageContainingAll("7.1.0", "newest supported is " + Version.NEWEST);
  }
}
