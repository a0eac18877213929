package dev.tenon.compiler.place;

import dev.tenon.compiler.place.Parts.Part;
import dev.tenon.core.device.Hardware;
import dev.tenon.core.device.Instruction;
import dev.tenon.core.device.OperatorSet;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.ir.Value;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SortedMap;
import java.util.TreeMap;

/**
 * Decides where each operator runs: cuts each block into {@link Parts}, builds their {@link
 * DeviceVariants}, picks by a {@link PlacementPlan}, and joins the picked views into one block
 * again.
 */
public final class Placer {
  private final List<Hardware> devices;
  private final OperatorSet operators;
  private final OperatorFilter filter;
  private final DeviceVariants views;
  private final SortedMap<Integer, Partition> partitions = new TreeMap<>();
  private final Map<Value, Value> copies = new HashMap<>();
  private int count;
  private boolean optimal = true;

  private Placer(List<Hardware> devices, OperatorSet operators, OperatorFilter filter) {
    this.devices = devices;
    this.operators = operators;
    this.filter = filter;
    this.views = new DeviceVariants(operators);
  }

  /**
   * Places a program whose every op is an operator of the set.
   *
   * @param devices in order of preference, which settles ties; the CPU must be one
   */
  public static Placement place(
      Program program, List<Hardware> devices, OperatorSet operators, OperatorFilter filter) {
    Placer placer = new Placer(devices, operators, filter);
    Map<Block, Block> placed = new HashMap<>();
    List<Signature> signatures = new ArrayList<>();
    for (Signature each : program.signatures()) {
      // A filter may tell apart signatures that share a body.
      if (!filter.skippedSignatures().isEmpty()) placed.clear();
      signatures.add(
          each.with(placed.computeIfAbsent(each.body(), body -> placer.place(body, each.name()))));
    }
    return new Placement(
        new Program(signatures, program.globals()),
        devices,
        List.copyOf(placer.partitions.values()),
        placer.optimal);
  }

  private Block place(Block block, String signature) {
    List<Part> parts =
        Parts.of(
            block,
            operators.instructions(block),
            devices,
            views,
            (name, location) -> filter.skips(signature, name, location));
    PlacementPlan plan = new PlacementPlan(parts, devices, views);
    optimal &= plan.isOptimal();
    List<Operation> joined = new ArrayList<>();
    for (int i = 0; i < parts.size(); i++) {
      int index = count++;
      Part part = parts.get(i);
      DeviceVariant view = plan.view(i);
      view.originals().forEach((standIn, original) -> copies.put(standIn, copyOf(original)));
      List<Operation> operations = new ArrayList<>();
      List<Partition.Operator> placed = new ArrayList<>();
      for (Operation operation : view.block().operations()) {
        operations.add(copy(operation, signature));
        Instruction instruction = view.instructions().get(operation);
        if (instruction != null)
          placed.add(
              new Partition.Operator(
                  operations.getLast(),
                  instruction.name(),
                  costs(operation, instruction),
                  part.kind().skipped()));
      }
      List<Value> results = view.block().results().stream().map(this::copyOf).toList();
      bind(part.block().results(), results);
      joined.addAll(operations);
      partitions.put(
          index,
          new Partition(
              index,
              signature,
              view.device().name(),
              view.inference(),
              new Block(List.of(), operations, results),
              placed,
              view.cost(),
              plan.transferInto(i),
              view.rounds(),
              plan.reason(i),
              plan.alternatives(i)));
    }
    return new Block(
        block.parameters(), joined, block.results().stream().map(this::copyOf).toList());
  }

  /** A builder would fold and merge across partitions, and undo the choice. */
  private Operation copy(Operation operation, String signature) {
    Op op = OpSchema.map(operation.op(), this::copyOf, region -> region);
    // The regions of control flow are searched for partitions of their own.
    if (!operation.regions().isEmpty())
      op = OpSchema.map(op, each -> each, region -> place(region, signature));
    Operation copy = operation.with(op);
    bind(operation.results(), copy.results());
    return copy;
  }

  private Map<String, Double> costs(Operation operation, Instruction instruction) {
    Map<String, Double> costs = new LinkedHashMap<>();
    for (Hardware device : devices) {
      if (device.isCpu() || operation.regions().isEmpty())
        views.cost(device, instruction).ifPresent(cost -> costs.put(device.name(), cost));
    }
    return costs;
  }

  private void bind(List<Value> originals, List<Value> replacements) {
    for (int i = 0; i < originals.size(); i++) copies.put(originals.get(i), replacements.get(i));
  }

  private Value copyOf(Value value) {
    return copies.getOrDefault(value, value);
  }
}
