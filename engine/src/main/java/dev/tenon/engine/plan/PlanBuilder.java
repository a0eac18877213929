package dev.tenon.engine.plan;

import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Memory;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.engine.emit.Machine;
import dev.tenon.engine.emit.Region;
import dev.tenon.engine.memory.Arena;
import dev.tenon.engine.memory.Buffer;
import dev.tenon.engine.memory.Encoding;
import dev.tenon.engine.memory.FixedCache;
import dev.tenon.engine.memory.GrowingCache;
import dev.tenon.engine.memory.Lifetime;
import dev.tenon.engine.memory.SizeTable;
import dev.tenon.engine.memory.View;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.IntConsumer;
import java.util.function.IntPredicate;
import java.util.function.IntSupplier;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A plan that is being written. It notes when each buffer is in use, and places them at the end.
 */
public final class PlanBuilder implements AutoCloseable {
  /** What a jump gives in order to go on with the step after it. */
  public static final int NEXT = -1;

  /** A plan that packs this many bytes is the first of a large model. */
  private static final long LARGE_WEIGHTS = 32 << 20;

  private final Resources resources;
  private int threads;
  private final List<Step> steps = new ArrayList<>();
  private final Set<Lifetime> used = new LinkedHashSet<>();
  private final List<KernelStep> kernelSteps = new ArrayList<>();
  private final Map<Object, CallList> sharedCalls = new HashMap<>();
  private final List<Plan.CachedInput> caches = new ArrayList<>();
  private final SizeTable sizes = new SizeTable();
  private final List<ParallelLanes> forks = new ArrayList<>();
  private List<Runnable> releases = new ArrayList<>();
  private long filledBytes;

  public PlanBuilder(Resources resources, int threads) {
    this.resources = resources;
    this.threads = threads;
  }

  public Machine machine() {
    return resources.backend.machine();
  }

  public SizeTable sizes() {
    return sizes;
  }

  public int threads() {
    return threads;
  }

  /** A buffer that is filled once, and shared with every plan that asks with an equal key. */
  public Buffer constant(Object key, long bytes, Consumer<MemorySegment> fill) {
    Buffer buffer = new Buffer(Buffer.Space.CONSTANT, bytes);
    Supplier<Region> make =
        () -> {
          Region region = resources.allocator.allocate(bytes);
          try {
            fill.accept(region.memory().asSlice(0, bytes));
            filledBytes += bytes;
            return region;
          } catch (RuntimeException | Error e) {
            region.close();
            throw e;
          }
        };
    buffer.place(resources.constants.borrow(key, make, releases).memory());
    return buffer;
  }

  public View constant(Tensor tensor) {
    Buffer buffer =
        constant(tensor, tensor.type().byteSize(), memory -> memory.copyFrom(tensor.bytes()));
    return View.dense(buffer, 0, Encoding.of(tensor.type()), tensor.shape().sizes());
  }

  /** Adds a step whose tasks may run side by side. The calls of each run in order. */
  public void kernels(StepInfo info, List<List<KernelCall>> tasks) {
    for (List<KernelCall> task : tasks) {
      for (KernelCall call : task) call.buffers().forEach(this::touch);
    }
    steps.add(new Step(info, kernelStep(position(), tasks, sizes, null)));
  }

  private KernelStep kernelStep(
      int position, List<List<KernelCall>> tasks, SizeTable table, @Nullable IntPredicate chosen) {
    Function<List<Buffer>, CallList> create =
        named -> {
          CallList made = new CallList(resources, table, tasks, named);
          whenClosed(made::close);
          return made;
        };
    CallList calls;
    List<Buffer> buffers;
    if (tasks.size() == 1
        && tasks.getFirst().size() == 1
        && tasks.getFirst().getFirst() instanceof KernelCall.Deferred only
        && only.kind() != null) {
      buffers = only.buffers();
      calls =
          sharedCalls.computeIfAbsent(
              List.of(only.kind(), threads), _ -> create.apply(only.buffers()));
    } else {
      calls = create.apply(List.of());
      buffers = calls.buffers();
    }
    KernelStep step =
        new KernelStep(resources.allocator, threads, position, calls, buffers, chosen);
    kernelSteps.add(step);
    whenClosed(step::close);
    return step;
  }

  /**
   * Adds a step that is usually jumped over. Its tasks, with their kernels and constants, are made
   * only when it first runs.
   *
   * @param uses all the buffers that the tasks will use, other than the constants that they ask for
   * @param chosen tells by its number whether a task is to run this time
   */
  public void kernelsOnDemand(
      StepInfo info,
      List<Buffer> uses,
      IntPredicate chosen,
      Function<PlanBuilder, List<List<KernelCall>>> tasks) {
    uses.forEach(this::touch);
    int position = position();
    PlanBuilder later = new PlanBuilder(resources, threads);
    whenClosed(later::close);
    steps.add(
        new Step(
            info,
            parallelism -> {
              if (later.kernelSteps.isEmpty()) {
                KernelStep step = later.kernelStep(position, tasks.apply(later), sizes, chosen);
                if (sizes.isOpen() || !caches.isEmpty()) step.link(true);
                else step.linkForGood();
                // A plan with open sizes links all of these again when its buffers move.
                kernelSteps.add(step);
              }
              return later.kernelSteps.getFirst().applyAsInt(parallelism);
            }));
  }

  /** Adds a step in Java, which must name all the buffers and slots that it uses. */
  public void java(StepInfo info, List<? extends Lifetime> uses, Runnable action) {
    jump(
        info,
        uses,
        () -> {
          action.run();
          return NEXT;
        });
  }

  /** Adds a step that gives the {@link #position} to go on from. */
  public void jump(StepInfo info, List<? extends Lifetime> uses, IntSupplier next) {
    uses.forEach(this::touch);
    steps.add(new Step(info, _ -> next.getAsInt()));
  }

  /**
   * Adds a lane of steps for each thread, which run side by side. A lane may read what was there
   * before it, but writes only to buffers of its own.
   *
   * @param active how many of the lanes are to run
   */
  public void fork(StepInfo info, IntSupplier active, IntConsumer addLane) {
    int lanes = threads;
    ParallelLanes fork = new ParallelLanes(lanes, active);
    forks.add(fork);
    steps.add(new Step(info, fork));
    int start = position();
    threads = 1;
    for (int lane = 0; lane < lanes; lane++) {
      int from = position();
      addLane.accept(lane);
      fork.place(lane, from, position());
    }
    threads = lanes;
    closeLoop(info, start);
  }

  /** That of the next step to be added. */
  public int position() {
    return steps.size();
  }

  /**
   * Adds the step that follows a loop or a fork, and keeps until then whatever is from before its
   * start and used within it.
   */
  public void closeLoop(StepInfo info, int start) {
    java(new StepInfo("jump", info.ops(), info.location(), 0, 0), List.of(), () -> {});
    for (Lifetime each : used) {
      if (each.first() < start && each.last() >= start) each.touch(steps.size() - 1);
    }
  }

  /** A slot that is full from the first step on. */
  public HeapSlot input() {
    HeapSlot slot = new HeapSlot();
    slot.touch(-1);
    return slot;
  }

  /** For a result that starts with the input at this position, whose extent is {@code past}. */
  public GrowingCache cache(int input, TensorType result, int axis, Dim past) {
    GrowingCache cache = new GrowingCache(resources.allocator, sizes, result, axis, sizes.of(past));
    whenClosed(cache::close);
    caches.add(new Plan.CachedInput(arguments -> arguments.get(input), cache));
    return cache;
  }

  /** For a tensor that the plan updates in place. The source gives it at the start of each call. */
  public FixedCache cache(Function<List<Tensor>, Tensor> source, TensorType type) {
    FixedCache cache = new FixedCache(resources.allocator, sizes, type);
    whenClosed(cache::close);
    caches.add(new Plan.CachedInput(source, cache));
    return cache;
  }

  public void whenClosed(Runnable release) {
    releases.add(release);
  }

  private void touch(Lifetime thing) {
    thing.touch(steps.size());
    used.add(thing);
  }

  public Plan finish(List<HeapSlot> inputs, List<Output> outputs) {
    outputs.forEach(output -> touch(output.place()));
    Map<Object, List<Buffer>> arenas = new LinkedHashMap<>();
    long scratchBytes = 0;
    for (Lifetime each : used) {
      if (each instanceof HeapSlot slot && slot.last() < steps.size() && !slot.isConstant())
        steps.get(slot.last()).expiring.add(slot);
      if (each instanceof Buffer buffer && buffer.space() == Buffer.Space.ARENA)
        arenas.computeIfAbsent(owner(buffer), _ -> new ArrayList<>()).add(buffer);
      if (each instanceof Buffer buffer && buffer.space() == Buffer.Space.SCRATCH)
        scratchBytes = Math.max(scratchBytes, buffer.bytes());
    }
    List<Arena> memory =
        arenas.values().stream().map(buffers -> new Arena(resources.allocator, buffers)).toList();
    memory.forEach(arena -> whenClosed(arena::close));
    if (!sizes.isOpen()) {
      memory.forEach(Arena::fit);
      // A plan with caches links its steps whenever one of them moves.
      if (caches.isEmpty()) kernelSteps.forEach(KernelStep::linkForGood);
    }
    forks.forEach(fork -> fork.link(steps.toArray(Step[]::new)));
    Plan plan =
        new Plan(
            steps,
            inputs,
            outputs,
            scratchBytes,
            releases,
            new Plan.Linkage(sizes, memory, kernelSteps, caches));
    releases = new ArrayList<>();
    // Loading a decoder leaves hundreds of megabytes of garbage, and generating needs little heap.
    if (!caches.isEmpty() && filledBytes >= LARGE_WEIGHTS) Memory.trimHeap();
    return plan;
  }

  /** Each lane has an arena of its own, since its steps run at any time within the others'. */
  private Object owner(Buffer buffer) {
    for (ParallelLanes fork : forks) {
      Object lane = fork.laneOf(buffer.first());
      if (lane != null) return lane;
    }
    return this;
  }

  /** Gives back all that an unfinished plan has taken. */
  @Override
  public void close() {
    releases.forEach(Runnable::run);
  }
}
