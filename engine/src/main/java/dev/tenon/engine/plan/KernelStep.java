package dev.tenon.engine.plan;

import dev.tenon.core.diagnostic.Limit;
import dev.tenon.engine.emit.Kernel;
import dev.tenon.engine.emit.KernelSpec;
import dev.tenon.engine.emit.Region;
import dev.tenon.engine.memory.Buffer;
import dev.tenon.engine.memory.Size;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.IntPredicate;
import java.util.function.ToIntFunction;
import org.jspecify.annotations.Nullable;

/** The action of a step that calls kernels. It owns the table that has their arguments. */
final class KernelStep implements ToIntFunction<Parallelism>, AutoCloseable {
  private final Resources resources;
  private final int threads;

  /** Among the steps of its plan. */
  private final int position;

  /** Which of the tasks are to run this time, or null if all always do. */
  private final @Nullable IntPredicate chosen;

  private final Size[] openSizes;
  private final Map<KernelSpec, Kernel> kernels = new HashMap<>();

  /** Hashing a spec is slow, and most steps ask for the very same one again and again. */
  private @Nullable KernelSpec lastSpec;

  private @Nullable Kernel lastKernel;
  private final List<Runnable> releases = new ArrayList<>();
  private List<List<KernelCall>> tasks;
  private @Nullable Region table;
  private @Nullable Job job;

  KernelStep(
      Resources resources,
      int threads,
      int position,
      List<List<KernelCall>> tasks,
      @Nullable IntPredicate chosen) {
    this.resources = resources;
    this.threads = threads;
    this.position = position;
    this.tasks = tasks;
    this.chosen = chosen;
    openSizes =
        KernelCall.deferredViews(tasks).stream()
            .flatMap(view -> view.openSizes().stream())
            .distinct()
            .toArray(Size[]::new);
  }

  @Override
  public int applyAsInt(Parallelism parallelism) {
    parallelism.run(Objects.requireNonNull(job));
    return PlanBuilder.NEXT;
  }

  /** Whether a size that its calls depend on has just changed. */
  boolean isStale() {
    for (Size size : openSizes) {
      if (size.hasChanged()) return true;
    }
    return false;
  }

  /** Links for the only time, and lets go of the calls. */
  void linkForGood() {
    link();
    tasks = List.of();
  }

  /** Makes the calls for the current sizes and addresses, and compiles any kernel that is new. */
  void link() {
    List<List<KernelCall>> ready = KernelCall.expand(tasks);
    int[] firstCalls = new int[ready.size() + 1];
    long arguments = 0;
    for (int task = 0; task < ready.size(); task++) {
      firstCalls[task + 1] = firstCalls[task] + ready.get(task).size();
      for (KernelCall call : ready.get(task))
        arguments += ((KernelCall.Ready) call).arguments().size();
    }
    MemorySegment memory = table(arguments * Kernel.ARGUMENT_BYTES);
    long[] words = new long[Limit.narrow(2 * arguments)];
    Kernel[] code = new Kernel[firstCalls[ready.size()]];
    long[] addresses = new long[code.length];
    int next = 0;
    for (int task = 0, i = 0; task < ready.size(); task++) {
      for (KernelCall each : ready.get(task)) {
        KernelCall.Ready call = (KernelCall.Ready) each;
        code[i] = ifChosen(task, kernel(call.kernel()));
        addresses[i++] = memory.address() + 8L * next;
        next = write(call.arguments(), words, next);
      }
    }
    MemorySegment.copy(words, 0, memory, ValueLayout.JAVA_LONG_UNALIGNED, 0, words.length);
    job = new Job(firstCalls, code, addresses, threads);
  }

  private int write(List<KernelCall.Argument> arguments, long[] words, int first) {
    int next = first;
    for (KernelCall.Argument argument : arguments) {
      Buffer buffer = argument.buffer();
      if (buffer != null
          && buffer.space() == Buffer.Space.ARENA
          && (position < buffer.first() || position > buffer.last()))
        throw new IllegalStateException("a kernel uses a buffer that its step did not name");
      words[next++] = argument.value() + (buffer == null ? 0 : buffer.memory().address());
      words[next++] = buffer != null && buffer.space() == Buffer.Space.SCRATCH ? -1 : 0;
    }
    return next;
  }

  /** A table that has to grow doubles, and one that is mostly unused is given back. */
  private MemorySegment table(long bytes) {
    Region old = table;
    long room = old == null ? 0 : old.memory().byteSize();
    if (old != null && bytes <= room && room <= Math.max(8 * bytes, 1 << 16)) return old.memory();
    Region fresh = resources.allocator.allocate(old == null ? bytes : 2 * bytes);
    table = fresh;
    if (old != null) old.close();
    return fresh.memory();
  }

  private Kernel kernel(KernelSpec spec) {
    if (spec == lastSpec && lastKernel != null) return lastKernel;
    Kernel kernel = kernels.get(spec);
    if (kernel == null) {
      kernel = resources.kernels.borrow(spec, () -> resources.backend.compile(spec), releases);
      kernels.put(spec, kernel);
    }
    lastSpec = spec;
    lastKernel = kernel;
    return kernel;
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
    releases.forEach(Runnable::run);
    if (table != null) table.close();
  }
}
