package dev.tenon.formats.stablehlo.write;

import static java.util.Objects.requireNonNull;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Copier;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.hlo.HloElementwise.UniformQuantize;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Cast;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.ElementwiseOps.Quantize;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Integers.DequantizeRows;
import dev.tenon.core.nn.Integers.Hybrid;
import dev.tenon.core.nn.Integers.OnStored;
import dev.tenon.core.nn.Integers.Quantized;
import dev.tenon.core.nn.Integers.Reinterpret;
import dev.tenon.core.nn.Integers.Requantize;
import dev.tenon.core.nn.Shapes.ShapeOf;
import dev.tenon.core.nn.Weighted;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.TensorType;
import java.util.Collections;
import java.util.List;
import java.util.function.IntFunction;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Keeps quantized types, with each op on them spelled as a dequantize, the op in floats and a
 * quantize. That is how the specification defines its quantized ops, so {@link ConvertFusion} can
 * then join the three wherever StableHLO has the op.
 */
final class UniformTypes extends Copier {
  private UniformTypes() {}

  static Block apply(Block block) {
    return new UniformTypes().copy(block, block.parameterTypes());
  }

  @Override
  protected List<Value> emit(Op op, Builder b) {
    if (op instanceof ShapeOf
        || Stream.concat(op.operands().stream().map(Value::type), b.infer(op).stream())
            .noneMatch(TensorType::isQuantized)) return b.emitAll(op);
    List<TensorType> types = b.infer(op);
    List<Value> reals =
        switch (op) {
          case Dequantize _, UniformQuantize _ -> b.emitAll(op);
          case Quantize(var x, var _, var _) -> List.of(b.cast(x, DType.F32));
          case Requantize(var x, var _, var _) -> List.of(real(b, x));
          case Quantized quantized -> List.of(quantized(quantized, b));
          case Hybrid hybrid -> onReals(hybrid.op(), b);
          case DequantizeRows rows -> List.of(b.gather(real(b, rows.table()), rows.ids(), 0));
          case OnStored(Cast cast) -> List.of(b.cast(stored(b, cast.input()), cast.to()));
          case OnStored(var inner) -> onReals(inner, b);
          case Reinterpret(var x, var shape, var element) -> {
            Value integers =
                b.reshape(x.type().isQuantized() ? stored(b, x) : b.cast(x, DType.F32), shape);
            yield List.of(
                element.isQuantized()
                    ? b.mul(b.add(integers, -Affine.of(element).zero()), Affine.of(element).scale())
                    : b.cast(integers, element.dtype()));
          }
          default -> onReals(op, b);
        };
    return IntStream.range(0, reals.size())
        .mapToObj(
            i ->
                types.get(i).isQuantized() && !reals.get(i).type().isQuantized()
                    ? round(b, reals.get(i), types.get(i))
                    : reals.get(i))
        .toList();
  }

  private static Value quantized(Quantized op, Builder b) {
    Value result =
        op.op() instanceof Weighted layer && layer.input().dtype() == layer.filter().dtype()
            ? accumulate(layer, b)
            : onReals(op.op(), b).getFirst();
    boolean saturates = op.min() == op.storage().min() && op.max() == op.storage().max();
    return saturates ? result : b.clamp(result, op.low(), op.high());
  }

  /** The sums and the bias are i32, in units of the input's scale times the filter's. */
  private static Value accumulate(Weighted layer, Builder b) {
    Value sums =
        onReals(layer.with(layer.filter(), b.zeros(DType.F32, layer.bias().shape())), b).getFirst();
    Quantization filter = requireNonNull(layer.filter().type().quantization());
    float input = Affine.of(layer.input().type()).scale();
    List<Double> units =
        filter.scales().stream()
            .map(scale -> (double) Math.max(Float.MIN_NORMAL, scale.floatValue() * input))
            .toList();
    IntFunction<Quantization> along =
        axis ->
            new Quantization(
                units, Collections.nCopies(units.size(), 0L), filter.axis() < 0 ? -1 : axis, 0);
    TensorType wide = new TensorType(DType.I32, sums.shape(), along.apply(sums.rank() - 1));
    UnaryOperator<Value> held = x -> real(b, round(b, x, wide));
    Value bias =
        layer.bias().isConstant()
            ? Value.of(
                layer
                    .bias()
                    .tensor()
                    .as(new TensorType(DType.I32, layer.bias().shape(), along.apply(0))))
            : layer.bias();
    Value raw = round(b, sums, wide);
    return held.apply(
        b.add(real(b, raw), held.apply(b.broadcastTo(real(b, bias), b.shapeOf(raw)))));
  }

  private static List<Value> onReals(Op op, Builder b) {
    return b.emitAll(OpSchema.map(op, operand -> real(b, operand), region -> region));
  }

  private static Value real(Builder b, Value x) {
    return x.type().isQuantized() ? b.emit(new Dequantize(x)) : x;
  }

  /** The stored integers, as floats. */
  private static Value stored(Builder b, Value x) {
    Affine grid = Affine.of(x.type());
    return b.add(b.unary(Unary.Kind.ROUND, b.mul(real(b, x), 1.0 / grid.scale())), grid.zero());
  }

  private static Value round(Builder b, Value real, TensorType type) {
    return b.emit(
        new UniformQuantize(
            real,
            type.dtype(),
            requireNonNull(type.quantization()),
            type.dtype().min(),
            type.dtype().max()));
  }
}
