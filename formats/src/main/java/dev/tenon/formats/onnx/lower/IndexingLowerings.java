package dev.tenon.formats.onnx.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.compose.Positions;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Checks.CheckedIndex;
import dev.tenon.core.nn.Indexing.Gather;
import dev.tenon.core.nn.Indexing.GatherNd;
import dev.tenon.core.nn.Indexing.OneHot;
import dev.tenon.core.nn.Layout.Pack;
import dev.tenon.core.nn.Rearrangements.ReverseSequence;
import dev.tenon.core.nn.Scatters.Scatter;
import dev.tenon.core.nn.Scatters.UpdateSlice;
import dev.tenon.core.nn.Searches.NonZero;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.formats.onnx.graph.LowersOnnx;
import dev.tenon.formats.onnx.graph.OnnxNode;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** Ops that read or write elements at positions that are data. */
final class IndexingLowerings {
  private static final Map<String, Scatter.Kind> REDUCTIONS =
      Map.of(
          "none", Scatter.Kind.REPLACE,
          "add", Scatter.Kind.SUM,
          "mul", Scatter.Kind.PROD,
          "max", Scatter.Kind.MAX,
          "min", Scatter.Kind.MIN);

  private IndexingLowerings() {}

  /** On the other axes the indices may be smaller than the data, and then cover its first part. */
  @LowersOnnx("GatherElements")
  static Value gatherElements(OnnxNode node, Builder b) {
    Value x = node.input(0);
    int axis = node.axis(0, x.rank());
    int last = x.rank() - 1;
    Value indices = checked(node.input(1), b.extent(x, axis), b);
    Check.rank(indices, x.rank());
    for (int other : Axes.others(List.of(axis), x.rank())) {
      if (!x.dim(other).surelyEquals(indices.dim(other)))
        x = b.slice(x, other, b.index(0), b.extent(indices, other));
    }
    Value picked =
        b.emit(new Gather(b.moveAxis(x, axis, last), b.moveAxis(indices, axis, last), last, last));
    return b.moveAxis(picked, last, axis);
  }

  @LowersOnnx("GatherND")
  static Value gatherNd(OnnxNode node, Builder b) {
    Value x = node.input(0);
    int batch = node.integer("batch_dims", 0);
    Check.that(
        batch >= 0 && batch < Math.min(x.rank(), node.input(1).rank()),
        "%s and %s do not share %d batch axes",
        x,
        node.input(1),
        batch);
    if (batch == 0) return b.emit(new GatherNd(x, checkedRows(node.input(1), x, b)));
    List<Value> each = coordinates(node.input(1), x, batch, b);
    int end = batch + each.size();
    Value merged =
        b.reshapeTo(
            x,
            b.extents(x, 0, batch),
            b.extent(x, Axes.range(batch, end)),
            b.extents(x, end, x.rank()));
    return b.emit(new Gather(merged, rowMajor(each, x, batch, b), batch, batch));
  }

  @LowersOnnx({"Scatter", "ScatterElements"})
  static Value scatterElements(OnnxNode node, Builder b) {
    Value x = node.input(0);
    int axis = node.axis(0, x.rank());
    Value indices = node.input(1);
    Check.rank(indices, x.rank());
    Check.shape(node.input(2), indices.shape());
    List<Value> each =
        Axes.range(0, x.rank()).stream()
            .map(i -> checked(i == axis ? indices : b.positions(indices, i), b.extent(x, i), b))
            .toList();
    Value cells = b.expandDims(b.flatten(rowMajor(each, x, 0, b)), 1);
    return b.reshapeTo(
        scatter(node, b.flatten(x), cells, b.flatten(node.input(2)), b), b.shapeOf(x));
  }

  @LowersOnnx("ScatterND")
  static Value scatterNd(OnnxNode node, Builder b) {
    Value x = node.input(0);
    return scatter(node, x, checkedRows(node.input(1), x, b), node.input(2), b);
  }

  private static Value scatter(OnnxNode node, Value x, Value indices, Value updates, Builder b) {
    String reduction = node.text("reduction", "none");
    Scatter.Kind kind = REDUCTIONS.get(reduction);
    if (kind == null) throw node.unsupported("the reduction '%s'", reduction);
    DType type = x.dtype() == DType.BOOL && kind != Scatter.Kind.REPLACE ? DType.I32 : x.dtype();
    Check.alike(x, updates);
    return b.cast(
        b.emit(new Scatter(kind, b.cast(x, type), indices, b.cast(updates, type))), x.dtype());
  }

  /** Writes a run of positions into each sequence of a cache. */
  @LowersOnnx("TensorScatter")
  static Value tensorScatter(OnnxNode node, Builder b) {
    Value cache = node.input(0);
    Value update = node.input(1);
    int axis = node.axis(-2, cache.rank());
    Check.that(axis > 0, "the axis is that of the batch");
    Check.shape(update, cache.shape().with(axis, Dim.UNKNOWN));
    String mode = node.text("mode", "linear");
    if (!mode.matches("linear|circular")) throw node.unsupported("the mode '%s'", mode);
    Value starts = node.has(2) ? node.sizes(2) : b.indices(0);
    boolean circular = mode.equals("circular");
    Value length = b.extent(update, axis);
    Value capacity = b.extent(cache, axis);
    if (!circular)
      starts = b.checked(CheckedIndex.Kind.CACHE_START, starts, b.add(b.sub(capacity, length), 1));
    if (!circular && starts.shape().product().is(1)) {
      return b.emit(
          new UpdateSlice(cache, update, b.perAxis(cache.rank(), axis, b.reshape(starts), 0)));
    }
    Value places = b.add(b.along(0, axis + 1, starts), b.iota(length));
    List<Value> each = new ArrayList<>();
    for (int i = 0; i < axis; i++) each.add(b.along(i, axis + 1, b.iota(b.extent(cache, i))));
    each.add(circular ? b.floorMod(places, capacity) : places);
    Value indices = b.emit(new Pack(b.broadcastTogether(each), axis + 1));
    return b.emit(new Scatter(Scatter.Kind.REPLACE, cache, indices, update));
  }

  @LowersOnnx("Compress")
  static Value compress(OnnxNode node, Builder b) {
    Value x = node.has("axis") ? node.input(0) : b.flatten(node.input(0));
    int axis = node.axis(0, x.rank());
    Check.rank(node.input(1), 1);
    Value kept = b.squeeze(b.emit(new NonZero(node.input(1))), 1);
    return b.gather(x, b.checked(kept, b.extent(x, axis)), axis);
  }

  /** Negative indices count from the end only from opset 11 on. */
  @LowersOnnx("OneHot")
  static Value oneHot(OnnxNode node, Builder b) {
    Value depth = whole(node.scalar(1), b);
    Value indices = whole(node.input(0), b);
    if (node.opset() >= 11) indices = SliceLowerings.fromFront(indices, depth, b);
    Value values = node.input(2);
    Check.shape(values, Shape.of(2));
    Value on = b.gather(values, b.index(1), 0);
    Value off = b.gather(values, b.index(0), 0);
    return b.emit(new OneHot(indices, depth, on, off, node.axis(-1, indices.rank() + 1)));
  }

  private static Value whole(Value x, Builder b) {
    return Positions.narrowed(b, x.dtype().isFloat() ? b.cast(x, DType.I64) : x);
  }

  @LowersOnnx("ReverseSequence")
  static Value reverseSequence(OnnxNode node, Builder b) {
    return b.emit(
        new ReverseSequence(
            node.input(0),
            node.sizes(1),
            node.integer("time_axis", 0),
            node.integer("batch_axis", 1)));
  }

  private static Value checkedRows(Value indices, Value x, Builder b) {
    List<Value> each = coordinates(indices, x, 0, b);
    return each.isEmpty() ? indices : b.emit(new Pack(each, indices.rank() - 1));
  }

  /** Takes apart rows of coordinates for the axes of a tensor from one on, and checks each. */
  private static List<Value> coordinates(Value indices, Value x, int first, Builder b) {
    long depth = Check.leastRank(indices, 1).size(-1);
    Check.that(first + depth <= x.rank(), "%d coordinates are too many for %s", depth, x);
    return Axes.range(0, (int) depth).stream()
        .map(
            i ->
                checked(
                    b.gather(indices, b.index(i), indices.rank() - 1), b.extent(x, first + i), b))
        .toList();
  }

  /** As i32 counted from the front. An index that is out of range ends the call. */
  private static Value checked(Value indices, Value extent, Builder b) {
    return b.checked(SliceLowerings.fromFront(Positions.narrowed(b, indices), extent, b), extent);
  }

  /** Merges coordinates on the axes of a tensor from one on into a position among their cells. */
  private static Value rowMajor(List<Value> coordinates, Value x, int first, Builder b) {
    Check.that(!coordinates.isEmpty(), "the indices have no coordinates");
    Value cell = coordinates.getFirst();
    for (int i = 1; i < coordinates.size(); i++)
      cell = b.add(b.mul(cell, b.extent(x, first + i)), coordinates.get(i));
    return cell;
  }
}
