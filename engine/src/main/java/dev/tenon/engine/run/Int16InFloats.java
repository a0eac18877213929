package dev.tenon.engine.run;

import static java.util.Objects.requireNonNull;

import dev.tenon.core.build.Builder;
import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Cast;
import dev.tenon.core.nn.ElementwiseOps.Clamp;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.ElementwiseOps.Quantize;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Indexing.Gather;
import dev.tenon.core.nn.Integers.OnStored;
import dev.tenon.core.nn.Integers.Quantized;
import dev.tenon.core.nn.Integers.Reinterpret;
import dev.tenon.core.nn.Integers.Requantize;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Reductions.Softmax;
import dev.tenon.core.nn.Shapes.Reshape;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.TensorType;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Computes in floats the 16-bit ops that depend on an 8-bit result, such as the residual stream of
 * an int8 transformer, and rounds each result to its grid. That may be a step off, so a model that
 * has 16 bits throughout keeps the exact kernels. Here it is harmless, since the 8-bit result may
 * already be off by a far larger step.
 */
final class Int16InFloats {
  private static final Set<Binary.Kind> ARITHMETIC =
      Set.of(Binary.Kind.ADD, Binary.Kind.SUB, Binary.Kind.MUL);

  /** Maps each 16-bit value that was computed in floats to those floats. */
  private final Map<Value, Value> reals = new HashMap<>();

  /** The 16-bit results of exact kernels whose operands depend on an 8-bit result. */
  private final Set<Value> inexact = new HashSet<>();

  /** What stands for the op's result, or null if the op is to stay as it is. */
  @Nullable Value emit(Op op, Builder b) {
    if (op instanceof Requantize requantize) return requantize(requantize, b);
    if (op instanceof Gather gather && isTableOfBytes(gather.input()))
      return remember(inFloats(gather, b), gather.infer(), b);
    if (op.operands().stream().noneMatch(this::followsBytes)) return null;
    if (op instanceof Dequantize(Value x)) return real(x, b);
    if (op instanceof Op.Moves && op instanceof Op.Single single) {
      return remember(inFloats(single, b), single.infer(), b);
    }
    if (!(op instanceof Quantized q) || q.storage() != DType.I16) return null;
    if (!isPlainArithmetic(q)) {
      Value exact = b.emit(q);
      inexact.add(exact);
      return exact;
    }
    return round(inFloats(q.op(), b), q.infer(), q.min(), q.max(), b);
  }

  private @Nullable Value requantize(Requantize op, Builder b) {
    Value x = withoutDetour(op.input());
    if (op.storage().bits() == Byte.SIZE) {
      return followsBytes(x)
          ? b.emit(new Quantize(real(x, b), op.storage(), op.quantization()))
          : null;
    }
    boolean fromBytes = x.dtype().bits() == Byte.SIZE && !x.isConstant();
    return op.storage() == DType.I16 && (fromBytes || followsBytes(x))
        ? round(real(x, b), op.infer(), Short.MIN_VALUE, Short.MAX_VALUE, b)
        : null;
  }

  /** A .tflite widens 8 bits to 16 by way of 32. */
  private static Value withoutDetour(Value x) {
    return x.producer() instanceof Reinterpret view
            && beforeReshape(view.input()).producer()
                instanceof OnStored(Cast(Value narrow, DType to))
            && to == DType.I32
            && narrow.shape().equals(x.shape())
            && Objects.equals(narrow.type().quantization(), x.type().quantization())
        ? narrow
        : x;
  }

  private static Value beforeReshape(Value x) {
    return x.producer() instanceof Reshape reshape ? reshape.input() : x;
  }

  /** The quantizer writes a 16-bit function of an 8-bit result as such a table. */
  private static boolean isTableOfBytes(Value x) {
    return x.isConstant()
        && x.dtype() == DType.I16
        && x.type().isQuantized()
        && x.shape().equals(Shape.of(256));
  }

  private boolean followsBytes(Value x) {
    return reals.containsKey(x) || inexact.contains(x);
  }

  /** LiteRT computes the other functions by tables, which are further from the real ones. */
  private static boolean isPlainArithmetic(Quantized q) {
    return switch (q.op()) {
      case Binary binary -> ARITHMETIC.contains(binary.kind());
      case Reduce reduce -> reduce.kind() == Reduce.Kind.MEAN;
      case Softmax softmax ->
          softmax.kind() == Softmax.Kind.SOFTMAX && q.output().scale() == 0x1p-15f;
      case MatMul _ -> true;
      default -> false;
    };
  }

  private Value inFloats(Op.Single op, Builder b) {
    return b.emit(
        (Op.Single)
            OpSchema.map(op, x -> x.type().isQuantized() ? real(x, b) : x, region -> region));
  }

  private Value real(Value x, Builder b) {
    Value known = reals.get(x);
    if (known != null) return known;
    Dequantize widen = new Dequantize(x);
    return x.isConstant() ? Value.of(Evaluator.fold(widen).getFirst()) : b.emit(widen);
  }

  private Value round(Value real, TensorType type, int min, int max, Builder b) {
    Affine grid = Affine.of(type);
    Value steps = b.unary(Unary.Kind.ROUND, b.mul(real, 1.0 / grid.scale()));
    Value clamped = b.emit(new Clamp(steps, min - grid.zero(), max - grid.zero()));
    return remember(b.mul(clamped, grid.scale()), type, b);
  }

  /** The integers are computed only if an exact kernel or an output needs them. */
  private Value remember(Value real, TensorType type, Builder b) {
    Value stored = b.emit(new Quantize(real, DType.I16, requireNonNull(type.quantization())));
    reals.put(stored, real);
    return stored;
  }
}
