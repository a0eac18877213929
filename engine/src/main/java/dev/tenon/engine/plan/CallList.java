package dev.tenon.engine.plan;

import dev.tenon.engine.emit.Kernel;
import dev.tenon.engine.emit.KernelSpec;
import dev.tenon.engine.memory.Buffer;
import dev.tenon.engine.memory.Size;
import dev.tenon.engine.memory.SizeTable;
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
   * Which kernels run. It stays the same object for as long as only their arguments change.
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

  Order order = new Order(new int[1], new Kernel[0], new int[1]);

  /** Each argument is its value plus the address of the buffer with its number. */
  long[] values = {};

  int[] bufferNumbers = {};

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

  /** Makes the calls for the current sizes unless it has them, and compiles any new kernel. */
  void update() {
    if (binding == sizes.bindings()) return;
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
    values = new long[firstArguments[code.length]];
    bufferNumbers = new int[values.length];
    for (int i = 0; i < code.length; i++)
      note(((KernelCall.Ready) calls.get(i)).arguments(), firstArguments[i]);
    Order next = new Order(firstCalls, code, firstArguments);
    if (!next.sameAs(order)) order = next;
    binding = sizes.bindings();
  }

  private void note(List<KernelCall.Argument> arguments, int first) {
    for (int i = 0; i < arguments.size(); i++) {
      Buffer buffer = arguments.get(i).buffer();
      values[first + i] = arguments.get(i).value();
      bufferNumbers[first + i] = buffer == null ? NO_BUFFER : number(buffer);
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
    values = new long[0];
    bufferNumbers = new int[0];
  }

  @Override
  public void close() {
    releases.forEach(Runnable::run);
  }
}
