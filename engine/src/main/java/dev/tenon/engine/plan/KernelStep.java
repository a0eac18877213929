package dev.tenon.engine.plan;

import dev.tenon.engine.emit.Kernel;
import dev.tenon.engine.emit.Region;
import dev.tenon.engine.memory.Allocator;
import dev.tenon.engine.memory.Buffer;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.List;
import java.util.Objects;
import java.util.function.IntPredicate;
import java.util.function.ToIntFunction;
import org.jspecify.annotations.Nullable;

/** The action of a step that calls kernels. It owns the table that has their arguments. */
final class KernelStep implements ToIntFunction<Parallelism>, AutoCloseable {
  /** The address that stands for the running thread's own memory, which no buffer can have. */
  private static final long IN_SCRATCH = -1;

  private final Allocator allocator;
  private final int threads;

  /** Among the steps of its plan. */
  private final int position;

  private final CallList calls;

  /** In the order in which the calls number them. */
  private final List<Buffer> buffers;

  /** Which of the tasks are to run this time, or null if all always do. */
  private final @Nullable IntPredicate chosen;

  private long[] addresses = {};
  private long[] words = {};
  private CallList.@Nullable Order order;
  private @Nullable Region table;
  private @Nullable Job job;

  KernelStep(
      Allocator allocator,
      int threads,
      int position,
      CallList calls,
      List<Buffer> buffers,
      @Nullable IntPredicate chosen) {
    this.allocator = allocator;
    this.threads = threads;
    this.position = position;
    this.calls = calls;
    this.buffers = buffers;
    this.chosen = chosen;
  }

  @Override
  public int applyAsInt(Parallelism parallelism) {
    parallelism.run(Objects.requireNonNull(job));
    return PlanBuilder.NEXT;
  }

  /** Links for the only time. */
  void linkForGood() {
    link(true);
    calls.forget();
    words = new long[0];
  }

  /**
   * Writes the arguments for the current sizes and addresses.
   *
   * @param moved whether a buffer may be elsewhere than when this was last called
   */
  @SuppressWarnings("ReferenceEquality") // An order that has not changed is the same object.
  void link(boolean moved) {
    if (!moved && !calls.isStale()) return;
    CallList.Calls current = calls.get();
    if (moved || addresses.length != buffers.size()) findBuffers();
    long[] values = current.values();
    int[] numbers = current.bufferNumbers();
    if (words.length != 2 * values.length) words = new long[2 * values.length];
    for (int i = 0; i < values.length; i++) {
      long address = numbers[i] == CallList.NO_BUFFER ? 0 : addresses[numbers[i]];
      words[2 * i] = values[i] + (address == IN_SCRATCH ? 0 : address);
      words[2 * i + 1] = address == IN_SCRATCH ? -1 : 0;
    }
    if (order != current.order()) makeJob(current.order());
    MemorySegment memory = Objects.requireNonNull(table).memory();
    MemorySegment.copy(words, 0, memory, ValueLayout.JAVA_LONG_UNALIGNED, 0, words.length);
  }

  private void findBuffers() {
    addresses = new long[buffers.size()];
    for (int i = 0; i < addresses.length; i++) {
      Buffer buffer = buffers.get(i);
      if (buffer.space() == Buffer.Space.ARENA
          && (position < buffer.first() || position > buffer.last()))
        throw new IllegalStateException("a kernel uses a buffer that its step did not name");
      addresses[i] =
          buffer.space() == Buffer.Space.SCRATCH ? IN_SCRATCH : buffer.memory().address();
    }
  }

  private void makeJob(CallList.Order wanted) {
    order = null;
    long start = table((long) words.length * Long.BYTES).address();
    Kernel[] code = new Kernel[wanted.kernels().length];
    long[] arguments = new long[code.length];
    for (int task = 0, call = 0; call < code.length; call++) {
      while (call == wanted.firstCalls()[task + 1]) task++;
      code[call] = ifChosen(task, wanted.kernels()[call]);
      arguments[call] = start + (long) Kernel.ARGUMENT_BYTES * wanted.firstArguments()[call];
    }
    job = new Job(wanted.firstCalls(), code, arguments, threads);
    order = wanted;
  }

  /** A table that has to grow doubles, and one that is mostly unused is given back. */
  private MemorySegment table(long bytes) {
    Region old = table;
    long room = old == null ? 0 : old.memory().byteSize();
    if (old != null && bytes <= room && room <= Math.max(8 * bytes, 1 << 16)) return old.memory();
    Region fresh = allocator.allocate(old == null ? bytes : 2 * bytes);
    table = fresh;
    if (old != null) old.close();
    return fresh.memory();
  }

  private Kernel ifChosen(int task, Kernel kernel) {
    IntPredicate test = chosen;
    if (test == null) return kernel;
    return (arguments, scratch) -> {
      if (test.test(task)) kernel.run(arguments, scratch);
    };
  }

  @Override
  public void close() {
    if (table != null) table.close();
  }
}
