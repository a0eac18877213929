package dev.tenon.engine.lower;

import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Layers.DepthwiseConv;
import dev.tenon.core.nn.Layers.Pool;
import dev.tenon.core.nn.Reductions;
import dev.tenon.core.nn.Window;
import dev.tenon.core.nn.Windowed;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.engine.formula.Combine;
import dev.tenon.engine.formula.Term;
import dev.tenon.engine.kernel.SlidingKernel;
import dev.tenon.engine.kernel.SlidingKernel.Slide;
import dev.tenon.engine.lower.TaskSplit.Piece;
import dev.tenon.engine.memory.Encoding;
import dev.tenon.engine.memory.View;
import dev.tenon.engine.plan.KernelCall;
import dev.tenon.engine.plan.KernelCall.Argument;
import dev.tenon.engine.plan.PlanBuilder;
import dev.tenon.engine.plan.StepInfo;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/** Steps for depthwise convolution and pooling. */
final class SlidingSteps {
  /** Each tap of a row is spelled out in the code. */
  private static final int MOST_TAPS = 128;

  /** Narrower blocks of channels would write only parts of cache lines. */
  private static final int LEAST_BLOCK = 32;

  private SlidingSteps() {}

  /** A window over images, with weights of [row, column, channel] if it has any. */
  private record Sweep(Slide down, Slide across, Combine combine, @Nullable View weights) {
    /** Null if a window lies wholly in the padding, or is too large. */
    static @Nullable Sweep of(Windowed op, Value result, Combine combine) {
      Window window = op.explicitWindow();
      List<Slide> slides = new ArrayList<>(List.of(new Slide(1, 1, 1, 1, 1, 0)));
      for (int axis = 0; axis < window.rank(); axis++) {
        slides.add(
            new Slide(
                op.input().shape().size(axis + 1),
                result.shape().size(axis + 1),
                Limit.narrow(op.extents().size(axis)),
                window.strides().get(axis),
                window.dilations().get(axis),
                window.before().get(axis)));
      }
      if (window.rank() < 1
          || window.rank() > 2
          || slides.getLast().taps() > MOST_TAPS
          || slides.stream()
              .anyMatch(
                  slide ->
                      LongStream.range(0, slide.outputs())
                          .anyMatch(at -> slide.tapsInside(at) == 0))) return null;
      return new Sweep(slides.get(slides.size() - 2), slides.getLast(), combine, null);
    }

    Sweep with(View other) {
      return new Sweep(down, across, combine, other);
    }

    /**
     * Computes a band of rows for some channels of one image.
     *
     * @param input indexed as the whole image is, but only the rows that the band needs are read
     */
    List<KernelCall> calls(View input, long firstChannel, Piece band, BoundEpilogue image) {
      List<KernelCall> calls = new ArrayList<>();
      long stop = band.first() + band.length();
      for (long first = band.first(), end = first + 1; first < stop; first = end++) {
        int tap = down.firstTap(first);
        int taps = down.tapsInside(first);
        while (end < stop && down.firstTap(end) == tap && down.tapsInside(end) == taps) end++;
        View source =
            input
                .slice(0, down.position(first, tap), 2, down.dilation())
                .insert(0, 2, down.stride() * input.stride(0));
        // Sizes of 2 keep the strides, so that one kernel serves every band.
        calls.add(
            image
                .slice(0, first, 2)
                .call(
                    epilogue ->
                        new SlidingKernel(
                            combine,
                            BoundEpilogue.access(source),
                            input.encoding().zero(),
                            weights == null ? 0 : weights.stride(1),
                            across,
                            input.size(2),
                            epilogue),
                    Argument.of(source),
                    weights == null
                        ? Argument.of(0)
                        : Argument.of(weights.pick(0, tap).pick(1, firstChannel)),
                    Argument.of(end - first),
                    Argument.of(taps)));
      }
      return calls;
    }

    long cycles(PlanBuilder draft, BoundEpilogue sink) {
      return sink.output().count()
          / draft.machine().lanes()
          * ((long) down.taps() * across.taps() / 2 + 3);
    }

    List<List<KernelCall>> tasks(PlanBuilder draft, View input, BoundEpilogue sink) {
      long count = TaskSplit.count(draft, cycles(draft, sink));
      List<List<KernelCall>> tasks = new ArrayList<>();
      for (long image = 0; image < sink.size(0); image++) {
        for (Piece band : TaskSplit.cut(down.outputs(), Math.ceilDiv(count, sink.size(0)), 1))
          tasks.add(calls(input.pick(0, image), 0, band, sink.pick(0, image)));
      }
      return TaskSplit.bundle(tasks, count);
    }
  }

  @Plans(finishes = true)
  static boolean depthwise(DepthwiseConv op, PlanSite site) {
    WeightedLayer layer = WeightedLayer.of(op, site);
    Sweep bare = Sweep.of(op, site.result(), Combine.SUM);
    if (layer == null || bare == null) return false;
    Sweep sweep =
        bare.with(
            (layer.filter == null
                    ? site.copies.dense(site.view(op.filter()))
                    : asFloats(site.draft, layer.filter))
                .pick(0, 0));
    long[] sizes = op.input().shape().sizes();
    long multiplier = site.sizes()[3] / sizes[3];
    ValueStorage.Deferred before = multiplier == 1 ? site.places.takeDeferred(op.input()) : null;
    if (before != null) {
      BoundEpilogue sink = site.finish(layer.result(site.terms.total(), 0), site.sizes());
      StepInfo own = site.info(before.info().kernel() + ", sliding", layer.operations());
      site.draft.kernels(
          new StepInfo(
              own.kernel(),
              before.info().ops() + " " + own.ops(),
              before.info().location().and(own.location()),
              before.info().operations() + own.operations(),
              before.info().bytes() + own.bytes() - 2 * op.input().type().byteSize()),
          fused(site.draft, before, sweep, sink));
      return true;
    }
    sizes[3] *= multiplier;
    View input =
        site.copies.withAdjacentLanes(
            site.copies.reshaped(layer.anyInput().insert(4, multiplier, 0), sizes));
    return site.add(
        "sliding",
        layer.operations(),
        sweep.tasks(
            site.draft, input, site.finish(layer.result(site.terms.total(), 0), site.sizes())));
  }

  /** These filters are small, so they are widened ahead. Their scales are left to the epilogue. */
  private static View asFloats(PlanBuilder draft, Weights filter) {
    Shape shape = filter.stored().shape();
    if (filter.stored().dtype() == DType.F32) return draft.constant(filter.stored());
    return draft.constant(
        Tensor.pending(
            new TensorType(DType.F32, shape),
            filter,
            List.of(),
            () -> {
              Tensor stored = filter.stored().resolved();
              long channels = shape.size(3);
              return Tensor.ofDoubles(
                  new TensorType(DType.F32, shape),
                  i -> stored.getDouble(i) - filter.zero(i % channels));
            }));
  }

  /**
   * Makes the input of a depthwise convolution a block at a time, just before it is used, so that
   * it never leaves the cache. Blocks of channels need nothing twice, and bands of rows a little.
   */
  private static List<List<KernelCall>> fused(
      PlanBuilder draft, ValueStorage.Deferred before, Sweep sweep, BoundEpilogue sink) {
    Gemm product = before.product();
    Slide down = sweep.down;
    long width = sweep.across.inputs();
    long channels = sink.size(3);
    long room = draft.machine().cacheBytes() / 4 / 4;
    long count =
        Math.ceilDiv(
            TaskSplit.count(draft, product.cycles() + sweep.cycles(draft, sink)), sink.size(0));
    long unit = Math.ceilDiv(LEAST_BLOCK, product.panelWidth()) * product.panelWidth();
    List<Piece> blocks =
        TaskSplit.cut(
            channels, Math.max(count, Math.ceilDiv(down.inputs() * width * channels, room)), unit);
    long fewest =
        Math.max(
            Math.ceilDiv(count, blocks.size()),
            Math.ceilDiv(down.inputs() * width * blocks.getFirst().length(), room));
    long span = (long) (down.taps() - 1) * down.dilation();
    List<Piece> bands =
        TaskSplit.cut(down.outputs(), Math.min(fewest, down.inputs() / Math.max(1, 4 * span)), 1);
    List<List<KernelCall>> tasks = new ArrayList<>();
    for (long image = 0; image < sink.size(0); image++) {
      for (Piece band : bands) {
        long top = Math.max(0, down.position(band.first(), 0));
        long rows =
            Math.min(
                    down.inputs(),
                    down.position(band.first() + band.length() - 1, down.taps() - 1) + 1)
                - top;
        long pixel = (image * down.inputs() + top) * width;
        for (Piece block : blocks) {
          View scratch = View.scratch(Encoding.F32, rows, width, block.length());
          BoundEpilogue made =
              before.sink().slice(0, pixel, rows * width).slice(1, block.first(), block.length());
          List<KernelCall> task =
              new ArrayList<>(
                  List.of(
                      product.call(
                          pixel,
                          block.first(),
                          made.into(scratch.as(rows * width, block.length())))));
          task.addAll(
              sweep.calls(
                  scratch.slice(0, -top, down.inputs()),
                  block.first(),
                  band,
                  sink.pick(0, image).slice(2, block.first(), block.length())));
          tasks.add(task);
        }
      }
    }
    return tasks;
  }

  @Plans(finishes = true)
  static boolean pool(Pool op, PlanSite site) {
    if (!ValueStorage.fits(op.input())
        || !ElementwiseFormulas.shareGrid(op.input(), site.operation().result())) return false;
    boolean average = op.kind() == Pool.Kind.AVERAGE;
    Window window = op.explicitWindow();
    if (op.extents().equals(Windowed.spatial(op.input())) && !window.hasExplicitPadding()) {
      return RowSteps.reduce(
          new Reductions.Reduce(
              average ? Reductions.Reduce.Kind.MEAN : Reductions.Reduce.Kind.MAX,
              op.input(),
              Axes.range(1, window.rank() + 1),
              true),
          site);
    }
    Sweep sweep = Sweep.of(op, site.result(), average ? Combine.SUM : Combine.MAX);
    if (sweep == null) return false;
    View input = site.copies.withAdjacentLanes(site.view(op.input()));
    Term result = site.terms.total();
    if (average) {
      long columns = sweep.across.outputs();
      TensorType type =
          new TensorType(DType.F32, Windowed.spatial(site.result()).concat(Shape.of(1)));
      result =
          result.over(
              site.leaf(
                  site.draft.constant(
                      Tensor.ofDoubles(
                          type,
                          i ->
                              sweep.down.tapsInside(i / columns)
                                  * sweep.across.tapsInside(i % columns)))));
    }
    BoundEpilogue sink =
        site.finish(
            result, input.size(0), sweep.down.outputs(), sweep.across.outputs(), input.size(-1));
    return site.add(
        "sliding",
        0,
        sweep.tasks(site.draft, window.rank() == 1 ? input.insert(1, 1, 0) : input, sink));
  }

  /** Combines along the middle axis of [outer, combined, inner], into a sink of [outer, inner]. */
  static List<List<KernelCall>> combineMiddle(
      PlanBuilder draft, View input, Combine combine, BoundEpilogue sink) {
    // Whole vectors of a row act as pixels, which keeps several sums in flight.
    long lanes =
        input.size(2) % draft.machine().lanes() == 0 ? draft.machine().lanes() : input.size(2);
    long count = TaskSplit.count(draft, input.count() / draft.machine().lanes());
    List<List<KernelCall>> tasks = new ArrayList<>();
    for (Piece outer : TaskSplit.cut(input.size(0), count, 1)) {
      for (Piece inner :
          TaskSplit.cut(input.size(2), Math.ceilDiv(count, input.size(0)), 4 * lanes)) {
        long pixels = inner.length() / lanes;
        View source =
            input
                .slice(0, outer.first(), outer.length())
                .slice(2, inner.first(), inner.length())
                .as(outer.length(), input.size(1), pixels, lanes);
        BoundEpilogue target =
            sink.slice(0, outer.first(), outer.length())
                .slice(1, inner.first(), inner.length())
                .map(view -> view.as(outer.length(), pixels, lanes));
        tasks.add(
            List.of(
                target.call(
                    epilogue ->
                        new SlidingKernel(
                            combine,
                            BoundEpilogue.access(source),
                            input.encoding().zero(),
                            0,
                            new Slide(pixels, pixels, 1, 1, 1, 0),
                            lanes,
                            epilogue),
                    Argument.of(source),
                    Argument.of(0),
                    Argument.of(outer.length()),
                    Argument.of(input.size(1)))));
      }
    }
    return tasks;
  }
}
