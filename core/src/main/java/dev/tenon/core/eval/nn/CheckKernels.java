package dev.tenon.core.eval.nn;

import dev.tenon.core.eval.kernel.Evaluates;
import dev.tenon.core.nn.Checks.Assert;
import dev.tenon.core.nn.Checks.CheckedIndex;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.List;

/** Reference kernels of the ops that check data. */
final class CheckKernels {
  private CheckKernels() {}

  @Evaluates(quantized = true)
  static void assertion(Assert op, List<TensorType> unused) {
    if (!op.isProven()) throw op.failure();
  }

  @Evaluates
  static Tensor checkedIndex(CheckedIndex op, TensorType unused) {
    Tensor indices = op.indices().tensor();
    long extent = op.extent().tensor().getLong(0);
    for (long i = 0; i < indices.count(); i++) op.require(indices.getLong(i), extent);
    return indices;
  }
}
