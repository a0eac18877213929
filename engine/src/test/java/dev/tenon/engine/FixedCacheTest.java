package dev.tenon.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tenon.core.build.Builder;
import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Global;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Checks.CheckedIndex;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Scatters.Scatter;
import dev.tenon.core.nn.Scatters.UpdateSlice;
import dev.tenon.core.nn.Variables.ReadVariable;
import dev.tenon.core.nn.Variables.WriteVariable;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.core.tensor.Tolerance;
import dev.tenon.engine.run.EngineSession;
import java.lang.foreign.Arena;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** A large tensor of which a call changes a few rows is updated in place, and is still a value. */
final class FixedCacheTest {
  private static final int ROWS = 128;
  private static final TensorType CACHE = TensorType.of(DType.F32, 2, ROWS, 16);
  private static final TensorType FRESH = TensorType.of(DType.F32, 2, 1, 16);

  private final Trial t = new Trial(1);

  enum Form {
    SLICE,
    OPEN_SLICE,
    SCATTER
  }

  private static Value updated(Form form, Value past, Value fresh, Value at, Builder b) {
    Value row = b.checked(CheckedIndex.Kind.CACHE_START, at, b.index(ROWS));
    if (form != Form.SCATTER) return b.emit(new UpdateSlice(past, fresh, b.perAxis(3, 1, row, 0)));
    Value rows = b.reshape(b.add(b.indices(0, ROWS), row), 2, 1);
    Value flat = b.reshape(past, 2 * ROWS, 16);
    return b.reshape(
        b.emit(new Scatter(Scatter.Kind.REPLACE, flat, rows, b.reshape(fresh, 2, 16))),
        2,
        ROWS,
        16);
  }

  /** From the cache, new rows and their position, to the cache and its products with those rows. */
  private static Block step(Form form) {
    Builder b = new Builder();
    Value past =
        b.parameter(form == Form.OPEN_SLICE ? CACHE.with(Shape.partial(2, -1, 16)) : CACHE);
    Value fresh = b.parameter(FRESH);
    Value all = updated(form, past, fresh, b.parameter(TensorType.of(DType.I32)), b);
    return b.finish(List.of(all, b.emit(new MatMul(fresh, all, false, true))));
  }

  private record Cache(Tensor actual, Tensor expected) {}

  /** The cache is not read here, so a later call that spoils it will show. */
  private Cache call(EngineSession session, Block block, Cache past, int row) {
    Tensor fresh = t.tensor(FRESH, 1);
    Tensor at = Tensor.scalar(DType.I32, row);
    List<Tensor> actual = session.run(block, List.of(past.actual, fresh, at));
    List<Tensor> expected =
        new Evaluator(new State(List.of())).run(block, List.of(past.expected, fresh, at));
    assertThat(new Tolerance(1e-4, 1e-5).mismatch(actual.get(1), expected.get(1))).isEmpty();
    assertThat(actual.getFirst().source()).as("is not gathered").isNotNull();
    return new Cache(actual.getFirst(), expected.getFirst());
  }

  @Test
  void aCacheThatCannotBeReadDoesNotLeaveAnOldOneInUse() {
    Block step = step(Form.SLICE);
    Tensor first = t.tensor(CACHE, 1);
    Tensor second = t.tensor(CACHE, 1);
    Tensor gone;
    try (Arena arena = Arena.ofConfined()) {
      gone = Tensor.wrap(CACHE, arena.allocate(CACHE.byteSize()));
    }
    try (Engine engine = new Engine(Backends.best());
        EngineSession session = engine.open(new State(List.of()), 1)) {
      Cache kept = call(session, step, new Cache(first, first), 0);
      assertThatThrownBy(() -> call(session, step, new Cache(gone, gone), 0))
          .isInstanceOf(IllegalStateException.class);
      call(session, step, new Cache(second, second), 1);
      assertThat(kept.actual).isEqualTo(kept.expected);
    }
  }

  /** The first calls are enough to fill the journal, and the others branch out. */
  @ParameterizedTest
  @EnumSource
  void anyEarlierOutputCanBeFedToAnySessionAndNoneChanges(Form form) {
    Block step = step(form);
    Tensor first = t.tensor(CACHE, 1);
    List<Cache> caches = new ArrayList<>(List.of(new Cache(first, first)));
    try (Engine engine = new Engine(Backends.best());
        EngineSession one = engine.open(new State(List.of()), 1);
        EngineSession two = engine.open(new State(List.of()), 1)) {
      for (int i = 0; i < 40; i++) {
        Cache from = caches.get(i < 24 || t.flip() ? i : t.between(0, i));
        if (i == 30)
          assertThatThrownBy(() -> call(one, step, from, ROWS))
              .hasMessageContaining("the cache is full");
        caches.add(call(t.flip() ? one : two, step, from, t.between(0, 5)));
      }
    }
    caches.forEach(each -> assertThat(each.actual).isEqualTo(each.expected));
  }

  @Test
  void aVariableIsUpdatedInPlaceAndItsEarlierValuesStay() {
    Builder b = new Builder();
    Value fresh = b.parameter(FRESH);
    Value at = b.parameter(TensorType.of(DType.I32));
    Value all = updated(Form.SLICE, b.emit(new ReadVariable("cache", CACHE)), fresh, at, b);
    b.emitAll(new WriteVariable(all, "cache"));
    Block step = b.finish(List.of(b.emit(new MatMul(fresh, all, false, true))));
    List<Global> globals = List.of(new Global("cache", CACHE, t.tensor(CACHE, 1)));
    State state = new State(globals);
    State reference = new State(globals);
    List<Cache> values = new ArrayList<>();
    try (Engine engine = new Engine(Backends.best());
        EngineSession session = engine.open(state, 1)) {
      for (int i = 0; i < 6; i++) {
        if (i == 4) List.of(state, reference).forEach(each -> each.reset(globals));
        List<Tensor> inputs = List.of(t.tensor(FRESH, 1), Tensor.scalar(DType.I32, i % 3));
        Tensor expected = new Evaluator(reference).run(step, inputs).getFirst();
        assertThat(
                new Tolerance(1e-4, 1e-5).mismatch(session.run(step, inputs).getFirst(), expected))
            .isEmpty();
        values.add(new Cache(state.read("cache"), reference.read("cache")));
      }
    }
    assertThat(values).allMatch(each -> each.actual.source() != null, "is not gathered");
    values.forEach(each -> assertThat(each.actual).isEqualTo(each.expected));
  }
}
