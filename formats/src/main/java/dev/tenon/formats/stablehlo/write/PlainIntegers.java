package dev.tenon.formats.stablehlo.write;

import static java.util.Objects.requireNonNull;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Copier;
import dev.tenon.core.build.Regions;
import dev.tenon.core.compose.QuantizationParameters;
import dev.tenon.core.hlo.HloElementwise.HloUnary;
import dev.tenon.core.hlo.HloElementwise.UniformQuantize;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ControlFlow.While;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.ElementwiseOps.Quantize;
import dev.tenon.core.nn.Integers.DequantizeRows;
import dev.tenon.core.nn.Integers.Hybrid;
import dev.tenon.core.nn.Integers.OnStored;
import dev.tenon.core.nn.Integers.Quantized;
import dev.tenon.core.nn.Integers.Reinterpret;
import dev.tenon.core.nn.Integers.Requantize;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.TensorType;
import java.util.List;
import java.util.function.Function;

/**
 * Removes quantized types, which XLA does not compile. The tensors keep their stored integers, and
 * each op on them computes in floats and rounds its result.
 */
final class PlainIntegers extends Copier {
  private final boolean integerMath;

  private PlainIntegers(boolean integerMath) {
    this.integerMath = integerMath;
  }

  /** With {@code integerMath}, the ops that {@link IntegerMath} has do not go through floats. */
  static Block apply(Block block, boolean integerMath) {
    PlainIntegers copier = new PlainIntegers(integerMath);
    for (Value value : block.useCounts().keySet()) {
      if (value.isConstant() && value.type().isQuantized())
        copier.bind(List.of(value), List.of(Value.of(value.tensor().as(plain(value.type())))));
    }
    return copier.copy(block, block.parameterTypes().stream().map(PlainIntegers::plain).toList());
  }

  private static TensorType plain(TensorType type) {
    return type.with(type.dtype());
  }

  @Override
  public void copy(Operation operation, Builder b) {
    b.at(operation.location());
    Value integers = integerMath ? new IntegerMath(b, this::copyOf).lower(operation.op()) : null;
    if (integers != null) {
      bind(operation.results(), List.of(integers));
      return;
    }
    Function<Op, List<Value>> onReals =
        op -> b.emitAll(OpSchema.map(op, value -> real(b, value), region -> region));
    Function<Value, List<Value>> stored = x -> List.of(stored(b, x, operation.result().type()));
    List<Value> results =
        switch (operation.op()) {
          // A copier's own loop tries the body as it is, which the stored integers do not fit.
          case While(var initial, var condition, var body) ->
              Regions.loop(
                  b,
                  initial.stream().map(this::copyOf).toList(),
                  body.parameterTypes().stream().map(PlainIntegers::plain).toList(),
                  (inner, carried) -> inline(condition, inner, carried),
                  (inner, carried) -> inline(body, inner, carried));
          case Dequantize op -> List.of(b.cast(real(b, op.input()), DType.F32));
          case Quantize op -> stored.apply(real(b, op.input()));
          case Requantize op -> stored.apply(real(b, op.input()));
          case UniformQuantize op ->
              List.of(
                  b.clamp(
                      stored.apply(real(b, op.operand())).getFirst(),
                      (double) op.min(),
                      (double) op.max()));
          case Quantized op ->
              stored.apply(b.clamp(onReals.apply(op.op()).getFirst(), op.low(), op.high()));
          case Hybrid op -> onReals.apply(op.op());
          case OnStored op when op.op() instanceof Compare -> onReals.apply(op.op());
          case OnStored op -> b.emitAll(OpSchema.map(op.op(), this::copyOf, region -> region));
          case DequantizeRows op -> List.of(b.gather(real(b, op.table()), copyOf(op.ids()), 0));
          case Reinterpret op -> List.of(b.reshape(copyOf(op.input()), copyOf(op.shape())));
          default -> List.of();
        };
    if (results.isEmpty()) super.copy(operation, b);
    else bind(operation.results(), results);
  }

  /** The copy of an original value, as the numbers that it stands for. */
  private Value real(Builder b, Value original) {
    Value x = copyOf(original);
    Quantization q = original.type().quantization();
    if (q == null) return x;
    Value steps = b.cast(x, DType.F32);
    if (q.zeroPoints().stream().anyMatch(zero -> zero != 0))
      steps = b.sub(steps, QuantizationParameters.zeroPoints(b, q, x.shape()));
    return b.mul(steps, QuantizationParameters.scales(b, q, x.shape()));
  }

  private static Value stored(Builder b, Value real, TensorType type) {
    Quantization q = requireNonNull(type.quantization());
    Value steps =
        b.emit(
            new HloUnary(
                HloUnary.Kind.ROUND_NEAREST_AFZ,
                b.div(b.cast(real, DType.F32), QuantizationParameters.scales(b, q, real.shape()))));
    Value moved = b.add(steps, QuantizationParameters.zeroPoints(b, q, real.shape()));
    return b.cast(
        b.clamp(moved, (double) type.dtype().min(), (double) type.dtype().max()), type.dtype());
  }
}
