package dev.tenon.driver.verify;

import dev.tenon.core.collect.Lists;
import dev.tenon.core.hlo.HloElementwise;
import dev.tenon.core.hlo.HloLinear.Convolution;
import dev.tenon.core.hlo.HloLinear.DotGeneral;
import dev.tenon.core.hlo.HloReductions.HloMap;
import dev.tenon.core.hlo.HloReductions.HloReduce;
import dev.tenon.core.hlo.HloReductions.HloSort;
import dev.tenon.core.hlo.HloReductions.ReduceWindow;
import dev.tenon.core.hlo.Sliding;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Strides;
import dev.tenon.core.tensor.Tensor;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;

/**
 * A box within the results of a StableHLO op on constants. A smaller op of the same kind computes
 * just that box, so the reference evaluator can check a large op at a small cost.
 */
final class Excerpt {
  private static final long MOST_ELEMENTS = 256;

  /** A run of a region costs the reference evaluator about as much as this many products. */
  private static final long REGION_COST = 100;

  /** In products. A box is smaller if it would cost more, but has at least one element. */
  private static final long MOST_COST = 200_000;

  private final Op whole;
  private final long[] first;
  private final long[] sizes;

  private Excerpt(Op whole, long[] first, long[] sizes) {
    this.whole = whole;
    this.first = first;
    this.sizes = sizes;
  }

  /** The first corner and the last, where padding shows, and a place between them. */
  static List<Excerpt> of(Op op, SplittableRandom random) {
    long[] extents = Check.infer(op).getFirst().shape().sizes();
    List<Integer> free = freeAxes(op, extents.length);
    long[] sizes = extents.clone();
    free.forEach(axis -> sizes[axis] = Math.min(1, extents[axis]));
    long most = Math.min(MOST_ELEMENTS, MOST_COST / Math.max(1, elementCost(op)));
    for (long edge = 2; edge <= most; edge++) {
      for (int axis : free.reversed()) {
        if (edge <= extents[axis] && Shape.of(sizes).count() / sizes[axis] * edge <= most)
          sizes[axis] = edge;
      }
    }
    long[] last = IntStream.range(0, sizes.length).mapToLong(i -> extents[i] - sizes[i]).toArray();
    long[] between = last.clone();
    free.forEach(axis -> between[axis] = random.nextLong(last[axis] + 1));
    Excerpt start = new Excerpt(op, new long[sizes.length], sizes);
    return Shape.of(sizes).equals(Shape.of(extents))
        ? List.of(start)
        : List.of(start, new Excerpt(op, last, sizes), new Excerpt(op, between, sizes));
  }

  /** The axes of the result that can be cut. An op that takes linear time is computed whole. */
  private static List<Integer> freeAxes(Op op, int rank) {
    List<Integer> all = Axes.range(0, rank);
    return switch (op) {
      case Convolution c when c.batchGroups() > 1 -> c.outputAxes().subList(1, rank - 1);
      case Convolution c when c.featureGroups() > 1 -> c.outputAxes().subList(0, rank - 1);
      case Convolution _, DotGeneral _, HloReduce _, ReduceWindow _, HloMap _ -> all;
      case HloSort sort -> Axes.others(List.of(sort.dimension()), rank);
      case HloElementwise.UniformQuantize q -> q.quantization().axis() < 0 ? all : List.of();
      default -> op.getClass().getEnclosingClass() == HloElementwise.class ? all : List.of();
    };
  }

  /** How many terms are combined into each element of the result. */
  static long terms(Op op) {
    return switch (op) {
      case DotGeneral dot -> dot.lhs().shape().select(dot.lhsContracting()).count();
      case Convolution c -> c.kernel().shape().without(c.kernelAxes().subList(0, 1)).count();
      case HloReduce r -> r.inputs().getFirst().shape().select(r.dimensions()).count();
      case ReduceWindow r -> r.window().count();
      default -> 1;
    };
  }

  private static long elementCost(Op op) {
    if (op instanceof HloSort sort) {
      long length = sort.inputs().getFirst().shape().size(sort.dimension());
      return REGION_COST * (Long.SIZE - Long.numberOfLeadingZeros(length));
    }
    return terms(op) * (op.regions().isEmpty() ? 1 : REGION_COST);
  }

  /** Roughly how many products the reference evaluator could do in the time that it takes. */
  double cost() {
    return (double) Shape.of(sizes).count() * (double) elementCost(whole);
  }

  /** The box's part of one of the whole op's results. */
  Tensor of(Tensor result) {
    return cut(result, axis -> axis);
  }

  boolean isLarge() {
    return Shape.of(sizes).count() > MOST_ELEMENTS;
  }

  /** Where the box starts. */
  long[] corner() {
    return first.clone();
  }

  /** The op whose results are the box. */
  Op op() {
    if (freeAxes(whole, sizes.length).isEmpty()) return whole;
    return switch (whole) {
      case DotGeneral dot -> dot(dot);
      case Convolution c -> convolution(c);
      case ReduceWindow r ->
          new ReduceWindow(
              r.inputs(),
              r.initial(),
              r.window(),
              narrowed(r.sliding(), r.inputs().getFirst().shape(), r.window(), axis -> axis),
              r.body());
      case HloReduce r -> {
        List<Integer> kept = Axes.others(r.dimensions(), r.inputs().getFirst().rank());
        yield OpSchema.map(r, x -> cut(x, kept::indexOf), region -> region);
      }
      default -> OpSchema.map(whole, x -> cut(x, axis -> axis), region -> region);
    };
  }

  private Op dot(DotGeneral op) {
    List<Integer> left = Lists.concat(op.lhsBatching(), op.lhsFree());
    List<Integer> right =
        Lists.concat(
            op.rhsBatching(),
            Lists.concat(op.lhsFree().stream().map(_ -> -1).toList(), op.rhsFree()));
    return new DotGeneral(
        cut(op.lhs(), left::indexOf),
        cut(op.rhs(), right::indexOf),
        op.lhsBatching(),
        op.rhsBatching(),
        op.lhsContracting(),
        op.rhsContracting());
  }

  private Op convolution(Convolution op) {
    int last = sizes.length - 1;
    List<Integer> out = op.outputAxes();
    int batch = op.batchGroups() == 1 ? op.inputAxes().getFirst() : -1;
    int features = op.batchGroups() * op.featureGroups() == 1 ? op.kernelAxes().getFirst() : -1;
    return new Convolution(
        cut(op.input(), axis -> axis == batch ? out.getFirst() : -1),
        cut(op.kernel(), axis -> axis == features ? out.getLast() : -1),
        op.inputAxes(),
        op.kernelAxes(),
        out,
        narrowed(
            op.sliding(),
            op.input().shape().select(op.inputAxes().subList(1, last)),
            op.kernel().shape().select(op.kernelAxes().subList(1, last)),
            axis -> out.get(axis + 1)),
        op.featureGroups(),
        op.batchGroups());
  }

  /** Negative padding drops the windows before and after the box, a stride for each. */
  private Sliding narrowed(Sliding sliding, Shape input, Shape window, IntUnaryOperator toResult) {
    Shape windows = sliding.output(input, window);
    List<Integer> low = new ArrayList<>();
    List<Integer> high = new ArrayList<>();
    for (int axis = 0; axis < sliding.rank(); axis++) {
      long before = first[toResult.applyAsInt(axis)];
      long after = windows.size(axis) - before - sizes[toResult.applyAsInt(axis)];
      int stride = sliding.strides().get(axis);
      low.add(Math.toIntExact(sliding.low().get(axis) - before * stride));
      high.add(Math.toIntExact(sliding.high().get(axis) - after * stride));
    }
    return sliding.padded(low, high);
  }

  private Value cut(Value operand, IntUnaryOperator toResult) {
    return Value.of(cut(operand.tensor(), toResult));
  }

  /** The function gives the result's axis for each of the tensor's, or -1 to keep it whole. */
  private Tensor cut(Tensor tensor, IntUnaryOperator toResult) {
    long[] kept = tensor.shape().sizes();
    long[] strides = Strides.of(tensor.shape());
    long offset = 0;
    for (int axis = 0; axis < kept.length; axis++) {
      int along = toResult.applyAsInt(axis);
      if (along < 0) continue;
      kept[axis] = sizes[along];
      offset += first[along] * strides[axis];
    }
    Shape shape = Shape.of(kept);
    return shape.equals(tensor.shape())
        ? tensor
        : tensor.strided(shape, offset, strides).as(tensor.type().with(shape));
  }
}
