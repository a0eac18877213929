package dev.tenon.engine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Layers.Conv;
import dev.tenon.core.nn.Layers.TransposedConv;
import dev.tenon.core.nn.Window;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.core.tensor.Tolerance;
import dev.tenon.engine.run.EngineSession;
import java.util.List;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;

/** An extreme input or weight may change only the outputs that read it. */
final class OutliersTest {
  private static final int REPEATS = Integer.getInteger("tenon.trials", 1);
  private static final String REDO = "winograd redo";
  private static final Tolerance CLOSE = new Tolerance(1e-4, 3e-5);
  private static final Window SAME = Window.of(List.of(1, 1), List.of(1, 1), true);
  private static final List<Double> OUTLIERS =
      List.of(Double.NaN, Double.POSITIVE_INFINITY, (double) -Float.MAX_VALUE, 1e8, 1e5, -3e3);

  @TestFactory
  Stream<DynamicTest> winogradKeepsEachOutlierInItsWindows() {
    return onEachRig(
        engine -> {
          Trial t = new Trial(engine.machine().name().hashCode());
          Block block = convolution(t, 1, 20, 21, SAME);
          for (double outlier : OUTLIERS) t.inputs.set(0, spoiled(t, t.inputs.getFirst(), outlier));
          Rig.Outcome outcome = Rig.run(engine, block, t.inputs, 3, 1);
          assertThat(outcome.kernels().contains(REDO)).isEqualTo(!engine.machine().interpreted());
          assertAgrees(outcome, block, t.inputs);
        });
  }

  @Test
  void winogradIsMendedForAnyPaddingAndThreadCount() {
    try (Engine engine = new Engine(Backends.best())) {
      for (int seed = 0; seed < OUTLIERS.size() * REPEATS; seed++) {
        Trial t = new Trial(seed);
        Window window =
            Window.of(List.of(1, 1), List.of(1, 1), false)
                .padded(t.several(2, 0, 2), t.several(2, 0, 2));
        // Few patches take the smaller form of the method.
        int least = seed % 2 == 0 ? 18 : 7;
        Block block =
            convolution(
                t, t.between(1, 2), least + t.between(0, 3), least + t.between(0, 3), window);
        t.inputs.set(0, spoiled(t, t.inputs.getFirst(), OUTLIERS.get(seed % OUTLIERS.size())));
        Rig.Outcome outcome = Rig.run(engine, block, t.inputs, 3, 2);
        assertAgrees(outcome, block, t.inputs);
        assertThat(Rig.run(engine, block, t.inputs, 1, 1).results()).isEqualTo(outcome.results());
      }
    }
  }

  @Test
  void ordinaryDataIsNotRedoneAndAnOutlierLeavesNoTrace() {
    Trial t = new Trial(1);
    Block block = convolution(t, 1, 20, 20, SAME);
    Tensor x = t.inputs.getFirst();
    List<Tensor> rectified =
        List.of(Tensor.ofDoubles(x.type(), i -> Math.max(x.getDouble(i) - 1, 0)), t.inputs.get(1));
    try (Engine engine = new Engine(Backends.best());
        EngineSession session = engine.open(new State(List.of()), 2)) {
      Rig.Outcome fresh = Rig.run(engine, block, rectified, 1, 1);
      assertThat(fresh.kernels()).doesNotContain(REDO);
      session.run(block, List.of(spoiled(t, x, Double.NaN), t.inputs.get(1)));
      assertThat(session.run(block, rectified)).isEqualTo(fresh.results());
    }
  }

  @Test
  void anInfiniteWeightNeverMeetsThePadding() {
    try (Engine engine = new Engine(Backends.best())) {
      for (boolean transposed : List.of(false, true)) {
        Trial t = new Trial(2);
        Value x = t.input(TensorType.of(DType.F32, 1, 16, 16, 32));
        Tensor finite = t.tensor(TensorType.of(DType.F32, 32, 3, 3, 32), 0.05);
        Value filter =
            Value.of(
                Tensor.ofDoubles(
                    finite.type(), i -> i == 0 ? Double.POSITIVE_INFINITY : finite.getDouble(i)));
        Value bias = t.weights(1, 32);
        Value y =
            t.b.emit(
                transposed
                    ? new TransposedConv(x, filter, bias, t.b.indices(1, 16, 16, 32), SAME)
                    : new Conv(x, filter, bias, SAME));
        Block block = t.b.finish(List.of(y));
        assertAgrees(Rig.run(engine, block, t.inputs, 2, 1), block, t.inputs);
      }
    }
  }

  /** This would show a lane that is read too far, or a mask that works by multiplication. */
  @Test
  void noKernelSpreadsNaNFurtherThanTheReference() {
    try (Engine engine = new Engine(Backends.best())) {
      for (Subject subject : Subject.values()) {
        for (int seed = 0; seed < (subject == Subject.WINOGRAD ? 1 : 4 * REPEATS); seed++) {
          Trial t = new Trial(31L * subject.name().hashCode() + 7919L * seed);
          Block block = t.b.finish(List.of(subject.draw.apply(t)));
          if (block.results().getFirst().dtype() != DType.F32) continue;
          t.inputs.replaceAll(x -> x.dtype() == DType.F32 ? spoiled(t, x, Double.NaN) : x);
          Tensor expected = reference(block, t.inputs);
          Tensor actual = Rig.run(engine, block, t.inputs, 2, 1).results().getFirst();
          Tensor defined =
              Tensor.ofDoubles(
                  actual.type(),
                  i -> Double.isNaN(expected.getDouble(i)) ? Double.NaN : actual.getDouble(i));
          assertThat(CLOSE.mismatch(defined, expected))
              .as("%s, seed %d: %s", subject, seed, block.operations())
              .isEmpty();
        }
      }
    }
  }

  private static Stream<DynamicTest> onEachRig(Consumer<Engine> test) {
    return Rig.all().stream()
        .map(
            rig ->
                DynamicTest.dynamicTest(
                    rig.name(),
                    () -> {
                      try (Engine engine = rig.engines().get()) {
                        test.accept(engine);
                      }
                    }));
  }

  /** The layer has a residual in its epilogue, which a mended output must get too. */
  private static Block convolution(Trial t, int batch, int height, int width, Window window) {
    // The method pays on a small image only if it has many channels.
    int depth = height < 16 ? 61 : 19;
    int channels = depth + 2;
    Value x = t.input(TensorType.of(DType.F32, batch, height, width, depth));
    Value filter = t.weights(1 / Math.sqrt(9 * depth), channels, 3, 3, depth);
    Value y = t.b.emit(new Conv(x, filter, t.weights(1, channels), window));
    return t.b.finish(List.of(t.b.add(y, t.input(y.type()))));
  }

  private static Tensor spoiled(Trial t, Tensor x, double outlier) {
    long at = t.random.nextLong(x.count());
    return Tensor.ofDoubles(x.type(), i -> i == at ? outlier : x.getDouble(i));
  }

  private static Tensor reference(Block block, List<Tensor> inputs) {
    return new Evaluator(new State(List.of())).run(block, inputs).getFirst();
  }

  private static void assertAgrees(Rig.Outcome outcome, Block block, List<Tensor> inputs) {
    assertThat(CLOSE.mismatch(outcome.results().getFirst(), reference(block, inputs))).isEmpty();
  }
}
