package dev.tenon.formats.onnx.quantized;

import dev.tenon.core.build.Builder;
import dev.tenon.core.diagnostic.Location;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Integers.Quantized;
import dev.tenon.core.nn.Layers.Pool;
import dev.tenon.core.nn.Windowed;
import dev.tenon.core.tensor.DType;
import dev.tenon.formats.tflite.schema.Activation;
import dev.tenon.formats.tflite.write.LiteTarget;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Rebuilds on quantized tensors the ops that only move or choose elements. They give the same
 * result whether their operands are rounded before or after.
 */
final class OrderKeeping {
  /** Real chains between two quantized ops are much shorter. This bounds the recursion. */
  static final int MOST_DEPTH = 24;

  private final Builder b;
  private final Function<Value, @Nullable Value> source;
  private final Map<Value, Optional<Value>> rebuilt = new HashMap<>();

  /**
   * @param source gives the quantized form of a value at which the search ends, and null for others
   */
  OrderKeeping(Builder b, Function<Value, @Nullable Value> source) {
    this.b = b;
    this.source = source;
  }

  /** Null unless every path back ends at a source, through ops that have integer kernels. */
  @Nullable Value rebuild(Value x) {
    return rebuild(x, 0);
  }

  private @Nullable Value rebuild(Value x, int depth) {
    Optional<Value> known = rebuilt.get(x);
    if (known == null) {
      Value found = source.apply(x);
      known = Optional.ofNullable(found != null || depth == MOST_DEPTH ? found : through(x, depth));
      rebuilt.put(x, known);
    }
    return known.orElse(null);
  }

  private @Nullable Value through(Value x, int depth) {
    Operation operation = x.operation();
    if (operation == null || !keepsOrder(operation.op())) return null;
    Map<Value, Value> data = new HashMap<>();
    Affine grid = null;
    for (Value operand : data(operation.op(), x.dtype())) {
      Value quantized = rebuild(operand, depth + 1);
      if (quantized == null) return null;
      data.put(operand, quantized);
      grid = Affine.of(quantized.type());
    }
    if (grid == null) return null;
    Op op = OpSchema.map(operation.op(), each -> data.getOrDefault(each, each), region -> region);
    if (!(op instanceof Op.Moves))
      op = Quantized.of((Op.Single) op, grid.storage(), Bytes.parameters(grid));
    if (!hasKernel(op)) return null;
    return emit(op, operation, b).get(operation.results().indexOf(x));
  }

  /** The operands that hold elements of the result's type, as opposed to sizes and conditions. */
  static List<Value> data(Op op, DType type) {
    return op.operands().stream().filter(each -> each.dtype() == type).toList();
  }

  static boolean keepsOrder(@Nullable Op op) {
    return op != null
        && op.keepsQuantization()
        && !(op instanceof Pool pool && pool.window().rank() != 2);
  }

  /** Whether LiteRT has the op, given that the writer makes explicit padding an op of its own. */
  static boolean hasKernel(Op op) {
    if (LiteTarget.STOCK.runs(op)) return true;
    return op instanceof Quantized q
        && q.op() instanceof Windowed layer
        && layer.window().rank() == 2
        && !(layer instanceof Pool pool
            && (pool.kind() == Pool.Kind.AVERAGE || pool.window().isDilated()))
        && hasActivation(q);
  }

  private static boolean hasActivation(Quantized q) {
    return Stream.of(Activation.values())
        .anyMatch(
            each ->
                q.output().quantize((float) each.low()) == q.min()
                    && q.output().quantize((float) each.high()) == q.max());
  }

  /** Emits an op at the location of the operation that it replaces. */
  static List<Value> emit(Op op, Operation replaced, Builder b) {
    Location outside = b.location();
    b.at(replaced.location());
    List<Value> results = b.emitAll(op);
    b.at(outside);
    return results;
  }
}
