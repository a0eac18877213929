package dev.tenon.compiler.raise;

import static java.util.Collections.nCopies;

import dev.tenon.core.build.Builder;
import dev.tenon.core.collect.Lists;
import dev.tenon.core.compose.Einsum;
import dev.tenon.core.compose.Padding;
import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.hlo.HloLinear.Convolution;
import dev.tenon.core.hlo.HloLinear.DotGeneral;
import dev.tenon.core.hlo.Sliding;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Layers.Conv;
import dev.tenon.core.nn.Layers.TransposedConv;
import dev.tenon.core.nn.Rearrangements.Dilate;
import dev.tenon.core.nn.Rearrangements.Reverse;
import dev.tenon.core.nn.Window;
import dev.tenon.core.nn.Windowed;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.Shape;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Raises products and convolutions. The optimizer cancels the transposes that this leaves. */
final class LayerRaising {
  static final List<Rule> RULES =
      List.of(
          Rule.of("raiseDot", DotGeneral.class, LayerRaising::raiseDot)
              .summary(
                  "A general product becomes a matrix product between transposes and reshapes"),
          Rule.of("raiseConvolution", Convolution.class, LayerRaising::raiseConvolution)
              .summary(
                  "A convolution in any layout becomes a channels-last one, transposed if its input is dilated"));

  private LayerRaising() {}

  private static Value raiseDot(DotGeneral op, RewriteSite site) {
    Builder b = site.builder();
    if (op.lhs().shape().select(op.lhsContracting()).product().is(0))
      return b.broadcastTo(
          b.like(op.lhs(), 0),
          b.vector(
              b.extents(op.lhs(), Lists.concat(op.lhsBatching(), op.lhsFree())),
              b.extents(op.rhs(), op.rhsFree())));
    List<Integer> left = Axes.range(0, op.lhs().rank());
    List<Integer> shared = Lists.concat(op.lhsBatching(), op.lhsContracting());
    List<Integer> twins = Lists.concat(op.rhsBatching(), op.rhsContracting());
    List<Integer> right =
        IntStream.range(0, op.rhs().rank())
            .mapToObj(
                axis -> twins.contains(axis) ? shared.get(twins.indexOf(axis)) : left.size() + axis)
            .toList();
    List<Integer> output =
        Lists.concat(
            op.lhsBatching(),
            Lists.concat(op.lhsFree(), op.rhsFree().stream().map(right::get).toList()));
    // Only a product whose weights are on the right becomes a dense layer.
    if (op.lhs().isConstant() && op.lhsBatching().isEmpty()) {
      List<Integer> swapped = new ArrayList<>(output);
      Collections.rotate(swapped, op.rhsFree().size());
      return b.transpose(
          Einsum.build(b, List.of(op.rhs(), op.lhs()), List.of(right, left), swapped),
          output.stream().map(swapped::indexOf).toList());
    }
    return Einsum.build(b, List.of(op.lhs(), op.rhs()), List.of(left, right), output);
  }

  private static @Nullable Value raiseConvolution(Convolution op, RewriteSite site) {
    Builder b = site.builder();
    Value x = b.transpose(op.input(), op.inputAxes());
    Value w = b.transpose(op.kernel(), op.kernelAxes());
    if (x.dtype().isComplex()) return site.skip("the elements are complex");
    if (!w.shape().isStatic()
        || (op.featureGroups() * op.batchGroups() > 1 && !x.dim(-1).isStatic()))
      return site.skip("the filter's or the channels' sizes are open");
    if (Stream.of(x.shape(), w.shape(), site.shape()).anyMatch(shape -> shape.product().is(0)))
      return site.skip("a tensor is empty");
    if (op.batchGroups() > 1) { // The groups of the batch become groups of channels.
      Value groups = b.index(op.batchGroups());
      Value split =
          b.reshapeTo(x, groups, b.div(b.extent(x, 0), groups), b.extents(x, 1, x.rank()));
      x =
          b.reshapeTo(
              b.moveAxis(split, 0, x.rank() - 1),
              b.extents(split, 1, x.rank()),
              b.mul(groups, b.extent(x, x.rank() - 1)));
    }
    Value bias = b.zeros(x.dtype(), Shape.of(w.dim(0)));
    Value y = transposed(b, x, w, bias, op.sliding());
    if (y == null) y = direct(b, x, w, bias, op.sliding());
    return b.transpose(Planar.narrowed(b, y, x.rank()), Axes.inverse(op.outputAxes()));
  }

  private static Value direct(Builder b, Value input, Value w, Value bias, Sliding sliding) {
    Function<List<Integer>, List<Integer>> kept =
        amounts -> amounts.stream().map(amount -> Math.max(amount, 0)).toList();
    Function<List<Integer>, Value> cut =
        amounts -> b.min(b.indices(Axes.framed(amounts, 0)), b.index(0));
    Window window =
        new Window(
            sliding.strides(),
            sliding.windowDilations(),
            kept.apply(sliding.low()),
            kept.apply(sliding.high()),
            false);
    List<Integer> steps = Axes.framed(sliding.baseDilations(), 1);
    Value x = input;
    if (cut.apply(sliding.low()).isAll(0) && cut.apply(sliding.high()).isAll(0)) {
      if (steps.stream().anyMatch(step -> step > 1)) x = b.emit(new Dilate(x, b.like(x, 0), steps));
    } else {
      x =
          Padding.general(
              b,
              x,
              b.like(x, 0),
              b.indices(Axes.framed(sliding.low(), 0)),
              b.indices(Axes.framed(sliding.high(), 0)),
              steps);
      window = Window.of(window.strides(), window.dilations(), false);
    }
    return b.emit(
        new Conv(
            Planar.widened(b, x),
            Planar.widened(b, w),
            bias,
            Planar.window(window, Windowed.spatial(x), Windowed.spatial(w))));
  }

  /**
   * Spreading the input and then convolving is the gradient of a strided convolution with the
   * filter mirrored.
   */
  private static @Nullable Value transposed(
      Builder b, Value x, Value w, Value bias, Sliding sliding) {
    int rank = sliding.rank();
    List<Integer> ones = nCopies(rank, 1);
    if (sliding.baseDilations().equals(ones)
        || !sliding.strides().equals(ones)
        || !sliding.windowDilations().equals(ones)
        || !x.dim(-1).equals(w.dim(-1))) return null;
    List<Integer> before = new ArrayList<>();
    List<Integer> after = new ArrayList<>();
    List<Value> extents = new ArrayList<>(List.of(b.extent(x, 0)));
    for (int axis = 0; axis < rank; axis++) {
      int reach = Limit.narrow(w.shape().size(axis + 1)) - 1;
      int stride = sliding.baseDilations().get(axis);
      int low = sliding.low().get(axis);
      int high = sliding.high().get(axis);
      if (low > reach || high >= reach + stride) return null;
      before.add(reach - low);
      after.add(Math.max(0, reach - high));
      extents.add(b.add(b.mul(b.extent(x, axis + 1), stride), low + high - reach - stride + 1));
    }
    extents.add(b.extent(w, 0));
    Shape spatial =
        new Shape(b.vector(extents.toArray(Value[]::new)).contents()).slice(1, rank + 1);
    if (rank == 1) extents.add(1, b.index(1));
    Window window =
        Planar.window(
            new Window(sliding.baseDilations(), ones, before, after, false),
            spatial,
            Windowed.spatial(w));
    Value mirrored = b.emit(new Reverse(w, Axes.range(1, rank + 1)));
    return b.emit(
        new TransposedConv(
            Planar.widened(b, x),
            Planar.widened(b, mirrored),
            bias,
            b.vector(extents.toArray(Value[]::new)),
            window));
  }
}
