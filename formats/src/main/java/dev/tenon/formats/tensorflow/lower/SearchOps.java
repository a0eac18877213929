package dev.tenon.formats.tensorflow.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Searches.Bucketize;
import dev.tenon.core.nn.Searches.NonZero;
import dev.tenon.core.nn.Searches.TopK;
import dev.tenon.core.nn.Searches.Unique;
import dev.tenon.core.tensor.DType;
import dev.tenon.formats.tensorflow.graph.Lowers;
import dev.tenon.formats.tensorflow.graph.TfNode;
import java.util.List;
import java.util.function.UnaryOperator;

/** Ops that find elements by their values. */
final class SearchOps {

  private SearchOps() {}

  @Lowers(
      value = "TopKV2",
      outputs = {"values", "indices"})
  static List<Value> topK(TfNode node, Builder b) {
    List<Value> top = b.emitAll(new TopK(node.input(0), node.input(1)));
    return List.of(top.get(0), b.cast(top.get(1), node.dtype("index_type", DType.I32)));
  }

  /** The exact answer meets any target of recall. */
  @Lowers(
      value = "ApproxTopK",
      outputs = {"values", "indices"},
      limits = "Gives the exact answer; needs `aggregate_to_topk`")
  static List<Value> approxTopK(TfNode node, Builder b) {
    int last = node.input(0).rank() - 1;
    int axis = Check.axis(node.integer("reduction_dimension", -1), last + 1);
    if (!node.flag("aggregate_to_topk", true)) {
      throw Code.UNSUPPORTED_OP
          .refuse(
              "without aggregate_to_topk, the size of ApproxTopK's result depends on the device")
          .hint("set aggregate_to_topk=True");
    }
    UnaryOperator<Value> signed = x -> node.flag("is_max_k", true) ? x : b.neg(x);
    List<Value> top =
        b.emitAll(
            new TopK(
                signed.apply(b.moveAxis(node.input(0), axis, last)), b.index(node.integer("k"))));
    return List.of(
        b.moveAxis(signed.apply(top.get(0)), last, axis), b.moveAxis(top.get(1), last, axis));
  }

  @Lowers("NthElement")
  static Value nthElement(TfNode node, Builder b) {
    int last = Check.leastRank(node.input(0), 1).rank() - 1;
    Value n =
        node.flag("reverse", false)
            ? node.input(1)
            : b.sub(b.add(b.extent(node.input(0), last), -1), node.input(1));
    return b.gather(b.emitAll(new TopK(node.input(0), b.add(n, 1))).getFirst(), n, last);
  }

  /** A tie at the edge of the top counts as within it. */
  @Lowers({"InTopK", "InTopKV2"})
  static Value inTopK(TfNode node, Builder b) {
    Value scores = node.input(0);
    Check.rank(scores, 2);
    Value wanted =
        b.equal(b.expandDims(b.cast(node.input(1), DType.I32), 1), b.positions(scores, 1));
    Value own =
        b.reduce(Reduce.Kind.SUM, b.select(wanted, scores, b.like(scores, 0)), List.of(1), true);
    Value better =
        b.reduce(Reduce.Kind.SUM, b.cast(b.less(own, scores), DType.I32), List.of(1), false);
    Value k = node.is("InTopK") ? b.index(node.integer("k")) : b.cast(node.input(2), DType.I32);
    Value finite =
        b.reduce(
            Reduce.Kind.ALL, b.less(b.abs(scores), Double.POSITIVE_INFINITY), List.of(1), false);
    return b.and(
        b.less(better, k), b.and(finite, b.reduce(Reduce.Kind.ANY, wanted, List.of(1), false)));
  }

  @Lowers(
      value = {"Unique", "UniqueV2", "UniqueWithCounts", "UniqueWithCountsV2"},
      outputs = {"y", "idx", "count"},
      limits = "Vectors")
  static List<Value> unique(TfNode node, Builder b) {
    if (node.input(0).rank() > 1)
      throw Code.UNSUPPORTED_OP.refuse("%s is only supported for vectors", node.op());
    DType type = node.dtype("out_idx", DType.I32);
    List<Value> found = b.emitAll(new Unique(node.input(0), type));
    if (!node.is("UniqueWithCounts", "UniqueWithCountsV2")) return found;
    return List.of(
        found.get(0),
        found.get(1),
        b.cast(ScatterOps.tally(b, found.get(1), b.extent(found.get(0), 0)), type));
  }

  @Lowers("Where")
  static Value where(TfNode node, Builder b) {
    return b.emit(new NonZero(node.input(0)));
  }

  @Lowers("Bucketize")
  static Value bucketize(TfNode node, Builder b) {
    List<Float> boundaries = node.attribute("boundaries").getList().getFList();
    return b.emit(
        new Bucketize(node.input(0), boundaries.stream().map(Float::doubleValue).toList()));
  }

  /** A value's place in a sorted row is the number of elements before it. */
  @Lowers({"LowerBound", "UpperBound"})
  static Value searchSorted(TfNode node, Builder b) {
    Check.rank(node.input(0), 2);
    Check.rank(node.input(1), 2);
    Value sorted = b.expandDims(node.input(0), 1);
    Value values = b.expandDims(node.input(1), 2);
    Value before =
        node.is("LowerBound")
            ? b.less(sorted, values)
            : b.unary(Unary.Kind.NOT, b.less(values, sorted));
    return b.cast(
        b.reduce(Reduce.Kind.SUM, b.cast(before, DType.I32), List.of(2), false),
        node.dtype("out_type", DType.I32));
  }

  /** The elements of one vector that another lacks, and their positions. */
  @Lowers(
      value = "ListDiff",
      outputs = {"out", "idx"})
  static List<Value> listDiff(TfNode node, Builder b) {
    Check.rank(node.input(0), 1);
    Value differs =
        b.compare(Compare.Kind.NOT_EQUAL, b.expandDims(node.input(0), 1), node.input(1));
    Value kept =
        b.flatten(b.emit(new NonZero(b.reduce(Reduce.Kind.ALL, differs, List.of(1), false))));
    return List.of(
        b.gather(node.input(0), kept, 0), b.cast(kept, node.dtype("out_idx", DType.I32)));
  }
}
