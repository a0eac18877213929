package dev.tenon.formats.onnx.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.compose.RunTimeAxes;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Rearrangements.Reverse;
import dev.tenon.core.nn.Reductions.ArgReduce;
import dev.tenon.core.nn.Reductions.Cumulative;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Shapes.Squeeze;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.formats.onnx.graph.LowersOnnx;
import dev.tenon.formats.onnx.graph.OnnxNode;
import java.util.List;
import java.util.Locale;

/** Ops that combine the elements along axes. */
final class ReductionLowerings {
  private ReductionLowerings() {}

  /** What an op computes along some fixed axes. */
  private interface Reduction {
    Value of(Value x, List<Integer> axes, boolean keepDims);
  }

  @LowersOnnx({"ReduceSum", "ReduceProd", "ReduceMean", "ReduceMax", "ReduceMin"})
  static Value reduce(OnnxNode node, Builder b) {
    Value x = node.input(0);
    Reduce.Kind named =
        Reduce.Kind.valueOf(node.type().substring("Reduce".length()).toUpperCase(Locale.ROOT));
    Reduce.Kind kind =
        switch (named) {
          case MAX -> x.dtype() == DType.BOOL ? Reduce.Kind.ANY : named;
          case MIN -> x.dtype() == DType.BOOL ? Reduce.Kind.ALL : named;
          default -> named;
        };
    return alongAxes(node, x, (part, axes, keepDims) -> b.reduce(kind, part, axes, keepDims), b);
  }

  @LowersOnnx("ReduceL1")
  static Value l1(OnnxNode node, Builder b) {
    return sum(node, b.abs(node.input(0)), b);
  }

  @LowersOnnx("ReduceSumSquare")
  static Value sumOfSquares(OnnxNode node, Builder b) {
    return sum(node, b.mul(node.input(0), node.input(0)), b);
  }

  @LowersOnnx("ReduceL2")
  static Value l2(OnnxNode node, Builder b) {
    Value x = wide(node.input(0), b);
    return b.cast(b.sqrt(sum(node, b.mul(x, x), b)), node.input(0).dtype());
  }

  @LowersOnnx("ReduceLogSum")
  static Value logSum(OnnxNode node, Builder b) {
    return b.cast(b.log(sum(node, wide(node.input(0), b), b)), node.input(0).dtype());
  }

  /** The greatest element is taken out first, so that the exponentials cannot overflow. */
  @LowersOnnx("ReduceLogSumExp")
  static Value logSumExp(OnnxNode node, Builder b) {
    Reduction reduction =
        (x, axes, keepDims) -> {
          double largest = x.dtype().largest();
          Value shift = b.clamp(b.reduce(Reduce.Kind.MAX, x, axes, true), -largest, largest);
          Value sum = b.reduce(Reduce.Kind.SUM, b.exp(b.sub(x, shift)), axes, true);
          Value result = b.add(b.log(sum), shift);
          return keepDims || axes.isEmpty() ? result : b.emit(new Squeeze(result, axes));
        };
    return b.cast(alongAxes(node, wide(node.input(0), b), reduction, b), node.input(0).dtype());
  }

  /** As floats that hold any integer of 32 bits, or a sum that would overflow a 16-bit float. */
  static Value wide(Value x, Builder b) {
    boolean narrow = x.dtype().isFloat() && x.dtype() != DType.F64;
    return b.cast(x, narrow ? DType.F32 : DType.F64);
  }

  private static Value sum(OnnxNode node, Value x, Builder b) {
    return alongAxes(
        node, x, (part, axes, keepDims) -> b.reduce(Reduce.Kind.SUM, part, axes, keepDims), b);
  }

  private static Value alongAxes(OnnxNode node, Value x, Reduction reduction, Builder b) {
    boolean keepDims = node.flag("keepdims", true);
    Value axes = node.sizes("axes", 1);
    if (axes == null || axes.shape().count() == 0) {
      int count = node.flag("noop_with_empty_axes", false) ? 0 : x.rank();
      return reduction.of(x, Axes.range(0, count), keepDims);
    }
    if (axes.isConstant())
      return reduction.of(x, Check.sortedAxes(axes.tensor().toLongs(), x.rank()), keepDims);
    RunTimeAxes moved = new RunTimeAxes(b, x, RunTimeAxes.checked(b, axes, x.rank()));
    Value reduced = reduction.of(moved.moveLast(), moved.last(), keepDims);
    return keepDims ? moved.moveBack(reduced) : reduced;
  }

  @LowersOnnx({"ArgMax", "ArgMin"})
  static Value argReduce(OnnxNode node, Builder b) {
    ArgReduce.Kind kind = node.type().equals("ArgMax") ? ArgReduce.Kind.MAX : ArgReduce.Kind.MIN;
    Value x = node.input(0);
    int axis = node.axis(0, x.rank());
    boolean last = node.flag("select_last_index", false);
    Value searched = last ? b.emit(new Reverse(x, List.of(axis))) : x;
    Value found = b.emit(new ArgReduce(kind, searched, axis, DType.I64));
    if (last) found = b.sub(b.cast(b.add(b.extent(x, axis), -1), DType.I64), found);
    return node.flag("keepdims", true) ? b.expandDims(found, axis) : found;
  }

  @LowersOnnx({"CumSum", "CumProd"})
  static Value cumulative(OnnxNode node, Builder b) {
    Cumulative.Kind kind =
        node.type().equals("CumSum") ? Cumulative.Kind.SUM : Cumulative.Kind.PROD;
    Value x = node.input(0);
    boolean exclusive = node.flag("exclusive", false);
    boolean reverse = node.flag("reverse", false);
    return RunTimeAxes.along(
        b,
        node.sizes(1),
        x.rank(),
        (on, axis) -> on.emit(new Cumulative(kind, x, axis, exclusive, reverse)));
  }
}
