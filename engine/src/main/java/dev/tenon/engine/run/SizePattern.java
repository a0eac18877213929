package dev.tenon.engine.run;

import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.engine.memory.SizeTable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * What has held for the open extents of a block's inputs in every call so far: which of them were
 * equal, and which were 1. A plan relies on both, since a model seldom declares them and they
 * decide what broadcasts and what is contiguous. A call that breaks the pattern gives a more
 * general one, which can happen only as often as there are open extents.
 *
 * @param symbols for each open extent in turn the number of its symbol, or {@link #ALWAYS_ONE}
 */
record SizePattern(List<Value> inputs, List<Integer> symbols) {
  private static final int ALWAYS_ONE = -1;

  /** The strictest pattern, which has seen no call. */
  static SizePattern of(List<Value> inputs) {
    List<Integer> symbols = new ArrayList<>();
    for (Value input : inputs) {
      for (int i = 0; i < input.shape().dynamicAxes(); i++) symbols.add(ALWAYS_ONE);
    }
    return new SizePattern(inputs, symbols);
  }

  /** Lists the tensors' open extents. False if they differ from the inputs in anything else. */
  boolean read(List<Tensor> tensors, long[] extents) {
    int next = 0;
    for (int i = 0; i < inputs.size(); i++) {
      Value input = inputs.get(i);
      Shape shape = tensors.get(i).shape();
      if (tensors.get(i).dtype() != input.dtype() || shape.rank() != input.rank()) return false;
      for (int axis = 0; axis < shape.rank(); axis++) {
        if (!input.dim(axis).isStatic()) extents[next++] = shape.size(axis);
        else if (!input.dim(axis).is(shape.size(axis))) return false;
      }
    }
    return true;
  }

  /** The value of each symbol, or null if the extents do not follow the pattern. */
  long @Nullable [] match(long[] extents) {
    long[] values = new long[extents.length];
    int count = 0;
    for (int i = 0; i < extents.length; i++) {
      int symbol = symbols.get(i);
      // Symbols are numbered in the order that they first occur.
      if (symbol == count) values[count++] = extents[i];
      if (extents[i] != (symbol == ALWAYS_ONE ? 1 : values[symbol])) return null;
    }
    return Arrays.copyOf(values, count);
  }

  /** Whether one of the extents is 1, though the pattern does not rely on that. */
  boolean leavesOneOpen(long[] extents) {
    return IntStream.range(0, extents.length)
        .anyMatch(i -> extents[i] == 1 && symbols.get(i) != ALWAYS_ONE);
  }

  /** The strictest pattern that has all that this one has, and these extents too. */
  SizePattern widened(long[] extents) {
    record Group(int symbol, long extent) {}
    Map<Group, Integer> groups = new HashMap<>();
    List<Integer> wider = new ArrayList<>();
    for (int i = 0; i < extents.length; i++) {
      Group group = new Group(symbols.get(i), extents[i]);
      wider.add(
          group.symbol == ALWAYS_ONE && group.extent == 1
              ? ALWAYS_ONE
              : groups.computeIfAbsent(group, _ -> groups.size()));
    }
    return new SizePattern(inputs, wider);
  }

  /** The shape of each input, in the pattern's symbols. */
  List<Shape> shapes() {
    List<Shape> shapes = new ArrayList<>();
    int next = 0;
    for (Value input : inputs) {
      List<Dim> dims = new ArrayList<>(input.shape().dims());
      for (int axis = 0; axis < dims.size(); axis++) {
        if (dims.get(axis).isStatic()) continue;
        int symbol = symbols.get(next++);
        dims.set(axis, symbol == ALWAYS_ONE ? Dim.ONE : SizeTable.symbol(symbol));
      }
      shapes.add(new Shape(dims));
    }
    return shapes;
  }
}
