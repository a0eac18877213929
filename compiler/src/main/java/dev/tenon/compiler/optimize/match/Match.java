package dev.tenon.compiler.optimize.match;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Composites.Norm;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Bitcast;
import dev.tenon.core.nn.ElementwiseOps.Cast;
import dev.tenon.core.nn.ElementwiseOps.Clamp;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.ElementwiseOps.FakeQuant;
import dev.tenon.core.nn.ElementwiseOps.Select;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.nn.Reductions.L2Normalize;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Reductions.Softmax;
import dev.tenon.core.nn.Searches.Bucketize;
import dev.tenon.core.nn.Shapes.Range;
import dev.tenon.core.nn.Shapes.Reshape;
import dev.tenon.core.nn.Shapes.Reshapes;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import java.util.List;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** Questions that rules ask of values. */
public final class Match {
  /** Runtimes broadcast at this rank, and not always above it. */
  public static final int SAFE_RANK = 4;

  /** A constant up to this size may be added early or late: that costs a few millionths at most. */
  public static final double MOST_CANCELLED = 32;

  public static final String FEEDS_ROUNDING =
      "the result is rounded or compared, so its last bit matters";

  private Match() {}

  /** Whether the op's result soon meets a step, where 2.9999998 in place of 3 is a wrong answer. */
  public static boolean feedsRounding(RewriteSite site) {
    return site.feeds(
        op ->
            switch (op) {
              case Unary(var kind, var _) ->
                  kind == Unary.Kind.FLOOR
                      || kind == Unary.Kind.CEIL
                      || kind == Unary.Kind.ROUND
                      || kind == Unary.Kind.SIGN;
              case Binary(var kind, var _, var _) ->
                  kind == Binary.Kind.FLOOR_DIV
                      || kind == Binary.Kind.FLOOR_MOD
                      || kind == Binary.Kind.REMAINDER;
              case Cast cast -> !cast.to().part().isFloat();
              case Compare _, Bucketize _, Bitcast _, Range _ -> true;
              default -> false;
            },
        op ->
            op instanceof Op.Moves
                || op instanceof Binary
                || op instanceof Clamp
                || op instanceof Select
                || op instanceof Cast
                || (op instanceof Unary(var kind, var _)
                    && (kind == Unary.Kind.NEG || kind == Unary.Kind.ABS)));
  }

  public static boolean isPlainConstant(Value value) {
    return value.isConstant() && !value.type().isQuantized();
  }

  /** The op that gives the value, if it is of this kind. */
  public static @Nullable Binary binary(Value value, Binary.Kind kind) {
    return value.producer() instanceof Binary op && op.kind() == kind ? op : null;
  }

  public static @Nullable Value operandOf(Value value, Unary.Kind kind) {
    return value.producer() instanceof Unary op && op.kind() == kind ? op.input() : null;
  }

  public static boolean isFiniteConstant(Value value) {
    return isPlainConstant(value)
        && value.dtype().isFloat()
        && value.tensor().allMatch(Double::isFinite);
  }

  /** The number in a float scalar, or else NaN, which equals nothing. */
  public static double scalar(Value value) {
    return value.rank() == 0 && isFiniteConstant(value)
        ? value.tensor().resolved().getDouble(0)
        : Double.NaN;
  }

  /** Whether a number is a formula's constant, written with six digits or more. */
  public static boolean near(double number, double wanted) {
    return Math.abs(number - wanted) <= 3e-6 * Math.abs(wanted);
  }

  /** The input of a reduction of this kind along the last axis, which it keeps. */
  public static @Nullable Value alongLast(@Nullable Value value, Reduce.Kind kind) {
    return value != null
            && value.producer() instanceof Reduce op
            && op.kind() == kind
            && op.keepDims()
            && op.axes().equals(List.of(value.rank() - 1))
        ? op.input()
        : null;
  }

  public static @Nullable Value baseOfSquare(@Nullable Value value) {
    if (value == null) return null;
    Binary product = binary(value, Binary.Kind.MUL);
    return product != null && product.lhs() == product.rhs()
        ? product.lhs()
        : operandOf(value, Unary.Kind.SQUARE);
  }

  /** The constant as a vector, if it varies only over the last axes, which hold the channels. */
  public static @Nullable Value perChannel(Builder b, Value constant, Shape shape, long channels) {
    if (!constant.shape().fitsInto(shape)) return null;
    Tensor c = constant.tensor();
    if (c.count() == 1) return Value.of(c.splat(Shape.of(channels)));
    for (int first = shape.rank() - 1; first >= 0; first--) {
      Shape tail = shape.from(first);
      if (tail.product().is(channels)
          && c.shape().padTo(shape.rank()).slice(0, first).count() == 1) {
        return b.reshape(Value.of(c.broadcastTo(tail.padTo(shape.rank()))), channels);
      }
    }
    return null;
  }

  /** Whether a number is the wanted one, apart from the rounding of the type. */
  public static boolean rounds(double number, double wanted, DType type) {
    return Math.abs(number - wanted) <= (type == DType.F64 ? 0x1p-52 : 0x1p-23) * Math.abs(wanted);
  }

  /** Whether each element of the result comes from those at the same place, after broadcasting. */
  public static boolean isElementwise(Op op) {
    boolean kind =
        op instanceof Op.Elementwise || (op instanceof FakeQuant fake && fake.min().rank() == 0);
    return kind && op.operands().stream().noneMatch(operand -> operand.type().isQuantized());
  }

  /** The same reshape of another input. */
  public static Value again(Builder b, Reshapes view, Value input) {
    return view instanceof Reshape reshape
        ? b.reshape(input, reshape.shape())
        : b.emitAll(OpSchema.map(view, _ -> input, region -> region)).getFirst();
  }

  /** Whether the op works on the last axis alone, with constants for any other operands. */
  public static boolean isRowwise(Op op) {
    return (op instanceof FullyConnected
            || op instanceof Norm
            || op instanceof Softmax
            || op instanceof L2Normalize)
        && op.operands().stream().skip(1).allMatch(Value::isConstant);
  }

  /** An elementwise or rowwise op on other data. A rowwise op keeps its weights. */
  public static Op mapData(Op op, UnaryOperator<Value> data) {
    boolean rowwise = isRowwise(op);
    return OpSchema.map(
        op,
        each -> rowwise && each != op.operands().getFirst() ? each : data.apply(each),
        region -> region);
  }
}
