package dev.tenon.formats.stablehlo.write;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Regions;
import dev.tenon.core.collect.Lists;
import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.hlo.HloLayout.Iota;
import dev.tenon.core.hlo.HloReductions.FirstNan;
import dev.tenon.core.hlo.HloReductions.HloReduce;
import dev.tenon.core.hlo.HloReductions.HloSort;
import dev.tenon.core.hlo.HloReductions.ReduceWindow;
import dev.tenon.core.hlo.Sliding;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Integers.ScaledSoftmax;
import dev.tenon.core.nn.Reductions.ArgReduce;
import dev.tenon.core.nn.Reductions.Cumulative;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Reductions.Softmax;
import dev.tenon.core.nn.Searches.TopK;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.TensorType;
import java.util.List;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Reductions and searches as StableHLO's ops with regions. */
final class ReductionPrimitives {
  static final List<Rule> RULES =
      List.of(
          Rule.of("reduce", Reduce.class, ReductionPrimitives::reduce),
          Rule.of("argReduce", ArgReduce.class, ReductionPrimitives::argReduce),
          Rule.of("firstNan", FirstNan.class, ReductionPrimitives::firstNan),
          Rule.of("scaledSoftmax", ScaledSoftmax.class, ReductionPrimitives::scaledSoftmax),
          Rule.of("cumulative", Cumulative.class, ReductionPrimitives::cumulative),
          Rule.of("topK", TopK.class, ReductionPrimitives::topK));

  private ReductionPrimitives() {}

  private static Value reduce(Reduce op, RewriteSite site) {
    Builder b = site.builder();
    DType type = op.input().dtype();
    Value x =
        b.cast(
            op.input(),
            op.kind() == Reduce.Kind.MEAN && type.isInteger() && type.bits() < Long.SIZE
                ? DType.I64
                : Primitives.summed(type));
    Value total =
        b.emitAll(
                new HloReduce(
                    List.of(x),
                    List.of(b.like(x, op.kind().identity())),
                    op.axes().stream().sorted().toList(),
                    Primitives.combining(b, op.kind().step(), x.dtype())))
            .getFirst();
    if (op.kind() == Reduce.Kind.MEAN) {
      Value count = op.axes().stream().map(axis -> b.extent(x, axis)).reduce(b.index(1), b::mul);
      total = b.div(total, b.cast(type.isInteger() ? b.max(count, b.index(1)) : count, x.dtype()));
    }
    for (int axis : op.keepDims() ? op.axes().stream().sorted().toList() : List.<Integer>of())
      total = b.expandDims(total, axis);
    return b.cast(total, type);
  }

  private static Value argReduce(ArgReduce op, RewriteSite site) {
    Builder b = site.builder();
    Value x = op.input().dtype() == DType.BOOL ? b.cast(op.input(), DType.I32) : op.input();
    boolean max = op.kind() == ArgReduce.Kind.MAX;
    Value worst = b.like(x, max ? Double.NEGATIVE_INFINITY : Double.POSITIVE_INFINITY);
    Value numbers = x.dtype().isFloat() ? b.select(b.equal(x, x), x, worst) : x;
    List<TensorType> pair = List.of(worst.type(), TensorType.of(op.indexType()));
    Block body =
        Regions.block(
            b,
            Lists.concat(pair, pair),
            (on, given) -> {
              Value better =
                  on.compare(
                      max ? Compare.Kind.GREATER : Compare.Kind.LESS, given.get(0), given.get(2));
              Value earlier =
                  on.binary(
                      Binary.Kind.AND,
                      on.equal(given.get(0), given.get(2)),
                      on.less(given.get(1), given.get(3)));
              Value left = on.binary(Binary.Kind.OR, better, earlier);
              return List.of(
                  on.select(left, given.get(0), given.get(2)),
                  on.select(left, given.get(1), given.get(3)));
            });
    Value positions = b.emit(new Iota(b.shapeOf(x), op.indexType(), op.axis()));
    return b.emitAll(
            new HloReduce(
                List.of(numbers, positions),
                List.of(worst, b.like(positions, 0)),
                List.of(op.axis()),
                body))
        .get(1);
  }

  private static Value firstNan(FirstNan op, RewriteSite site) {
    Builder b = site.builder();
    Value nan = b.compare(Compare.Kind.NOT_EQUAL, op.input(), op.input());
    return b.select(
        b.reduce(Reduce.Kind.ANY, nan, List.of(op.axis()), false),
        b.emit(new ArgReduce(ArgReduce.Kind.MAX, nan, op.axis(), op.otherwise().dtype())),
        op.otherwise());
  }

  private static Value scaledSoftmax(ScaledSoftmax op, RewriteSite site) {
    return site.builder()
        .emit(new Softmax(Softmax.Kind.SOFTMAX, site.builder().mul(op.input(), op.beta())));
  }

  /**
   * A window that reaches to one end. With an open length it is left to the general decomposition.
   */
  private static @Nullable Value cumulative(Cumulative op, RewriteSite site) {
    Dim length = op.input().dim(op.axis());
    if (length.is(0)) return op.input();
    if (!length.isStatic()) return null;
    Builder b = site.builder();
    Value x = b.cast(op.input(), Primitives.summed(op.input().dtype()));
    int shift = op.exclusive() ? 1 : 0;
    IntFunction<List<Integer>> amounts =
        amount ->
            IntStream.range(0, x.rank()).mapToObj(axis -> axis == op.axis() ? amount : 0).toList();
    List<Integer> far = amounts.apply(Limit.narrow(length.size()) - 1 + shift);
    Sliding sliding =
        Sliding.plain(x.rank())
            .padded(
                op.reverse() ? amounts.apply(-shift) : far,
                op.reverse() ? far : amounts.apply(-shift));
    Shape window = Shape.SCALAR.padTo(x.rank()).with(op.axis(), length);
    Value totals =
        b.emitAll(
                new ReduceWindow(
                    List.of(x),
                    List.of(b.like(x, op.reduction().identity())),
                    window,
                    sliding,
                    Primitives.combining(b, op.reduction().step(), x.dtype())))
            .getFirst();
    return b.cast(totals, op.input().dtype());
  }

  private static List<Value> topK(TopK op, RewriteSite site) {
    Builder b = site.builder();
    Value x = op.input();
    int last = x.rank() - 1;
    List<TensorType> types =
        Stream.of(x.dtype(), x.dtype(), DType.I32, DType.I32).map(TensorType::of).toList();
    Block falling =
        Regions.block(
            b,
            types,
            (on, given) -> {
              // NaN is the largest, whatever its sign, and the two zeros tie.
              Value number = on.equal(given.get(1), given.get(1));
              return List.of(
                  on.binary(
                      Binary.Kind.AND,
                      number,
                      on.unary(
                          Unary.Kind.NOT,
                          on.compare(Compare.Kind.LESS_EQUAL, given.get(0), given.get(1)))));
            });
    return b
        .emitAll(
            new HloSort(List.of(x, b.emit(new Iota(b.shapeOf(x), DType.I32, last))), last, falling))
        .stream()
        .map(sorted -> b.slice(sorted, last, b.index(0), b.cast(op.k(), DType.I32)))
        .toList();
  }
}
