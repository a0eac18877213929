package dev.tenon.core.decompose;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Cast;
import dev.tenon.core.nn.Indexing.Gather;
import dev.tenon.core.nn.Indexing.Slice;
import dev.tenon.core.nn.Indexing.StridedSlice;
import dev.tenon.core.nn.Layout.BroadcastTo;
import dev.tenon.core.nn.Layout.Concat;
import dev.tenon.core.nn.Layout.MirrorPad;
import dev.tenon.core.nn.Layout.Pad;
import dev.tenon.core.nn.Layout.Tile;
import dev.tenon.core.nn.Rearrangements.Reverse;
import dev.tenon.core.nn.Scatters.UpdateSlice;
import dev.tenon.core.nn.Shapes.Reshapes;
import dev.tenon.core.nn.Shapes.ShapeOf;
import dev.tenon.core.nn.Shapes.Squeeze;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.LongUnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Ops that move elements, in terms of each other. */
final class LayoutAlternatives {
  static final List<Rule> RULES =
      List.of(
          Rule.of("broadcastByTile", BroadcastTo.class, LayoutAlternatives::broadcastByTile)
              .alsoQuantized(),
          Rule.of(
              "broadcastOverOpenSize", Op.Moves.class, LayoutAlternatives::broadcastOverOpenSize),
          Rule.of("concatInHalves", Concat.class, LayoutAlternatives::concatInHalves)
              .alsoQuantized(),
          Rule.of("constantReshape", Reshapes.class, LayoutAlternatives::constantReshape)
              .alsoQuantized(),
          Rule.of("narrowAmounts", Pad.class, LayoutAlternatives::narrowAmounts).alsoQuantized(),
          Rule.of("constantSlice", Slice.class, LayoutAlternatives::constantSlice).alsoQuantized(),
          Rule.of("keepDroppedAxes", StridedSlice.class, LayoutAlternatives::keepDroppedAxes)
              .alsoQuantized(),
          Rule.of("gatherBySlice", Gather.class, LayoutAlternatives::gatherBySlice).alsoQuantized(),
          Rule.of("gatherByVector", Gather.class, LayoutAlternatives::gatherByVector)
              .alsoQuantized(),
          Rule.of("reverseByGather", Reverse.class, LayoutAlternatives::reverseByGather)
              .alsoQuantized(),
          Rule.of("mirrorByGather", MirrorPad.class, LayoutAlternatives::mirrorByGather)
              .alsoQuantized(),
          Rule.of("tileByConcat", Tile.class, LayoutAlternatives::tileByConcat).alsoQuantized(),
          Rule.of("updateByConcat", UpdateSlice.class, LayoutAlternatives::updateByConcat)
              .alsoQuantized(),
          Rule.of("updateBySlices", UpdateSlice.class, LayoutAlternatives::updateBySlices)
              .alsoQuantized());

  /** Bounds the operands of a concatenation that stands for a repetition. */
  private static final int MOST_COPIES = 256;

  private LayoutAlternatives() {}

  /** Older runtimes read the amounts as i32 whatever their type is. */
  private static @Nullable Value narrowAmounts(Pad op, RewriteSite site) {
    if (op.amounts().dtype() != DType.I64) return null;
    Builder b = site.builder();
    return b.emit(new Pad(op.input(), b.cast(op.amounts(), DType.I32), op.fill()));
  }

  /** With one open size, no shape has to be computed at run time. */
  private static @Nullable Value constantReshape(Reshapes op, RewriteSite site) {
    return Alternatives.reshaped(site.builder(), op.input(), site.shape());
  }

  /** An open size that a slice keeps whole is -1. */
  private static @Nullable Value constantSlice(Slice op, RewriteSite site) {
    if (op.size().isConstant()
        || !op.begin().isConstant()
        || !opensOnlyWholeAxes(op.input(), site.shape())) return null;
    Builder b = site.builder();
    return b.emit(
        new Slice(
            op.input(), b.cast(op.begin(), DType.I32), b.indices(site.shape().partialSizes())));
  }

  private static boolean opensOnlyWholeAxes(Value input, Shape result) {
    return IntStream.range(0, result.rank())
        .allMatch(
            axis -> result.dim(axis).isStatic() || result.dim(axis).surelyEquals(input.dim(axis)));
  }

  /** A dropped axis is cut to one position, and squeezed afterwards. */
  private static @Nullable Value keepDroppedAxes(StridedSlice op, RewriteSite site) {
    if (op.dropMask() == 0 || !op.operands().stream().skip(1).allMatch(Value::isConstant))
      return null;
    long[] begin = op.begin().tensor().toLongs();
    long[] end = op.end().tensor().toLongs();
    long[] strides = op.strides().tensor().toLongs();
    int endMask = op.endMask() & ~op.dropMask();
    List<Integer> dropped =
        Axes.range(0, begin.length).stream()
            .filter(axis -> (op.dropMask() >> axis & 1) != 0)
            .toList();
    if ((op.beginMask() & op.dropMask()) != 0) return null;
    for (int axis : dropped) {
      end[axis] = begin[axis] + 1;
      strides[axis] = 1;
      if (end[axis] == 0) endMask |= 1 << axis;
    }
    Builder b = site.builder();
    Value kept =
        b.emit(
            new StridedSlice(
                op.input(),
                b.indices(begin),
                b.indices(end),
                b.indices(strides),
                op.beginMask(),
                endMask,
                0));
    return b.emit(new Squeeze(kept, dropped));
  }

  private static @Nullable Value gatherBySlice(Gather op, RewriteSite site) {
    Value at = op.indices();
    if (op.batchAxes() > 0 || !at.isConstant() || at.shape().count() != 1) return null;
    Builder b = site.builder();
    long position = at.tensor().resolved().getLong(0);
    Dim extent = op.input().dim(op.axis());
    if (position < 0 || (extent.isStatic() && position >= extent.size())) return null;
    return Alternatives.reshaped(b, b.slice(op.input(), op.axis(), position, 1), site.shape());
  }

  private static @Nullable Value gatherByVector(Gather op, RewriteSite site) {
    if (op.batchAxes() > 0 || op.indices().rank() == 1) return null;
    Builder b = site.builder();
    return Alternatives.reshaped(
        b, b.gather(op.input(), b.reshape(op.indices(), -1), op.axis()), site.shape());
  }

  private static @Nullable Value reverseByGather(Reverse op, RewriteSite site) {
    Value x = op.input();
    for (int axis : op.axes()) {
      if (!x.dim(axis).isStatic()) return null;
      long extent = x.dim(axis).size();
      x = pick(site.builder(), x, axis, extent, i -> extent - 1 - i);
    }
    return x;
  }

  private static @Nullable Value mirrorByGather(MirrorPad op, RewriteSite site) {
    if (!op.amounts().isConstant()) return null;
    long[] amounts = op.amounts().tensor().toLongs();
    long edge = op.symmetric() ? 1 : 0;
    Value x = op.input();
    for (int axis = 0; axis < x.rank(); axis++) {
      long before = amounts[2 * axis];
      if (before + amounts[2 * axis + 1] == 0) continue;
      if (!x.dim(axis).isStatic()) return null;
      long last = x.dim(axis).size() - 1;
      LongUnaryOperator mirrored = i -> i < 0 ? -i - edge : i > last ? 2 * last - i + edge : i;
      x =
          pick(
              site.builder(),
              x,
              axis,
              site.shape().size(axis),
              i -> mirrored.applyAsLong(i - before));
    }
    return x;
  }

  static Value pick(Builder b, Value x, int axis, long count, LongUnaryOperator source) {
    return b.gather(x, Value.of(Tensor.ofLongs(TensorType.of(DType.I32, count), source)), axis);
  }

  private static @Nullable Value tileByConcat(Tile op, RewriteSite site) {
    if (!op.multiples().isConstant()
        || !op.multiples().tensor().allMatch(n -> n > 0 && n <= MOST_COPIES)) return null;
    Value x = op.input();
    long[] multiples = op.multiples().tensor().toLongs();
    for (int axis = 0; axis < multiples.length; axis++) {
      // Runtimes for small devices bound the operands of a concatenation.
      List<Value> parts = new ArrayList<>();
      Value run = x;
      for (long left = multiples[axis]; left > 0; left /= 2) {
        if (left % 2 == 1) parts.add(run);
        run = site.builder().concat(List.of(run, run), axis);
      }
      x = site.builder().concat(parts, axis);
    }
    return x;
  }

  private static Value concatInHalves(Concat op, RewriteSite site) {
    Builder b = site.builder();
    List<Value> parts = op.data();
    int half = (parts.size() + 1) / 2;
    return parts.size() <= 2
        ? b.concat(parts, op.axis())
        : b.concat(
            List.of(
                b.concat(parts.subList(0, half), op.axis()),
                b.concat(parts.subList(half, parts.size()), op.axis())),
            op.axis());
  }

  private static Value broadcastByTile(BroadcastTo op, RewriteSite site) {
    Builder b = site.builder();
    Value x = op.input();
    Shape result = site.shape();
    if (x.shape().surelyEquals(result)) return x;
    while (x.rank() < result.rank()) x = b.expandDims(x, 0);
    Value shape = b.cast(op.shape(), DType.I32);
    Value[] multiples = new Value[result.rank()];
    for (int axis = 0; axis < multiples.length; axis++) {
      Dim from = x.dim(axis);
      Value wanted = b.gather(shape, b.index(axis), 0);
      if (from.is(1)) multiples[axis] = wanted;
      else if (from.isStatic() || from.surelyEquals(result.dim(axis))) multiples[axis] = b.index(1);
      else multiples[axis] = b.div(wanted, b.max(b.extent(x, axis), b.index(1)));
    }
    return multiples.length == 0 ? x : b.emit(new Tile(x, b.vector(multiples)));
  }

  /**
   * Repeats a tensor along an open size, such as the batch, without computing a shape. A column of
   * zeros of that length is cut from the padding of a tensor that has it, and added.
   */
  private static @Nullable Value broadcastOverOpenSize(Op.Moves op, RewriteSite site) {
    Value x = op.data().getFirst();
    Shape result = site.shape();
    if (!(op instanceof BroadcastTo || op instanceof Tile)
        || x.dtype() != DType.F32
        || result.dynamicAxes() != 1
        || !x.shape().isStatic()
        || !x.shape().fitsInto(result)) return null;
    int axis = IntStream.range(0, result.rank()).filter(i -> !result.dim(i).isStatic()).sum();
    Value holder = holder(op.operands().get(1), result.dim(axis));
    if (holder == null || result.product().is(0)) return null;
    Builder b = site.builder();
    int along = holder.shape().dims().indexOf(result.dim(axis));
    long[] sizes = LongStream.range(0, holder.rank()).map(i -> i == along ? -1 : 1).toArray();
    Value corner = b.emit(new Slice(holder, b.indices(new long[holder.rank()]), b.indices(sizes)));
    Value column = b.reshape(b.cast(corner, DType.F32), -1, 1, 1, 1);
    Value zeros = b.slice(b.pad(column, new long[] {0, 0, 0, 0, 0, 0, 0, 1}, 0), 3, 1, 1);
    long[] once = result.with(axis, Dim.ONE).sizes();
    return b.add(
        b.reshape(zeros, LongStream.range(0, result.rank()).map(i -> i == axis ? -1 : 1).toArray()),
        b.broadcastTo(x, b.indices(once)));
  }

  /**
   * Among the tensors whose shapes an operand is computed from, one that has just this size open.
   */
  private static @Nullable Value holder(Value sizes, Dim open) {
    if (sizes.producer() instanceof ShapeOf(var x, var _))
      return x.shape().dynamicAxes() == 1
              && x.shape().dims().stream().anyMatch(open::surelyEquals)
              && !x.shape().product().is(0)
              && !x.type().isQuantized()
          ? x
          : null;
    Op producer = sizes.producer();
    if (!(producer instanceof Op.Moves || producer instanceof Cast)) return null;
    return producer.operands().stream()
        .map(each -> holder(each, open))
        .filter(Objects::nonNull)
        .findFirst()
        .orElse(null);
  }

  /** The update replaces a run of positions along one axis. */
  private static @Nullable Value updateByConcat(UpdateSlice op, RewriteSite site) {
    Value x = op.input();
    List<Integer> partial =
        Axes.range(0, x.rank()).stream()
            .filter(axis -> !op.update().dim(axis).surelyEquals(x.dim(axis)))
            .toList();
    if (partial.isEmpty()) return op.update();
    int axis = partial.getFirst();
    if (partial.size() > 1
        || !op.begin().isConstant()
        || !x.dim(axis).isStatic()
        || !op.update().dim(axis).isStatic()) return null;
    long length = op.update().dim(axis).size();
    long room = x.dim(axis).size() - length;
    long first = Math.clamp(op.begin().tensor().toLongs()[axis], 0, room);
    Builder b = site.builder();
    return b.concat(
        Stream.of(
                b.slice(x, axis, 0, first),
                op.update(),
                b.slice(x, axis, first + length, room - first))
            .filter(part -> !part.dim(axis).is(0))
            .toList(),
        axis);
  }

  /** Along each axis the update goes between what lies before it and what lies after. */
  private static Value updateBySlices(UpdateSlice op, RewriteSite site) {
    return spliced(site.builder(), op.input(), op, 0);
  }

  private static Value spliced(Builder b, Value x, UpdateSlice op, int axis) {
    if (axis == x.rank()) return op.update();
    if (op.update().dim(axis).surelyEquals(op.input().dim(axis)))
      return spliced(b, x, op, axis + 1);
    Value length = b.extent(op.update(), axis);
    Value room = b.sub(b.extent(op.input(), axis), length);
    Value wanted = b.gather(op.begin(), b.index(axis), 0);
    Value first =
        b.cast(b.min(b.max(wanted, b.like(wanted, 0)), b.cast(room, wanted.dtype())), DType.I32);
    return b.concat(
        List.of(
            b.slice(x, axis, b.index(0), first),
            spliced(b, b.slice(x, axis, first, length), op, axis + 1),
            b.slice(x, axis, b.add(first, length), b.sub(room, first))),
        axis);
  }
}
