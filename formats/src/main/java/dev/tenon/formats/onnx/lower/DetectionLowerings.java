package dev.tenon.formats.onnx.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Regions;
import dev.tenon.core.compose.Overlaps;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Indexing.GatherNd;
import dev.tenon.core.nn.Layout.Pack;
import dev.tenon.core.nn.Scatters.UpdateSlice;
import dev.tenon.core.nn.Searches.NonMaxSuppression;
import dev.tenon.core.nn.Searches.NonZero;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.formats.onnx.graph.LowersOnnx;
import dev.tenon.formats.onnx.graph.OnnxNode;
import java.util.List;
import java.util.function.BiFunction;

/** Non-maximum suppression. */
final class DetectionLowerings {
  private DetectionLowerings() {}

  /** Gives a row of image, class and box for each box that is kept. */
  @LowersOnnx("NonMaxSuppression")
  static Value suppress(OnnxNode node, Builder b) {
    Value boxes = corners(node, b);
    Check.shape(node.input(1), Shape.of(boxes.dim(0), Dim.UNKNOWN, boxes.dim(1)));
    Value classes = b.extent(node.input(1), 1);
    Value scores = b.flatten(node.input(1), 2);
    // With no threshold even a score of minus infinity counts.
    if (!node.has(4)) scores = b.max(scores, b.like(scores, -Float.MAX_VALUE));
    Value picks = picks(node, boxes, scores, classes, b);
    Value found = b.emit(new NonZero(b.less(b.index(-1), picks)));
    Value row = b.cast(b.gather(found, b.index(0), 1), DType.I32);
    List<Value> columns =
        List.of(b.div(row, classes), b.floorMod(row, classes), b.emit(new GatherNd(picks, found)));
    return b.cast(b.emit(new Pack(columns, 1)), DType.I64);
  }

  /** The IR's op does not care which axis comes first, so x and y need not change places. */
  private static Value corners(OnnxNode node, Builder b) {
    Value boxes = node.input(0);
    Check.shape(boxes, Shape.partial(-1, -1, 4));
    if (!node.flag("center_point_box", false)) return boxes;
    Value centres = b.slice(boxes, 2, 0, 2);
    Value halves = b.mul(b.slice(boxes, 2, 2, 2), 0.5);
    return b.concat(List.of(b.sub(centres, halves), b.add(centres, halves)), 2);
  }

  /** The boxes that are kept for each image and class, with -1 in the spare places. */
  private static Value picks(OnnxNode node, Value boxes, Value scores, Value classes, Builder b) {
    Value wanted = node.has(2) ? b.relu(b.reshape(node.sizes(2))) : b.index(0);
    Value limit = b.min(wanted, b.extent(boxes, 1));
    Value zero = b.like(scores, 0);
    Value fatal = Overlaps.justAbove(b, node.has(3) ? node.scalar(3) : zero);
    Value least = node.has(4) ? node.scalar(4) : b.like(scores, Double.NEGATIVE_INFINITY);
    BiFunction<Builder, Value, Value> one =
        (on, row) -> {
          Value mine = on.gather(boxes, on.div(row, classes), 0);
          List<Value> picked =
              on.emitAll(
                  new NonMaxSuppression(
                      mine, on.gather(scores, row, 0), limit, fatal, least, zero, false));
          Value real = on.less(on.iota(limit), picked.get(2));
          return on.expandDims(on.select(real, picked.get(0), on.index(-1)), 0);
        };
    if (scores.dim(0).is(1)) return one.apply(b, b.index(0));
    Value rows = b.extent(scores, 0);
    return Regions.repeat(
            b,
            rows,
            List.of(b.broadcastTo(b.index(-1), b.vector(rows, limit))),
            (on, row, state) ->
                List.of(
                    on.emit(
                        new UpdateSlice(
                            state.getFirst(), one.apply(on, row), on.perAxis(2, 0, row, 0)))))
        .getFirst();
  }
}
