package dev.tenon.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Indexing.GatherNd;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.engine.plan.StepInfo;
import dev.tenon.engine.x86.GuardedMemory;
import java.util.List;
import java.util.Random;
import java.util.function.Function;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;

/** The steps in Java are the same on every back end, so one runs many trials of them. */
final class ScalarStepsTest {
  private static final int TRIALS = 150;

  private static Engine engine() {
    return new Engine(Backends.best(), new GuardedMemory());
  }

  @TestFactory
  Stream<DynamicTest> giveExactlyTheReferenceResults() {
    return Stream.of(
        trials("elementwise", TRIALS, ScalarDraws::elementwise),
        trials("casts", 2 * TRIALS, ScalarDraws::cast),
        trials("along axes", TRIALS, ScalarDraws::alongAxes),
        trials("fixed point", TRIALS, ScalarDraws::fixedPoint),
        trials("ranges", 6, ScalarDraws::range));
  }

  private static DynamicTest trials(String name, int count, Function<Trial, Value> draw) {
    return DynamicTest.dynamicTest(
        name,
        () -> {
          Random seeds = new Random(name.hashCode());
          try (Engine engine = engine()) {
            for (int i = 0; i < count; i++) check(engine, new Trial(seeds.nextLong()), draw);
          }
        });
  }

  private static void check(Engine engine, Trial trial, Function<Trial, Value> draw) {
    Block block = trial.b.finish(List.of(draw.apply(trial)));
    Tensor expected = new Evaluator(new State(List.of())).run(block, trial.inputs).getFirst();
    Rig.Outcome outcome = Rig.run(engine, block, trial.inputs, 1, 2);
    Tensor actual = outcome.results().getFirst();
    String which = block.operations().toString();
    assertThat(outcome.kernels()).as(which).doesNotContain(StepInfo.REFERENCE);
    assertThat(actual.type()).as(which).isEqualTo(expected.type());
    assertThat(elements(actual)).as(which).isEqualTo(elements(expected));
  }

  /** All NaNs count as one. */
  private static long[] elements(Tensor x) {
    return LongStream.range(0, x.count())
        .map(i -> x.dtype().isFloat() ? Double.doubleToLongBits(x.getDouble(i)) : x.getLong(i))
        .toArray();
  }

  @Test
  void refuseBadData() {
    Trial division = new Trial(0);
    Value x = division.input(Tensor.vector(DType.I64, 3, 0));
    refuses(division, division.b.floorDiv(x, x), "divided by zero");
    Trial gather = new Trial(0);
    Value indices = gather.input(Tensor.vector(DType.I64, 0, 3));
    refuses(gather, gather.b.emit(new GatherNd(gather.floats(2, 3), indices)), "3");
  }

  private static void refuses(Trial trial, Value result, String cause) {
    Block block = trial.b.finish(List.of(result));
    try (Engine engine = engine()) {
      assertThatThrownBy(() -> Rig.run(engine, block, trial.inputs, 1, 1))
          .isInstanceOf(Refusal.class)
          .hasMessageContaining(cause);
    }
  }
}
