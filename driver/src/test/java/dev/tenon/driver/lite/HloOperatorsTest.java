package dev.tenon.driver.lite;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.driver.LiteRt;
import dev.tenon.formats.tflite.schema.Builtin;
import dev.tenon.formats.tflite.schema.LiteModel;
import dev.tenon.formats.tflite.schema.Options;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The StableHLO operators that LiteRT has no kernel for, held to builtins that mean the same. */
final class HloOperatorsTest {
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      LOGISTIC | LOGISTIC | f32[5] -> f32
      ABS | ABS | f32[5] -> f32
      COSINE | COS | f32[5] -> f32
      EXPONENTIAL | EXP | f32[5] -> f32
      FLOOR | FLOOR | f32[5] -> f32
      LOG | LOG | f32[5](1..2) -> f32
      NEGATE | NEG | f32[5] -> f32
      RSQRT | RSQRT | f32[5](1..2) -> f32
      TANH | TANH | f32[5] -> f32
      DIVIDE | DIV | f32[5] f32[5] -> f32
      SUBTRACT | SUB | f32[5] f32[5] -> f32
      POWER | POW | f32[5](1..2) f32[5] -> f32
      REMAINDER | FLOOR_MOD | i32[5](1..9) i32[5](1..4) -> i32
      AND | LOGICAL_AND | bool[9] bool[9] -> bool
      OR | LOGICAL_OR | bool[9] bool[9] -> bool
      CONVERT | CAST | f32[5] -> i32
      SELECT | SELECT | bool[9] f32[9] f32[9] -> f32
      COMPARE direction=2 | GREATER_EQUAL | i32[30] i32[30] -> bool
      COMPARE direction=5 | LESS | i32[30] i32[30] -> bool
      RESHAPE | RESHAPE new_shape=3,2 | f32[2,3] -> f32[3,2]
      CONCATENATE dimension=1 | CONCATENATION axis=1 | f32[2,3] f32[2,1] -> f32
      DOT_GENERAL lhs_batching=0, rhs_batching=0, lhs_contracting=2, rhs_contracting=1, | BATCH_MATMUL | f32[2,3,4] f32[2,4,5] -> f32
      TRANSPOSE permutation=1,0 | TRANSPOSE | f32[2,3] + =i32[2](1,0) -> f32
      BROADCAST_IN_DIM dimensions=1, | BROADCAST_TO | f32[3] + =i32[2](2,3) -> f32[2,3]
      SLICE start=1, limit=6, strides=2, | STRIDED_SLICE | f32[7] + =i32[1](1) =i32[1](6) =i32[1](2) -> f32
      CONVOLUTION strides=2,1 input_feature=3 input_spatial=1,2 kernel_input=3 kernel_spatial=1,2 output_feature=3 output_spatial=1,2 feature_groups=1 batch_groups=1 | CONV_2D padding=1 stride_h=2 stride_w=1 | f32[1,5,4,2] f32[3,2,2,2] + =f32[3](0) -> f32
      """)
  void meansWhatTheBuiltinDoes(String operator, String builtin, String tensors) {
    SingleOperator file =
        new SingleOperator(
            "STABLEHLO_" + operator + " : " + tensors.replaceFirst("\\+.*->", "->"), 0);
    LiteModel twin = new SingleOperator(builtin + " : " + tensors.replace("+ ", ""), 0).model();
    List<List<Tensor>> calls = List.of(file.inputs());
    Models.assertClose(
        operator,
        Models.onTenon(Models.read(file.model()), calls),
        Models.onLiteRt(twin, LiteRt.Resolver.REFERENCE, calls),
        0);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      CBRT : f32[2](8,-27) -> f32 | 2,-3
      SHIFT_LEFT : i32[2](1,3) i32[2](4,1) -> i32 | 16,6
      CLAMP : f32[](0) f32[3](-1,1,3) f32[](2) -> f32 | 0,1,2
      IOTA dimension=1 : - -> i32[2,2] | 0,1,0,1
      DYNAMIC_SLICE sizes=2, : f32[4](1,2,3,4) i32[](9) -> f32 | 3,4
      DYNAMIC_UPDATE_SLICE : f32[3](1,2,3) f32[1](7) i32[](1) -> f32 | 1,7,3
      """)
  void computes(String line, String expected) {
    SingleOperator file = new SingleOperator("STABLEHLO_" + line, 0);
    assertThat(
            Models.onTenon(Models.read(file.model()), List.of(file.inputs()))
                .getFirst()
                .toDoubles())
        .containsExactly(Stream.of(expected.split(",")).mapToDouble(Double::parseDouble).toArray());
  }

  @Test
  void reducesSortsAndChoosesBySubgraphs() {
    TensorType scalar = Graph.f32();
    Graph add = new Graph();
    Graph less = new Graph();
    Graph negate = new Graph();
    Graph g = new Graph();
    int x = g.input(Graph.f32(3));
    int sum =
        g.op(
            Options.of(Builtin.STABLEHLO_REDUCE)
                .with("dimensions", List.of(0))
                .with("body_subgraph_index", 1),
            scalar,
            x,
            g.constant(Tensor.scalar(DType.F32, 0)));
    int sorted =
        g.op(Options.of(Builtin.STABLEHLO_SORT).with("body_subgraph_index", 2), Graph.f32(3), x);
    int chosen =
        g.op(
            Options.of(Builtin.STABLEHLO_CASE).with("branches", List.of(3, 3)),
            scalar,
            g.input(TensorType.of(DType.I32)),
            sum);
    LiteModel model =
        Graph.model(
            g.finish(sorted, chosen),
            add.finish(add.op(Builtin.ADD, scalar, add.input(scalar), add.input(scalar))),
            less.finish(
                less.op(
                    Builtin.LESS,
                    TensorType.of(DType.BOOL),
                    less.input(scalar),
                    less.input(scalar))),
            negate.finish(negate.op(Builtin.NEG, scalar, negate.input(scalar))));
    assertThat(
            Models.onTenon(
                Models.read(model),
                List.of(List.of(Tensor.floats(Shape.of(3), 3, 1, 2), Tensor.scalar(DType.I32, 7)))))
        .containsExactly(Tensor.floats(Shape.of(3), 1, 2, 3), Tensor.scalar(DType.F32, -6));
  }
}
