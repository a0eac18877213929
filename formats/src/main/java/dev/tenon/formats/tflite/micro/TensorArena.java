package dev.tenon.formats.tflite.micro;

import dev.tenon.core.tensor.Shape;
import dev.tenon.formats.tflite.schema.LiteModel;
import dev.tenon.formats.tflite.schema.LiteModel.Operator;
import dev.tenon.formats.tflite.schema.LiteModel.Slot;
import dev.tenon.formats.tflite.schema.LiteModel.Subgraph;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.BiConsumer;

/**
 * Estimates the memory that LiteRT for Microcontrollers needs on a 32-bit device.
 *
 * @param activations the tensors, laid out as its planner does: the largest first, each as low as
 *     it fits beside those that are live at the same time
 * @param persistent variables, and the runtime's records of tensors and operators
 */
public record TensorArena(long activations, long persistent) {
  private static final int ALIGNMENT = 16;
  private static final int INTERPRETER_BYTES = 1024;
  private static final int TENSOR_BYTES = 12;
  private static final int OPERATOR_BYTES = 128;

  /** A multiplier and a shift. */
  private static final int CHANNEL_BYTES = 8;

  private record Buffer(long bytes, int first, int last) {}

  private record Placed(long offset, Buffer buffer) {}

  public long total() {
    return activations + persistent;
  }

  /** A subgraph runs while its caller's tensors are live, so theirs add up. */
  public static TensorArena of(LiteModel model) {
    long activations = 0;
    long persistent = INTERPRETER_BYTES;
    for (Subgraph graph : model.subgraphs()) {
      activations += activations(graph);
      persistent += (long) TENSOR_BYTES * graph.tensors().size();
      for (Slot slot : graph.tensors())
        persistent += slot.role() == LiteModel.Role.VARIABLE ? aligned(slot) : 0;
      Set<Integer> assigned = new HashSet<>();
      for (Operator operator : graph.operators()) {
        persistent += OPERATOR_BYTES;
        List<Integer> inputs = operator.inputs();
        switch (operator.builtin()) {
          case ASSIGN_VARIABLE ->
              persistent +=
                  assigned.add(inputs.getFirst()) && graph.outputs().isEmpty()
                      ? aligned(graph.tensors().get(inputs.get(1)))
                      : 0;
          case CONV_2D, DEPTHWISE_CONV_2D, TRANSPOSE_CONV, FULLY_CONNECTED -> {
            Shape result = graph.tensors().get(operator.outputs().getFirst()).type().shape();
            persistent += CHANNEL_BYTES * result.dim(-1).evaluate(_ -> 1);
          }
          default -> {}
        }
      }
    }
    return new TensorArena(activations, persistent);
  }

  /** The bytes that a tensor takes among the activations, which for most kinds is none. */
  static long bytes(Slot slot) {
    return slot.data() != null || slot.role() != LiteModel.Role.PLAIN ? 0 : aligned(slot);
  }

  private static long aligned(Slot slot) {
    long count = slot.type().shape().product().evaluate(_ -> 1);
    return Math.ceilDiv(count * slot.type().dtype().bytes(), ALIGNMENT) * ALIGNMENT;
  }

  static long activations(Subgraph graph) {
    // Of two tensors of one size, the planner places the later first.
    Map<Integer, Buffer> buffers = new TreeMap<>(Comparator.reverseOrder());
    BiConsumer<List<Integer>, Integer> touch =
        (tensors, time) ->
            tensors.stream()
                .filter(tensor -> tensor != LiteModel.ABSENT)
                .forEach(
                    tensor ->
                        buffers.merge(
                            tensor,
                            new Buffer(bytes(graph.tensors().get(tensor)), time, time),
                            (old, _) -> new Buffer(old.bytes, old.first, time)));
    touch.accept(graph.inputs(), 0);
    for (int time = 0; time < graph.operators().size(); time++) {
      touch.accept(graph.operators().get(time).inputs(), time);
      touch.accept(graph.operators().get(time).outputs(), time);
    }
    touch.accept(graph.outputs(), graph.operators().size());

    List<Placed> byOffset = new ArrayList<>();
    long end = 0;
    for (Buffer buffer :
        buffers.values().stream()
            .filter(each -> each.bytes > 0)
            .sorted(Comparator.comparingLong(Buffer::bytes).reversed())
            .toList()) {
      long offset = 0;
      for (Placed other : byOffset) {
        if (other.offset >= offset + buffer.bytes) break;
        if (other.buffer.first <= buffer.last && buffer.first <= other.buffer.last)
          offset = Math.max(offset, other.offset + other.buffer.bytes);
      }
      Placed placed = new Placed(offset, buffer);
      int at = Collections.binarySearch(byOffset, placed, Comparator.comparingLong(Placed::offset));
      byOffset.add(at < 0 ? -at - 1 : at, placed);
      end = Math.max(end, offset + buffer.bytes);
    }
    return end;
  }
}
