package dev.tenon.formats.stablehlo.write;

import static java.util.Collections.nCopies;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Regions;
import dev.tenon.core.collect.Lists;
import dev.tenon.core.hlo.Addressing;
import dev.tenon.core.hlo.HloIndexing.HloGather;
import dev.tenon.core.hlo.HloIndexing.HloScatter;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Checks.CheckedIndex;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.Images.Resize;
import dev.tenon.core.nn.Indexing.Gather;
import dev.tenon.core.nn.Indexing.GatherNd;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Scatters.Scatter;
import dev.tenon.core.nn.Scatters.ScatterNd;
import dev.tenon.core.nn.Scatters.Segment;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.Arrays;
import java.util.List;
import java.util.function.Function;
import java.util.function.LongUnaryOperator;
import java.util.stream.LongStream;

/** The ops that read or write at given positions, as gathers and scatters. */
final class IndexingPrimitives {
  static final List<Rule> RULES =
      List.of(
          Rule.of("uncheckedIndex", CheckedIndex.class, IndexingPrimitives::uncheckedIndex),
          Rule.of("gather", Gather.class, IndexingPrimitives::gather),
          Rule.of("gatherNd", GatherNd.class, IndexingPrimitives::gatherNd),
          Rule.of("scatter", Scatter.class, IndexingPrimitives::scatter),
          Rule.of("scatterNd", ScatterNd.class, IndexingPrimitives::scatterNd),
          Rule.of("segment", Segment.class, IndexingPrimitives::segment),
          Rule.of("resize", Resize.class, IndexingPrimitives::resize));

  private IndexingPrimitives() {}

  /** No op of StableHLO can fail. */
  private static Value uncheckedIndex(CheckedIndex op, RewriteSite site) {
    return op.indices();
  }

  private static Value gather(Gather op, RewriteSite site) {
    Builder b = site.builder();
    Value x = op.input();
    Value indices = op.indices();
    int axis = op.axis();
    // Shape arithmetic must be in slices, since XLA works it out ahead and cannot see through a
    // gather.
    if (indices.isConstant()
        && op.batchAxes() == 0
        && indices.rank() <= 1
        && indices.shape().count() > 0
        && (indices.rank() == 0
            || (x.rank() == 1 && indices.shape().count() <= Value.MOST_TRACKED))) {
      Value picked =
          b.concat(
              Arrays.stream(indices.tensor().toLongs())
                  .mapToObj(i -> b.slice(x, axis, i, 1))
                  .toList(),
              axis);
      return indices.rank() == 0 ? b.squeeze(picked, axis) : picked;
    }
    List<Integer> batch = Axes.range(0, op.batchAxes());
    List<Integer> windows =
        Lists.concat(
            Axes.range(op.batchAxes(), axis),
            Axes.range(axis + indices.rank() - op.batchAxes(), site.shape().rank()));
    Value sizes =
        b.vector(
            b.indices(nCopies(op.batchAxes(), 1)),
            b.extents(x, op.batchAxes(), axis),
            b.index(1),
            b.extents(x, axis + 1, x.rank()));
    return b.emit(
        new HloGather(
            x,
            indices,
            sizes,
            new Addressing(windows, List.of(axis), batch, batch, List.of(axis), indices.rank())));
  }

  private static Value gatherNd(GatherNd op, RewriteSite site) {
    Builder b = site.builder();
    Value x = op.input();
    int depth = (int) op.indices().shape().size(-1);
    Value sizes = b.vector(b.indices(nCopies(depth, 1)), b.extents(x, depth, x.rank()));
    return b.emit(new HloGather(x, op.indices(), sizes, leading(x, op.indices())));
  }

  /** The last axis of the indices holds the leading coordinates of whole slices. */
  private static Addressing leading(Value x, Value indices) {
    List<Integer> indexed = Axes.range(0, (int) indices.shape().size(-1));
    int last = indices.rank() - 1;
    return new Addressing(
        Axes.range(last, last + x.rank() - indexed.size()),
        indexed,
        List.of(),
        List.of(),
        indexed,
        last);
  }

  private static Value scatter(Scatter op, RewriteSite site) {
    Builder b = site.builder();
    Value x = op.input();
    Block combiner =
        op.kind() == Scatter.Kind.REPLACE
            ? Regions.block(
                b, nCopies(2, TensorType.of(x.dtype())), (_, pair) -> List.of(pair.get(1)))
            : Primitives.combining(b, Reduce.Kind.valueOf(op.kind().name()).step(), x.dtype());
    return scattered(b, x, op.indices(), op.updates(), combiner);
  }

  private static Value scatterNd(ScatterNd op, RewriteSite site) {
    Builder b = site.builder();
    DType type = op.updates().dtype();
    return scattered(
        b,
        b.broadcastTo(b.scalar(type, 0), op.shape()),
        op.indices(),
        op.updates(),
        Primitives.combining(b, type == DType.BOOL ? Binary.Kind.OR : Binary.Kind.ADD, type));
  }

  /** A scatter leaves out negative ids, as a segment must. */
  private static Value segment(Segment op, RewriteSite site) {
    Builder b = site.builder();
    Value x = op.input();
    Value empty =
        b.broadcastTo(
            b.like(x, op.identity()),
            b.vector(b.cast(op.count(), DType.I32), b.extents(x, op.ids().rank(), x.rank())));
    return scattered(
        b,
        empty,
        b.expandDims(op.ids(), op.ids().rank()),
        x,
        Primitives.combining(b, Reduce.Kind.valueOf(op.kind().name()).step(), x.dtype()));
  }

  private static Value scattered(Builder b, Value x, Value indices, Value updates, Block combiner) {
    return b.emitAll(
            new HloScatter(List.of(x), indices, List.of(updates), leading(x, indices), combiner))
        .getFirst();
  }

  /** Which pixels are read depends on rounding, so it is worked out here, for fixed sizes only. */
  private static Value resize(Resize op, RewriteSite site) {
    Builder b = site.builder();
    Value x = op.input();
    for (int axis : List.of(2, 1)) {
      long from = x.shape().size(axis);
      long to = site.shape().size(axis);
      Function<LongUnaryOperator, Value> positions =
          source -> b.indices(LongStream.range(0, to).map(source).toArray());
      if (op.kind() == Resize.Kind.NEAREST) {
        x = b.gather(x, positions.apply(i -> op.nearest(i, from, to)), axis);
        continue;
      }
      Value low = b.gather(x, positions.apply(i -> op.between(i, from, to).low()), axis);
      Value high = b.gather(x, positions.apply(i -> op.between(i, from, to).high()), axis);
      Value fractions =
          Value.of(
              Tensor.ofDoubles(
                  TensorType.of(x.dtype(), to), i -> op.between(i, from, to).fraction()));
      x = b.add(low, b.mul(b.sub(high, low), b.along(axis, x.rank(), fractions)));
    }
    return x;
  }
}
