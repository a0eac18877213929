package dev.tenon.formats.tflite.write;

import dev.tenon.core.device.Instruction;
import dev.tenon.core.device.Release;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.formats.tflite.schema.Builtin;
import dev.tenon.formats.tflite.schema.LiteModel;
import dev.tenon.formats.tflite.schema.LiteModel.Operator;
import dev.tenon.formats.tflite.schema.LiteModel.Slot;
import dev.tenon.formats.tflite.schema.LiteModel.Subgraph;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** When the runtime learnt to execute an operator. */
public final class KernelHistory {
  /**
   * A kernel that grew with no new operator version, and the first release known to have it. With
   * no builtin it stands for all.
   */
  private record Growth(
      @Nullable Builtin builtin, String what, Predicate<Instruction> needs, String since) {}

  private static final List<Growth> UNVERSIONED =
      List.of(
          new Growth(Builtin.ADD, "that broadcasts above rank 4", broadcastsAbove(4), "2.14"),
          new Growth(Builtin.MUL, "that broadcasts above rank 4", broadcastsAbove(4), "2.14"),
          new Growth(Builtin.SUB, "that broadcasts above rank 5", broadcastsAbove(5), "2.19"),
          new Growth(Builtin.SELECT_V2, "that broadcasts above rank 4", broadcastsAbove(4), "2.11"),
          new Growth(
              Builtin.RESIZE_BILINEAR, "of quantized numbers", each -> scales(each, 0) > 0, "2.7"),
          new Growth(
              null,
              "of qi16",
              each -> each.activations().stream().map(Instruction::spell).anyMatch("qi16"::equals),
              "2.7"),
          new Growth(
              Builtin.CAST,
              "of i16",
              each -> each.activations().stream().anyMatch(type -> type.dtype() == DType.I16),
              "2.7"),
          new Growth(
              Builtin.CONV_3D_TRANSPOSE, "with a bias", each -> each.input(3).isPresent(), "2.11"),
          new Growth(
              null,
              "with a scale for each block",
              each -> each.operands().stream().anyMatch(Legality::hasBlocks),
              "2.20"),
          // Older kernels read the one scale that such weights do not have, and give wrong results.
          new Growth(
              Builtin.FULLY_CONNECTED,
              "with a scale for each channel",
              each -> scales(each, 1) > 1,
              "2.11"),
          new Growth(
              Builtin.CONV_2D,
              "of floats, with one scale for its weights",
              each -> scales(each, 0) == 0 && scales(each, 1) == 1,
              "2.7"));

  /** An operator, as a message names it, and the first release that executes it. */
  public record Need(String what, Release since) {}

  private KernelHistory() {}

  private static Predicate<Instruction> broadcastsAbove(int rank) {
    return instruction -> {
      Shape result = instruction.results().getFirst().shape();
      return result.rank() > rank
          && !instruction.operands().stream().allMatch(each -> each.shape().surelyEquals(result));
    };
  }

  /** The first of the operators that need the newest runtime. */
  public static Need newest(List<Subgraph> subgraphs) {
    return subgraphs.stream()
        .flatMap(graph -> graph.operators().stream().map(operator -> of(operator, graph)))
        .reduce((first, next) -> first.since.isBefore(next.since) ? next : first)
        .orElse(new Need("", Release.parse("1.5")));
  }

  private static Need of(Operator operator, Subgraph graph) {
    Instruction instruction =
        new Instruction(
            operator.name(),
            !operator.customName().isEmpty(),
            operator.inputs().stream().map(index -> operand(graph, index)).toList(),
            operator.outputs().stream().map(index -> graph.tensors().get(index).type()).toList(),
            operator.options()::numberIfAny);
    return of(operator.builtin(), operator.version(), instruction);
  }

  private static Optional<Value> operand(Subgraph graph, int index) {
    if (index == LiteModel.ABSENT) return Optional.empty();
    Slot slot = graph.tensors().get(index);
    return Optional.of(slot.data() == null ? Value.parameter(slot.type()) : Value.of(slot.data()));
  }

  static Need of(Builtin builtin, int version, Instruction instruction) {
    Need need =
        new Need(
            instruction.name() + " version " + version,
            Release.parse(Legality.since(builtin, version)));
    // Tenon does not know a custom operator's history, and a damaged one may lack its tensors.
    if (instruction.custom() || instruction.results().isEmpty()) return need;
    for (Growth growth : UNVERSIONED) {
      if ((growth.builtin != null && growth.builtin != builtin) || !growth.needs.test(instruction))
        continue;
      Release since = Release.parse(growth.since);
      if (need.since.isBefore(since)) need = new Need(builtin + " " + growth.what, since);
    }
    return need;
  }

  private static int scales(Instruction instruction, int input) {
    return instruction
        .input(input)
        .map(each -> each.type().quantization())
        .map(grid -> grid.scales().size())
        .orElse(0);
  }
}
