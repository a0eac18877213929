package dev.tenon.formats.onnx.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Regions;
import dev.tenon.core.collect.Lists;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Scatters.UpdateSlice;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.formats.onnx.graph.OnnxNode;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.function.BiFunction;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * One direction of a recurrent layer: its share of the node's weights, and its loop over time. The
 * input's products are made for all steps at once, so the loop holds only the recurrent ones.
 */
final class RecurrentDirection {
  private enum Order {
    FORWARD,
    REVERSE,
    BIDIRECTIONAL
  }

  /** From a step's share of the input's product, and the state, to the next state. */
  interface Step {
    List<Value> next(Builder b, Value product, List<Value> state);
  }

  /**
   * What a kind of layer computes. The first of the state is also each step's output.
   *
   * @param bias is added to the input's product
   */
  record Cell(Value bias, Step step) {}

  private static final int BIASES = 3;
  private static final int LENGTHS = 4;
  private static final int FIRST_STATE = 5;
  private static final int FIRST_SCALE = 8;

  private final OnnxNode node;
  private final Builder b;
  private final int index;
  private final List<ActivationFunction> activations;

  private RecurrentDirection(
      OnnxNode node, Builder b, int index, List<ActivationFunction> activations) {
    this.node = node;
    this.b = b;
    this.index = index;
    this.activations = activations;
  }

  /**
   * Runs a layer in each of its directions. The results are all outputs, then the last state.
   *
   * @param usual the names of one direction's activations, if the node gives none
   */
  static List<Value> runAll(
      OnnxNode node,
      Builder b,
      int states,
      List<String> usual,
      Function<RecurrentDirection, Cell> cells) {
    Order order = node.choice("direction", Order.FORWARD);
    int count = order == Order.BIDIRECTIONAL ? 2 : 1;
    List<ActivationFunction> activations = activations(node, usual, count);
    for (int input = 1; input <= 2; input++)
      Check.same(Check.rank(node.input(input), 3).dim(0), Dim.of(count), "the directions");
    List<List<Value>> runs = new ArrayList<>();
    for (int i = 0; i < count; i++) {
      RecurrentDirection direction =
          new RecurrentDirection(
              node, b, i, activations.subList(i * usual.size(), (i + 1) * usual.size()));
      runs.add(direction.run(cells.apply(direction), states, i == 1 || order == Order.REVERSE));
    }
    List<Value> results = new ArrayList<>();
    for (int i : Axes.range(0, states + 1)) {
      int axis = i == 0 ? 1 : 0;
      Value y = b.concat(runs.stream().map(run -> b.expandDims(run.get(i), axis)).toList(), axis);
      if (node.flag("layout", false)) y = b.moveAxis(y, axis + 1, 0);
      results.add(b.cast(y, node.input(0).dtype()));
    }
    return results;
  }

  /** Each activation takes only as many of the listed parameters as it has. */
  private static List<ActivationFunction> activations(
      OnnxNode node, List<String> usual, int directions) {
    List<String> names =
        node.has("activations")
            ? node.attribute("activations").texts()
            : Lists.concat(usual, usual);
    Check.that(names.size() >= directions * usual.size(), "the activations %s are too few", names);
    Queue<Double> alphas = ActivationFunction.numbers(node, "activation_alpha");
    Queue<Double> betas = ActivationFunction.numbers(node, "activation_beta");
    List<ActivationFunction> all = new ArrayList<>();
    for (String name : names) all.add(ActivationFunction.named(node, name).taking(alphas, betas));
    return all;
  }

  /** This direction's part of an input whose first axis runs over the directions. */
  Value weights(int input) {
    Value part = b.gather(node.input(input), b.index(index), 0);
    return isQuantized() ? part : NormLowerings.widened(b, part);
  }

  /**
   * The product with the input's weights (1) or the recurrent ones (2). Quantized weights are [in,
   * out], and each has its scale and zero point among the node's last inputs.
   */
  BiFunction<Builder, Value, Value> product(int input) {
    Value filter = weights(input);
    if (!isQuantized()) return (inner, x) -> RecurrentLowerings.dense(inner, x, filter);
    Value scale = weights(FIRST_SCALE + 2 * (input - 1));
    Value zero = weights(FIRST_SCALE + 2 * (input - 1) + 1);
    return (inner, x) -> QuantizeLowerings.dynamicProduct(x, filter, scale, zero, inner);
  }

  private boolean isQuantized() {
    return node.type().equals("DynamicQuantizeLSTM");
  }

  /** The biases of the input's product (0) or of the recurrent one (1). */
  Value bias(int which) {
    if (isQuantized() && !node.has(BIASES)) return b.scalar(DType.F32, 0);
    Value filter = weights(1);
    return node.has(BIASES)
        ? b.split(weights(BIASES), 0, 2).get(which)
        : b.broadcastTo(b.like(filter, 0), b.extents(filter, 0, 1));
  }

  ActivationFunction activation(int position) {
    return activations.get(position);
  }

  /** One of the activations, applied to a sum that is first clipped if the node says so. */
  Value gate(Builder inner, int position, Value sum) {
    double clip = node.real("clip", 0);
    return activation(position)
        .apply(inner, node.has("clip") ? inner.clamp(sum, -clip, clip) : sum);
  }

  /** The input, or an initial state, with the batch as its second axis. */
  private Value batchSecond(int input) {
    Value x = NormLowerings.widened(b, node.input(input));
    Check.rank(x, 3);
    return node.flag("layout", false) ? b.moveAxis(x, 0, 1) : x;
  }

  private List<Value> run(Cell cell, int states, boolean reverse) {
    Value x = batchSecond(0);
    Value steps = b.extent(x, 0);
    Value units = b.extent(weights(2), isQuantized() ? 0 : 1);
    Check.same(
        units.contents().getFirst(),
        node.has("hidden_size") ? Dim.of(node.integer("hidden_size")) : Dim.UNKNOWN,
        "the weights' size and hidden_size");
    Value products = b.add(product(1).apply(b, x), cell.bias);
    Value shape = b.vector(b.extent(x, 1), units);
    List<Value> state =
        new ArrayList<>(List.of(b.broadcastTo(b.like(x, 0), b.vector(steps, shape))));
    for (int input = FIRST_STATE; input < FIRST_STATE + states; input++) {
      state.add(
          node.has(input)
              ? b.reshapeTo(b.gather(batchSecond(input), b.index(index), 0), shape)
              : b.broadcastTo(b.like(x, 0), shape));
    }
    Value lengths = lengths(steps);
    Regions.Step step =
        (inner, counter, carried) -> {
          Value time = reverse ? inner.sub(inner.add(steps, -1), counter) : counter;
          return advance(inner, cell, inner.gather(products, time, 0), time, lengths, carried);
        };
    List<Value> last =
        x.dim(0).is(1) ? step.build(b, b.index(0), state) : Regions.repeat(b, steps, state, step);
    // A sequence without steps ends in zeros, as it does in ONNX Runtime.
    return lengths == null
        ? last
        : Lists.concat(
            last.subList(0, 1),
            last.stream()
                .skip(1)
                .map(y -> b.select(b.equal(lengths, 0), b.like(y, 0), y))
                .toList());
  }

  /** The length of each sequence as a column, or null if all are known to be whole. */
  private @Nullable Value lengths(Value steps) {
    if (!node.has(LENGTHS)) return null;
    Value lengths = node.sizes(LENGTHS);
    if (lengths.isConstant() && steps.isConstant() && lengths.isAll(steps.tensor().getDouble(0)))
      return null;
    Check.rank(lengths, 1);
    return b.expandDims(b.checked(lengths, b.add(steps, 1)), 1);
  }

  /** What is carried is all outputs, then the state. Past its end, a sequence keeps its state. */
  private static List<Value> advance(
      Builder b,
      Cell cell,
      Value product,
      Value time,
      @Nullable Value lengths,
      List<Value> carried) {
    List<Value> before = carried.subList(1, carried.size());
    List<Value> after = new ArrayList<>(cell.step.next(b, product, before));
    Value output = after.getFirst();
    if (lengths != null) {
      Value active = b.less(time, lengths);
      output = b.select(active, output, b.like(output, 0));
      for (int i = 0; i < after.size(); i++)
        after.set(i, b.select(active, after.get(i), before.get(i)));
    }
    Value outputs = carried.getFirst();
    Value row = b.expandDims(output, 0);
    after.addFirst(
        outputs.dim(0).is(1)
            ? row
            : b.emit(new UpdateSlice(outputs, row, b.vector(time, b.indices(0, 0)))));
    return after;
  }
}
