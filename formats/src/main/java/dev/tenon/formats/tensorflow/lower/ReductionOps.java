package dev.tenon.formats.tensorflow.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Regions;
import dev.tenon.core.compose.RunTimeAxes;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Setting;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Reductions.ArgReduce;
import dev.tenon.core.nn.Reductions.Cumulative;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.formats.tensorflow.graph.Lowers;
import dev.tenon.formats.tensorflow.graph.TfNode;
import java.util.List;

/** Reductions along axes. */
final class ReductionOps {
  private ReductionOps() {}

  @Lowers({"Sum", "Prod", "Mean", "Max", "Min", "Any", "All"})
  static Value reduce(TfNode node, Builder b) {
    Reduce.Kind kind =
        switch (node.op()) {
          case "Sum" -> Reduce.Kind.SUM;
          case "Prod" -> Reduce.Kind.PROD;
          case "Mean" -> Reduce.Kind.MEAN;
          case "Max" -> Reduce.Kind.MAX;
          case "Min" -> Reduce.Kind.MIN;
          case "Any" -> Reduce.Kind.ANY;
          case "All" -> Reduce.Kind.ALL;
          default -> throw node.misrouted();
        };
    return reduce(node, b, kind, node.input(0));
  }

  @Lowers("EuclideanNorm")
  static Value euclideanNorm(TfNode node, Builder b) {
    Value x = node.input(0);
    Value squares = reduce(node, b, Reduce.Kind.SUM, b.mul(x, ComplexOps.conjugate(b, x)));
    return b.cast(
        b.sqrt(b.cast(squares, x.dtype().isInteger() ? DType.F32 : x.dtype().part())), x.dtype());
  }

  private static Value reduce(TfNode node, Builder b, Reduce.Kind kind, Value x) {
    boolean keepDims = node.flag("keep_dims", false);
    if (node.input(1).isConstant())
      return b.reduce(kind, x, Check.sortedAxes(node.constants(1), x.rank()), keepDims);
    if (!node.input(1).shape().isStatic()) return reduceAnyNumber(node, b, kind, x);
    RunTimeAxes axes = new RunTimeAxes(b, x, node.input(1));
    Value reduced = b.reduce(kind, axes.moveLast(), axes.last(), keepDims);
    return keepDims ? axes.moveBack(reduced) : reduced;
  }

  /**
   * Reduces along as many axes as the data says, as the gradient of a broadcast does. The result's
   * rank is only known if the axes are kept, or if every use reshapes it.
   */
  private static Value reduceAnyNumber(TfNode node, Builder b, Reduce.Kind kind, Value x) {
    if (!node.flag("keep_dims", false) && !node.graph().isOnlyReshaped(node.name()))
      throw Code.UNSUPPORTED_OP
          .refuse("the number of axes that %s removes is only known at run time", node.op())
          .hint("set keepdims=True, or fix the model's input sizes with " + Setting.INPUT_SHAPE);
    if (kind == Reduce.Kind.MEAN && !x.dtype().isFloat())
      throw Code.UNSUPPORTED_OP.refuse("a mean of integers needs a fixed number of axes");
    Value chosen = RunTimeAxes.mask(b, node.input(1), x.rank());
    for (int axis : Axes.range(0, x.rank())) {
      Value before = x;
      if (x.dim(axis).is(1)) continue;
      x =
          Regions.ifElse(
                  b,
                  b.gather(chosen, b.index(axis), 0),
                  (on, _) -> List.of(on.reduce(kind, before, List.of(axis), true)),
                  (_, _) -> List.of(before))
              .getFirst();
    }
    return x;
  }

  @Lowers({"Cumsum", "Cumprod"})
  static Value cumulative(TfNode node, Builder b) {
    Cumulative.Kind kind = node.is("Cumsum") ? Cumulative.Kind.SUM : Cumulative.Kind.PROD;
    Value x = node.input(0);
    return RunTimeAxes.along(
        b,
        node.input(1),
        x.rank(),
        (on, axis) ->
            on.emit(
                new Cumulative(
                    kind, x, axis, node.flag("exclusive", false), node.flag("reverse", false))));
  }

  @Lowers({"ArgMax", "ArgMin"})
  static Value argReduce(TfNode node, Builder b) {
    ArgReduce.Kind kind = node.is("ArgMax") ? ArgReduce.Kind.MAX : ArgReduce.Kind.MIN;
    Value x = node.input(0);
    return RunTimeAxes.along(
        b,
        node.input(1),
        x.rank(),
        (on, axis) -> on.emit(new ArgReduce(kind, x, axis, node.dtype("output_type", DType.I64))));
  }

  @Lowers("L2Loss")
  static Value l2Loss(TfNode node, Builder b) {
    Value squares = b.unary(Unary.Kind.SQUARE, node.input(0));
    return b.mul(b.reduce(Reduce.Kind.SUM, squares, Axes.range(0, squares.rank()), false), 0.5);
  }
}
