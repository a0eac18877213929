package dev.tenon.core.build;

import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.hlo.HloElementwise.HloBinary;
import dev.tenon.core.hlo.HloElementwise.HloUnary;
import dev.tenon.core.hlo.Twins;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Elementwise.Binary;
import dev.tenon.core.nn.Elementwise.Cast;
import dev.tenon.core.nn.Elementwise.Unary;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Shapes.ShapeOf;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.BinaryOperator;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;

/**
 * Follows shapes through the small integer tensors that models compute them in, so that a reshape
 * to {@code [shape(x)[0], 49]} has a known type and needs no arithmetic at run time.
 */
public final class DimTracking {
  private DimTracking() {}

  /** For each result, what is known of its elements; or an empty list if the op is not followed. */
  public static List<List<Dim>> contents(Op op, List<TensorType> types) {
    if (types.isEmpty() || !types.stream().allMatch(DimTracking::isTracked)) return List.of();
    if (op instanceof ShapeOf shape) return List.of(shape.input().shape().dims());
    if (!op.operands().stream().allMatch(operand -> isTracked(operand.type()))) return List.of();
    return switch (op) {
      case Op.Moves moves -> moved(moves);
      case Cast cast ->
          List.of(cast.input().contents().stream().map(dim -> fit(dim, cast.to())).toList());
      case Unary(var kind, var input) when kind == Unary.Kind.NEG ->
          List.of(input.contents().stream().map(dim -> product(dim, Dim.of(-1))).toList());
      case HloUnary(var kind, var input) when kind == HloUnary.Kind.NEGATE ->
          contents(new Unary(Unary.Kind.NEG, input), types);
      case HloBinary(var kind, var lhs, var rhs) when Twins.BINARY.containsKey(kind) ->
          contents(new Binary(Twins.BINARY.get(kind), lhs, rhs), types);
      case Binary binary -> arithmetic(binary, types.getFirst());
      case Reduce(var kind, var input, var _, var _)
          when kind == Reduce.Kind.PROD && types.getFirst().shape().count() == 1 ->
          List.of(
              List.of(
                  fit(
                      input.contents().stream().reduce(Dim.ONE, DimTracking::product),
                      input.dtype())));
      default -> List.of();
    };
  }

  /** Whether the elements of such a tensor are followed. */
  public static boolean isTracked(TensorType type) {
    return (type.dtype() == DType.I32 || type.dtype() == DType.I64)
        && !type.isQuantized()
        && type.shape().isStatic()
        && type.shape().count() <= Value.MOST_TRACKED;
  }

  /** Runs the op on the elements' serial numbers, which shows where each of them goes. */
  private static List<List<Dim>> moved(Op.Moves op) {
    List<Value> data = op.data();
    List<Value> others = new ArrayList<>(op.operands());
    data.forEach(others::remove);
    if (!others.stream().allMatch(Value::isConstant) || others.stream().anyMatch(data::contains))
      return List.of();
    List<Dim> pool = new ArrayList<>();
    UnaryOperator<Value> number =
        operand -> {
          if (!data.contains(operand)) return operand;
          int first = pool.size();
          pool.addAll(operand.contents());
          return Value.of(Tensor.ofLongs(operand.type(), i -> first + i));
        };
    try {
      return Evaluator.fold(OpSchema.map(op, number, region -> region)).stream()
          .map(result -> Arrays.stream(result.toLongs()).mapToObj(i -> pool.get((int) i)).toList())
          .toList();
    } catch (Refusal outOfRange) {
      return List.of(); // It is an error only if it runs.
    }
  }

  private static List<List<Dim>> arithmetic(Binary op, TensorType type) {
    BinaryOperator<Dim> f =
        switch (op.kind()) {
          case ADD -> DimTracking::sum;
          case SUB -> (a, b) -> sum(a, product(b, Dim.of(-1)));
          case MUL -> DimTracking::product;
          case DIV, FLOOR_DIV -> Dim::over;
          case MAXIMUM ->
              (a, b) -> b.isStatic() ? a.map(size -> Math.max(size, b.size())) : Dim.UNKNOWN;
          default -> (_, _) -> Dim.UNKNOWN;
        };
    List<Dim> a = spread(op.lhs(), type.shape());
    List<Dim> b = spread(op.rhs(), type.shape());
    return List.of(
        IntStream.range(0, a.size())
            .mapToObj(i -> fit(f.apply(a.get(i), b.get(i)), type.dtype()))
            .toList());
  }

  private static Dim sum(Dim a, Dim b) {
    return Math.abs((double) a.factor() + (double) b.factor()) < 0x1p62 ? a.plus(b) : Dim.UNKNOWN;
  }

  private static Dim product(Dim a, Dim b) {
    return fit(a, DType.I32).times(fit(b, DType.I32));
  }

  /** A number that would wrap around is no size, and is not followed. */
  private static Dim fit(Dim dim, DType type) {
    return dim.factor() < type.min() || dim.factor() > type.max() ? Dim.UNKNOWN : dim;
  }

  private static List<Dim> spread(Value value, Shape shape) {
    long[] from = Tensor.ofLongs(value.type(), i -> i).broadcastTo(shape).toLongs();
    return Arrays.stream(from).mapToObj(i -> value.contents().get((int) i)).toList();
  }
}
