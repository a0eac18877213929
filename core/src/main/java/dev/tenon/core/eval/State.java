package dev.tenon.core.eval;

import static java.util.Objects.requireNonNull;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.ir.Global;
import dev.tenon.core.nn.Tables.Lookup;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;
import dev.tenon.core.tensor.TensorType;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.WeakHashMap;
import java.util.concurrent.CancellationException;
import org.jspecify.annotations.Nullable;

/** What one session remembers between calls. */
public final class State {
  private final Map<String, Tensor> globals = new HashMap<>();

  /** The variables whose tensors only this object knows, and may therefore change. */
  private final Map<String, Tensor> unseen = new HashMap<>();

  private final Map<Object, Long> counters = new HashMap<>();

  /** Weak, since a table that changes has new keys after each change. */
  private final Map<Tensor, Map<Object, Long>> tables = new WeakHashMap<>();

  private final Map<String, CustomKernel> customKernels;

  private long budget = Long.MAX_VALUE;
  private long steps;

  public State(List<Global> declared) {
    this(declared, Map.of());
  }

  /** With the user's kernels for custom operators, by name. */
  public State(List<Global> declared, Map<String, CustomKernel> customKernels) {
    this.customKernels = customKernels;
    declared.forEach(global -> globals.put(global.name(), global.initial()));
  }

  /** Forgets all calls so far. */
  public void reset(List<Global> declared) {
    declared.forEach(global -> write(global.name(), global.initial()));
    counters.clear();
    steps = 0;
  }

  /** Goes on from the state of the same model as it was read for other input shapes. */
  public void continueFrom(State earlier) {
    for (String name : earlier.globals.keySet()) {
      if (globals.containsKey(name)) write(name, earlier.read(name));
    }
    counters.putAll(earlier.counters);
  }

  @Nullable CustomKernel customKernel(String name) {
    return customKernels.get(name);
  }

  public Tensor read(String name) {
    unseen.remove(name);
    return requireNonNull(globals.get(name), name);
  }

  public void write(String name, Tensor value) {
    unseen.remove(name);
    globals.put(name, value);
  }

  /** Copies a variable's elements out, without giving away its tensor. */
  public void copyTo(String name, MemorySegment target, long offset, long bytes) {
    MemorySegment source = requireNonNull(globals.get(name), name).bytes();
    if (source.byteSize() != bytes)
      throw Code.INVALID_OP.refuse("the variable %s has changed its size", name);
    MemorySegment.copy(source, 0, target, offset, bytes);
  }

  /** Sets a variable to a copy of the bytes, in place if no one has been given its tensor. */
  public void copyFrom(String name, TensorType type, MemorySegment source, long offset) {
    Tensor own = unseen.get(name);
    if (own == null || !own.type().equals(type)) {
      own = new TensorBuffer(type).freeze();
      globals.put(name, own);
      unseen.put(name, own);
    }
    MemorySegment.copy(source, offset, own.bytes(), 0, own.bytes().byteSize());
  }

  /**
   * Adds to a counter that starts at 0, such as a random op's position, and gives its old value.
   */
  long advance(Object key, long by) {
    return counters.merge(key, by, Long::sum) - by;
  }

  /** The index of a table's keys, built once. A loop's iterations may ask side by side. */
  synchronized Map<Object, Long> positions(Tensor keys) {
    return tables.computeIfAbsent(keys, Lookup::positions);
  }

  /** From now on, refuses to run more loop iterations than this. */
  public void allowSteps(long most) {
    budget = most;
    steps = 0;
  }

  /** The loop iterations so far. */
  public long steps() {
    return steps;
  }

  /** Counts one iteration of a loop. This is where an interrupt ends a call. */
  public void step() {
    checkInterrupt();
    if (++steps > budget)
      throw Code.LIMIT.refuse("the model's loops take more than %d steps", budget);
  }

  /** Ends the work of a thread that was interrupted, and leaves its flag set. */
  public static void checkInterrupt() {
    if (Thread.currentThread().isInterrupted())
      throw new CancellationException("the call was interrupted");
  }
}
