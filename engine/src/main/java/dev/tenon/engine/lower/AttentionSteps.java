package dev.tenon.engine.lower;

import dev.tenon.core.nn.Composites.Attention;
import dev.tenon.core.tensor.DType;
import dev.tenon.engine.kernel.AttentionKernel;
import dev.tenon.engine.kernel.AttentionScratch;
import dev.tenon.engine.lower.TaskSplit.Piece;
import dev.tenon.engine.memory.Encoding;
import dev.tenon.engine.memory.Size;
import dev.tenon.engine.memory.View;
import dev.tenon.engine.plan.KernelCall;
import dev.tenon.engine.plan.KernelCall.Argument;
import dev.tenon.engine.plan.PlanBuilder;
import java.util.ArrayList;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.stream.LongStream;

/** The step for attention. Its kernel is the same for all lengths, which are only arguments. */
final class AttentionSteps {
  private AttentionSteps() {}

  /** The tensors of one attention, whose axes before the last two are the same. */
  private record Operands(View query, View key, View value, View bias, View result) {
    List<View> all() {
      return List.of(query, key, value, bias, result);
    }

    Operands map(UnaryOperator<View> change) {
      return withQueries(change, change.apply(key), change.apply(value));
    }

    /** Changes the tensors that have a row for each query. */
    Operands mapQueries(UnaryOperator<View> change) {
      return withQueries(change, key, value);
    }

    private Operands withQueries(UnaryOperator<View> change, View keys, View values) {
      return new Operands(
          change.apply(query), keys, values, change.apply(bias), change.apply(result));
    }

    /**
     * Where the heads of a group have one query each, as in decoding, they become the queries of
     * one head. The keys and values that they share are then read once.
     */
    Operands withGroupsAsQueries() {
      if (query.size(-2) > 1 || key.stride(-3) != 0 || value.stride(-3) != 0) return this;
      return withQueries(view -> view.swap(-3, -2), key.slice(-3, 0, 1), value.slice(-3, 0, 1));
    }

    /** Runs of heads, each as tensors of three axes. */
    List<Operands> runs() {
      if (result.rank() == 3) return List.of(this);
      if (result.size(-3) == 1) return map(view -> view.pick(-3, 0)).runs();
      return LongStream.range(0, result.size(0))
          .mapToObj(at -> map(view -> view.pick(0, at)).runs())
          .flatMap(List::stream)
          .toList();
    }
  }

  @Plans(openSizes = true)
  static boolean attention(Attention op, PlanSite site) {
    if (op.query().dtype() != DType.F32 || !op.operands().stream().allMatch(ValueStorage::fits))
      return false;
    long depth = op.query().shape().size(-1);
    long width = op.value().shape().size(-1);
    if (Math.max(depth, width) > AttentionKernel.MOST_WIDTH) return false;
    View query = site.copies.withAdjacentLanes(site.view(op.query()));
    View key = site.copies.withAdjacentLanes(site.view(op.key()));
    View value = site.copies.withAdjacentLanes(site.view(op.value()));
    View bias = site.copies.loadable(site.view(op.bias()));
    View result = site.outputs.of(site.result());
    Size queries = query.extent(-2);
    Size keys = key.extent(-2);
    keys.requireEqual(value.extent(-2));
    // With a single key either form is right, and this is the one that longer inputs will need.
    boolean biasPerKey =
        bias.rank() > 0 && (keys.is(1) || !(bias.extent(-1).is(1) || bias.repeatsAlongLanes()));
    Operands whole =
        new Operands(
            forEachHead(query, result, queries, Size.of(depth)),
            forEachHead(key, result, keys, Size.of(depth)),
            forEachHead(value, result, keys, Size.of(width)),
            forEachHead(bias, result, queries, keys),
            forEachHead(result, result, queries, Size.of(width)));
    Size operations = whole.bias.elements().times(2 * (depth + width));
    AttentionKernel kernel =
        new AttentionKernel(
            (int) depth,
            (int) width,
            (float) op.scale(),
            biasPerKey,
            op.kind() == Attention.Kind.SAFE_ATTENTION);
    AttentionScratch layout =
        new AttentionScratch(site.builder.machine(), kernel.depth(), kernel.width());
    View scratch = View.scratch(Encoding.F32, layout.bytes() / Float.BYTES);
    List<View> views = new ArrayList<>(whole.all());
    views.add(scratch);
    site.add(
        "attention",
        operations,
        KernelCall.forSizes(
            views, () -> tasks(site.builder, kernel, layout, scratch, whole, operations.get())));
    return site.is(result);
  }

  /** With a matrix for each of the result's, and at least one axis before those. */
  private static View forEachHead(View view, View result, Size rows, Size columns) {
    List<Size> sizes = (result.rank() == 2 ? result.insert(0, 1, 0) : result).extents();
    sizes.set(sizes.size() - 2, rows);
    sizes.set(sizes.size() - 1, columns);
    return view.broadcastTo(sizes);
  }

  /** Heads are shared out before queries are, since each task packs all of its heads' keys. */
  private static List<List<KernelCall>> tasks(
      PlanBuilder builder,
      AttentionKernel kernel,
      AttentionScratch layout,
      View scratch,
      Operands whole,
      long operations) {
    List<Operands> runs = whole.withGroupsAsQueries().runs();
    long heads = runs.getFirst().result.size(0);
    long queries = runs.getFirst().result.size(1);
    long count = TaskSplit.count(builder, operations / builder.machine().vectorBytes());
    List<List<KernelCall>> tasks = new ArrayList<>();
    for (Operands run : runs) {
      for (Piece some : TaskSplit.cut(heads, Math.ceilDiv(count, runs.size()), 1)) {
        for (Piece band :
            TaskSplit.cut(queries, Math.ceilDiv(count, runs.size() * heads), layout.tileRows())) {
          Operands part =
              run.map(view -> view.slice(0, some.first(), some.length()))
                  .mapQueries(view -> view.slice(1, band.first(), band.length()));
          tasks.add(List.of(call(kernel, scratch, part, queries)));
        }
      }
    }
    return TaskSplit.bundle(tasks, count);
  }

  private static KernelCall call(
      AttentionKernel kernel, View scratch, Operands part, long allQueries) {
    List<Argument> arguments = new ArrayList<>(List.of(Argument.of(scratch)));
    LongStream.of(part.query.size(0), part.query.size(1), part.key.size(1), allQueries)
        .forEach(number -> arguments.add(Argument.of(number)));
    for (View view : part.all())
      arguments.addAll(
          List.of(Argument.of(view), Argument.of(view.stride(0)), Argument.of(view.stride(1))));
    return KernelCall.of(kernel, arguments);
  }
}
