package dev.tenon.formats.stablehlo.write;

import static java.util.Collections.nCopies;

import dev.tenon.core.build.Builder;
import dev.tenon.core.compose.Positions;
import dev.tenon.core.hlo.HloIndexing.DynamicSlice;
import dev.tenon.core.hlo.HloLayout.BroadcastInDim;
import dev.tenon.core.hlo.HloLayout.DynamicReshape;
import dev.tenon.core.hlo.HloLayout.HloPad;
import dev.tenon.core.hlo.HloLayout.HloSlice;
import dev.tenon.core.hlo.HloLayout.Iota;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Indexing.Slice;
import dev.tenon.core.nn.Indexing.StridedSlice;
import dev.tenon.core.nn.Layout.BroadcastTo;
import dev.tenon.core.nn.Layout.DynamicTranspose;
import dev.tenon.core.nn.Layout.MirrorPad;
import dev.tenon.core.nn.Layout.Pack;
import dev.tenon.core.nn.Layout.Pad;
import dev.tenon.core.nn.Layout.Tile;
import dev.tenon.core.nn.Layout.Unpack;
import dev.tenon.core.nn.Rearrangements.Dilate;
import dev.tenon.core.nn.Rearrangements.Reverse;
import dev.tenon.core.nn.Shapes.ExpandDims;
import dev.tenon.core.nn.Shapes.Range;
import dev.tenon.core.nn.Shapes.Reshapes;
import dev.tenon.core.nn.Shapes.Squeeze;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** The ops that rearrange, cut or pad whole tensors, in StableHLO's. */
final class LayoutPrimitives {
  static final List<Rule> RULES =
      List.of(
          Rule.of("broadcast", BroadcastTo.class, LayoutPrimitives::broadcast),
          Rule.of("pad", Pad.class, LayoutPrimitives::pad),
          Rule.of("dilate", Dilate.class, LayoutPrimitives::dilate),
          Rule.of("mirror", MirrorPad.class, LayoutPrimitives::mirror),
          Rule.of("range", Range.class, LayoutPrimitives::range),
          Rule.of("reshape", Reshapes.class, LayoutPrimitives::reshape),
          Rule.of("transpose", DynamicTranspose.class, LayoutPrimitives::transpose),
          Rule.of("tile", Tile.class, LayoutPrimitives::tile),
          Rule.of("slice", Slice.class, LayoutPrimitives::slice),
          Rule.of("stridedSlice", StridedSlice.class, LayoutPrimitives::stridedSlice));

  private LayoutPrimitives() {}

  private static Value reshape(Reshapes op, RewriteSite site) {
    Builder b = site.builder();
    Value x = op.input();
    if (x.shape().isStatic() && site.shape().isStatic()) return b.reshape(x, site.shape().sizes());
    Value shape =
        switch (op) {
          case ExpandDims(var _, int axis) ->
              b.vector(b.extents(x, 0, axis), b.index(1), b.extents(x, axis, x.rank()));
          case Squeeze(var _, var axes) -> b.extents(x, Axes.others(axes, x.rank()));
          default -> solved(b, x, b.cast(op.operands().get(1), DType.I32), site.shape());
        };
    return b.emit(new DynamicReshape(x, shape));
  }

  /** The sizes, with the one that is -1 worked out. */
  private static Value solved(Builder b, Value x, Value sizes, Shape known) {
    if (known.isStatic()) return b.indices(known.sizes());
    List<Value> entries =
        IntStream.range(0, known.rank()).mapToObj(i -> entry(b, sizes, i)).toList();
    Value others =
        entries.stream()
            .map(size -> mayBeNegative(size) ? b.abs(size) : size)
            .reduce(b.index(1), b::mul);
    Value count =
        IntStream.range(0, x.rank()).mapToObj(axis -> b.extent(x, axis)).reduce(b.index(1), b::mul);
    Value open = b.div(count, b.max(others, b.index(1)));
    return b.vector(
        entries.stream()
            .map(
                size ->
                    size.isAll(-1)
                        ? open
                        : mayBeNegative(size) ? b.select(b.less(size, 0), open, size) : size)
            .toArray(Value[]::new));
  }

  private static boolean mayBeNegative(Value size) {
    return !size.contents().getFirst().surelyAtLeast(0);
  }

  /** One element of a vector of integers, as an i32 scalar. */
  static Value entry(Builder b, Value vector, int index) {
    return b.cast(b.gather(vector, b.index(index), 0), DType.I32);
  }

  private static @Nullable Value transpose(DynamicTranspose op, RewriteSite site) {
    return op.permutation().isConstant() ? site.builder().emit(op.fixed()) : null;
  }

  private static Value broadcast(BroadcastTo op, RewriteSite site) {
    Builder b = site.builder();
    return Primitives.spread(
        b,
        op.input(),
        site.shape().isStatic() ? b.indices(site.shape().sizes()) : b.cast(op.shape(), DType.I32));
  }

  private static Value tile(Tile op, RewriteSite site) {
    Builder b = site.builder();
    Value x = op.input();
    Value times = b.cast(op.multiples(), DType.I32);
    Value interleaved = b.flatten(b.emit(new Pack(List.of(times, b.shapeOf(x)), 1)));
    return b.reshape(
        b.emit(
            new BroadcastInDim(
                x,
                interleaved,
                IntStream.range(0, x.rank()).mapToObj(axis -> 2 * axis + 1).toList())),
        b.mul(times, b.shapeOf(x)));
  }

  private static Value pad(Pad op, RewriteSite site) {
    Builder b = site.builder();
    List<Value> sides = b.emitAll(new Unpack(b.cast(op.amounts(), DType.I32), 1, 2));
    return b.emit(
        new HloPad(
            op.input(),
            op.fill(),
            sides.get(0),
            sides.get(1),
            b.indices(new long[op.input().rank()])));
  }

  private static Value dilate(Dilate op, RewriteSite site) {
    Builder b = site.builder();
    Value none = b.indices(new long[op.input().rank()]);
    return b.emit(new HloPad(op.input(), op.fill(), none, none, b.add(b.indices(op.steps()), -1)));
  }

  private static Value mirror(MirrorPad op, RewriteSite site) {
    Builder b = site.builder();
    Value x = op.input();
    Value amounts = b.flatten(op.amounts());
    Value skipped = b.index(op.symmetric() ? 0 : 1);
    for (int axis = 0; axis < x.rank(); axis++) {
      Value before = entry(b, amounts, 2 * axis);
      Value after = entry(b, amounts, 2 * axis + 1);
      List<Value> parts = new ArrayList<>(List.of(x));
      if (!before.isAll(0))
        parts.addFirst(b.emit(new Reverse(b.slice(x, axis, skipped, before), List.of(axis))));
      if (!after.isAll(0))
        parts.addLast(b.slice(b.emit(new Reverse(x, List.of(axis))), axis, skipped, after));
      x = b.concat(parts, axis);
    }
    return x;
  }

  private static Value slice(Slice op, RewriteSite site) {
    Builder b = site.builder();
    Value x = op.input();
    if (x.rank() == 0) return x;
    List<Value> start =
        IntStream.range(0, x.rank()).mapToObj(axis -> entry(b, op.begin(), axis)).toList();
    if (!op.begin().isConstant() && site.shape().isStatic())
      return b.emit(new DynamicSlice(x, start, site.shape()));
    Value[] limits = new Value[x.rank()];
    Arrays.setAll(
        limits,
        axis -> {
          Value size = entry(b, op.size(), axis);
          if (size.isAll(-1)) return b.extent(x, axis);
          Value limit = b.add(start.get(axis), size);
          return mayBeNegative(size) ? b.select(b.less(size, 0), b.extent(x, axis), limit) : limit;
        });
    return b.emit(
        new HloSlice(
            x, b.cast(op.begin(), DType.I32), b.vector(limits), b.indices(nCopies(x.rank(), 1))));
  }

  /** One axis at a time. XLA merges the slices again. */
  private static @Nullable Value stridedSlice(StridedSlice op, RewriteSite site) {
    if (!op.strides().isConstant()) return null;
    Builder b = site.builder();
    Value x = op.input();
    List<StridedSlice.Span> spans = op.spans();
    for (int axis = 0; axis < x.rank(); axis++) {
      Value extent = b.extent(x, axis);
      UnaryOperator<Value> counted =
          given -> b.select(b.less(given, 0), b.add(given, extent), given);
      Value begin = counted.apply(Positions.narrowed(b, b.gather(op.begin(), b.index(axis), 0)));
      Value end = counted.apply(Positions.narrowed(b, b.gather(op.end(), b.index(axis), 0)));
      long stride = spans.get(axis).stride().size();
      if (op.drops(axis)) {
        x = b.slice(x, axis, begin, b.index(1));
        continue;
      }
      if (stride < 0) { // Counted from the other end, it is a forward slice.
        x = b.emit(new Reverse(x, List.of(axis)));
        begin = b.sub(b.add(extent, -1), begin);
        end = b.sub(b.add(extent, -1), end);
      }
      if (Math.abs(stride) == 1 && spans.get(axis).length().surelyEquals(x.dim(axis))) continue;
      Value first =
          (op.beginMask() >> axis & 1) != 0 ? b.index(0) : Positions.clamped(b, begin, extent);
      Value limit =
          (op.endMask() >> axis & 1) != 0
              ? extent
              : b.max(first, Positions.clamped(b, end, extent));
      x =
          b.emit(
              new HloSlice(
                  x,
                  b.perAxis(x.rank(), axis, first, 0),
                  b.vector(b.extents(x, 0, axis), limit, b.extents(x, axis + 1, x.rank())),
                  b.perAxis(
                      x.rank(), axis, b.index(Math.min(Math.abs(stride), Integer.MAX_VALUE)), 1)));
    }
    long[] dropped = IntStream.range(0, x.rank()).filter(op::drops).asLongStream().toArray();
    return dropped.length == 0 ? x : b.squeeze(x, dropped);
  }

  private static Value range(Range op, RewriteSite site) {
    Builder b = site.builder();
    DType type = op.start().dtype();
    Value span = b.sub(op.limit(), op.start());
    boolean counts = op.start().isAll(0) && op.delta().isAll(1) && type.isInteger();
    Value length =
        site.shape().isStatic()
            ? b.index(site.shape().size(0))
            : counts
                ? op.limit()
                : type.isFloat()
                    ? b.unary(Unary.Kind.CEIL, b.div(span, op.delta()))
                    : b.neg(b.floorDiv(b.neg(span), op.delta()));
    Value iota = b.emit(new Iota(b.vector(b.cast(length, DType.I32)), type, 0));
    return counts ? iota : b.add(b.mul(iota, op.delta()), op.start());
  }
}
