package dev.tenon.compiler.optimize.fuse;

import dev.tenon.compiler.optimize.match.Match;
import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Clamp;
import dev.tenon.core.nn.Layers.Pool;
import dev.tenon.core.nn.Layout.Pad;
import dev.tenon.core.nn.Shapes.Reshapes;
import dev.tenon.core.nn.Window;
import dev.tenon.core.nn.Windowed;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.Shape;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Merges pads with each other, and with the convolution or pool that follows. */
final class PaddingRules {
  static final List<Rule> RULES =
      List.of(
          Rule.of("foldPadIntoWindow", Windowed.class, PaddingRules::foldPadIntoWindow)
              .summary(
                  "A pad with zeros joins the convolution after it, and one that cannot win joins a max pool"),
          Rule.exact("mergePads", Pad.class, PaddingRules::mergePads)
              .summary("Two pads with one fill become one"));

  private PaddingRules() {}

  private static @Nullable Value mergePads(Pad op, RewriteSite site) {
    if (!(op.input().producer() instanceof Pad(var x, var amounts, var fill))
        || !Stream.of(amounts, fill, op.amounts(), op.fill()).allMatch(Value::isConstant)
        || !fill.tensor().equals(op.fill().tensor())
        || !site.absorbs(op.input())) return null;
    Builder b = site.builder();
    return b.emit(new Pad(x, b.add(b.cast(amounts, op.amounts().dtype()), op.amounts()), fill));
  }

  /**
   * A pool leaves its own padding out, so only a maximum can take in a pad, and only one that never
   * wins. The layer may be seen through a reshape that adds axes, as in a 1-D convolution.
   */
  private static @Nullable Value foldPadIntoWindow(Windowed op, RewriteSite site) {
    Value padded = op.input().producer() instanceof Reshapes view ? view.input() : op.input();
    if (!(padded.producer() instanceof Pad(var x, var amounts, var fill))) return null;
    if (!amounts.isConstant() || !isNeutral(fill, x, op))
      return site.skip("the padding is not a constant amount of a value that the layer ignores");
    List<Integer> given = Axes.of(amounts.tensor().toLongs());
    List<Integer> pads =
        padded == op.input() ? given : spread(given, padded.shape(), op.input().shape());
    if (pads == null) return null;
    int last = pads.size() - 1;
    if (IntStream.of(0, 1, last - 1, last).anyMatch(i -> pads.get(i) != 0))
      return site.skip("the batch or the channels are padded");
    if (op.window().same()) return site.skip("the layer pads too");
    Window window = op.window();
    List<Integer> axes = Axes.range(0, window.rank());
    Window wider =
        window.padded(
            axes.stream().map(i -> window.before().get(i) + pads.get(2 * i + 2)).toList(),
            axes.stream().map(i -> window.after().get(i) + pads.get(2 * i + 3)).toList());
    if (op instanceof Pool && !alwaysMeetsInput(wider, op.extents(), x))
      return site.skip("a window may hold nothing but padding");
    if (!site.absorbs(op.input()) || !site.absorbs(padded))
      return site.skip("the padded tensor is used elsewhere");
    Builder b = site.builder();
    Value input = x;
    for (int axis : added(padded.shape(), op.input().shape())) input = b.expandDims(input, axis);
    return b.emit(op.with(input, wider));
  }

  private static boolean isNeutral(Value fill, Value x, Windowed op) {
    if (!(op instanceof Pool pool)) return fill.isAll(0);
    double least = x.producer() instanceof Clamp clamp ? clamp.low() : Double.NEGATIVE_INFINITY;
    return pool.kind() == Pool.Kind.MAX
        && Match.isPlainConstant(fill)
        && fill.dtype().isFloat()
        && fill.tensor().allMatch(value -> value <= least);
  }

  private static boolean alwaysMeetsInput(Window window, Shape extents, Value x) {
    return !window.isDilated()
        && !x.shape().product().is(0)
        && IntStream.range(0, window.rank())
            .allMatch(
                i -> Math.max(window.before().get(i), window.after().get(i)) < extents.size(i));
  }

  /** The amounts for the reshaped tensor's axes, or null if the reshape does more than add axes. */
  private static @Nullable List<Integer> spread(List<Integer> amounts, Shape from, Shape to) {
    List<Integer> added = added(from, to);
    if (!to.without(added).equals(from) || to.dynamicAxes() > 1) return null;
    List<Integer> spread = new ArrayList<>(amounts);
    added.forEach(axis -> spread.addAll(2 * axis, List.of(0, 0)));
    return spread;
  }

  /** The axes of extent 1 that the second shape has beyond the first's. */
  private static List<Integer> added(Shape from, Shape to) {
    List<Integer> added = new ArrayList<>();
    for (int axis = 0; axis < to.rank(); axis++) {
      int source = axis - added.size();
      if (to.dim(axis).is(1) && (source >= from.rank() || !from.dim(source).is(1))) added.add(axis);
    }
    return added;
  }
}
