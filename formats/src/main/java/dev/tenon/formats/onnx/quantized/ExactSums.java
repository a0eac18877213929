package dev.tenon.formats.onnx.quantized;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Cast;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Layout.Pad;
import dev.tenon.core.nn.Layout.Transpose;
import dev.tenon.core.nn.Shapes.Reshapes;
import dev.tenon.core.nn.Weighted;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Quantization;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The sums of products of bytes that {@code MatMulInteger} and {@code ConvInteger} give. They are
 * lowered in i32, which is exact at any depth. Models nearly always cast them to floats at once,
 * and that cast is then a float layer on dequantized bytes, which the engine runs in integers.
 */
public final class ExactSums {
  /** The products and moves between an operand and the cast are few. This bounds the search. */
  private static final int MOST_STEPS = 32;

  private final Builder b;
  private int steps;

  private ExactSums(Builder b) {
    this.b = b;
  }

  /** Casts any value. Where that takes such sums to floats, they are summed as floats instead. */
  public static Value cast(Value x, DType to, Builder b) {
    boolean sums =
        x.dtype() == DType.I32 && to.isFloat() && to != DType.F64 && isSum(x, MOST_STEPS);
    Value real = sums ? new ExactSums(b).floats(x) : null;
    return b.cast(real != null ? real : x, to);
  }

  private static boolean isSum(Value x, int depth) {
    Op op = x.producer();
    if (isProduct(op)) return true;
    return depth > 0 && op != null && isPassed(op) && isSum(op.operands().getFirst(), depth - 1);
  }

  private static boolean isProduct(@Nullable Op op) {
    return op instanceof Weighted || op instanceof MatMul;
  }

  /** Whether the op may lie between the operands and the cast. An added constant is a bias. */
  private static boolean isPassed(Op op) {
    return op instanceof Transpose
        || op instanceof Reshapes
        || op instanceof Pad
        || (op instanceof Binary sum && sum.kind() == Binary.Kind.ADD && sum.rhs().isConstant());
  }

  private @Nullable Value floats(Value x) {
    if (x.isConstant()) return b.cast(x, DType.F32);
    Operation operation = x.operation();
    if (operation == null || ++steps > MOST_STEPS) return null;
    Op op = operation.op();
    if (op instanceof Cast(Value whole, _))
      return whole.dtype() == DType.F32 && !whole.isConstant() && isWhole(whole) ? whole : null;
    if (!isProduct(op) && !isPassed(op)) return null;
    Map<Value, Value> operands = new HashMap<>();
    for (Value operand : op instanceof Op.Moves moves ? moves.data() : op.operands()) {
      Value real = floats(operand);
      if (real == null) return null;
      operands.put(operand, real);
    }
    Op real = OpSchema.map(op, each -> operands.getOrDefault(each, each), region -> region);
    Value result = OrderKeeping.emit(real, operation, b).getFirst();
    Value layer = real instanceof MatMul product ? KernelSpellings.dense(product, b) : null;
    return layer != null ? layer : result;
  }

  /**
   * Whether an f32 value is sure to hold small integers, as {@link QdqParameters#unit} makes them.
   */
  static boolean isWhole(Value x) {
    return isWhole(x, 3);
  }

  private static boolean isWhole(Value x, int depth) {
    if (x.isConstant()) return x.tensor().allMatch(each -> each == (int) each);
    return switch (x.producer()) {
      case Dequantize(Value stored) ->
          stored.type().quantization() instanceof Quantization(var scales, _, _, _)
              && scales.stream().allMatch(scale -> scale == 1);
      case Cast(Value integers, _) -> integers.dtype().isInteger() && integers.dtype().bits() <= 16;
      case Binary(var kind, var a, var c) when kind == Binary.Kind.SUB ->
          depth > 0 && isWhole(a, depth - 1) && isWhole(c, depth - 1);
      case Reshapes view -> depth > 0 && isWhole(view.input(), depth - 1);
      case null, default -> false;
    };
  }
}
