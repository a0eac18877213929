package dev.tenon.core.decompose;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Cast;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.ElementwiseOps.Select;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Layout.Tile;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import java.util.Collections;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/** Arithmetic and logic in terms of each other. */
final class ElementwiseAlternatives {
  static final List<Rule> RULES =
      List.of(
          Rule.of("expandFunction", Unary.class, ElementwiseAlternatives::expandFunction),
          Rule.of("expandOperator", Binary.class, ElementwiseAlternatives::expandOperator),
          Rule.of("minimumByMaximum", Reduce.class, ElementwiseAlternatives::minimumByMaximum),
          Rule.of("repeatOperands", Op.Broadcasting.class, ElementwiseAlternatives::repeatOperands),
          Rule.of("selectByProducts", Select.class, ElementwiseAlternatives::selectByProducts),
          Rule.of("tileOperands", Op.Broadcasting.class, ElementwiseAlternatives::tileOperands),
          Rule.of("truthAsFloats", Op.class, ElementwiseAlternatives::truthAsFloats),
          Rule.of("truthByComparison", Cast.class, ElementwiseAlternatives::truthByComparison));

  private ElementwiseAlternatives() {}

  private static @Nullable Value expandFunction(Unary op, RewriteSite site) {
    Builder b = site.builder();
    Value x = op.input();
    if (x.dtype() == DType.BOOL) return b.equal(b.cast(x, DType.F32), 0);

    if (x.dtype() != DType.F32) return null;
    Value zero = b.like(x, 0);
    return switch (op.kind()) {
      case ELU -> b.add(b.relu(x), b.unary(Unary.Kind.EXPM1, b.min(x, zero)));
      case SIGN ->
          b.select(b.less(x, zero), b.like(x, -1), b.select(b.less(zero, x), b.like(x, 1), x));
      case ABS -> b.max(x, b.neg(x));

      case RSQRT -> b.div(b.like(x, 1), b.sqrt(x));
      case CEIL -> b.neg(b.floor(b.neg(x)));
      case ROUND -> {
        // The fraction is exact, which x + 0.5 is not.
        Value below = b.floor(x);
        Value fraction = b.sub(x, below);
        Value odd = b.sub(below, b.mul(b.floor(b.mul(below, 0.5)), 2));
        Value up =
            b.select(
                b.equal(fraction, 0.5), odd, b.cast(b.less(b.like(x, 0.5), fraction), DType.F32));
        yield b.add(below, up);
      }
      default -> null;
    };
  }

  private static @Nullable Value expandOperator(Binary op, RewriteSite site) {
    Builder b = site.builder();
    Value x = op.lhs();
    Value y = op.rhs();
    if (x.dtype() == DType.BOOL) {
      Value count = b.add(b.cast(x, DType.F32), b.cast(y, DType.F32));
      return op.kind() == Binary.Kind.OR
          ? b.less(b.like(count, 0), count)
          : b.equal(count, op.kind() == Binary.Kind.AND ? 2 : 1);
    }
    if (op.kind() == Binary.Kind.SUB && (x.dtype().isFloat() || x.dtype().isSigned()))
      return b.add(x, b.mul(y, -1));
    return op.kind() == Binary.Kind.POW && x.dtype().isFloat() && y.rank() == 0 && y.isConstant()
        ? power(b, x, y.tensor().resolved().getDouble(0))
        : null;
  }

  private static @Nullable Value power(Builder b, Value x, double exponent) {
    if (exponent != Math.rint(exponent) || exponent == 0 || Math.abs(exponent) > 8) return null;
    Value product =
        Collections.nCopies((int) Math.abs(exponent), x).stream().reduce(b::mul).orElseThrow();
    return exponent > 0 ? product : b.div(b.like(x, 1), product);
  }

  /** Repeats each operand that has all the open sizes, which needs no shape at run time. */
  private static @Nullable Value tileOperands(Op.Broadcasting op, RewriteSite site) {

    Builder b = site.builder();
    return b.emitAll(
            OpSchema.map(
                op, x -> isScalarNumber(x) ? x : tiled(b, x, site.shape()), region -> region))
        .getFirst();
  }

  private static Value tiled(Builder b, Value x, Shape result) {
    Shape own = x.shape().padTo(result.rank());
    long[] multiples = new long[result.rank()];
    for (int axis = 0; axis < multiples.length; axis++) {
      if (own.dim(axis).surelyEquals(result.dim(axis))) multiples[axis] = 1;
      else if (own.dim(axis).is(1) && result.dim(axis).isStatic())
        multiples[axis] = result.size(axis);
      else return x;
    }
    Value raised = RankAlternatives.raised(b, x, result.rank());
    return LongStream.of(multiples).allMatch(n -> n == 1)
        ? raised
        : b.emit(new Tile(raised, b.indices(multiples)));
  }

  private static boolean isScalarNumber(Value x) {
    return x.rank() == 0 && x.isConstant() && x.dtype() != DType.BOOL;
  }

  /** Integers have no infinity or NaN that a product with zero would let through. */
  private static @Nullable Value selectByProducts(Select op, RewriteSite site) {
    Value x = op.operands().get(1);
    if (!x.dtype().isSigned() || !x.dtype().isInteger()) return null;
    Builder b = site.builder();
    Value chosen = b.cast(op.condition(), x.dtype());
    return b.add(b.mul(x, chosen), b.mul(op.operands().get(2), b.add(b.mul(chosen, -1), 1)));
  }

  /** For a device whose operators cannot broadcast in the way that the op asks. */
  private static @Nullable Value repeatOperands(Op.Broadcasting op, RewriteSite site) {

    Builder b = site.builder();
    List<Value> operands = op.operands();
    List<Value> whole = b.broadcastTogether(operands);

    UnaryOperator<Value> repeat = x -> isScalarNumber(x) ? x : whole.get(operands.indexOf(x));
    return b.emitAll(OpSchema.map(op, repeat, region -> region)).getFirst();
  }

  /** Truth values are moved, chosen and reduced as the floats 0 and 1. */
  private static @Nullable List<Value> truthAsFloats(Op op, RewriteSite site) {
    Builder b = site.builder();
    UnaryOperator<Value> real = x -> x.dtype() == DType.BOOL ? b.cast(x, DType.F32) : x;
    if (op.operands().stream().noneMatch(x -> x.dtype() == DType.BOOL)) return null;
    Op widened =
        switch (op) {
          case Op.Moves _, Compare _ -> OpSchema.map(op, real, region -> region);
          case Select(var condition, var x, var y) when x.dtype() == DType.BOOL ->
              new Select(condition, real.apply(x), real.apply(y));
          case Reduce(var kind, var x, var axes, var keep) ->
              new Reduce(
                  kind == Reduce.Kind.ANY ? Reduce.Kind.MAX : Reduce.Kind.MIN,
                  real.apply(x),
                  axes,
                  keep);
          case Cast(var x, var to) when to != DType.F32 -> new Cast(real.apply(x), to);
          default -> null;
        };
    if (widened == null) return null;
    DType type = op.inferAll().getFirst().dtype();
    return b.emitAll(widened).stream().map(result -> b.cast(result, type)).toList();
  }

  private static @Nullable Value truthByComparison(Cast op, RewriteSite site) {
    Builder b = site.builder();
    Value x = op.input();
    if (op.to() == DType.BOOL && x.dtype().isReal())
      return b.compare(Compare.Kind.NOT_EQUAL, x, b.like(x, 0));
    return x.dtype() == DType.BOOL && op.to().isReal()
        ? b.select(x, b.scalar(op.to(), 1), b.scalar(op.to(), 0))
        : null;
  }

  private static @Nullable Value minimumByMaximum(Reduce op, RewriteSite site) {
    Builder b = site.builder();
    return op.kind() == Reduce.Kind.MIN && op.input().dtype().isFloat()
        ? b.neg(b.reduce(Reduce.Kind.MAX, b.neg(op.input()), op.axes(), op.keepDims()))
        : null;
  }
}
