package dev.tenon.core.eval;

import static dev.tenon.core.fixed.FixedPoint.INT16;
import static dev.tenon.core.fixed.FixedPoint.shiftRight;

import dev.tenon.core.eval.RecurrentKernels.Step;
import dev.tenon.core.eval.integer.IntegerKernels;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.fixed.Multiplier;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.nn.Recurrences.Lstm;
import dev.tenon.core.nn.Recurrences.LstmCell;
import dev.tenon.core.nn.Recurrences.Svdf;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.List;
import java.util.function.DoubleUnaryOperator;
import java.util.function.Function;
import java.util.function.LongBinaryOperator;
import java.util.function.UnaryOperator;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;

/** The steps of recurrent layers in integers. */
final class IntegerRecurrences {
  private static final int GATE_BITS = IntegerLstm.GATE_BITS;

  private IntegerRecurrences() {}

  static Step lstm(Lstm op) {
    IntegerLstm lstm = new IntegerLstm(op);
    Function<double[], int[]> weights = sums(op.weights(), Affine.of(op.input().type()).zero());
    Function<double[], int[]> recurrent =
        sums(op.recurrent(), Affine.of(op.hidden().type()).zero());
    Function<double[], int[]> projection = sums(op.projection().stream().limit(1).toList(), 0);
    return (x, state) -> {
      int[] cell = DoubleStream.of(state[1]).mapToInt(each -> (int) each).toArray();
      int[] out = new int[cell.length];
      lstm.update(weights.apply(x), recurrent.apply(state[0]), cell, out);
      if (!op.projection().isEmpty()) {
        int[] sums = projection.apply(IntStream.of(out).asDoubleStream().toArray());
        out = new int[sums.length];
        lstm.project(sums, out);
      }
      state[0] = IntStream.of(out).asDoubleStream().toArray();
      state[1] = IntStream.of(cell).asDoubleStream().toArray();
      return state[0];
    };
  }

  /** Activations have the scale 1/128 and the zero point 128, whatever they are said to have. */
  static List<Tensor> cell(LstmCell op, Tensor joined, List<TensorType> types) {
    Tensor bias = op.bias().tensor();
    Tensor sums =
        IntegerKernels.fold(
            new FullyConnected(
                Value.of(IntegerKernels.map(joined, x -> x - 128)),
                Value.of(IntegerKernels.centred(op.filter())),
                Value.of(IntegerKernels.map(bias, x -> x))));
    Multiplier factor = Multiplier.of(4096 * scale(op.bias()));
    Tensor gates =
        Tensor.ofLongs(types.getLast(), i -> INT16.saturate(factor.apply((int) sums.getLong(i))));
    long cells = op.cell().shape().size(1);
    LongBinaryOperator gate =
        (which, i) -> gates.getLong((i / cells * 4 + which) * cells + i % cells);
    LongBinaryOperator gated = (which, i) -> INT16.sigmoid(gate.applyAsLong(which, i), GATE_BITS);
    Tensor cell =
        Tensor.ofLongs(
            types.get(1),
            i ->
                INT16.saturate(
                    shiftRight(
                            INT16.multiply(
                                gated.applyAsLong(0, i),
                                INT16.tanh(gate.applyAsLong(1, i), GATE_BITS)),
                            4)
                        + INT16.multiply(gated.applyAsLong(2, i), op.cell().tensor().getLong(i))));
    Tensor output =
        Tensor.ofLongs(
            types.getFirst(),
            i ->
                128
                    + Math.clamp(
                        shiftRight(
                            INT16.multiply(
                                gated.applyAsLong(3, i),
                                INT16.tanh(INT16.shift(cell.getLong(i), 1), GATE_BITS)),
                            8),
                        -128,
                        127));
    return List.of(output, cell, joined, gates);
  }

  static UnaryOperator<double[]> features(Svdf op) {
    Affine input = Affine.of(op.input().type());
    Affine memory = Affine.of(op.memory().type());
    Function<double[], int[]> sums = sums(List.of(op.features()), input.zero());
    Multiplier factor = Multiplier.of(input.scale() * scale(op.features()) / memory.scale());
    return x ->
        IntStream.of(sums.apply(x))
            .mapToDouble(sum -> memory.saturate((long) factor.apply(sum) + memory.zero()))
            .toArray();
  }

  static DoubleUnaryOperator output(Svdf op) {
    Affine out = Affine.of(op.element());
    Multiplier factor = Multiplier.of(scale(op.memory()) * scale(op.time()) / out.scale());
    return sum -> out.saturate((long) factor.apply((int) (long) sum) + out.zero());
  }

  /** The products with each matrix in turn of a vector less its zero point. */
  private static Function<double[], int[]> sums(List<Value> matrices, int zero) {
    double[] weights =
        matrices.stream()
            .flatMapToDouble(each -> DoubleStream.of(each.tensor().toDoubles()))
            .toArray();
    int rows = (int) matrices.stream().mapToLong(each -> each.shape().size(0)).sum();
    return x ->
        DoubleStream.of(
                RecurrentKernels.times(
                    weights, rows, DoubleStream.of(x).map(each -> each - zero).toArray()))
            .mapToInt(sum -> (int) (long) sum)
            .toArray();
  }

  private static float scale(Value x) {
    return Affine.of(x.type()).scale();
  }
}
