package dev.tenon.compiler.optimize.match;

import dev.tenon.core.build.Builder;
import dev.tenon.core.diagnostic.Location;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.rewrite.RewriteSite;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;

/**
 * The operations that serve only one root, back to the values that enter them. A cone can be
 * rebuilt in another layout without computing anything twice.
 */
public final class FanInCone {
  /** Enough for any activation in primitives, and small enough to keep a sweep linear. */
  private static final int MOST_OPERATIONS = 24;

  /** How often the cone, with its root, uses each value that is not a constant. */
  private final Map<Value, Integer> inside = new LinkedHashMap<>();

  /** Each comes before the operations that give its operands. */
  private final List<Operation> members = new ArrayList<>();

  private final Set<Value> leaves = new LinkedHashSet<>();
  private final RewriteSite site;

  /** Grows from the root's operands, through the ops that are admitted. */
  public FanInCone(List<Value> operands, RewriteSite site, Predicate<Op> admitted) {
    this.site = site;
    Deque<Value> waiting = new ArrayDeque<>(operands);
    while (!waiting.isEmpty()) {
      Value value = waiting.poll();
      if (value.isConstant() || (inside.containsKey(value) && !leaves.contains(value))) continue;
      inside.merge(value, 1, Integer::sum);
      leaves.add(value);
      Operation producer = value.operation();
      if (producer != null
          && consumes(value)
          && members.size() < MOST_OPERATIONS
          && !value.type().isQuantized()
          && admitted.test(producer.op())) {
        leaves.remove(value);
        members.add(producer);
        waiting.addAll(producer.operands());
      }
    }
  }

  public Set<Value> leaves() {
    return leaves;
  }

  public List<Op> ops() {
    return members.stream().map(Operation::op).toList();
  }

  /** Whether nothing outside the cone uses the value. */
  public boolean consumes(Value value) {
    return inside.getOrDefault(value, 0) >= site.uses(value);
  }

  /** Rebuilds an op on new operands. */
  public interface Rebuilder {
    Op apply(Op op, UnaryOperator<Value> operand);
  }

  /**
   * Builds the cone again, and gives what each of its values became.
   *
   * @param entering what a leaf or a constant becomes
   */
  public UnaryOperator<Value> rebuild(UnaryOperator<Value> entering, Rebuilder rebuilder) {
    Builder b = site.builder();
    Location outside = b.location();
    Map<Value, Operation> producers = new HashMap<>();
    members.forEach(member -> producers.put(member.result(), member));
    Map<Value, Value> built = new HashMap<>();
    return new UnaryOperator<>() {
      @Override
      public Value apply(Value value) {
        Value known = built.get(value);
        if (known != null) return known;
        Operation member = producers.get(value);
        Value result;
        if (member == null) {
          result = entering.apply(value);
        } else {
          Op op = rebuilder.apply(member.op(), this);
          b.at(member.location());
          result = b.emitAll(op).getFirst();
          b.at(outside);
        }
        built.put(value, result);
        return result;
      }
    };
  }
}
