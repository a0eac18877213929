package dev.tenon.engine;

import static dev.tenon.engine.OpenProgram.floats;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tenon.core.build.Copier;
import dev.tenon.core.build.Regions;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Reductions.Softmax;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.core.tensor.Tolerance;
import dev.tenon.engine.emit.Backend;
import dev.tenon.engine.emit.Kernel;
import dev.tenon.engine.emit.KernelSpec;
import dev.tenon.engine.emit.Machine;
import dev.tenon.engine.emit.Region;
import dev.tenon.engine.plan.Step;
import dev.tenon.engine.plan.StepInfo;
import dev.tenon.engine.run.EngineSession;
import dev.tenon.engine.x86.GuardedMemory;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Random;
import java.util.Set;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * Holds plans with open sizes to the reference evaluator. {@code -Dtenon.trials=N} draws N times as
 * many programs.
 */
final class OpenSizesTest {
  private static final int REPEATS = Integer.getInteger("tenon.trials", 1);

  /** Counts the kernels that are compiled, and the bytes that are held. */
  private static final class Metered implements Backend {
    private final Backend backend = Backends.best();
    int compiled;
    long held;

    @Override
    public Machine machine() {
      return backend.machine();
    }

    @Override
    public Kernel compile(KernelSpec spec) {
      compiled++;
      return backend.compile(spec);
    }

    @Override
    public Region allocate(long bytes) {
      Region region = backend.allocate(bytes);
      held += bytes;
      return new Region(
          region.memory(),
          () -> {
            held -= bytes;
            region.close();
          });
    }
  }

  @TestFactory
  Stream<DynamicTest> onePlanServesEverySize() {
    return Rig.all().stream()
        .map(
            rig ->
                DynamicTest.dynamicTest(
                    rig.name(),
                    () -> {
                      boolean fast = rig.trials() > 3;
                      try (Engine engine = rig.engines().get()) {
                        for (OpenProgram program : OpenProgram.values()) {
                          for (int i = 0; i < REPEATS * (fast ? 3 : 1); i++)
                            check(
                                engine,
                                program,
                                Objects.hash(rig.name(), program.name(), i),
                                fast ? 8 : 2,
                                fast ? 150 : 40);
                        }
                      }
                    }));
  }

  private static void check(Engine engine, OpenProgram program, long seed, int calls, int most) {
    Trial t = new Trial(new Random(seed).nextLong());
    Block block = t.b.finish(List.of(program.draw.apply(t)));
    try (EngineSession session = engine.open(new State(List.of()), t.oneOf(1, 3))) {
      Set<Step> steps = new HashSet<>();
      session.time((step, _) -> steps.add(step));
      // Three different sizes leave the plan nothing to assume about later ones.
      assertRight(session, block, inputs(t, block, 3, 4, 2), program + " " + seed);
      Set<Step> first = Set.copyOf(steps);
      for (int call = 0; call < calls; call++) {
        List<Tensor> inputs =
            inputs(
                t,
                block,
                t.between(1, t.flip() ? 9 : most),
                t.between(1, t.flip() ? 9 : most),
                t.between(1, 3));
        assertRight(session, block, inputs, program + " " + seed);
      }
      assertThat(steps).as("the steps of " + program).isEqualTo(first);
      assertThat(steps)
          .as(program.name())
          .noneMatch(step -> step.info().kernel().equals(StepInfo.REFERENCE));
    }
  }

  static List<Tensor> inputs(Trial t, Block block, long a, long b, long c) {
    Map<String, Long> sizes = Map.of("a", a, "b", b, "c", c);
    return block.parameterTypes().stream()
        .map(
            type ->
                type.with(
                    Shape.generate(
                        type.shape().rank(),
                        axis ->
                            Dim.of(
                                type.shape()
                                    .dim(axis)
                                    .evaluate(name -> sizes.getOrDefault(name, 0L))))))
        .map(type -> t.tensor(type, 1))
        .toList();
  }

  static void assertRight(EngineSession session, Block block, List<Tensor> inputs, String which) {
    Tensor expected = new Evaluator(new State(List.of())).run(block, inputs).getFirst();
    Tensor actual = session.run(block, inputs).getFirst();
    String about = which + " on " + inputs.stream().map(Tensor::type).toList();
    assertThat(actual.type()).as(about).isEqualTo(expected.type());
    assertThat(new Tolerance(1e-4, 2e-5).mismatch(actual, expected)).as(about).isEmpty();
  }

  /** Most of these meet open sizes in steps that were drawn without a thought of them. */
  @ParameterizedTest
  @EnumSource(Subject.class)
  void openingSizesChangesNoResult(Subject subject) {
    try (Engine engine = new Engine(Backends.best(), new GuardedMemory())) {
      for (int i = 0; i < 4 * REPEATS; i++) {
        Trial t = new Trial(new Random(Objects.hash(subject.name(), i)).nextLong());
        Block fixed = t.b.finish(List.of(subject.draw.apply(t)));
        List<TensorType> open =
            fixed.parameterTypes().stream()
                .map(
                    type ->
                        type.with(
                            Shape.generate(
                                type.shape().rank(),
                                axis -> t.flip() ? Dim.UNKNOWN : type.shape().dim(axis))))
                .toList();
        Block block;
        try {
          block = new Copier().copy(fixed, open);
        } catch (Refusal needsTheseSizes) {
          continue;
        }
        Tensor expected = Rig.run(engine, fixed, t.inputs, 1, 1).results().getFirst();
        Tensor actual = Rig.run(engine, block, t.inputs, 3, 1).results().getFirst();
        assertThat(actual.type()).as("trial " + i).isEqualTo(expected.type());
        if (expected.type().isQuantized())
          assertThat(
                  LongStream.range(0, actual.count())
                      .map(at -> Math.abs(actual.getLong(at) - expected.getLong(at)))
                      .max()
                      .orElseThrow())
              .as("trial " + i)
              .isLessThanOrEqualTo(1);
        else
          assertThat(new Tolerance(1e-4, 3e-5).mismatch(actual, expected))
              .as("trial " + i)
              .isEmpty();
      }
    }
  }

  private static Value unnamed(Trial t, long... sizes) {
    return t.b.parameter(new TensorType(DType.F32, Shape.partial(sizes)));
  }

  private static List<Tensor> data(long[]... shapes) {
    Trial t = new Trial(1);
    return Stream.of(shapes).map(sizes -> t.tensor(TensorType.of(DType.F32, sizes), 1)).toList();
  }

  private static long[] of(long... sizes) {
    return sizes;
  }

  @Test
  void sizesThatContradictEachOtherAreRefusedAndTheSessionGoesOn() {
    Trial t = new Trial(0);
    Value product = t.b.emit(new MatMul(unnamed(t, -1, -1), unnamed(t, -1, 4), false, false));
    Block block = t.b.finish(List.of(t.b.add(product, unnamed(t, -1, 4))));
    try (Engine engine = new Engine(Backends.best(), new GuardedMemory());
        EngineSession session = engine.open(new State(List.of()), 1)) {
      assertRight(session, block, data(of(3, 5), of(5, 4), of(3, 4)), "before");
      for (List<Tensor> bad :
          List.of(
              data(of(3, 900), of(5, 4), of(3, 4)),
              data(of(900, 5), of(5, 4), of(3, 4)),
              data(of(3, 5), of(5, 3), of(3, 4)))) {
        assertThatThrownBy(() -> session.run(block, bad)).isInstanceOf(Refusal.class);
        assertRight(session, block, data(of(7, 2), of(2, 4), of(7, 4)), "after");
      }
      assertRight(
          session, block, data(of(7, 2), of(2, 4), of(1, 4)), "an open size that broadcasts");
      assertRight(
          session, block, data(of(1, 2), of(2, 4), of(7, 4)), "a fused result that broadcasts");
      assertRight(session, block, data(of(7, 0), of(0, 4), of(7, 4)), "an empty sum");
      assertRight(session, block, data(of(0, 2), of(2, 4), of(0, 4)), "an empty result");
    }
  }

  @Test
  void callsThatBroadcastTheSameOpenSizeShareAPlan() {
    Trial t = new Trial(0);
    Block block = t.b.finish(List.of(t.b.add(floats(t, "a", 4), floats(t, "b", 4))));
    try (Engine engine = new Engine(Backends.best(), new GuardedMemory());
        EngineSession session = engine.open(new State(List.of()), 1)) {
      assertRight(session, block, data(of(3, 4), of(3, 4)), "a prompt");
      Set<Step> steps = new HashSet<>();
      session.time((step, _) -> steps.add(step));
      assertRight(session, block, data(of(1, 4), of(4, 4)), "the first token");
      Set<Step> planned = Set.copyOf(steps);
      assertRight(session, block, data(of(1, 4), of(5, 4)), "the second");
      assertThat(steps).isEqualTo(planned);
      assertRight(session, block, data(of(5, 4), of(1, 4)), "the other way");
      assertRight(session, block, data(of(1, 4), of(6, 4)), "the third");
    }
  }

  @Test
  void aLengthBeyondItsTableIsRefused() {
    Trial t = new Trial(0);
    Block block = t.b.finish(List.of(OpenProgram.TABLE_PREFIX.draw.apply(t)));
    try (Engine engine = new Engine(Backends.best(), new GuardedMemory());
        EngineSession session = engine.open(new State(List.of()), 1)) {
      assertRight(session, block, data(of(200, 5)), "the whole table");
      assertThatThrownBy(() -> session.run(block, data(of(201, 5)))).isInstanceOf(Refusal.class);
    }
  }

  @Test
  void aResultTooLargeToAddressNeverReachesAKernel() {
    Trial t = new Trial(0);
    Value sum =
        t.b.add(
            t.b.add(floats(t, "a", 1, 1, 1), floats(t, "a", 1, 1)),
            t.b.add(floats(t, "a", 1), floats(t, "a")));
    Block block = t.b.finish(List.of(sum));
    try (Engine engine = new Engine(Backends.best());
        EngineSession session = engine.open(new State(List.of()), 1)) {
      assertRight(session, block, inputs(t, block, 3, 0, 0), "before");
      for (long length : new long[] {1 << 10, 1 << 17})
        assertThatThrownBy(() -> session.run(block, inputs(t, block, length, 0, 0)))
            .isInstanceOf(Refusal.class);
      assertRight(session, block, inputs(t, block, 3, 0, 0), "after");
    }
  }

  @Test
  void aBranchOnSizesGetsAPlanForEachWay() {
    Trial t = new Trial(0);
    Value x = floats(t, "a", 4);
    Value isLong = t.b.less(t.b.index(10), t.b.extent(x, 0));
    Block block =
        t.b.finish(
            Regions.ifElse(
                t.b,
                isLong,
                (b, _) -> List.of(b.slice(x, 0, 10, -1)),
                (b, _) -> List.of(b.concat(List.of(x, b.neg(x)), 0))));
    try (Engine engine = new Engine(Backends.best(), new GuardedMemory());
        EngineSession session = engine.open(new State(List.of()), 1)) {
      Set<Step> steps = new HashSet<>();
      session.time((step, _) -> steps.add(step));
      for (long length : new long[] {3, 20})
        assertRight(session, block, data(of(length, 4)), "the first of its way");
      Set<Step> first = Set.copyOf(steps);
      for (long length : new long[] {10, 11, 1, 30, 9})
        assertRight(session, block, data(of(length, 4)), "a later one");
      assertThat(steps).isEqualTo(first);
    }
  }

  @Test
  void badCallsDoNotCostALaterOneItsOpenPlan() {
    Trial t = new Trial(0);
    Block block =
        t.b.finish(
            List.of(t.b.emit(new MatMul(unnamed(t, -1, -1), t.weights(1, 5, 4), false, false))));
    try (Engine engine = new Engine(Backends.best());
        EngineSession session = engine.open(new State(List.of()), 1)) {
      for (long rows = 2; rows < 9; rows++) {
        List<Tensor> bad = data(of(rows, 1));
        assertThatThrownBy(() -> session.run(block, bad)).isInstanceOf(Refusal.class);
      }
      Set<Step> steps = new HashSet<>();
      session.time((step, _) -> steps.add(step));
      assertRight(session, block, data(of(3, 5)), "the first good call");
      Set<Step> first = Set.copyOf(steps);
      assertRight(session, block, data(of(9, 5)), "the second");
      assertThat(steps).isEqualTo(first);
    }
  }

  /** A step of a decoder: c new tokens attend to themselves and to a cache of a. */
  private static Block decoder(Trial t) {
    Value x = floats(t, "c", 16);
    Value cache = floats(t, "a", 16);
    Value keys =
        t.b.concat(
            List.of(
                cache, t.b.emit(new FullyConnected(x, t.weights(0.2, 16, 16), t.weights(1, 16)))),
            0);
    Value shares =
        t.b.emit(new Softmax(Softmax.Kind.SOFTMAX, t.b.emit(new MatMul(x, keys, false, true))));
    return t.b.finish(List.of(t.b.emit(new MatMul(shares, keys, false, false))));
  }

  @Test
  void codeAndMemoryStayBoundedOverTenThousandShapes() {
    Trial t = new Trial(0);
    Block block = decoder(t);
    Metered backend = new Metered();
    try (Engine engine = new Engine(backend);
        EngineSession session = engine.open(new State(List.of()), 1)) {
      assertRight(session, block, inputs(t, block, 0, 0, 5), "a prompt with an empty cache");
      for (int past = 5; past < 70; past++)
        assertRight(session, block, inputs(t, block, past, 0, 1), "a token");
      int compiled = backend.compiled;
      session.run(block, zeros(50, 299));
      long held = backend.held;
      for (int shape = 0; shape < 10_000; shape++)
        session.run(block, zeros(1 + shape % 50, 100 + shape / 50));
      assertThat(backend.compiled).isEqualTo(compiled);
      assertThat(backend.held).isLessThanOrEqualTo(held);
      session.run(block, zeros(2_500, 0));
      assertThat(backend.held).isGreaterThan(50_000_000);
      assertRight(session, block, inputs(t, block, 100, 0, 2), "after a huge call");
      assertThat(backend.held).isLessThanOrEqualTo(held);
    }
    assertThat(backend.held).isZero();
  }

  private static List<Tensor> zeros(long tokens, long past) {
    return List.of(
        Tensor.zeros(TensorType.of(DType.F32, tokens, 16)),
        Tensor.zeros(TensorType.of(DType.F32, past, 16)));
  }
}
