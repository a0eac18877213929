package dev.tenon.compiler.place;

import dev.tenon.core.build.Copier;
import dev.tenon.core.decompose.FloatFallback;
import dev.tenon.core.device.Hardware;
import dev.tenon.core.device.Inference;
import dev.tenon.core.device.Instruction;
import dev.tenon.core.device.OperatorSet;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalDouble;
import java.util.function.UnaryOperator;

/** Builds the ways in which a device can run some operators. */
final class DeviceVariants {
  /** The CPU runs everything. This is the cost of what its description leaves out. */
  private static final double UNDESCRIBED = 1_000_000;

  /** A device's views, and if it has none, why. */
  record Offer(List<DeviceVariant> views, String objection) {}

  private final OperatorSet operators;
  private final Map<String, IdentityHashMap<Instruction, OptionalDouble>> costs = new HashMap<>();
  private final Map<List<Object>, String> objections = new HashMap<>();

  DeviceVariants(OperatorSet operators) {
    this.operators = operators;
  }

  /** An operator's arithmetic. Widening weights is part of the float layer that uses them. */
  static Inference inference(Instruction instruction) {
    return instruction.converts() && instruction.operands().getFirst().isConstant()
        ? Inference.FLOAT
        : instruction.inference();
  }

  /** Empty if the device cannot run the operator as it is. */
  OptionalDouble cost(Hardware device, Instruction instruction) {
    return costs
        .computeIfAbsent(device.name(), _ -> new IdentityHashMap<>())
        .computeIfAbsent(instruction, _ -> price(device, instruction));
  }

  /**
   * Why the device cannot run one operator even with rewrites, or empty. Models repeat their
   * operators, so answers are kept.
   */
  String objection(List<Operation> operations, Instruction instruction, Hardware device) {
    if (takes(device, instruction)) return "";
    List<Object> key = new ArrayList<>(List.of(device.name()));
    for (Operation operation : operations) {
      key.addAll(OpSchema.attributes(operation.op()));
      key.add(operation.resultTypes());
      // Rewrites look at the values of axes and sizes, but not of weights.
      operation
          .operands()
          .forEach(
              x ->
                  key.add(
                      x.isConstant() && x.shape().count() <= Value.MOST_TRACKED
                          ? x.tensor()
                          : List.of(x.type(), x.isConstant())));
    }
    return objections.computeIfAbsent(
        key,
        _ -> {
          Block alone = new Block(List.of(), operations, operations.getLast().results());
          Offer offer =
              of(alone, Map.of(operations.getFirst(), instruction), inference(instruction), device);
          return offer.views.isEmpty() ? offer.objection : "";
        });
  }

  private static OptionalDouble price(Hardware device, Instruction instruction) {
    if (device.isCpu()) return OptionalDouble.of(device.cost(instruction).orElse(UNDESCRIBED));
    return computes(device, instruction) ? device.cost(instruction) : OptionalDouble.empty();
  }

  private static boolean computes(Hardware device, Instruction instruction) {
    return instruction.converts() || device.computes().contains(instruction.inference());
  }

  /** Whether the device runs the operator with no rewrite. */
  private boolean takes(Hardware device, Instruction instruction) {
    return device.isCpu()
        || (cost(device, instruction).isPresent()
            && !device.avoided().contains(instruction.name()));
  }

  /** The view in the operators' own arithmetic, and if that is not floats, the one in floats. */
  Offer of(
      Block part, Map<Operation, Instruction> instructions, Inference inference, Hardware device) {
    List<Offer> offers = new ArrayList<>();
    boolean quantized =
        instructions.values().stream()
            .anyMatch(
                each ->
                    !each.converts()
                        && each.operands().stream().anyMatch(x -> x.type().isQuantized()));
    if (instructions.values().stream().allMatch(each -> takes(device, each)))
      offers.add(offer(device, inference, part, Map.of(), instructions, false));
    else if (device.computes().contains(inference))
      offers.add(rewritten(part, device, inference, UnaryOperator.identity(), quantized));
    if (quantized
        && device.computes().contains(Inference.FLOAT)
        && part.size() == part.operations().size())
      offers.add(rewritten(part, device, Inference.FLOAT, FloatFallback::of, true));
    List<DeviceVariant> views = offers.stream().flatMap(each -> each.views.stream()).toList();
    return new Offer(
        views,
        offers.isEmpty() ? "it has no " + inference + " arithmetic" : offers.getLast().objection);
  }

  private Offer rewritten(
      Block part,
      Hardware device,
      Inference inference,
      UnaryOperator<Block> first,
      boolean rounds) {
    // Rules look through an operand to its producer, which here may be another device's.
    List<Value> standIns = part.captures().stream().map(Value::detached).toList();
    Map<Value, Value> originals = new HashMap<>();
    for (int i = 0; i < standIns.size(); i++)
      originals.put(standIns.get(i), part.captures().get(i));
    Copier copier = new Copier();
    copier.bind(part.captures(), standIns);
    try {
      Block block = operators.fit(first.apply(copier.copy(part, List.of())), device);
      return offer(device, inference, block, originals, operators.instructions(block), rounds);
    } catch (Refusal unwritable) {
      return new Offer(List.of(), unwritable.diagnostics().getFirst().message());
    }
  }

  private Offer offer(
      Hardware device,
      Inference inference,
      Block block,
      Map<Value, Value> originals,
      Map<Operation, Instruction> instructions,
      boolean rounds) {
    double total = 0;
    for (Instruction each : instructions.values()) {
      OptionalDouble cost = cost(device, each);
      if (cost.isEmpty()
          || (rounds
              && !each.converts()
              && each.inference().isQuantized()
              && !inference.isQuantized()))
        return new Offer(
            List.of(),
            each.name()
                + ": "
                + device.objection(each).orElse("it has no " + each.inference() + " arithmetic"));
      total += cost.getAsDouble();
    }
    return new Offer(
        List.of(
            new DeviceVariant(device, inference, block, originals, instructions, total, rounds)),
        "");
  }
}
