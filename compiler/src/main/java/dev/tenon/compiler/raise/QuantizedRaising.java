package dev.tenon.compiler.raise;

import dev.tenon.core.build.Builder;
import dev.tenon.core.compose.QuantizationParameters;
import dev.tenon.core.hlo.HloElementwise.UniformQuantize;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.ElementwiseOps.Quantize;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Quantization;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Raises quantization to the quantize and dequantize annotations that the quantizer works from. */
final class QuantizedRaising {
  static final List<Rule> RULES =
      List.of(
          Rule.of("raiseQuantize", UniformQuantize.class, QuantizedRaising::raiseQuantize)
              .alsoQuantized()
              .summary(
                  "Quantizing becomes its nn equivalent, which rounds an exact tie away from zero"),
          Rule.of("roundWideSum", Dequantize.class, QuantizedRaising::roundWideSum)
              .alsoQuantized()
              .summary(
                  "A sum that is quantized to 32 bits only to be dequantized is rounded as a float"));

  private QuantizedRaising() {}

  private static Value raiseQuantize(UniformQuantize op, RewriteSite site) {
    Builder b = site.builder();
    Value x = b.cast(op.operand(), DType.F32);
    Quantization q = op.quantization();
    if (op.min() > op.storage().min() || op.max() < op.storage().max()) {
      Value low =
          QuantizationParameters.perPair(
              b,
              q,
              x.shape(),
              i -> q.scales().get(i) * (double) (op.min() - q.zeroPoints().get(i)));
      x =
          b.min(
              b.max(x, low),
              QuantizationParameters.perPair(
                  b,
                  q,
                  x.shape(),
                  i -> q.scales().get(i) * (double) (op.max() - q.zeroPoints().get(i))));
    }
    return b.emit(new Quantize(x, op.storage(), q));
  }

  private static @Nullable Value roundWideSum(Dequantize op, RewriteSite site) {
    if (!(op.input().producer() instanceof Quantize(var x, var storage, var q))
        || storage != DType.I32) return null;
    Builder b = site.builder();
    Value scale = QuantizationParameters.scales(b, q, x.shape());
    return b.mul(b.unary(Unary.Kind.ROUND, b.div(x, scale)), scale);
  }
}
