package dev.tenon.compiler.raise;

import static java.util.Collections.nCopies;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.ScalarRegions;
import dev.tenon.core.collect.Lists;
import dev.tenon.core.compose.Padding;
import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.hlo.HloReductions.ReduceWindow;
import dev.tenon.core.hlo.Sliding;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Layers.Pool;
import dev.tenon.core.nn.Reductions.Cumulative;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Window;
import dev.tenon.core.nn.Windowed;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Strides;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Raises reductions over windows. */
final class PoolRaising {
  static final List<Rule> RULES =
      List.of(
          Rule.of("raiseCumulative", ReduceWindow.class, PoolRaising::raiseCumulative)
              .summary(
                  "A window that reaches from each element to one end becomes a running total"),
          Rule.of("raisePool", ReduceWindow.class, PoolRaising::raisePool)
              .summary("A maximum, minimum or sum over windows, in any layout, becomes a pool"));

  private PoolRaising() {}

  private static @Nullable Value raiseCumulative(ReduceWindow op, RewriteSite site) {
    Reduce.Kind kind = plainKind(op);
    List<Integer> moving = moving(op);
    Value x = op.inputs().getFirst();
    if (kind == null || !x.dtype().isReal() || moving.size() != 1) return null;
    int axis = moving.getFirst();
    int reach = Limit.narrow(op.window().size(axis)) - 1;
    List<Integer> none = nCopies(x.rank(), 0);
    List<Integer> amounts =
        IntStream.range(0, x.rank()).mapToObj(i -> i == axis ? reach : 0).toList();
    boolean reverse = op.sliding().equals(Sliding.plain(x.rank()).padded(none, amounts));
    return x.dim(axis).is(reach + 1L)
            && (reverse || op.sliding().equals(Sliding.plain(x.rank()).padded(amounts, none)))
        ? site.builder()
            .emit(new Cumulative(Cumulative.Kind.valueOf(kind.name()), x, axis, false, reverse))
        : null;
  }

  private static @Nullable Value raisePool(ReduceWindow op, RewriteSite site) {
    Reduce.Kind kind = plainKind(op);
    Value x = op.inputs().getFirst();
    if (kind == null
        || kind == Reduce.Kind.PROD
        || !(kind == Reduce.Kind.MAX ? x.dtype().isReal() : x.dtype().isFloat())) return null;
    List<Integer> moving = moving(op);
    if (moving.isEmpty()) return x;
    if (moving.size() > 3 || site.shape().product().is(0) || x.shape().product().is(0)) return null;
    Builder b = site.builder();
    int last = x.rank() - 1;
    if (x.rank() <= 5 && !moving.contains(0) && !moving.contains(last))
      return pool(b, op, kind, x, Axes.range(1, last));
    // The still axes become the batch and the channels.
    List<Integer> still = Axes.others(moving, x.rank());
    int lead = Math.max(0, still.size() - 1);
    List<Integer> batch = still.subList(0, lead);
    List<Integer> channels = still.subList(lead, still.size());
    List<Integer> order = Lists.concat(batch, Lists.concat(moving, channels));
    Value y =
        pool(
            b,
            op,
            kind,
            b.reshapeTo(
                b.transpose(x, order),
                b.extent(x, batch),
                b.extents(x, moving),
                b.extent(x, channels)),
            moving);
    return b.transpose(
        b.reshapeTo(y, b.extents(x, batch), b.extents(y, 1, y.rank() - 1), b.extents(x, channels)),
        Axes.inverse(order));
  }

  /** Pools a channels-last input, whose spatial axes are these of the op. */
  private static Value pool(
      Builder b, ReduceWindow op, Reduce.Kind kind, Value input, List<Integer> axes) {
    UnaryOperator<List<Integer>> spatial = all -> axes.stream().map(all::get).toList();
    Shape extents = op.window().select(axes);
    List<Integer> low = spatial.apply(op.sliding().low());
    List<Integer> high = spatial.apply(op.sliding().high());
    List<Integer> steps = spatial.apply(op.sliding().baseDilations());
    Window valid =
        Window.of(
            spatial.apply(op.sliding().strides()),
            spatial.apply(op.sliding().windowDilations()),
            false);
    boolean plain =
        !valid.isDilated()
            && steps.stream().allMatch(step -> step == 1)
            && Stream.concat(low.stream(), high.stream()).allMatch(pad -> pad >= 0);
    Window window =
        Planar.window(plain ? valid.padded(low, high) : valid, Windowed.spatial(input), extents);
    Value x = input;
    if (!window.same() || (kind == Reduce.Kind.SUM && !Windowed.spatial(input).isStatic())) {
      x =
          Padding.general(
              b,
              x,
              op.initial().getFirst(),
              b.indices(Axes.framed(low, 0)),
              b.indices(Axes.framed(high, 0)),
              Axes.framed(steps, 1));
      window = Planar.window(valid, Windowed.spatial(x), extents);
    }
    x = Planar.widened(b, kind == Reduce.Kind.MIN ? b.neg(x) : x);
    Pool pool =
        new Pool(
            kind == Reduce.Kind.SUM ? Pool.Kind.AVERAGE : Pool.Kind.MAX,
            x,
            extents.padTo(window.rank()),
            window);
    Value y = b.emit(pool);
    if (kind == Reduce.Kind.SUM)
      y = b.mul(y, window.same() ? cells(pool, y) : b.like(y, (double) extents.count()));
    return Planar.narrowed(b, kind == Reduce.Kind.MIN ? b.neg(y) : y, input.rank());
  }

  /** How many cells of each window lie in the input, which is what the average has divided by. */
  private static Value cells(Pool pool, Value result) {
    Window window = pool.explicitWindow();
    Shape output = Windowed.spatial(result);
    return Value.of(
        Tensor.ofDoubles(
            new TensorType(result.dtype(), output.concat(Shape.of(1))),
            i -> {
              long[] at = Strides.coordinates(i, output.sizes());
              long count = 1;
              for (int axis = 0; axis < at.length; axis++) {
                long first = at[axis] * window.strides().get(axis) - window.before().get(axis);
                count *=
                    Math.min(first + pool.extents().size(axis), pool.input().shape().size(axis + 1))
                        - Math.max(first, 0);
              }
              return (double) count;
            }));
  }

  /** The reduction, if it is one of nn's and starts from its identity. */
  private static Reduce.@Nullable Kind plainKind(ReduceWindow op) {
    Reduce.Kind kind = ReductionRaising.kind(op.body());
    return kind != null && ScalarRegions.isIdentity(op.initial().getFirst(), kind) ? kind : null;
  }

  private static List<Integer> moving(ReduceWindow op) {
    Sliding s = op.sliding();
    return IntStream.range(0, s.rank())
        .filter(
            i ->
                !op.window().dim(i).is(1)
                    || s.strides().get(i) > 1
                    || s.baseDilations().get(i) > 1
                    || s.low().get(i) != 0
                    || s.high().get(i) != 0)
        .boxed()
        .toList();
  }
}
