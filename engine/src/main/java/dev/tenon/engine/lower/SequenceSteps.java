package dev.tenon.engine.lower;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Layers.Conv;
import dev.tenon.core.nn.Layers.DepthwiseConv;
import dev.tenon.core.nn.Layers.Pool;
import dev.tenon.core.nn.Window;
import dev.tenon.core.nn.Windowed;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.engine.formula.Combine;
import dev.tenon.engine.formula.Term;
import dev.tenon.engine.kernel.GemmKernel.Run;
import dev.tenon.engine.kernel.SlidingKernel;
import dev.tenon.engine.kernel.SlidingKernel.Slide;
import dev.tenon.engine.lower.TaskSplit.Piece;
import dev.tenon.engine.memory.Size;
import dev.tenon.engine.memory.View;
import dev.tenon.engine.plan.KernelCall;
import dev.tenon.engine.plan.KernelCall.Argument;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * Steps for convolutions and pools over sequences whose number and length are open. The input is
 * padded first, so every window is alike and no length is in the code. An image of one row or one
 * column is a sequence too, since that is how TensorFlow spells one.
 */
final class SequenceSteps {
  /** How many outputs of a sliding window have their totals in registers at once. */
  private static final int TILE = 8;

  private final Windowed op;
  private final PlanSite site;
  private final int axis;
  private final int taps;
  private final int stride;
  private final int dilation;

  /** The result's extents, as [sequence, position, channel]. */
  private final List<Size> extents;

  SequenceSteps(Windowed op, PlanSite site) {
    this.op = op;
    this.site = site;
    axis = axis(op);
    taps = Limit.narrow(op.extents().size(axis));
    stride = op.window().strides().get(axis);
    dilation = op.window().dilations().get(axis);
    List<Size> all = site.extents(site.operation().result());
    extents = List.of(all.getFirst(), all.get(axis + 1), all.getLast());
  }

  /** Whether the op has steps here. Any other window needs a plan for each shape. */
  static boolean takes(Windowed op) {
    Window window = op.window();
    if (window.rank() == 0 || !op.extents().isStatic() || !op.input().dim(-1).isStatic())
      return false;
    int axis = axis(op);
    for (int other = 0; other < window.rank(); other++) {
      boolean isUnit =
          op.input().dim(other + 1).is(1)
              && op.extents().dim(other).is(1)
              && window.before().get(other) + window.after().get(other) == 0;
      if (other != axis && !isUnit) return false;
    }
    boolean slides = op.extents().size(axis) <= SlidingWindow.MOST_TAPS;
    return switch (op) {
      case Conv conv -> Weights.of(conv) != null;
      case DepthwiseConv conv ->
          slides && Weights.of(conv) != null && conv.filter().dim(-1).equals(op.input().dim(-1));
      // A padded average has other divisors at the ends, and only floats have a least maximum.
      case Pool pool ->
          slides
              && (!isPadded(window)
                  || (pool.kind() == Pool.Kind.MAX && op.input().dtype() == DType.F32));
      default -> false;
    };
  }

  private static int axis(Windowed op) {
    return IntStream.range(0, op.window().rank())
        .filter(axis -> !op.input().dim(axis + 1).is(1) || !op.extents().dim(axis).is(1))
        .findFirst()
        .orElse(0);
  }

  private static boolean isPadded(Window window) {
    return window.same() || window.hasExplicitPadding();
  }

  /** Each row of the left matrix is a window, so neighbouring rows overlap. */
  boolean conv(Conv conv, WeightedLayer layer) {
    View input = layer.productInput();
    View padded = padded(input, input.encoding().zero());
    long depth = input.size(-1) / conv.groups();
    long width = extents.getLast().get() / conv.groups();
    long tapStride = dilation * padded.stride(1);
    boolean isOneRun = taps == 1 || tapStride == depth * input.encoding().bytes();
    BoundEpilogue sink = site.finish(layer.result(input.encoding()), extents);
    List<List<KernelCall>> tasks = new ArrayList<>();
    for (long group = 0; group < conv.groups(); group++) {
      View rows =
          padded
              .slice(1, Size.ZERO, extents.get(1), stride)
              .pick(2, group * depth)
              .insert(2, isOneRun ? taps * depth : depth, input.encoding().bytes());
      OpenGemm product =
          OpenGemm.of(
              site.builder,
              rows,
              isOneRun ? List.of() : List.of(new Run(taps, tapStride)),
              Objects.requireNonNull(layer.filter),
              new Piece(group * width, width));
      requireFiniteIfPadded(product.hasFiniteFilter());
      tasks.addAll(product.tasks(sink.slice(2, group * width, width)));
    }
    return site.add(Gemm.kernel(input.encoding()), operations(conv.filter()), tasks);
  }

  /** The weights are floats, as [tap, channel] with any axes of size 1 among those. */
  boolean depthwise(DepthwiseConv conv, WeightedLayer layer, View weights) {
    Tensor stored = Objects.requireNonNull(layer.filter).stored().resolved();
    requireFiniteIfPadded(
        LongStream.range(0, stored.count()).allMatch(i -> Double.isFinite(stored.getDouble(i))));
    View input = layer.anyInput();
    View padded = padded(input, input.encoding().zero());
    View dense = site.copies.dense(weights);
    BoundEpilogue sink = site.finish(layer.result(site.terms.total(), 0), extents);
    return site.add(
        "sliding", operations(conv.filter()), sliding(padded, Combine.SUM, dense, sink));
  }

  boolean pool(Pool pool) {
    boolean average = pool.kind() == Pool.Kind.AVERAGE;
    View padded =
        padded(site.copies.withAdjacentLanes(site.view(pool.input())), Double.NEGATIVE_INFINITY);
    // A window that lies wholly in the padding is left to a plan for its shape.
    if (Math.max(op.window().before().get(axis), op.window().after().get(axis)) >= taps
        || (dilation > 1 && isPadded(op.window())))
      throw Code.UNSUPPORTED_OP.refuse("this pool needs fixed sizes");
    Term total = site.terms.total();
    BoundEpilogue sink = site.finish(average ? total.over(total.like(taps)) : total, extents);
    return site.add("sliding", 0, sliding(padded, average ? Combine.SUM : Combine.MAX, null, sink));
  }

  /** A tap on the padding counts for nothing, but the stored zero times an infinity is NaN. */
  private void requireFiniteIfPadded(boolean finite) {
    if (!finite && isPadded(op.window()))
      throw Code.UNSUPPORTED_OP.refuse("weights that are not finite need fixed sizes");
  }

  private Size operations(Value filter) {
    return extents.get(0).times(extents.get(1)).times(2 * filter.shape().count());
  }

  /** As [sequence, position, channel], with fixed strides within a sequence. */
  private View padded(View input, double fill) {
    View sequences = input.permute(List.of(0, axis + 1, -1));
    sequences.extent(0).requireEqual(extents.getFirst());
    Window window = op.window();
    long span = window.span(axis, taps);
    Size needed = extents.get(1).plus(-1).times(stride).plus(span);
    View result = sequences;
    if (isPadded(window) && (span > 1 || !window.same())) {
      Dim before = Dim.of(window.before().get(axis));
      Dim total = before.plus(window.after().get(axis));
      if (window.same()) {
        Dim length = op.input().dim(axis + 1);
        total = length.ceilDiv(stride).plus(-1).times(stride).plus(span).minus(length);
        total = total.max(Dim.ZERO);
        before = total.floorDiv(2);
      }
      List<Size> sizes = sequences.extents();
      sizes.set(1, sizes.get(1).plus(site.builder.sizes().of(total)));
      Size.product(sizes).requireAtMost(Size.of(Planner.MOST_ELEMENTS));
      result = View.allocate(input.encoding(), sizes);
      site.copies.pad(
          sequences,
          site.builder
              .constant(Tensor.scalar(input.encoding().storage(), fill))
              .with(input.encoding()),
          List.of(Size.ZERO, site.builder.sizes().of(before), Size.ZERO),
          result);
    } else if (sequences.pitch(1).isOpen()) {
      result = site.copies.copy(sequences, input.encoding());
    }
    needed.requireAtMost(result.extent(1));
    return result;
  }

  /** The kernel's rows are tiles of outputs, and after them the single outputs that are left. */
  private List<List<KernelCall>> sliding(
      View input, Combine combine, @Nullable View weights, BoundEpilogue sink) {
    if (sink.views().stream().anyMatch(view -> view.pitch(1).isOpen()))
      throw Code.UNSUPPORTED_OP.refuse("this kernel needs fixed strides");
    List<View> views = new ArrayList<>(sink.views());
    views.add(input);
    return KernelCall.forSizes(
        views,
        () -> {
          long cycles = sink.output().count() / site.builder.machine().lanes() * (taps / 2 + 3);
          long count = TaskSplit.count(site.builder, cycles);
          List<List<KernelCall>> tasks = new ArrayList<>();
          for (long each = 0; each < sink.size(0); each++) {
            for (Piece piece :
                TaskSplit.cut(sink.size(1), Math.ceilDiv(count, sink.size(0)), TILE)) {
              List<KernelCall> task = new ArrayList<>();
              long first = piece.first();
              for (int tile : List.of(TILE, 1)) {
                long rows = (piece.first() + piece.length() - first) / tile;
                if (rows > 0)
                  task.add(call(input, combine, weights, sink, each, new Piece(first, rows), tile));
                first += rows * tile;
              }
              tasks.add(task);
            }
          }
          return TaskSplit.bundle(tasks, count);
        });
  }

  /** For so many tiles of one sequence, from an output on. */
  private KernelCall call(
      View input,
      Combine combine,
      @Nullable View weights,
      BoundEpilogue sink,
      long sequence,
      Piece tiles,
      int tile) {
    long inputs = (tile - 1L) * stride + op.window().span(axis, taps);
    View source =
        inTiles(input, sequence, tiles.first() * stride, inputs, (long) tile * stride)
            .insert(1, 1, 0);
    long channels = input.size(2);
    return sink.map(view -> inTiles(view, sequence, tiles.first(), tile, tile))
        .call(
            epilogue ->
                new SlidingKernel(
                    combine,
                    BoundEpilogue.access(source),
                    input.encoding().zero(),
                    weights == null ? 0 : Float.BYTES * channels,
                    new Slide(inputs, tile, taps, stride, dilation, 0),
                    channels,
                    epilogue),
            Argument.of(source),
            weights == null ? Argument.of(0) : Argument.of(weights),
            Argument.of(tiles.length()),
            Argument.of(1));
  }

  /** As [tile, position, channel]. Two tiles are declared, since one would lose its stride. */
  private static View inTiles(View view, long sequence, long first, long length, long step) {
    return view.pick(0, sequence)
        .slice(0, Size.of(first), Size.of(length), 1)
        .insert(0, 2, step * view.stride(1));
  }
}
