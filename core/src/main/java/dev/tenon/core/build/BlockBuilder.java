package dev.tenon.core.build;

import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.diagnostic.Location;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Effect;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Checks.Assertion;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Appends operations to a block. As it goes it infers their types, folds constants, follows shape
 * arithmetic and reuses an equal operation where there is one. So no pass has to do any of that.
 */
public class BlockBuilder {
  private final @Nullable BlockBuilder outer;
  private final Folding folding;
  private final List<Value> parameters = new ArrayList<>();
  private final List<Operation> operations = new ArrayList<>();
  private final Map<List<Object>, Operation> known = new HashMap<>();
  private Location location = Location.unknown();

  BlockBuilder(Folding folding) {
    this.outer = null;
    this.folding = folding;
  }

  BlockBuilder(BlockBuilder outer) {
    this.outer = outer;
    this.folding = outer.folding;
    this.location = outer.location;
  }

  public Location location() {
    return location;
  }

  /** Sets the location of the operations that follow. */
  public void at(Location where) {
    location = where;
  }

  public Value parameter(TensorType type) {
    parameters.add(Value.parameter(type));
    return parameters.getLast();
  }

  public List<Value> parameters(List<TensorType> types) {
    return types.stream().map(this::parameter).toList();
  }

  public Value emit(Op.Single op) {
    return emitAll(op).getFirst();
  }

  /** The op's result types, or a refusal at the current location. */
  public List<TensorType> infer(Op op) {
    try {
      return Check.infer(op);
    } catch (Refusal refusal) {
      throw refusal.at(location);
    }
  }

  public List<Value> emitAll(Op op) {
    List<TensorType> types = infer(op);
    if (op instanceof Assertion assertion && assertion.isProven()) return List.of();
    List<Tensor> folded = folding.apply(op, types);
    if (!folded.isEmpty()) return folded.stream().map(Value::of).toList();

    List<List<Dim>> contents = DimTracking.contents(op, types);
    List<Value> results = new ArrayList<>(append(op, types, contents).results());
    for (int i = 0; i < contents.size(); i++) {
      List<Dim> dims = contents.get(i);
      if (dims.stream().allMatch(Dim::isStatic)) {
        results.set(i, Value.of(Tensor.ofLongs(types.get(i), at -> dims.get((int) at).size())));
      }
    }
    return results;
  }

  private Operation append(Op op, List<TensorType> types, List<List<Dim>> contents) {
    List<Object> key = OpSchema.attributes(op);
    op.operands().forEach(operand -> key.add(operand.isConstant() ? operand.tensor() : operand));
    List<Object> swapped = null;
    if (op instanceof Binary binary
        && binary.kind().commutes()
        && !binary.lhs().isConstant()
        && !binary.rhs().isConstant()) {
      swapped = new ArrayList<>(key);
      Collections.swap(swapped, key.size() - 2, key.size() - 1);
    }
    for (BlockBuilder scope = this; scope != null; scope = scope.outer) {
      Operation same = scope.known.get(key);
      if (same == null && swapped != null) same = scope.known.get(swapped);
      if (same != null) return same;
    }
    Operation operation = new Operation(op, types, contents, location);
    operations.add(operation);
    // A rewrite that unrolls by a size from the file can make any number of operations.
    if (operations.size() % 1024 == 0) Limit.OPERATORS.check(operations.size(), "a block");
    if (operation.effect() == Effect.NONE && operation.regions().isEmpty())
      known.put(key, operation);
    return operation;
  }

  /** The block, without dead code. */
  public Block finish(List<Value> results) {
    return new Block(parameters, operations, results).withoutDeadCode();
  }
}
