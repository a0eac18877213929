package dev.tenon.core.eval;

import static java.util.Objects.requireNonNull;

import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.eval.hlo.HloKernels;
import dev.tenon.core.eval.integer.IntegerKernels;
import dev.tenon.core.eval.kernel.Evaluates;
import dev.tenon.core.eval.kernel.KernelLibrary;
import dev.tenon.core.eval.kernel.KernelTable;
import dev.tenon.core.eval.nn.NnKernels;
import dev.tenon.core.eval.strings.StringKernels;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.table.AnnotatedMethod;
import dev.tenon.core.tensor.Tensor;
import java.lang.invoke.MethodHandles;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.ServiceLoader;
import java.util.function.Function;

/**
 * The definition of what every op computes. It is plain rather than fast, and gives the same bits
 * on every machine, because constant folding runs on it. StableHLO's kernels follow its
 * specification at openxla.org/stablehlo/spec.
 */
public final class Evaluator implements Frame.Runner {

  private static final KernelTable KERNELS =
      KernelTable.scan(
              MethodHandles.lookup(),
              ControlKernels.class,
              HloRegionKernels.class,
              OnStoredKernel.class,
              Probe.class,
              RandomKernels.class,
              RecurrentKernels.class,
              TableKernels.class)
          .plus(NnKernels.TABLE)
          .plus(StringKernels.TABLE)
          .plus(HloKernels.TABLE)
          .plus(IntegerKernels.TABLE);

  /** Holds the kernels of other modules, so that most models never load them. */
  private static final class Supplied {
    static final KernelTable KERNELS =
        ServiceLoader.load(KernelLibrary.class, Evaluator.class.getClassLoader())
            .findFirst()
            .orElseThrow(
                () ->
                    new IllegalStateException(
                        "no KernelLibrary is registered; a merged jar must keep META-INF/services"))
            .kernels();
  }

  private final State state;

  public Evaluator(State state) {
    this.state = state;
  }

  static boolean hasKernel(Class<?> op) {
    return KERNELS.has(op);
  }

  @Override
  public List<Tensor> run(Block block, List<Tensor> inputs) {
    // A window or a sort may run its region billions of times.
    State.checkInterrupt();
    Map<Value, Tensor> live = new HashMap<>();
    List<Value> bound = block.inputs();
    for (int i = 0; i < bound.size(); i++) live.put(bound.get(i), inputs.get(i));
    Function<Value, Tensor> tensorOf =
        value -> value.isConstant() ? value.tensor() : requireNonNull(live.get(value));
    Map<Value, Operation> lastUser = new HashMap<>();
    block.operations().forEach(each -> each.inputs().forEach(value -> lastUser.put(value, each)));
    block.results().forEach(lastUser::remove);

    Frame frame = new Frame(state, this, tensorOf);
    for (Operation operation : block.operations()) {
      List<Tensor> results = evaluate(operation, frame);
      for (int i = 0; i < results.size(); i++) live.put(operation.results().get(i), results.get(i));
      for (Value input : operation.inputs()) {
        if (lastUser.get(input) == operation) live.remove(input);
      }
    }
    return block.results().stream().map(value -> tensorOf.apply(value).resolved()).toList();
  }

  /** Evaluates one operation. The frame supplies its operands as well as its captures. */
  public static List<Tensor> evaluate(Operation operation, Frame frame) {
    try {
      return evaluate(operation.op(), frame.captured(), frame);
    } catch (Refusal refusal) {
      throw refusal.at(operation.location());
    }
  }

  /** Evaluates an op that has constant operands, no regions and no effect. */
  public static List<Tensor> fold(Op op) {
    State none = new State(List.of());
    return evaluate(op, Value::tensor, new Frame(none, new Evaluator(none), Value::tensor));
  }

  private static List<Tensor> evaluate(Op op, Function<Value, Tensor> tensorOf, Frame frame) {
    Op bound = KernelTable.bind(op, tensorOf);
    AnnotatedMethod<Evaluates> kernel =
        (op instanceof Op.NeedsLibrary ? Supplied.KERNELS : KERNELS).kernelOf(bound);
    return kernel.context() == Frame.class
        ? kernel.callForAll(bound, frame, Tensor.class)
        : KernelTable.call(kernel, bound);
  }
}
