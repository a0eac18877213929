package dev.tenon.compiler.optimize.match;

import dev.tenon.core.build.Builder;
import dev.tenon.core.collect.Lists;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Layout.Transpose;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.Shape;
import java.util.List;

/** Builds transposes in their simplest form. */
public final class SimpleTransposes {
  private SimpleTransposes() {}

  /** The permutation that exchanges the last two axes. */
  public static List<Integer> swap(int rank) {
    return Lists.concat(Axes.range(0, rank - 2), List.of(rank - 1, rank - 2));
  }

  /** A transpose of a transpose is built as one, or as none. */
  public static Value apply(Builder b, Value x, List<Integer> order) {
    return x.producer() instanceof Transpose(var source, var first)
        ? b.transpose(source, order.stream().map(first::get).toList())
        : b.transpose(x, order);
  }

  /** Whether the transpose moves only axes of extent 1, and a constant reshape can say so. */
  public static boolean isReshape(Shape input, List<Integer> order) {
    List<Integer> moved = order.stream().filter(axis -> !input.dim(axis).is(1)).toList();
    return moved.equals(moved.stream().sorted().toList()) && input.isSpellable();
  }
}
