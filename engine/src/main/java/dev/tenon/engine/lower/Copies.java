package dev.tenon.engine.lower;

import dev.tenon.core.diagnostic.Location;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.engine.emit.Region;
import dev.tenon.engine.formula.Terms;
import dev.tenon.engine.kernel.MapKernel;
import dev.tenon.engine.lower.TaskSplit.Piece;
import dev.tenon.engine.memory.Encoding;
import dev.tenon.engine.memory.Size;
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
    return view.repeatsAlongLanes() ? view : withAdjacentLanes(view);
  }

  /** Under other sizes, and loadable. */
  View reshaped(View view, long... sizes) {
    return reshaped(view, Size.listOf(sizes));
  }

  View reshaped(View view, List<Size> sizes) {
    View same = view.reshape(sizes);
    return same != null ? loadable(same) : dense(view).as(sizes);
  }

  View copy(View from, Encoding encoding) {
    View to = View.allocate(encoding, from.extents());
    add("copy", to.footprint().times(2), tasks(from, to));
    return to;
  }

  void add(String kernel, long bytes, List<List<KernelCall>> tasks) {
    add(kernel, Size.of(bytes), tasks);
  }

  void add(String kernel, Size bytes, List<List<KernelCall>> tasks) {
    if (tasks.isEmpty()) return;
    builder.kernels(
        new StepInfo(kernel, "", location, Size.ZERO, bytes),
        KernelCall.regrouped(
            tasks, ready -> TaskSplit.bundle(ready, TaskSplit.count(builder, bytes.get() / 16))));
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
    pad(view, zero, Size.listOf(before), result);
    return result;
  }

  void pad(View view, View fill, List<Size> before, View result) {
    List<List<KernelCall>> borders = new ArrayList<>();
    View inner = result;
    for (int axis = 0; axis < view.rank(); axis++) {
      Size end = before.get(axis).plus(view.extent(axis));
      end.requireAtMost(inner.extent(axis));
      for (View border :
          List.of(
              inner.slice(axis, Size.ZERO, before.get(axis), 1),
              inner.slice(axis, end, inner.extent(axis).minus(end), 1))) {
        if (!border.elements().is(0))
          borders.addAll(tasks(fill.broadcastTo(border.extents()), border));
      }
      inner = inner.slice(axis, before.get(axis), view.extent(axis), 1);
    }
    List<List<KernelCall>> tasks = new ArrayList<>(tasks(view, inner));
    if (view.isOpen() || result.isOpen()) tasks.addAll(borders);
    else if (!borders.isEmpty())
      tasks.set(
          0,
          TaskSplit.bundle(Stream.concat(borders.stream(), Stream.of(tasks.getFirst())).toList(), 1)
              .getFirst());
    add("pad", view.footprint().plus(result.footprint()), tasks);
  }

  /** Copies between views of the same sizes, and changes the encoding if they differ in it. */
  List<List<KernelCall>> tasks(View source, View to) {
    View from = to.isOpen() || source.isOpen() ? source.assuming(to.extents()) : source;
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
    Size wordsInRow = sink.output().extent(-1).times(bytes).over(Size.of(4));
    if (sink.views().stream().allMatch(View::hasAdjacentLanes) && wordsInRow != null)
      return tasks(sink.map(view -> words(view.pick(-1, 0), wordsInRow)));
    if (bytes > 4) return tasks(sink.map(view -> words(view, Size.of(bytes / 4))));
    View input = sink.views().getFirst();
    for (int axis = 0;
        bytes == 4
            && !builder.machine().interpreted()
            && sink.output().hasAdjacentLanes()
            && !input.repeatsAlongLanes()
            && axis < input.rank() - 1;
        axis++) {
      int along = axis;
      if (input.pitch(axis).is(4))
        return Transposes.tasks(builder, sink.map(view -> view.swap(along, -2)));
    }
    return tasks(sink);
  }

  /** A run of words at each position, as a new last axis. */
  private static View words(View view, Size count) {
    return view.with(Encoding.F32).insert(view.rank(), count, 4);
  }

  List<List<KernelCall>> tasks(BoundEpilogue whole) {
    int kept = whole.formula().readsWholeRows() ? 1 : 0;
    BoundEpilogue sink =
        simplified(
            whole.isOpen() ? whole.map(view -> view.assuming(whole.output().extents())) : whole,
            kept);
    if (sink.isOpen()) return new OpenMap(builder, sink).tasks();
    int rank = sink.output().rank();
    long count = taskCount(builder, sink);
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

  static long taskCount(PlanBuilder builder, BoundEpilogue sink) {
    if (builder.threads() == 1) return 1;
    long vectors =
        sink.output().count()
            / sink.size(-1)
            * Math.ceilDiv(sink.size(-1), builder.machine().lanes());
    return TaskSplit.count(
        builder, vectors * (sink.views().size() + sink.formula().nodes().size() / 4));
  }

  /** For a sink of at least two axes, whose views are all fixed and loadable. */
  static KernelCall call(BoundEpilogue sink) {
    return sink.call(
        epilogue -> new MapKernel(Arrays.stream(sink.output().sizes()).boxed().toList(), epilogue));
  }

  /**
   * Merged, and where the lanes are not adjacent, with one more axis to go one element at a time.
   */
  static BoundEpilogue simplified(BoundEpilogue whole, int kept) {
    BoundEpilogue sink = merged(whole, kept);
    return sink.views().stream()
            .allMatch(view -> view.hasAdjacentLanes() || view.repeatsAlongLanes())
        ? sink
        : sink.map(view -> view.insert(view.rank(), 1, 0));
  }

  /** With as few axes as the strides allow, but at least two. The last {@code kept} stay apart. */
  private static BoundEpilogue merged(BoundEpilogue sink, int kept) {
    int rank = sink.output().rank();
    Deque<Size> sizes = new ArrayDeque<>();
    int inner = -1;
    for (int axis = rank - 1; axis >= 0; axis--) {
      Size extent = sink.output().extent(axis);
      boolean apart = axis >= rank - kept;
      if (extent.is(1) && !apart) continue;
      sizes.push(inner >= 0 && continues(sink, axis, inner) ? sizes.pop().times(extent) : extent);
      inner = apart ? -1 : axis;
    }
    while (sizes.size() < 2) sizes.push(Size.ONE);
    List<Size> target = List.copyOf(sizes);
    return sink.map(view -> view.as(target));
  }

  private static boolean continues(BoundEpilogue sink, int outer, int inner) {
    return sink.views().stream()
        .allMatch(view -> view.pitch(outer).sameAs(view.pitch(inner).times(view.extent(inner))));
  }
}
