package dev.tenon.engine.lower;

import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.Shape;
import dev.tenon.engine.kernel.Epilogue;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Groups elementwise operations, so that only the last result of each group is ever stored. A group
 * may start with one other operation, in whose epilogue it then runs.
 */
final class Fusions {
  /** In nodes of the formula. An epilogue is repeated for each register of a tile. */
  private static final int MAP_BUDGET = 300;

  private static final int EPILOGUE_BUDGET = 150;

  /** The first operation has up to three tensors of its own, and there is the output. */
  private static final int MOST_INPUTS = Epilogue.MOST_TENSORS - 4;

  private final Map<Operation, Integer> positions = new HashMap<>();
  private final Uses uses;
  private final Predicate<Operation> hasEpilogue;

  private Fusions(Uses uses, Predicate<Operation> hasEpilogue) {
    this.uses = uses;
    this.hasEpilogue = hasEpilogue;
  }

  /** All the operations, in groups in the order that they run. */
  static List<List<Operation>> of(Block block, Uses uses, Predicate<Operation> hasEpilogue) {
    Fusions fusions = new Fusions(uses, hasEpilogue);
    for (Operation operation : block.operations())
      fusions.positions.put(operation, fusions.positions.size());
    Set<Operation> taken = new HashSet<>();
    List<List<Operation>> groups = new ArrayList<>();
    for (Operation last : block.operations().reversed()) {
      if (taken.contains(last)) continue;
      groups.add(ElementwiseFormulas.cover(last) ? fusions.endingIn(last) : List.of(last));
      taken.addAll(groups.getLast());
    }
    return groups.reversed();
  }

  /** Goes backwards, so that an operation's users have been decided before it is. */
  private List<Operation> endingIn(Operation last) {
    List<Operation> group = new ArrayList<>();
    Operation first = null;
    TreeSet<Operation> candidates = new TreeSet<>(Comparator.comparing(positions::get));
    candidates.add(last);
    int size = 0;
    while (!candidates.isEmpty()) {
      Operation candidate = candidates.removeLast();
      if (candidate != last && !isInternal(candidate, group)) continue;
      int larger =
          ElementwiseFormulas.cover(candidate)
              ? size + ElementwiseFormulas.size(candidate)
              : Integer.MAX_VALUE;
      if (candidate == last
          || (larger <= (first == null ? MAP_BUDGET : EPILOGUE_BUDGET)
              && inputs(group, candidate) <= MOST_INPUTS)) {
        size = larger;
        group.add(candidate);
        for (Value operand : candidate.operands()) {
          Operation producer = operand.operation();
          if (producer != null && positions.containsKey(producer)) candidates.add(producer);
        }
      } else if (first == null && size <= EPILOGUE_BUDGET && hasEpilogue.test(candidate)) {
        first = candidate;
      }
    }
    if (first != null) group.add(first);
    return group.reversed();
  }

  private boolean isInternal(Operation candidate, List<Operation> group) {
    if (candidate.results().size() != 1 || ValueStorage.isStoredWeights(candidate)) return false;
    Value value = candidate.result();
    return !uses.escapes(value)
        && hasSameExtents(value.shape(), group.getFirst().result().shape())
        && group.containsAll(uses.users(value));
  }

  /**
   * Open extents that broadcast against each other are taken to be equal, which {@link SizeGuards}
   * checks.
   */
  private static boolean hasSameExtents(Shape a, Shape b) {
    return a.rank() == b.rank()
        && IntStream.range(0, a.rank())
            .allMatch(
                axis ->
                    a.dim(axis).equals(b.dim(axis))
                        || !(a.dim(axis).isStatic() || b.dim(axis).isStatic()));
  }

  private static long inputs(List<Operation> group, Operation added) {
    return Stream.concat(group.stream(), Stream.of(added))
        .flatMap(operation -> operation.operands().stream())
        .filter(
            value ->
                !ElementwiseFormulas.isNumber(value)
                    && Stream.concat(group.stream(), Stream.of(added))
                        .noneMatch(member -> member == value.operation()))
        .distinct()
        .count();
  }
}
