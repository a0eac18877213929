package dev.tenon.core.eval.kernel;

import static java.util.Objects.requireNonNull;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Value;
import dev.tenon.core.table.AnnotatedMethod;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.lang.invoke.MethodHandles;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.function.UnaryOperator;

/** Reference kernels, by the class of the op that each evaluates. */
public final class KernelTable {
  private final Map<Class<?>, AnnotatedMethod<Evaluates>> kernels;

  private KernelTable(List<AnnotatedMethod<Evaluates>> kernels) {
    this.kernels = AnnotatedMethod.bySubject(kernels);
  }

  /** The {@link Evaluates} methods of classes that the lookup can reach. */
  public static KernelTable scan(MethodHandles.Lookup lookup, Class<?>... classes) {
    return new KernelTable(AnnotatedMethod.scan(lookup, Evaluates.class, classes));
  }

  public KernelTable plus(KernelTable other) {
    List<AnnotatedMethod<Evaluates>> both = new ArrayList<>(kernels.values());
    both.addAll(other.kernels.values());
    return new KernelTable(both);
  }

  public boolean has(Class<?> op) {
    return kernels.containsKey(op);
  }

  public AnnotatedMethod<Evaluates> kernelOf(Op op) {
    return requireNonNull(kernels.get(op.getClass()), op.getClass().getName());
  }

  /** Evaluates an op on constant operands, so that one kernel can build on another. */
  public List<Tensor> fold(Op op) {
    return call(kernelOf(op), bind(op, Value::tensor));
  }

  /** The op with its actual tensors as constant operands, which is how a kernel takes it. */
  public static Op bind(Op op, Function<Value, Tensor> tensorOf) {
    UnaryOperator<Value> actual =
        value -> Value.of((value.isConstant() ? value.tensor() : tensorOf.apply(value)).resolved());
    return OpSchema.map(op, actual, region -> region);
  }

  /** Calls a kernel that needs only its result types, on an op that is already bound. */
  public static List<Tensor> call(AnnotatedMethod<Evaluates> kernel, Op op) {
    if (!kernel.annotation().quantized()
        && !(op instanceof Op.Moves)
        && op.operands().stream().anyMatch(operand -> operand.type().isQuantized())) {
      throw Code.UNSUPPORTED_OP.refuse("%s does not run on quantized tensors", op.mnemonic());
    }
    // Inference on the actual tensors also checks all that was unknown until now.
    List<TensorType> types = Check.infer(op);
    Object context = kernel.context() == TensorType.class ? types.getFirst() : types;
    List<Tensor> results = new ArrayList<>(kernel.callForAll(op, context, Tensor.class));
    for (int i = 0; i < results.size(); i++) {
      if (types.get(i).isQuantized()) results.set(i, results.get(i).as(types.get(i)));
    }
    return results;
  }
}
