package dev.tenon.formats.tensorflow.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Regions;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Scatters.UpdateSlice;
import dev.tenon.core.tensor.DType;
import dev.tenon.formats.tensorflow.graph.Lowers;
import dev.tenon.formats.tensorflow.graph.TfNode;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/** The fused recurrent cells of TensorFlow 1's contrib.rnn. */
final class RecurrentOps {
  private static final int CELL = 1;
  private static final int HIDDEN = 6;

  private RecurrentOps() {}

  @Lowers(
      value = "GRUBlockCell",
      outputs = {"r", "u", "c", "h"})
  static List<Value> gruCell(TfNode node, Builder b) {
    Value x = node.input(0);
    Value h = node.input(1);
    List<Value> gates = b.split(sigmoid(b, dense(b, x, h, node.input(2), node.input(4))), 1, 2);
    Value candidate = tanh(b, dense(b, x, b.mul(h, gates.get(0)), node.input(3), node.input(5)));
    return List.of(
        gates.get(0),
        gates.get(1),
        candidate,
        b.add(b.mul(gates.get(1), b.sub(h, candidate)), candidate));
  }

  @Lowers(
      value = "LSTMBlockCell",
      outputs = {"i", "cs", "f", "o", "ci", "co", "h"})
  static List<Value> lstmCell(TfNode node, Builder b) {
    return step(
        node,
        b,
        node.input(0),
        node.input(1),
        node.input(2),
        node.inputs().subList(3, node.values().size()));
  }

  /** Each result has a row for each step. Those from the given length on are zeros. */
  @Lowers(
      value = {"BlockLSTM", "BlockLSTMV2"},
      outputs = {"i", "cs", "f", "o", "ci", "co", "h"})
  static List<Value> lstm(TfNode node, Builder b) {
    Value length = b.cast(node.input(0), DType.I32);
    Value x = node.input(1);
    List<Value> initial = new ArrayList<>(List.of(b.index(0), node.input(2), node.input(3)));
    Check.rank(x, 3);
    int histories = initial.size();
    List<Value> weights = node.inputs().subList(4, node.values().size());
    Value zeros = b.broadcastTo(b.like(x, 0), b.vector(b.extent(x, 0), b.shapeOf(node.input(2))));
    initial.addAll(Collections.nCopies(HIDDEN + 1, zeros));
    List<Value> last =
        Regions.loop(
            b,
            initial,
            initial.stream().map(Value::type).toList(),
            (on, carried) -> List.of(on.less(carried.getFirst(), length)),
            (on, carried) -> {
              Value time = carried.getFirst();
              List<Value> now =
                  step(node, on, on.gather(x, time, 0), carried.get(1), carried.get(2), weights);
              List<Value> next =
                  new ArrayList<>(List.of(on.add(time, 1), now.get(CELL), now.get(HIDDEN)));
              for (int i = 0; i < now.size(); i++)
                next.add(
                    on.emit(
                        new UpdateSlice(
                            carried.get(histories + i),
                            on.expandDims(now.get(i), 0),
                            on.vector(time, on.indices(0, 0)))));
              return next;
            });
    return last.subList(histories, last.size());
  }

  /** The weights are the matrix, the input, forget and output peepholes, and the bias. */
  private static List<Value> step(
      TfNode node, Builder b, Value x, Value cell, Value hidden, List<Value> weights) {
    Check.that(weights.size() == 5, "%s is given %d weights, not 5", node.op(), weights.size());
    // V2 has the forget gate before the candidate, and by default neither a bias nor a clip.
    boolean v2 = node.is("BlockLSTMV2");
    List<Value> sums = b.split(dense(b, x, hidden, weights.get(0), weights.get(4)), 1, 4);
    boolean peeps = node.flag("use_peephole", false);
    Value input = gate(b, sums.get(0), peeps, cell, weights.get(1));
    Value forget =
        gate(
            b,
            b.add(sums.get(v2 ? 1 : 2), node.real("forget_bias", v2 ? 0 : 1)),
            peeps,
            cell,
            weights.get(2));
    Value candidate = tanh(b, sums.get(v2 ? 2 : 1));
    Value unclipped = b.add(b.mul(candidate, input), b.mul(cell, forget));
    float clip = node.real("cell_clip", v2 ? 0 : 3);
    Value next = clip > 0 ? b.clamp(unclipped, -clip, clip) : unclipped;
    Value output = gate(b, sums.get(3), peeps, next, weights.get(3));
    Value squashed = tanh(b, next);
    return List.of(input, next, forget, output, candidate, squashed, b.mul(squashed, output));
  }

  private static Value gate(Builder b, Value sum, boolean peeps, Value cell, Value peephole) {
    return sigmoid(b, peeps ? b.add(sum, b.mul(cell, peephole)) : sum);
  }

  private static Value dense(Builder b, Value x, Value hidden, Value matrix, Value bias) {
    return b.add(b.emit(new MatMul(b.concat(List.of(x, hidden), 1), matrix, false, false)), bias);
  }

  private static Value sigmoid(Builder b, Value x) {
    return b.unary(Unary.Kind.SIGMOID, x);
  }

  private static Value tanh(Builder b, Value x) {
    return b.unary(Unary.Kind.TANH, x);
  }
}
