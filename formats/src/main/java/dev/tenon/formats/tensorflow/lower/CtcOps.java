package dev.tenon.formats.tensorflow.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.Layout.Pack;
import dev.tenon.core.nn.Reductions.ArgReduce;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Searches.BeamSearch;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.formats.tensorflow.graph.Lowers;
import dev.tenon.formats.tensorflow.graph.TfNode;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** The decoders of connectionist temporal classification. Their scores are [time, batch, class]. */
final class CtcOps {
  private CtcOps() {}

  /** The last result is the negated sum of the chosen scores, whatever its name says. */
  @Lowers(
      value = "CTCGreedyDecoder",
      outputs = {"decoded_indices", "decoded_values", "decoded_shape", "log_probability"})
  static List<Value> greedy(TfNode node, Builder b) {
    Value lengths = lengths(node, b);
    Value scores = b.transpose(node.input(0), List.of(1, 0, 2));
    Value classes = b.extent(scores, 2);
    int given = node.integer("blank_index", -1);
    Value blank = given < 0 ? b.add(classes, given) : b.index(given);
    b.require(
        b.within(blank, b.index(0), b.add(classes, -1)),
        "the blank index " + given + " is not one of {0} classes",
        classes);
    Value best = b.emit(new ArgReduce(ArgReduce.Kind.MAX, scores, 2, DType.I32));
    Value within = b.less(b.positions(best, 1), b.expandDims(lengths, 1));
    Value kept = b.and(within, b.compare(Compare.Kind.NOT_EQUAL, best, blank));
    if (node.flag("merge_repeated", false)) {
      Value before =
          b.slice(b.pad(best, 1, b.index(1), b.index(0), -1), 1, b.index(0), b.extent(best, 1));
      kept = b.and(kept, b.compare(Compare.Kind.NOT_EQUAL, best, before));
    }
    Value chosen =
        b.select(within, b.reduce(Reduce.Kind.MAX, scores, List.of(2), false), b.like(scores, 0));
    List<Value> results = new ArrayList<>(decoded(b, best, kept).parts());
    results.add(b.neg(b.reduce(Reduce.Kind.SUM, chosen, List.of(1), true)));
    return results;
  }

  @Lowers(
      value = "CTCBeamSearchDecoder",
      outputs = {
        "decoded_indices*top_paths",
        "decoded_values*top_paths",
        "decoded_shape*top_paths",
        "log_probability"
      },
      support = Lowers.Support.RUNS)
  static List<Value> beamSearch(TfNode node, Builder b) {
    int count = node.integer("top_paths");
    Limit.REPEATED_PARTS.check(count, "a beam search");
    List<Value> found =
        b.emitAll(
            new BeamSearch(
                node.input(0),
                lengths(node, b),
                node.integer("beam_width"),
                count,
                node.flag("merge_repeated", true)));
    List<SparseTensor> paths =
        IntStream.range(0, count)
            .mapToObj(i -> b.gather(found.getFirst(), b.index(i), 1))
            .map(labels -> decoded(b, labels, b.less(b.index(-1), labels)))
            .toList();
    return Stream.concat(
            IntStream.range(0, 3)
                .boxed()
                .flatMap(i -> paths.stream().map(path -> path.parts().get(i))),
            Stream.of(found.get(1)))
        .toList();
  }

  private static Value lengths(TfNode node, Builder b) {
    Value scores = node.input(0);
    Value lengths = node.input(1);
    Check.shape(lengths, Shape.of(Check.rank(scores, 3).dim(1)));
    b.require(
        b.and(
            b.equal(b.extent(lengths, 0), b.extent(scores, 1)),
            b.compare(Compare.Kind.LESS_EQUAL, lengths, b.extent(scores, 0))),
        "the sequence lengths {0} do not suit scores of the shape {1}",
        lengths,
        b.shapeOf(scores));
    return lengths;
  }

  /** The kept labels of a matrix, moved to the start of their rows. */
  private static SparseTensor decoded(Builder b, Value labels, Value kept) {
    RowPartition rows =
        RowPartition.ofLengths(
            b, b.reduce(Reduce.Kind.SUM, b.cast(kept, DType.I32), List.of(1), false));
    return new SparseTensor(
        b.cast(b.emit(new Pack(List.of(rows.rowIds(b), rows.columns(b)), 1)), DType.I64),
        b.cast(
            b.gather(b.flatten(labels), SparseTensor.positionsOf(b, b.flatten(kept)), 0),
            DType.I64),
        b.cast(b.vector(rows.rows(b), rows.width(b)), DType.I64));
  }
}
