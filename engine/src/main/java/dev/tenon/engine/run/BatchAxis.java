package dev.tenon.engine.run;

import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Effect;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Composites.Attention;
import dev.tenon.core.nn.ElementwiseOps;
import dev.tenon.core.nn.Images.DepthToSpace;
import dev.tenon.core.nn.Images.Resize;
import dev.tenon.core.nn.Images.SpaceToDepth;
import dev.tenon.core.nn.Indexing;
import dev.tenon.core.nn.Integers;
import dev.tenon.core.nn.Layers;
import dev.tenon.core.nn.Layout;
import dev.tenon.core.nn.Reductions;
import dev.tenon.core.nn.Shapes;
import dev.tenon.core.nn.Windowed;
import dev.tenon.core.tensor.Dim;
import dev.tenon.engine.lower.Planner;
import dev.tenon.engine.memory.SizeTable;
import java.util.List;
import java.util.stream.LongStream;

/**
 * Proves that a block treats each item of a batch by itself. The size of the batch is the block's
 * only open size, so a tensor's shape shows which of its axes holds the items, and most ops that
 * would mix them give a result with no such axis, or with two.
 */
final class BatchAxis {
  static final Dim SIZE = SizeTable.symbol(0);
  private static final int NONE = -1;

  private BatchAxis() {}

  /** Whether each result has the items along its first axis, each computed from its own inputs. */
  static boolean separates(Block block) {
    return block.results().stream().allMatch(result -> axis(result) == 0)
        && block.withoutDeadCode().operations().stream().allMatch(BatchAxis::separates);
  }

  private static boolean separates(Operation operation) {
    if (operation.effect() != Effect.NONE) return false;
    if (operation.inputs().stream().allMatch(BatchAxis::isShared))
      return operation.results().stream().allMatch(result -> result.shape().isStatic());
    if (operation.results().stream().allMatch(Planner::isOpenShape)) return true;
    if (operation.results().stream().anyMatch(result -> axis(result) == NONE)) return false;
    Value result = operation.results().getFirst();
    Op op = operation.op().unwrapped();
    return switch (op) {
      case Op.Elementwise _ -> lineUp(op.operands(), result);
      case Layers.MatMul _, Attention _ ->
          axis(result) < result.rank() - 2 && lineUp(op.operands(), result);
      case Layout.BroadcastTo(Value x, Value shape) ->
          lineUp(List.of(x), result) && isOfSizes(shape);
      case Layout.Concat _, Layout.Pack _ -> op.operands().stream().allMatch(x -> axis(x) != NONE);
      case Shapes.Reshape(Value x, Value shape) ->
          axis(x) != NONE && isOfSizes(shape) && before(x) == before(result);
      case Indexing.Gather(Value x, Value indices, _, int batchAxes) ->
          batchAxes == 0 && (hasOnlyItems(x, indices) || hasOnlyItems(indices, x));
      case Indexing.Slice(Value x, Value begin, Value size) ->
          hasOnlyItems(x, begin) && isOfSizes(size) && axis(x) == axis(result);
      case Indexing.StridedSlice slice ->
          hasOnlyItems(slice.input(), slice.begin())
              && isOfSizes(slice.end())
              && isAtLeast(slice.strides(), 1);
      case Layers.TransposedConv conv ->
          axis(conv.input()) == 0
              && axis(result) == 0
              && isShared(conv.filter())
              && isShared(conv.bias())
              && isOfSizes(conv.outputShape());
      default -> keepsItemsOfFirstOperand(op);
    };
  }

  private static boolean keepsItemsOfFirstOperand(Op op) {
    List<Value> operands = op.operands();
    if (operands.isEmpty()) return false;
    Value x = operands.getFirst();
    if (axis(x) == NONE || !operands.stream().skip(1).allMatch(BatchAxis::isShared)) return false;
    return switch (op) {
      case Op.Rowwise _ -> axis(x) < x.rank() - 1;
      case Windowed _, Resize _, DepthToSpace _, SpaceToDepth _ -> axis(x) == 0;
      case Layout.Pad pad -> isAtLeast(pad.amounts(), 0);
      case Layout.MirrorPad pad -> isAtLeast(pad.amounts(), 0);
      case Layout.Transpose _, Layout.Split _, Layout.Unpack _ -> true;
      case Shapes.ExpandDims _, Shapes.Squeeze _ -> true;
      case Reductions.Reduce _, Reductions.ArgReduce _ -> true;
      case ElementwiseOps.Quantize _, ElementwiseOps.Dequantize _, Integers.Requantize _ -> true;
      default -> false;
    };
  }

  /** The axis of the items, if the value has just one open size and that is the batch's. */
  private static int axis(Value value) {
    return value.shape().dynamicAxes() == 1 ? value.shape().dims().indexOf(SIZE) : NONE;
  }

  /** Whether the value is the same for every batch. No op that is accepted makes one from items. */
  private static boolean isShared(Value value) {
    return value.shape().isStatic() && !Planner.isOpenShape(value);
  }

  private static boolean isOfSizes(Value value) {
    return value.isConstant() || Planner.isOpenShape(value);
  }

  private static boolean hasOnlyItems(Value items, Value shared) {
    return axis(items) != NONE && isShared(shared);
  }

  /** Whether each operand has its items where the result has, or is broadcast along that axis. */
  private static boolean lineUp(List<Value> operands, Value result) {
    int fromEnd = result.rank() - axis(result);
    return operands.stream()
        .allMatch(
            x ->
                isShared(x)
                    ? x.rank() < fromEnd || x.dim(-fromEnd).is(1)
                    : axis(x) != NONE && axis(x) == x.rank() - fromEnd);
  }

  private static long before(Value value) {
    return value.shape().slice(0, axis(value)).count();
  }

  private static boolean isAtLeast(Value numbers, long least) {
    return numbers.isConstant()
        && LongStream.range(0, numbers.shape().count())
            .allMatch(i -> numbers.tensor().getLong(i) >= least);
  }
}
