package dev.tenon.engine.plan;

import dev.tenon.engine.emit.Kernel;
import dev.tenon.engine.emit.KernelSpec;
import dev.tenon.engine.memory.Buffer;
import dev.tenon.engine.memory.Size;
import dev.tenon.engine.memory.SizeTable;
import java.nio.LongBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The kernel calls of a step at the current sizes, with each address relative to a buffer. The
 * layers of a model repeat a few steps on different buffers, so those steps share one list, and a
 * new size is worked out only once for all of them.
 */
final class CallList implements AutoCloseable {
  /**
   * Which kernels run. It usually stays the same object while only their arguments change.
   *
   * @param firstCalls where each task starts among the calls, and then where the last ends
   * @param firstArguments the same for each call among the arguments
   */
  @SuppressWarnings("ArrayRecordComponent") // They are read for each step of each new size.
  record Order(int[] firstCalls, Kernel[] kernels, int[] firstArguments) {
    boolean sameAs(Order other) {
      return Arrays.equals(firstCalls, other.firstCalls)
          && Arrays.equals(kernels, other.kernels)
          && Arrays.equals(firstArguments, other.firstArguments);
    }
  }

  /** Each argument is its value plus the address of the buffer with its number. */
  @SuppressWarnings("ArrayRecordComponent")
  record Calls(Order order, long[] values, int[] bufferNumbers) {}

  /**
   * The calls for earlier sizes are kept up to so many arguments in all. That saves little time by
   * itself, but keeps this code from getting hot, when the JIT would take a core from the kernels.
   */
  private static final int MOST_KEPT = 1 << 14;

  /** In place of a buffer's number, for an argument that is a plain number. */
  static final int NO_BUFFER = -1;

  private final Resources resources;
  private final SizeTable sizes;
  private final Size[] openSizes;

  /** Those that the calls of the first step use, which each of the others replaces with its own. */
  private final List<Buffer> buffers;

  private final Map<Buffer, Integer> numbers = new HashMap<>();
  private final Map<KernelSpec, Kernel> kernels = new HashMap<>();

  /** Hashing a spec is slow, and most steps ask for the very same one again and again. */
  private @Nullable KernelSpec lastSpec;

  private @Nullable Kernel lastKernel;
  private final List<Runnable> releases = new ArrayList<>();
  private List<List<KernelCall>> tasks;
  private long binding = -1;

  private final Map<LongBuffer, Calls> earlier = new HashMap<>();
  private long kept;
  private @Nullable Calls current;

  CallList(Resources resources, SizeTable sizes, List<List<KernelCall>> tasks, List<Buffer> named) {
    this.resources = resources;
    this.sizes = sizes;
    this.tasks = tasks;
    buffers = new ArrayList<>(named);
    for (int i = 0; i < named.size(); i++) numbers.putIfAbsent(named.get(i), i);
    openSizes =
        KernelCall.deferredViews(tasks).stream()
            .flatMap(view -> view.openSizes().stream())
            .distinct()
            .toArray(Size[]::new);
  }

  /** Those that were named, and after them any others that the calls have used. */
  List<Buffer> buffers() {
    return buffers;
  }

  /** Whether a size that its calls depend on has just changed. */
  boolean isStale() {
    for (Size size : openSizes) {
      if (size.hasChanged()) return true;
    }
    return false;
  }

  /** The calls for the current sizes. */
  Calls get() {
    if (current != null && binding == sizes.bindings()) return current;
    long[] extents = new long[openSizes.length];
    for (int i = 0; i < extents.length; i++) extents[i] = openSizes[i].get();
    LongBuffer key = LongBuffer.wrap(extents);
    Calls calls = earlier.get(key);
    if (calls == null) {
      calls = make();
      kept += calls.values.length + extents.length;
      if (kept > MOST_KEPT) {
        earlier.clear();
        kept = 0;
      } else {
        earlier.put(key, calls);
      }
    }
    current = calls;
    binding = sizes.bindings();
    return calls;
  }

  /** Compiles any kernel that is new. */
  private Calls make() {
    List<List<KernelCall>> ready = KernelCall.expand(tasks);
    int[] firstCalls = new int[ready.size() + 1];
    List<KernelCall> calls = new ArrayList<>();
    for (int task = 0; task < ready.size(); task++) {
      calls.addAll(ready.get(task));
      firstCalls[task + 1] = calls.size();
    }
    Kernel[] code = new Kernel[calls.size()];
    int[] firstArguments = new int[code.length + 1];
    for (int i = 0; i < code.length; i++) {
      KernelCall.Ready call = (KernelCall.Ready) calls.get(i);
      code[i] = kernel(call.kernel());
      firstArguments[i + 1] = Math.addExact(firstArguments[i], call.arguments().size());
    }
    Order order = new Order(firstCalls, code, firstArguments);
    int count = firstArguments[code.length];
    Calls made =
        new Calls(
            current != null && order.sameAs(current.order) ? current.order : order,
            new long[count],
            new int[count]);
    for (int i = 0; i < code.length; i++)
      note(((KernelCall.Ready) calls.get(i)).arguments(), made, firstArguments[i]);
    return made;
  }

  private void note(List<KernelCall.Argument> arguments, Calls in, int first) {
    for (int i = 0; i < arguments.size(); i++) {
      Buffer buffer = arguments.get(i).buffer();
      in.values[first + i] = arguments.get(i).value();
      in.bufferNumbers[first + i] = buffer == null ? NO_BUFFER : number(buffer);
    }
  }

  private int number(Buffer buffer) {
    Integer known = numbers.get(buffer);
    if (known != null) return known;
    numbers.put(buffer, buffers.size());
    buffers.add(buffer);
    return buffers.size() - 1;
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

  /** Lets go of the calls, for a step that will never be linked again. */
  void forget() {
    tasks = List.of();
    earlier.clear();
    current = null;
  }

  @Override
  public void close() {
    releases.forEach(Runnable::run);
  }
}
