package dev.tenon.compiler.quantize;

import static java.util.Objects.requireNonNull;

import dev.tenon.compiler.quantize.calibrate.Patches;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.nn.Weighted;
import dev.tenon.core.tensor.DType;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;

/**
 * The gains of the channels on each side of each 8-bit layer. They come from {@link Smoothing}
 * where the neighbour has 16 bits, and from {@link Equalization} where it is another 8-bit layer.
 */
final class ChannelGains {
  private final Equalization equalization;
  private final Map<Operation, Smoothing> inputs = new HashMap<>();
  private final Map<Operation, Smoothing> outputs = new HashMap<>();

  /** {@code widened} holds the operations that {@link Widening} chose. */
  ChannelGains(
      Selection selection,
      Solver solver,
      Evidence evidence,
      Set<Operation> widened,
      Predicate<Operation> perTensor) {
    equalization = new Equalization(selection, solver, evidence, perTensor);
    Predicate<Operation> isWide =
        operation -> widened.contains(operation) && selection.forms().containsKey(operation);
    // A table is short and exact if it is indexed by the layer's own 8 bits.
    Predicate<Operation> isTable =
        operation -> requireNonNull(selection.forms().get(operation)).emulation() != null;
    selection
        .forms()
        .forEach(
            (operation, form) -> {
              if (!(operation.op() instanceof Weighted layer) || form.storage() != DType.I8) return;
              Operation producer = layer.input().operation();
              if (producer != null && isWide.test(producer) && Patches.of(layer).isPresent())
                Smoothing.ofInput(layer.input(), evidence)
                    .ifPresent(found -> inputs.put(operation, found));
              // With one scale for all the weights, a gain would only move the outliers into them.
              if (!perTensor.test(operation)
                  && form.clamp() == null
                  && !evidence.flow().isReturned(operation.result())
                  && evidence.flow().readers(operation.result()).stream()
                      .allMatch(isWide.and(isTable.negate())))
                Smoothing.ofOutput(operation.result(), evidence)
                    .ifPresent(found -> outputs.put(operation, found));
            });
  }

  Optional<Smoothing> before(Operation layer) {
    return Optional.ofNullable(inputs.get(layer));
  }

  Optional<Smoothing> after(Operation layer) {
    return Optional.ofNullable(outputs.get(layer));
  }

  IntegerLayer.Gains of(Operation layer) {
    Smoothing input = inputs.get(layer);
    Smoothing output = outputs.get(layer);
    return new IntegerLayer.Gains(
        input != null ? input::gain : equalization.inputGains(layer),
        output != null ? output::gain : equalization.outputGains(layer));
  }
}
