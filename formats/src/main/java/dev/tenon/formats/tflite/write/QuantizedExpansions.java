package dev.tenon.formats.tflite.write;

import static java.util.Objects.requireNonNull;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Cast;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.Integers.DequantizeRows;
import dev.tenon.core.nn.Integers.OnStored;
import dev.tenon.core.nn.Integers.Reinterpret;
import dev.tenon.core.nn.Integers.Requantize;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.List;
import java.util.function.DoubleUnaryOperator;
import org.jspecify.annotations.Nullable;

/** Conversions of quantized tensors that the runtime lacks. */
final class QuantizedExpansions {
  static final List<Rule> RULES =
      List.of(
          Rule.of("widenByWayOf32Bits", Requantize.class, QuantizedExpansions::widenByWayOf32Bits)
              .alsoQuantized(),
          Rule.of("scaleBlocks", Dequantize.class, QuantizedExpansions::scaleBlocks)
              .alsoQuantized(),
          Rule.of("scalePickedBlocks", DequantizeRows.class, QuantizedExpansions::scalePickedBlocks)
              .alsoQuantized());

  private QuantizedExpansions() {}

  /** QUANTIZE reaches 16 bits from 32, but not from 8. */
  private static @Nullable Value widenByWayOf32Bits(Requantize op, RewriteSite site) {
    Value x = op.input();
    if (x.dtype().bits() != Byte.SIZE || op.storage() != DType.I16) return null;
    Builder b = site.builder();
    Value wide = b.emitAll(new OnStored(new Cast(x, DType.I32))).getFirst();
    Value scaled =
        b.emit(
            new Reinterpret(
                wide,
                b.shapeOf(x),
                new TensorType(DType.I32, Shape.SCALAR, x.type().quantization())));
    return b.emit(new Requantize(scaled, op.storage(), op.quantization()));
  }

  /**
   * DEQUANTIZE knows no blocks. It gives the integers themselves, and each block is shifted and
   * scaled as the model runs, so that the file stays as small as its source.
   */
  private static @Nullable Value scaleBlocks(Dequantize op, RewriteSite site) {
    Value stored = op.input();
    if (!stored.isConstant() || !Legality.hasBlocks(stored)) return null;
    Builder b = site.builder();
    Quantization q = requireNonNull(stored.type().quantization());
    Shape blocks = q.parameterShape(stored.shape());
    // Fewer axes suit more runtimes, so a single block gets no axis of its own.
    Shape each = blocks.dim(q.axis()).is(1) ? blocks : blocks.insert(q.axis() + 1, Dim.ONE);
    Shape split = each == blocks ? stored.shape() : each.with(q.axis() + 1, Dim.of(q.blockSize()));
    Scales scales = Scales.of(stored);
    Value steps = b.emit(new Dequantize(scales.inUnits(stored.tensor(), split)));
    if (!q.isSymmetric())
      steps =
          b.sub(
              steps,
              b.emit(new Dequantize(scales.inUnits(q.zeroPointTensor(stored.type()), each))));
    Value scaled = b.mul(steps, scales.widened(each, b));
    return each == blocks ? scaled : b.reshape(scaled, stored.shape().sizes());
  }

  /** The same for an embedding, which scales only the rows that it picks. */
  private static @Nullable Value scalePickedBlocks(DequantizeRows op, RewriteSite site) {
    Value table = op.table();
    if (!table.isConstant()
        || !Legality.hasBlocks(table)
        || !table.dtype().isSigned()
        || table.rank() != 2) return null;
    Quantization q = requireNonNull(table.type().quantization());
    if (q.axis() != 1) return null;
    Builder b = site.builder();
    Shape blocks = q.parameterShape(table.shape());
    Value ids = b.flatten(op.ids());
    Scales scales = Scales.of(table);
    Value integers = scales.inUnits(table.tensor(), blocks.insert(2, Dim.of(q.blockSize())));
    Value steps = b.emit(new DequantizeRows(integers, ids));
    Value picked = b.gather(scales.widened(blocks.insert(2, Dim.ONE), b), ids, 0);
    return b.reshapeTo(b.mul(steps, picked), b.shapeOf(op.ids()), b.extent(table, 1));
  }

  /** The scales of blocks, as multiples of a unit. They are f16 if that holds them all exactly. */
  private record Scales(float unit, Tensor shares) {
    static Scales of(Value stored) {
      Tensor wide = requireNonNull(stored.type().quantization()).scaleTensor(stored.shape());
      float greatest = 0;
      for (long i = 0; i < wide.count(); i++)
        greatest = Math.max(greatest, Math.abs((float) wide.getDouble(i)));
      for (float unit : new float[] {1, greatest}) {
        DoubleUnaryOperator share =
            scale -> Float.float16ToFloat(Float.floatToFloat16((float) scale / unit));
        if (wide.allMatch(scale -> unit * (float) share.applyAsDouble(scale) == scale))
          return new Scales(
              unit,
              Tensor.ofDoubles(
                      wide.type().with(DType.F16), i -> share.applyAsDouble(wide.getDouble(i)))
                  .parked());
      }
      return new Scales(1, wide.parked());
    }

    Value inUnits(Tensor stored, Shape shape) {
      return Value.of(
          stored.as(new TensorType(stored.dtype(), shape, Quantization.perTensor(unit, 0))));
    }

    Value widened(Shape shape, Builder b) {
      Value all = Value.of(shares.reshape(shape));
      return shares.dtype() == DType.F32 ? all : b.emit(new Dequantize(all));
    }
  }
}
