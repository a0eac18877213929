package dev.tenon.formats.tflite.write;

import static dev.tenon.formats.tflite.schema.Builtin.ADD;
import static dev.tenon.formats.tflite.schema.Builtin.BATCH_MATMUL;
import static dev.tenon.formats.tflite.schema.Builtin.CAST;
import static dev.tenon.formats.tflite.schema.Builtin.CONV_2D;
import static dev.tenon.formats.tflite.schema.Builtin.CONV_3D_TRANSPOSE;
import static dev.tenon.formats.tflite.schema.Builtin.CUSTOM;
import static dev.tenon.formats.tflite.schema.Builtin.FULLY_CONNECTED;
import static dev.tenon.formats.tflite.schema.Builtin.LSTM;
import static dev.tenon.formats.tflite.schema.Builtin.MUL;
import static dev.tenon.formats.tflite.schema.Builtin.PAD;
import static dev.tenon.formats.tflite.schema.Builtin.PADV2;
import static dev.tenon.formats.tflite.schema.Builtin.QUANTIZE;
import static dev.tenon.formats.tflite.schema.Builtin.RESHAPE;
import static dev.tenon.formats.tflite.schema.Builtin.RESIZE_BILINEAR;
import static dev.tenon.formats.tflite.schema.Builtin.SCATTER_ND;
import static dev.tenon.formats.tflite.schema.Builtin.SELECT_V2;
import static dev.tenon.formats.tflite.schema.Builtin.SUB;
import static dev.tenon.formats.tflite.schema.Builtin.SUM;
import static dev.tenon.formats.tflite.schema.Builtin.TRANSPOSE_CONV;
import static dev.tenon.formats.tflite.schema.Builtin.UNIDIRECTIONAL_SEQUENCE_LSTM;

import dev.tenon.core.decompose.SpelledBlocks;
import dev.tenon.core.device.Instruction;
import dev.tenon.core.device.Release;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Shape;
import dev.tenon.formats.tflite.schema.Builtin;
import dev.tenon.formats.tflite.schema.LiteModel;
import dev.tenon.formats.tflite.schema.LiteModel.Operator;
import dev.tenon.formats.tflite.schema.LiteModel.Slot;
import dev.tenon.formats.tflite.schema.LiteModel.Subgraph;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** When the runtime learnt to execute an operator. */
public final class KernelHistory {
  /**
   * A kernel that grew or was mended with no new operator version, and the release from which on
   * every one is known to be right. With no builtin it stands for all. Each entry from 2.8 to 2.19
   * is held to the released runtimes by try_operators.py.
   */
  private record Growth(
      @Nullable Builtin builtin, String what, Predicate<Instruction> needs, String since) {}

  static final String BLOCKS_SINCE = "2.20";

  private static final List<Growth> UNVERSIONED =
      List.of(
          new Growth(null, "of qi16", computesIn("qi16"), "2.7"),
          new Growth(null, "of u16", computesIn("u16"), "2.9"),
          new Growth(
              null,
              "with a scale for each block",
              each -> each.operands().stream().anyMatch(SpelledBlocks::hasBlocks),
              BLOCKS_SINCE),
          new Growth(ADD, "that broadcasts above rank 4", broadcastsAbove(4), "2.13"),
          new Growth(ADD, "of i16 above rank 6", computesIn("i16").and(above(6)), "2.15"),
          new Growth(BATCH_MATMUL, "above rank 4", above(4), "2.10"),
          new Growth(CAST, "of i16", computesIn("i16", "qi16"), "2.7"),
          new Growth(
              CONV_2D,
              "of floats, with one scale for its weights",
              computesIn("f32").and(each -> scales(each, 1).size() == 1),
              "2.7"),
          // Older kernels then look for the one scale that such weights do not have.
          new Growth(
              CONV_2D,
              "of floats, with the same scale for each channel",
              computesIn("f32")
                  .and(KernelHistory::isPerChannel)
                  .and(each -> Set.copyOf(scales(each, 1)).size() == 1),
              "2.19"),
          new Growth(CONV_3D_TRANSPOSE, "with a bias", each -> each.input(3).isPresent(), "2.11"),
          new Growth(
              CUSTOM,
              "of several channels",
              each -> each.name().equals("AudioSpectrogram") && !isMono(each),
              "2.16"),
          new Growth(
              FULLY_CONNECTED,
              "with a scale for each channel",
              KernelHistory::isPerChannel,
              "2.10"),
          new Growth(
              FULLY_CONNECTED,
              "of qi16, not of a matrix",
              computesIn("qi16").and(rankIsNot(2)),
              "2.8"),
          new Growth(
              FULLY_CONNECTED,
              "of qi16 with a scale for each channel, not of a matrix",
              computesIn("qi16").and(KernelHistory::isPerChannel).and(rankIsNot(2)),
              "2.19"),
          new Growth(
              LSTM,
              "of the basic kind",
              each ->
                  each.options()
                      .apply("kernel_type")
                      .filter(kind -> kind.intValue() == 1)
                      .isPresent(),
              "2.12"),
          new Growth(MUL, "that broadcasts above rank 4", broadcastsAbove(4), "2.15"),
          new Growth(PAD, "by i64 amounts", takes(1, "i64"), "2.14"),
          new Growth(PADV2, "by i64 amounts", takes(1, "i64"), "2.14"),
          new Growth(QUANTIZE, "from qi32", takes(0, "qi32"), "2.8"),
          // The XNNPACK of 2.18 crashes on these.
          new Growth(
              RESHAPE, "above rank 6", computesIn("f32", "qi8", "qu8").and(above(6)), "2.19"),
          new Growth(
              RESIZE_BILINEAR, "of quantized numbers", computesIn("qu8", "qi8", "qi16"), "2.7"),
          new Growth(SCATTER_ND, "of bool", takes(1, "bool"), "2.10"),
          new Growth(SELECT_V2, "that broadcasts above rank 4", broadcastsAbove(4), "2.10"),
          new Growth(
              SUB,
              "of quantized numbers that broadcasts above rank 4",
              computesIn("qi8", "qu8", "qi16").and(broadcastsAbove(4)),
              "2.8"),
          new Growth(SUB, "that broadcasts above rank 5", broadcastsAbove(5), "2.15"),
          // Older kernels wrap around where a sum should saturate.
          new Growth(SUM, "of 8 bits", computesIn("qi8", "qu8"), "2.14"),
          new Growth(SUM, "of qi16", computesIn("qi16"), "2.20"),
          new Growth(
              TRANSPOSE_CONV,
              "of floats with quantized weights",
              computesIn("f32").and(each -> !scales(each, 1).isEmpty()),
              "2.17"),
          new Growth(UNIDIRECTIONAL_SEQUENCE_LSTM, "of qi8", takes(0, "qi8"), "2.12"));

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
    if (instruction.results().isEmpty()) return need;
    for (Growth growth : UNVERSIONED) {
      if ((growth.builtin != null && growth.builtin != builtin) || !growth.needs.test(instruction))
        continue;
      Release since = Release.parse(growth.since);
      if (need.since.isBefore(since))
        need = new Need(instruction.name() + " " + growth.what, since);
    }
    return need;
  }

  private static Predicate<Instruction> computesIn(String... types) {
    List<String> wanted = List.of(types);
    return each -> each.activations().stream().map(Instruction::spell).anyMatch(wanted::contains);
  }

  private static Predicate<Instruction> takes(int input, String type) {
    return each ->
        each.input(input).filter(x -> Instruction.spell(x.type()).equals(type)).isPresent();
  }

  private static Predicate<Instruction> above(int rank) {
    return each ->
        each.results().getFirst().shape().rank() > rank
            || each.operands().stream().anyMatch(x -> x.rank() > rank);
  }

  private static Predicate<Instruction> rankIsNot(int rank) {
    return each -> each.results().getFirst().shape().rank() != rank;
  }

  private static boolean isPerChannel(Instruction instruction) {
    return scales(instruction, 1).size() > 1;
  }

  private static boolean isMono(Instruction instruction) {
    return instruction
        .input(0)
        .filter(audio -> audio.rank() == 2 && audio.dim(1).is(1))
        .isPresent();
  }

  private static List<Double> scales(Instruction instruction, int input) {
    return instruction
        .input(input)
        .map(each -> each.type().quantization())
        .map(Quantization::scales)
        .orElse(List.of());
  }
}
