package dev.tenon.compiler.raise;

import static java.util.Objects.requireNonNull;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Folding;
import dev.tenon.core.hlo.HloElementwise.HloSelect;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.ElementwiseOps.Select;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Layout.BroadcastTo;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.core.tensor.Tolerance;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.UnaryOperator;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Finds the functions that JAX expands into dozens of ops when it exports. */
final class ExpansionRaising {
  static final List<Rule> RULES =
      List.of(
          Rule.of("findElu", HloSelect.class, ExpansionRaising::findElu)
              .summary("`x > 0 ? x : expm1(x > 0 ? 0 : x)`, as JAX writes ELU, becomes ELU"),
          Rule.of("findErfc", HloSelect.class, ExpansionRaising::findErfc)
              .summary(
                  "The polynomials that stand for erfc become erfc, from which the optimizer finds GELU"));

  /** Larger than any expansion here. */
  private static final int MOST_OPS = 80;

  private static final Tolerance CLOSE = new Tolerance(2e-5, 1e-37);

  private ExpansionRaising() {}

  /**
   * The expansion is three smooth pieces, so it is known by its values: on a fine grid, far out,
   * and on both sides of every constant in it, which is where a piece can end.
   */
  private static @Nullable Value findErfc(HloSelect op, RewriteSite site) {
    if (!(op.pred().producer() instanceof Compare(var relation, var size, var _)
        && relation == Compare.Kind.LESS
        && size.producer() instanceof Unary(var kind, var x)
        && kind == Unary.Kind.ABS
        && x.dtype() == DType.F32
        && op.onTrue().dtype() == DType.F32)) return null;
    Set<Value> parts = new LinkedHashSet<>();
    if (!op.operands().stream().allMatch(operand -> collect(operand, x, parts))
        || parts.size() < MOST_OPS / 2) return null;
    double[] points =
        Stream.of(
                IntStream.rangeClosed(0, 400).mapToDouble(i -> i / 37.0),
                DoubleStream.of(1e-20, 1e20, Double.NaN),
                parts.stream()
                    .filter(Value::isConstant)
                    .flatMapToDouble(
                        each ->
                            DoubleStream.of(0.999, 1, 1.001)
                                .map(near -> near * each.tensor().getDouble(0))))
            .flatMapToDouble(each -> each)
            .flatMap(point -> DoubleStream.of(point, -point))
            .toArray();
    Builder probe = new Builder(Folding.ALL);
    Value grid =
        Value.of(Tensor.ofDoubles(TensorType.of(DType.F32, points.length), i -> points[(int) i]));
    Map<Value, Value> values = new HashMap<>(Map.of(x, grid));
    UnaryOperator<Value> at = value -> requireNonNull(values.get(value));
    for (Value part : parts) {
      values.put(
          part,
          part.isConstant()
              ? Value.of(part.tensor().gather(Shape.SCALAR, _ -> 0))
              : part.producer() instanceof BroadcastTo repeat
                  ? at.apply(repeat.input())
                  : probe
                      .emitAll(OpSchema.map(requireNonNull(part.producer()), at, region -> region))
                      .getFirst());
    }
    Tensor actual =
        probe.select(at.apply(op.pred()), at.apply(op.onTrue()), at.apply(op.onFalse())).tensor();
    return CLOSE.mismatch(actual, probe.unary(Unary.Kind.ERFC, grid).tensor()).isEmpty()
        ? site.builder().unary(Unary.Kind.ERFC, x)
        : null;
  }

  /**
   * Whether a value is made of x and numbers alone. Adds its parts, each after those it is made of.
   */
  private static boolean collect(Value value, Value x, Set<Value> parts) {
    return collect(value, x, parts, MOST_OPS);
  }

  private static boolean collect(Value value, Value x, Set<Value> parts, int depth) {
    if (value == x || parts.contains(value)) return true;
    if (depth == 0
        || parts.size() > 2 * MOST_OPS
        || !(value.dtype() == DType.F32 || value.dtype() == DType.BOOL)) return false;
    boolean made =
        switch (value.producer()) {
          case null ->
              value.isConstant()
                  && value.shape().count() > 0
                  && isUniform(value.tensor().resolved());
          case BroadcastTo repeat -> collect(repeat.input(), x, parts, depth - 1);
          case Unary _, Op.Broadcasting _ ->
              requireNonNull(value.producer()).operands().stream()
                  .allMatch(operand -> collect(operand, x, parts, depth - 1));
          default -> false;
        };
    return made && parts.add(value);
  }

  private static boolean isUniform(Tensor tensor) {
    return tensor.allMatch(element -> element == tensor.getDouble(0));
  }

  /** JAX keeps the exponential from overflowing by giving it 0 where x is positive. */
  private static @Nullable Value findElu(HloSelect op, RewriteSite site) {
    Value x = op.onTrue();
    if (!(op.pred().producer() instanceof Compare(var relation, var tested, var zero)
        && relation == Compare.Kind.GREATER
        && tested == x
        && zero.isAll(0))) return null;
    Value tail = op.onFalse();
    if (tail.producer() instanceof Binary(var kind, var alpha, var scaled)
        && kind == Binary.Kind.MUL
        && alpha.isAll(1)) tail = scaled;
    return tail.producer() instanceof Unary(var kind, var safe)
            && kind == Unary.Kind.EXPM1
            && (safe == x
                || (safe.producer() instanceof Select(var same, var _, var kept)
                    && same == op.pred()
                    && kept == x))
        ? site.builder().unary(Unary.Kind.ELU, x)
        : null;
  }
}
