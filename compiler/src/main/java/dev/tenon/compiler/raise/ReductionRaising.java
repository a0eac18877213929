package dev.tenon.compiler.raise;

import static java.util.Objects.requireNonNull;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Copier;
import dev.tenon.core.build.ScalarRegions;
import dev.tenon.core.hlo.HloReductions.FirstNan;
import dev.tenon.core.hlo.HloReductions.HloMap;
import dev.tenon.core.hlo.HloReductions.HloReduce;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Cast;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.ElementwiseOps.Select;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Layout.BroadcastTo;
import dev.tenon.core.nn.Reductions.ArgReduce;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Shapes.Range;
import dev.tenon.core.nn.Shapes.Reshapes;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Strides;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.Tolerance;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Raises reductions and maps. */
final class ReductionRaising {
  static final List<Rule> RULES =
      List.of(
          Rule.of("raiseArgReduce", HloReduce.class, ReductionRaising::raiseArgReduce)
              .summary(
                  "A reduction of values with their positions that keeps the first extreme becomes arg-max or arg-min"),
          Rule.of("raiseReduce", HloReduce.class, ReductionRaising::raiseReduce)
              .summary("A sum, product, extreme, any or all becomes its nn equivalent"),
          Rule.of("raiseMap", HloMap.class, ReductionRaising::raiseMap)
              .summary("A map of elementwise ops becomes those ops"));

  private ReductionRaising() {}

  private static @Nullable Value raiseReduce(HloReduce op, RewriteSite site) {
    Reduce.Kind kind = kind(op.body());
    if (kind == null) return null;
    Builder b = site.builder();
    Value initial = op.initial().getFirst();
    Value total = b.reduce(kind, op.inputs().getFirst(), op.dimensions(), false);
    return ScalarRegions.isIdentity(initial, kind) ? total : b.binary(kind.step(), total, initial);
  }

  static Reduce.@Nullable Kind kind(Block body) {
    Binary.Kind function = ScalarRegions.function(body).orElse(null);
    boolean logical = function == Binary.Kind.AND || function == Binary.Kind.OR;
    if (logical && body.results().getFirst().dtype() != DType.BOOL) return null;
    return Stream.of(Reduce.Kind.values())
        .filter(kind -> kind != Reduce.Kind.MEAN && kind.step() == function)
        .findFirst()
        .orElse(null);
  }

  private static @Nullable List<Value> raiseArgReduce(HloReduce op, RewriteSite site) {
    if (op.inputs().size() != 2 || op.dimensions().size() != 1 || !op.initial().get(1).isAll(0))
      return null;
    Value x = op.inputs().get(0);
    Value positions = op.inputs().get(1);
    int axis = op.dimensions().getFirst();
    if (x.dtype().isComplex()
        || x.dim(axis).is(0)
        || !positions.dtype().isInteger()
        || !counts(positions, axis)
        || !onlyCompares(op.body())) return null;
    for (ArgReduce.Kind kind : ArgReduce.Kind.values()) {
      boolean max = kind == ArgReduce.Kind.MAX;
      Reduce.Kind extreme =
          x.dtype() != DType.BOOL
              ? Reduce.Kind.valueOf(kind.name())
              : max ? Reduce.Kind.ANY : Reduce.Kind.ALL;
      if (ScalarRegions.isIdentity(op.initial().getFirst(), extreme)
          && keepsFirst(op.body(), max)) {
        Builder b = site.builder();
        Value position = b.emit(new ArgReduce(kind, x, axis, positions.dtype()));
        if (x.dtype().isFloat()) {
          // A region that treats a NaN on the left and on the right differently has no defined
          // result.
          List<Long> winners =
              List.of(
                  winner(op.body(), Double.NaN, 0, 0, 1), winner(op.body(), 0, 1, Double.NaN, 0));
          if (winners.equals(List.of(1L, 1L))) return null;
          if (winners.equals(List.of(0L, 0L))) position = b.emit(new FirstNan(x, axis, position));
        }
        return List.of(b.reduce(extreme, x, op.dimensions(), false), position);
      }
    }
    return null;
  }

  /** Whether each element is its own position along the axis. */
  private static boolean counts(Value positions, int axis) {
    Value source =
        positions.producer() instanceof BroadcastTo(var repeated, var _) ? repeated : positions;
    Shape shape = source.shape().padTo(positions.rank());
    if (source.isConstant()) {
      Tensor iota =
          Tensor.ofLongs(source.type(), i -> i / Strides.of(shape)[axis] % shape.size(axis));
      return shape.dim(axis).equals(positions.dim(axis))
          && Tolerance.EXACT.mismatch(source.tensor(), iota).isEmpty();
    }
    if (!shape.without(List.of(axis)).product().is(1)) return false;
    while (source.producer() instanceof Reshapes
        || (source.producer() instanceof Cast cast && cast.to().bits() >= Integer.SIZE)) {
      source = requireNonNull(source.producer()).operands().getFirst();
    }
    return source.producer() instanceof Range(var start, var _, var delta)
        && start.isAll(0)
        && delta.isAll(1)
        && shape.dim(axis).equals(positions.dim(axis));
  }

  /**
   * Such a region can tell only how its operands are ordered, so trying each order proves what it
   * does.
   */
  private static boolean onlyCompares(Block body) {
    Set<Value> positional =
        new HashSet<>(List.of(body.parameters().get(1), body.parameters().get(3)));
    for (Operation operation : body.operations()) {
      List<Value> data =
          switch (operation.op()) {
            case Compare op -> op.operands();
            case Select op -> List.of(op.ifTrue(), op.ifFalse());
            case Binary op
                when op.lhs().dtype() == DType.BOOL
                    || op.kind() == Binary.Kind.MAXIMUM
                    || op.kind() == Binary.Kind.MINIMUM ->
                op.operands();
            case Unary op when op.input().dtype() == DType.BOOL -> op.operands();
            default -> List.of();
          };
      if (data.stream().map(positional::contains).distinct().count() != 1
          || operation.operands().stream().anyMatch(Value::isConstant)) return false;
      if (!(operation.op() instanceof Compare) && positional.contains(data.getFirst()))
        positional.add(operation.result());
    }
    return body.captures().isEmpty()
        && !positional.contains(body.results().get(0))
        && positional.contains(body.results().get(1));
  }

  private static boolean keepsFirst(Block body, boolean max) {
    for (int order = 0; order < 16; order++) {
      double[] given = {order & 1, order >> 1 & 1, order >> 2 & 1, order >> 3};
      List<Value> got = tried(body, given);
      boolean left = given[0] == given[2] ? given[1] < given[3] : (given[0] > given[2]) == max;
      if (got.get(0).tensor().getDouble(0) != given[left ? 0 : 2]
          || got.get(1).tensor().getDouble(0) != given[left ? 1 : 3]) return false;
    }
    return true;
  }

  private static long winner(Block body, double... given) {
    return tried(body, given).get(1).tensor().getLong(0);
  }

  private static List<Value> tried(Block body, double[] given) {
    Builder b = new Builder();
    return new Copier()
        .inline(
            body,
            b,
            IntStream.range(0, given.length)
                .mapToObj(i -> b.like(body.parameters().get(i), given[i]))
                .toList());
  }

  private static @Nullable List<Value> raiseMap(HloMap op, RewriteSite site) {
    return ScalarRegions.isElementwise(op.computation())
        ? ScalarRegions.apply(site.builder(), op.computation(), op.inputs())
        : null;
  }
}
