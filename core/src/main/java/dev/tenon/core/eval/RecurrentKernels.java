package dev.tenon.core.eval;

import dev.tenon.core.eval.integer.HybridKernels;
import dev.tenon.core.eval.integer.IntegerKernels;
import dev.tenon.core.eval.kernel.Evaluates;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Integers.Hybrid;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.nn.Layout.Concat;
import dev.tenon.core.nn.Recurrences.Lstm;
import dev.tenon.core.nn.Recurrences.LstmCell;
import dev.tenon.core.nn.Recurrences.Nonlinearity;
import dev.tenon.core.nn.Recurrences.Recurrent;
import dev.tenon.core.nn.Recurrences.Rnn;
import dev.tenon.core.nn.Recurrences.Svdf;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;
import dev.tenon.core.tensor.TensorType;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.function.DoubleUnaryOperator;
import java.util.function.IntFunction;
import java.util.function.LongToDoubleFunction;
import java.util.function.UnaryOperator;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/**
 * Reference kernels of recurrent layers in floats. Vectors are doubles, which also hold integers.
 */
final class RecurrentKernels {
  /** One step of one sequence. It updates the state in place, and gives the output. */
  interface Step {
    double[] apply(double[] input, double[][] state);
  }

  private RecurrentKernels() {}

  @Evaluates(quantized = true)
  static List<Tensor> rnn(Rnn op, List<TensorType> types) {
    UnaryOperator<double[]> weights = product(op.weights(), op.asymmetric());
    UnaryOperator<double[]> recurrent = product(op.recurrent(), op.asymmetric());
    double[] bias = op.bias().tensor().toDoubles();
    return scan(
        op,
        types,
        (x, state) -> {
          double[] a = weights.apply(x);
          double[] b = recurrent.apply(state[0]);
          Arrays.setAll(state[0], i -> (float) activate(op.activation(), a[i] + b[i] + bias[i]));
          return state[0];
        });
  }

  @Evaluates(quantized = true)
  static List<Tensor> lstm(Lstm op, List<TensorType> types) {
    if (op.input().type().isQuantized()) return scan(op, types, IntegerRecurrences.lstm(op));
    List<Step> gates = IntStream.range(0, op.weights().size()).mapToObj(i -> gate(op, i)).toList();
    int last = gates.size() - 1;
    UnaryOperator<double[]> projection =
        op.projection().isEmpty()
            ? UnaryOperator.identity()
            : product(op.projection().getFirst(), op.asymmetric());
    double[] bias =
        op.projection().size() == 2
            ? op.projection().getLast().tensor().toDoubles()
            : new double[(int) op.hidden().shape().size(1)];
    return scan(
        op,
        types,
        (x, state) -> {
          double[] forget = gates.get(last - 2).apply(x, state);
          double[] input =
              last == 3
                  ? gates.getFirst().apply(x, state)
                  : DoubleStream.of(forget).map(f -> -f).toArray();
          double[] update = gates.get(last - 1).apply(x, state);
          double[] cell = state[1];
          Arrays.setAll(
              cell,
              i ->
                  clip(
                      sigmoid(forget[i]) * cell[i]
                          + sigmoid(input[i]) * activate(op.activation(), update[i]),
                      op.cellClip()));
          double[] output = gates.getLast().apply(x, state);
          Arrays.setAll(output, i -> sigmoid(output[i]) * activate(op.activation(), cell[i]));
          double[] projected = projection.apply(output);
          Arrays.setAll(
              state[0],
              i ->
                  clip(
                      projected[i] + bias[i], op.projection().isEmpty() ? 0 : op.projectionClip()));
          return state[0];
        });
  }

  /** A gate before its activation. */
  private static Step gate(Lstm op, int index) {
    UnaryOperator<double[]> weights = product(op.weights().get(index), op.asymmetric());
    UnaryOperator<double[]> recurrent = product(op.recurrent().get(index), op.asymmetric());
    Optional<UnaryOperator<double[]>> peephole =
        op.peephole(index).map(each -> product(each, false));
    double[] bias = op.biases().get(index).tensor().toDoubles();
    double[] gain =
        op.norms().isEmpty() ? new double[0] : op.norms().get(index).tensor().toDoubles();
    return (x, state) -> {
      double[] sum = weights.apply(x);
      add(sum, recurrent.apply(state[0]));
      peephole.ifPresent(each -> add(sum, each.apply(state[1])));
      if (gain.length > 0) {
        double mean = DoubleStream.of(sum).sum() / sum.length;
        double deviation =
            Math.sqrt(
                DoubleStream.of(sum).map(each -> (each - mean) * (each - mean)).sum() / sum.length
                    + Lstm.EPSILON);
        Arrays.setAll(sum, i -> (sum[i] - mean) / deviation * gain[i]);
      }
      add(sum, bias);
      return sum;
    };
  }

  @Evaluates(quantized = true)
  static List<Tensor> lstmCell(LstmCell op, List<TensorType> types) {
    Tensor joined =
        IntegerKernels.fold(
            new Concat(
                List.of(IntegerKernels.stored(op.input()), IntegerKernels.stored(op.hidden())), 1));
    if (op.input().type().isQuantized()) return IntegerRecurrences.cell(op, joined, types);
    Tensor gates =
        IntegerKernels.fold(new FullyConnected(Value.of(joined), op.filter(), op.bias()));
    long cells = op.cell().shape().size(1);
    IntFunction<LongToDoubleFunction> gate =
        which -> i -> gates.getDouble((i / cells * 4 + which) * cells + i % cells);
    Tensor cell =
        Tensor.ofDoubles(
            types.get(1),
            i ->
                sigmoid(gate.apply(0).applyAsDouble(i))
                        * StrictMath.tanh(gate.apply(1).applyAsDouble(i))
                    + sigmoid(gate.apply(2).applyAsDouble(i)) * op.cell().tensor().getDouble(i));
    return List.of(
        Tensor.ofDoubles(
            types.getFirst(),
            i -> sigmoid(gate.apply(3).applyAsDouble(i)) * StrictMath.tanh(cell.getDouble(i))),
        cell,
        joined,
        gates);
  }

  @Evaluates(quantized = true)
  static List<Tensor> svdf(Svdf op, List<TensorType> types) {
    boolean integer = op.input().type().isQuantized();
    UnaryOperator<double[]> features =
        integer ? IntegerRecurrences.features(op) : product(op.features(), op.asymmetric());
    DoubleUnaryOperator finish =
        integer ? IntegerRecurrences.output(op) : x -> activate(op.activation(), x);
    double[] time = integer ? op.time().tensor().toDoubles() : reals(op.time());
    double[] bias = op.bias().tensor().toDoubles();
    int length = (int) op.time().shape().size(1);
    int zero = integer ? Affine.of(op.memory().type()).zero() : 0;
    return scan(
        op,
        types,
        (x, state) -> {
          double[] memory = state[0];
          double[] latest = features.apply(x);
          Arrays.setAll(
              memory, i -> (i + 1) % length == 0 ? (float) latest[i / length] : memory[i + 1]);
          double[] output = bias.clone();
          for (int i = 0; i < memory.length; i++)
            output[i / length / op.rank()] += (memory[i] - zero) * time[i];
          return DoubleStream.of(output).map(finish).toArray();
        });
  }

  private static List<Tensor> scan(Recurrent op, List<TensorType> types, Step step) {
    double[] inputs = op.input().tensor().toDoubles();
    int batch = (int) op.batch().size();
    int steps = op.input().rank() == 2 ? 1 : (int) op.input().shape().size(op.timeMajor() ? 0 : 1);
    int depth = (int) op.input().shape().size(-1);
    List<TensorBuffer> out = types.stream().map(TensorBuffer::new).toList();
    for (int sequence = 0; sequence < batch; sequence++) {
      double[][] state = new double[op.state().size()][];
      for (int i = 0; i < state.length; i++) {
        Tensor all = op.state().get(i).tensor();
        long width = all.shape().size(1);
        state[i] =
            LongStream.range(sequence * width, (sequence + 1) * width)
                .mapToDouble(all::getDouble)
                .toArray();
      }
      for (int t = 0; t < steps; t++) {
        int row = op.timeMajor() ? t * batch + sequence : sequence * steps + t;
        store(
            out.getFirst(),
            row,
            step.apply(Arrays.copyOfRange(inputs, row * depth, (row + 1) * depth), state));
      }
      for (int i = 0; i < state.length; i++) store(out.get(i + 1), sequence, state[i]);
    }
    return out.stream().map(TensorBuffer::freeze).toList();
  }

  private static void store(TensorBuffer out, long row, double[] values) {
    for (int i = 0; i < values.length; i++) out.setDouble(row * values.length + i, values[i]);
  }

  /** Multiplies by a matrix, or by a vector that stands for a diagonal one. */
  private static UnaryOperator<double[]> product(Value weights, boolean asymmetric) {
    double[] w = reals(weights);
    if (weights.rank() == 1)
      return x -> IntStream.range(0, w.length).mapToDouble(i -> w[i] * x[i]).toArray();
    int rows = (int) weights.shape().size(0);
    if (!weights.type().isQuantized()) return x -> times(w, rows, x);
    return x -> {
      float[] rounded = new float[x.length];
      for (int i = 0; i < x.length; i++) rounded[i] = (float) x[i];
      HybridKernels.roundRuns(rounded, x.length, asymmetric, false);
      return times(w, rows, IntStream.range(0, x.length).mapToDouble(i -> rounded[i]).toArray());
    };
  }

  static double[] times(double[] matrix, int rows, double[] x) {
    double[] result = new double[rows];
    for (int row = 0; row < rows; row++) {
      double sum = 0;
      for (int i = 0; i < x.length; i++) sum += matrix[row * x.length + i] * x[i];
      result[row] = sum;
    }
    return result;
  }

  private static double[] reals(Value weights) {
    return (weights.type().isQuantized() ? Hybrid.floats(weights.tensor()) : weights.tensor())
        .toDoubles();
  }

  private static void add(double[] sum, double[] term) {
    Arrays.setAll(sum, i -> sum[i] + term[i]);
  }

  /** Also rounds to f32, in which state is kept between steps. */
  private static float clip(double x, double bound) {
    return (float) (bound > 0 ? Math.clamp(x, -bound, bound) : x);
  }

  private static double sigmoid(double x) {
    return 1 / (1 + StrictMath.exp(-x));
  }

  private static double activate(Nonlinearity kind, double x) {
    return switch (kind) {
      case NONE -> x;
      case RELU -> Math.max(x, 0);
      case RELU_N1_TO_1 -> Math.clamp(x, -1.0, 1.0);
      case RELU6 -> Math.clamp(x, 0.0, 6.0);
      case TANH -> StrictMath.tanh(x);
      case SIGN_BIT -> Math.copySign(1, x) < 0 ? 1 : 0;
    };
  }
}
