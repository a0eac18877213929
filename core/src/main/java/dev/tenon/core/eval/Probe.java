package dev.tenon.core.eval;

import dev.tenon.core.eval.kernel.Evaluates;
import dev.tenon.core.ir.Effect;
import dev.tenon.core.ir.Mnemonic;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.List;
import java.util.function.Consumer;

/**
 * Shows a tensor to an observer each time it is computed, in loops too. It exists only in programs
 * that are about to run, as for calibration. The observer must not keep the tensor, whose memory
 * may be used again.
 */
@Mnemonic("probe")
public record Probe(Value input, Consumer<Tensor> observer) implements Op {
  @Override
  public List<TensorType> inferAll() {
    return List.of();
  }

  @Override
  public Effect effect() {
    return Effect.WRITES;
  }

  @Evaluates(quantized = true)
  static List<Tensor> probe(Probe op, List<TensorType> unused) {
    op.observer().accept(op.input().tensor());
    return List.of();
  }
}
