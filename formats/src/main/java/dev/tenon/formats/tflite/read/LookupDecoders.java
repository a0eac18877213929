package dev.tenon.formats.tflite.read;

import static dev.tenon.formats.tflite.schema.Builtin.EMBEDDING_LOOKUP;
import static dev.tenon.formats.tflite.schema.Builtin.EMBEDDING_LOOKUP_SPARSE;
import static dev.tenon.formats.tflite.schema.Builtin.HASHTABLE_LOOKUP;
import static dev.tenon.formats.tflite.schema.Builtin.LSH_PROJECTION;
import static dev.tenon.formats.tflite.schema.Builtin.SKIP_GRAM;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Indexing.Gather;
import dev.tenon.core.nn.Integers.DequantizeRows;
import dev.tenon.core.nn.Projections.HashProjection;
import dev.tenon.core.nn.Projections.SkipGrams;
import dev.tenon.core.nn.Scatters.ScatterNd;
import dev.tenon.core.nn.Shapes.Range;
import dev.tenon.core.nn.Tables.Lookup;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.formats.tflite.schema.Options;
import java.util.List;
import java.util.Objects;
import java.util.function.UnaryOperator;

/** Decoders of embeddings, and of what turns text into their keys. */
final class LookupDecoders {
  private static final int SUM_COMBINER = 0;
  private static final int MEAN_COMBINER = 1;

  private LookupDecoders() {}

  @Decodes(value = EMBEDDING_LOOKUP, weights = true)
  static Value embedding(LiteNode node, Builder b) {
    Value table = node.input(1);
    Value ids = LiteNode.stored(b, node.input(0));
    if (table.dtype() != node.resultType()) return b.emit(new DequantizeRows(table, ids));
    return b.emit(
        new Gather(
            Objects.equals(table.type().quantization(), node.result().quantization())
                ? table
                : LiteNode.stored(b, table),
            ids,
            0,
            0));
  }

  /** The weighted rows are combined along the last axis of a sparse tensor of ids. */
  @Decodes(EMBEDDING_LOOKUP_SPARSE)
  static Value sparseEmbedding(LiteNode node, Builder b) {
    Value table = node.input(4);
    Value weights = b.along(0, Check.leastRank(table, 2).rank(), node.input(3));
    long axes = Check.rank(node.input(1), 2).size(1) - 1;
    Check.that(axes >= 0 && node.input(0).rank() == 1, "the ids are not a sparse tensor");
    Value places = b.slice(node.input(1), 1, 0, axes);
    UnaryOperator<Value> sums =
        rows ->
            b.emit(
                new ScatterNd(
                    places,
                    rows,
                    b.vector(
                        b.slice(node.input(2), 0, 0, axes),
                        b.extents(rows, Axes.range(1, rows.rank())))));
    Value sum = sums.apply(b.mul(b.emit(new Gather(table, node.input(0), 0, 0)), weights));
    int combiner = node.options().integer("combiner");
    if (combiner == SUM_COMBINER) return sum;
    Value total =
        combiner == MEAN_COMBINER
            ? sums.apply(weights)
            : b.unary(Unary.Kind.SQRT, sums.apply(b.mul(weights, weights)));
    Value empty =
        b.compare(Compare.Kind.EQUAL, sums.apply(b.add(b.mul(weights, 0), 1)), b.like(sum, 0));
    return b.div(sum, b.select(empty, b.like(sum, 1), total));
  }

  /** A key that is missing gets zeros, from a row that is put after the others. */
  @Decodes(HASHTABLE_LOOKUP)
  static List<Value> sortedTable(LiteNode node, Builder b) {
    Value rows = LiteNode.stored(b, node.input(2));
    Shape shape = Check.leastRank(rows, 1);
    Value count = b.index(shape.size(0));
    Value found =
        b.emit(
            new Lookup(
                node.input(1),
                b.emit(new Range(b.index(0), count, b.index(1))),
                node.input(0),
                count));
    Value padded = b.concat(List.of(rows, b.zeros(rows.dtype(), shape.with(0, Dim.ONE))), 0);
    return List.of(
        b.emit(new Gather(padded, found, 0, 0)),
        b.cast(b.compare(Compare.Kind.LESS, found, count), DType.U8));
  }

  @Decodes(SKIP_GRAM)
  static Value skipGrams(LiteNode node, Builder b) {
    Options o = node.options();
    return b.emit(
        new SkipGrams(
            node.input(0),
            o.integer("ngram_size"),
            o.integer("max_skip_size"),
            o.flag("include_all_ngrams")));
  }

  @Decodes(LSH_PROJECTION)
  static Value hashProjection(LiteNode node, Builder b) {
    int type = node.options().integer("type");
    Check.that(type == 1 || type == 2, "the projection is neither sparse nor dense");
    return b.emit(
        new HashProjection(
            node.input(0),
            LiteNode.stored(b, node.input(1)),
            node.optional(2).stream().toList(),
            type == 1));
  }
}
