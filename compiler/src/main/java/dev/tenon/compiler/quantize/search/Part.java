package dev.tenon.compiler.quantize.search;

import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Clamp;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.ElementwiseOps.Quantize;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Reductions.Softmax;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Comparator;
import java.util.List;
import java.util.function.IntPredicate;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/**
 * Positions of an output whose numbers are all far smaller than those beside them, as a detector's
 * scores are beside its boxes. The output's own RMS would not show their loss, so each such part is
 * also measured against its own.
 *
 * @param axis along which the positions lie, or {@link #FLAT} for places in the whole tensor
 */
record Part(int axis, BitSet positions) {
  private static final int FLAT = -1;

  /**
   * Positions are in different parts if no RMS lies between theirs, which differ by this factor.
   */
  private static final double GAP = 5;

  /** With fewer numbers at a position, its RMS may be small by chance. */
  private static final int LEAST_SEEN = 8;

  /** What is this much smaller than the rest is the rounding noise of floats. */
  private static final double NOISE = 1e-6;

  private static final long MOST_POSITIONS = 1 << 20;

  /** The small parts of an output, given its values for each sample. */
  static List<Part> of(List<Tensor> samples) {
    Shape shape = samples.getFirst().shape();
    List<Part> parts = new ArrayList<>();
    for (int axis = 0; axis < shape.rank(); axis++) parts.addAll(along(axis, samples));
    return parts.isEmpty() && shape.rank() > 1 ? along(FLAT, samples) : parts;
  }

  private static long size(int axis, Shape shape) {
    return axis == FLAT ? shape.count() : shape.size(axis);
  }

  /** Maps the index of an element to its position. */
  private static IntUnaryOperator positions(int axis, Shape shape) {
    long stride = axis == FLAT ? 1 : Math.max(1, shape.from(axis + 1).count());
    long size = Math.max(1, size(axis, shape));
    return index -> (int) (index / stride % size);
  }

  private static List<Part> along(int axis, List<Tensor> samples) {
    long size = size(axis, samples.getFirst().shape());
    if (size < 2
        || size > MOST_POSITIONS
        || samples.stream().anyMatch(each -> size(axis, each.shape()) != size)) return List.of();
    double[] rms = rms(axis, (int) size, samples);
    int[] falling =
        IntStream.range(0, rms.length)
            .filter(i -> rms[i] > 0)
            .boxed()
            .sorted(Comparator.comparingDouble(i -> -rms[i]))
            .mapToInt(i -> i)
            .toArray();
    List<Part> parts = new ArrayList<>();
    for (int i = 1; i < falling.length && rms[falling[i]] > NOISE * rms[falling[0]]; i++) {
      if (rms[falling[i - 1]] > GAP * rms[falling[i]]) parts.add(new Part(axis, new BitSet()));
      if (!parts.isEmpty()) parts.getLast().positions.set(falling[i]);
    }
    return parts;
  }

  /**
   * The RMS of the numbers other than zero at each position. It is given as 0 where those are few,
   * as in a unit that a ReLU has all but silenced.
   */
  private static double[] rms(int axis, int size, List<Tensor> samples) {
    double[] squares = new double[size];
    long[] seen = new long[size];
    for (Tensor sample : samples) {
      double[] values = sample.dequantized().toDoubles();
      IntUnaryOperator position = positions(axis, sample.shape());
      for (int i = 0; i < values.length; i++) {
        if (values[i] == 0 || !Double.isFinite(values[i])) continue;
        squares[position.applyAsInt(i)] += values[i] * values[i];
        seen[position.applyAsInt(i)]++;
      }
    }
    double least = Math.max(LEAST_SEEN, (double) LongStream.of(seen).max().orElse(0) / 4);
    Arrays.setAll(
        squares, i -> (double) seen[i] < least ? 0 : Math.sqrt(squares[i] / (double) seen[i]));
    return squares;
  }

  /**
   * Whether an output holds probabilities. An unlikely class is small, but is no part of its own.
   */
  static boolean isProbability(Value output) {
    return switch (output.producer()) {
      case Softmax _ -> true;
      case Unary unary -> unary.kind() == Unary.Kind.SIGMOID;
      case Op.Moves moves -> moves.data().stream().allMatch(Part::isProbability);
      case Dequantize op -> isProbability(op.input());
      case Quantize op -> isProbability(op.input());
      case Clamp op -> isProbability(op.input());
      case Reduce op -> isProbability(op.input());
      case Binary op ->
          isProbability(op.lhs())
              && (isProbability(op.rhs())
                  || (op.rhs().isConstant()
                      && op.rhs().tensor().allMatch(share -> share >= 1 / GAP && share <= 1)));
      case null, default -> false;
    };
  }

  /** Tells the indices of this part's elements in a tensor of the shape. */
  IntPredicate in(Shape shape) {
    IntUnaryOperator position = positions(axis, shape);
    return index -> positions.get(position.applyAsInt(index));
  }

  /** Such as "positions 4 to 9 of axis 2". */
  String describe() {
    int first = positions.nextSetBit(0);
    int last = positions.length() - 1;
    String which =
        first == last
            ? "position " + first
            : (positions.cardinality() > last - first ? "" : "some of the ")
                + ("positions " + first + " to " + last);
    return axis == FLAT ? which : which + " of axis " + axis;
  }
}
