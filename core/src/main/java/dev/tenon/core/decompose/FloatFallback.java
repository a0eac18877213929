package dev.tenon.core.decompose;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Copier;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Clamp;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.ElementwiseOps.Quantize;
import dev.tenon.core.nn.Integers.DequantizeRows;
import dev.tenon.core.nn.Integers.Hybrid;
import dev.tenon.core.nn.Integers.OnStored;
import dev.tenon.core.nn.Integers.Quantized;
import dev.tenon.core.nn.Integers.Requantize;
import dev.tenon.core.nn.Integers.ScaledSoftmax;
import dev.tenon.core.nn.Layers.Pool;
import dev.tenon.core.nn.Reductions.ArgReduce;
import dev.tenon.core.nn.Reductions.Softmax;
import dev.tenon.core.nn.Weighted;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.function.LongUnaryOperator;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** Quantized computation done in floats, for a device without the integer kernels. */
public final class FloatFallback {
  static final List<Rule> RULES =
      List.of(Rule.of("computeInFloats", Op.class, FloatFallback::computeInFloats).alsoQuantized());

  private FloatFallback() {}

  /**
   * The block with the same inputs and results, and floats in between. Tensors inside are no longer
   * rounded, but still clamped to their range: a converter may have left a ReLU to that alone.
   */
  public static Block of(Block block) {
    Copier copier =
        new Copier() {
          @Override
          protected List<Value> emit(Op op, Builder b) {
            List<Value> results = inFloats(op, b, x -> unrounded(b, x));
            return results == null ? b.emitAll(op) : results;
          }
        };
    return copier.copy(block, block.parameterTypes());
  }

  private static @Nullable List<Value> computeInFloats(Op op, RewriteSite site) {
    Builder b = site.builder();
    if (op instanceof Dequantize(var weights) && weights.isConstant())
      return List.of(Value.of(Evaluator.fold(op).getFirst()));
    return inFloats(op, b, x -> dequantized(b, x));
  }

  /** Null for an op that has no float form, or needs none. */
  private static @Nullable List<Value> inFloats(Op op, Builder b, UnaryOperator<Value> widen) {
    UnaryOperator<Value> real = x -> x.type().isQuantized() ? widen.apply(x) : x;
    if (op.operands().stream().noneMatch(x -> x.type().isQuantized())) return null;
    List<Value> floats =
        switch (op) {
          case Dequantize(var x) -> List.of(real.apply(x));
          case Requantize requantize -> List.of(real.apply(requantize.input()));
          case Hybrid hybrid -> List.of(b.emit(hybrid.with(hybridWeights(b, hybrid.weights()))));
          case DequantizeRows(var table, var ids) ->
              List.of(b.gather(hybridWeights(b, table), ids, 0));
          case Quantized(var inner, var low, var high, var _, var _) -> {
            UnaryOperator<Value> operand =
                x ->
                    inner instanceof Weighted layer && x == layer.bias()
                        ? bias(b, layer)
                        : real.apply(x);
            Op widened = OpSchema.map(inner, operand, region -> region);
            Value y =
                b.emit(
                    widened instanceof ScaledSoftmax(var x, var beta)
                        ? new Softmax(Softmax.Kind.SOFTMAX, b.mul(x, beta))
                        : (Op.Single) widened);
            yield List.of(
                Double.isInfinite(low) && Double.isInfinite(high) ? y : b.clamp(y, low, high));
          }
          case Op.Moves _, Compare _ -> b.emitAll(OpSchema.map(op, real, region -> region));
          case OnStored(ArgReduce inner) -> b.emitAll(OpSchema.map(inner, real, region -> region));
          default -> null;
        };
    if (floats == null) return null;
    List<TensorType> types = op.inferAll();
    List<Value> results = new ArrayList<>();
    for (int i = 0; i < types.size(); i++) {
      Quantization grid = types.get(i).quantization();
      results.add(
          grid == null
              ? floats.get(i)
              : b.emit(new Quantize(floats.get(i), types.get(i).dtype(), grid)));
    }
    return results;
  }

  private static Value unrounded(Builder b, Value x) {
    if (!(x.producer() instanceof Quantize(var real, var _, var grid))
        || grid.axis() >= 0
        || real.dtype() != DType.F32) return dequantized(b, x);
    // What only moves elements has the range of its input.
    if (real.producer() instanceof Op.Moves || real.producer() instanceof Pool) return real;
    Affine affine = Affine.of(x.type());
    double low = affine.dequantize((int) x.dtype().min());
    double high = affine.dequantize((int) x.dtype().max());
    if (real.producer() instanceof Clamp first
        && low < first.low() + affine.scale()
        && high > first.high() - affine.scale()) return real;
    return b.clamp(real, low, high);
  }

  /** A 32-bit constant is folded, in f32 as the runtime would. Narrower weights stay small. */
  private static Value dequantized(Builder b, Value x) {
    Quantization grid = x.type().quantization();
    if (grid == null || !x.isConstant() || x.dtype().bits() < Integer.SIZE)
      return b.emit(new Dequantize(x));
    Tensor stored = x.tensor().resolved();
    LongUnaryOperator index = grid.parameterIndex(x.shape());
    return Value.of(
        Tensor.ofDoubles(
            x.type().with(DType.F32),
            i -> {
              int at = (int) index.applyAsLong(i);
              return ((float) stored.getLong(i) - grid.zeroPoints().get(at).floatValue())
                  * grid.scales().get(at).floatValue();
            }));
  }

  /**
   * Whatever its type says, a bias counts in the product of the input's and the filter's scales.
   */
  private static Value bias(Builder b, Weighted layer) {
    double input = Affine.of(layer.input().type()).scale();
    List<Double> units =
        Objects.requireNonNull(layer.filter().type().quantization()).scales().stream()
            .map(scale -> scale * input)
            .toList();
    Value bias = layer.bias();
    if (!bias.isConstant())
      throw Code.UNSUPPORTED_OP.refuse("a quantized layer's bias is only known at run time");
    Quantization grid =
        new Quantization(
            units, Collections.nCopies(units.size(), 0L), units.size() > 1 ? 0 : -1, 0);
    return dequantized(
        b, Value.of(bias.tensor().as(new TensorType(bias.dtype(), bias.shape(), grid))));
  }

  /** Old files call signed weights unsigned, which only the hybrid kernels know. */
  private static Value hybridWeights(Builder b, Value weights) {
    return weights.isConstant() && weights.dtype() == DType.U8
        ? Value.of(Hybrid.floats(weights.tensor()))
        : dequantized(b, weights);
  }
}
