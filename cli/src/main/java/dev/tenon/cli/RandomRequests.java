package dev.tenon.cli;

import dev.tenon.core.collect.Lists;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Samples;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;

/** Seeded inputs at sizes throughout the ranges in {@code --input-shape}. */
final class RandomRequests {
  private static final int MOST_REQUESTS = 40;

  private RandomRequests() {}

  /**
   * The first is from the middle of the ranges, and the others are in no order. All ranges move
   * together, so that two equal ones, as for tokens and their mask, always have equal sizes.
   */
  static List<Map<String, Tensor>> of(Signature signature, Map<String, SizeRanges> ranges) {
    long sizes = ranges.values().stream().mapToLong(SizeRanges::count).max().orElse(1);
    int count = (int) Math.min(sizes, MOST_REQUESTS);
    Random random = new Random(0);
    Samples samples = new Samples(0, 1);
    List<Map<String, Tensor>> requests = new ArrayList<>();
    for (int i = 0; i < count; i++) {
      // Evenly spaced sizes might all be multiples of a vector's length, which are the fastest.
      double share = (i + random.nextDouble()) / count;
      requests.add(
          Lists.zip(
              signature.inputs(),
              types(signature, ranges, share).stream().map(samples::next).toList()));
    }
    Collections.swap(requests, 0, count / 2);
    Collections.shuffle(requests.subList(1, count), random);
    return requests;
  }

  /** An open size with no range follows one that the model names alike, and otherwise is 1. */
  private static List<TensorType> types(
      Signature signature, Map<String, SizeRanges> ranges, double share) {
    List<TensorType> types = new ArrayList<>(signature.body().parameterTypes());
    Map<String, Long> symbols = new HashMap<>();
    for (int i = 0; i < types.size(); i++) {
      SizeRanges given = ranges.get(signature.inputs().get(i));
      if (given == null) continue;
      Shape declared = types.get(i).shape();
      List<Dim> dims = new ArrayList<>();
      for (int axis = 0; axis < declared.rank(); axis++) {
        Dim dim = declared.dim(axis);
        long size = given.axes().get(axis).at(share);
        dims.add(size < 0 ? dim : Dim.of(size));
        if (size >= 0
            && !dim.isUnknown()
            && dim.symbols().size() == 1
            && dim.equals(Dim.symbol(dim.symbols().getFirst())))
          symbols.put(dim.symbols().getFirst(), size);
      }
      types.set(i, types.get(i).with(Shape.generate(dims.size(), dims::get)));
    }
    return types.stream().map(type -> type.with(sized(type.shape(), symbols))).toList();
  }

  private static Shape sized(Shape shape, Map<String, Long> symbols) {
    return Shape.generate(
        shape.rank(),
        axis ->
            Dim.of(Math.max(0, shape.dim(axis).evaluate(name -> symbols.getOrDefault(name, 1L)))));
  }
}
