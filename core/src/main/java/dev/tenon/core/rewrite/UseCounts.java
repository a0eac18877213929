package dev.tenon.core.rewrite;

import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.Tensor;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Who uses each value during one sweep. A copy inherits the uses of the values that it replaces, so
 * a count may be off until the next sweep: it decides whether a rewrite pays, never whether it is
 * right.
 */
final class UseCounts {
  private final Block original;
  private final Map<Value, Integer> before;
  private final Map<Value, Integer> after = new HashMap<>();
  private final Map<Value, List<Operation>> users = new HashMap<>();
  private final Map<Tensor, Integer> constants = new HashMap<>();

  UseCounts(Block original) {
    this.original = original;
    this.before = original.useCounts();
  }

  void pass(Value from, Value to) {
    after.merge(to, before.getOrDefault(from, 0), Integer::sum);
  }

  /** Of a copy, or of a constant and all that equal it. */
  int count(Value value) {
    if (!value.isConstant()) return after.getOrDefault(value, 1);
    if (constants.isEmpty()) {
      before.forEach(
          (each, uses) -> {
            if (each.isConstant()) constants.merge(each.tensor(), uses, Integer::sum);
          });
    }
    return constants.getOrDefault(value.tensor(), 1);
  }

  List<Operation> users(Value originalValue) {
    if (users.isEmpty()) {
      original.walk(
          user ->
              user.operands()
                  .forEach(each -> users.computeIfAbsent(each, _ -> new ArrayList<>()).add(user)));
    }
    return users.getOrDefault(originalValue, List.of());
  }
}
