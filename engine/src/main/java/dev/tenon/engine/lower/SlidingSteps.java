package dev.tenon.engine.lower;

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
import dev.tenon.engine.memory.Size;
import dev.tenon.engine.memory.View;
import dev.tenon.engine.plan.KernelCall;
import dev.tenon.engine.plan.KernelCall.Argument;
import dev.tenon.engine.plan.PlanBuilder;
import dev.tenon.engine.plan.StepInfo;
import java.util.ArrayList;
import java.util.List;
import java.util.function.UnaryOperator;

/** Steps for depthwise convolution and pooling, which move a {@link SlidingWindow} over images. */
final class SlidingSteps {

  private SlidingSteps() {}

  @Plans(finishes = true, openSizes = true)
  static boolean depthwise(DepthwiseConv op, PlanSite site) {
    WeightedLayer layer = WeightedLayer.of(op, site);
    if (layer != null && layer.filter != null && !op.input().shape().isStatic())
      return new SequenceSteps(op, site).depthwise(op, layer, asFloats(site.builder, layer.filter));
    SlidingWindow unweighted = SlidingWindow.of(op, site.result(), Combine.SUM);
    if (layer == null || unweighted == null) return false;
    View filter =
        layer.filter == null
            ? site.copies.dense(site.view(op.filter()))
            : asFloats(site.builder, layer.filter);
    SlidingWindow window = unweighted.with(filter.pick(0, 0));
    long multiplier = site.sizes()[3] / op.input().shape().size(3);
    ValueStorage.Deferred producer = multiplier == 1 ? site.storage.takeDeferred(op.input()) : null;
    if (producer != null) {
      BoundEpilogue sink = site.finish(layer.result(site.terms.total(), 0), site.sizes());
      site.builder.kernels(
          fusedInfo(producer.info(), op, layer, site),
          new FusedDepthwise(site.builder, producer, window, sink).tasks());
      return true;
    }
    View input = repeatChannels(layer.anyInput(), multiplier, site);
    BoundEpilogue sink = site.finish(layer.result(site.terms.total(), 0), site.sizes());
    return site.add("sliding", layer.operations(), window.tasks(site.builder, input, sink));
  }

  /** The tensor between the two convolutions is neither written to the arena nor read from it. */
  private static StepInfo fusedInfo(
      StepInfo producer, DepthwiseConv op, WeightedLayer layer, PlanSite site) {
    StepInfo own = site.info(producer.kernel() + ", sliding", layer.operations());
    return new StepInfo(
        own.kernel(),
        producer.ops() + " " + own.ops(),
        producer.location().and(own.location()),
        producer.operations() + own.operations(),
        producer.bytes() + own.bytes() - 2 * op.input().type().byteSize());
  }

  /** The kernel reads one input channel for each output channel, so a multiplier needs copies. */
  private static View repeatChannels(View images, long multiplier, PlanSite site) {
    long[] sizes = images.sizes();
    sizes[3] *= multiplier;
    return site.copies.withAdjacentLanes(
        site.copies.reshaped(images.insert(4, multiplier, 0), sizes));
  }

  /** These filters are small, so they are widened ahead. Their scales are left to the epilogue. */
  private static View asFloats(PlanBuilder builder, Weights filter) {
    Shape shape = filter.stored().shape();
    if (filter.stored().dtype() == DType.F32) return builder.constant(filter.stored());
    return builder.constant(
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

  @Plans(finishes = true, openSizes = true)
  static boolean pool(Pool op, PlanSite site) {
    if (!ValueStorage.fits(op.input())
        || !ElementwiseFormulas.shareGrid(op.input(), site.operation().result())) return false;
    if (!op.input().shape().isStatic()) return new SequenceSteps(op, site).pool(op);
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
    SlidingWindow sliding =
        SlidingWindow.of(op, site.result(), average ? Combine.SUM : Combine.MAX);
    if (sliding == null) return false;
    View input = site.copies.withAdjacentLanes(site.view(op.input()));
    Term result = site.terms.total();
    if (average) result = result.over(site.leaf(tapsInside(sliding, site)));
    BoundEpilogue sink =
        site.finish(
            result,
            input.size(0),
            sliding.down().outputs(),
            sliding.across().outputs(),
            input.size(-1));
    View images = window.rank() == 1 ? input.insert(1, 1, 0) : input;
    return site.add("sliding", 0, sliding.tasks(site.builder, images, sink));
  }

  /** An average leaves out the padding, so each output pixel has a divisor of its own. */
  private static View tapsInside(SlidingWindow window, PlanSite site) {
    long columns = window.across().outputs();
    TensorType type =
        new TensorType(DType.F32, Windowed.spatial(site.result()).concat(Shape.of(1)));
    return site.builder.constant(
        Tensor.ofDoubles(
            type,
            i -> window.down().tapsInside(i / columns) * window.across().tapsInside(i % columns)));
  }

  /** Combines along the middle axis of [outer, combined, inner], into a sink of [outer, inner]. */
  static List<List<KernelCall>> combineMiddle(
      PlanBuilder builder, View input, Combine combine, BoundEpilogue sink) {
    // The kernel keeps one total in a register for each pixel. Presenting each vector of a row as a
    // pixel therefore lets several sums advance at once.
    long lanes =
        input.size(2) % builder.machine().lanes() == 0 ? builder.machine().lanes() : input.size(2);
    if (input.isOpen() || sink.isOpen())
      return combineOpenMiddle(builder, input, combine, sink, lanes);
    long count = TaskSplit.count(builder, input.count() / builder.machine().lanes());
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
        tasks.add(List.of(combineCall(source, combine, target)));
      }
    }
    return tasks;
  }

  /** Each outer position is a call of its own, so that its stride stays out of the kernel. */
  private static List<List<KernelCall>> combineOpenMiddle(
      PlanBuilder builder, View input, Combine combine, BoundEpilogue sink, long lanes) {
    Size pixels = Size.of(input.size(2) / lanes);
    View source = input.as(List.of(input.extent(0), input.extent(1), pixels, Size.of(lanes)));
    BoundEpilogue target =
        sink.map(view -> view.as(List.of(view.extent(0), pixels, Size.of(lanes))));
    List<View> views = new ArrayList<>(target.views());
    views.add(source);
    return KernelCall.forSizes(
        views,
        () -> {
          List<List<KernelCall>> tasks = new ArrayList<>();
          for (long outer = 0; outer < source.size(0); outer++) {
            Size at = Size.of(outer);
            UnaryOperator<View> one = view -> view.slice(0, at, Size.ONE, 1);
            tasks.add(List.of(combineCall(one.apply(source), combine, target.map(one))));
          }
          return TaskSplit.bundle(
              tasks, TaskSplit.count(builder, source.count() / builder.machine().lanes()));
        });
  }

  /** The source is [outer, combined, pixel, lane], and the target is [outer, pixel, lane]. */
  private static KernelCall combineCall(View source, Combine combine, BoundEpilogue target) {
    long pixels = source.size(2);
    return target.call(
        epilogue ->
            new SlidingKernel(
                combine,
                BoundEpilogue.access(source),
                source.encoding().zero(),
                0,
                new Slide(pixels, pixels, 1, 1, 1, 0),
                source.size(3),
                epilogue),
        Argument.of(source),
        Argument.of(0),
        Argument.of(source.size(0)),
        Argument.of(source.size(1)));
  }
}
