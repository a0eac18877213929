package dev.tenon.engine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.core.build.Builder;
import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Composites.Attention;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Samples;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.core.tensor.Tolerance;
import dev.tenon.engine.emit.Backend;
import dev.tenon.engine.emit.Kernel;
import dev.tenon.engine.emit.KernelSpec;
import dev.tenon.engine.emit.Machine;
import dev.tenon.engine.emit.Region;
import dev.tenon.engine.run.EngineSession;
import dev.tenon.engine.x86.GuardedMemory;
import java.util.ArrayList;
import java.util.List;
import java.util.function.LongPredicate;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Attention at lengths that change from call to call. */
final class AttentionTest {
  /** Notes what it is asked to compile. */
  record Recording(Backend real, List<KernelSpec> compiled) implements Backend {
    @Override
    public Machine machine() {
      return real.machine();
    }

    @Override
    public Kernel compile(KernelSpec spec) {
      compiled.add(spec);
      return real.compile(spec);
    }

    @Override
    public Region allocate(long bytes) {
      return real.allocate(bytes);
    }
  }

  @ParameterizedTest
  @MethodSource("dev.tenon.engine.Rig#all")
  void leavingOutHiddenKeysChangesNoResult(Rig rig) {
    Trial t = new Trial(0);
    int queries = 14;
    int keys = 330;
    Value query = t.input(TensorType.of(DType.F32, queries, 4));
    Value key = t.input(TensorType.of(DType.F32, keys, 4));
    Value value = t.input(TensorType.of(DType.F32, keys, 3));
    Value mask = t.input(TensorType.of(DType.F32, queries, keys));
    Block block = t.b.finish(List.of(t.b.emit(new Attention(query, key, value, mask, 0.5))));
    Tensor plain = t.inputs.get(2);
    try (Engine engine = rig.engines().get()) {
      // From 75 on, the first queries see no key, and so weigh all of them alike.
      for (int first : new int[] {0, 75}) {
        LongPredicate shown = at -> at % keys >= first && at % keys <= 70 + at / keys;
        t.inputs.set(3, Tensor.ofDoubles(mask.type(), at -> shown.test(at) ? 0 : -Float.MAX_VALUE));
        for (double last : first == 0 ? List.of(1.0, Double.NaN) : List.of(1.0)) {
          t.inputs.set(
              2,
              Tensor.ofDoubles(value.type(), at -> at < 3 * keys - 1 ? plain.getDouble(at) : last));
          Tensor expected = new Evaluator(new State(List.of())).run(block, t.inputs).getFirst();
          Tensor actual = Rig.run(engine, block, t.inputs, 1, 1).results().getFirst();
          assertThat(new Tolerance(1e-4, 1e-5).mismatch(actual, expected)).isEmpty();
        }
      }
    }
  }

  @Test
  void oneKernelServesAPromptAndACacheThatGrows() {
    Builder b = new Builder();
    Dim keys = Dim.symbol("keys");
    Value query =
        b.parameter(
            new TensorType(DType.F32, Shape.of(Dim.of(2), Dim.symbol("queries"), Dim.of(8))));
    Value cache = b.parameter(new TensorType(DType.F32, Shape.of(Dim.of(2), keys, Dim.of(8))));
    Value mask = b.parameter(new TensorType(DType.F32, Shape.of(keys)));
    Block block = b.finish(List.of(b.emit(new Attention(query, cache, cache, mask, 0.3))));
    Recording backend = new Recording(Backends.best(), new ArrayList<>());
    Samples samples = new Samples(0, 1);
    try (Engine engine = Engine.forOneModel(backend, new GuardedMemory());
        EngineSession session = engine.open(new State(List.of()), 2)) {
      for (long length = 1; length < 600; length += 1 + length / 3) {
        for (long queries : new long[] {1, Math.min(length, 13)}) {
          List<Tensor> inputs =
              Stream.of(Shape.of(2, queries, 8), Shape.of(2, length, 8), Shape.of(length))
                  .map(shape -> samples.next(new TensorType(DType.F32, shape)))
                  .toList();
          Tensor expected = new Evaluator(new State(List.of())).run(block, inputs).getFirst();
          assertThat(
                  new Tolerance(1e-4, 1e-5)
                      .mismatch(session.run(block, inputs).getFirst(), expected))
              .as("%d queries and %d keys", queries, length)
              .isEmpty();
        }
      }
    }
    assertThat(backend.compiled).hasSize(1);
  }
}
