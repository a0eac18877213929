package dev.tenon.engine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Block;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.Tolerance;
import dev.tenon.engine.emit.Machine;
import dev.tenon.engine.plan.StepInfo;
import java.util.List;
import java.util.Objects;
import java.util.Random;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.TestFactory;

/**
 * Holds each tuned kernel to the reference evaluator. {@code -Dtenon.trials=N} runs N times as
 * many.
 */
final class KernelsTest {
  private static final int REPEATS = Integer.getInteger("tenon.trials", 1);

  /** A pattern for the names of the subjects to try. */
  private static final String SUBJECTS = System.getProperty("tenon.subjects", ".*");

  @TestFactory
  Stream<DynamicTest> agreeWithTheReference() {
    return Rig.all().stream()
        .flatMap(
            rig ->
                Stream.of(Subject.values())
                    .filter(subject -> subject.name().matches(SUBJECTS))
                    .map(
                        subject ->
                            DynamicTest.dynamicTest(
                                subject + ", " + rig,
                                () -> {
                                  try (Engine engine = rig.engines().get()) {
                                    int trials =
                                        REPEATS * (subject == Subject.WINOGRAD ? 1 : rig.trials());

                                    for (int i = 0; i < trials; i++)
                                      check(
                                          engine,
                                          subject,
                                          new Random(Objects.hash(rig.name(), subject.name(), i))
                                              .nextLong(),
                                          rig.trials() > 3 ? 2 : 1);
                                  }
                                })));
  }

  private static void check(Engine engine, Subject subject, long seed, int calls) {
    Trial trial = new Trial(seed);
    Block block = trial.b.finish(List.of(subject.draw.apply(trial)));
    String which = "seed " + seed + ": " + block.operations();
    Tensor expected = new Evaluator(new State(List.of())).run(block, trial.inputs).getFirst();
    Rig.Outcome outcome = Rig.run(engine, block, trial.inputs, 3, calls);
    Tensor actual = outcome.results().getFirst();

    assertThat(outcome.kernels()).as(which).doesNotContain(StepInfo.REFERENCE, StepInfo.CONTROL);
    String kernel =
        subject == Subject.WINOGRAD
                && (engine.machine().interpreted()
                    || expected.dtype() == DType.I16
                    || (expected.type().isQuantized()
                        && engine.machine().dot().compareTo(Machine.Dot.BYTES) >= 0))
            ? "product"
            : subject.kernel;
    if (!kernel.isEmpty())
      assertThat(outcome.kernels()).as(which).anyMatch(name -> name.contains(kernel));
    assertThat(actual.type()).as(which).isEqualTo(expected.type());
    if (expected.type().isQuantized()) {
      assertThat(
              LongStream.range(0, actual.count())
                  .map(i -> Math.abs(actual.getLong(i) - expected.getLong(i)))
                  .max()
                  .orElseThrow())
          .as(which)
          .isLessThanOrEqualTo(
              expected.dtype() == DType.I16 && outcome.kernels().contains("rescale") ? 0 : 1);
    } else {
      assertThat(
              new Tolerance(1e-4, subject == Subject.WINOGRAD ? 3e-5 : 1e-5)
                  .mismatch(actual, expected))
          .as(which)
          .isEmpty();
    }
    if (calls > 1)
      assertThat(Rig.run(engine, block, trial.inputs, 1, 1).results())
          .as("on one thread, " + which)
          .containsExactly(actual);
  }
}
