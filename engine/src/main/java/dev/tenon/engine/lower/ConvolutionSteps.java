package dev.tenon.engine.lower;

import dev.tenon.core.ir.Operation;
import dev.tenon.core.nn.Integers.Hybrid;
import dev.tenon.core.nn.Layers.Conv;
import dev.tenon.core.nn.Layers.DepthwiseConv;
import dev.tenon.core.nn.Layers.TransposedConv;
import dev.tenon.core.nn.Window;
import dev.tenon.core.nn.Windowed;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Strides;
import dev.tenon.engine.formula.Term;
import dev.tenon.engine.memory.Encoding;
import dev.tenon.engine.memory.View;
import dev.tenon.engine.plan.KernelCall;
import dev.tenon.engine.plan.PlanBuilder;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.LongStream;

/** Convolutions as matrix products whose rows are patches of the input, which are never copied. */
final class ConvolutionSteps {
  private ConvolutionSteps() {}

  @Plans(finishes = true)
  static boolean conv(Conv op, PlanSite site) {
    WeightedLayer layer = WeightedLayer.of(op, site);
    if (layer == null) return false;
    View input = layer.productInput();
    if (!site.planner.needsExactSums() && Winograd.add(op, layer, input, site)) return true;
    Window window = op.explicitWindow();
    View padded = site.copies.padded(input, amounts(window.before()), amounts(window.after()));
    long[] sizes = site.sizes();
    View pixels = padded.pick(-1, 0);
    View patch = padded.pick(0, 0);
    for (int axis = 0; axis < window.rank(); axis++) {
      pixels = pixels.slice(axis + 1, 0, sizes[axis + 1], window.strides().get(axis));
      patch = patch.slice(axis, 0, op.extents().size(axis), window.dilations().get(axis));
    }
    long channels = sizes[sizes.length - 1];
    long depth = input.size(-1) / op.groups();
    long width = channels / op.groups();
    List<Gemm> products = new ArrayList<>();
    for (long group = 0; group < op.groups(); group++) {
      GemmInput rows = GemmInput.patches(site.draft, pixels, patch.slice(-1, group * depth, depth));
      products.add(layer.product(rows, group * width, width));
    }
    // A tap on the padding counts for nothing, but the stored zero times an infinity is NaN.
    if (window.hasExplicitPadding()
        && layer.filter != null
        && !products.stream().allMatch(Gemm::hasFiniteFilter)) return false;
    Term result = layer.result(input.encoding());
    if (op.groups() == 1 && feedsDepthwise(site)) {
      Gemm product = products.getFirst();
      View output = View.allocate(Encoding.F32, sizes);
      BoundEpilogue sink = site.finishInto(output, result, pixels.count(), channels);
      site.places.defer(
          site.result(),
          new ValueStorage.Deferred(
              site.info(Gemm.kernel(input.encoding()), layer.operations()), product, sink, output));
      return true;
    }
    BoundEpilogue sink = site.finish(result, pixels.count(), channels);
    long count =
        TaskSplit.count(site.draft, layer.operations() / site.draft.machine().vectorBytes());
    List<List<KernelCall>> tasks = new ArrayList<>();
    for (long group = 0; group < op.groups(); group++) {
      Gemm product = products.get((int) group);
      tasks.addAll(
          product.tasks(sink.slice(1, group * width, width), Math.ceilDiv(count, op.groups())));
    }
    return site.add(Gemm.kernel(input.encoding()), layer.operations(), tasks);
  }

  private static boolean feedsDepthwise(PlanSite site) {
    Operation user = site.outputs.uses().onlyUser(site.result());
    return user != null
        && ElementwiseFormulas.isTuned(site.result())
        && !(user.op() instanceof Hybrid)
        && Planner.unwrap(user.op()) instanceof DepthwiseConv depthwise
        && depthwise.input() == site.result();
  }

  private static long[] amounts(List<Integer> spatial) {
    long[] amounts = new long[spatial.size() + 2];
    for (int axis = 0; axis < spatial.size(); axis++) amounts[axis + 1] = spatial.get(axis);
    return amounts;
  }

  /**
   * The outputs along one axis that lie a whole number of strides apart, all of which use the same
   * taps of a transposed convolution.
   *
   * @param origin the input that the first of these taps takes to the first of these outputs
   */
  private record Phase(
      long first, long outputs, long stride, long firstTap, long taps, long origin) {
    static List<Phase> all(long outputs, long taps, long stride, long padding) {
      return LongStream.range(0, Math.min(stride, outputs))
          .mapToObj(
              first -> {
                long tap = (first + padding) % stride;
                return new Phase(
                    first,
                    Math.ceilDiv(outputs - first, stride),
                    stride,
                    tap,
                    Math.ceilDiv(taps - tap, stride),
                    (first + padding) / stride);
              })
          .toList();
    }
  }

  /** One plain convolution for each phase, so that no zero is ever multiplied. */
  @Plans(finishes = true)
  static boolean transposedConv(TransposedConv op, PlanSite site) {
    WeightedLayer layer = WeightedLayer.of(op, site);
    Weights filter = layer == null ? null : layer.filter;
    if (layer == null
        || filter == null
        || op.window().rank() != 2
        || op.window().isDilated()
        || !op.outputShape().isConstant()
        || !op.filter().dim(-1).equals(op.input().dim(-1))) return false;
    Window window =
        op.window().explicit(Windowed.spatial(site.result()), Windowed.spatial(op.filter()));
    long[] sizes = site.sizes();
    long[] before = new long[4];
    long[] after = new long[4];
    List<List<Phase>> phases = new ArrayList<>();
    for (int axis = 1; axis <= 2; axis++) {
      phases.add(
          Phase.all(
              sizes[axis],
              op.filter().shape().size(axis),
              window.strides().get(axis - 1),
              window.before().get(axis - 1)));
      for (Phase phase : phases.getLast()) {
        if (phase.taps <= 0) return false;
        before[axis] = Math.max(before[axis], phase.taps - 1 - phase.origin);
        after[axis] =
            Math.max(after[axis], phase.origin + phase.outputs - op.input().shape().size(axis));
      }
    }
    Weights resolved = new Weights(filter.stored().resolved(), filter.grid());
    // The input is padded with zeros, which an infinite weight would turn into NaN.
    if (filter.grid() == null && !resolved.stored().allMatch(Double::isFinite)) return false;
    // The sum of the weights differs from phase to phase, so the input must have no excess.
    View input = layer.productInput();
    if (input.encoding().zero() != 0) input = site.places.view(op.input(), Encoding.I16);
    View padded = site.copies.padded(site.copies.withAdjacentLanes(input), before, after);
    BoundEpilogue sink = site.finish(layer.result(input.encoding()), sizes);
    List<List<KernelCall>> tasks = new ArrayList<>();
    for (Phase down : phases.get(0)) {
      for (Phase across : phases.get(1)) {
        View source =
            padded
                .slice(1, before[1] + down.origin, down.outputs)
                .slice(2, before[2] + across.origin, across.outputs);
        BoundEpilogue target =
            sink.map(
                view ->
                    view.slice(1, down.first, down.outputs, down.stride)
                        .slice(2, across.first, across.outputs, across.stride));
        addPhase(site.draft, taps(resolved, down, across), source, target, tasks);
      }
    }
    return site.add(
        Gemm.kernel(input.encoding()),
        layer.operations(),
        TaskSplit.bundle(
            tasks,
            TaskSplit.count(site.draft, layer.operations() / site.draft.machine().vectorBytes())));
  }

  private static Weights taps(Weights filter, Phase down, Phase across) {
    Shape all = filter.stored().shape();
    long[] strides = Strides.of(all);
    long first = down.firstTap * strides[1] + across.firstTap * strides[2];
    strides[1] *= down.stride;
    strides[2] *= across.stride;
    return new Weights(
        filter
            .stored()
            .strided(Shape.of(all.size(0), down.taps, across.taps, all.size(3)), first, strides),
        filter.grid());
  }

  /** Later taps take earlier inputs, so a patch runs backwards from its pixel. */
  private static void addPhase(
      PlanBuilder draft,
      Weights filter,
      View source,
      BoundEpilogue target,
      List<List<KernelCall>> tasks) {
    Shape taps = filter.stored().shape();
    View patch = source.pick(0, 0).slice(0, 0, taps.size(1), -1).slice(1, 0, taps.size(2), -1);
    // A product takes one line along the longer axis, which for sound may be the height.
    int along = source.size(1) > source.size(2) ? 1 : 2;
    int lines = 3 - along;
    Gemm product =
        Gemm.of(
            draft,
            GemmInput.patches(draft, source.permute(List.of(along)), patch),
            filter,
            0,
            taps.size(0));
    for (long image = 0; image < source.size(0); image++) {
      for (long line = 0; line < source.size(lines); line++) {
        tasks.addAll(
            product
                .at(source.pick(lines, line).pick(0, image))
                .tasks(target.pick(lines, line).pick(0, image), 1));
      }
    }
  }
}
