package dev.tenon.compiler.optimize.simplify;

import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.ElementwiseOps.Quantize;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import org.jspecify.annotations.Nullable;

/** Rewrites around quantized tensors. None removes a rounding. */
final class QuantizedRules {
  private QuantizedRules() {}

  /** Stored weights stay as they are, but 32 bits are no smaller than a float. */
  @Rule(
      value = "The dequantize of a constant 32-bit bias is computed ahead",
      exact = true,
      quantized = true)
  static @Nullable Value foldDequantizedBias(Dequantize op, RewriteSite site) {
    Value bias = op.input();
    return bias.isConstant() && bias.dtype().bits() >= 32
        ? Value.of(Evaluator.fold(op).getFirst())
        : null;
  }

  @Rule(
      value = "Dequantizing 8 bits and quantizing them to the same grid changes nothing",
      exact = true,
      quantized = true)
  static @Nullable Value dropRoundTrip(Quantize op, RewriteSite site) {
    Value source = op.input().producer() instanceof Dequantize(var input) ? input : op.input();
    return source.dtype() == op.storage()
            && source.dtype().bits() <= 16
            && op.quantization().equals(source.type().quantization())
        ? source
        : null;
  }
}
