package dev.tenon.formats.tflite.write;

import dev.tenon.core.build.Builder;
import dev.tenon.core.collect.Lists;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Clamp;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Indexing.Slice;
import dev.tenon.core.nn.Indexing.StridedSlice;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Layout.Concat;
import dev.tenon.core.nn.Layout.DynamicTranspose;
import dev.tenon.core.nn.Layout.Pad;
import dev.tenon.core.nn.Layout.Split;
import dev.tenon.core.nn.Layout.Transpose;
import dev.tenon.core.nn.Rearrangements.Reverse;
import dev.tenon.core.nn.Reductions.L2Normalize;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Reductions.Softmax;
import dev.tenon.core.nn.Shapes.ExpandDims;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BiFunction;
import java.util.function.IntUnaryOperator;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Brings ops within the ranks that the runtime's operators take. */
final class RankExpansions {
  static final List<Rule> RULES =
      List.of(
          Rule.of("flattenAround", Op.class, RankExpansions::flattenAround),
          Rule.of("flattenBatch", MatMul.class, RankExpansions::flattenBatch),
          Rule.of("flattenElementwise", Op.Broadcasting.class, RankExpansions::flattenElementwise),
          Rule.of("transposeInSteps", Transpose.class, RankExpansions::transposeInSteps),
          Rule.of("keepScalar", DynamicTranspose.class, RankExpansions::keepScalar),
          Rule.of("reverseInSteps", Reverse.class, RankExpansions::reverseInSteps),
          Rule.of("sliceByAxis", Slice.class, RankExpansions::sliceByAxis),
          Rule.of("stridedSliceByAxis", StridedSlice.class, RankExpansions::stridedSliceByAxis),
          Rule.of("padByAxis", Pad.class, RankExpansions::padByAxis));

  /** Every elementwise operator broadcasts up to this rank. */
  private static final int BROADCAST = 4;

  private static final int SLICE = 5;

  /** XNNPACK takes on operators of higher rank than this, and then fails to prepare them. */
  private static final int HIGHEST = 6;

  private RankExpansions() {}

  private static @Nullable Value flattenElementwise(Op.Broadcasting op, RewriteSite site) {

    Builder b = site.builder();
    List<Value> operands = op.operands();
    List<Value> full = b.broadcastTogether(operands);
    boolean needsEqualShapes =
        op instanceof Binary binary
            && binary.kind() == Binary.Kind.ATAN2
            && binary.lhs().dtype() == DType.F32
            && !MathEncoders.haveOneShape(binary);
    if (!needsEqualShapes && site.shape().rank() <= BROADCAST) return null;
    UnaryOperator<Value> change =
        x -> {
          Value whole = full.get(operands.indexOf(x));
          return needsEqualShapes
              ? whole
              : x.shape().product().is(1) ? b.reshape(x) : b.flatten(whole);
        };
    Value result = b.emitAll(OpSchema.map(op, change, region -> region)).getFirst();
    return needsEqualShapes ? result : b.reshapeTo(result, b.shapeOf(full.getFirst()));
  }

  /** An op that works along one axis at most sees the others as two. */
  private static @Nullable List<Value> flattenAround(Op op, RewriteSite site) {
    if (op.operands().isEmpty() || op.inferAll().isEmpty()) return null;
    Value x = op.operands().getFirst();
    if (Math.max(x.rank(), site.shape().rank()) <= HIGHEST) return null;
    Builder b = site.builder();
    int axis =
        switch (op) {
          case Concat concat -> concat.axis();
          case Split split -> split.axis();
          default -> x.rank() - 1;
        };
    UnaryOperator<Value> view = each -> b.flatten(each, axis, axis + 1);
    UnaryOperator<Value> restore =
        y ->
            b.reshapeTo(y, b.extents(x, 0, axis), b.extent(y, 1), b.extents(x, axis + 1, x.rank()));
    return switch (op) {
      case Unary _, Clamp _, Softmax _, L2Normalize _, FullyConnected _ ->
          List.of(
              restore.apply(
                  b.emitAll(
                          OpSchema.map(
                              op, each -> each == x ? b.flatten(x, axis) : each, region -> region))
                      .getFirst()));
      case Concat concat ->
          List.of(restore.apply(b.concat(concat.data().stream().map(view).toList(), 1)));
      case Split split ->
          b.emitAll(new Split(view.apply(x), split.sizes(), 1)).stream().map(restore).toList();
      case ExpandDims(var _, int added) ->
          List.of(
              b.reshapeTo(x, b.extents(x, 0, added), b.index(1), b.extents(x, added, x.rank())));
      case Reduce(var kind, var _, var axes, boolean keepDims) -> {
        List<Integer> kept = Axes.others(axes, x.rank());
        Value rows =
            b.reduce(
                kind,
                b.flatten(b.transpose(x, Lists.concat(kept, axes)), kept.size()),
                List.of(1),
                false);
        Stream<Value> sizes =
            Axes.range(0, x.rank()).stream()
                .filter(i -> keepDims || kept.contains(i))
                .map(i -> kept.contains(i) ? b.extent(x, i) : b.index(1));
        yield List.of(
            b.reshapeTo(rows, Stream.concat(Stream.of(b.indices()), sizes).toArray(Value[]::new)));
      }
      default -> null;
    };
  }

  private static @Nullable Value flattenBatch(MatMul op, RewriteSite site) {
    int rank = site.shape().rank();
    if (rank <= SLICE) return null;
    Builder b = site.builder();
    Value batch =
        b.broadcastShapes(
            b.extents(op.lhs(), 0, op.lhs().rank() - 2),
            b.extents(op.rhs(), 0, op.rhs().rank() - 2));
    UnaryOperator<Value> stacked =
        x -> {
          Value whole =
              x.shape().slice(0, x.rank() - 2).surelyEquals(site.shape().slice(0, rank - 2))
                  ? x
                  : b.broadcastTo(x, b.vector(batch, b.extents(x, x.rank() - 2, x.rank())));
          return x.rank() == 2 ? x : b.flatten(whole, rank - 2, rank - 1);
        };
    Value product =
        b.emit(
            new MatMul(
                stacked.apply(op.lhs()),
                stacked.apply(op.rhs()),
                op.transposeLhs(),
                op.transposeRhs()));
    return b.reshapeTo(product, batch, b.extents(product, 1, 3));
  }

  /** Brings the axes to their places one by one. Each move swaps two runs of axes. */
  private static @Nullable Value transposeInSteps(Transpose op, RewriteSite site) {
    Value x = op.input();
    if (x.rank() <= HIGHEST) return null;
    Builder b = site.builder();
    List<Integer> order = new ArrayList<>(Axes.range(0, x.rank()));
    for (int to = 0; to < x.rank(); to++) {
      int from = order.indexOf(op.permutation().get(to));
      if (from == to) continue;
      order.add(to, order.remove(from));
      x =
          b.reshapeTo(
              b.moveAxis(b.flatten(x, to, from, from + 1), 2, 1), b.extents(op.input(), order));
    }
    return x;
  }

  /** The runtime's transpose of a scalar leaves its result unwritten. */
  private static @Nullable Value keepScalar(DynamicTranspose op, RewriteSite site) {
    return op.input().rank() == 0 ? op.input() : null;
  }

  private static @Nullable Value reverseInSteps(Reverse op, RewriteSite site) {
    if (op.axes().size() == 1) return null;
    Value x = op.input();
    for (int axis : op.axes()) x = site.builder().emit(new Reverse(x, List.of(axis)));
    return x;
  }

  private static @Nullable Value sliceByAxis(Slice op, RewriteSite site) {
    Builder b = site.builder();
    return byAxis(
        b,
        op.input(),
        (view, axis) -> {
          Value first = b.cast(b.gather(op.begin(), b.index(axis), 0), DType.I32);
          Value length = b.cast(b.gather(op.size(), b.index(axis), 0), DType.I32);
          return first.isAll(0) && length.isAll(-1) ? view : b.slice(view, 1, first, length);
        });
  }

  private static @Nullable Value stridedSliceByAxis(StridedSlice op, RewriteSite site) {
    Builder b = site.builder();
    return byAxis(
        b,
        op.input(),
        (view, axis) -> {
          UnaryOperator<Value> thrice = bounds -> b.gather(bounds, b.indices(axis, axis, axis), 0);
          Value strides =
              b.select(
                  b.cast(b.indices(0, 1, 0), DType.BOOL),
                  thrice.apply(op.strides()),
                  b.like(op.strides(), 1));
          IntUnaryOperator middle = mask -> (mask >> axis & 1) << 1;
          return b.emit(
              new StridedSlice(
                  view,
                  thrice.apply(op.begin()),
                  thrice.apply(op.end()),
                  strides,
                  middle.applyAsInt(op.beginMask()) | 0b101,
                  middle.applyAsInt(op.endMask()) | 0b101,
                  middle.applyAsInt(op.dropMask())));
        });
  }

  private static @Nullable Value padByAxis(Pad op, RewriteSite site) {
    Builder b = site.builder();
    return byAxis(
        b,
        op.input(),
        (view, axis) -> {
          Value pair = b.gather(b.cast(op.amounts(), DType.I32), b.index(axis), 0);
          return pair.isAll(0)
              ? view
              : b.emit(
                  new Pad(
                      view,
                      b.reshape(b.vector(b.indices(0, 0), pair, b.indices(0, 0)), 3, 2),
                      op.fill()));
        });
  }

  /** Changes each axis in turn, as the middle one of three. The change may drop it. */
  private static @Nullable Value byAxis(
      Builder b, Value x, BiFunction<Value, Integer, Value> change) {
    if (x.rank() <= SLICE) return null;
    for (int axis = x.rank() - 1; axis >= 0; axis--) {
      Value view = b.flatten(x, axis, axis + 1);
      Value changed = change.apply(view, axis);
      if (changed.shape().surelyEquals(view.shape())
          && (changed == view
              || (changed.producer() instanceof StridedSlice slice && slice.strides().isAll(1))))
        continue;
      x =
          b.reshapeTo(
              changed,
              b.extents(x, 0, axis),
              b.extents(changed, 1, changed.rank() - 1),
              b.extents(x, axis + 1, x.rank()));
    }
    return x;
  }
}
