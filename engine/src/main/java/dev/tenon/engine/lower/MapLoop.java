package dev.tenon.engine.lower;

import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Effect;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Checks.Assertion;
import dev.tenon.core.nn.ControlFlow.While;
import dev.tenon.core.nn.Layers;
import dev.tenon.core.nn.Scatters.UpdateSlice;
import dev.tenon.core.nn.Weighted;
import dev.tenon.core.tensor.Dim;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * A loop whose iterations are independent, taken apart. What it carries is lists, which it only
 * writes to, and counters, which cost next to nothing to advance.
 *
 * @param lists the positions of the lists among the carried values
 * @param counters the positions of the other carried values that change
 * @param advance gives the next value of each counter
 * @param work gives what is written to each list and where, from the counters alone, and has the
 *     assertions
 * @param write gives each list, from the results of the work
 */
record MapLoop(
    List<Integer> lists, List<Integer> counters, Block advance, Block work, Block write) {
  /** An iteration of fewer operations than this is over before another thread has started it. */
  private static final long LEAST_WORK = 20_000;

  /** The work must be this many times what the threads cannot share. */
  private static final int LEAST_RATIO = 4;

  /** What an open extent counts as in an estimate. */
  private static final long USUAL_EXTENT = 64;

  /**
   * Null if the iterations depend on each other, or if threads would not gain by taking one each.
   */
  static @Nullable MapLoop of(While loop, int threads) {
    Block body = loop.body();
    if (threads < 2 || !isPlain(loop.condition()) || !isPlain(body)) return null;
    Uses uses = new Uses(body);
    Map<Value, Integer> tested = loop.condition().useCounts();
    List<Integer> lists = new ArrayList<>();
    List<Integer> counters = new ArrayList<>();
    List<Operation> writes = new ArrayList<>();
    List<Value> written = new ArrayList<>();
    long iterations = 0;
    for (int i = 0; i < body.parameters().size(); i++) {
      Value before = body.parameters().get(i);
      Value after = body.results().get(i);
      Operation user = uses.onlyUser(before);
      if (user != null
          && user.op() instanceof UpdateSlice(Value list, Value update, Value begin)
          && list == before
          && user.result() == after
          && uses.users(after).isEmpty()
          && Collections.frequency(body.results(), after) == 1
          && !tested.containsKey(loop.condition().parameters().get(i))
          && ValueStorage.fit(user)) {
        lists.add(i);
        writes.add(user);
        written.addAll(List.of(update, begin));
        iterations = Math.max(iterations, count(list) / count(update));
      } else if (after != before) {
        counters.add(i);
      }
    }
    List<Operation> unchecked =
        body.operations().stream().filter(each -> !(each.op() instanceof Assertion)).toList();
    Block advance = cone(unchecked, counters.stream().map(body.results()::get).toList());
    Block work = cone(body.operations(), written);
    Block write = new Block(List.of(), writes, writes.stream().map(Operation::result).toList());
    long serial = cost(loop.condition()) + cost(advance) + elements(advance.results());
    // In the last round some threads may have nothing to do.
    boolean even = iterations % threads == 0 || iterations >= 4L * threads;
    return even && cost(work) >= Math.max(LEAST_WORK, LEAST_RATIO * serial)
        ? new MapLoop(lists, counters, advance, work, write)
        : null;
  }

  /**
   * Effects keep their order, and only the calling thread can count steps and be interrupted. An
   * assertion may run on any thread, since the failure of the earliest iteration is the one
   * reported.
   */
  private static boolean isPlain(Block block) {
    return block.operations().stream()
        .allMatch(
            each ->
                (each.effect() == Effect.NONE || each.op() instanceof Assertion)
                    && !(each.op() instanceof Op.Control));
  }

  private static Block cone(List<Operation> operations, List<Value> results) {
    return new Block(List.of(), operations, results).withoutDeadCode();
  }

  /** Roughly the arithmetic: each element of a product is a sum along its first operand's rows. */
  private static long cost(Block block) {
    long cost = 0;
    for (Operation operation : block.operations()) {
      Op op = operation.op().unwrapped();
      long results = elements(operation.results());
      if (op instanceof Weighted || op instanceof Layers.MatMul)
        cost += results * extent(op.operands().getFirst().dim(-1));
      else if (op instanceof Op.Moves) cost += results;
      else cost += results + elements(op.operands());
    }
    return cost;
  }

  private static long elements(List<Value> values) {
    return values.stream().mapToLong(MapLoop::count).sum();
  }

  private static long count(Value value) {
    return value.shape().dims().stream().mapToLong(MapLoop::extent).reduce(1, (a, b) -> a * b);
  }

  private static long extent(Dim dim) {
    return dim.isStatic() ? dim.size() : USUAL_EXTENT;
  }
}
