package dev.tenon.core.eval.nn;

import dev.tenon.core.eval.kernel.Evaluates;
import dev.tenon.core.nn.Searches.Bucketize;
import dev.tenon.core.nn.Searches.NonMaxSuppression;
import dev.tenon.core.nn.Searches.NonZero;
import dev.tenon.core.nn.Searches.TopK;
import dev.tenon.core.nn.Searches.Unique;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Strides;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;
import dev.tenon.core.tensor.TensorType;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.PriorityQueue;
import java.util.stream.LongStream;

/** Reference kernels of the ops that find elements by their values. */
final class SearchKernels {
  private SearchKernels() {}

  @Evaluates(quantized = true)
  static List<Tensor> topK(TopK op, List<TensorType> types) {
    Tensor x = op.input().tensor();
    long length = x.shape().size(-1);
    long k = types.getFirst().shape().size(-1);
    TensorBuffer values = new TensorBuffer(types.get(0));
    TensorBuffer positions = new TensorBuffer(types.get(1));
    for (long row = 0; row * k < values.count(); row++) {
      long first = row * length;
      List<Long> order =
          LongStream.range(first, first + length)
              .boxed()
              .sorted((a, b) -> totalOrder(x, b, a))
              .limit(k)
              .toList();
      for (int i = 0; i < k; i++) {
        values.copy(row * k + i, x, order.get(i));
        positions.setLong(row * k + i, order.get(i) - first);
      }
    }
    return List.of(values.freeze(), positions.freeze());
  }

  /** NaN is above all numbers. */
  private static int totalOrder(Tensor x, long a, long b) {
    double order = ElementwiseKernels.order(x, a, x, b);
    return Double.isNaN(order)
        ? Double.compare(x.getDouble(a), x.getDouble(b))
        : (int) Math.signum(order);
  }

  @Evaluates(quantized = true)
  static List<Tensor> unique(Unique op, List<TensorType> types) {
    Tensor x = op.input().tensor();
    List<Long> firsts = new ArrayList<>();
    Map<Object, Integer> seen = new HashMap<>();
    Tensor positions =
        Tensor.ofLongs(
            types.get(1),
            i ->
                seen.computeIfAbsent(
                    identity(x, i),
                    _ -> {
                      firsts.add(i);
                      return firsts.size() - 1;
                    }));
    return List.of(x.gather(Shape.of(firsts.size()), i -> firsts.get((int) i)), positions);
  }

  /** Equal for the elements that compare equal: both zeros are one, and no two NaNs are. */
  private static Object identity(Tensor x, long index) {
    if (!x.dtype().isFloat()) return x.format(index);
    double value = x.getDouble(index);
    return Double.isNaN(value) ? new Object() : Double.valueOf(value + 0.0);
  }

  @Evaluates
  static Tensor nonZero(NonZero op, TensorType type) {
    Tensor x = op.input().tensor();
    long[] sizes = x.shape().sizes();
    long[] found =
        LongStream.range(0, x.count())
            .filter(i -> x.getDouble(i) != 0 || x.getImaginary(i) != 0)
            .toArray();
    return Tensor.ofLongs(
        type.with(Shape.of(found.length, sizes.length)),
        i -> Strides.coordinates(found[(int) (i / sizes.length)], sizes)[(int) (i % sizes.length)]);
  }

  /** The boundaries are f32, so as in C an integer is compared with them as an f32. */
  @Evaluates
  static Tensor bucketize(Bucketize op, TensorType type) {
    Tensor x = op.input().tensor();
    return Tensor.ofLongs(
        type,
        i -> {
          double value = x.dtype().isInteger() ? (float) x.getLong(i) : x.getDouble(i);
          int passed = 0;
          for (int end = op.boundaries().size(); passed < end; ) {
            int middle = (passed + end) >>> 1;
            if (value < op.boundaries().get(middle)) end = middle;
            else passed = middle + 1;
          }
          return passed;
        });
  }

  /** A box whose score has been decayed by the first {@code compared} picked ones. */
  private record Candidate(int box, float score, int compared) {}

  @Evaluates
  static List<Tensor> nonMaxSuppression(NonMaxSuppression op, List<TensorType> types) {
    float[] boxes = op.boxes().tensor().toFloats();
    float[] scores = op.scores().tensor().toFloats();
    float fatal = (float) op.fatalOverlap().tensor().getDouble(0);
    float least = (float) op.leastScore().tensor().getDouble(0);
    float sigma = (float) op.sigma().tensor().getDouble(0);
    PriorityQueue<Candidate> queue =
        new PriorityQueue<>(
            Comparator.comparingDouble((Candidate each) -> -each.score)
                .thenComparingInt(Candidate::box));
    for (int box = 0; box < scores.length; box++) {
      if (scores[box] > least) queue.add(new Candidate(box, scores[box], 0));
    }
    List<Candidate> picked = new ArrayList<>();
    while (picked.size() < types.getFirst().shape().count() && !queue.isEmpty()) {
      Candidate next = queue.remove();
      float score = next.score;
      for (int i = picked.size() - 1; i >= next.compared && score > least; i--) {
        float overlap = overlap(boxes, 4 * next.box, 4 * picked.get(i).box);
        if (overlap >= fatal) {
          score = Float.NEGATIVE_INFINITY;
        } else if (sigma > 0) {
          score *= (float) StrictMath.exp(-0.5f / sigma * overlap * overlap);
        }
      }
      if (score == next.score) {
        picked.add(next);
      } else if (score > least) {
        queue.add(new Candidate(next.box, score, picked.size()));
      }
    }
    return List.of(
        Tensor.ofLongs(types.get(0), i -> i < picked.size() ? picked.get((int) i).box : 0),
        Tensor.ofDoubles(types.get(1), i -> i < picked.size() ? picked.get((int) i).score : 0),
        Tensor.scalar(DType.I32, picked.size()));
  }

  /** Intersection over union. A box may be given by either pair of opposite corners. */
  private static float overlap(float[] boxes, int a, int b) {
    float shared = 1;
    float first = 1;
    float second = 1;
    for (int end = a + 2; a < end; a++, b++) {
      float low = Math.max(Math.min(boxes[a], boxes[a + 2]), Math.min(boxes[b], boxes[b + 2]));
      float high = Math.min(Math.max(boxes[a], boxes[a + 2]), Math.max(boxes[b], boxes[b + 2]));
      shared *= Math.max(0, high - low);
      first *= Math.abs(boxes[a + 2] - boxes[a]);
      second *= Math.abs(boxes[b + 2] - boxes[b]);
    }
    return first <= 0 || second <= 0 ? 0 : shared / (first + second - shared);
  }
}
