package dev.tenon.engine;

import static dev.tenon.engine.OpenProgram.floats;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tenon.core.eval.State;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Indexing;
import dev.tenon.core.nn.Layers;
import dev.tenon.core.nn.Rearrangements;
import dev.tenon.core.nn.Reductions;
import dev.tenon.core.nn.Window;
import dev.tenon.core.tensor.DType;
import dev.tenon.engine.plan.Step;
import dev.tenon.engine.run.EngineSession;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.BiFunction;
import org.junit.jupiter.api.Test;

/** A model of images runs any batch as pieces, but only if no item depends on another. */
final class BatchSplitTest {
  /** Gives [a, 6] from images. */
  private static Value features(Trial t) {
    Value y =
        t.b.emit(
            new Layers.Conv(
                floats(t, "a", 4, 5, 3),
                t.weights(0.3, 6, 3, 3, 3),
                t.weights(1, 6),
                Window.of(List.of(1, 1), List.of(1, 1), true)));
    return t.b.reduce(Reductions.Reduce.Kind.MEAN, t.b.relu(y), List.of(1, 2), false);
  }

  @Test
  void aFewPlansServeEveryBatch() {
    Trial t = new Trial(0);
    Value joined = t.b.concat(List.of(t.b.mul(features(t), floats(t, 6)), floats(t, "a", 2)), 1);
    Value shares =
        t.b.emit(
            new Reductions.Softmax(Reductions.Softmax.Kind.SOFTMAX, t.b.reshape(joined, -1, 2, 4)));
    Block block = t.b.finish(List.of(shares));
    try (Engine engine = new Engine(Backends.best());
        EngineSession session = engine.open(new State(List.of()), 1)) {
      Set<Step> steps = new HashSet<>();
      session.time((step, _) -> steps.add(step));
      for (long size : new long[] {3, 64 + 16 + 4 + 1}) check(session, t, block, size, "at first");
      Set<Step> first = Set.copyOf(steps);
      for (long size : new long[] {1, 2, 5, 7, 9, 16, 22, 31, 130, 3})
        check(session, t, block, size, "later");
      assertThat(steps).isEqualTo(first);
    }
  }

  @Test
  void itemsThatDependOnEachOtherStayTogether() {
    Map<String, BiFunction<Trial, Value, Value>> mixers =
        Map.of(
            "a mean over the batch",
            (t, x) -> t.b.sub(x, t.b.reduce(Reductions.Reduce.Kind.MEAN, x, List.of(0), true)),
            "as many features of the first item as there are items",
            (t, x) ->
                t.b.reshape(
                    t.b.emit(
                        new Indexing.Slice(
                            x, t.b.indices(0, 0), t.b.vector(t.b.index(1), t.b.extent(x, 0)))),
                    -1),
            "the size of the batch",
            (t, x) -> t.b.mul(x, t.b.cast(t.b.extent(x, 0), DType.F32)),
            "a softmax over the batch",
            (t, x) ->
                t.b.moveAxis(
                    t.b.emit(
                        new Reductions.Softmax(
                            Reductions.Softmax.Kind.SOFTMAX, t.b.moveAxis(x, 0, 1))),
                    0,
                    1),
            "a reshape across items",
            (t, x) -> t.b.moveAxis(t.b.reshape(x, 6, -1), 0, 1),
            "a reversal",
            (t, x) -> t.b.emit(new Rearrangements.Reverse(x, List.of(0))),
            "the similarity of items",
            (t, x) ->
                t.b.emit(
                    new Layers.MatMul(
                        t.b.emit(new Layers.MatMul(x, x, false, true)), x, false, false)));
    try (Engine engine = new Engine(Backends.best())) {
      mixers.forEach(
          (name, mix) -> {
            Trial t = new Trial(1);
            Block block = t.b.finish(List.of(mix.apply(t, features(t))));
            try (EngineSession session = engine.open(new State(List.of()), 1)) {
              for (long size : new long[] {2, 5}) check(session, t, block, size, name);
            }
          });
    }
  }

  private static void check(EngineSession session, Trial t, Block block, long size, String which) {
    OpenSizesTest.assertRight(session, block, OpenSizesTest.inputs(t, block, size, 0, 0), which);
  }
}
