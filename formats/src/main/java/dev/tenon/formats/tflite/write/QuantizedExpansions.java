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
    Shape each = blocks.insert(q.axis() + 1, Dim.ONE);
    Value steps = integers(stored.tensor(), blocks.insert(q.axis() + 1, Dim.of(q.blockSize())), b);
    if (!q.isSymmetric()) steps = b.sub(steps, integers(q.zeroPointTensor(stored.type()), each, b));
    Value scales = scales(stored, each, b);
    return b.reshape(b.mul(steps, scales), stored.shape().sizes());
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
    Value steps =
        b.emit(
            new DequantizeRows(
                unscaled(table.tensor(), blocks.insert(2, Dim.of(q.blockSize()))), ids));
    Value scales = b.gather(scales(table, blocks.insert(2, Dim.ONE), b), ids, 0);
    return b.reshapeTo(b.mul(steps, scales), b.shapeOf(op.ids()), b.extent(table, 1));
  }

  /** They are stored as f16 if that holds them all exactly. */
  private static Value scales(Value stored, Shape shape, Builder b) {
    Tensor wide =
        requireNonNull(stored.type().quantization()).scaleTensor(stored.shape()).reshape(shape);
    if (!wide.allMatch(scale -> Float.float16ToFloat(Float.floatToFloat16((float) scale)) == scale))
      return Value.of(wide.parked());
    return b.emit(
        new Dequantize(
            Value.of(Tensor.ofDoubles(wide.type().with(DType.F16), wide::getDouble).parked())));
  }

  private static Value unscaled(Tensor stored, Shape shape) {
    return Value.of(stored.as(new TensorType(stored.dtype(), shape, Quantization.perTensor(1, 0))));
  }

  private static Value integers(Tensor stored, Shape shape, Builder b) {
    return b.emit(new Dequantize(unscaled(stored, shape)));
  }
}
