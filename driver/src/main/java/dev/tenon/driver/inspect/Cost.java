package dev.tenon.driver.inspect;

import dev.tenon.core.build.Copier;
import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.hlo.HloLinear.Convolution;
import dev.tenon.core.hlo.HloLinear.DotGeneral;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Composites.Attention;
import dev.tenon.core.nn.ElementwiseOps.Clamp;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Layers.TransposedConv;
import dev.tenon.core.nn.Recurrences.LstmCell;
import dev.tenon.core.nn.Recurrences.Recurrent;
import dev.tenon.core.nn.Shapes.Reshapes;
import dev.tenon.core.nn.Weighted;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.TensorType;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;

/**
 * What one call of a signature takes. An open size counts as 1, and a loop as one iteration.
 *
 * @param peakBytes the most activation memory that is live at once, with clamps and reshapes in
 *     place
 * @param arithmetic the multiply-adds by what they are done in: an element type, or "hybrid"
 */
public record Cost(
    List<Layer> layers, long multiplyAdds, long peakBytes, Map<String, Long> arithmetic) {
  /** The ops that have one name in the model, such as a convolution and its activation. */
  public record Layer(String name, String ops, List<TensorType> results, long multiplyAdds) {}

  static Cost of(Block open) {
    Block body = withUnitSizes(open);
    List<Layer> layers = new ArrayList<>();
    Map<String, Long> arithmetic = new TreeMap<>();
    body.walk(
        operation -> {
          long work = multiplyAdds(operation);
          if (work > 0) arithmetic.merge(arithmetic(operation.op()), work, Long::sum);
          String name = operation.location().tensorName();
          String op = operation.op().unwrapped().mnemonic();
          Layer last =
              !layers.isEmpty() && !name.isEmpty() && layers.getLast().name.equals(name)
                  ? layers.removeLast()
                  : null;
          layers.add(
              last == null
                  ? new Layer(name, op, operation.resultTypes(), work)
                  : operation.results().isEmpty()
                      ? last
                      : new Layer(
                          name,
                          last.ops + " " + op,
                          operation.resultTypes(),
                          last.multiplyAdds + work));
        });
    return new Cost(
        layers, layers.stream().mapToLong(Layer::multiplyAdds).sum(), peak(body), arithmetic);
  }

  /** An image of one pixel may be too small for the model, whose own types then serve. */
  private static Block withUnitSizes(Block body) {
    if (body.parameters().stream().allMatch(each -> each.shape().isStatic())) return body;
    try {
      return new Copier()
          .copy(
              body,
              body.parameterTypes().stream()
                  .map(
                      type ->
                          type.with(
                              Shape.generate(
                                  type.shape().rank(),
                                  axis -> Dim.of(least(type.shape().dim(axis))))))
                  .toList());
    } catch (Refusal tooSmall) {
      return body;
    }
  }

  private static String arithmetic(Op op) {
    boolean hybrid =
        op.operands().getFirst().dtype().isFloat()
            && op.operands().stream().anyMatch(each -> each.type().isQuantized());
    return hybrid ? "hybrid" : op.operands().getFirst().dtype().toString();
  }

  public static long multiplyAdds(Operation operation) {
    return operation.results().isEmpty()
        ? 0
        : multiplyAdds(operation.op(), operation.result().shape());
  }

  private static long multiplyAdds(Op op, Shape result) {
    long count = count(result);
    return switch (op) {
      case Op.Wrapper wrapper -> multiplyAdds(wrapper.op(), result);
      case TransposedConv layer -> rows(layer.input()) * count(layer.filter().shape());
      case Weighted layer ->
          count(result.slice(0, result.rank() - 1)) * count(layer.filter().shape());
      case MatMul product -> count * least(product.depth());
      case Attention attention ->
          count(result.slice(0, result.rank() - 1))
              * least(attention.key().dim(-2))
              * (least(attention.key().dim(-1)) + least(result.dim(-1)));
      case Recurrent layer ->
          rows(layer.input())
              * layer.operands().stream()
                  .skip(1)
                  .filter(each -> each.rank() == 2 && !layer.state().contains(each))
                  .mapToLong(each -> count(each.shape()))
                  .sum();
      case LstmCell layer -> rows(layer.input()) * count(layer.filter().shape());
      case DotGeneral product ->
          count * count(product.lhs().shape().select(product.lhsContracting()));
      case Convolution layer ->
          count * count(layer.kernel().shape().without(layer.kernelAxes().subList(0, 1)));
      default -> 0;
    };
  }

  private static long rows(Value x) {
    return count(x.shape().slice(0, x.rank() - 1));
  }

  private static long count(Shape shape) {
    return shape.dims().stream().mapToLong(Cost::least).reduce(1, (a, b) -> a * b);
  }

  private static long peak(Block block) {
    Map<Value, Value> owners = new HashMap<>();
    UnaryOperator<Value> owner = value -> owners.getOrDefault(value, value);
    Map<Value, Integer> uses = block.useCounts();
    Map<Value, Operation> lastUser = new HashMap<>();
    for (Operation operation : block.operations()) {
      List<Value> inputs = operation.inputs();
      boolean inPlace =
          operation.op() instanceof Reshapes
              || (operation.op() instanceof Clamp && uses.getOrDefault(inputs.getFirst(), 0) == 1);
      if (inPlace) owners.put(operation.result(), owner.apply(inputs.getFirst()));
      Stream.concat(inputs.stream(), operation.results().stream())
          .forEach(value -> lastUser.put(owner.apply(value), operation));
    }
    block.results().forEach(value -> lastUser.remove(owner.apply(value)));
    long live = block.parameters().stream().mapToLong(Cost::bytes).sum();
    long peak = live;
    for (Operation operation : block.operations()) {
      live +=
          operation.results().stream()
              .filter(value -> !owners.containsKey(value))
              .mapToLong(Cost::bytes)
              .sum();
      peak =
          Math.max(peak, live + operation.regions().stream().mapToLong(Cost::peak).max().orElse(0));
      live -=
          Stream.concat(operation.inputs().stream(), operation.results().stream())
              .map(owner)
              .distinct()
              .filter(value -> lastUser.get(value) == operation)
              .mapToLong(Cost::bytes)
              .sum();
    }
    return peak;
  }

  /** Widened weights are not activations. */
  private static long bytes(Value value) {
    boolean weights =
        value.isConstant()
            || (value.producer() instanceof Dequantize op && op.input().isConstant());
    return weights ? 0 : count(value.shape()) * value.dtype().bytes();
  }

  /** An open size counts as 1. */
  private static long least(Dim dim) {
    return Math.max(0, dim.evaluate(_ -> 1));
  }
}
