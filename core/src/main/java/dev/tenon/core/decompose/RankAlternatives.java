package dev.tenon.core.decompose;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Indexing.Slice;
import dev.tenon.core.nn.Indexing.StridedSlice;
import dev.tenon.core.nn.Layout.Concat;
import dev.tenon.core.nn.Layout.MirrorPad;
import dev.tenon.core.nn.Layout.Pad;
import dev.tenon.core.nn.Layout.Transpose;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Shapes.Squeeze;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntFunction;
import java.util.function.IntUnaryOperator;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Brings tensors to the ranks that a device takes. */
final class RankAlternatives {
  static final List<Rule> RULES =
      List.of(
          Rule.of("alignRanks", Op.Single.class, RankAlternatives::alignRanks).alsoQuantized(),
          Rule.of("concatAsImage", Concat.class, RankAlternatives::concatAsImage).alsoQuantized(),
          Rule.of("mergeBroadcastAxes", Op.Single.class, RankAlternatives::mergeBroadcastAxes)
              .alsoQuantized(),
          Rule.of("mergeReducedAxes", Reduce.class, RankAlternatives::mergeReducedAxes),
          Rule.of("mergeTransposedAxes", Transpose.class, RankAlternatives::mergeTransposedAxes)
              .alsoQuantized(),
          Rule.of("padAsImage", Op.Moves.class, RankAlternatives::padAsImage).alsoQuantized(),
          Rule.of("sliceAsImage", Slice.class, RankAlternatives::sliceAsImage).alsoQuantized(),
          Rule.of("stridedSliceAsImage", StridedSlice.class, RankAlternatives::stridedSliceAsImage)
              .alsoQuantized());

  private static final int IMAGE = 4;

  private RankAlternatives() {}

  /** The GPU delegate lines up tensors of different ranks from the front, not as NumPy does. */
  private static @Nullable Value alignRanks(Op.Single op, RewriteSite site) {
    int rank = site.shape().rank();
    Predicate<Value> aligned = x -> x.rank() <= 1 || x.rank() == rank;
    if (!(op.unwrapped() instanceof Op.Broadcasting) || op.operands().stream().allMatch(aligned))
      return null;
    Builder b = site.builder();
    return b.emitAll(OpSchema.map(op, x -> aligned.test(x) ? x : raised(b, x, rank), r -> r))
        .getFirst();
  }

  /** Neighbouring axes along which the same operands are repeated count as one. */
  private static @Nullable Value mergeBroadcastAxes(Op.Single op, RewriteSite site) {

    int rank = site.shape().rank();

    if (rank <= IMAGE || !(op.unwrapped() instanceof Op.Elementwise) || !site.shape().isSpellable())
      return null;
    int[] cuts =
        cuts(
            site.shape(),
            axis ->
                op.operands().stream().map(x -> x.shape().padTo(rank).dim(axis).is(1)).toList());
    if (cuts.length + 1 == rank) return null;
    Builder b = site.builder();
    Op merged =
        OpSchema.map(op, x -> x.rank() == 0 ? x : b.flatten(raised(b, x, rank), cuts), r -> r);
    return Alternatives.reshaped(b, b.emitAll(merged).getFirst(), site.shape());
  }

  private static @Nullable Value mergeReducedAxes(Reduce op, RewriteSite site) {
    Shape shape = op.input().shape();
    if (shape.rank() <= IMAGE) return null;
    int[] cuts = cuts(shape, op.axes()::contains);
    if (cuts.length + 1 == shape.rank()) return null;
    List<Integer> axes =
        op.axes().stream()
            .filter(axis -> !shape.dim(axis).is(1))
            .map(axis -> (int) Arrays.stream(cuts).filter(cut -> cut <= axis).count())
            .distinct()
            .toList();
    Builder b = site.builder();
    Value flat = b.flatten(op.input(), cuts);
    return Alternatives.reshaped(
        b, axes.isEmpty() ? flat : b.reduce(op.kind(), flat, axes, true), site.shape());
  }

  /** Where the role of the axes changes. An axis of extent 1 goes with its neighbour. */
  private static int[] cuts(Shape shape, IntFunction<Object> role) {
    int[] wide = IntStream.range(0, shape.rank()).filter(axis -> !shape.dim(axis).is(1)).toArray();
    return IntStream.range(1, wide.length)
        .filter(i -> !role.apply(wide[i]).equals(role.apply(wide[i - 1])))
        .map(i -> wide[i])
        .toArray();
  }

  /** Axes that stay neighbours move as one. */
  private static @Nullable Value mergeTransposedAxes(Transpose op, RewriteSite site) {
    Shape shape = op.input().shape();
    List<Integer> wide =
        Axes.range(0, shape.rank()).stream().filter(axis -> !shape.dim(axis).is(1)).toList();
    List<Integer> order = op.permutation().stream().filter(wide::contains).toList();
    int[] cuts = cuts(shape, axis -> order.indexOf(axis) - wide.indexOf(axis));
    if (shape.rank() <= IMAGE || cuts.length + 1 == shape.rank()) return null;
    Builder b = site.builder();
    List<Integer> merged =
        order.stream()
            .map(axis -> (int) Arrays.stream(cuts).filter(cut -> cut <= axis).count())
            .distinct()
            .toList();
    Value flat = b.flatten(op.input(), cuts);
    return Alternatives.reshaped(
        b, merged.isEmpty() ? flat : b.transpose(flat, merged), site.shape());
  }

  private static @Nullable Value sliceAsImage(Slice op, RewriteSite site) {
    int extra = IMAGE - op.input().rank();
    if (extra <= 0 || extra == IMAGE) return null;
    Builder b = site.builder();
    Value image =
        b.emit(
            new Slice(
                widened(b, op.input()),
                filled(b, op.begin(), extra, 0),
                filled(b, op.size(), extra, -1)));
    return b.emit(new Squeeze(image, Axes.range(1, 1 + extra)));
  }

  private static @Nullable Value stridedSliceAsImage(StridedSlice op, RewriteSite site) {
    int extra = IMAGE - op.input().rank();
    if (extra <= 0 || extra == IMAGE || op.dropMask() != 0) return null;
    Builder b = site.builder();
    IntUnaryOperator spread = mask -> (mask & 1) | (mask >> 1 << (1 + extra));
    Value image =
        b.emit(
            new StridedSlice(
                widened(b, op.input()),
                filled(b, op.begin(), extra, 0),
                filled(b, op.end(), extra, 1),
                filled(b, op.strides(), extra, 1),
                spread.applyAsInt(op.beginMask()),
                spread.applyAsInt(op.endMask()),
                0));
    return b.emit(new Squeeze(image, Axes.range(1, 1 + extra)));
  }

  private static @Nullable Value padAsImage(Op.Moves op, RewriteSite site) {
    int extra = IMAGE - site.shape().rank();
    if (!(op instanceof Pad || op instanceof MirrorPad) || extra <= 0 || extra == IMAGE)
      return null;
    Builder b = site.builder();
    Value x = widened(b, op.operands().getFirst());
    Value amounts = filled(b, op.operands().get(1), extra, 0);
    Value image =
        b.emit(
            op instanceof Pad pad
                ? new Pad(x, amounts, pad.fill())
                : new MirrorPad(x, amounts, ((MirrorPad) op).symmetric()));
    return b.emit(new Squeeze(image, Axes.range(1, 1 + extra)));
  }

  /** Whatever the rank, a concatenation has axes before its own and axes after. */
  private static @Nullable Value concatAsImage(Concat op, RewriteSite site) {
    if (site.shape().rank() == IMAGE) return null;
    Builder b = site.builder();
    int axis = op.axis();
    List<Value> parts =
        op.data().stream().map(x -> b.flatten(x, Math.min(1, axis), axis, axis + 1)).toList();
    return Alternatives.reshaped(b, b.concat(parts, 2), site.shape());
  }

  static Value raised(Builder b, Value x, int rank) {
    return x.rank() == rank ? x : raised(b, b.expandDims(x, 0), rank);
  }

  /** The new axes follow the first, which a delegate takes for the batch. */
  private static Value widened(Builder b, Value x) {
    return x.rank() == IMAGE ? x : widened(b, b.expandDims(x, 1));
  }

  /** An operand with a row for each axis, with rows for those that {@link #widened} adds. */
  private static Value filled(Builder b, Value perAxis, int extra, long filler) {
    TensorType rows = perAxis.type().with(perAxis.shape().with(0, Dim.of(extra)));
    return b.concat(
        List.of(
            b.slice(perAxis, 0, 0, 1),
            Value.of(Tensor.ofLongs(rows, _ -> filler)),
            b.slice(perAxis, 0, 1, -1)),
        0);
  }
}
