package dev.tenon.compiler.quantize;

import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Clamp;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.UnaryOperator;
import java.util.stream.DoubleStream;

/** The function of one number through which all later ops see a value, such as an activation. */
final class Response {
  private static final int MOST_OPS = 12;

  private Response() {}

  /** The identity, unless every path from the value runs through such ops into one result. */
  static UnaryOperator<double[]> of(Value value, Dataflow flow) {
    Set<Value> open = new LinkedHashSet<>(List.of(value));
    Set<Value> computed = new HashSet<>(open);
    List<Operation> steps = new ArrayList<>();
    List<Operation> closed = List.of();
    while (steps.size() < MOST_OPS) {
      Optional<Operation> next =
          open.stream()
              .flatMap(each -> flow.readers(each).stream())
              .filter(user -> !steps.contains(user) && isScalar(user, computed))
              .findFirst();
      if (next.isEmpty()) break;
      steps.add(next.get());
      computed.add(next.get().result());
      open.add(next.get().result());
      open.removeIf(each -> !flow.isReturned(each) && steps.containsAll(flow.readers(each)));
      if (open.equals(Set.of(next.get().result()))) closed = List.copyOf(steps);
    }
    List<Operation> function = closed;
    return function.isEmpty()
        ? UnaryOperator.identity()
        : points -> evaluate(value, function, points);
  }

  private static boolean isScalar(Operation operation, Set<Value> computed) {
    Op op = operation.op();
    return (op instanceof Unary || op instanceof Binary || op instanceof Clamp)
        && operation.operands().stream()
            .allMatch(
                operand ->
                    computed.contains(operand) || (operand.isConstant() && operand.rank() == 0));
  }

  private static double[] evaluate(Value value, List<Operation> steps, double[] points) {
    Map<Value, Value> known = new HashMap<>();
    Tensor last = Tensor.ofDoubles(TensorType.of(DType.F32, points.length), i -> points[(int) i]);
    known.put(value, Value.of(last));
    for (Operation step : steps) {
      last =
          Evaluator.fold(
                  OpSchema.map(step.op(), each -> known.getOrDefault(each, each), region -> region))
              .getFirst();
      known.put(step.result(), Value.of(last));
    }
    double[] results = last.toDoubles();
    // A norm multiplies by this, so it is the relative error that counts.
    if (steps.getLast().op() instanceof Unary unary && unary.kind() == Unary.Kind.RSQRT) {
      double greatest = DoubleStream.of(results).filter(Double::isFinite).max().orElse(1);
      // The infinity at 0 must differ from every real result, or clipping to 0 would look harmless.
      Arrays.setAll(results, i -> Math.log(Math.min(results[i], 2 * greatest)));
    }
    return results;
  }
}
