package dev.tenon.compiler.optimize.layout;

import dev.tenon.core.build.Builder;
import dev.tenon.core.collect.Lists;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.nn.Layout.Transpose;
import dev.tenon.core.nn.Shapes.Reshapes;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.Shape;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Removes a transpose by reordering the weights of the layer that reads it. */
final class TransposeRules {
  static final List<Rule> RULES =
      List.of(
          Rule.of("transposeIntoDense", FullyConnected.class, TransposeRules::transposeIntoDense)
              .summary(
                  "A dense layer after a transpose and a flatten has its weights reordered instead"));

  private TransposeRules() {}

  private static @Nullable Value transposeIntoDense(FullyConnected op, RewriteSite site) {
    if (!(op.input().producer() instanceof Reshapes flatten)
        || !(flatten.input().producer() instanceof Transpose(var x, var order))
        || !op.filter().isConstant()
        || !op.input().shape().isSpellable()) return null;
    int kept = (int) IntStream.range(0, order.size()).takeWhile(i -> order.get(i) == i).count();
    Shape moved = flatten.input().shape().from(kept);
    if (!moved.isStatic() || !moved.product().equals(op.filter().dim(1))) return null;
    if (site.uses(op.filter()) > 1) return site.skip("the weights are shared");
    if (!site.absorbs(op.input()) || !site.absorbs(flatten.input())) return null;
    Builder b = site.builder();
    List<Integer> undo =
        Axes.inverse(order).stream().skip(kept).map(axis -> axis - kept + 1).toList();
    Value cube = b.reshape(op.filter(), Shape.of(op.filter().dim(0)).concat(moved).sizes());
    Value filter =
        b.reshape(b.transpose(cube, Lists.concat(List.of(0), undo)), op.filter().shape().sizes());
    return b.emit(
        new FullyConnected(b.reshape(x, op.input().shape().partialSizes()), filter, op.bias()));
  }
}
