package dev.tenon.driver.verify;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Indexing.OneHot;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Reductions.Softmax;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import java.util.List;
import java.util.function.UnaryOperator;

/** The formulas that rules look for, in varied spellings, and often with one thing changed. */
final class RandomFormulas {
  private final RandomGraph graph;
  private final Builder b;

  RandomFormulas(RandomGraph graph, Builder b) {
    this.graph = graph;
    this.b = b;
  }

  Value any(Value x) {
    List<UnaryOperator<Value>> kinds =
        List.of(
            this::gelu,
            this::hardSwish,
            this::leaky,
            this::sigmoid,
            this::softmax,
            this::norm,
            this::norm,
            this::attention,
            this::oneHot);
    return graph.pick(kinds).apply(x);
  }

  /** Usually the number, and sometimes a near miss. */
  private double about(double number) {
    return graph.oneIn(10) ? number * graph.pick(List.of(1.01, 0.5, 2.0)) : number;
  }

  private Value product(Value x, Value gate, double scale) {
    return switch (graph.between(0, 3)) {
      case 0 -> b.mul(b.mul(x, scale), gate);
      case 1 -> b.mul(x, b.mul(gate, scale));
      case 2 -> b.div(b.mul(gate, x), b.like(x, 1 / scale));
      default -> b.mul(b.like(x, scale), b.mul(x, gate));
    };
  }

  private Value gelu(Value x) {
    Value cubic = b.add(x, b.mul(b.mul(b.mul(x, x), x), about(0.044715)));
    Value gate =
        switch (graph.between(0, 2)) {
          case 0 ->
              b.add(b.unary(Unary.Kind.ERF, b.div(x, b.like(x, about(Math.sqrt(2))))), about(1));
          case 1 -> b.unary(Unary.Kind.ERFC, b.mul(b.neg(x), about(Math.sqrt(0.5))));
          default ->
              b.add(
                  b.unary(Unary.Kind.TANH, b.mul(cubic, about(Math.sqrt(2 / Math.PI)))), about(1));
        };
    return product(x, gate, about(0.5));
  }

  private Value hardSwish(Value x) {
    return graph.oneIn(2)
        ? product(x, b.clamp(b.add(x, about(3)), 0, about(6)), about(1 / 6.0))
        : b.mul(x, b.clamp(b.add(b.mul(x, about(1 / 6.0)), about(0.5)), 0, 1));
  }

  private Value leaky(Value x) {
    Value slope = graph.constantFor(x);
    return switch (graph.between(0, 3)) {
      case 0 -> b.binary(Binary.Kind.MAXIMUM, x, b.mul(slope, x));
      case 1 -> b.add(b.relu(x), b.mul(b.neg(slope), b.relu(b.neg(x))));
      case 2 ->
          b.add(b.relu(x), b.mul(b.mul(slope, b.sub(x, b.unary(Unary.Kind.ABS, x))), about(0.5)));
      default ->
          b.select(
              b.compare(graph.pick(List.of(Compare.Kind.values())), x, b.like(x, 0)),
              x,
              b.mul(x, slope));
    };
  }

  private Value bounded(Value x) {
    return b.clamp(x, -20, 20);
  }

  private Value sigmoid(Value x) {
    return b.div(
        graph.oneIn(2) ? x : b.like(x, 1),
        b.add(b.unary(Unary.Kind.EXP, b.neg(bounded(x))), about(1)));
  }

  private List<Integer> mostlyLast(Value x) {
    Check.leastRank(x, 1);
    return List.of(graph.oneIn(4) ? graph.axis(x) : x.rank() - 1);
  }

  private Value reduce(Reduce.Kind kind, Value x, List<Integer> axes) {
    return graph.oneIn(4)
        ? b.expandDims(b.reduce(kind, x, axes, false), axes.getFirst())
        : b.reduce(kind, x, axes, true);
  }

  private Value softmax(Value x) {
    List<Integer> axes = mostlyLast(x);
    Value z = bounded(x);
    if (!graph.oneIn(3))
      z = b.sub(z, reduce(Reduce.Kind.MAX, z, graph.oneIn(6) ? mostlyLast(x) : axes));
    Value powers = b.unary(Unary.Kind.EXP, z);
    Value total = reduce(Reduce.Kind.SUM, powers, axes);
    return graph.oneIn(3) ? b.sub(z, b.unary(Unary.Kind.LOG, total)) : b.div(powers, total);
  }

  private Value norm(Value x) {
    List<Integer> axes = mostlyLast(x);
    Value mean = reduce(Reduce.Kind.MEAN, x, graph.oneIn(8) ? mostlyLast(x) : axes);
    boolean centers = graph.oneIn(2);
    Value d = centers ? b.sub(x, mean) : x;
    Value squares =
        centers && graph.oneIn(2)
            ? b.binary(Binary.Kind.SQUARED_DIFFERENCE, x, mean)
            : graph.oneIn(2) ? b.mul(d, d) : b.unary(Unary.Kind.SQUARE, d);
    Value radicand =
        graph.oneIn(4)
            ? b.clamp(
                reduce(Reduce.Kind.SUM, squares, axes),
                graph.oneIn(4) ? 0.1 : 1e-12,
                Double.POSITIVE_INFINITY)
            : b.add(reduce(Reduce.Kind.MEAN, squares, axes), graph.pick(List.of(1e-3, 1e-5, 0.1)));
    if (graph.oneIn(3)) return b.div(graph.oneIn(8) ? x : d, b.unary(Unary.Kind.SQRT, radicand));
    Value gain = b.mul(b.unary(Unary.Kind.RSQRT, radicand), graph.constantFor(x));
    if (graph.oneIn(2)) return b.mul(d, gain);
    Value offset = graph.constantFor(x);
    return b.add(
        b.mul(x, gain),
        graph.oneIn(2)
            ? b.sub(offset, b.mul(mean, gain))
            : b.add(b.mul(b.neg(mean), gain), offset));
  }

  private Value attention(Value x) {
    boolean columns = graph.oneIn(3);
    Value scores = b.emit(new MatMul(x, b.unary(Unary.Kind.TANH, x), columns, !columns));
    if (graph.oneIn(2)) scores = b.div(scores, b.like(x, 3));
    if (graph.oneIn(2)) scores = b.add(graph.constantFor(scores), scores);
    if (graph.oneIn(4)) scores = b.moveAxis(scores, scores.rank() - 1, scores.rank() - 2);
    Value weights = b.emit(new Softmax(Softmax.Kind.SOFTMAX, scores));
    return graph.oneIn(3)
        ? b.emit(new MatMul(x, weights, !columns, true))
        : b.emit(new MatMul(weights, x, graph.oneIn(6), columns));
  }

  private Value oneHot(Value x) {
    Check.leastRank(x, 1);
    int depth = graph.between(1, 4);
    Value indices = b.cast(bounded(x), graph.oneIn(3) ? DType.I64 : DType.I32);
    Value rows =
        b.emit(
            new OneHot(
                indices,
                b.index(depth),
                b.like(x, about(1)),
                b.like(x, graph.oneIn(6) ? 0.5 : 0),
                x.rank()));
    if (graph.oneIn(3)) rows = b.reshape(rows, -1, depth);
    return b.emit(new MatMul(rows, graph.constant(Shape.of(depth, 2)), false, false));
  }
}
