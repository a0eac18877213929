package dev.tenon.driver.verify;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Regions;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.Indexing.Gather;
import dev.tenon.core.nn.Indexing.StridedSlice;
import dev.tenon.core.nn.Layout.Pack;
import dev.tenon.core.nn.Rearrangements.Reverse;
import dev.tenon.core.nn.Reductions.Cumulative;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Reductions.Softmax;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.IntFunction;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;

/** Pairs of ops that single draws would seldom put next to each other, and rarer ops. */
final class RandomChains {
  private final RandomGraph graph;
  private final Builder b;

  RandomChains(RandomGraph graph, Builder b) {
    this.graph = graph;
    this.b = b;
  }

  Value any(Value x) {
    List<UnaryOperator<Value>> kinds =
        List.of(
            this::reductions,
            this::broadcasts,
            this::picked,
            this::logSoftmax,
            this::integers,
            this::branch,
            this::alongAxis,
            this::strides,
            this::strides,
            this::positions,
            this::elu);
    return graph.pick(kinds).apply(x);
  }

  private Value reductions(Value x) {
    Reduce.Kind kind = graph.pick(List.of(Reduce.Kind.SUM, Reduce.Kind.MEAN, Reduce.Kind.MAX));
    Value y = b.reduce(kind, x, List.of(graph.axis(x)), graph.oneIn(2));
    return b.reduce(
        graph.oneIn(5) ? Reduce.Kind.MIN : kind, y, List.of(graph.axis(y)), graph.oneIn(2));
  }

  private Value broadcasts(Value x) {
    Value y = b.broadcastTo(x, b.vector(b.indices(graph.between(1, 2)), b.shapeOf(x)));
    return b.broadcastTo(y, b.vector(b.indices(2), b.shapeOf(graph.oneIn(2) ? x : y)));
  }

  private Value picked(Value x) {
    int axis = graph.between(0, x.rank());
    Value pack = b.emit(new Pack(List.of(x, b.neg(x)), axis));
    return b.emit(new Gather(pack, b.index(graph.between(0, 1)), axis, 0));
  }

  private Value logSoftmax(Value x) {
    Check.leastRank(x, 1);
    Value z = b.clamp(x, -9, 9);
    if (graph.oneIn(2)) return b.log(b.emit(new Softmax(Softmax.Kind.SOFTMAX, z)));
    if (graph.oneIn(2)) return b.exp(b.emit(new Softmax(Softmax.Kind.LOG_SOFTMAX, z)));
    List<Integer> axes = List.of(graph.axis(x));
    Value top = b.reduce(Reduce.Kind.MAX, z, graph.oneIn(4) ? List.of(graph.axis(x)) : axes, true);
    return b.sub(z, b.add(b.log(b.reduce(Reduce.Kind.SUM, b.exp(b.sub(z, top)), axes, true)), top));
  }

  private Value integers(Value x) {
    Value y = b.cast(b.clamp(x, -9, 9), DType.I32);
    for (int steps = graph.between(1, 3); steps > 0; steps--) {
      Binary.Kind kind =
          graph.pick(
              List.of(
                  Binary.Kind.ADD,
                  Binary.Kind.SUB,
                  Binary.Kind.MUL,
                  Binary.Kind.FLOOR_DIV,
                  Binary.Kind.MAXIMUM));
      y =
          graph.oneIn(3)
              ? b.cast(y, graph.pick(List.of(DType.I32, DType.I64)))
              : b.binary(kind, y, b.like(y, graph.pick(List.of(-2, -1, 1, 3))));
    }
    return b.cast(graph.oneIn(5) ? b.cast(y, DType.BOOL) : y, DType.F32);
  }

  /** Its condition may be one that only the rules find to be constant. */
  private Value branch(Value x) {
    Value top = b.reduce(Reduce.Kind.MAX, x, Axes.range(0, x.rank()), false);
    Value test = b.less(top, 1);
    if (graph.oneIn(3))
      test = b.select(test, b.scalar(DType.BOOL, 1), b.scalar(DType.BOOL, graph.between(0, 1)));
    return Regions.ifElse(
            b, test, (inner, _) -> List.of(inner.mul(inner.neg(x), 2)), (_, _) -> List.of(x))
        .getFirst();
  }

  private Value alongAxis(Value x) {
    int axis = graph.axis(x);
    return b.emit(
        graph.oneIn(2)
            ? new Reverse(x, List.of(axis))
            : new Cumulative(Cumulative.Kind.SUM, x, axis, graph.oneIn(2), graph.oneIn(2)));
  }

  private Value strides(Value x) {
    Check.leastRank(x, 1);
    return stride(stride(x));
  }

  private Value stride(Value x) {
    int axis = graph.axis(x);
    int others = (1 << x.rank()) - 1 - (1 << axis);
    IntFunction<Value> only =
        at -> b.indices(IntStream.range(0, x.rank()).mapToObj(i -> i == axis ? at : 1).toList());
    Value y =
        b.emit(
            new StridedSlice(
                x,
                only.apply(graph.between(-2, 1)),
                only.apply(graph.between(-3, 4)),
                only.apply(graph.pick(List.of(-2, -1, 1, 2))),
                others | (graph.between(0, 1) << axis),
                others | (graph.between(0, 1) << axis),
                0));
    Check.that(x.dim(axis).isStatic() && !y.dim(axis).is(0), "it may be empty");
    return y;
  }

  /** Positions along an axis, mostly all of them and in order. */
  private Value positions(Value x) {
    int axis = graph.axis(x);
    List<Integer> at =
        new ArrayList<>(Axes.range(graph.oneIn(4) ? 1 : 0, (int) x.dim(axis).size()));
    Check.that(!at.isEmpty(), "none");
    if (graph.oneIn(4)) Collections.reverse(at);
    if (graph.oneIn(2)) return b.emit(new Gather(x, b.indices(at), axis, 0));
    IntFunction<Value> all = n -> b.indices(Collections.nCopies(x.rank(), n));
    int others = (1 << x.rank()) - 1 - (1 << axis);
    List<Value> parts =
        at.stream()
            .map(
                i ->
                    b.emit(
                        new StridedSlice(
                            x,
                            all.apply(i),
                            all.apply(i + 1),
                            all.apply(1),
                            others,
                            others,
                            1 << axis)))
            .toList();
    return b.emit(new Pack(parts, graph.axis(x)));
  }

  private Value elu(Value x) {
    Value z = b.clamp(x, -20, 20);
    Value tail = b.add(b.exp(z), graph.oneIn(6) ? -0.5 : -1);
    Value test = b.compare(graph.pick(List.of(Compare.Kind.values())), z, b.like(z, 0));
    return graph.oneIn(2) ? b.select(test, z, tail) : b.select(test, tail, z);
  }
}
