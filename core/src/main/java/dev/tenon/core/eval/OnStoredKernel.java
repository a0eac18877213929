package dev.tenon.core.eval;

import dev.tenon.core.eval.integer.IntegerArithmetic;
import dev.tenon.core.eval.integer.IntegerKernels;
import dev.tenon.core.eval.kernel.Evaluates;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.Integers.OnStored;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.List;

/** Evaluates any op on the stored integers of its quantized operands. */
final class OnStoredKernel {
  private OnStoredKernel() {}

  @Evaluates(quantized = true)
  static List<Tensor> onStored(OnStored op, List<TensorType> unused) {
    return op.op() instanceof Compare compare
        ? List.of(IntegerArithmetic.compare(compare))
        : Evaluator.fold(OpSchema.map(op.op(), IntegerKernels::stored, region -> region));
  }
}
