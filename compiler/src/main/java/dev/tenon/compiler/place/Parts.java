package dev.tenon.compiler.place;

import static java.util.Objects.requireNonNull;

import dev.tenon.core.device.Hardware;
import dev.tenon.core.device.Inference;
import dev.tenon.core.device.Instruction;
import dev.tenon.core.diagnostic.Location;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Effect;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.partition.Partitioner;
import dev.tenon.core.partition.Partitioner.Link;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableSet;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.BiPredicate;

/** Cuts a block into parts whose operators have one arithmetic, and can run on the same devices. */
final class Parts {
  /**
   * Operators that will be placed together.
   *
   * @param block captures its inputs, and gives what the rest of the program uses
   * @param objections for each device that cannot run it, the first reason
   */
  record Part(
      Block block,
      Map<Operation, Instruction> instructions,
      Kind kind,
      Map<String, String> objections) {}

  /** What operators must have in common to be one part. */
  record Kind(List<String> devices, Inference inference, boolean skipped) {}

  private static final Partitioner.Rules<Kind> SAME_KIND =
      new Partitioner.Rules<>() {
        @Override
        public Optional<String> objection(Kind from, Kind to) {
          return from.equals(to)
              ? Optional.empty()
              : Optional.of("they differ in devices or arithmetic");
        }

        @Override
        public Kind merge(Kind from, Kind to) {
          return from;
        }
      };

  /** An operator, with the clamp that it applies itself. */
  private record Unit(
      List<Operation> operations, Instruction instruction, Map<String, String> objections) {}

  private final List<Hardware> devices;
  private final DeviceVariants views;
  private final List<Unit> units = new ArrayList<>();
  private final Map<Value, Integer> producers = new HashMap<>();

  private Parts(List<Hardware> devices, DeviceVariants views) {
    this.devices = devices;
    this.views = views;
  }

  /** Each part comes after those that it depends on, for data or for the order of effects. */
  static List<Part> of(
      Block block,
      Map<Operation, Instruction> instructions,
      List<Hardware> devices,
      DeviceVariants views,
      BiPredicate<String, Location> skips) {
    Parts parts = new Parts(devices, views);
    List<Link> links = parts.link(block, instructions);
    List<Kind> kinds = parts.units.stream().map(unit -> parts.annotate(unit, skips)).toList();
    Partitioner<Kind> partitioner = new Partitioner<>(kinds, links, SAME_KIND);
    partitioner.merge(links);
    return parts.outline(block, partitioner.groups(), kinds);
  }

  private List<Link> link(Block block, Map<Operation, Instruction> instructions) {
    List<Link> links = new ArrayList<>();
    int lastEffect = -1;
    for (Operation operation : block.operations()) {
      Instruction instruction = instructions.get(operation);
      int unit =
          instruction == null
              ? requireNonNull(producers.get(operation.operands().getFirst()))
              : units.size();
      if (instruction != null) {
        units.add(new Unit(new ArrayList<>(), instruction, new LinkedHashMap<>()));
        // The latest producer goes first, since earlier ones may have a path through it.
        NavigableSet<Integer> before = new TreeSet<>(Comparator.reverseOrder());
        operation.inputs().stream()
            .map(producers::get)
            .filter(Objects::nonNull)
            .forEach(before::add);
        if (operation.effect() != Effect.NONE) {
          if (lastEffect >= 0) before.add(lastEffect);
          lastEffect = unit;
        }
        before.forEach(each -> links.add(new Link(each, unit)));
      }
      units.get(unit).operations.add(operation);
      operation.results().forEach(result -> producers.put(result, unit));
    }
    return links;
  }

  private Kind annotate(Unit unit, BiPredicate<String, Location> skips) {
    Operation first = unit.operations.getFirst();
    Operation last = unit.operations.getLast();
    Inference inference = DeviceVariants.inference(unit.instruction);
    boolean skipped = skips.test(unit.instruction.name(), last.location());
    List<String> able = new ArrayList<>();
    for (Hardware device : devices) {
      String objection = "";
      if (!device.isCpu() && skipped) objection = "a filter skips it";
      else if (!device.isCpu() && !first.regions().isEmpty())
        objection = unit.instruction.name() + ": control flow stays on the CPU";
      else objection = views.objection(unit.operations, unit.instruction, device);
      if (objection.isEmpty()) able.add(device.name());
      else unit.objections.put(device.name(), objection);
    }
    return new Kind(able, inference, skipped);
  }

  private List<Part> outline(Block block, List<List<Integer>> groups, List<Kind> kinds) {
    int[] groupOf = new int[units.size()];
    for (int i = 0; i < groups.size(); i++) for (int unit : groups.get(i)) groupOf[unit] = i;
    Set<Value> shared = new HashSet<>(block.results());
    for (int i = 0; i < units.size(); i++) {
      for (Value input : units.get(i).operations.getFirst().inputs()) {
        Integer producer = producers.get(input);
        if (producer != null && groupOf[producer] != groupOf[i]) shared.add(input);
      }
    }
    List<Part> parts = new ArrayList<>();
    for (List<Integer> group : groups) {
      List<Operation> operations = new ArrayList<>();
      Map<Operation, Instruction> instructions = new LinkedHashMap<>();
      for (int member : group) {
        Unit unit = units.get(member);
        operations.addAll(unit.operations);
        instructions.put(unit.operations.getFirst(), unit.instruction);
      }
      List<Value> results =
          operations.stream()
              .flatMap(each -> each.results().stream())
              .filter(shared::contains)
              .toList();
      parts.add(
          new Part(
              new Block(List.of(), operations, results),
              instructions,
              kinds.get(group.getFirst()),
              units.get(group.getFirst()).objections));
    }
    return parts;
  }
}
