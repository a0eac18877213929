package dev.tenon.core.build;

import dev.tenon.core.diagnostic.Location;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ControlFlow.Case;
import dev.tenon.core.nn.ControlFlow.If;
import dev.tenon.core.nn.ControlFlow.While;
import dev.tenon.core.nn.Foreign.NamedCall;
import dev.tenon.core.tensor.TensorType;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Rebuilds a block through a {@link Builder}, on other arguments. That one step is inlining,
 * specializing for a shape, folding and, with {@link #emit} overridden, rewriting.
 */
public class Copier {
  private final Map<Value, Value> copies = new HashMap<>();

  /** A copy with other parameter types. */
  public final Block copy(Block block, List<TensorType> parameters) {
    Builder b = new Builder();
    return b.finish(inline(block, b, b.parameters(parameters)));
  }

  /** Appends the block's operations, and gives what its results became. */
  public final List<Value> inline(Block block, Builder b, List<Value> arguments) {
    bind(block.parameters(), arguments);
    for (Operation operation : block.operations()) copy(operation, b);
    return block.results().stream().map(this::copyOf).toList();
  }

  /** Appends one operation, whose inputs have been copied or bound. */
  public void copy(Operation operation, Builder b) {
    b.at(operation.location());
    Op op = OpSchema.map(operation.op(), this::copyOf, region -> region);
    bind(
        operation.results(),
        switch (op) {
          case If(var condition, var then, var otherwise) ->
              Regions.ifElse(b, condition, body(then), body(otherwise));
          case Case(var index, var branches) ->
              Regions.caseOf(b, index, branches.stream().map(this::body).toList());
          case While(var initial, var condition, var body) -> {
            Regions.Body repeated = body(body);
            yield Regions.loop(
                b,
                initial,
                body.parameterTypes(),
                body(condition),
                repeated,
                getClass() == Copier.class ? repeated : probe(body));
          }
          case NamedCall call -> {
            // A builder of its own keeps the decomposition from sharing values with its caller.
            Builder inner = new Builder();
            List<Value> parameters =
                inner.parameters(call.inputs().stream().map(Value::type).toList());
            Block copied = inner.finish(inline(call.decomposition(), inner, parameters));
            yield emit(OpSchema.map(call, value -> value, _ -> copied), b);
          }
          case Op plain when operation.regions().isEmpty() -> emit(plain, b);
          default ->
              emit(
                  OpSchema.map(
                      op,
                      value -> value,
                      each -> Regions.block(b, each.parameterTypes(), body(each))),
                  b);
        });
  }

  /** Appends an op that is not control flow. Its operands are already the copies. */
  protected List<Value> emit(Op op, Builder b) {
    return b.emitAll(op);
  }

  /** Records what values of the original block became. */
  public void bind(List<Value> originals, List<Value> replacements) {
    for (int i = 0; i < originals.size(); i++) copies.put(originals.get(i), replacements.get(i));
  }

  /** A value that was never bound stands for itself, as constants and captures do. */
  public final Value copyOf(Value original) {
    return copies.getOrDefault(original, original);
  }

  private Regions.Body body(Block region) {
    return (b, parameters) -> {
      Location outside = b.location();
      List<Value> results = inline(region, b, parameters);
      b.at(outside);
      return results;
    };
  }

  /** A plain copy. A subclass must not see attempts at a loop whose types turn out too narrow. */
  private Regions.Body probe(Block region) {
    Copier plain = new Copier();
    plain.bind(region.captures(), region.captures().stream().map(this::copyOf).toList());
    return plain.body(region);
  }
}
