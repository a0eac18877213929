package dev.tenon.formats.onnx.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.collect.Lists;
import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Layout.Pack;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Scatters.Segment;
import dev.tenon.core.nn.Texts.Ngrams;
import dev.tenon.core.tensor.DType;
import dev.tenon.formats.onnx.graph.LowersOnnx;
import dev.tenon.formats.onnx.graph.OnnxNode;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/** Strings, and features of sequences of tokens. */
final class TextLowerings {
  private enum Weighting {
    TF,
    IDF,
    TFIDF
  }

  private TextLowerings() {}

  /** Each pair of strings is a row with one bigram. */
  @LowersOnnx("StringConcat")
  static Value concat(OnnxNode node, Builder b) {
    List<Value> sides = b.broadcastTogether(List.of(node.input(0), node.input(1)));
    int rank = sides.getFirst().rank();
    Value pairs = b.emit(new Pack(sides, rank));
    return b.squeeze(b.emitAll(new Ngrams(pairs, List.of(), 2, "")).getFirst(), rank);
  }

  /** The pool lists the known unigrams, then the bigrams, and so on. */
  @LowersOnnx("TfIdfVectorizer")
  static Value tfIdf(OnnxNode node, Builder b) {
    Value given = node.input(0);
    Check.that(given.rank() <= 2, "expected one sequence or a batch of them, but got %s", given);
    Value rows = b.flatten(given, given.rank() == 2 ? 1 : 0);
    Value pool = pool(node);
    if (rows.dtype().isInteger()) rows = b.cast(rows, DType.I64);
    List<Integer> starts =
        Lists.concat(node.integers("ngram_counts"), List.of(Limit.narrow(pool.shape().count())));
    List<Integer> columns = node.integers("ngram_indexes");
    Check.that(!columns.isEmpty() && Collections.min(columns) >= 0, "an n-gram has no column");
    List<Value> each = new ArrayList<>();
    for (int n = 1; n < starts.size(); n++) {
      long size = (long) starts.get(n) - starts.get(n - 1);
      Check.that(size >= 0 && size % n == 0, "%d tokens are no list of %d-grams", size, n);
      Value grams = b.reshape(b.slice(pool, 0, starts.get(n - 1), size), size / n, n);
      if (size > 0) each.add(counts(node, rows, grams, b));
    }
    Value width = b.index(Collections.max(columns) + 1L);
    Value byColumn =
        b.emit(new Segment(Segment.Kind.SUM, b.concat(each, 0), b.indices(columns), width));
    Value counts = b.moveAxis(byColumn, 0, 1);
    Weighting mode = node.choice("mode", Weighting.TF);
    if (mode == Weighting.IDF) counts = b.clamp(counts, 0, 1);
    if (mode != Weighting.TF && node.has("weights"))
      counts = b.mul(counts, Value.of(node.tensor("weights")));
    return given.rank() == 2 ? counts : b.squeeze(counts, 0);
  }

  private static Value pool(OnnxNode node) {
    return Value.of(node.tensor(node.has("pool_int64s") ? "pool_int64s" : "pool_strings"));
  }

  /** How often each n-gram of one length is in each row, as [n-grams, rows]. */
  private static Value counts(OnnxNode node, Value rows, Value grams, Builder b) {
    long n = grams.shape().size(1);
    Value counts =
        b.broadcastTo(b.scalar(DType.F32, 0), b.vector(b.extent(grams, 0), b.extent(rows, 0)));
    if (n < node.integer("min_gram_length") || n > node.integer("max_gram_length")) return counts;
    long widest = n == 1 ? 1 : node.integer("max_skip_count") + 1L;
    Limit.REPEATED_PARTS.check(n * widest, "a search for n-grams");
    for (long step = 1; step <= widest; step++) {
      Value starts = b.iota(b.relu(b.sub(b.extent(rows, 1), b.index((n - 1) * step))));
      Value places = b.add(b.expandDims(starts, 1), b.mul(b.iota(b.index(n)), b.index(step)));
      Value same = b.equal(b.gather(rows, places, 1), b.reshape(grams, -1, 1, 1, n));
      Value found = b.cast(b.reduce(Reduce.Kind.ALL, same, List.of(3), false), DType.F32);
      counts = b.add(counts, b.reduce(Reduce.Kind.SUM, found, List.of(2), false));
    }
    return counts;
  }
}
