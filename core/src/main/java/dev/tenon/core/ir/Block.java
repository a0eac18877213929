package dev.tenon.core.ir;

import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.tensor.TensorType;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.BiPredicate;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Operations in the order that they run. As a region of an op it may also use, or capture, the
 * values of the blocks around it. Immutable: a pass builds a new block.
 */
public final class Block {
  private final List<Value> parameters;
  private final List<Operation> operations;
  private final List<Value> results;
  private final List<Value> captures;

  /** How many levels of regions it holds. */
  private final int depth;

  public Block(List<Value> parameters, List<Operation> operations, List<Value> results) {
    this.parameters = List.copyOf(parameters);
    this.operations = List.copyOf(operations);
    this.results = List.copyOf(results);
    Set<Value> defined = new HashSet<>(parameters);
    Set<Value> outer = new LinkedHashSet<>();
    Consumer<Value> use =
        value -> {
          if (!value.isConstant() && !defined.contains(value)) outer.add(value);
        };
    int deepest = 0;
    for (Operation operation : operations) {
      operation.inputs().forEach(use);
      defined.addAll(operation.results());
      for (Block region : operation.regions()) deepest = Math.max(deepest, region.depth + 1);
    }
    Limit.NESTING.check(deepest, "control flow");
    depth = deepest;
    results.forEach(use);
    captures = List.copyOf(outer);
  }

  public List<Value> parameters() {
    return parameters;
  }

  public List<Operation> operations() {
    return operations;
  }

  public List<Value> results() {
    return results;
  }

  /** The values that are used here but defined outside, in order of first use. */
  public List<Value> captures() {
    return captures;
  }

  /** The parameters, then the captures: all that must be bound to run the block. */
  public List<Value> inputs() {
    return Stream.concat(parameters.stream(), captures.stream()).toList();
  }

  public List<TensorType> parameterTypes() {
    return parameters.stream().map(Value::type).toList();
  }

  public List<TensorType> resultTypes() {
    return results.stream().map(Value::type).toList();
  }

  /** Visits every operation, with those of its regions after it. */
  public void walk(Consumer<Operation> visitor) {
    for (Operation operation : operations) {
      visitor.accept(operation);
      operation.regions().forEach(region -> region.walk(visitor));
    }
  }

  /** The number of operations, with those of all regions. */
  public long size() {
    long size = operations.size();
    for (Operation operation : operations) {
      for (Block region : operation.regions()) size += region.size();
    }
    return size;
  }

  /** How often each value is an operand or a result, here and in all regions. */
  public Map<Value, Integer> useCounts() {
    Map<Value, Integer> counts = new HashMap<>();
    Consumer<Value> use = value -> counts.merge(value, 1, Integer::sum);
    results.forEach(use);
    walk(
        operation -> {
          operation.operands().forEach(use);
          operation.regions().forEach(region -> region.results.forEach(use));
        });
    return counts;
  }

  /** This block without the operations that neither its results nor its effects need. */
  public Block withoutDeadCode() {
    Set<Value> live = new HashSet<>(results);
    List<Operation> kept = new ArrayList<>();
    for (Operation operation : operations.reversed()) {
      if (operation.effect() == Effect.WRITES || !Collections.disjoint(live, operation.results())) {
        kept.add(operation);
        live.addAll(operation.inputs());
      }
    }
    return kept.size() == operations.size()
        ? this
        : new Block(parameters, kept.reversed(), results);
  }

  /** Whether the other block has the same operations in the same order, locations aside. */
  public boolean sameAs(Block other) {
    return this == other || sameAs(other, new HashMap<>());
  }

  private boolean sameAs(Block other, Map<Value, Value> twins) {
    if (operations.size() != other.operations.size()
        || !pair(parameters, other.parameters, twins)) {
      return false;
    }
    for (int i = 0; i < operations.size(); i++) {
      Operation a = operations.get(i);
      Operation b = other.operations.get(i);
      if (!OpSchema.attributes(a.op()).equals(OpSchema.attributes(b.op()))
          || !paired(a.operands(), b.operands(), twins)
          || !allPairs(a.regions(), b.regions(), (x, y) -> x.sameAs(y, twins))
          || !pair(a.results(), b.results(), twins)) {
        return false;
      }
    }
    return paired(results, other.results, twins);
  }

  private static boolean pair(List<Value> ours, List<Value> theirs, Map<Value, Value> twins) {
    return allPairs(
        ours,
        theirs,
        (a, b) -> {
          twins.put(a, b);
          return a.type().equals(b.type());
        });
  }

  private static boolean paired(List<Value> ours, List<Value> theirs, Map<Value, Value> twins) {
    return allPairs(
        ours,
        theirs,
        (a, b) ->
            a.isConstant()
                ? b.isConstant() && a.tensor().equals(b.tensor())
                : twins.getOrDefault(a, a) == b);
  }

  private static <T> boolean allPairs(List<T> ours, List<T> theirs, BiPredicate<T, T> test) {
    return ours.size() == theirs.size()
        && IntStream.range(0, ours.size()).allMatch(i -> test.test(ours.get(i), theirs.get(i)));
  }
}
