package dev.tenon.compiler.optimize.simplify;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Indexing.Slice;
import dev.tenon.core.nn.Indexing.StridedSlice;
import dev.tenon.core.tensor.Shape;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.function.IntToLongFunction;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * A slice with constant bounds and no stride, whichever op spells it.
 *
 * @param first the first position on each axis
 * @param shape the extents, with 1 for an axis that the op drops; an open one is the input's, whole
 */
record ConstantSlice(Value input, List<Long> first, Shape shape) {
  static @Nullable ConstantSlice of(@Nullable Op op) {
    ConstantSlice box =
        switch (op) {
          case Slice slice when slice.begin().isConstant() && slice.size().isConstant() -> {
            long[] sizes = slice.size().tensor().toLongs();
            List<Long> first = Arrays.stream(slice.begin().tensor().toLongs()).boxed().toList();
            boolean known =
                IntStream.range(0, sizes.length)
                    .allMatch(
                        i ->
                            slice.input().dim(i).isStatic() || (first.get(i) == 0 && sizes[i] < 0));
            yield known ? new ConstantSlice(slice.input(), first, slice.infer().shape()) : null;
          }
          case StridedSlice slice -> {
            List<StridedSlice.Span> spans = slice.spans();
            boolean known =
                IntStream.range(0, spans.size())
                    .allMatch(
                        i ->
                            spans.get(i).first().isStatic()
                                && spans.get(i).stride().is(1)
                                && (slice.input().dim(i).isStatic() || !slice.drops(i)));
            yield known
                ? new ConstantSlice(
                    slice.input(),
                    spans.stream().map(span -> span.first().size()).toList(),
                    new Shape(spans.stream().map(StridedSlice.Span::length).toList()))
                : null;
          }
          case null, default -> null;
        };
    return box == null || box.input.rank() == 0 ? null : box;
  }

  /** The box of a value that keeps all its axes. */
  static @Nullable ConstantSlice of(Value value) {
    ConstantSlice box = of(value.producer());
    return box != null && box.shape.rank() == value.rank() ? box : null;
  }

  /** The same extents at another place in another tensor. */
  ConstantSlice movedTo(Value other, IntToLongFunction shift) {
    return new ConstantSlice(
        other,
        IntStream.range(0, first.size())
            .mapToObj(i -> first.get(i) + shift.applyAsLong(i))
            .toList(),
        shape);
  }

  long end(int axis) {
    return first.get(axis) + shape.size(axis);
  }

  /** Builds the slice, without the axes that the original op dropped. */
  Value build(Builder b, int dropMask) {
    long[] begin = first.stream().mapToLong(Long::longValue).toArray();
    if (dropMask == 0)
      return b.emit(new Slice(input, b.indices(begin), b.indices(shape.partialSizes())));
    int rank = begin.length;
    int open = IntStream.range(0, rank).map(i -> shape.dim(i).isStatic() ? 0 : 1 << i).sum();
    long[] end =
        IntStream.range(0, rank).mapToLong(i -> shape.dim(i).isStatic() ? end(i) : 0).toArray();
    Value ones = b.indices(Collections.nCopies(rank, 1));
    return b.emit(
        new StridedSlice(input, b.indices(begin), b.indices(end), ones, open, open, dropMask));
  }
}
