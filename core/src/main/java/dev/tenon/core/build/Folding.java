package dev.tenon.core.build;

import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.ir.Effect;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.Layout.Transpose;
import dev.tenon.core.nn.Shapes.Reshapes;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Which ops on constants are replaced by their results. */
public enum Folding {
  /** For programs that may be written: none that would make the file much larger. */
  COMPACT,
  /** For programs that are about to run. */
  ALL;

  private static final long SMALL_BYTES = 16 << 10;
  private static final int MOST_GROWTH = 2;

  /** Bounds both the recursion and the repeated work in resolving a pending tensor. */
  private static final int MOST_PENDING = 8;

  /** The matrix whose transpose this one is still to be computed as, or else null. */
  public static @Nullable Tensor untransposed(Tensor matrix) {
    if (matrix.inputs().size() != 1) return null;
    Tensor source = matrix.inputs().getFirst();
    List<Integer> swap = List.of(1, 0);
    return OpSchema.attributes(new Transpose(Value.of(source), swap)).equals(matrix.recipe())
            && source.shape().select(swap).equals(matrix.shape())
        ? source
        : null;
  }

  /** The op's results, or an empty list if it stays. */
  List<Tensor> apply(Op op, List<TensorType> types) {
    List<Value> operands = op.operands();
    for (Value operand : operands) {
      if (!operand.isConstant()) return List.of();
    }
    if (op.effect() != Effect.NONE || !op.regions().isEmpty()) return List.of();
    if (op instanceof Reshapes reshapes && types.getFirst().shape().isStatic()) {
      return List.of(reshapes.input().tensor().as(types.getFirst()));
    }
    List<Tensor> inputs = operands.stream().map(Value::tensor).toList();
    boolean sized = types.stream().allMatch(type -> type.shape().isStatic());
    long before = inputs.stream().mapToLong(input -> input.type().byteSize()).sum();
    long after = sized ? types.stream().mapToLong(TensorType::byteSize).sum() : 0;
    if (this == COMPACT
        && (op instanceof Dequantize || after > Math.max(SMALL_BYTES, MOST_GROWTH * before))) {
      return List.of();
    }
    // Each of a chain of ops may double its input, so growth alone bounds nothing.
    if (after > Limit.FOLDED_BYTES.most()
        && inputs.stream().allMatch(input -> input.count() < types.getFirst().shape().count()))
      return List.of();
    if (after > SMALL_BYTES
        && types.size() == 1
        && types.getFirst().dtype().isFloat()
        && inputs.stream().allMatch(input -> input.pendingDepth() < MOST_PENDING)) {
      return List.of(
          Tensor.pending(
              types.getFirst(),
              OpSchema.attributes(op),
              inputs,
              () -> Evaluator.fold(op).getFirst()));
    }
    try {
      return Evaluator.fold(op).stream().map(Tensor::parked).toList();
    } catch (Refusal failure) {
      return List.of(); // It may be in a branch that never runs.
    }
  }
}
