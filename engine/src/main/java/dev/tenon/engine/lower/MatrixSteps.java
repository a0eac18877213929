package dev.tenon.engine.lower;

import dev.tenon.core.nn.Integers.Hybrid;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.tensor.DType;
import dev.tenon.engine.formula.Term;
import dev.tenon.engine.memory.Encoding;
import dev.tenon.engine.memory.Size;
import dev.tenon.engine.memory.View;
import dev.tenon.engine.plan.KernelCall;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/** Steps for matrix products. */
final class MatrixSteps {
  private MatrixSteps() {}

  @Plans(finishes = true, openSizes = true)
  static boolean fullyConnected(FullyConnected op, PlanSite site) {
    BlockWeights blocks = BlockWeights.of(op.filter());
    if (blocks != null) return BlockSteps.fullyConnected(op, blocks, site);
    WeightedLayer layer = WeightedLayer.of(op, site);
    if (layer == null) return false;
    View input = layer.productInput();
    if (site.builder.sizes().isOpen()) return openLayer(op, layer, input, site);
    long rows = input.count() / input.size(-1);
    long channels = op.filter().shape().size(0);
    View matrix = site.copies.withAdjacentLanes(site.copies.reshaped(input, rows, input.size(-1)));
    Gemm product = layer.product(GemmInput.of(matrix), 0, channels);
    return site.add(
        Gemm.kernel(input.encoding()),
        layer.operations(),
        product.tasks(site.finish(layer.result(input.encoding()), rows, channels)));
  }

  /** Also for a layer whose own sizes are fixed, since a later plan may find them open. */
  private static boolean openLayer(
      FullyConnected op, WeightedLayer layer, View input, PlanSite site) {
    List<Size> filter = site.extents(op.filter());
    Size rows = Size.product(input.extents().subList(0, input.rank() - 1));
    input.extent(-1).requireEqual(filter.get(1));
    site.extents(op.bias()).getFirst().requireEqual(filter.get(0));
    View matrix =
        site.copies.withAdjacentLanes(site.copies.reshaped(input, List.of(rows, filter.get(1))));
    OpenGemm product =
        layer.filter != null
            ? OpenGemm.of(site.builder, matrix, layer.filter)
            : OpenGemm.of(
                site.builder,
                matrix,
                site.copies.withAdjacentLanes(site.view(op.filter()).swap(0, 1)));
    BoundEpilogue sink = site.finish(layer.result(input.encoding()), List.of(rows, filter.get(0)));
    return site.add(
        Gemm.kernel(input.encoding()),
        Size.product(filter).times(rows).times(2),
        product.tasks(sink));
  }

  /** Neither side can be packed ahead, so quantized ones are multiplied as floats. */
  @Plans(finishes = true, openSizes = true)
  static boolean matMul(MatMul op, PlanSite site) {
    boolean hybrid = site.operation().op() instanceof Hybrid;
    if (!Stream.of(op.lhs(), op.rhs(), site.operation().result())
            .allMatch(x -> ValueStorage.fits(x) && ElementwiseFormulas.isTuned(x))
        || (hybrid && !Encoding.of(op.rhs().type()).equals(new Encoding(DType.I8, 0))))
      return false;
    View left = site.storage.view(op.lhs(), Encoding.F32);
    View right = site.storage.view(op.rhs(), Encoding.F32);
    left = op.transposeLhs() ? left.swap(-1, -2) : left;
    right = site.copies.withAdjacentLanes(op.transposeRhs() ? right.swap(-1, -2) : right);
    Term result =
        site.terms.total().times(PlanSite.unit(op.lhs()) * PlanSite.unit(op.rhs()) / site.unit());
    if (site.operation().op() instanceof Hybrid(_, boolean asymmetric)) {
      DynamicRange range =
          DynamicRange.round(site, left, left.rank() - 1, asymmetric, Encoding.F32);
      left = range.steps();
      result = result.times(site.leaf(range.scales()));
    }
    BoundEpilogue sink = site.finish(result, site.extents());
    if (left.isOpen() || right.isOpen() || sink.isOpen())
      return site.add(
          "product",
          sink.output().elements().times(left.extent(-1)).times(2),
          OpenGemm.of(site.builder, batched(left, site.extents()), batched(right, site.extents()))
              .tasks(sink));
    List<View> lefts = matrices(left, sink);
    List<View> rights = matrices(right, sink);
    Gemm product = Gemm.of(site.builder, GemmInput.of(lefts.getFirst()), rights.getFirst());
    long count = TaskSplit.count(site.builder, product.cycles() * lefts.size());
    List<List<KernelCall>> tasks = new ArrayList<>();
    for (int i = 0; i < lefts.size(); i++) {
      tasks.addAll(
          product
              .at(lefts.get(i), KernelCall.Argument.of(rights.get(i)))
              .tasks(matrix(sink, i), Math.ceilDiv(count, lefts.size())));
    }
    return site.add(
        "product", 2 * sink.output().count() * left.size(-1), TaskSplit.bundle(tasks, count));
  }

  /** An operand's matrix for each of the result's. */
  private static List<View> matrices(View operand, BoundEpilogue result) {
    long count = result.output().count() / result.size(-1) / result.size(-2);
    View all = batched(operand, result.output().extents());
    return LongStream.range(0, count).mapToObj(i -> matrix(all, i)).toList();
  }

  /** An operand with the result's axes before its last two. */
  static View batched(View operand, List<Size> result) {
    List<Size> extents = new ArrayList<>(result);
    extents.set(extents.size() - 2, operand.extent(-2));
    extents.set(extents.size() - 1, operand.extent(-1));
    return operand.broadcastTo(extents);
  }

  private static BoundEpilogue matrix(BoundEpilogue sink, long number) {
    return sink.map(view -> matrix(view, number));
  }

  private static View matrix(View view, long number) {
    return view.rank() == 2
        ? view
        : matrix(view.pick(-3, number % view.size(-3)), number / view.size(-3));
  }
}
