package dev.tenon.compiler.quantize;

import dev.tenon.compiler.quantize.calibrate.Distribution;
import dev.tenon.compiler.quantize.calibrate.Statistics;
import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Clamp;
import dev.tenon.core.nn.ElementwiseOps.Select;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Images.Resize;
import dev.tenon.core.nn.Layers.Pool;
import dev.tenon.core.nn.Layout.Transpose;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Reductions.Softmax;
import dev.tenon.core.nn.Shapes.Reshapes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import java.util.ArrayList;
import java.util.DoubleSummaryStatistics;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.DoubleBinaryOperator;

/**
 * Works out the ranges that stored statistics lack from those of neighbouring tensors, where the op
 * between them bounds one closely by the other. It never guesses: the result of a product or of a
 * sum along an axis stays unknown.
 */
final class Derivation {
  private final Dataflow flow;
  private final Map<Value, Distribution> known = new HashMap<>();

  private Derivation(Dataflow flow) {
    this.flow = flow;
  }

  static void complete(Watchlist list, Statistics statistics) {
    if (list.tensors().keySet().stream().allMatch(key -> statistics.tensor(key).isPresent()))
      return;
    Derivation derivation = new Derivation(list.flow());
    Map<Value, Distribution> known = derivation.known;
    list.tensors()
        .forEach(
            (key, value) ->
                statistics
                    .tensor(key)
                    .filter(Distribution::isFinite)
                    .ifPresent(seen -> known.put(value, seen)));
    List<Operation> reached = new ArrayList<>();
    list.program().bodies().forEach(body -> derivation.collect(body, reached));
    reached.reversed().forEach(derivation::backward);
    for (Operation operation : reached) {
      for (Value result : operation.results()) {
        if (Dataflow.isReal(result) && !known.containsKey(result))
          derivation.forward(operation, result).ifPresent(found -> known.put(result, found));
      }
    }
    list.tensors()
        .forEach(
            (key, value) -> {
              Distribution found = known.get(value);
              if (found != null && statistics.tensor(key).isEmpty())
                statistics.put(key, found.forShape(value.shape(), true));
            });
  }

  /** Leaves out a branch that no sample took, since the samples say nothing of its inputs. */
  private void collect(Block block, List<Operation> reached) {
    for (Operation operation : block.operations()) {
      for (Block region :
          Dataflow.isControlFlow(operation) ? operation.regions() : List.<Block>of()) {
        if (region.operations().stream()
            .flatMap(each -> each.results().stream())
            .anyMatch(known::containsKey)) collect(region, reached);
      }
      reached.add(operation);
    }
  }

  private Optional<Distribution> of(Value value) {
    return value.isConstant()
        ? Optional.of(Distribution.of(value.tensor())).filter(Distribution::isFinite)
        : Optional.ofNullable(known.get(value));
  }

  /** A value that only a clamp reads may be clipped as the clamp's result is. */
  private void backward(Operation operation) {
    Distribution result = operation.results().size() == 1 ? known.get(operation.result()) : null;
    Scaling scaling = Scaling.of(operation).orElse(null);
    if (result == null || operation.operands().isEmpty()) return;
    Value input = scaling == null ? operation.operands().getFirst() : scaling.input();
    if (known.containsKey(input) || flow.soleUser(input).isEmpty()) return;
    Op op = operation.op();
    if (scaling != null)
      scale(result, operation, scaling.count(), scaling::invert)
          .ifPresent(found -> known.put(input, found));
    else if (op instanceof Clamp || op instanceof Reshapes || op instanceof Transpose)
      known.put(input, result.forShape(input.shape(), !(op instanceof Transpose)));
  }

  private static Optional<Distribution> scale(
      Distribution from, Operation scaler, int count, Distribution.ByChannel function) {
    if (count == 1) return from.map(x -> function.apply(0, x));
    boolean alongChannels =
        scaler.operands().stream().allMatch(each -> each.rank() > 0 && each.dim(-1).is(count));
    return Distribution.union(List.of(from), alongChannels).mapEach(count, function);
  }

  private Optional<Distribution> forward(Operation operation, Value result) {
    Scaling scaling = Scaling.of(operation).orElse(null);
    if (scaling != null)
      return of(scaling.input()).flatMap(x -> scale(x, operation, scaling.count(), scaling::apply));
    Op op = operation.op();
    // These turn a bound that is a little too wide into one that is far too wide.
    if ((op instanceof Unary unary && unary.kind() == Unary.Kind.EXP)
        || (op instanceof Binary power && power.kind() == Binary.Kind.POW)) return Optional.empty();
    List<Value> variables =
        op.operands().stream()
            .filter(each -> !each.isConstant() || each.rank() > 0)
            .distinct()
            .toList();
    if (ConcatRanges.isElementwise(op)
        && variables.size() == 1
        && Dataflow.isReal(variables.getFirst()))
      return of(variables.getFirst())
          .flatMap(x -> x.map(each -> evaluate(op, variables.getFirst(), each)));
    return switch (op) {
      case Reshapes view -> of(view.input()).map(x -> x.forShape(result.shape(), true));
      case Op.Moves moves -> union(moves.data());
      case Select select -> union(List.of(select.ifTrue(), select.ifFalse()));
      case Pool _, Resize _ -> of(op.operands().getFirst());
      case Reduce reduce
          when reduce.kind() == Reduce.Kind.MAX || reduce.kind() == Reduce.Kind.MIN ->
          union(List.of(reduce.input()));
      case Softmax _ when Dataflow.isSoftmax(operation) -> Optional.of(Distribution.between(0, 1));
      case Binary binary ->
          of(binary.lhs())
              .flatMap(x -> of(binary.rhs()).flatMap(y -> corners(binary.kind(), x, y)));
      default -> Optional.empty();
    };
  }

  private static double evaluate(Op op, Value variable, double x) {
    Value point = Value.of(Tensor.scalar(DType.F32, x));
    return Evaluator.fold(
            OpSchema.map(op, each -> each == variable ? point : each, region -> region))
        .getFirst()
        .resolved()
        .getDouble(0);
  }

  private Optional<Distribution> union(List<Value> parts) {
    List<Distribution> all = parts.stream().flatMap(part -> of(part).stream()).toList();
    return all.size() == parts.size()
        ? Optional.of(Distribution.union(all, false))
        : Optional.empty();
  }

  /** A product is bounded closely only if one factor is a gate, which is at most 1. */
  private static Optional<Distribution> corners(Binary.Kind kind, Distribution x, Distribution y) {
    DoubleBinaryOperator function =
        switch (kind) {
          case ADD -> Double::sum;
          case SUB -> (a, b) -> a - b;
          case MAXIMUM -> Math::max;
          case MINIMUM -> Math::min;
          case MUL -> Math.min(x.magnitude(), y.magnitude()) <= 1 ? (a, b) -> a * b : null;
          default -> null;
        };
    if (function == null) return Optional.empty();
    DoubleSummaryStatistics all = new DoubleSummaryStatistics();
    for (double a : new double[] {x.min(), x.max()}) {
      for (double b : new double[] {y.min(), y.max()}) all.accept(function.applyAsDouble(a, b));
    }
    return Optional.of(Distribution.between(all.getMin(), all.getMax()));
  }
}
