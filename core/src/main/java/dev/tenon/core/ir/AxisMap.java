package dev.tenon.core.ir;

import dev.tenon.core.collect.Lists;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * How the axes of an op's operands and results correspond, as the letters of an einsum say it. The
 * letters are numbered from 0 and called factors. An axis is one factor, or the product of several,
 * as where a reshape merges axes. The op computes the same in any order of the factors that keeps
 * those of each axis together.
 *
 * @param operands what each operand is to the op
 * @param result the axes of each result
 * @param lastStays whether the op works along the last factor, which must then remain the last
 */
public record AxisMap(int factors, List<Role> operands, Data result, boolean lastStays) {
  /** What an operand is to the op. */
  public sealed interface Role {}

  /** A tensor whose axes are reordered, with the factors of each axis from the outermost. */
  public record Data(List<List<Integer>> axes) implements Role {
    /** One factor for each axis. */
    public static Data of(List<Integer> factors) {
      return new Data(factors.stream().map(List::of).toList());
    }

    /** The tensor's axes in the order of their factors, or null if that order splits an axis. */
    public @Nullable List<Integer> orderUnder(List<Integer> factorOrder) {
      List<Integer> order = new ArrayList<>(Axes.range(0, axes.size()));
      order.sort(Comparator.comparingInt(axis -> factorOrder.indexOf(axes.get(axis).getFirst())));
      List<Integer> factors = factorsIn(order);
      return factorOrder.stream().filter(factors::contains).toList().equals(factors)
          ? List.copyOf(order)
          : null;
    }

    /** The factors of the tensor's axes, when those are in some order. */
    public List<Integer> factorsIn(List<Integer> order) {
      List<Integer> factors = new ArrayList<>();
      for (int axis : order) factors.addAll(axes.get(axis));
      return factors;
    }
  }

  /** An operand that is not data. */
  public enum Setting implements Role {
    /** It has a row for each axis of the first operand, as the amounts of a pad have. */
    PER_INPUT_AXIS,
    /** It has a row for each axis of the result, as the shape of a reshape has. */
    PER_RESULT_AXIS,
    /** It does not depend on the order of the axes. */
    FIXED
  }

  /** For an op whose result has the axes of its input, which is the first operand. */
  public static AxisMap keeping(Value input, Role... others) {
    return dropping(input, List.of(), others);
  }

  /** For an op whose result lacks some axes of its input. */
  public static AxisMap dropping(Value input, Collection<Integer> dropped, Role... others) {
    return new AxisMap(
        input.rank(),
        Lists.concat(List.of(all(input.rank())), List.of(others)),
        Data.of(Axes.others(dropped, input.rank())),
        false);
  }

  /** For an op whose result has one axis more than each of its operands. */
  public static AxisMap inserting(List<Value> operands, int axis) {
    int rank = operands.getFirst().rank() + 1;
    Data each = Data.of(Axes.others(List.of(axis), rank));
    return new AxisMap(rank, Collections.nCopies(operands.size(), each), all(rank), false);
  }

  /** For an op whose data operands line up with its result from the last axis. */
  public static AxisMap aligned(List<Value> data, int rank, Role... others) {
    List<Role> roles = new ArrayList<>();
    for (Value x : data) roles.add(Data.of(Axes.range(rank - x.rank(), rank)));
    roles.addAll(List.of(others));
    return new AxisMap(rank, roles, all(rank), false);
  }

  /** For an op that works along the last axis of its first operand, with weights for the others. */
  public static AxisMap alongLast(List<Value> operands) {
    int rank = operands.getFirst().rank();
    List<Role> weights = Collections.nCopies(operands.size() - 1, Setting.FIXED);
    return new AxisMap(rank, Lists.concat(List.of(all(rank)), weights), all(rank), true);
  }

  /** For a reshape. It is null unless each axis is a whole number of the other shape's pieces. */
  public static @Nullable AxisMap reshaping(Shape from, Shape to, Role... others) {
    List<Shape> shapes = List.of(from, to);
    List<List<List<Integer>>> axes = List.of(new ArrayList<>(), new ArrayList<>());
    // On each side, the part of the current axis that has no factor yet.
    Dim[] left = {Dim.ONE, Dim.ONE};
    int factors = 0;
    while (true) {
      boolean[] unit = new boolean[2];
      for (int side = 0; side < 2; side++) {
        int next = axes.get(side).size();
        if (!left[side].is(1) || next == shapes.get(side).rank()) continue;
        axes.get(side).add(new ArrayList<>());
        left[side] = shapes.get(side).dim(next);
        unit[side] = left[side].is(1);
      }
      if (unit[0] || unit[1]) {
        for (int side = 0; side < 2; side++) {
          if (unit[side]) axes.get(side).getLast().add(factors);
        }
      } else if (left[0].is(1) || left[1].is(1)) {
        boolean finished = left[0].is(1) && left[1].is(1);
        List<Role> operands = Lists.concat(List.of(new Data(axes.get(0))), List.of(others));
        return finished ? new AxisMap(factors, operands, new Data(axes.get(1)), false) : null;
      } else {
        Dim piece = left[0].over(left[1]).isUnknown() ? left[0] : left[1];
        for (int side = 0; side < 2; side++) {
          left[side] = left[side].over(piece);
          if (left[side].isUnknown() || left[side].is(0)) return null;
          axes.get(side).getLast().add(factors);
        }
      }
      factors++;
    }
  }

  private static Data all(int rank) {
    return Data.of(Axes.range(0, rank));
  }
}
