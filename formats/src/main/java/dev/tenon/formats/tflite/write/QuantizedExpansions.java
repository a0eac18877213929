package dev.tenon.formats.tflite.write;

import dev.tenon.core.build.Builder;
import dev.tenon.core.decompose.SpelledBlocks;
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
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.TensorType;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Conversions of quantized tensors that the runtime lacks. */
final class QuantizedExpansions {
  static final List<Rule> RULES =
      List.of(
          Rule.of("widenByWayOf32Bits", Requantize.class, QuantizedExpansions::widenByWayOf32Bits)
              .alsoQuantized(),
          Rule.of(
                  "scaleBlocks",
                  Dequantize.class,
                  (Dequantize op, RewriteSite site) ->
                      SpelledBlocks.scaleBlocks(op, site.builder()))
              .alsoQuantized(),
          Rule.of(
                  "scalePickedBlocks",
                  DequantizeRows.class,
                  (DequantizeRows op, RewriteSite site) ->
                      SpelledBlocks.scalePickedBlocks(op, site.builder()))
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
}
