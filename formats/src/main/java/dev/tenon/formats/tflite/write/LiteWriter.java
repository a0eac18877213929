package dev.tenon.formats.tflite.write;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tenon.core.collect.Lists;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Program;
import dev.tenon.core.ir.Signature;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.io.WriteOptions;
import dev.tenon.formats.tflite.micro.Schedule;
import dev.tenon.formats.tflite.schema.LiteModel;
import dev.tenon.formats.tflite.schema.LiteModel.Entry;
import dev.tenon.formats.tflite.schema.LiteModel.Subgraph;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.BiConsumer;

/**
 * Turns a program into a .tflite that the stock runtime executes, or lists all that prevents it.
 */
public final class LiteWriter {
  /** The runtime expects the version in a buffer of this size, padded with zeros. */
  private static final int VERSION_BYTES = 16;

  private LiteWriter() {}

  public static LiteModel write(Program program, WriteOptions options) {
    LiteTarget target = LiteTarget.of(options);
    return write(legalize(program, target), target, (_, _) -> {});
  }

  /** The program as it will be written. The state of its recurrent layers is the runtime's. */
  public static Program legalize(Program program, LiteTarget target) {
    return target.legalize(RecurrentEncoders.internalize(program));
  }

  /**
   * Writes a legalized program op for op.
   *
   * @param origins is told which operation each operator stands for
   */
  public static LiteModel write(
      Program program, LiteTarget target, BiConsumer<LiteModel.Operator, Operation> origins) {
    // Code that ignores signatures runs the first subgraph, so that one is the default.
    List<Signature> signatures =
        program.signatures().stream()
            .sorted(Comparator.comparing(each -> !each.name().equals(Signature.DEFAULT)))
            .toList();
    List<Block> bodies = signatures.stream().map(Signature::body).distinct().toList();
    Subgraphs file = new Subgraphs(bodies, program.globals(), target, origins);
    Map<Integer, Subgraph> written = new HashMap<>();
    List<Entry> entries = new ArrayList<>();
    for (Signature signature : signatures) {
      int index = bodies.indexOf(signature.body());
      Subgraph graph = written.computeIfAbsent(index, _ -> file.entry(index, signature));
      entries.add(
          new Entry(
              signature.name(),
              index,
              Lists.zip(signature.inputs(), graph.inputs()),
              Lists.zip(signature.outputs(), graph.outputs())));
    }
    List<Subgraph> subgraphs =
        file.finish().stream()
            .map(graph -> target.isStandalone() ? Schedule.of(graph) : graph)
            .toList();
    String least = KernelHistory.newest(subgraphs).since().toString();
    byte[] version = Arrays.copyOf(least.getBytes(UTF_8), VERSION_BYTES);
    Tensor metadata =
        Tensor.wrap(TensorType.of(DType.U8, VERSION_BYTES), MemorySegment.ofArray(version));
    return new LiteModel(
        subgraphs, entries, new TreeMap<>(Map.of(LiteModel.MIN_RUNTIME, metadata)));
  }

  /** Whether builtin operators express a block that has no state. */
  public static boolean accepts(Block block) {
    try {
      write(Program.of(block), WriteOptions.DEFAULT);
      return true;
    } catch (Refusal refusal) {
      return false;
    }
  }
}
