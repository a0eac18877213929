package dev.tenon.engine.lower;

import dev.tenon.core.collect.Lists;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Indexing.Gather;
import dev.tenon.core.nn.Indexing.GatherNd;
import dev.tenon.core.nn.Indexing.OneHot;
import dev.tenon.core.nn.Indexing.Slice;
import dev.tenon.core.nn.Indexing.StridedSlice;
import dev.tenon.core.nn.Integers;
import dev.tenon.core.nn.Reductions.ArgReduce;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.engine.emit.Lanewise;
import dev.tenon.engine.formula.Combine;
import dev.tenon.engine.formula.Term;
import dev.tenon.engine.formula.Terms;
import dev.tenon.engine.memory.Encoding;
import dev.tenon.engine.memory.FixedCache;
import dev.tenon.engine.memory.Size;
import dev.tenon.engine.memory.View;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The ops that pick or write by position. Positions that come from data are checked in Java. */
final class IndexSteps {
  private IndexSteps() {}

  @Plans(openSizes = true)
  static boolean stridedSlice(StridedSlice op, PlanSite site) {
    if (!Stream.of(op.begin(), op.end(), op.strides()).allMatch(ValueStorage::followsFromSizes))
      return false;
    View view = site.view(op.input());
    List<StridedSlice.Span> spans = op.spans();
    for (int axis = 0; axis < spans.size(); axis++) {
      StridedSlice.Span span = spans.get(axis);
      Size length = site.builder.sizes().of(span.length());
      long step = span.length().is(1) ? 1 : span.stride().size();
      view =
          span.first().isStatic()
              ? view.slice(axis, Size.of(span.first().size()), length, step)
              : view.sliceWithin(axis, openStart(op, axis, site), length, step);
    }
    return MoveSteps.reshaped(view, site);
  }

  /** Where a forward slice starts, in the calls in which its begin needs no clamping. */
  private static Size openStart(StridedSlice op, int axis, PlanSite site) {
    Dim stride = op.strides().contents().get(axis);
    if (!stride.surelyAtLeast(1))
      throw Code.UNSUPPORTED_OP.refuse("a backward slice needs fixed sizes");
    if (!op.drops(axis) && (op.beginMask() >> axis & 1) != 0) return Size.ZERO;
    Size begin = site.contents(op.begin()).get(axis);
    if (!op.begin().contents().get(axis).isNegative()) return begin;
    begin.requireAtMost(Size.of(-1));
    return begin.plus(site.extents(op.input()).get(axis));
  }

  @Plans(openSizes = true)
  static boolean slice(Slice op, PlanSite site) {
    List<Size> sizes = site.extents();
    if (!ValueStorage.followsFromSizes(op.size()) || !isIndex(op.begin())) return false;
    if (ValueStorage.followsFromSizes(op.begin())) {
      View view = site.view(op.input());
      List<Size> begin = site.contents(op.begin());
      for (int axis = 0; axis < sizes.size(); axis++)
        view = view.sliceWithin(axis, begin.get(axis), sizes.get(axis), 1);
      return site.is(view);
    }
    View input = site.copies.dense(site.view(op.input()));
    View begin = site.storage.plain(op.begin());
    View result = View.allocate(input.encoding(), sizes);
    requireRoom(result, input);
    site.java(
        "index",
        List.of(input.buffer(), begin.buffer(), result.buffer()),
        () -> {
          long offset = input.offset();
          for (int axis = 0; axis < result.rank(); axis++)
            offset +=
                Check.index(index(begin, axis), input.size(axis) - result.size(axis) + 1)
                    * input.stride(axis);
          copySlice(result, 0, input, offset, result, 0, null);
        });
    return site.is(result);
  }

  static void requireRoom(View part, View whole) {
    for (int axis = 0; axis < part.rank(); axis++)
      part.extent(axis).requireAtMost(whole.extent(axis));
  }

  /** A constant table is read where the model has it, so that a large one is never copied. */
  @Plans(openSizes = true)
  static boolean gather(Gather op, PlanSite site) {
    BlockWeights blocks = BlockWeights.of(op.input());
    if (blocks != null && op.axis() == 0 && op.input().dtype() == DType.F32)
      return EmbeddingSteps.lookUp(blocks, op.indices(), site);
    if (!isIndex(op.indices())) return false;
    List<Size> shape = site.extents(op.input());
    List<Size> indexShape = site.extents(op.indices());
    Size positions = shape.get(op.axis());
    if (op.indices().isConstant()
        && op.indices().shape().count() == 1
        && op.batchAxes() == 0
        && ValueStorage.fits(op.input())) {
      long at = op.indices().tensor().getLong(0);
      if (at < 0 || at >= Planner.MOST_ELEMENTS || (!positions.isOpen() && at >= positions.get()))
        return false;
      Size.of(at + 1).requireAtMost(positions);
      return MoveSteps.reshaped(site.view(op.input()).pick(op.axis(), at), site);
    }
    MemorySegment constant =
        ValueStorage.isKnown(op.input()) ? ValueStorage.tensor(op.input()).bytes() : null;
    View indices = site.storage.plain(op.indices());
    View input = constant == null ? site.copies.dense(site.view(op.input())) : null;
    View result =
        View.allocate(
            input == null ? Encoding.of(op.input().type()) : input.encoding(), site.extents());
    for (int axis = 0; axis < op.batchAxes(); axis++)
      shape.get(axis).requireEqual(indexShape.get(axis));
    Size rowBytes =
        Size.product(shape.subList(op.axis() + 1, shape.size())).times(result.encoding().bytes());
    Size batchRows = Size.product(shape.subList(op.batchAxes(), op.axis()));
    Size batchPicks = Size.product(indexShape.subList(op.batchAxes(), indexShape.size()));
    Size allRows = Size.product(shape.subList(0, op.axis()));
    site.java(
        "index",
        Stream.of(indices, result, input).filter(Objects::nonNull).map(View::buffer).toList(),
        () -> {
          MemorySegment table =
              input == null ? Objects.requireNonNull(constant) : input.buffer().memory();
          long start = input == null ? 0 : input.offset();
          MemorySegment out = result.buffer().memory();
          long extent = positions.get();
          long length = rowBytes.get();
          long picks = batchPicks.get();
          for (long row = 0, to = 0, rows = allRows.get(); row < rows; row++) {
            long first = row / batchRows.get() * picks;
            for (long pick = first; pick < first + picks; pick++, to += length) {
              long from =
                  start + (row * extent + Check.index(index(indices, pick), extent)) * length;
              // A bulk copy of one element costs many times what a load and a store do.
              if (length == 4)
                out.set(
                    ValueLayout.JAVA_INT_UNALIGNED,
                    to,
                    table.get(ValueLayout.JAVA_INT_UNALIGNED, from));
              else MemorySegment.copy(table, from, out, to, length);
            }
          }
        });
    return site.is(result);
  }

  @Plans(openSizes = true)
  static boolean gatherNd(GatherNd op, PlanSite site) {
    if (!isIndex(op.indices()) || !ValueStorage.fits(op.input())) return false;
    View input = site.storage.plain(op.input());
    View indices = site.storage.plain(op.indices());
    View result = View.allocate(input.encoding(), site.extents());
    site.java(
        "index",
        List.of(input.buffer(), indices.buffer(), result.buffer()),
        () -> {
          int depth = (int) indices.size(-1);
          long count = indices.count() / depth;
          long length = result.bytes() / count;
          long[] extents = input.sizes();
          for (long row = 0; row < count; row++) {
            long slice = 0;
            for (int axis = 0; axis < depth; axis++)
              slice =
                  slice * extents[axis]
                      + Check.index(index(indices, row * depth + axis), extents[axis]);
            MemorySegment.copy(
                input.buffer().memory(),
                input.offset() + slice * length,
                result.buffer().memory(),
                row * length,
                length);
          }
        });
    return site.is(result);
  }

  /** Of equal elements the first wins, and any number beats NaN. */
  @Plans(openSizes = true)
  static boolean argReduce(ArgReduce op, PlanSite site) {
    if (!ValueStorage.fits(op.input())
        || !isIndex(site.result())
        || !(ElementwiseFormulas.isTuned(op.input()) || op.input().dtype().bits() == 8))
      return false;
    View input = site.view(op.input());
    View rows =
        input.permute(
            Lists.concat(Axes.others(List.of(op.axis()), input.rank()), List.of(op.axis())));
    View floats = View.allocate(Encoding.F32, List.of(Size.product(site.extents())));
    long length = rows.size(-1);
    if (length > 1 << 24) return false;
    Terms terms = new Terms();
    Term x = op.kind() == ArgReduce.Kind.MAX ? terms.leaf(0) : terms.leaf(0).negated();
    Term best = x.apply(Lanewise.MAX, x.like(Double.NEGATIVE_INFINITY)).acrossRow(Combine.MAX);
    Term first =
        x.equalTo(best).select(terms.leaf(1), x.like((double) length)).acrossRow(Combine.MIN);
    View positions =
        site.builder.constant(
            Tensor.ofDoubles(TensorType.of(DType.F32, length), at -> (double) at));
    List<Size> sizes = List.of(floats.extent(0), Size.of(length));
    site.add(
        "rows",
        0,
        site.copies.tasks(
            new BoundEpilogue(
                terms.finish(first.lessThan(x.like((double) length)).and(first)),
                List.of(
                    site.copies.reshaped(rows, sizes),
                    positions.broadcastTo(sizes),
                    floats.insert(1, length, 0)))));
    View result = View.allocate(Encoding.of(site.result().type()), site.extents());
    site.java(
        "index",
        List.of(floats.buffer(), result.buffer()),
        () ->
            toIntegers(
                floats.buffer().memory(),
                result.buffer().memory(),
                floats.count(),
                result.encoding().bytes()));
    return site.is(result);
  }

  @Plans(openSizes = true)
  static boolean oneHot(OneHot op, PlanSite site) {
    if (!isIndex(op.indices())
        || !op.on().isConstant()
        || !op.off().isConstant()
        || site.result().type().isQuantized()
        || !(op.on().dtype() == DType.F32 || op.on().dtype() == DType.I32)) return false;
    int on = op.on().tensor().bytes().get(ValueLayout.JAVA_INT_UNALIGNED, 0);
    int off = op.off().tensor().bytes().get(ValueLayout.JAVA_INT_UNALIGNED, 0);
    View indices = site.storage.plain(op.indices());
    View result = View.allocate(Encoding.of(site.result().type()), site.extents());
    Size innerCount = Size.product(indices.extents().subList(op.axis(), indices.rank()));
    site.java(
        "index",
        List.of(indices.buffer(), result.buffer()),
        () -> {
          MemorySegment out = result.buffer().memory();
          long count = indices.count();
          long depth = result.size(op.axis());
          long inner = innerCount.get();
          for (long i = 0; i < count * depth; i++)
            out.setAtIndex(ValueLayout.JAVA_INT_UNALIGNED, i, off);
          for (long i = 0; i < count; i++) {
            long hot = index(indices, i);
            if (hot >= 0 && hot < depth)
              out.setAtIndex(
                  ValueLayout.JAVA_INT_UNALIGNED,
                  (i / inner * depth + hot) * inner + i % inner,
                  on);
          }
        });
    return site.is(result);
  }

  /** Quantizing keeps the order. */
  @Plans(openSizes = true)
  static boolean onStored(Integers.OnStored op, PlanSite site) {
    return op.op() instanceof ArgReduce inner && argReduce(inner, site);
  }

  private static void toIntegers(
      MemorySegment floats, MemorySegment target, long count, int bytes) {
    for (long i = 0; i < count; i++) {
      int value = (int) floats.getAtIndex(ValueLayout.JAVA_FLOAT_UNALIGNED, i);
      if (bytes == 4) target.setAtIndex(ValueLayout.JAVA_INT_UNALIGNED, i, value);
      else target.setAtIndex(ValueLayout.JAVA_LONG_UNALIGNED, i, value);
    }
  }

  static boolean isIndex(Value value) {
    return ValueStorage.fits(value) && (value.dtype() == DType.I32 || value.dtype() == DType.I64);
  }

  /** An element of a dense view of i32 or i64. */
  static long index(View view, long at) {
    MemorySegment memory = view.buffer().memory();
    return view.encoding().bytes() == 4
        ? memory.get(ValueLayout.JAVA_INT_UNALIGNED, view.offset() + 4 * at)
        : memory.get(ValueLayout.JAVA_LONG_UNALIGNED, view.offset() + 8 * at);
  }

  /** Copies as many elements along each axis as the part has, perhaps into a cache. */
  static void copySlice(
      View part,
      int axis,
      View from,
      long source,
      View to,
      long target,
      @Nullable FixedCache cache) {
    if (axis >= part.rank() - 1) {
      long bytes = part.size(axis) * to.encoding().bytes();
      if (cache != null) cache.beforeWrite(target, bytes);
      MemorySegment.copy(from.buffer().memory(), source, to.buffer().memory(), target, bytes);
      return;
    }
    for (long i = 0; i < part.size(axis); i++)
      copySlice(
          part,
          axis + 1,
          from,
          source + i * from.stride(axis),
          to,
          target + i * to.stride(axis),
          cache);
  }
}
