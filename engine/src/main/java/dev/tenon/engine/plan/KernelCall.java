package dev.tenon.engine.plan;

import dev.tenon.engine.emit.KernelSpec;
import dev.tenon.engine.memory.Buffer;
import dev.tenon.engine.memory.View;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** One run of a kernel, or a stand-in for runs that depend on open sizes. */
public sealed interface KernelCall {
  /** An address in a buffer, or with no buffer a plain number. */
  record Argument(@Nullable Buffer buffer, long value) {
    public static Argument of(View view) {
      return new Argument(view.buffer(), view.offset());
    }

    /** The address at a position along the view's first axes. */
    public static Argument of(View view, long[] position) {
      long offset = view.offset();
      for (int axis = 0; axis < position.length; axis++) {
        if (position[axis] != 0) offset += position[axis] * view.stride(axis);
      }
      return new Argument(view.buffer(), offset);
    }

    public static Argument of(long number) {
      return new Argument(null, number);
    }

    public Argument plus(long bytes) {
      return new Argument(buffer, value + bytes);
    }
  }

  /** All that it reads or writes, which must stay in the arena until its step. */
  List<Buffer> buffers();

  record Ready(KernelSpec kernel, List<Argument> arguments) implements KernelCall {
    @Override
    public List<Buffer> buffers() {
      List<Buffer> buffers = new ArrayList<>(arguments.size());
      for (Argument argument : arguments) {
        if (argument.buffer != null) buffers.add(argument.buffer);
      }
      return buffers;
    }
  }

  /**
   * Tasks that are made anew whenever a size of one of the views changes.
   *
   * @param kind if not null, is equal for steps whose tasks differ only in their buffers
   */
  record Deferred(
      List<View> views,
      List<Buffer> buffers,
      Supplier<List<List<KernelCall>>> tasks,
      @Nullable Object kind)
      implements KernelCall {}

  static KernelCall of(KernelSpec kernel, List<Argument> arguments) {
    return new Ready(kernel, arguments);
  }

  /**
   * Makes tasks at once if all the views are fixed, and otherwise for each new size. The supplier
   * may then read current values, but must neither add to the plan nor put an open size in a spec.
   *
   * @param views all that the tasks use, other than constants
   */
  static List<List<KernelCall>> forSizes(List<View> views, Supplier<List<List<KernelCall>>> tasks) {
    return forSizes(null, views, tasks);
  }

  /**
   * The same for tasks that repeat from layer to layer, and are then made only once for each size.
   *
   * @param recipe all that decides the tasks, apart from the layouts of the views
   * @param views all that the tasks use, constants too
   */
  static List<List<KernelCall>> forSizes(
      @Nullable Object recipe, List<View> views, Supplier<List<List<KernelCall>>> tasks) {
    if (views.stream().noneMatch(View::isOpen)) return tasks.get();
    List<Buffer> buffers = views.stream().map(View::buffer).toList();
    Object kind =
        recipe == null
            ? null
            : List.of(
                recipe,
                views.stream().map(View::layout).toList(),
                buffers.stream().map(buffers::indexOf).toList());
    return List.of(List.of(new Deferred(views, buffers, tasks, kind)));
  }

  /**
   * Groups tasks in another way: at once if all their calls are ready, and otherwise for each size.
   */
  static List<List<KernelCall>> regrouped(
      List<List<KernelCall>> tasks, UnaryOperator<List<List<KernelCall>>> regroup) {
    List<View> views = deferredViews(tasks);
    if (views.isEmpty()) return regroup.apply(tasks);
    List<Buffer> buffers =
        tasks.stream().flatMap(List::stream).flatMap(call -> call.buffers().stream()).toList();
    return List.of(List.of(new Deferred(views, buffers, () -> regroup.apply(expand(tasks)), null)));
  }

  /** The views of the deferred calls among the tasks. */
  static List<View> deferredViews(List<List<KernelCall>> tasks) {
    List<View> views = new ArrayList<>();
    for (List<KernelCall> task : tasks) {
      for (KernelCall call : task) {
        if (call instanceof Deferred deferred) views.addAll(deferred.views);
      }
    }
    return views;
  }

  /**
   * The tasks for the current sizes, with only ready calls. A deferred call that is alone in its
   * task becomes several tasks, and one that is among others runs in its turn.
   */
  static List<List<KernelCall>> expand(List<List<KernelCall>> tasks) {
    List<List<KernelCall>> expanded = new ArrayList<>();
    for (List<KernelCall> task : tasks) {
      if (task.size() == 1 && task.getFirst() instanceof Deferred deferred) {
        expanded.addAll(expand(deferred.tasks.get()));
        continue;
      }
      List<KernelCall> calls = new ArrayList<>(task.size());
      for (KernelCall call : task) {
        if (call instanceof Deferred deferred) expand(deferred.tasks.get()).forEach(calls::addAll);
        else calls.add(call);
      }
      expanded.add(calls);
    }
    return expanded;
  }
}
