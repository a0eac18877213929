package dev.tenon.formats.tensorflow.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.compose.WindowSlices;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.Window;
import dev.tenon.core.nn.Windowed;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.formats.tensorflow.graph.Lowers;
import dev.tenon.formats.tensorflow.graph.TfNode;
import java.util.List;
import java.util.stream.IntStream;

/** Ops that are written with the cells of a sliding window. */
final class PatchOps {
  private PatchOps() {}

  @Lowers({"ExtractImagePatches", "ExtractVolumePatches"})
  static Value patches(TfNode node, Builder b) {
    int rank = node.is("ExtractImagePatches") ? 4 : 5;
    return b.concat(taps(node, extents(node, "ksizes", rank)).all(b, node.input(0), 0), rank - 1);
  }

  /** Of equal elements, the first in the window wins. */
  @Lowers(
      value = "MaxPoolWithArgmax",
      outputs = {"output", "argmax"},
      limits = "Floats")
  static List<Value> maxAndPosition(TfNode node, Builder b) {
    Value x = node.input(0);
    Check.type(DType::isFloat, x);
    WindowSlices taps = taps(node, extents(node, "ksize", 4));
    List<Value> values = taps.all(b, x, Double.NEGATIVE_INFINITY);
    List<Value> places = taps.all(b, IndexingOps.serials(b, x), -1);
    Value best = values.getFirst();
    Value place = places.getFirst();
    for (int cell = 1; cell < values.size(); cell++) {
      Value better = b.binary(Binary.Kind.OR, b.less(best, values.get(cell)), b.less(place, 0));
      best = b.select(better, values.get(cell), best);
      place = b.select(better, places.get(cell), place);
    }
    if (!node.flag("include_batch_in_index", false))
      place = b.floorMod(place, b.extent(x, List.of(1, 2, 3)));
    return List.of(best, b.cast(place, node.dtype("Targmax", DType.I64)));
  }

  private static Shape extents(TfNode node, String attribute, int rank) {
    List<Integer> sizes = new DataFormat(rank, false).spatial(node.integers(attribute), 1);
    return Shape.generate(sizes.size(), axis -> Dim.of(sizes.get(axis)));
  }

  /** Grayscale dilation: the largest sum of a pixel and the filter's cell over it. */
  @Lowers(value = "Dilation2D", limits = "Floats")
  static Value dilation(TfNode node, Builder b) {
    WindowSlices taps = taps(node, Check.rank(node.input(1), 3).slice(0, 2));
    Value cells = b.flatten(node.input(1), 2);
    Check.type(DType::isFloat, cells);
    List<Value> under = taps.all(b, node.input(0), Double.NEGATIVE_INFINITY);
    return IntStream.range(0, under.size())
        .mapToObj(i -> b.add(under.get(i), b.gather(cells, b.index(i), 0)))
        .reduce(b.like(cells, -cells.dtype().largest()), b::max);
  }

  private static WindowSlices taps(TfNode node, Shape extents) {
    DataFormat format = new DataFormat(extents.rank() + 2, false);
    Check.rank(node.input(0), format.rank());
    Window window =
        Window.of(
            format.spatial(node.integers("strides"), 1),
            format.spatial(node.integers("rates"), 1),
            node.string("padding").equals("SAME"));
    window.output(Windowed.spatial(node.input(0)), extents); // Refuses a window that does not fit.
    return new WindowSlices(window, extents);
  }
}
