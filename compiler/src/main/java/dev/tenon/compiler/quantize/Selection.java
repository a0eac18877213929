package dev.tenon.compiler.quantize;

import dev.tenon.compiler.quantize.Target.Kernel;
import dev.tenon.compiler.quantize.Target.Scales;
import dev.tenon.compiler.quantize.calibrate.Distribution;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Clamp;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.ElementwiseOps.Quantize;
import dev.tenon.core.nn.ElementwiseOps.Select;
import dev.tenon.core.nn.Shapes.ShapeOf;
import dev.tenon.core.nn.Variables.ReadVariable;
import dev.tenon.core.nn.Variables.WriteVariable;
import dev.tenon.core.nn.Weighted;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Which operations are computed in integers, and why the others that should be are not. */
final class Selection {
  /**
   * How one operation is computed.
   *
   * @param clamp the clamp that the kernel applies too
   * @param emulation null if the kernel is the target's own
   */
  record Form(
      Kernel kernel, DType storage, @Nullable Operation clamp, @Nullable Emulation emulation) {
    /** The values that the kernel gives. */
    List<Value> results(Operation operation) {
      return (clamp == null ? operation : clamp).results();
    }
  }

  private static final String UNSEEN =
      "it has no finite range, from training or from a calibration sample that reaches it";

  private final Dataflow flow;
  private final Target target;
  private final Evidence evidence;
  private final Function<Operation, DType> storageOf;
  private final Map<Operation, Form> forms = new LinkedHashMap<>();
  private final Map<Value, DType> integers = new HashMap<>();
  private final Map<Operation, String> fallbacks = new LinkedHashMap<>();

  Selection(
      Program program, Target target, Evidence evidence, Function<Operation, DType> storageOf) {
    this.flow = evidence.flow();
    this.target = target;
    this.evidence = evidence;
    this.storageOf = storageOf;
    program.bodies().forEach(this::select);
  }

  Map<Operation, Form> forms() {
    return forms;
  }

  Map<Operation, String> fallbacks() {
    return fallbacks;
  }

  private void select(Block block) {
    for (Operation operation : block.operations()) {
      if (Dataflow.isControlFlow(operation)) operation.regions().forEach(this::select);
      DType storage = storageOf.apply(operation);
      if (storage == DType.F32 || !computes(operation)) continue;
      Form form = allReal(operation) ? form(operation, storage) : null;
      if (form == null) {
        String lack =
            target.kernel(operation.op(), storage).isEmpty()
                ? "the target has no %s kernel for %s"
                : "the target's %s kernel for %s does not take these operands";
        fallbacks.put(operation, lack.formatted(storage, operation.op().mnemonic()));
        continue;
      }
      String obstacle = obstacle(operation, form);
      if (obstacle != null) {
        fallbacks.put(operation, obstacle);
      } else {
        forms.put(operation, form);
        form.results(operation).forEach(result -> integers.put(result, storage));
      }
    }
  }

  /** The target's kernel if it takes the operands, or else an emulation. */
  private @Nullable Form form(Operation operation, DType storage) {
    Op op = operation.op();

    return target
        .kernel(op, storage)
        .map(
            kernel ->
                new Form(kernel, storage, fusedClamp(operation, kernel, flow).orElse(null), null))
        .filter(_ -> target.takes(op, storage))
        .or(
            () ->
                Emulation.of(op)
                    .filter(emulation -> emulation.runs(op, storage, target))
                    .map(emulation -> new Form(emulation.kernel(), storage, null, emulation)))
        .orElse(null);
  }

  /** Conversions compute nothing, and what trails a float op is no worse off in floats. */
  private boolean computes(Operation operation) {
    Op op = operation.op();
    if (op instanceof Quantize || op instanceof Dequantize || op instanceof ShapeOf) return false;
    if (op instanceof Clamp && integers.containsKey(operation.result())) return false;
    if (op instanceof Op.Moves
        && fallbacks.containsKey(Dataflow.origin(operation.results().getFirst()).operation()))
      return false;
    return Stream.concat(operation.operands().stream(), operation.results().stream())
        .anyMatch(value -> value.dtype().part().isFloat());
  }

  private static boolean allReal(Operation operation) {
    return Stream.concat(operation.operands().stream(), operation.results().stream())
        .allMatch(value -> Dataflow.isReal(value) || !value.dtype().part().isFloat());
  }

  /** The ReLU that alone uses the operation's result, if the kernel can apply it. */
  static Optional<Operation> fusedClamp(Operation operation, Kernel kernel, Dataflow flow) {
    if (!kernel.clamps() || flow.users(operation.result()).size() != 1) return Optional.empty();
    return flow.soleUser(operation.result())
        .filter(
            user ->
                user.op() instanceof Clamp clamp
                    && (clamp.is(0, Double.POSITIVE_INFINITY)
                        || clamp.is(0, 6)
                        || clamp.is(-1, 1)));
  }

  private @Nullable String obstacle(Operation operation, Form form) {
    DType storage = form.storage();
    Op op = operation.op();
    if (op instanceof Weighted layer && !(layer.filter().isConstant() && layer.bias().isConstant()))
      return "its weights are not constant";
    if (op instanceof ReadVariable read) return variable(read.name(), storage);
    if (op instanceof WriteVariable write) return variable(write.name(), storage);
    List<Value> inputs = new ArrayList<>(operation.operands());
    for (Block region : operation.regions()) {
      region.results().stream()
          .filter(result -> !region.parameters().contains(result))
          .forEach(inputs::add);
    }
    boolean free = form.kernel().scales() == Scales.FREE;
    for (Value input : inputs) {
      if (!Dataflow.isReal(input)) continue;
      if (!input.isConstant()) {
        if (integers.get(input) != storage && !evidence.hasRange(input, storage)) return UNSEEN;
      } else if (!holds(operation, input.tensor(), free)) {
        return "a constant of it is not finite";
      }
    }
    boolean ranged = free && form.kernel().fixed() == null;
    return ranged && !evidence.hasRange(form.results(operation).getFirst(), storage)
        ? UNSEEN
        : null;
  }

  /**
   * An infinity that is only moved saturates. A NaN that no sample selects, as JAX has for an index
   * out of bounds, is beyond the range like any other number that was not seen.
   */
  private boolean holds(Operation operation, Tensor constant, boolean computed) {
    if (computed) return Distribution.isFinite(constant);
    return Distribution.isFinite(constant)
        || constant.allMatch(x -> !Double.isNaN(x))
        || (operation.op() instanceof Select && evidence.seen(operation.result()).isPresent());
  }

  /** A variable is stored in integers only if all that reads and writes it can be. */
  private @Nullable String variable(String name, DType storage) {
    for (Operation other : flow.operations()) {
      Value value =
          switch (other.op()) {
            case ReadVariable read when read.name().equals(name) -> other.result();
            case WriteVariable write when write.name().equals(name) -> write.value();
            default -> null;
          };
      if (value == null) continue;
      if (storageOf.apply(other) != storage)
        return "other layers use its variable in another precision";
      if (!value.isConstant() && !evidence.hasRange(value, storage)) return UNSEEN;
    }
    return null;
  }
}
