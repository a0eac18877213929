package dev.tenon.engine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Reductions.Softmax;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.core.tensor.Tolerance;
import dev.tenon.engine.plan.StepInfo;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.TestFactory;

/** Holds the casts of f16 and bf16 to the reference bit for bit, and a layer of them to a step. */
final class HalfFloatsTest {
  private static Stream<DynamicTest> onEachRig(TypeCheck check) {
    return Rig.all().stream()
        .flatMap(
            rig ->
                Stream.of(DType.F16, DType.BF16)
                    .map(
                        type ->
                            DynamicTest.dynamicTest(
                                type + ", " + rig, () -> check.run(rig, type))));
  }

  private interface TypeCheck {
    void run(Rig rig, DType type);
  }

  /** Every number on real hardware. An interpreter gets a sample, with the ends of each range. */
  private static Tensor numbers(Rig rig, DType type) {
    IntStream all =
        IntStream.range(0, 1 << 16).filter(bits -> rig.trials() > 3 || (bits + 1) % 256 < 3);
    long[] patterns = all.asLongStream().toArray();
    return Tensor.wrap(
        TensorType.of(type, patterns.length), Tensor.vector(DType.U16, patterns).bytes());
  }

  @TestFactory
  Stream<DynamicTest> widenExactly() {
    return onEachRig((rig, type) -> cast(rig, numbers(rig, type), DType.F32));
  }

  /** Each number, the tie between it and the next, and the floats on both sides of that. */
  @TestFactory
  Stream<DynamicTest> narrowToTheNearestEven() {
    return onEachRig(
        (rig, type) -> {
          Tensor numbers = numbers(rig, type);
          int tie = type == DType.F16 ? 1 << 12 : 1 << 15;
          int[] offsets = {0, tie - 1, tie, tie + 1};
          Tensor floats =
              Tensor.ofDoubles(
                  TensorType.of(DType.F32, numbers.count(), offsets.length + 2),
                  at -> {
                    float x = (float) numbers.getDouble(at / (offsets.length + 2));
                    int kind = (int) (at % (offsets.length + 2));
                    // Halving gives the ties between subnormal numbers, and tripling overflows.
                    if (kind >= offsets.length) return x * (kind == offsets.length ? 0.5 : 3);
                    return Float.intBitsToFloat(Float.floatToRawIntBits(x) + offsets[kind]);
                  });
          cast(rig, floats, type);
        });
  }

  private static void cast(Rig rig, Tensor input, DType to) {
    Trial t = new Trial(0);
    List<Tensor> both = run(rig, t, t.b.cast(t.input(input), to));
    assertThat(doubles(both.getFirst())).isEqualTo(doubles(both.getLast()));
  }

  @TestFactory
  Stream<DynamicTest> runALayerOnTunedKernels() {
    return onEachRig(
        (rig, type) -> {
          Trial t = new Trial(1);
          Value weights = Value.of(t.tensor(TensorType.of(type, 9, 20), 0.2));
          Value bias = Value.of(t.tensor(TensorType.of(type, 9), 1));
          Value x =
              t.b.emit(new FullyConnected(t.input(TensorType.of(type, 5, 20)), weights, bias));
          x = t.b.add(t.b.unary(Unary.Kind.GELU, x), t.input(TensorType.of(type, 5, 1)));
          x = t.b.emit(new Softmax(Softmax.Kind.SOFTMAX, t.b.emit(new MatMul(x, x, false, true))));
          List<Tensor> both = run(rig, t, x);
          assertThat(
                  new Tolerance(type == DType.F16 ? 0x1p-10 : 0x1p-7, 1e-7)
                      .mismatch(both.getFirst(), both.getLast()))
              .isEmpty();
        });
  }

  /** The engine's result and the reference's. */
  private static List<Tensor> run(Rig rig, Trial t, Value result) {
    Block block = t.b.finish(List.of(result));
    try (Engine engine = rig.engines().get()) {
      Rig.Outcome outcome = Rig.run(engine, block, t.inputs, 1, 1);
      assertThat(outcome.kernels()).doesNotContain(StepInfo.REFERENCE, "scalar");
      assertThat(outcome.results().getFirst().type()).isEqualTo(result.type());
      return List.of(
          outcome.results().getFirst(),
          new Evaluator(new State(List.of())).run(block, t.inputs).getFirst());
    }
  }

  private static double[] doubles(Tensor x) {
    return LongStream.range(0, x.count()).mapToDouble(x::getDouble).toArray();
  }
}
