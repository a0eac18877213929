package dev.tenon.compiler.optimize.simplify;

import dev.tenon.compiler.optimize.match.Match;
import dev.tenon.compiler.optimize.match.SimpleTransposes;
import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.FakeQuant;
import dev.tenon.core.nn.Indexing.Slice;
import dev.tenon.core.nn.Indexing.StridedSlice;
import dev.tenon.core.nn.Layout.BroadcastTo;
import dev.tenon.core.nn.Layout.Concat;
import dev.tenon.core.nn.Layout.MirrorPad;
import dev.tenon.core.nn.Layout.Pack;
import dev.tenon.core.nn.Layout.Pad;
import dev.tenon.core.nn.Layout.Split;
import dev.tenon.core.nn.Layout.Tile;
import dev.tenon.core.nn.Layout.Transpose;
import dev.tenon.core.nn.Layout.Unpack;
import dev.tenon.core.nn.Rearrangements.Reverse;
import dev.tenon.core.nn.Shapes.Reshape;
import dev.tenon.core.nn.Shapes.Reshapes;
import dev.tenon.core.nn.Shapes.ShapeOf;
import dev.tenon.core.nn.Shapes.Squeeze;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Removes reshapes, transposes and broadcasts that do nothing, and merges those that meet. */
final class MovementRules {
  static final List<Rule> RULES =
      List.of(
          Rule.exact("dropBroadcast", Op.Single.class, MovementRules::dropBroadcast)
              .summary("An elementwise op broadcasts its own operands"),
          Rule.exact("dropWholeCopy", Op.Moves.class, MovementRules::dropWholeCopy)
              .summary("A slice, pad, tile, join or broadcast that changes nothing goes"),
          Rule.exact("mergeTransposes", Transpose.class, MovementRules::mergeTransposes)
              .summary("Two transposes become one, or none"),
          Rule.exact("mergeBroadcasts", BroadcastTo.class, MovementRules::mergeBroadcasts)
              .summary("Two broadcasts become one"),
          Rule.exact("moveToReshape", Op.Moves.class, MovementRules::moveToReshape)
              .summary(
                  "A broadcast, pack or unpack that only changes axes of extent 1 becomes a"
                      + " reshape"),
          Rule.exact("plainReshape", Reshapes.class, MovementRules::plainReshape)
              .summary("A chain of reshapes becomes one with a constant shape, or none"),
          Rule.exact("transposeOfUnitAxes", Transpose.class, MovementRules::transposeOfUnitAxes)
              .summary("A transpose that moves only axes of extent 1 becomes a reshape"),
          Rule.exact("shapeFromOperand", ShapeOf.class, MovementRules::shapeFromOperand)
              .summary("The shape of an elementwise op's result is read from its operand"));

  private MovementRules() {}

  /** A reshape to a shape with one open size at most needs no arithmetic at run time. */
  private static @Nullable Value plainReshape(Reshapes op, RewriteSite site) {
    Shape shape = site.shape();
    Value source = op.input().producer() instanceof Reshapes earlier ? earlier.input() : op.input();
    // With the same count, shapes that agree but for one open size agree on that too.
    boolean simple = shape.isSpellable();
    if (shape.surelyEquals(source.shape())
        || (simple && Arrays.equals(shape.partialSizes(), source.shape().partialSizes())))
      return source;
    Builder b = site.builder();
    if (op instanceof Reshape(var input, var target)
        && (!simple || (target.isConstant() && target.dtype() == DType.I32))) {
      return source == input
          ? null
          : b.reshape(source, simple ? b.indices(shape.partialSizes()) : target);
    }
    return simple ? b.reshape(source, shape.partialSizes()) : null;
  }

  private static @Nullable Value mergeTransposes(Transpose op, RewriteSite site) {
    return op.input().producer() instanceof Transpose
            || op.permutation().equals(Axes.range(0, op.input().rank()))
        ? SimpleTransposes.apply(site.builder(), op.input(), op.permutation())
        : null;
  }

  private static @Nullable Value transposeOfUnitAxes(Transpose op, RewriteSite site) {
    return SimpleTransposes.isReshape(op.input().shape(), op.permutation())
        ? site.builder().reshape(op.input(), site.shape().partialSizes())
        : null;
  }

  /** An op that keeps the order of elements, and the shape too, changes nothing. */
  private static @Nullable Value dropWholeCopy(Op.Moves op, RewriteSite site) {
    if (op.operands().isEmpty()) return null;
    Value input = op.operands().getFirst();
    boolean whole =
        switch (op) {
          case Slice _, Tile _, BroadcastTo _, Pad _, MirrorPad _ ->
              site.shape().surelyEquals(input.shape());
          case Squeeze squeeze -> squeeze.axes().isEmpty();
          case StridedSlice slice ->
              slice.dropMask() == 0
                  && slice.strides().isAll(1)
                  && site.shape().surelyEquals(input.shape());
          case Split split -> split.sizes().dim(0).is(1);
          case Concat concat -> concat.data().size() == 1;
          case Reverse reverse -> reverse.axes().stream().allMatch(axis -> input.dim(axis).is(1));
          default -> false;
        };
    return whole ? input : null;
  }

  private static @Nullable Value moveToReshape(Op.Moves op, RewriteSite site) {
    boolean ordered =
        op instanceof BroadcastTo
            || (op instanceof Pack pack && pack.data().size() == 1)
            || (op instanceof Unpack unpack && unpack.count() == 1)
            || (op instanceof StridedSlice slice && slice.strides().isAll(1));
    if (!ordered) return null;
    Value input = op.operands().getFirst();
    return site.shape().isSpellable()
            && site.shape().product().surelyEquals(input.shape().product())
        ? site.builder().reshape(input, site.shape().partialSizes())
        : null;
  }

  private static @Nullable Value dropBroadcast(Op.Single op, RewriteSite site) {
    if (!Match.isElementwise(op) || op instanceof FakeQuant) return null;
    for (Value operand : op.operands()) {
      Value source = beforeBroadcast(operand);
      // A slope may not widen its input, so there only the slope may shrink.
      if (source == operand
          || (op instanceof Binary(var kind, var x, var _)
              && kind == Binary.Kind.PRELU
              && x == operand)) continue;
      // A reshape that stays anyway costs nothing, and a formula is found only if all of it uses
      // one x.
      if (operand.producer() instanceof Reshapes
          && site.uses(operand) > 1
          && operand.shape().surelyEquals(site.shape())) continue;
      Builder b = site.builder();
      Op narrow = OpSchema.map(op, each -> each == operand ? source : each, region -> region);
      if (narrow.inferAll().getFirst().shape().surelyEquals(site.shape()))
        return b.emitAll(narrow).getFirst();
      // Otherwise the op can run on fewer elements, and the broadcast after it.
      if (operand.producer() instanceof BroadcastTo(var _, var shape)
          && op.operands().stream()
              .allMatch(each -> each == operand || each.shape().fitsInto(operand.shape()))
          && site.uses(operand) == 1) {
        return b.broadcastTo(b.emitAll(narrow).getFirst(), shape);
      }
    }
    return null;
  }

  private static Value beforeBroadcast(Value value) {
    return switch (value.producer()) {
      case BroadcastTo broadcast -> broadcast.input();
      case Tile(var x, var _) when x.shape().fitsInto(value.shape()) -> x;
      case Reshapes view
          when view.input().rank() < value.rank()
              && view.input().shape().padTo(value.rank()).surelyEquals(value.shape()) ->
          view.input();
      case null, default -> value;
    };
  }

  private static @Nullable Value mergeBroadcasts(BroadcastTo op, RewriteSite site) {
    Value source = beforeBroadcast(op.input());
    return source == op.input() ? null : site.builder().broadcastTo(source, op.shape());
  }

  /** The op in between is then free to merge with others, and the shape is asked for once. */
  private static @Nullable Value shapeFromOperand(ShapeOf op, RewriteSite site) {
    Op producer = op.input().producer();
    if (producer == null || !Match.isElementwise(producer)) return null;
    for (Value operand : producer.operands()) {
      if (producer.operands().stream()
          .allMatch(other -> other == operand || other.shape().fitsInto(operand.shape())))
        return site.builder().emit(new ShapeOf(operand, op.indexType()));
    }
    return null;
  }
}
