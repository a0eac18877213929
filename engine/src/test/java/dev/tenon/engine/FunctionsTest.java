package dev.tenon.engine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.core.build.Builder;
import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Reductions;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.core.tensor.Tolerance;
import dev.tenon.engine.plan.StepInfo;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.BiFunction;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** The elementwise functions over the whole range of floats, and at every special value. */
final class FunctionsTest {
  private static final float[] SPECIAL = {
    0,
    -0f,
    1,
    -1,
    0.5f,
    -0.5f,
    1.5f,
    2.5f,
    -2.5f,
    8388607.5f,
    3e9f,
    88.7f,
    -87.2f,
    -100,
    1e-40f,
    Float.MAX_VALUE,
    -Float.MAX_VALUE,
    Float.POSITIVE_INFINITY,
    Float.NEGATIVE_INFINITY,
    Float.NaN
  };

  /** The absolute part covers results that are flushed to zero, or that cancel. */
  private static final Map<Unary.Kind, Tolerance> LIMITS =
      Map.ofEntries(
          Map.entry(Unary.Kind.ABS, Tolerance.EXACT),
          Map.entry(Unary.Kind.SIGN, Tolerance.EXACT),
          Map.entry(Unary.Kind.FLOOR, Tolerance.EXACT),
          Map.entry(Unary.Kind.CEIL, Tolerance.EXACT),
          Map.entry(Unary.Kind.ROUND, Tolerance.EXACT),
          Map.entry(Unary.Kind.SQRT, Tolerance.EXACT),
          Map.entry(Unary.Kind.RSQRT, new Tolerance(2e-7, 0)),
          Map.entry(Unary.Kind.EXP, new Tolerance(2e-7, 2e-45)),
          Map.entry(Unary.Kind.LOG, new Tolerance(3e-7, 0)),
          Map.entry(Unary.Kind.TANH, new Tolerance(3e-7, 0)),
          Map.entry(Unary.Kind.ELU, new Tolerance(3e-7, 0)),
          Map.entry(Unary.Kind.SOFTPLUS, new Tolerance(8e-7, 1e-38)),
          Map.entry(Unary.Kind.SIGMOID, new Tolerance(6e-7, 1e-38)),
          Map.entry(Unary.Kind.ERF, new Tolerance(6e-7, 1e-44)),
          // Far out, the rounding of x^2 is multiplied.
          Map.entry(Unary.Kind.ERFC, new Tolerance(1e-5, 1e-37)),
          Map.entry(Unary.Kind.GELU, new Tolerance(1e-6, 1e-7)),
          Map.entry(Unary.Kind.GELU_TANH, new Tolerance(1e-6, 1e-7)),
          Map.entry(Unary.Kind.HARD_SWISH, new Tolerance(1e-6, 3e-7)));

  static List<Rig> rigs() {
    return Rig.all();
  }

  @ParameterizedTest
  @MethodSource("rigs")
  void functionsOfOneNumber(Rig rig) {
    Random random = new Random(1);
    Tensor x =
        Tensor.ofDoubles(
            TensorType.of(DType.F32, 700),
            i ->
                i < SPECIAL.length
                    ? SPECIAL[(int) i]
                    : i % 2 == 0
                        ? 5 * random.nextGaussian()
                        : Float.intBitsToFloat(random.nextInt()));
    try (Engine engine = rig.engines().get()) {
      LIMITS.forEach(
          (kind, limit) ->
              check(engine, kind, limit, List.of(x), (b, in) -> b.unary(kind, in.getFirst())));
    }
  }

  @ParameterizedTest
  @MethodSource("rigs")
  void specialValuesPassThroughAsTheReferenceHasIt(Rig rig) {
    int n = SPECIAL.length;
    List<Tensor> pair =
        List.of(Tensor.floats(Shape.of(n, 1), SPECIAL), Tensor.floats(Shape.of(n), SPECIAL));
    try (Engine engine = rig.engines().get()) {
      for (Binary.Kind kind :
          List.of(
              Binary.Kind.MAXIMUM,
              Binary.Kind.MINIMUM,
              Binary.Kind.PRELU,
              Binary.Kind.DIV,
              Binary.Kind.FLOOR_DIV)) {
        check(engine, kind, Tolerance.EXACT, pair, (b, in) -> b.binary(kind, in.get(0), in.get(1)));
      }
      for (ElementwiseOps.Compare.Kind kind : ElementwiseOps.Compare.Kind.values())
        check(
            engine, kind, Tolerance.EXACT, pair, (b, in) -> b.compare(kind, in.get(0), in.get(1)));
      check(engine, "clamp", Tolerance.EXACT, pair, (b, in) -> b.clamp(in.get(1), 0, 6));
      for (int axis : List.of(0, 1)) {
        check(
            engine,
            "max",
            Tolerance.EXACT,
            pair,
            (b, in) ->
                b.reduce(
                    Reductions.Reduce.Kind.MAX,
                    b.mul(b.slice(in.get(0), 0, 0, 9), in.get(1)),
                    List.of(axis),
                    false));
      }
      check(
          engine,
          "softmax",
          Tolerance.F32,
          pair,
          (b, in) ->
              b.emit(
                  new Reductions.Softmax(
                      Reductions.Softmax.Kind.SOFTMAX,
                      b.concat(List.of(in.get(0), b.zeros(DType.F32, Shape.of(n, 2))), 1))));
    }
  }

  private static void check(
      Engine engine,
      Object name,
      Tolerance limit,
      List<Tensor> inputs,
      BiFunction<Builder, List<Value>, Value> body) {
    Builder b = new Builder();
    Block block =
        b.finish(List.of(body.apply(b, b.parameters(inputs.stream().map(Tensor::type).toList()))));
    Rig.Outcome outcome = Rig.run(engine, block, inputs, 1, 1);
    assertThat(outcome.kernels()).doesNotContain(StepInfo.REFERENCE);
    assertThat(
            limit.mismatch(
                outcome.results().getFirst(),
                new Evaluator(new State(List.of())).run(block, inputs).getFirst()))
        .as("%s", name)
        .isEmpty();
  }
}
