package dev.tenon.compiler.optimize.loops;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Copier;
import dev.tenon.core.build.Regions;
import dev.tenon.core.diagnostic.Location;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Effect;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Checks.CheckedIndex;
import dev.tenon.core.nn.Composites.Norm;
import dev.tenon.core.nn.ControlFlow.While;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Cast;
import dev.tenon.core.nn.ElementwiseOps.Clamp;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.ElementwiseOps.Select;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Indexing.Slice;
import dev.tenon.core.nn.Indexing.StridedSlice;
import dev.tenon.core.nn.Layers.Conv;
import dev.tenon.core.nn.Layers.DepthwiseConv;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Layers.Pool;
import dev.tenon.core.nn.Layout.BroadcastTo;
import dev.tenon.core.nn.Layout.Concat;
import dev.tenon.core.nn.Layout.Pack;
import dev.tenon.core.nn.Layout.Pad;
import dev.tenon.core.nn.Layout.Split;
import dev.tenon.core.nn.Layout.Tile;
import dev.tenon.core.nn.Layout.Transpose;
import dev.tenon.core.nn.Layout.Unpack;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Reductions.Softmax;
import dev.tenon.core.nn.Shapes.ExpandDims;
import dev.tenon.core.nn.Shapes.Reshapes;
import dev.tenon.core.nn.Shapes.ShapeOf;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.Axes;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** Takes work out of loops. */
public final class LoopRules {
  public static final List<Rule> RULES =
      List.of(
          Rule.exact("dropIdleLoop", While.class, LoopRules::dropIdleLoop)
              .summary("A loop whose condition fails at once goes"),
          Rule.exact("dropProvenChecks", While.class, LoopRules::dropProvenChecks)
              .summary("The check of an index that the loop's counter keeps in range goes"),
          Rule.exact("hoistInvariants", While.class, LoopRules::hoistInvariants)
              .summary(
                  "What is the same in every iteration, and cannot fail, is computed before the loop"),
          Rule.exact("mergeCounters", While.class, LoopRules::mergeCounters)
              .summary("Two carried values that start and change alike become one"));

  private LoopRules() {}

  private static @Nullable List<Value> dropIdleLoop(While op, RewriteSite site) {
    if (!isPure(op.condition())) return null;
    Value first =
        new Copier().inline(op.condition(), site.builder().region(), op.initial()).getFirst();
    return first.isConstant() && !first.tensor().getBoolean(0) ? op.initial() : null;
  }

  private static boolean isPure(Block block) {
    return block.operations().stream().allMatch(each -> each.effect() == Effect.NONE);
  }

  /**
   * The builder reuses an equal op of an outer block, so a copy before the loop is all it takes.
   */
  private static @Nullable List<Value> hoistInvariants(While op, RewriteSite site) {
    Builder b = site.builder();
    Location location = b.location();
    Copier copier = new Copier();
    boolean hoisted = false;
    for (Block region : op.regions()) {
      Set<Value> outside = new HashSet<>(region.captures());
      for (Operation operation : region.operations()) {
        if (cannotFail(operation)
            && operation.operands().stream()
                .allMatch(each -> each.isConstant() || outside.contains(each))) {
          copier.copy(operation, b);
          outside.addAll(operation.results());
          hoisted = true;
        }
      }
    }
    b.at(location);
    return hoisted ? loop(op, Axes.range(0, op.initial().size()), b) : null;
  }

  /** A loop may run no times, perhaps just because an index or a size in it would be wrong. */
  private static boolean cannotFail(Operation operation) {
    // Stored weights are widened where they are used, so that runtimes see them as weights.
    if (operation.effect() != Effect.NONE
        || !operation.regions().isEmpty()
        || operation.op() instanceof Dequantize) return false;
    boolean sized = operation.operands().stream().allMatch(each -> each.shape().isStatic());
    return switch (operation.op()) {
      case ShapeOf _, Transpose _, Unary _, Cast _, Clamp _, Reduce _, ExpandDims _ -> true;
      case Binary(var kind, var lhs, var rhs) ->
          (lhs.dtype().isFloat() || kind.commutes() || kind == Binary.Kind.SUB)
              && (sized || rhs.shape().fitsInto(lhs.shape()));
      case Compare _, Select _, Concat _, Pack _, MatMul _, Softmax _, Norm _ -> sized;
      case FullyConnected layer ->
          layer.input().dim(-1).isStatic() && layer.filter().shape().isStatic();
      case Conv _, DepthwiseConv _, Pool _ -> sized;
      case Reshapes _, Slice _, StridedSlice _, Split _, Unpack _, Tile _, BroadcastTo _, Pad _ ->
          sized && operation.operands().stream().skip(1).allMatch(Value::isConstant);
      default -> false;
    };
  }

  private static @Nullable List<Value> dropProvenChecks(While op, RewriteSite site) {
    LoopBounds bounds = new LoopBounds(op);
    Set<Operation> proven = new HashSet<>();
    op.body()
        .walk(
            each -> {
              if (each.op() instanceof CheckedIndex check && bounds.proves(check)) proven.add(each);
            });
    if (proven.isEmpty()) return null;
    Copier unchecking =
        new Copier() {
          @Override
          public void copy(Operation operation, Builder b) {
            if (proven.contains(operation))
              bind(operation.results(), List.of(copyOf(operation.operands().getFirst())));
            else super.copy(operation, b);
          }
        };
    Operation loop = new Operation(op, op.inferAll(), List.of(), site.builder().location());
    unchecking.copy(loop, site.builder());
    return loop.results().stream().map(unchecking::copyOf).toList();
  }

  /** TensorFlow counts each loop twice: once for the model, and once for its own limit. */
  private static @Nullable List<Value> mergeCounters(While op, RewriteSite site) {
    Map<List<Object>, Integer> firstOfKind = new HashMap<>();
    List<Integer> leaders = new ArrayList<>();
    for (int i = 0; i < op.initial().size(); i++) {
      Value carried = op.body().parameters().get(i);
      if (op.body().results().get(i).producer() instanceof Binary(var kind, var x, var step)
          && x == carried) {
        int position = i;
        leaders.add(
            firstOfKind.computeIfAbsent(
                List.of(identity(op.initial().get(i)), kind, identity(step), carried.type()),
                _ -> position));
      } else {
        leaders.add(i);
      }
    }
    return leaders.equals(Axes.range(0, leaders.size())) ? null : loop(op, leaders, site.builder());
  }

  private static Object identity(Value value) {
    return value.isConstant() ? value.tensor() : value;
  }

  /**
   * Builds the loop again. Each carried value is replaced by its leader, and only those are kept.
   */
  private static List<Value> loop(While op, List<Integer> leaders, Builder b) {
    List<Integer> kept = leaders.stream().distinct().toList();
    UnaryOperator<List<Value>> all =
        carried -> leaders.stream().map(leader -> carried.get(kept.indexOf(leader))).toList();
    return all.apply(
        Regions.loop(
            b,
            kept.stream().map(op.initial()::get).toList(),
            kept.stream().map(op.body().parameterTypes()::get).toList(),
            (inner, carried) -> new Copier().inline(op.condition(), inner, all.apply(carried)),
            (inner, carried) ->
                kept.stream()
                    .map(new Copier().inline(op.body(), inner, all.apply(carried))::get)
                    .toList()));
  }
}
