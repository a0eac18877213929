package dev.tenon.formats.tensorflow.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Regions;
import dev.tenon.core.compose.Overlaps;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Indexing.Gather;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Scatters.UpdateSlice;
import dev.tenon.core.nn.Searches.NonMaxSuppression;
import dev.tenon.core.nn.Searches.TopK;
import dev.tenon.core.tensor.DType;
import dev.tenon.formats.tensorflow.graph.Lowers;
import dev.tenon.formats.tensorflow.graph.TfNode;
import java.util.List;
import java.util.function.BiFunction;
import java.util.function.BinaryOperator;
import java.util.function.UnaryOperator;

/** Non-maximum suppression. */
final class DetectionOps {
  private DetectionOps() {}

  @Lowers(
      value = {
        "NonMaxSuppression",
        "NonMaxSuppressionV2",
        "NonMaxSuppressionV3",
        "NonMaxSuppressionV4"
      },
      outputs = {"selected_indices", "valid_outputs"})
  static List<Value> hard(TfNode node, Builder b) {
    List<Value> picked = soft(node, b);
    return List.of(picked.get(0), picked.get(2));
  }

  /** With a positive sigma TensorFlow drops no box for its overlap. */
  @Lowers(
      value = "NonMaxSuppressionV5",
      outputs = {"selected_indices", "selected_scores", "valid_outputs"},
      limits = "With a sigma other than 0 it is written as a loop")
  static List<Value> soft(TfNode node, Builder b) {
    List<Value> given = node.inputs();
    BiFunction<Integer, Float, Value> optional =
        (index, otherwise) ->
            index < given.size()
                ? b.cast(given.get(index), DType.F32)
                : b.scalar(DType.F32, otherwise);
    Value sigma = optional.apply(5, 0f);
    Value fatal =
        b.select(
            b.equal(sigma, 0),
            Overlaps.justAbove(b, optional.apply(3, node.real("iou_threshold", 0.5f))),
            b.like(sigma, 2));
    List<Value> padded =
        b.emitAll(
            new NonMaxSuppression(
                b.cast(node.input(0), DType.F32),
                b.cast(node.input(1), DType.F32),
                node.input(2),
                fatal,
                optional.apply(4, -Float.MAX_VALUE),
                sigma,
                false));
    UnaryOperator<Value> trim =
        x ->
            node.flag("pad_to_max_output_size", false)
                ? x
                : b.slice(x, 0, b.index(0), padded.get(2));
    return List.of(
        trim.apply(padded.get(0)),
        b.cast(trim.apply(padded.get(1)), node.input(1).dtype()),
        padded.get(2));
  }

  /** Suppresses within each class of each image, then keeps each image's best. */
  @Lowers(
      value = "CombinedNonMaxSuppression",
      outputs = {"nmsed_boxes", "nmsed_scores", "nmsed_classes", "valid_detections"},
      limits = "Written as a loop")
  static List<Value> combined(TfNode node, Builder b) {
    Check.rank(node.input(0), 4);
    Check.rank(node.input(1), 3);
    Value images = b.extent(node.input(1), 0);
    Value classes = b.extent(node.input(1), 2);
    Value perClass = b.min(node.input(2), b.extent(node.input(1), 1));
    Value total =
        node.flag("pad_per_class", false)
            ? b.min(node.input(3), b.mul(node.input(2), classes))
            : node.input(3);
    List<Value> found = eachClass(node, b, perClass);
    Value candidates = b.mul(classes, perClass);
    Value scores =
        b.pad(
            b.reshapeTo(found.get(0), images, candidates),
            1,
            b.index(0),
            total,
            Double.NEGATIVE_INFINITY);
    List<Value> best = b.emitAll(new TopK(scores, total));
    Value zero = b.like(scores, 0);
    Value real = b.less(b.like(scores, Double.NEGATIVE_INFINITY), best.get(0));
    Value boxes =
        b.emit(
            new Gather(
                b.reshapeTo(found.get(1), images, candidates, b.index(4)),
                b.select(real, best.get(1), b.index(0)),
                1,
                1));
    return List.of(
        b.select(
            b.expandDims(real, 2),
            node.flag("clip_boxes", true) ? b.clamp(boxes, 0, 1) : boxes,
            zero),
        b.select(real, best.get(0), zero),
        b.select(real, b.cast(b.div(best.get(1), perClass), DType.F32), zero),
        b.reduce(Reduce.Kind.SUM, b.cast(real, DType.I32), List.of(1), false));
  }

  /**
   * The scores and boxes that survive, with a row for each image and class. Spare places score
   * minus infinity.
   */
  private static List<Value> eachClass(TfNode node, Builder b, Value limit) {
    Value classes = b.extent(node.input(1), 2);
    Value scores = b.flatten(b.moveAxis(node.input(1), 2, 1), 2);
    Value boxes = b.flatten(b.moveAxis(node.input(0), 2, 1), 2, 3);
    Value sharing = b.div(classes, b.extent(node.input(0), 2));
    Value rows = b.extent(scores, 0);
    Value zero = b.like(scores, 0);
    List<Value> settings = List.of(Overlaps.justAbove(b, node.input(4)), node.input(5));
    List<Value> initial =
        List.of(
            b.index(0),
            b.broadcastTo(zero, b.vector(rows, limit)),
            b.broadcastTo(zero, b.vector(rows, limit, b.index(4))));
    return Regions.loop(
            b,
            initial,
            initial.stream().map(Value::type).toList(),
            (on, carried) -> List.of(on.less(carried.getFirst(), rows)),
            (on, carried) -> {
              Value row = carried.getFirst();
              Value mine = on.gather(boxes, on.div(row, sharing), 0);
              List<Value> picked =
                  on.emitAll(
                      new NonMaxSuppression(
                          mine,
                          on.gather(scores, row, 0),
                          limit,
                          settings.get(0),
                          settings.get(1),
                          zero,
                          false));
              BinaryOperator<Value> store =
                  (all, one) ->
                      on.emit(
                          new UpdateSlice(
                              all, on.expandDims(one, 0), on.perAxis(all.rank(), 0, row, 0)));
              Value kept =
                  on.select(
                      on.less(on.iota(limit), picked.get(2)),
                      picked.get(1),
                      on.like(zero, Double.NEGATIVE_INFINITY));
              return List.of(
                  on.add(row, 1),
                  store.apply(carried.get(1), kept),
                  store.apply(carried.get(2), on.gather(mine, picked.get(0), 0)));
            })
        .subList(1, 3);
  }
}
