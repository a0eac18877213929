package dev.tenon.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Regions;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.core.tensor.Tolerance;
import dev.tenon.engine.emit.Region;
import dev.tenon.engine.memory.Allocator;
import dev.tenon.engine.memory.Buffer;
import dev.tenon.engine.plan.Step;
import dev.tenon.engine.plan.StepInfo;
import dev.tenon.engine.run.EngineSession;
import dev.tenon.engine.x86.GuardedMemory;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestFactory;

/** A result that is an input with rows appended grows in place, and still behaves as a value. */
final class GrowingCacheTest {
  private static final Tensor APPEND = Tensor.scalar(DType.BOOL, 1);
  private static final Tensor START_AGAIN = Tensor.scalar(DType.BOOL, 0);

  private final Trial t = new Trial(1);
  private final Block step = step(false);

  /** From the past, new rows and a flag, to the cache and its products with the new rows. */
  private static Block step(boolean branches) {
    Builder b = new Builder();
    Value past = b.parameter(new TensorType(DType.F32, Shape.partial(-1, 2, -1, 5)));
    Value fresh = b.neg(b.parameter(new TensorType(DType.F32, Shape.partial(-1, 2, -1, 5))));
    Value flag = b.parameter(TensorType.of(DType.BOOL));
    Regions.Body append = (on, _) -> List.of(on.concat(List.of(past, fresh), 2));
    Value all =
        branches
            ? Regions.ifElse(b, flag, append, (_, _) -> List.of(fresh)).getFirst()
            : b.concat(List.of(past, fresh), 2);
    if (!branches) b.require(flag, "the flag is set");
    return b.finish(List.of(all, b.emit(new MatMul(fresh, all, false, true))));
  }

  private Tensor rows(long batch, long count) {
    return t.tensor(TensorType.of(DType.F32, batch, 2, count, 5), 1);
  }

  /** A result of the engine, beside what it must be. */
  private record Cache(Tensor actual, Tensor expected) {
    void assertRight() {
      assertThat(actual).isEqualTo(expected);
    }
  }

  private Cache empty(long batch) {
    return new Cache(rows(batch, 0), rows(batch, 0));
  }

  /** The cache is not read here, so a later call that spoils it will show. */
  private Cache call(EngineSession session, Block block, Cache past, long count, Tensor flag) {
    Tensor fresh = rows(past.expected.shape().size(0), count);
    List<Tensor> expected =
        new Evaluator(new State(List.of())).run(block, List.of(past.expected, fresh, flag));
    List<Tensor> actual = session.run(block, List.of(past.actual, fresh, flag));
    assertThat(new Tolerance(1e-4, 1e-5).mismatch(actual.get(1), expected.get(1))).isEmpty();
    return new Cache(actual.getFirst(), expected.getFirst());
  }

  @TestFactory
  Stream<DynamicTest> anyEarlierOutputCanBeFedToAnySessionAndNoneChanges() {
    return Rig.all().stream().map(rig -> DynamicTest.dynamicTest(rig.name(), () -> branchOut(rig)));
  }

  private void branchOut(Rig rig) {
    List<Cache> caches = new ArrayList<>(List.of(empty(1), empty(2)));
    try (Engine engine = rig.engines().get();
        EngineSession one = engine.open(new State(List.of()), 1);
        EngineSession two = engine.open(new State(List.of()), 2)) {
      for (int i = 0; i < 6 * rig.trials(); i++) {
        int from = t.between(0, 2) > 0 ? caches.size() - 1 : t.between(0, caches.size() - 1);
        caches.add(call(t.flip() ? one : two, step, caches.get(from), t.oneOf(1, 1, 13), APPEND));
      }
    }
    caches.forEach(Cache::assertRight);
  }

  @Test
  void aTokenTakesNoNewMemoryWhileThereIsRoom() {
    GuardedMemory memory = new GuardedMemory();
    long rowBytes = 2 * 5 * Float.BYTES;
    List<Long> capacities = new ArrayList<>();
    Allocator counting =
        new Allocator() {
          @Override
          public Region allocate(long bytes) {
            if (bytes % (32 * rowBytes) == 0) capacities.add(bytes / rowBytes);
            return memory.allocate(bytes);
          }

          @Override
          public Region overlay(List<Buffer> buffers) {
            return memory.overlay(buffers);
          }

          @Override
          public long room(long needed, long held) {
            return memory.room(needed, held);
          }
        };
    try (Engine engine = new Engine(Backends.best(), counting);
        EngineSession session = engine.open(new State(List.of()), 1)) {
      Cache cache = call(session, step, call(session, step, empty(1), 3, APPEND), 1, APPEND);
      capacities.clear();
      while (cache.expected.shape().size(2) < 100) cache = call(session, step, cache, 1, APPEND);
      assertThat(capacities).containsExactly(64L, 96L, 128L);
      cache.assertRight();
    }
  }

  @Test
  void aFailedCallLeavesTheCacheUsable() {
    try (Engine engine = new Engine(Backends.best());
        EngineSession session = engine.open(new State(List.of()), 1)) {
      Cache cache = call(session, step, call(session, step, empty(1), 3, APPEND), 1, APPEND);
      for (List<Tensor> bad :
          List.of(
              List.of(cache.actual, rows(1, 2), START_AGAIN),
              List.of(cache.actual, rows(2, 1), APPEND)))
        assertThatThrownBy(() -> session.run(step, bad)).isInstanceOf(Refusal.class);
      call(session, step, cache, 1, APPEND).assertRight();
      cache.assertRight();
    }
  }

  @Test
  void aCallIntoGivenMemoryLeavesEarlierOutputsAlone() {
    try (Engine engine = new Engine(Backends.best());
        EngineSession session = engine.open(new State(List.of()), 1)) {
      Cache cache = call(session, step, empty(1), 3, APPEND);
      for (Tensor past : List.of(cache.actual, rows(1, 3), rows(1, 3))) {
        List<Tensor> inputs = List.of(past, rows(1, 2), APPEND);
        float[] all = new float[2 * 5 * 5];
        List<MemorySegment> targets =
            List.of(MemorySegment.ofArray(all), MemorySegment.ofArray(new float[2 * 2 * 5]));
        session.runInto(step, inputs, targets);
        assertThat(all)
            .isEqualTo(new Evaluator(new State(List.of())).run(step, inputs).getFirst().toFloats());
      }
      cache.assertRight();
    }
  }

  @Test
  void aBranchOnSizesGoesEitherWay() {
    Builder b = new Builder();
    Value past = b.parameter(new TensorType(DType.F32, Shape.partial(-1, 2, -1, 5)));
    Value fresh = b.parameter(new TensorType(DType.F32, Shape.partial(-1, 2, -1, 5)));
    b.parameter(TensorType.of(DType.BOOL));
    Value all =
        Regions.ifElse(
                b,
                b.less(b.extent(past, 2), 6),
                (on, _) -> List.of(on.concat(List.of(past, fresh), 2)),
                (on, _) -> List.of(on.neg(fresh)))
            .getFirst();
    Block block = b.finish(List.of(all, b.neg(all)));
    try (Engine engine = new Engine(Backends.best());
        EngineSession session = engine.open(new State(List.of()), 1)) {
      Cache cache = empty(1);
      for (int count : List.of(3, 2, 2, 4, 2, 3)) {
        cache = call(session, block, cache, count, APPEND);
        cache.assertRight();
      }
    }
  }

  @Test
  void theBranchThatAppendsIsOnePlanAndTheOtherIsStillRight() {
    Block branching = step(true);
    try (Engine engine = new Engine(Backends.best());
        EngineSession session = engine.open(new State(List.of()), 1)) {
      Cache cache = call(session, branching, empty(1), 3, APPEND);
      Set<Step> steps = new HashSet<>();
      session.time((each, _) -> steps.add(each));
      cache = call(session, branching, cache, 1, APPEND);
      Set<Step> first = Set.copyOf(steps);
      for (int count : List.of(1, 40, 2)) cache = call(session, branching, cache, count, APPEND);
      assertThat(steps).isEqualTo(first);
      assertThat(steps.stream().map(each -> each.info().kernel()))
          .doesNotContain(StepInfo.REFERENCE, StepInfo.CONTROL);
      Cache other = call(session, branching, cache, 2, START_AGAIN);
      call(session, branching, other, 1, APPEND).assertRight();
      call(session, branching, cache, 1, APPEND).assertRight();
    }
  }
}
