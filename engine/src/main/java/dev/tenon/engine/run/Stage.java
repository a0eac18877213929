package dev.tenon.engine.run;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.engine.plan.HeapSlot;
import dev.tenon.engine.plan.Output;
import dev.tenon.engine.plan.Plan;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * A block with one plan for all sizes where that is possible, and otherwise with a plan for each of
 * the last few sets of input shapes, among which may be the pieces of a {@link BatchSplit}.
 */
final class Stage implements AutoCloseable {
  private static final int MOST_PLANS = 8;

  /** Plans for exact shapes are dropped when the open one has taken this many calls in a row. */
  private static final int IDLE_CALLS = 16;

  /**
   * @param shapeResults the small integer results that follow from the shapes alone
   */
  private record Entry(List<Object> key, Plan plan, List<Value> shapeResults) {}

  private final Block block;
  private final List<Value> inputs;
  private final EngineSession session;

  /** The most recently used first. */
  private final List<Entry> entries = new ArrayList<>();

  private final @Nullable OpenStage open;
  private final @Nullable BatchSplit batches;
  private long openCalls;

  /**
   * Later stages rely on the shapes that an earlier one computes, so only a whole block is open.
   */
  Stage(Block block, EngineSession session, boolean whole) {
    boolean hasOpenSizes = block.inputs().stream().anyMatch(input -> !input.shape().isStatic());
    open = whole && hasOpenSizes ? new OpenStage(block, session) : null;
    batches = open == null ? null : new BatchSplit(block);
    this.block = block;
    this.inputs = block.inputs();
    this.session = session;
  }

  Block block() {
    return block;
  }

  List<Value> inputs() {
    return inputs;
  }

  /** Those of the last run. */
  List<Value> shapeResults() {
    return openCalls > 0 ? List.of() : entries.getFirst().shapeResults;
  }

  /** The plan may rely on the elements of those inputs that are known to be shapes. */
  List<Tensor> run(List<Tensor> tensors, Set<Value> shapes) {
    List<Output> outputs = execute(tensors, shapes, batches);
    Tensor[] results = new Tensor[outputs.size()];
    for (int i = 0; i < results.length; i++) results[i] = outputs.get(i).get();
    return Arrays.asList(results);
  }

  void runInto(List<Tensor> tensors, List<MemorySegment> targets) {
    // Such a call is repeated with the same shapes and must not allocate, so it is never split.
    List<Output> outputs = execute(tensors, Set.of(), null);
    for (int i = 0; i < outputs.size(); i++) outputs.get(i).copyTo(targets.get(i));
  }

  private List<Output> execute(
      List<Tensor> tensors, Set<Value> shapes, @Nullable BatchSplit split) {
    List<Output> general = open == null ? null : open.run(tensors);
    if (general != null) {
      if (++openCalls == IDLE_CALLS) {
        while (!entries.isEmpty()) session.evict(entries.removeLast().plan);
      }
      return general;
    }
    openCalls = 0;
    if (split == null || find(tensors, shapes) < entries.size() || !split.takes(tensors))
      return executeExactly(tensors, shapes);
    return split.run(tensors, piece -> executeExactly(piece, shapes)).stream()
        .<Output>map(result -> new Output.OnHeap(new HeapSlot(result)))
        .toList();
  }

  private int find(List<Tensor> tensors, Set<Value> shapes) {
    int found = 0;
    while (found < entries.size() && !matches(entries.get(found).key, tensors, shapes)) found++;
    return found;
  }

  private List<Output> executeExactly(List<Tensor> tensors, Set<Value> shapes) {
    int found = find(tensors, shapes);
    if (found == entries.size()) entries.addFirst(plan(tensors, shapes));
    else if (found > 0) entries.addFirst(entries.remove(found));
    if (open != null) open.wasValid();
    if (entries.size() > MOST_PLANS) session.evict(entries.removeLast().plan);
    return session.execute(entries.getFirst().plan, tensors);
  }

  private boolean matches(List<Object> key, List<Tensor> tensors, Set<Value> shapes) {
    for (int i = 0; i < inputs.size(); i++) {
      if (!key.get(i).equals(keyOf(i, tensors, shapes))) return false;
    }
    return true;
  }

  private Object keyOf(int input, List<Tensor> tensors, Set<Value> shapes) {
    return shapes.contains(inputs.get(input)) ? tensors.get(input) : tensors.get(input).type();
  }

  private Entry plan(List<Tensor> tensors, Set<Value> shapes) {
    Specializer specializer = new Specializer();
    List<Object> key = new ArrayList<>();
    for (int i = 0; i < inputs.size(); i++) {
      Value input = inputs.get(i);
      Tensor tensor = tensors.get(i);
      if (tensor.dtype() != input.dtype())
        throw Code.BAD_INPUT.refuse("expected %s, but got %s", input, tensor.type());
      specializer.assume(input, tensor, shapes.contains(input));
      key.add(keyOf(i, tensors, shapes));
    }
    block.operations().forEach(specializer::add);
    List<Value> known =
        block.results().stream().filter(result -> isShape(specializer.copyOf(result))).toList();
    return new Entry(key, session.plan(specializer.finish(block.results())), known);
  }

  private static boolean isShape(Value value) {
    return value.isConstant()
        && value.dtype().isInteger()
        && value.shape().count() <= Value.MOST_TRACKED;
  }

  @Override
  public void close() {
    entries.forEach(entry -> entry.plan.close());
    entries.clear();
    if (open != null) open.close();
  }
}
