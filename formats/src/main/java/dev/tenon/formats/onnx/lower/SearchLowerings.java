package dev.tenon.formats.onnx.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Regions;
import dev.tenon.core.compose.RunTimeAxes;
import dev.tenon.core.compose.Sorting;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Scatters.Segment;
import dev.tenon.core.nn.Searches.NonZero;
import dev.tenon.core.nn.Searches.TopK;
import dev.tenon.core.nn.Searches.Unique;
import dev.tenon.core.tensor.DType;
import dev.tenon.formats.onnx.graph.LowersOnnx;
import dev.tenon.formats.onnx.graph.OnnxNode;
import java.util.List;
import java.util.function.UnaryOperator;

/** Ops that find elements by their values. */
final class SearchLowerings {
  private SearchLowerings() {}

  /** The result is always sorted, which {@code sorted=0} allows too. */
  @LowersOnnx("TopK")
  static List<Value> topK(OnnxNode node, Builder b) {
    Value x = node.input(0);
    int axis = node.axis(-1, x.rank());
    int last = x.rank() - 1;
    Value k = node.has("k") ? b.index(node.integer("k")) : b.reshape(node.sizes(1));
    UnaryOperator<Value> ordered =
        each -> node.flag("largest", true) ? each : Sorting.flipped(b, each);
    List<Value> top = b.emitAll(new TopK(ordered.apply(b.moveAxis(x, axis, last)), k));
    return List.of(
        b.moveAxis(ordered.apply(top.get(0)), last, axis),
        b.cast(b.moveAxis(top.get(1), last, axis), DType.I64));
  }

  /** As in ONNX Runtime and NumPy, a scalar counts as a vector. */
  @LowersOnnx("NonZero")
  static Value nonZero(OnnxNode node, Builder b) {
    Value x = node.input(0);
    return b.moveAxis(b.emit(new NonZero(x.rank() == 0 ? b.flatten(x) : x)), 1, 0);
  }

  /**
   * Gives the distinct slices, where each first occurs, which one each slice is, and the counts.
   */
  @LowersOnnx("Unique")
  static List<Value> unique(OnnxNode node, Builder b) {
    Value x = node.has("axis") ? node.input(0) : b.flatten(node.input(0));
    int axis = node.axis(0, x.rank());
    Value rows = b.flatten(b.moveAxis(x, axis, 0), 1);
    if (rows.dtype() == DType.BOOL) rows = b.cast(rows, DType.I32);
    Value length = b.extent(rows, 0);
    Value ids = numbered(rows, b);
    Value count = b.extent(b.emitAll(new Unique(ids, DType.I32)).getFirst(), 0);
    Value firsts = b.emit(new Segment(Segment.Kind.MIN, b.iota(length), ids, count));
    if (node.flag("sorted", true)) {
      if (x.dtype() == DType.STRING) throw node.unsupported("sorting strings");
      Value order = Sorting.lexicographicOrder(b, b.gather(rows, firsts, 0));
      firsts = b.gather(firsts, order, 0);
      ids = b.gather(RunTimeAxes.inverse(b, order), ids, 0);
    }
    Value ones = b.broadcastTo(b.index(1), b.vector(length));
    return List.of(
        b.gather(x, firsts, axis),
        b.cast(firsts, DType.I64),
        b.cast(ids, DType.I64),
        b.cast(b.emit(new Segment(Segment.Kind.SUM, ones, ids, count)), DType.I64));
  }

  /** Gives equal rows the same number, counting in order of appearance. */
  private static Value numbered(Value rows, Builder b) {
    if (rows.dim(1).is(1)) return numberedElements(b.flatten(rows), b);
    Value length = b.extent(rows, 0);
    return Regions.repeat(
            b,
            b.extent(rows, 1),
            List.of(b.broadcastTo(b.index(0), b.vector(length))),
            (on, column, state) -> {
              Value before = on.cast(state.getFirst(), DType.I64);
              Value here = on.cast(numberedElements(on.gather(rows, column, 1), on), DType.I64);
              Value pairs = on.add(on.mul(before, on.cast(length, DType.I64)), here);
              return List.of(numberedElements(pairs, on));
            })
        .getFirst();
  }

  private static Value numberedElements(Value vector, Builder b) {
    return b.emitAll(new Unique(vector, DType.I32)).get(1);
  }
}
