package dev.tenon.core.tensor;

import dev.tenon.core.collect.Lists;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;

/** Lists of axes, and permutations of them. */
public final class Axes {
  private Axes() {}

  public static List<Integer> range(int from, int to) {
    return IntStream.range(from, to).boxed().toList();
  }

  /** The axes of a rank that are not among the given ones. */
  public static List<Integer> others(Collection<Integer> axes, int rank) {
    return IntStream.range(0, rank).boxed().filter(axis -> !axes.contains(axis)).toList();
  }

  public static List<Integer> inverse(List<Integer> permutation) {
    return IntStream.range(0, permutation.size()).mapToObj(permutation::indexOf).toList();
  }

  /** The new positions of some axes, in rising order. */
  public static List<Integer> map(List<Integer> axes, IntUnaryOperator position) {
    return axes.stream().map(position::applyAsInt).sorted().toList();
  }

  public static List<Integer> of(long... axes) {
    return Arrays.stream(axes)
        .mapToObj(axis -> Math.clamp(axis, Integer.MIN_VALUE, Integer.MAX_VALUE))
        .toList();
  }

  /** A list for the spatial axes, as one for all axes of a channels-last tensor. */
  public static List<Integer> framed(List<Integer> spatial, int filler) {
    return Lists.concat(List.of(filler), Lists.concat(spatial, List.of(filler)));
  }
}
