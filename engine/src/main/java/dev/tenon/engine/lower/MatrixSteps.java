package dev.tenon.engine.lower;

import dev.tenon.core.nn.Integers.Hybrid;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.tensor.DType;
import dev.tenon.engine.formula.Term;
import dev.tenon.engine.memory.Encoding;
import dev.tenon.engine.memory.View;
import dev.tenon.engine.plan.KernelCall;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/** Steps for matrix products. */
final class MatrixSteps {
  private MatrixSteps() {}

  @Plans(finishes = true)
  static boolean fullyConnected(FullyConnected op, PlanSite site) {
    WeightedLayer layer = WeightedLayer.of(op, site);
    if (layer == null) return false;
    View input = layer.productInput();
    long rows = input.count() / input.size(-1);
    long channels = op.filter().shape().size(0);
    View matrix = site.copies.withAdjacentLanes(site.copies.reshaped(input, rows, input.size(-1)));
    Gemm product = layer.product(GemmInput.of(matrix), 0, channels);
    return site.add(
        Gemm.kernel(input.encoding()),
        layer.operations(),
        product.tasks(site.finish(layer.result(input.encoding()), rows, channels)));
  }

  /** Neither side can be packed ahead, so quantized ones are multiplied as floats. */
  @Plans(finishes = true)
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
    BoundEpilogue sink = site.finish(result, site.sizes());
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
    long[] sizes = result.output().sizes();
    long count = result.output().count() / result.size(-1) / result.size(-2);
    sizes[sizes.length - 2] = operand.size(-2);
    sizes[sizes.length - 1] = operand.size(-1);
    View all = operand.broadcastTo(sizes);
    return LongStream.range(0, count).mapToObj(i -> matrix(all, i)).toList();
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
