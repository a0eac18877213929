package dev.tenon.engine.lower;

import dev.tenon.core.diagnostic.Location;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.engine.emit.Region;
import dev.tenon.engine.formula.Terms;
import dev.tenon.engine.kernel.MapKernel;
import dev.tenon.engine.kernel.TransposeKernel;
import dev.tenon.engine.lower.TaskSplit.Piece;
import dev.tenon.engine.memory.Encoding;
import dev.tenon.engine.memory.View;
import dev.tenon.engine.plan.KernelCall;
import dev.tenon.engine.plan.PlanBuilder;
import dev.tenon.engine.plan.StepInfo;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Deque;
import java.util.List;
import java.util.stream.Stream;

/**
 * Makes the calls of {@link MapKernel}, which evaluate a formula over views, and with them copies,
 * converts and pads views.
 */
final class Copies {
  private final PlanBuilder builder;
  private final Location location;

  Copies(PlanBuilder builder, Location location) {
    this.builder = builder;
    this.location = location;
  }

  View dense(View view) {
    return view.isDense() ? view : copy(view, view.encoding());
  }

  View withAdjacentLanes(View view) {
    return view.hasAdjacentLanes() ? view : dense(view);
  }

  /** As a formula's leaf must be. */
  View loadable(View view) {
    return view.rank() > 0 && view.stride(-1) == 0 ? view : withAdjacentLanes(view);
  }

  /** Under other sizes, and loadable. */
  View reshaped(View view, long... sizes) {
    View same = view.reshape(sizes);
    return same != null ? loadable(same) : dense(view).as(sizes);
  }

  View copy(View from, Encoding encoding) {
    View to = View.allocate(encoding, from.sizes());
    add("copy", 2 * to.bytes(), tasks(from, to));
    return to;
  }

  void add(String kernel, long bytes, List<List<KernelCall>> tasks) {
    if (!tasks.isEmpty())
      builder.kernels(
          new StepInfo(kernel, "", location, 0, bytes),
          TaskSplit.bundle(tasks, TaskSplit.count(builder, bytes / 16)));
  }

  /** Surrounds a view with the number that stands for 0. */
  View padded(View view, long[] before, long[] after) {
    long[] sizes = view.sizes();
    Arrays.setAll(sizes, axis -> before[axis] + sizes[axis] + after[axis]);
    if (Arrays.equals(sizes, view.sizes())) return view;
    View result = View.allocate(view.encoding(), sizes);
    View zero =
        builder
            .constant(Tensor.scalar(view.encoding().storage(), view.encoding().zero()))
            .with(view.encoding());
    pad(view, zero, before, result);
    return result;
  }

  void pad(View view, View fill, long[] before, View result) {
    List<List<KernelCall>> borders = new ArrayList<>();
    View inner = result;
    for (int axis = 0; axis < view.rank(); axis++) {
      long end = before[axis] + view.size(axis);
      for (View border :
          List.of(
              inner.slice(axis, 0, before[axis]), inner.slice(axis, end, inner.size(axis) - end))) {
        if (border.count() > 0) borders.addAll(tasks(fill.broadcastTo(border.sizes()), border));
      }
      inner = inner.slice(axis, before[axis], view.size(axis));
    }
    List<List<KernelCall>> tasks = new ArrayList<>(tasks(view, inner));
    if (!borders.isEmpty())
      tasks.set(
          0,
          TaskSplit.bundle(Stream.concat(borders.stream(), Stream.of(tasks.getFirst())).toList(), 1)
              .getFirst());
    add("pad", view.bytes() + result.bytes(), tasks);
  }

  /** Copies between views of the same sizes, and changes the encoding if they differ in it. */
  List<List<KernelCall>> tasks(View from, View to) {
    Terms terms = new Terms();
    if (!from.encoding().equals(to.encoding())) {
      return tasks(
          new BoundEpilogue(
              terms.finish(terms.leaf(0).plus(to.encoding().zero() - from.encoding().zero())),
              List.of(from, to)));
    }
    BoundEpilogue sink =
        merged(new BoundEpilogue(terms.finish(terms.leaf(0)), List.of(from, to)), 0);
    int bytes = to.encoding().bytes();
    if (sink.views().stream().allMatch(View::hasAdjacentLanes) && sink.size(-1) * bytes % 4 == 0) {
      return tasks(sink.map(view -> words(view.pick(-1, 0), view.size(-1) * bytes)));
    }
    if (bytes > 4) return tasks(sink.map(view -> words(view, bytes)));
    View source = sink.views().getFirst();
    for (int axis = 0;
        bytes == 4
            && builder.machine().unrolls()
            && sink.output().hasAdjacentLanes()
            && source.stride(-1) != 0
            && axis < source.rank() - 1;
        axis++) {
      int along = axis;
      if (source.stride(axis) == 4) return transpose(sink.map(view -> view.swap(along, -2)));
    }
    return tasks(sink);
  }

  /** A run of bytes at each position, as a new last axis of words. */
  private static View words(View view, long bytes) {
    return view.with(Encoding.F32).insert(view.rank(), bytes / 4, 4);
  }

  /** The source is adjacent along the last axis but one, and the target along the last. */
  private List<List<KernelCall>> transpose(BoundEpilogue sink) {
    List<List<KernelCall>> tasks = new ArrayList<>();
    if (sink.output().rank() > 2) {
      for (long i = 0; i < sink.size(0); i++) tasks.addAll(transpose(sink.pick(0, i)));
      return tasks;
    }
    for (Piece piece :
        TaskSplit.cut(
            sink.size(0),
            TaskSplit.count(builder, sink.output().count()),
            builder.machine().lanes())) {
      View from = sink.views().getFirst().slice(0, piece.first(), piece.length());
      View to = sink.output().slice(0, piece.first(), piece.length());
      tasks.add(
          List.of(
              new KernelCall(
                  new TransposeKernel(to.size(1), to.size(0), from.stride(1), to.stride(0)),
                  List.of(KernelCall.Argument.of(from), KernelCall.Argument.of(to)))));
    }
    return tasks;
  }

  List<List<KernelCall>> tasks(BoundEpilogue whole) {
    int kept = whole.formula().readsWholeRows() ? 1 : 0;
    BoundEpilogue sink = simplified(whole, kept);
    int rank = sink.output().rank();
    long vectors =
        sink.output().count()
            / sink.size(-1)
            * Math.ceilDiv(sink.size(-1), builder.machine().lanes());
    long count =
        TaskSplit.count(
            builder, vectors * (sink.views().size() + sink.formula().nodes().size() / 4));
    int axis = 0;
    for (int other = 1; other < rank - kept && sink.size(axis) < count; other++) {
      if (sink.size(other) > sink.size(axis)) axis = other;
    }
    List<List<KernelCall>> tasks = new ArrayList<>();
    for (Piece piece :
        TaskSplit.cut(sink.size(axis), count, axis == rank - 1 ? Region.ALIGNMENT : 1)) {
      tasks.add(List.of(call(sink.slice(axis, piece.first(), piece.length()))));
    }
    return tasks;
  }

  /** For a sink of at least two axes, whose views are all loadable. */
  static KernelCall call(BoundEpilogue sink) {
    return sink.call(
        epilogue -> new MapKernel(Arrays.stream(sink.output().sizes()).boxed().toList(), epilogue));
  }

  /**
   * Merged, and where the lanes are not adjacent, with one more axis to go one element at a time.
   */
  static BoundEpilogue simplified(BoundEpilogue whole, int kept) {
    BoundEpilogue sink = merged(whole, kept);
    return sink.views().stream().allMatch(view -> view.hasAdjacentLanes() || view.stride(-1) == 0)
        ? sink
        : sink.map(view -> view.insert(view.rank(), 1, 0));
  }

  /** With as few axes as the strides allow, but at least two. The last {@code kept} stay apart. */
  private static BoundEpilogue merged(BoundEpilogue sink, int kept) {
    int rank = sink.output().rank();
    Deque<Long> sizes = new ArrayDeque<>();
    int inner = -1;
    for (int axis = rank - 1; axis >= 0; axis--) {
      boolean apart = axis >= rank - kept;
      if (sink.size(axis) == 1 && !apart) continue;
      sizes.push(
          inner >= 0 && continues(sink, axis, inner)
              ? sizes.pop() * sink.size(axis)
              : sink.size(axis));
      inner = apart ? -1 : axis;
    }
    while (sizes.size() < 2) sizes.push(1L);
    return sink.map(view -> view.as(sizes.stream().mapToLong(Long::longValue).toArray()));
  }

  private static boolean continues(BoundEpilogue sink, int outer, int inner) {
    return sink.views().stream()
        .allMatch(view -> view.stride(outer) == view.stride(inner) * view.size(inner));
  }
}
