package dev.tenon.formats.onnx.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.formats.onnx.graph.LowersOnnx;
import dev.tenon.formats.onnx.graph.OnnxNode;
import dev.tenon.formats.onnx.lower.RecurrentDirection.Cell;
import java.util.List;
import java.util.function.BiFunction;

/** The cells of the recurrent layers. {@link RecurrentDirection} runs them over time. */
final class RecurrentLowerings {
  private static final int PEEPHOLES = 7;

  private RecurrentLowerings() {}

  /** The product with a filter of [out, in]. */
  static Value dense(Builder b, Value x, Value filter) {
    return b.emit(new MatMul(x, filter, false, true));
  }

  @LowersOnnx("RNN")
  static List<Value> rnn(OnnxNode node, Builder b) {
    return RecurrentDirection.runAll(
        node, b, 1, List.of("Tanh"), direction -> rnnCell(b, direction));
  }

  private static Cell rnnCell(Builder outer, RecurrentDirection direction) {
    Value recurrent = direction.weights(2);
    return new Cell(
        outer.add(direction.bias(0), direction.bias(1)),
        (b, product, state) ->
            List.of(direction.gate(b, 0, b.add(dense(b, state.getFirst(), recurrent), product))));
  }

  @LowersOnnx("GRU")
  static List<Value> gru(OnnxNode node, Builder b) {
    boolean resetsLast = node.flag("linear_before_reset", false);
    return RecurrentDirection.runAll(
        node,
        b,
        1,
        List.of("Sigmoid", "Tanh"),
        direction -> resetsLast ? gruResettingLast(direction) : gruResettingFirst(b, direction));
  }

  /** The weights are those of the update gate, the reset gate and the candidate, in that order. */
  private static Cell gruResettingLast(RecurrentDirection direction) {
    Value recurrent = direction.weights(2);
    Value bias = direction.bias(1);
    return new Cell(
        direction.bias(0),
        (b, product, state) -> {
          List<Value> own = b.split(product, 1, 3);
          List<Value> past = b.split(b.add(dense(b, state.getFirst(), recurrent), bias), 1, 3);
          Value reset = direction.gate(b, 0, b.add(own.get(1), past.get(1)));
          Value candidate = b.add(own.get(2), b.mul(reset, past.get(2)));
          return blend(b, direction, b.add(own.get(0), past.get(0)), candidate, state.getFirst());
        });
  }

  private static Cell gruResettingFirst(Builder outer, RecurrentDirection direction) {
    List<Value> recurrent = outer.split(direction.weights(2), 0, 3);
    Value gates = outer.concat(recurrent.subList(0, 2), 0);
    return new Cell(
        outer.add(direction.bias(0), direction.bias(1)),
        (b, product, state) -> {
          Value hidden = state.getFirst();
          List<Value> own = b.split(product, 1, 3);
          List<Value> past = b.split(dense(b, hidden, gates), 1, 2);
          Value reset = direction.gate(b, 0, b.add(own.get(1), past.get(1)));
          Value candidate = b.add(dense(b, b.mul(reset, hidden), recurrent.get(2)), own.get(2));
          return blend(b, direction, b.add(own.get(0), past.get(0)), candidate, hidden);
        });
  }

  /** A GRU's next state, from the sums of its update gate and its candidate. */
  private static List<Value> blend(
      Builder b, RecurrentDirection direction, Value update, Value candidate, Value hidden) {
    Value kept = direction.gate(b, 0, update);
    Value fresh = b.mul(b.sub(b.like(kept, 1), kept), direction.gate(b, 1, candidate));
    return List.of(b.add(fresh, b.mul(kept, hidden)));
  }

  @LowersOnnx("LSTM")
  static List<Value> lstm(OnnxNode node, Builder b) {
    return RecurrentDirection.runAll(
        node, b, 2, List.of("Sigmoid", "Tanh", "Tanh"), direction -> lstmCell(node, b, direction));
  }

  @LowersOnnx("com.microsoft.DynamicQuantizeLSTM")
  static List<Value> dynamicQuantizeLstm(OnnxNode node, Builder b) {
    node.understands(
        12,
        "activation_alpha",
        "activation_beta",
        "activations",
        "clip",
        "direction",
        "hidden_size",
        "input_forget");
    return lstm(node, b);
  }

  /** The weights are those of the input, output and forget gates, and then of the candidate. */
  private static Cell lstmCell(OnnxNode node, Builder outer, RecurrentDirection direction) {
    BiFunction<Builder, Value, Value> recurrent = direction.product(2);
    List<Value> peepholes =
        node.has(PEEPHOLES) ? outer.split(direction.weights(PEEPHOLES), 0, 3) : List.of();
    return new Cell(
        outer.add(direction.bias(0), direction.bias(1)),
        (b, product, state) -> {
          List<Value> sums = b.split(b.add(recurrent.apply(b, state.getFirst()), product), 1, 4);
          BiFunction<Integer, Value, Value> gate =
              (i, cell) ->
                  direction.gate(
                      b,
                      0,
                      peepholes.isEmpty()
                          ? sums.get(i)
                          : b.add(sums.get(i), b.mul(cell, peepholes.get(i))));
          Value old = state.getLast();
          Value input = gate.apply(0, old);
          Value forget =
              node.flag("input_forget", false) ? b.sub(b.like(old, 1), input) : gate.apply(2, old);
          Value cell = b.add(b.mul(forget, old), b.mul(input, direction.gate(b, 1, sums.get(3))));
          return List.of(b.mul(gate.apply(1, cell), direction.activation(2).apply(b, cell)), cell);
        });
  }
}
