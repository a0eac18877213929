package dev.tenon.compiler.optimize.simplify;

import dev.tenon.core.build.Builder;
import dev.tenon.core.compose.QuantizedConstants;
import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.ElementwiseOps.Quantize;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Layout.Transpose;
import dev.tenon.core.nn.Shapes.Reshapes;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.Tensor;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Rewrites around quantized tensors. None removes a rounding. */
final class QuantizedRules {
  static final List<Rule> RULES =
      List.of(
          Rule.exact("foldDequantizedBias", Dequantize.class, QuantizedRules::foldDequantizedBias)
              .alsoQuantized()
              .summary("The dequantize of a constant 32-bit bias is computed ahead"),
          Rule.exact("dropRoundTrip", Quantize.class, QuantizedRules::dropRoundTrip)
              .alsoQuantized()
              .summary("Dequantizing 8 bits and quantizing them to the same grid changes nothing"),
          Rule.exact("moveStoredWeights", Op.Moves.class, QuantizedRules::moveStoredWeights)
              .summary("Quantized weights are transposed or reshaped before they are dequantized"),
          Rule.exact("turnStoredMatrix", MatMul.class, QuantizedRules::turnStoredMatrix)
              .summary(
                  "A product takes a quantized matrix by its rows, so that it can become a dense layer"));

  private QuantizedRules() {}

  /** Stored weights stay as they are, but 32 bits are no smaller than a float. */
  private static @Nullable Value foldDequantizedBias(Dequantize op, RewriteSite site) {
    Value bias = op.input();
    return bias.isConstant() && bias.dtype().bits() >= 32
        ? Value.of(Evaluator.fold(op).getFirst())
        : null;
  }

  private static @Nullable Value dropRoundTrip(Quantize op, RewriteSite site) {
    Value source = op.input().producer() instanceof Dequantize(var input) ? input : op.input();
    return source.dtype() == op.storage()
            && source.dtype().bits() <= 16
            && op.quantization().equals(source.type().quantization())
        ? source
        : null;
  }

  private static @Nullable Value moveStoredWeights(Op.Moves op, RewriteSite site) {
    if (!(op instanceof Transpose || op instanceof Reshapes)
        || !(op.data().getFirst().producer() instanceof Dequantize(Value stored))
        || !stored.isConstant()
        || !stored.type().isQuantized()) return null;
    Tensor moved =
        op instanceof Transpose transpose
            ? QuantizedConstants.transposed(stored.tensor(), transpose.permutation())
            : QuantizedConstants.reshaped(stored.tensor(), site.shape());
    return moved == null ? null : site.builder().emit(new Dequantize(Value.of(moved)));
  }

  /** A dense layer has a row for each output channel. */
  private static @Nullable Value turnStoredMatrix(MatMul op, RewriteSite site) {
    if (op.transposeRhs()
        || !(op.rhs().producer() instanceof Dequantize(Value stored))
        || !stored.isConstant()
        || !stored.type().isQuantized()
        || stored.rank() != 2) return null;
    Builder b = site.builder();
    Value rows = Value.of(QuantizedConstants.transposed(stored.tensor(), List.of(1, 0)));
    return b.emit(new MatMul(op.lhs(), b.emit(new Dequantize(rows)), op.transposeLhs(), true));
  }
}
