package dev.tenon.core.decompose;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Regions;
import dev.tenon.core.collect.Lists;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Composites.Norm;
import dev.tenon.core.nn.ElementwiseOps.Bitcast;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Indexing.Slice;
import dev.tenon.core.nn.Integers.Hybrid;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.nn.Recurrences.Lstm;
import dev.tenon.core.nn.Recurrences.LstmCell;
import dev.tenon.core.nn.Recurrences.Nonlinearity;
import dev.tenon.core.nn.Recurrences.Recurrent;
import dev.tenon.core.nn.Recurrences.Rnn;
import dev.tenon.core.nn.Recurrences.Svdf;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Scatters.UpdateSlice;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.Collections;
import java.util.List;
import java.util.function.BiFunction;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Recurrent layers in f32, also with hybrid weights, as dense layers in a loop over time. */
public final class RecurrentDecompositions {
  static final List<Rule> RULES =
      List.of(
          Rule.of("recurrent", Recurrent.class, RecurrentDecompositions::recurrent)
              .alsoQuantized()
              .summary("A recurrent layer becomes dense layers in a loop over time."),
          Rule.of("basicLstm", LstmCell.class, RecurrentDecompositions::basicLstm)
              .summary("A basic LSTM step becomes a dense layer and its gates."));

  /** From a step's share of the input's product, and the state, to the next state. */
  private interface Step {
    List<Value> apply(Builder b, Value product, List<Value> state);
  }

  private RecurrentDecompositions() {}

  private static List<Value> recurrent(Recurrent op, RewriteSite site) {
    return expand(op, site.builder());
  }

  private static List<Value> basicLstm(LstmCell op, RewriteSite site) {
    return expand(op, site.builder());
  }

  /** The op's results, or an empty list if it is in integers or not a recurrent layer. */
  public static List<Value> expand(Op op, Builder b) {
    if (!(op instanceof Recurrent || op instanceof LstmCell)
        || op.operands().stream().anyMatch(each -> each.type().isQuantized() && !each.isConstant())
        || op.operands().getFirst().dtype() != DType.F32) {
      return List.of();
    }
    return switch (op) {
      case Rnn rnn -> rnn(rnn, b);
      case Lstm lstm -> lstm(lstm, b);
      case Svdf svdf -> svdf(svdf, b);
      default -> cell((LstmCell) op, b);
    };
  }

  private static List<Value> rnn(Rnn op, Builder b) {
    Value recurrent = stacked(b, List.of(op.recurrent()));
    return scan(
        op,
        b,
        dense(b, op.input(), stacked(b, List.of(op.weights())), op.bias(), op.asymmetric()),
        (inner, product, state) ->
            List.of(
                activate(
                    inner,
                    op.activation(),
                    inner.add(
                        product,
                        dense(inner, state.getFirst(), recurrent, null, op.asymmetric())))));
  }

  private static List<Value> lstm(Lstm op, Builder b) {
    int last = op.weights().size() - 1;
    boolean matrices = op.recurrent().stream().allMatch(each -> each.rank() == 2);
    List<Value> recurrent = matrices ? List.of(stacked(b, op.recurrent())) : op.recurrent();
    Value bias = op.norms().isEmpty() ? b.concat(op.biases(), 0) : null;
    return scan(
        op,
        b,
        dense(b, op.input(), stacked(b, op.weights()), bias, op.asymmetric()),
        (inner, product, state) -> {
          Value hidden = state.getFirst();
          List<Value> terms =
              recurrent.stream()
                  .map(
                      each ->
                          each.rank() == 1
                              ? inner.mul(hidden, each)
                              : dense(
                                  inner,
                                  hidden,
                                  stacked(inner, List.of(each)),
                                  null,
                                  op.asymmetric()))
                  .toList();
          List<Value> sums = inner.split(inner.add(product, inner.concat(terms, 1)), 1, last + 1);
          BiFunction<Integer, Value, Value> gate =
              (index, cell) -> gate(op, index, sums.get(index), cell, inner);
          Value forget = gate.apply(last - 2, state.getLast());
          Value input =
              last == 3 ? gate.apply(0, state.getLast()) : inner.sub(inner.like(forget, 1), forget);
          Value cell =
              clip(
                  inner,
                  inner.add(
                      inner.mul(forget, state.getLast()),
                      inner.mul(input, gate.apply(last - 1, state.getLast()))),
                  op.cellClip());
          Value output = inner.mul(gate.apply(last, cell), activate(inner, op.activation(), cell));
          if (op.projection().isEmpty()) return List.of(output, cell);
          Value offset = op.projection().size() == 2 ? op.projection().getLast() : null;
          return List.of(
              clip(
                  inner,
                  dense(
                      inner,
                      output,
                      stacked(inner, op.projection().subList(0, 1)),
                      offset,
                      op.asymmetric()),
                  op.projectionClip()),
              cell);
        });
  }

  private static Value gate(Lstm op, int index, Value sum, Value cell, Builder b) {
    Value x =
        op.peephole(index).map(weights -> b.add(sum, b.mul(cell, floats(weights)))).orElse(sum);
    if (!op.norms().isEmpty())
      x =
          b.emit(
              new Norm(
                  Norm.Kind.LAYER, x, op.norms().get(index), op.biases().get(index), Lstm.EPSILON));
    return index == op.weights().size() - 2
        ? activate(b, op.activation(), x)
        : b.unary(Unary.Kind.SIGMOID, x);
  }

  private static List<Value> cell(LstmCell op, Builder b) {
    Value joined = b.concat(List.of(op.input(), op.hidden()), 1);
    Value sums = dense(b, joined, op.filter(), op.bias(), false);
    List<Value> parts = b.split(sums, 1, 4);
    IntFunction<Value> gate = index -> b.unary(Unary.Kind.SIGMOID, parts.get(index));
    Value cell =
        b.add(
            b.mul(gate.apply(0), b.unary(Unary.Kind.TANH, parts.get(1))),
            b.mul(gate.apply(2), op.cell()));
    return List.of(b.mul(gate.apply(3), b.unary(Unary.Kind.TANH, cell)), cell, joined, sums);
  }

  private static List<Value> svdf(Svdf op, Builder b) {
    long filters = op.time().shape().size(0);
    long length = op.time().shape().size(1);
    Value latest =
        b.expandDims(
            dense(b, op.input(), stacked(b, List.of(op.features())), null, op.asymmetric()), 2);
    Value memory =
        length == 1
            ? latest
            : b.concat(
                List.of(b.slice(b.reshape(op.memory(), -1, filters, length), 2, 1, -1), latest), 2);
    Value products =
        b.reshape(b.mul(memory, floats(op.time())), -1, filters / op.rank(), op.rank() * length);
    Value output =
        activate(
            b,
            op.activation(),
            b.add(b.reduce(Reduce.Kind.SUM, products, List.of(2), false), op.bias()));
    return List.of(output, b.reshape(memory, -1, filters * length));
  }

  /** The first of the state is also each step's output. */
  private static List<Value> scan(Recurrent op, Builder b, Value products, Step step) {
    int time = op.timeMajor() ? 0 : 1;
    if (products.rank() == 2 || products.dim(time).is(1)) {
      List<Value> state =
          step.apply(b, products.rank() == 2 ? products : b.squeeze(products, time), op.state());
      return Lists.concat(
          List.of(products.rank() == 2 ? state.getFirst() : b.expandDims(state.getFirst(), time)),
          state);
    }
    Value steps = b.extent(products, List.of(time));
    Value blank =
        b.broadcastTo(
            b.like(products, 0),
            b.vector(
                b.extents(products, List.of(0, 1)), b.extent(op.state().getFirst(), List.of(1))));
    List<Value> initial = Lists.concat(List.of(b.index(0), blank), op.state());
    List<Value> results =
        Regions.loop(
            b,
            initial,
            initial.stream().map(Value::type).toList(),
            (inner, carried) -> List.of(inner.less(carried.getFirst(), steps)),
            (inner, carried) -> {
              Value t = carried.getFirst();
              Value corner =
                  time == 0
                      ? inner.vector(t, inner.indices(0, 0))
                      : inner.vector(inner.index(0), t, inner.index(0));
              Value product =
                  inner.squeeze(
                      inner.emit(new Slice(products, corner, sizes(inner, products, time))), time);
              List<Value> state = step.apply(inner, product, carried.subList(2, carried.size()));
              return Lists.concat(
                  List.of(
                      inner.add(t, 1),
                      inner.emit(
                          new UpdateSlice(
                              carried.get(1), inner.expandDims(state.getFirst(), time), corner))),
                  state);
            });
    return results.subList(1, results.size());
  }

  private static Value sizes(Builder b, Value products, int time) {
    return b.vector(
        IntStream.range(0, 3)
            .mapToObj(axis -> axis == time ? b.index(1) : b.extent(products, List.of(axis)))
            .toArray(Value[]::new));
  }

  /** The matrices' rows in one. Hybrid ones keep their scales, row by row. */
  private static Value stacked(Builder b, List<Value> matrices) {
    Value first = matrices.getFirst();
    if (!first.type().isQuantized() || (matrices.size() == 1 && first.dtype() == DType.I8))
      return b.concat(matrices, 0);
    TensorType bytes = new TensorType(DType.I8, first.shape());
    List<Double> scales =
        matrices.stream()
            .flatMap(
                each ->
                    Collections.nCopies(
                        (int) first.shape().size(0), (double) Affine.of(each.type()).scale())
                        .stream())
            .toList();
    Tensor rows =
        b.concat(
                matrices.stream()
                    .map(each -> Value.of(Tensor.wrap(bytes, each.tensor().bytes())))
                    .toList(),
                0)
            .tensor();
    return Value.of(
        rows.as(
            new TensorType(
                DType.I8,
                rows.shape(),
                new Quantization(scales, Collections.nCopies(scales.size(), 0L), 0, 0))));
  }

  private static Value dense(
      Builder b, Value x, Value filter, @Nullable Value bias, boolean asymmetric) {
    FullyConnected layer =
        new FullyConnected(
            x, filter, bias == null ? b.zeros(DType.F32, Shape.of(filter.dim(0))) : bias);
    return b.emit(filter.type().isQuantized() ? new Hybrid(layer, asymmetric) : layer);
  }

  private static Value floats(Value weights) {
    return weights.type().isQuantized() ? Value.of(Hybrid.floats(weights.tensor())) : weights;
  }

  private static Value clip(Builder b, Value x, double bound) {
    return bound > 0 ? b.clamp(x, -bound, bound) : x;
  }

  private static Value activate(Builder b, Nonlinearity kind, Value x) {
    return switch (kind) {
      case NONE -> x;
      case RELU -> b.relu(x);
      case RELU_N1_TO_1 -> b.clamp(x, -1, 1);
      case RELU6 -> b.clamp(x, 0, 6);
      case TANH -> b.unary(Unary.Kind.TANH, x);
      case SIGN_BIT -> b.cast(b.less(b.emit(new Bitcast(x, DType.I32)), b.index(0)), DType.F32);
    };
  }
}
