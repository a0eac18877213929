package dev.tenon.core.decompose;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Regions;
import dev.tenon.core.build.ScalarRegions;
import dev.tenon.core.collect.Lists;
import dev.tenon.core.compose.GaussianElimination;
import dev.tenon.core.compose.Padding;
import dev.tenon.core.hlo.HloElementwise.HloUnary;
import dev.tenon.core.hlo.HloElementwise.ReducePrecision;
import dev.tenon.core.hlo.HloLinear.Cholesky;
import dev.tenon.core.hlo.HloLinear.TriangularSolve;
import dev.tenon.core.hlo.HloReductions.FirstNan;
import dev.tenon.core.hlo.HloReductions.HloReduce;
import dev.tenon.core.hlo.HloReductions.HloSort;
import dev.tenon.core.hlo.HloReductions.ReduceWindow;
import dev.tenon.core.hlo.HloReductions.SelectAndScatter;
import dev.tenon.core.hlo.Sliding;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Bitcast;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Indexing.Gather;
import dev.tenon.core.nn.Indexing.StridedSlice;
import dev.tenon.core.nn.Layout.Pad;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Scatters.Segment;
import dev.tenon.core.nn.Searches.TopK;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Strides;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** What raising leaves of StableHLO, in nn's ops, for targets that have only those. */
final class HloDecompositions {
  static final List<Rule> RULES =
      List.of(
          Rule.of("countBits", HloUnary.class, HloDecompositions::countBits),
          Rule.of("reducePrecision", ReducePrecision.class, HloDecompositions::reducePrecision),
          Rule.of("ignoreNan", FirstNan.class, HloDecompositions::ignoreNan),
          Rule.of("reduceInPairs", HloReduce.class, HloDecompositions::reduceInPairs),
          Rule.of("reduceByCells", ReduceWindow.class, HloDecompositions::reduceByCells),
          Rule.of("sortByCounting", HloSort.class, HloDecompositions::sortByCounting),
          Rule.of(
              "scatterToSelected", SelectAndScatter.class, HloDecompositions::scatterToSelected),
          Rule.of("cholesky", Cholesky.class, HloDecompositions::cholesky),
          Rule.of("substitute", TriangularSolve.class, HloDecompositions::substitute));

  /** Each cell of a window costs a slice and a copy of the region. */
  private static final int MOST_CELLS = 256;

  /** A sort by any comparator takes memory for the square of its length. */
  private static final int MOST_SORTED = 2048;

  private HloDecompositions() {}

  private static @Nullable Value countBits(HloUnary op, RewriteSite site) {
    if (op.kind() != HloUnary.Kind.POPCNT && op.kind() != HloUnary.Kind.COUNT_LEADING_ZEROS)
      return null;
    Builder b = site.builder();
    Value x = op.operand();
    Value shifted =
        b.binary(
            Binary.Kind.SHIFT_RIGHT,
            b.expandDims(x, x.rank()),
            b.cast(b.iota(b.index(x.dtype().bits())), x.dtype()));
    Value counted =
        op.kind() == HloUnary.Kind.POPCNT ? b.and(shifted, b.like(x, 1)) : b.equal(shifted, 0);
    return b.cast(
        b.reduce(Reduce.Kind.SUM, b.cast(counted, DType.I32), List.of(x.rank()), false), x.dtype());
  }

  private static @Nullable Value reducePrecision(ReducePrecision op, RewriteSite site) {
    if (op.operand().dtype() != DType.F32) return null;
    Builder b = site.builder();
    Value x = op.operand();
    if (op.mantissaBits() < Float.PRECISION - 1) {
      Value exponent =
          b.and(
              b.emit(new Bitcast(x, DType.I32)),
              b.index(Float.floatToIntBits(Float.POSITIVE_INFINITY)));
      Value power =
          b.clamp(
              b.emit(new Bitcast(exponent, DType.F32)),
              Float.MIN_NORMAL,
              Math.scalb(1.0, Float.MAX_EXPONENT));
      double steps = Math.scalb(1.0, op.mantissaBits());
      x = b.mul(b.mul(b.unary(Unary.Kind.ROUND, b.mul(b.div(x, power), steps)), 1 / steps), power);
    }
    if (op.exponentBits() >= op.ownExponentBits()) return x;
    int bias = (1 << (op.exponentBits() - 1)) - 1;
    Value size = b.abs(x);
    Value kept = b.select(b.less(size, b.like(x, Math.scalb(1.0, 1 - bias))), b.mul(x, 0), x);
    return b.select(
        b.less(size, b.like(x, Math.scalb(1.0, bias + 1))),
        kept,
        b.mul(x, Double.POSITIVE_INFINITY));
  }

  /**
   * LiteRT's arg-max and its delegates make no promise about NaN, so a search for it is not added.
   */
  private static Value ignoreNan(FirstNan op, RewriteSite site) {
    return op.otherwise();
  }

  /** Combines neighbours until one element is left, which keeps the elements in their order. */
  private static @Nullable List<Value> reduceInPairs(HloReduce op, RewriteSite site) {
    Dim length = op.inputs().getFirst().shape().select(op.dimensions()).product();
    if (!ScalarRegions.isElementwise(op.body())) return null;
    Builder b = site.builder();
    List<Integer> kept = Axes.others(op.dimensions(), op.inputs().getFirst().rank());
    List<Value> rows =
        op.inputs().stream()
            .map(
                x ->
                    b.flatten(
                        b.transpose(x, Lists.concat(op.dimensions(), kept)),
                        op.dimensions().size()))
            .toList();
    if (length.isStatic()) {
      long count = length.size();
      do {
        long padding = count == 0 ? 2 : count % 2;
        rows = combinePairs(b, op, rows, b.index(padding));
        count = (count + padding) / 2;
      } while (count > 1);
    } else {
      // A row of initial values stands in for an input that may be empty.
      List<Value> filled = withInitial(b, op, rows, b.index(1));
      rows =
          Regions.loop(
              b,
              filled,
              filled.stream().map(x -> x.type().with(Shape.unknown(2))).toList(),
              (on, left) -> List.of(on.less(on.index(1), on.extent(left.getFirst(), 0))),
              (on, left) ->
                  combinePairs(
                      on, op, left, on.floorMod(on.extent(left.getFirst(), 0), on.index(2))));
    }
    List<Value> totals =
        rows.stream().map(x -> b.reshapeTo(x, b.extents(op.inputs().getFirst(), kept))).toList();
    // The initial values may count any number of times, but at least once.
    return ScalarRegions.apply(
        b,
        op.body(),
        Stream.concat(
                op.initial().stream().map(x -> b.broadcastTo(x, b.shapeOf(totals.getFirst()))),
                totals.stream())
            .toList());
  }

  /** The padding makes the number of rows even. */
  private static List<Value> combinePairs(
      Builder b, HloReduce op, List<Value> rows, Value padding) {
    List<Value> even = withInitial(b, op, rows, padding);
    return ScalarRegions.apply(
        b,
        op.body(),
        Stream.of(0, 1).flatMap(first -> even.stream().map(x -> everyOther(b, x, first))).toList());
  }

  private static List<Value> withInitial(Builder b, HloReduce op, List<Value> rows, Value count) {
    if (count.isAll(0)) return rows;
    Value amounts = b.reshape(b.vector(b.index(0), count, b.indices(0, 0)), 2, 2);
    return IntStream.range(0, rows.size())
        .mapToObj(i -> b.emit(new Pad(rows.get(i), amounts, op.initial().get(i))))
        .toList();
  }

  private static Value everyOther(Builder b, Value rows, int first) {
    return b.emit(
        new StridedSlice(rows, b.indices(first, 0), b.indices(0, 0), b.indices(2, 1), 0, 3, 0));
  }

  private static @Nullable List<Value> reduceByCells(ReduceWindow op, RewriteSite site) {
    if (op.window().count() > MOST_CELLS || !ScalarRegions.isElementwise(op.body())) return null;
    Builder b = site.builder();
    List<List<Value>> cells =
        IntStream.range(0, op.inputs().size())
            .mapToObj(
                i -> cells(b, op.inputs().get(i), op.initial().get(i), op.window(), op.sliding()))
            .toList();
    List<Value> totals =
        op.initial().stream()
            .map(x -> b.broadcastTo(x, b.shapeOf(cells.getFirst().getFirst())))
            .toList();
    for (int cell : Axes.range(0, cells.getFirst().size())) {
      totals =
          ScalarRegions.apply(
              b,
              op.body(),
              Stream.concat(totals.stream(), cells.stream().map(each -> each.get(cell))).toList());
    }
    return totals;
  }

  /** Compares all pairs. An element's place is the number of those that go before it. */
  private static @Nullable List<Value> sortByCounting(HloSort op, RewriteSite site) {
    Dim length = site.shape().dim(op.dimension());
    if ((length.isStatic() && length.size() > MOST_SORTED)
        || !ScalarRegions.isElementwise(op.comparator())) return null;
    Builder b = site.builder();
    int last = site.shape().rank() - 1;
    List<Value> moved = op.inputs().stream().map(x -> b.moveAxis(x, op.dimension(), last)).toList();
    List<Value> rows = moved.stream().map(x -> b.flatten(x, last)).toList();
    List<Value> pairs =
        b.broadcastTogether(
            rows.stream().flatMap(x -> Stream.of(b.expandDims(x, 1), b.expandDims(x, 2))).toList());
    Value before = ScalarRegions.apply(b, op.comparator(), pairs).getFirst();
    Value earlier = b.less(b.positions(before, 2), b.positions(before, 1));
    Value ahead =
        b.select(earlier, b.unary(Unary.Kind.NOT, b.transpose(before, List.of(0, 2, 1))), before);
    Value places = b.reduce(Reduce.Kind.SUM, b.cast(ahead, DType.I32), List.of(2), false);
    Value order = b.emitAll(new TopK(b.neg(places), b.extent(places, 1))).get(1);
    return rows.stream()
        .map(
            x ->
                b.moveAxis(
                    b.reshapeTo(b.emit(new Gather(x, order, 1, 1)), b.shapeOf(moved.getFirst())),
                    last,
                    op.dimension()))
        .toList();
  }

  /** Finds the position that each window selects, and adds the source there. */
  private static @Nullable Value scatterToSelected(SelectAndScatter op, RewriteSite site) {
    if (op.window().count() > MOST_CELLS
        || !ScalarRegions.isElementwise(op.select())
        || !op.source().dtype().isReal()
        || ScalarRegions.function(op.scatter()).orElse(null) != Binary.Kind.ADD) return null;
    Builder b = site.builder();
    Value x = op.operand();
    Value count = b.extent(x, Axes.range(0, x.rank()));
    List<Value> values = cells(b, x, b.like(x, 0), op.window(), op.sliding());
    List<Value> places =
        cells(b, b.reshapeTo(b.iota(count), b.shapeOf(x)), b.index(-1), op.window(), op.sliding());
    Value value = values.getFirst();
    Value place = places.getFirst();
    for (int cell = 1; cell < values.size(); cell++) {
      Value preferred =
          ScalarRegions.apply(b, op.select(), List.of(value, values.get(cell))).getFirst();
      Value keep =
          b.select(
              b.equal(place, -1),
              b.scalar(DType.BOOL, 0),
              b.binary(Binary.Kind.OR, preferred, b.equal(places.get(cell), -1)));
      value = b.select(keep, value, values.get(cell));
      place = b.select(keep, place, places.get(cell));
    }
    return b.add(
        b.reshapeTo(
            b.emit(new Segment(Segment.Kind.SUM, b.flatten(op.source()), b.flatten(place), count)),
            b.shapeOf(x)),
        op.initial());
  }

  /** For each cell of the window, the elements that it meets as the window slides. */
  private static List<Value> cells(
      Builder b, Value input, Value fill, Shape window, Sliding sliding) {
    Value x =
        Padding.general(
            b,
            input,
            fill,
            b.indices(sliding.low()),
            b.indices(sliding.high()),
            sliding.baseDilations());
    Value last = b.mul(b.add(b.indices(window.sizes()), -1), b.indices(sliding.windowDilations()));
    return LongStream.range(0, window.count())
        .mapToObj(
            cell -> {
              Value first =
                  b.mul(
                      b.indices(Strides.coordinates(cell, window.sizes())),
                      b.indices(sliding.windowDilations()));
              Value limit = b.max(b.add(b.sub(b.shapeOf(x), last), first), first);
              return b.emit(
                  new StridedSlice(x, first, limit, b.indices(sliding.strides()), 0, 0, 0));
            })
        .toList();
  }

  private static @Nullable Value cholesky(Cholesky op, RewriteSite site) {
    if (!op.a().dtype().isFloat()) return null;
    Builder b = site.builder();
    return flipped(
        b, GaussianElimination.cholesky(b, flipped(b, op.a(), !op.lower())), !op.lower());
  }

  /** On the right, x a = b is solved as a' x' = b'. */
  private static @Nullable Value substitute(TriangularSolve op, RewriteSite site) {
    if (!op.a().dtype().isFloat()) return null;
    Builder b = site.builder();
    boolean transposed = (op.transposeA() != TriangularSolve.Kind.NO_TRANSPOSE) == op.leftSide();
    Value x =
        GaussianElimination.solve(
            b,
            flipped(b, op.a(), transposed),
            flipped(b, op.b(), !op.leftSide()),
            op.lower() != transposed,
            op.unitDiagonal());
    return flipped(b, x, !op.leftSide());
  }

  private static Value flipped(Builder b, Value matrices, boolean flip) {
    return flip ? b.moveAxis(matrices, matrices.rank() - 2, matrices.rank() - 1) : matrices;
  }
}
