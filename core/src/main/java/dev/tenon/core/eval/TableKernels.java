package dev.tenon.core.eval;

import dev.tenon.core.eval.kernel.Evaluates;
import dev.tenon.core.ir.Check;
import dev.tenon.core.nn.Tables.Lookup;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;
import java.util.Map;

/** Reference kernels of hash tables. */
final class TableKernels {
  private TableKernels() {}

  @Evaluates
  static Tensor lookup(Lookup op, Frame frame) {
    TensorBuffer out = new TensorBuffer(Check.infer(op).getFirst());
    Map<Object, Long> positions = frame.state().positions(op.keys().tensor());
    for (long i = 0; i < out.count(); i++) {
      Long at = positions.get(Lookup.key(op.queries().tensor(), i));
      out.copy(i, (at == null ? op.otherwise() : op.values()).tensor(), at == null ? 0 : at);
    }
    return out.freeze();
  }
}
