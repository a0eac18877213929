package dev.tenon.engine.formula;

import dev.tenon.engine.emit.Lanewise;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What a kernel computes for each element that it stores. Nodes refer to earlier ones by position,
 * and the last is the result.
 */
public final class Formula {
  private final List<Node> nodes;

  /** A kernel is looked up by its spec for each new size, and a formula is most of a spec. */
  private final int hash;

  private final boolean readsWholeRows;

  Formula(List<Node> nodes) {
    this.nodes = nodes;
    hash = nodes.hashCode();
    readsWholeRows = nodes.stream().anyMatch(PerRow.class::isInstance);
  }

  public List<Node> nodes() {
    return nodes;
  }

  /** One value of a formula. */
  public sealed interface Node {
    default List<Integer> inputs() {
      return List.of();
    }
  }

  record Constant(int bits) implements Node {}

  /** The element of one of the kernel's tensors. */
  record Leaf(int tensor) implements Node {}

  /** What the kernel has accumulated. */
  record Total() implements Node {}

  record Apply(Lanewise op, List<Integer> inputs) implements Node {}

  /** The product of the first two inputs, plus the third. */
  record MultiplyAdd(List<Integer> inputs) implements Node {}

  /** As {@link dev.tenon.engine.emit.Emitter#lookUp}. */
  record LookUp(List<Integer> inputs, List<Integer> table) implements Node {}

  /**
   * One number for a whole row, worked out before the row is stored.
   *
   * @param combine how the row's elements combine, or null if they are all the same
   */
  public record PerRow(@Nullable Combine combine, int input) implements Node {
    @Override
    public List<Integer> inputs() {
      return List.of(input);
    }
  }

  public int result() {
    return nodes.size() - 1;
  }

  public boolean readsWholeRows() {
    return readsWholeRows;
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Formula formula && nodes.equals(formula.nodes);
  }

  @Override
  public int hashCode() {
    return hash;
  }

  @Override
  public String toString() {
    return nodes.toString();
  }
}
