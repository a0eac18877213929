package dev.tenon.compiler.optimize.simplify;

import static java.util.Objects.requireNonNull;

import dev.tenon.compiler.optimize.match.Match;
import dev.tenon.core.build.Builder;
import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Indexing.Gather;
import dev.tenon.core.nn.Indexing.StridedSlice;
import dev.tenon.core.nn.Layout.Concat;
import dev.tenon.core.nn.Layout.Pack;
import dev.tenon.core.nn.Layout.Pad;
import dev.tenon.core.nn.Layout.Split;
import dev.tenon.core.nn.Layout.Unpack;
import dev.tenon.core.nn.Shapes.Reshapes;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.TensorType;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Shortens chains of slices, joins and splits. */
final class SliceRules {
  static final List<Rule> RULES =
      List.of(
          Rule.exact("mergeStrides", StridedSlice.class, SliceRules::mergeStrides)
              .summary("Two slices with strides become one"),
          Rule.exact("gatherToSlice", Gather.class, SliceRules::gatherToSlice)
              .summary("A look-up of neighbouring positions, in order, becomes a slice"),
          Rule.exact("concatToPack", Concat.class, SliceRules::concatToPack)
              .summary("A join of tensors that each gained an axis for it becomes a pack"),
          Rule.exact("pickFromPack", Op.Moves.class, SliceRules::pickFromPack)
              .summary("Picking one position of a pack gives that part"),
          Rule.exact("recoverParts", Op.Moves.class, SliceRules::recoverParts)
              .summary("Cutting a join or a pack at its seams gives its parts"),
          Rule.exact("rejoinPieces", Op.Moves.class, SliceRules::rejoinPieces)
              .summary("Joining all the pieces of a split or an unpack, in order, gives its input"),
          Rule.exact("simplifyConcat", Concat.class, SliceRules::simplifyConcat)
              .summary(
                  "A join drops empty parts, takes in nested joins, and mends neighbouring slices"),
          Rule.exact("repackPositions", Pack.class, SliceRules::repackPositions)
              .summary("A pack of every position along an axis, in order, gives their source"),
          Rule.exact("sliceFromSource", Op.Moves.class, SliceRules::sliceFromSource)
              .summary(
                  "A slice of a slice, or of one part of a join or a pad, is taken from the source"));

  /** Bounds the work of flattening, which copies a join's list of parts. */
  private static final int MOST_PARTS = 64;

  private SliceRules() {}

  private static @Nullable Value sliceFromSource(Op.Moves op, RewriteSite site) {
    ConstantSlice box = ConstantSlice.of(op);
    if (box == null) return null;
    ConstantSlice inner = ConstantSlice.of(box.input());
    ConstantSlice direct =
        inner != null
            ? box.movedTo(inner.input(), inner.first()::get)
            : switch (box.input().producer()) {
              case Concat concat -> withinPart(box, concat);
              case Pad pad -> withinPad(box, pad);
              case null, default -> null;
            };
    return direct == null
        ? null
        : direct.build(site.builder(), op instanceof StridedSlice slice ? slice.dropMask() : 0);
  }

  private static @Nullable Value mergeStrides(StridedSlice op, RewriteSite site) {
    if (!(op.input().producer() instanceof StridedSlice inner)
        || inner.dropMask() != 0
        || site.shape().product().is(0)) return null;
    List<StridedSlice.Span> outers = op.spans();
    List<StridedSlice.Span> inners = inner.spans();
    int rank = inners.size();
    long[] begin = new long[rank];
    long[] end = new long[rank];
    long[] strides = new long[rank];
    int toTheEnd = 0;
    for (int i = 0; i < rank; i++) {
      StridedSlice.Span first = inners.get(i);
      StridedSlice.Span second = outers.get(i);
      Dim extent = inner.input().dim(i);
      if (!Stream.of(first.first(), first.stride(), second.first(), second.stride())
          .allMatch(Dim::isStatic)) return null;
      begin[i] = first.first().size() + second.first().size() * first.stride().size();
      strides[i] =
          op.drops(i) || second.length().is(1) ? 1 : first.stride().size() * second.stride().size();
      if (extent.isStatic() ? !second.length().isStatic() : !second.length().surelyEquals(extent))
        return null;
      end[i] =
          extent.isStatic()
              ? begin[i] + (second.length().size() - 1) * strides[i] + Long.signum(strides[i])
              : -1;
      // An end of -1 would count from the back.
      if (end[i] < 0) toTheEnd |= 1 << i;
    }
    Builder b = site.builder();
    return b.emit(
        new StridedSlice(
            inner.input(),
            b.indices(begin),
            b.indices(end),
            b.indices(strides),
            0,
            toTheEnd,
            op.dropMask()));
  }

  private static @Nullable Value gatherToSlice(Gather op, RewriteSite site) {
    Value table = op.operands().getFirst();
    if (!op.indices().isConstant()
        || op.indices().rank() != 1
        || op.batchAxes() != 0
        || !table.dim(op.axis()).isStatic()
        || table.rank() > Match.SAFE_RANK
        || site.shape().product().is(0)) return null;
    long[] at = op.indices().tensor().toLongs();
    boolean run =
        at[0] >= 0
            && at[at.length - 1] < table.dim(op.axis()).size()
            && IntStream.range(0, at.length).allMatch(i -> at[i] == at[0] + i);
    return run ? site.builder().slice(table, op.axis(), at[0], at.length) : null;
  }

  private static @Nullable ConstantSlice withinPart(ConstantSlice box, Concat concat) {
    int axis = concat.axis();
    if (!box.input().dim(axis).isStatic() || concat.data().size() > MOST_PARTS) return null;
    long start = 0;
    for (Value part : concat.data()) {
      long offset = start;
      start += part.dim(axis).size();
      if (box.first().get(axis) >= offset && box.end(axis) <= start)
        return box.movedTo(part, i -> i == axis ? -offset : 0);
    }
    return null;
  }

  private static @Nullable ConstantSlice withinPad(ConstantSlice box, Pad pad) {
    if (!pad.amounts().isConstant()) return null;
    long[] amounts = pad.amounts().tensor().toLongs();
    ConstantSlice moved = box.movedTo(pad.input(), i -> -amounts[2 * i]);
    boolean inside =
        IntStream.range(0, box.first().size())
            .allMatch(
                i ->
                    pad.input().dim(i).isStatic()
                        ? moved.first().get(i) >= 0 && moved.end(i) <= pad.input().dim(i).size()
                        : amounts[2 * i] == 0 && amounts[2 * i + 1] == 0);
    return inside ? moved : null;
  }

  private static @Nullable Value simplifyConcat(Concat op, RewriteSite site) {
    Builder b = site.builder();
    List<Value> parts = new ArrayList<>();
    for (Value part : op.data()) {
      Value mended = parts.isEmpty() ? null : mend(parts.getLast(), part, op.axis(), site);
      if (mended != null) {
        parts.set(parts.size() - 1, mended);
      } else if (part.producer() instanceof Concat(var inner, var axis)
          && axis == op.axis()
          && inner.size() + op.data().size() <= MOST_PARTS
          && site.absorbs(part)) {
        parts.addAll(inner);
      } else if (!part.dim(op.axis()).is(0)) {
        parts.add(part);
      }
    }
    return parts.isEmpty() || parts.equals(op.data()) ? null : b.concat(parts, op.axis());
  }

  /** One slice for two that are neighbours along the axis and alike on the others. */
  private static @Nullable Value mend(Value left, Value right, int axis, RewriteSite site) {
    ConstantSlice a = ConstantSlice.of(left);
    ConstantSlice b = a == null ? null : ConstantSlice.of(right);
    if (a == null || b == null || a.input() != b.input() || !a.input().dim(axis).isStatic())
      return null;
    boolean neighbours =
        IntStream.range(0, left.rank())
            .allMatch(
                i ->
                    i == axis
                        ? a.end(i) == b.first().get(i)
                        : a.first().get(i).equals(b.first().get(i))
                            && a.shape().dim(i).equals(b.shape().dim(i)));
    if (!neighbours || (site.uses(left) > 1 && site.uses(right) > 1 && a.first().get(axis) > 0))
      return null;
    Shape both = a.shape().with(axis, a.shape().dim(axis).plus(b.shape().dim(axis)));
    return new ConstantSlice(a.input(), a.first(), both).build(site.builder(), 0);
  }

  private static @Nullable Value rejoinPieces(Op.Moves op, RewriteSite site) {
    Operation cut =
        op instanceof Concat || op instanceof Pack ? op.data().getFirst().operation() : null;
    if (cut == null || !cut.results().equals(op.data())) return null;
    return switch (cut.op()) {
      case Split split when op instanceof Concat concat && concat.axis() == split.axis() ->
          split.input();
      case Unpack unpack when op instanceof Pack pack ->
          site.builder().moveAxis(unpack.input(), unpack.axis(), pack.axis());
      default -> null;
    };
  }

  private static @Nullable Value repackPositions(Pack op, RewriteSite site) {
    Op pick = op.data().getFirst().producer();
    ConstantSlice first = ConstantSlice.of(pick);
    if (first == null
        || !(pick instanceof StridedSlice slice)
        || Integer.bitCount(slice.dropMask()) != 1) return null;
    int axis = Integer.numberOfTrailingZeros(slice.dropMask());
    Value source = first.input();
    if (!source.dim(axis).is(op.data().size())) return null;
    for (int i = 0; i < op.data().size(); i++) {
      ConstantSlice box =
          op.data().get(i).producer() instanceof StridedSlice each
                  && each.dropMask() == slice.dropMask()
              ? ConstantSlice.of(each)
              : null;
      if (box == null
          || box.input() != source
          || box.first().get(axis) != i
          || !box.shape().surelyEquals(source.shape().with(axis, Dim.ONE))) return null;
    }
    return site.builder().moveAxis(source, axis, op.axis());
  }

  private static @Nullable List<Value> recoverParts(Op.Moves op, RewriteSite site) {
    if (op instanceof Unpack(var input, var axis, var _))
      return input.producer() instanceof Pack pack && pack.axis() == axis ? pack.data() : null;
    if (!(op instanceof Split split)
        || !(split.input().producer() instanceof Concat(var parts, var axis))) return null;
    List<TensorType> pieces = split.inferAll();
    boolean seams =
        axis == split.axis()
            && pieces.size() == parts.size()
            && IntStream.range(0, parts.size())
                .allMatch(
                    i -> pieces.get(i).shape().dim(axis).surelyEquals(parts.get(i).dim(axis)));
    return seams ? parts : null;
  }

  private static @Nullable Value pickFromPack(Op.Moves op, RewriteSite site) {
    if (op.operands().isEmpty()
        || !(op.operands().getFirst().producer() instanceof Pack(var parts, var axis))) return null;
    if (op instanceof Gather(var _, var index, var along, var _)) {
      boolean picks = along == axis && index.isConstant() && index.rank() == 0;
      long at = picks ? index.tensor().getLong(0) : -1;
      return at >= 0 && at < parts.size() ? parts.get((int) at) : null;
    }
    ConstantSlice box = ConstantSlice.of(op);
    boolean whole =
        box != null
            && op instanceof StridedSlice slice
            && slice.dropMask() == 1 << axis
            && box.shape().equals(box.input().shape().with(axis, Dim.ONE));
    return whole ? parts.get(Limit.narrow(requireNonNull(box).first().get(axis))) : null;
  }

  private static @Nullable Value concatToPack(Concat op, RewriteSite site) {
    List<Value> sources = new ArrayList<>();
    for (Value part : op.data()) {
      if (!(part.producer() instanceof Reshapes view)
          || view.input().rank() != part.rank() - 1
          || !view.input().shape().insert(op.axis(), Dim.ONE).surelyEquals(part.shape()))
        return null;
      sources.add(view.input());
    }
    return site.builder().emit(new Pack(sources, op.axis()));
  }
}
