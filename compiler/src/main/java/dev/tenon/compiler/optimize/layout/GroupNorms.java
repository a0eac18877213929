package dev.tenon.compiler.optimize.layout;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.AxisMap;
import dev.tenon.core.ir.AxisMap.Data;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Composites.Norm;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Layout.Concat;
import dev.tenon.core.nn.Layout.Transpose;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Shapes.Reshape;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rewriter;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.rewrite.Trace;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Tensor;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Frameworks write a group or instance norm as a reshape that merges channels with pixels, and a
 * norm along the merged axis. Only NCHW stores that axis in one piece. Written as reductions over
 * the separate axes, the norm can work in any layout.
 */
final class GroupNorms {
  static final List<Rule> RULES =
      List.of(Rule.of("splitNormalizedAxis", Reshape.class, GroupNorms::splitNormalizedAxis));

  private static final Rewriter SPLITTER = new Rewriter(RULES);

  /** How many elementwise ops may lie between the norm and the transpose that it could save. */
  private static final int MOST_BETWEEN = 8;

  private GroupNorms() {}

  static Block split(Block block) {
    boolean[] found = {false};
    block.walk(
        each ->
            found[0] |=
                each.op() instanceof Norm norm && norm.input().producer() instanceof Reshape);
    return found[0] ? SPLITTER.apply(block, Trace.NONE) : block;
  }

  private static @Nullable Value splitNormalizedAxis(Reshape restore, RewriteSite site) {
    if (!(restore.input().producer() instanceof Norm op)
        || !(op.input().producer() instanceof Reshape merge)
        || site.uses(restore.input()) > 1) return null;
    Value scale = uniform(op.scale());
    Value offset = uniform(op.offset());
    Transpose transpose = transposeBefore(merge.input(), MOST_BETWEEN);
    AxisMap map = merge.axisMap();
    if (scale == null
        || offset == null
        || transpose == null
        || map == null
        || op.input().rank() < 2) return null;
    List<List<Integer>> source = ((Data) map.operands().getFirst()).axes();
    List<Integer> merged = map.result().axes().getLast();
    if (merged.size() < 2) return null;

    // The merged axis covers whole axes of the source, and before them perhaps a part of one.
    Builder b = site.builder();
    b.at(restore.input().location());
    Value x = merge.input();
    int first = (int) source.stream().takeWhile(axis -> !axis.contains(merged.getFirst())).count();
    List<Value> inner = new ArrayList<>();
    for (int axis = first + 1; axis < x.rank(); axis++) {
      List<Integer> order = transpose.permutation();
      boolean adjacent = axis > first + 1 && order.get(axis) == order.get(axis - 1) + 1;
      inner.add(adjacent ? b.mul(inner.removeLast(), b.extent(x, axis)) : b.extent(x, axis));
    }
    int kept = op.input().rank() - 1;
    Dim part = op.input().dim(-1).over(x.shape().from(first + 1).product());
    if (!part.isStatic()) return null;
    inner.addFirst(b.index(part.size()));
    inner.addFirst(b.extents(op.input(), 0, kept));
    Value split = b.reshapeTo(x, inner.toArray(Value[]::new));

    List<Integer> axes = Axes.range(kept, split.rank());
    Value centered =
        op.kind() == Norm.Kind.LAYER
            ? b.sub(split, b.reduce(Reduce.Kind.MEAN, split, axes, true))
            : split;
    Value variance = b.reduce(Reduce.Kind.MEAN, b.mul(centered, centered), axes, true);
    Value gain = b.mul(b.unary(Unary.Kind.RSQRT, b.add(variance, op.epsilon())), scale);
    return b.reshape(b.add(b.mul(centered, gain), offset), restore.shape());
  }

  /** The one number of a constant f32 vector whose elements are all equal. */
  private static @Nullable Value uniform(Value vector) {
    if (!vector.isConstant() || vector.dtype() != DType.F32 || vector.shape().count() == 0)
      return null;
    double first = vector.tensor().resolved().getDouble(0);
    return vector.isAll(first) ? Value.of(Tensor.scalar(DType.F32, first)) : null;
  }

  private static @Nullable Transpose transposeBefore(Value x, int reach) {
    Op producer = x.producer();
    if (producer instanceof Transpose transpose) return transpose;
    if (reach == 0 || !(producer instanceof Op.Elementwise || producer instanceof Concat))
      return null;
    return producer.operands().stream()
        .filter(operand -> !operand.isConstant() && operand.rank() == x.rank())
        .map(operand -> transposeBefore(operand, reach - 1))
        .filter(Objects::nonNull)
        .findFirst()
        .orElse(null);
  }
}
