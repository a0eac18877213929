package dev.tenon.engine.lower;

import dev.tenon.core.collect.Lists;
import dev.tenon.core.nn.Layers.TransposedConv;
import dev.tenon.core.nn.Window;
import dev.tenon.core.nn.Windowed;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Strides;
import dev.tenon.engine.memory.Encoding;
import dev.tenon.engine.memory.View;
import dev.tenon.engine.plan.KernelCall;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * Transposed convolutions. The outputs fall into phases that each use a subset of the taps, and
 * each phase is a plain convolution, so no zero between the inputs is ever multiplied.
 */
final class TransposedConvSteps {
  private final TransposedConv op;
  private final PlanSite site;
  private final @Nullable Weights filter;
  private final List<List<KernelCall>> tasks = new ArrayList<>();

  /** Evenly spaced positions on one axis. */
  private record Progression(long first, long count, long step) {
    View of(View view, int axis) {
      return view.slice(axis, first, count, step);
    }

    long last() {
      return first + (count - 1) * step;
    }
  }

  /**
   * The outputs along one axis that lie a whole number of strides apart, and so use the same taps.
   *
   * @param inputs where the first of the taps reads for each of the outputs
   * @param back how much earlier in the input each further tap reads
   */
  private record Phase(Progression outputs, Progression taps, Progression inputs, long back) {
    /** Tap t takes input i to the output {@code i * stride + t * dilation - padding}. */
    static Phase of(long first, long extent, long cells, Window window, int axis) {
      long stride = window.strides().get(axis);
      long dilation = window.dilations().get(axis);
      long padded = first + window.before().get(axis);
      Progression outputs = new Progression(first, Math.ceilDiv(extent - first, stride), stride);
      long[] taps =
          LongStream.range(0, cells).filter(t -> (padded - t * dilation) % stride == 0).toArray();
      // Outputs that no tap reaches still need their bias, so one tap reads padding for them.
      if (taps.length == 0)
        return new Phase(
            outputs, new Progression(0, 1, 1), new Progression(-1, outputs.count, 0), 0);
      long step = taps.length > 1 ? taps[1] - taps[0] : 1;
      return new Phase(
          outputs,
          new Progression(taps[0], taps.length, step),
          new Progression((padded - taps[0] * dilation) / stride, outputs.count, 1),
          step * dilation / stride);
    }
  }

  private TransposedConvSteps(TransposedConv op, PlanSite site, @Nullable Weights filter) {
    this.op = op;
    this.site = site;
    this.filter = filter;
  }

  @Plans(finishes = true)
  static boolean transposedConv(TransposedConv op, PlanSite site) {
    WeightedLayer layer = WeightedLayer.of(op, site);
    if (layer == null
        || !op.outputShape().isConstant()
        || !op.filter().dim(-1).equals(op.input().dim(-1))) return false;
    Weights filter =
        layer.filter == null
            ? null
            : new Weights(layer.filter.stored().resolved(), layer.filter.grid());
    // The input is padded with zeros, which an infinite weight would turn into NaN.
    if (filter != null && filter.grid() == null && !filter.stored().allMatch(Double::isFinite))
      return false;
    long[] sizes = site.sizes();
    Shape cells = Windowed.spatial(op.filter());
    Window window = op.window().explicit(Windowed.spatial(site.result()), cells);
    long[] before = new long[sizes.length];
    long[] after = new long[sizes.length];
    List<List<Phase>> choices = List.of(List.of());
    for (int axis : Axes.range(0, window.rank())) {
      long extent = sizes[axis + 1];
      List<Phase> phases =
          LongStream.range(0, Math.min(window.strides().get(axis), extent))
              .mapToObj(first -> Phase.of(first, extent, cells.size(axis), window, axis))
              .toList();
      for (Phase phase : phases) {
        long reach = (phase.taps.count - 1) * phase.back;
        before[axis + 1] = Math.max(before[axis + 1], reach - phase.inputs.first);
        after[axis + 1] =
            Math.max(after[axis + 1], phase.inputs.last() + 1 - op.input().shape().size(axis + 1));
      }
      choices =
          choices.stream()
              .flatMap(chosen -> phases.stream().map(next -> Lists.concat(chosen, List.of(next))))
              .toList();
    }
    // The sum of the weights differs from phase to phase, so the input must have no excess.
    View input = layer.productInput();
    if (input.encoding().zero() != 0) input = site.storage.view(op.input(), Encoding.I16);
    View source = site.copies.padded(site.copies.withAdjacentLanes(input), before, after);
    for (int axis = 1; axis <= window.rank(); axis++)
      source = source.slice(axis, before[axis], input.size(axis));
    BoundEpilogue sink = site.finish(layer.result(input.encoding()), sizes);
    TransposedConvSteps steps = new TransposedConvSteps(op, site, filter);
    for (List<Phase> phases : choices) steps.add(phases, source, sink);
    long count =
        TaskSplit.count(site.builder, layer.operations() / site.builder.machine().vectorBytes());
    return site.add(
        Gemm.kernel(input.encoding()), layer.operations(), TaskSplit.bundle(steps.tasks, count));
  }

  /** Computes the outputs that have one given phase on each axis. */
  private void add(List<Phase> phases, View input, BoundEpilogue result) {
    View source = select(input, phases, Phase::inputs);
    View patch = source.pick(0, 0);
    // A product takes one line along the longest axis, which for sound may be the height.
    int along = 1;
    for (int axis = 0; axis < phases.size(); axis++) {
      Phase phase = phases.get(axis);
      long stride = -phase.back * input.stride(axis + 1);
      patch = patch.pick(axis, 0).insert(axis, phase.taps.count, stride);
      if (source.size(axis + 1) >= source.size(along)) along = axis + 1;
    }
    int line = along;
    UnaryOperator<View> lineLast = view -> view.swap(line, -2);
    addLines(
        product(GemmInput.patches(site.builder, source.permute(List.of(line)), patch), phases),
        lineLast.apply(source),
        result.map(view -> lineLast.apply(select(view, phases, Phase::outputs))));
  }

  private static View select(View view, List<Phase> phases, Function<Phase, Progression> part) {
    for (int axis = 0; axis < phases.size(); axis++)
      view = part.apply(phases.get(axis)).of(view, axis + 1);
    return view;
  }

  /** The product of patches with the taps that some phases use. */
  private Gemm product(GemmInput patches, List<Phase> phases) {
    Shape shape = op.filter().shape();
    long channels = shape.size(0);
    if (filter == null) {
      View taps = select(site.view(op.filter()), phases, Phase::taps);
      View matrix = site.copies.reshaped(taps, channels, taps.count() / channels);
      return Gemm.of(site.builder, patches, site.copies.withAdjacentLanes(matrix.swap(0, 1)));
    }
    long[] strides = Strides.of(shape);
    long first = 0;
    for (int axis = 1; axis <= phases.size(); axis++) {
      Progression taps = phases.get(axis - 1).taps;
      first += taps.first * strides[axis];
      strides[axis] *= taps.step;
      shape = shape.with(axis, Dim.of(taps.count));
    }
    Weights taps = new Weights(filter.stored().strided(shape, first, strides), filter.grid());
    return Gemm.of(site.builder, patches, taps, 0, channels);
  }

  private void addLines(Gemm product, View source, BoundEpilogue target) {
    if (source.rank() == 2) {
      long count = TaskSplit.count(site.builder, product.cycles());
      tasks.addAll(product.at(source).tasks(target, count));
      return;
    }
    for (long i = 0; i < source.size(0); i++)
      addLines(product, source.pick(0, i), target.pick(0, i));
  }
}
