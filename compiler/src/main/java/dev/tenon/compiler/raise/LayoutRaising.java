package dev.tenon.compiler.raise;

import dev.tenon.core.build.Builder;
import dev.tenon.core.compose.Padding;
import dev.tenon.core.compose.Positions;
import dev.tenon.core.hlo.HloIndexing.DynamicSlice;
import dev.tenon.core.hlo.HloLayout.BroadcastInDim;
import dev.tenon.core.hlo.HloLayout.DynamicReshape;
import dev.tenon.core.hlo.HloLayout.HloPad;
import dev.tenon.core.hlo.HloLayout.HloSlice;
import dev.tenon.core.hlo.HloLayout.Iota;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Indexing.Slice;
import dev.tenon.core.nn.Indexing.StridedSlice;
import dev.tenon.core.nn.Layout.Pack;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Raises the ops that make, repeat, cut or pad whole tensors. */
final class LayoutRaising {
  static final List<Rule> RULES =
      List.of(
          Rule.of("raiseBroadcast", BroadcastInDim.class, LayoutRaising::raiseBroadcast)
              .summary("A broadcast gains its new axes, and then repeats them"),
          Rule.of("raiseReshape", DynamicReshape.class, LayoutRaising::raiseReshape)
              .summary("A reshape to computed sizes becomes its nn equivalent"),
          Rule.of("raiseIota", Iota.class, LayoutRaising::raiseIota)
              .summary("An iota becomes a range that is broadcast"),
          Rule.of("raisePad", HloPad.class, LayoutRaising::raisePad)
              .summary("A pad becomes a dilation, a pad and a slice, as far as it needs each"),
          Rule.of("raiseSlice", HloSlice.class, LayoutRaising::raiseSlice)
              .summary("A slice becomes a box, or with strides Python's slicing"),
          Rule.of("raiseDynamicSlice", DynamicSlice.class, LayoutRaising::raiseDynamicSlice)
              .summary("A slice at computed positions becomes a box whose corner is clamped"));

  private LayoutRaising() {}

  private static Value raiseBroadcast(BroadcastInDim op, RewriteSite site) {
    Builder b = site.builder();
    List<Integer> sorted = op.dimensions().stream().sorted().toList();
    Value x = b.transpose(op.operand(), sorted.stream().map(op.dimensions()::indexOf).toList());
    // Leading axes come with broadcasting, so a bias stays a vector.
    int first = sorted.isEmpty() ? site.shape().rank() : sorted.getFirst();
    for (int axis = first; axis < site.shape().rank(); axis++) {
      if (!sorted.contains(axis)) x = b.expandDims(x, axis - first);
    }
    return x.shape().surelyEquals(site.shape()) ? x : b.broadcastTo(x, op.shape());
  }

  private static Value raiseReshape(DynamicReshape op, RewriteSite site) {
    return site.builder().reshapeTo(op.input(), op.shape());
  }

  private static Value raiseIota(Iota op, RewriteSite site) {
    Builder b = site.builder();
    int rank = site.shape().rank();
    Value range =
        b.cast(
            b.iota(b.gather(b.cast(op.shape(), DType.I32), b.index(op.dimension()), 0)), op.type());
    return rank == 1 ? range : b.broadcastTo(b.along(op.dimension(), rank, range), op.shape());
  }

  private static @Nullable Value raisePad(HloPad op, RewriteSite site) {
    if (!op.interior().isConstant()) return site.skip("the gaps are only known at run time");
    return Padding.general(
        site.builder(),
        op.operand(),
        op.fill(),
        op.low(),
        op.high(),
        Axes.of(site.builder().add(op.interior(), 1).tensor().toLongs()));
  }

  private static Value raiseSlice(HloSlice op, RewriteSite site) {
    Builder b = site.builder();
    return op.strides().isAll(1)
        ? Padding.box(b, op.operand(), op.start(), op.limit())
        : b.emit(new StridedSlice(op.operand(), op.start(), op.limit(), op.strides(), 0, 0, 0));
  }

  private static Value raiseDynamicSlice(DynamicSlice op, RewriteSite site) {
    Builder b = site.builder();
    Value x = op.operand();
    List<Value> corner =
        IntStream.range(0, x.rank())
            .mapToObj(
                axis -> {
                  Value spare = b.sub(b.extent(x, axis), b.index(op.sizes().size(axis)));
                  return spare.isAll(0) ? spare : Positions.clamped(b, op.start().get(axis), spare);
                })
            .toList();
    return corner.isEmpty()
        ? x
        : b.emit(new Slice(x, b.emit(new Pack(corner, 0)), b.indices(op.sizes().sizes())));
  }
}
