package dev.tenon.core.build;

import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.hlo.HloElementwise.HloBinary;
import dev.tenon.core.hlo.HloElementwise.HloUnary;
import dev.tenon.core.hlo.NnEquivalents;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Cast;
import dev.tenon.core.nn.ElementwiseOps.Clamp;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.ElementwiseOps.Select;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Scatters.Segment;
import dev.tenon.core.nn.Shapes.ShapeOf;
import dev.tenon.core.tensor.Atom;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Follows shapes through the small integer tensors that models compute them in, so that a reshape
 * to {@code [shape(x)[0], 49]} has a known type and needs no arithmetic at run time.
 */
public final class DimTracking {
  private DimTracking() {}

  /** For each result, what is known of its elements; or an empty list if the op is not followed. */
  public static List<List<Dim>> contents(Op op, List<TensorType> types) {
    for (TensorType type : types) {
      if (!isTracked(type)) return List.of();
    }
    if (types.isEmpty()) return List.of();
    if (op instanceof ShapeOf shape) return List.of(shape.input().shape().dims());
    if (!op.operands().stream().allMatch(operand -> isTracked(operand.type()))) return List.of();
    return switch (op) {
      case Op.Moves moves -> moved(moves);
      case Cast cast ->
          each(
              types,
              x -> cast.to() == DType.BOOL ? truth(differ(x[0], Dim.ZERO)) : x[0],
              cast.input());
      case Compare(var kind, var lhs, var rhs) ->
          each(types, x -> truth(compare(kind, x[0], x[1])), lhs, rhs);
      case Select _ ->
          each(
              types,
              x -> x[0].isStatic() ? x[x[0].is(0) ? 2 : 1] : x[1].join(x[2]),
              op.operands().toArray(Value[]::new));
      case Clamp(var input, var low, var high) -> each(types, x -> clamp(x[0], low, high), input);
      case Unary(var kind, var input) when kind == Unary.Kind.NEG ->
          each(types, x -> product(x[0], Dim.of(-1)), input);
      case HloUnary(var kind, var input) when kind == HloUnary.Kind.NEGATE ->
          contents(new Unary(Unary.Kind.NEG, input), types);
      case HloBinary(var kind, var lhs, var rhs) when NnEquivalents.BINARY.containsKey(kind) ->
          contents(new Binary(NnEquivalents.BINARY.get(kind), lhs, rhs), types);
      case Binary(var kind, var lhs, var rhs) ->
          each(types, x -> arithmetic(kind, x[0], x[1]), lhs, rhs);
      case Reduce(var kind, var input, var _, var _)
          when kind == Reduce.Kind.PROD && types.getFirst().shape().count() == 1 ->
          List.of(
              List.of(
                  fit(
                      input.contents().stream().reduce(Dim.ONE, DimTracking::product),
                      input.dtype())));
      case Segment(var kind, var input, var ids, var _)
          when kind == Segment.Kind.PROD
              && input.rank() == 1
              && ids.rank() == 1
              && ids.isConstant() ->
          segmentProducts(input, ids.tensor(), types.getFirst().shape().count());
      default -> List.of();
    };
  }

  /** TFLiteConverter merges the axes of an einsum with these. */
  private static List<List<Dim>> segmentProducts(Value sizes, Tensor ids, long count) {
    List<Dim> products = new ArrayList<>(Collections.nCopies((int) count, Dim.ONE));
    for (int i = 0; i < ids.count(); i++) {
      if (ids.getLong(i) < 0 || ids.getLong(i) >= count) return List.of();
      int id = (int) ids.getLong(i);
      products.set(id, fit(product(products.get(id), sizes.contents().get(i)), sizes.dtype()));
    }
    return List.of(products);
  }

  /** Whether the elements of such a tensor are followed. */
  public static boolean isTracked(TensorType type) {
    return (type.dtype() == DType.I32 || type.dtype() == DType.I64 || type.dtype() == DType.BOOL)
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
          return Value.of(Tensor.ofLongs(operand.type().with(DType.I32), i -> first + i));
        };
    try {
      return Evaluator.fold(OpSchema.map(op, number, region -> region)).stream()
          .map(result -> Arrays.stream(result.toLongs()).mapToObj(i -> pool.get((int) i)).toList())
          .toList();
    } catch (Refusal outOfRange) {
      return List.of(); // It is an error only if it runs.
    }
  }

  /** Applies a function at each position of the result, to the operands' elements there. */
  private static List<List<Dim>> each(
      List<TensorType> types, Function<Dim[], Dim> function, Value... operands) {
    TensorType type = types.getFirst();
    List<List<Dim>> spread = Stream.of(operands).map(x -> spread(x, type.shape())).toList();
    return List.of(
        IntStream.range(0, (int) type.shape().count())
            .mapToObj(i -> spread.stream().map(elements -> elements.get(i)).toArray(Dim[]::new))
            .map(elements -> fit(function.apply(elements), type.dtype()))
            .toList());
  }

  private static Dim arithmetic(Binary.Kind kind, Dim a, Dim b) {
    if (!isModest(a) || !isModest(b)) return Dim.UNKNOWN;
    boolean byPositive = b.isStatic() && b.size() > 0;
    return switch (kind) {
      case ADD -> a.plus(b);
      case SUB -> a.minus(b);
      case MUL -> product(a, b);
      // A quotient that is truncated is only rounded down if it is not negative.
      case DIV -> byPositive && a.surelyAtLeast(0) ? a.floorDiv(b.size()) : a.over(b);
      case FLOOR_DIV -> byPositive ? a.floorDiv(b.size()) : a.over(b);
      case FLOOR_MOD -> byPositive ? a.minus(a.floorDiv(b.size()).times(b)) : Dim.UNKNOWN;
      case MINIMUM -> a.min(b);
      case MAXIMUM -> a.max(b);
      default -> Dim.UNKNOWN;
    };
  }

  /** Whether sums of such numbers cannot overflow. */
  private static boolean isModest(Dim dim) {
    return dim.hasNumbersWithin(-(1L << 52), 1L << 52);
  }

  /** A size is an i32, so a bound at the end of that range has no effect on it. */
  private static Dim clamp(Dim x, double low, double high) {
    if (x.isStatic()) return x.map(n -> Math.clamp(n, (long) low, (long) high));
    Dim raised =
        low <= Integer.MIN_VALUE ? x : arithmetic(Binary.Kind.MAXIMUM, x, Dim.of((long) low));
    return high >= Integer.MAX_VALUE
        ? raised
        : arithmetic(Binary.Kind.MINIMUM, raised, Dim.of((long) high));
  }

  /** Null if it depends on the sizes. */
  private static @Nullable Boolean compare(Compare.Kind kind, Dim a, Dim b) {
    if (!isModest(a) || !isModest(b)) return null;
    return switch (kind) {
      case NOT_EQUAL -> differ(a, b);
      case EQUAL -> Optional.ofNullable(differ(a, b)).map(differ -> !differ).orElse(null);
      case LESS_EQUAL ->
          a.surelyAtMost(b) ? Boolean.TRUE : b.plus(1).surelyAtMost(a) ? Boolean.FALSE : null;
      case LESS -> compare(Compare.Kind.LESS_EQUAL, a.plus(1), b);
      case GREATER -> compare(Compare.Kind.LESS, b, a);
      case GREATER_EQUAL -> compare(Compare.Kind.LESS_EQUAL, b, a);
    };
  }

  private static @Nullable Boolean differ(Dim a, Dim b) {
    // Two inputs may share a symbol only because the model asserts that their sizes are equal. That
    // assertion must stay, since it has the model's own message for a caller who breaks it.
    if (a.surelyEquals(b)) return a.asAtom() instanceof Atom.Symbol ? null : Boolean.FALSE;
    boolean apart = isModest(a) && (a.plus(1).surelyAtMost(b) || b.plus(1).surelyAtMost(a));
    return apart ? Boolean.TRUE : null;
  }

  private static Dim truth(@Nullable Boolean value) {
    return value == null ? Dim.UNKNOWN : Dim.of(value ? 1 : 0);
  }

  private static Dim product(Dim a, Dim b) {
    return fit(a, DType.I32).times(fit(b, DType.I32));
  }

  /** A number that would wrap around is no size, and is not followed. */
  private static Dim fit(Dim dim, DType type) {
    return dim.hasNumbersWithin(type.min(), type.max()) ? dim : Dim.UNKNOWN;
  }

  private static List<Dim> spread(Value value, Shape shape) {
    long[] from = Tensor.ofLongs(value.type().with(DType.I32), i -> i).broadcastTo(shape).toLongs();
    return Arrays.stream(from).mapToObj(i -> value.contents().get((int) i)).toList();
  }
}
