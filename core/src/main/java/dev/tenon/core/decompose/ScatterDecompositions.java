package dev.tenon.core.decompose;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Regions;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Checks.CheckedIndex;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.Reductions.Cumulative;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Scatters.Scatter;
import dev.tenon.core.nn.Scatters.ScatterNd;
import dev.tenon.core.nn.Scatters.Segment;
import dev.tenon.core.nn.Searches.Bucketize;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.List;
import java.util.function.BiFunction;

/** Scatters, segments, running totals and searches in terms of gathers and reductions. */
final class ScatterDecompositions {
  static final List<Rule> RULES =
      List.of(
          Rule.of("checkByGather", CheckedIndex.class, ScatterDecompositions::checkByGather),
          Rule.of("scatter", Scatter.class, ScatterDecompositions::scatter),
          Rule.of("segment", Segment.class, ScatterDecompositions::segment),
          Rule.of("cumulative", Cumulative.class, ScatterDecompositions::cumulative),
          Rule.of("bucketize", Bucketize.class, ScatterDecompositions::bucketize));

  /** The most positions that are listed in a constant, to check an index with one operator. */
  private static final int MOST_LISTED = 1024;

  private ScatterDecompositions() {}

  /** A gather fails on an index that is out of range, so the indices are made to depend on one. */
  private static Value checkByGather(CheckedIndex op, RewriteSite site) {
    Builder b = site.builder();
    Value indices = op.indices();
    long extent = op.extent().isConstant() ? op.extent().tensor().getLong(0) : 0;
    if (extent > 0 && extent <= MOST_LISTED) return b.gather(b.iota(op.extent()), indices, 0);
    Value outside = b.less(indices, 0);
    if (extent != CheckedIndex.UNBOUNDED)
      outside =
          b.binary(
              Binary.Kind.OR, outside, b.compare(Compare.Kind.GREATER_EQUAL, indices, op.extent()));
    return b.add(
        indices, b.gather(b.zeros(indices.dtype(), Shape.of(1)), b.cast(outside, DType.I32), 0));
  }

  /** The input is seen as a list of slices, and each row of coordinates as a number in it. */
  private static Value scatter(Scatter op, RewriteSite site) {
    Builder b = site.builder();
    Value x = op.input();
    Value indices = b.cast(op.indices(), DType.I32);
    int depth = (int) indices.shape().size(-1);
    if (op.kind() == Scatter.Kind.SUM && depth > 0) {
      return b.add(
          x,
          b.emit(
              new ScatterNd(
                  indices.rank() == 1 ? b.expandDims(indices, 0) : indices,
                  indices.rank() == 1 ? b.expandDims(op.updates(), 0) : op.updates(),
                  b.shapeOf(x))));
    }
    Value slices = b.flatten(x, depth);
    Value updates = b.flatten(op.updates(), indices.rank() - 1);
    Value ids = sliceNumbers(b, op.indices(), x);
    Value count = b.extent(slices, 0);
    BiFunction<Segment.Kind, Value, Value> segments =
        (kind, values) -> b.emit(new Segment(kind, values, ids, count));
    Value result =
        switch (op.kind()) {
          case REPLACE -> {
            // With the updates listed after the slices, each slice takes the last that is meant for
            // it.
            Value last =
                segments.apply(Segment.Kind.MAX, b.add(b.iota(b.extent(updates, 0)), count));
            yield b.gather(b.concat(List.of(slices, updates), 0), b.max(last, b.iota(count)), 0);
          }
          case SUM -> b.add(slices, segments.apply(Segment.Kind.SUM, updates));
          case PROD -> b.mul(slices, segments.apply(Segment.Kind.PROD, updates));
          case MAX, MIN -> {
            Reduce.Kind kind = Reduce.Kind.valueOf(op.kind().name());
            Value combined =
                b.binary(
                    kind.step(),
                    slices,
                    segments.apply(Segment.Kind.valueOf(kind.name()), updates));
            if (!x.dtype().isFloat()) yield combined;
            // A segment's identity is finite, and must not replace an infinity that nothing beats.
            Value counts =
                b.cast(
                    b.compare(Compare.Kind.NOT_EQUAL, updates, b.like(x, kind.identity())),
                    DType.I32);
            yield b.select(b.equal(segments.apply(Segment.Kind.SUM, counts), 0), slices, combined);
          }
        };
    return b.reshapeTo(result, b.shapeOf(x));
  }

  /** Each coordinate is checked, or a bad one would name another slice, or one that is left out. */
  private static Value sliceNumbers(Builder b, Value indices, Value x) {
    int depth = (int) indices.shape().size(-1);
    Value rows = b.flatten(indices, indices.rank() - 1);
    Value numbers = b.broadcastTo(b.index(0), b.extents(rows, 0, 1));
    for (int axis = 0; axis < depth; axis++) {
      Value column = depth == 1 ? b.flatten(indices) : b.gather(rows, b.index(axis), 1);
      Value coordinate = b.cast(b.checked(column, b.extent(x, axis)), DType.I32);
      numbers = axis == 0 ? coordinate : b.add(b.mul(numbers, b.extent(x, axis)), coordinate);
    }
    return numbers;
  }

  /** Every row looks at every slice, so this is for the types that have no better way. */
  private static Value segment(Segment op, RewriteSite site) {
    Builder b = site.builder();
    Value x = op.input();
    Reduce.Kind kind = Reduce.Kind.valueOf(op.kind().name());
    Value count = b.cast(op.count(), DType.I32);
    // A negative id matches no row, as it should, but one that is too large must fail.
    Value ids = b.flatten(b.cast(op.ids(), DType.I32));
    Value rows = b.min(ids, b.checked(b.max(ids, b.index(0)), b.max(count, b.index(1))));
    Value mine = b.equal(b.along(0, 3, b.iota(count)), b.expandDims(rows, 1));
    Value masked = b.select(mine, b.flatten(x, op.ids().rank()), b.like(x, op.identity()));
    return b.reshapeTo(
        b.reduce(kind, masked, List.of(1), false), count, b.extents(x, op.ids().rank(), x.rank()));
  }

  /** Hillis and Steele's scan: each round takes in the total from twice as far back. */
  private static Value cumulative(Cumulative op, RewriteSite site) {
    Builder b = site.builder();
    Value x = op.exclusive() ? shifted(b, op, op.input(), b.index(1)) : op.input();
    Regions.Body round =
        (on, carried) ->
            List.of(
                on.binary(
                    op.reduction().step(),
                    carried.get(0),
                    shifted(on, op, carried.get(0), carried.get(1))),
                on.mul(carried.get(1), 2));
    List<Value> state = List.of(x, b.index(1));
    Dim length = op.input().dim(op.axis());
    if (length.isStatic()) {
      for (long reach = 1; reach < length.size(); reach *= 2) state = round.build(b, state);
      return state.getFirst();
    }
    Value extent = b.extent(op.input(), op.axis());
    return Regions.loop(
            b,
            state,
            state.stream().map(Value::type).toList(),
            (on, carried) -> List.of(on.less(carried.get(1), extent)),
            round)
        .getFirst();
  }

  /** Moves the elements on in the op's direction, and brings in its identity. */
  private static Value shifted(Builder b, Cumulative op, Value x, Value by) {
    Value none = b.index(0);
    Value padded =
        b.pad(
            x,
            op.axis(),
            op.reverse() ? none : by,
            op.reverse() ? by : none,
            op.reduction().identity());
    return b.slice(padded, op.axis(), op.reverse() ? by : none, b.extent(op.input(), op.axis()));
  }

  private static Value bucketize(Bucketize op, RewriteSite site) {
    Builder b = site.builder();
    Value x = op.input().dtype() == DType.F64 ? op.input() : b.cast(op.input(), DType.F32);
    List<Double> boundaries = op.boundaries();
    Value all =
        Value.of(
            Tensor.ofDoubles(
                TensorType.of(x.dtype(), boundaries.size()), i -> boundaries.get((int) i)));
    Value above = b.cast(b.less(b.expandDims(x, x.rank()), all), DType.I32);
    return b.sub(
        b.index(boundaries.size()), b.reduce(Reduce.Kind.SUM, above, List.of(x.rank()), false));
  }
}
