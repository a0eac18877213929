package dev.tenon.engine.lower;

import dev.tenon.core.ir.Operation;
import dev.tenon.core.nn.Integers.Hybrid;
import dev.tenon.core.nn.Layers.Conv;
import dev.tenon.core.nn.Layers.DepthwiseConv;
import dev.tenon.core.nn.Window;
import dev.tenon.engine.formula.Term;
import dev.tenon.engine.memory.Encoding;
import dev.tenon.engine.memory.Size;
import dev.tenon.engine.memory.View;
import dev.tenon.engine.plan.KernelCall;
import java.util.ArrayList;
import java.util.List;

/**
 * Convolutions as indirect GEMM. Each row of the left matrix is a patch of the input that is read
 * where it lies, so no im2col copy is made.
 */
final class ConvolutionSteps {
  private ConvolutionSteps() {}

  @Plans(finishes = true, openSizes = true)
  static boolean conv(Conv op, PlanSite site) {
    WeightedLayer layer = WeightedLayer.of(op, site);
    if (layer == null) return false;
    if (!op.input().shape().isStatic()) return new SequenceSteps(op, site).conv(op, layer);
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
      GemmInput rows =
          GemmInput.patches(site.builder, pixels, patch.slice(-1, group * depth, depth));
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
      BoundEpilogue sink = site.finishInto(output, result, Size.listOf(pixels.count(), channels));
      site.storage.defer(
          site.result(),
          new ValueStorage.Deferred(
              site.info(Gemm.kernel(input.encoding()), layer.operations()), product, sink, output));
      return true;
    }
    BoundEpilogue sink = site.finish(result, pixels.count(), channels);
    long count =
        TaskSplit.count(site.builder, layer.operations() / site.builder.machine().vectorBytes());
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
        && user.op().unwrapped() instanceof DepthwiseConv depthwise
        && depthwise.input() == site.result();
  }

  private static long[] amounts(List<Integer> spatial) {
    long[] amounts = new long[spatial.size() + 2];
    for (int axis = 0; axis < spatial.size(); axis++) amounts[axis + 1] = spatial.get(axis);
    return amounts;
  }
}
