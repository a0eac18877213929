package dev.tenon.core.eval.nn;

import dev.tenon.core.eval.kernel.Evaluates;
import dev.tenon.core.ir.Check;
import dev.tenon.core.nn.Detections.Detect;
import dev.tenon.core.nn.Detections.PoolPosition;
import dev.tenon.core.nn.Detections.Unpool;
import dev.tenon.core.nn.Window;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Strides;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;
import dev.tenon.core.tensor.TensorType;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.IntFunction;
import java.util.function.IntToDoubleFunction;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Reference kernels of the custom operators of vision models. */
final class DetectionKernels {
  private record Box(float top, float left, float bottom, float right) {
    float area() {
      return (bottom - top) * (right - left);
    }

    float overlap(Box other) {
      if (area() <= 0 || other.area() <= 0) return 0;
      float common =
          Math.max(Math.min(bottom, other.bottom) - Math.max(top, other.top), 0)
              * Math.max(Math.min(right, other.right) - Math.max(left, other.left), 0);
      return common / (area() + other.area() - common);
    }
  }

  private record Hit(int anchor, int label, float score) {}

  /** Sorting is stable, so of equal scores the earlier wins. */
  private static final Comparator<Hit> BEST_FIRST = Comparator.comparingDouble(hit -> -hit.score);

  private DetectionKernels() {}

  @Evaluates
  static List<Tensor> detect(Detect op, List<TensorType> types) {
    Map<Integer, Box> decoded = new HashMap<>();
    IntFunction<Box> boxes = anchor -> decoded.computeIfAbsent(anchor, _ -> decode(op, anchor));
    float[] scores = op.scores().tensor().toFloats();
    int width = (int) op.scores().shape().size(2);
    int background = width - op.classes();
    float least = (float) op.leastScore();
    List<Hit> hits = new ArrayList<>();
    for (int i = 0; i < scores.length; i++) {
      if (scores[i] >= least && i % width >= background)
        hits.add(new Hit(i / width, i % width - background, scores[i]));
    }
    Map<Integer, Hit> rows = new HashMap<>();
    List<Hit> kept;
    if (op.perClass() > 0) {
      kept =
          hits.stream()
              .collect(Collectors.groupingBy(Hit::label, TreeMap::new, Collectors.toList()))
              .values()
              .stream()
              .flatMap(alike -> suppress(op, boxes, alike, op.perClass()).stream())
              .sorted(BEST_FIRST)
              .limit(op.limit())
              .toList();
      for (Hit each : kept) rows.put(rows.size(), each);
    } else {
      Map<Integer, Hit> best = new LinkedHashMap<>();
      hits.forEach(
          hit -> best.merge(hit.anchor, hit, (old, next) -> next.score > old.score ? next : old));
      kept = suppress(op, boxes, best.values(), op.limit());
      for (int i = 0; i < kept.size(); i++) {
        int anchor = kept.get(i).anchor;
        List<Hit> labels =
            IntStream.range(0, op.classes())
                .mapToObj(
                    label -> new Hit(anchor, label, scores[anchor * width + background + label]))
                .sorted(BEST_FIRST)
                .limit(op.perBox())
                .toList();
        for (int j = 0; j < labels.size(); j++) rows.put(i * op.perBox() + j, labels.get(j));
      }
    }
    List<TensorBuffer> out = types.stream().map(TensorBuffer::new).toList();
    rows.forEach(
        (row, each) -> {
          Box box = boxes.apply(each.anchor);
          float[] corners = {box.top, box.left, box.bottom, box.right};
          for (int i = 0; i < corners.length; i++)
            out.getFirst().setDouble(4L * row + i, corners[i]);
          out.get(1).setDouble(row, each.label);
          out.get(2).setDouble(row, each.score);
        });
    out.getLast().setDouble(0, kept.size());
    return out.stream().map(TensorBuffer::freeze).toList();
  }

  private static Box decode(Detect op, long anchor) {
    Tensor anchors = op.anchors().tensor();
    IntToDoubleFunction code =
        i ->
            op.boxes().tensor().getDouble(anchor * op.boxes().shape().size(2) + i)
                / op.scales().get(i);
    float[] corners = new float[4];
    for (int axis = 0; axis < 2; axis++) {
      double size = anchors.getDouble(4 * anchor + 2 + axis);
      float centre =
          (float) (code.applyAsDouble(axis) * size + anchors.getDouble(4 * anchor + axis));
      float half = (float) (0.5 * StrictMath.exp(code.applyAsDouble(2 + axis)) * size);
      corners[axis] = centre - half;
      corners[2 + axis] = centre + half;
    }
    return new Box(corners[0], corners[1], corners[2], corners[3]);
  }

  private static List<Hit> suppress(
      Detect op, IntFunction<Box> boxes, Collection<Hit> candidates, int limit) {
    List<Hit> kept = new ArrayList<>();
    for (Hit next : candidates.stream().sorted(BEST_FIRST).toList()) {
      if (kept.size() == limit) break;
      Box box = boxes.apply(next.anchor);
      if (kept.stream()
          .noneMatch(each -> boxes.apply(each.anchor).overlap(box) > (float) op.mostOverlap()))
        kept.add(next);
    }
    return kept;
  }

  @Evaluates
  static Tensor poolPosition(PoolPosition op, TensorType type) {
    Tensor x = op.input().tensor();
    Window window = op.pool().explicitWindow();
    long[] sizes = type.shape().sizes();
    long[] image = x.shape().sizes();
    long height = op.extents().size(0);
    long width = op.extents().size(1);
    return Tensor.ofLongs(
        type,
        i -> {
          long best = 0;
          double max = -Float.MAX_VALUE;
          // Only the cells on the image are visited, since a window may be far larger.
          long[] pooled = Strides.coordinates(i, sizes);
          long top = pooled[1] * window.strides().get(0) - window.before().get(0);
          long left = pooled[2] * window.strides().get(1) - window.before().get(1);
          for (long row = Math.max(0, top); row < Math.min(top + height, image[1]); row++) {
            for (long column = Math.max(0, left);
                column < Math.min(left + width, image[2]);
                column++) {
              double value =
                  x.getDouble(
                      ((pooled[0] * image[1] + row) * image[2] + column) * image[3] + pooled[3]);
              if (value > max) {
                max = value;
                best = (row - top) * width + column - left;
              }
            }
          }
          return best;
        });
  }

  @Evaluates
  static Tensor unpool(Unpool op, TensorType type) {
    Tensor x = op.input().tensor();
    // The padding is half of what the windows together overhang the result by.
    List<Integer> before =
        Stream.of(0, 1)
            .map(
                axis ->
                    (int)
                        Math.max(
                            0,
                            (x.shape().size(axis + 1) - 1)
                                * (op.strides().get(axis) - op.extents().size(axis))
                                / 2))
            .toList();
    Window window = Window.of(op.strides(), List.of(1, 1), false).padded(before, before);
    long[] sizes = x.shape().sizes();
    TensorBuffer out = new TensorBuffer(type);
    for (long i = 0; i < x.count(); i++) {
      long cell = Check.index(op.positions().tensor().getLong(i), op.extents().count());
      long at = place(Strides.coordinates(i, sizes), cell, op.extents(), window, type.shape());
      if (at >= 0) out.copy(at, x, i);
    }
    return out.freeze();
  }

  /** Where in the image a cell of a pooled element's window lies, or -1 on the padding. */
  private static long place(long[] pooled, long cell, Shape extents, Window window, Shape image) {
    long[] within = {cell / extents.size(1), cell % extents.size(1)};
    for (int axis = 0; axis < 2; axis++) {
      pooled[axis + 1] =
          pooled[axis + 1] * window.strides().get(axis) - window.before().get(axis) + within[axis];
      if (pooled[axis + 1] < 0 || pooled[axis + 1] >= image.size(axis + 1)) return -1;
    }
    return Strides.offset(pooled, Strides.of(image));
  }
}
