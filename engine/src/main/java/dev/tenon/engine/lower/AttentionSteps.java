package dev.tenon.engine.lower;

import dev.tenon.core.nn.Composites.Attention;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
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
import java.util.Arrays;
import java.util.List;

/** The step for attention. Its kernel is the same for all lengths, which are only arguments. */
final class AttentionSteps {
  private static final int QUERIES_TO_HIDE_READING = 12;

  private AttentionSteps() {}

  /** The tensors of one attention, whose axes before the last two are the same. */
  private record Operands(View query, View key, View value, View bias, View result) {
    List<View> all() {
      return List.of(query, key, value, bias, result);
    }

    /**
     * The axis along which the kernel takes queries. Where the heads of a group have one query
     * each, as in decoding, they become the queries of one head. The keys and values that they
     * share are then read once.
     */
    int queryAxis() {
      boolean grouped = query.size(-2) == 1 && key.stride(-3) == 0 && value.stride(-3) == 0;
      return result.rank() - (grouped ? 3 : 2);
    }

    /** The axis along which one call takes a run of heads, or -1 if there is only one head. */
    int headAxis() {
      int axis = queryAxis() - 1;
      while (axis >= 0 && result.size(axis) == 1) axis--;
      return axis;
    }
  }

  @Plans(openSizes = true)
  static boolean attention(Attention op, PlanSite site) {
    if (op.query().dtype() != DType.F32 || !op.operands().stream().allMatch(ValueStorage::fits))
      return false;
    long depth = op.query().shape().size(-1);
    long width = op.value().shape().size(-1);
    if (Math.max(depth, width) > AttentionKernel.MOST_WIDTH || widensScores(op)) return false;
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
            kernel,
            views,
            () -> tasks(site.builder, kernel, layout, scratch, whole, operations.get())));
    return site.is(result);
  }

  /** Whether the bias makes several queries or keys of one. */
  private static boolean widensScores(Attention op) {
    Shape bias = op.bias().shape().padTo(Math.max(2, op.bias().rank()));
    return (op.query().dim(-2).is(1) && !bias.dim(-2).is(1))
        || (op.key().dim(-2).is(1) && !bias.dim(-1).is(1));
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
    View result = whole.result;
    int headAxis = whole.headAxis();
    int queryAxis = whole.queryAxis();
    long heads = headAxis < 0 ? 1 : result.size(headAxis);
    long queries = result.size(queryAxis);
    long runs = result.count() / result.size(-1) / queries / heads;
    // A few queries take as long as it takes to read the keys and values from memory.
    long slowdown = Math.ceilDiv(QUERIES_TO_HIDE_READING, queries);
    long count = TaskSplit.count(builder, slowdown * operations / builder.machine().vectorBytes());
    List<List<KernelCall>> tasks = new ArrayList<>();
    long[] position = new long[result.rank() - 1];
    for (long run = 0; run < runs; run++) {
      for (Piece some : TaskSplit.cut(heads, Math.ceilDiv(count, runs), 1)) {
        for (Piece band :
            TaskSplit.cut(queries, Math.ceilDiv(count, runs * heads), layout.tileRows())) {
          if (headAxis >= 0) position[headAxis] = some.first();
          position[queryAxis] = band.first();
          tasks.add(List.of(call(kernel, scratch, whole, position, some.length(), band.length())));
        }
      }
      result.advance(position, headAxis);
    }
    return TaskSplit.bundle(tasks, count);
  }

  /** For so many heads and queries, from a position along the result's axes on. */
  private static KernelCall call(
      AttentionKernel kernel,
      View scratch,
      Operands whole,
      long[] position,
      long heads,
      long queries) {
    int headAxis = whole.headAxis();
    int queryAxis = whole.queryAxis();
    List<Argument> arguments = new ArrayList<>(20);
    arguments.add(Argument.of(scratch));
    arguments.add(Argument.of(heads));
    arguments.add(Argument.of(queries));
    arguments.add(Argument.of(whole.key.size(-2)));
    arguments.add(Argument.of(whole.result.size(queryAxis)));
    long[] matrix = Arrays.copyOf(position, position.length - 1);
    for (View view : whole.all()) {
      boolean rowPerKey = view == whole.key || view == whole.value;
      arguments.add(Argument.of(view, rowPerKey ? matrix : position));
      arguments.add(Argument.of(headAxis < 0 ? 0 : view.stride(headAxis)));
      arguments.add(Argument.of(view.stride(rowPerKey ? -2 : queryAxis)));
    }
    return KernelCall.of(kernel, arguments);
  }
}
