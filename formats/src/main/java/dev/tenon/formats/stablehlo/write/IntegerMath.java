package dev.tenon.formats.stablehlo.write;

import static java.util.Objects.requireNonNull;

import dev.tenon.core.build.Builder;
import dev.tenon.core.compose.WindowSlices;
import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Clamp;
import dev.tenon.core.nn.ElementwiseOps.Select;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Integers.Quantized;
import dev.tenon.core.nn.Integers.Requantize;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Layers.Pool;
import dev.tenon.core.nn.Layers.TransposedConv;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Weighted;
import dev.tenon.core.nn.Window;
import dev.tenon.core.nn.Windowed;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.List;
import java.util.function.Function;
import java.util.function.IntToLongFunction;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * Quantized ops in plain integer arithmetic, to within a step of LiteRT's kernels. Sums are taken
 * on the stored integers, and corrected for the zero points afterwards.
 */
final class IntegerMath {
  /** The bits that addends gain before they are scaled to the sum's unit. */
  private static final int HEADROOM = 12;

  private final Builder b;

  /** Gives the stored integers of an operand. */
  private final UnaryOperator<Value> stored;

  IntegerMath(Builder b, UnaryOperator<Value> stored) {
    this.b = b;
    this.stored = stored;
  }

  /** The result's stored integers, or null for an op that is left to floats, such as a softmax. */
  @Nullable Value lower(Op op) {
    if (op instanceof Requantize change) {
      Affine to = Affine.of(change.infer());
      return saturate(
          rescale(centred(change.input(), DType.I64), scale(change.input()) / to.scale()),
          to,
          (double) to.storage().min(),
          (double) to.storage().max());
    }
    if (!(op instanceof Quantized quantized)) return null;
    if (quantized.op() instanceof Unary unary)
      return unary.input().dtype().bits() == Byte.SIZE ? lookUp(quantized, unary.input()) : null;
    Value steps = steps(quantized.op(), quantized.output().scale());
    return steps == null
        ? null
        : saturate(steps, quantized.output(), quantized.min(), quantized.max());
  }

  /** The result in multiples of its scale, as i64. */
  private @Nullable Value steps(Op.Single op, double unit) {
    return switch (op) {
      case Weighted layer -> weighted(layer, unit);
      case MatMul product ->
          rescale(product(product), scale(product.lhs()) * scale(product.rhs()) / unit);
      case Binary(var kind, var x, var y) when y.type().isQuantized() -> {
        UnaryOperator<Value> fine =
            each -> rescale(centred(each, DType.I64), Math.scalb(scale(each) / unit, HEADROOM));
        yield switch (kind) {
          case MUL ->
              rescale(
                  b.mul(centred(x, DType.I64), centred(y, DType.I64)), scale(x) * scale(y) / unit);
          case ADD, SUB, MAXIMUM, MINIMUM ->
              rescale(b.binary(kind, fine.apply(x), fine.apply(y)), Math.scalb(1.0, -HEADROOM));
          default -> null;
        };
      }
      case Clamp(var x, var low, var high) ->
          b.clamp(
              rescale(centred(x, DType.I64), scale(x) / unit),
              Math.rint(low / unit),
              Math.rint(high / unit));
      case Pool pool when pool.kind() == Pool.Kind.MAX ->
          rescale(
              b.emit(pool.with(centred(pool.input(), DType.I32), pool.window())),
              scale(pool.input()) / unit);
      case Reduce(var kind, var x, var axes, var keep)
          when kind != Reduce.Kind.PROD
              && (kind != Reduce.Kind.MEAN || x.shape().select(axes).isStatic()) ->
          rescale(
              b.reduce(
                  kind == Reduce.Kind.MEAN ? Reduce.Kind.SUM : kind,
                  centred(x, DType.I64),
                  axes,
                  keep),
              scale(x)
                  / unit
                  / (kind == Reduce.Kind.MEAN
                      ? (double) Math.max(1, x.shape().select(axes).count())
                      : 1));
      case Select(var condition, var x, var y) ->
          b.select(
              stored.apply(condition),
              rescale(centred(x, DType.I64), scale(x) / unit),
              rescale(centred(y, DType.I64), scale(y) / unit));
      default -> null;
    };
  }

  /** sum((x - z) w) = sum(x w) - z sum(w), whose last term is a constant if the padding holds z. */
  private @Nullable Value weighted(Weighted op, double unit) {
    Quantization q = requireNonNull(op.filter().type().quantization());
    if (q.zeroPoints().stream().distinct().count() > 1) return null;
    DType wide = accumulator(op.input());
    Value filter = less(b.cast(stored.apply(op.filter()), wide), q.zeroPoints().getFirst());
    Value bias = b.cast(stored.apply(op.bias()), wide);
    int zero = op instanceof TransposedConv ? 0 : Affine.of(op.input().type()).zero();
    if (zero != 0) {
      Value totals =
          b.reduce(
              Reduce.Kind.SUM,
              stored.apply(op.filter()).isConstant() ? folded(filter) : filter,
              Axes.others(List.of(op.filterOutputAxis()), filter.rank()),
              false);
      bias = b.sub(bias, b.mul(totals, zero));
    }
    Weighted plain = op.with(filter, bias);
    Value sums;
    if (plain instanceof Windowed sliding && zero != 0) {
      sums =
          b.emit(
              sliding.with(
                  b.cast(padded(sliding, stored.apply(op.input()), zero), wide),
                  Window.of(sliding.window().strides(), sliding.window().dilations(), false)));
    } else {
      Value input =
          op instanceof TransposedConv
              ? centred(op.input(), wide)
              : b.cast(stored.apply(op.input()), wide);
      sums =
          b.emit(
              (Op.Single)
                  OpSchema.map(
                      plain,
                      each -> each == op.input() ? input : stored.apply(each),
                      region -> region));
    }
    return rescale(sums, q.scales().stream().map(each -> each * scale(op.input()) / unit).toList());
  }

  /** The builder does not fold what widens a large constant, but its sums are small. */
  private static Value folded(Value x) {
    return x.producer() == null
        ? x
        : Value.of(
            Evaluator.fold(OpSchema.map(x.producer(), IntegerMath::folded, region -> region))
                .getFirst());
  }

  /** Padding that depends on an open size is worked out as the model runs. */
  private Value padded(Windowed op, Value x, int zero) {
    Window window = op.window();
    if (!window.same() || window.isDecidedBy(Windowed.spatial(x))) {
      Window explicit = op.explicitWindow();
      long[] amounts = new long[2 * x.rank()];
      for (int axis = 0; axis < window.rank(); axis++) {
        amounts[2 * axis + 2] = explicit.before().get(axis);
        amounts[2 * axis + 3] = explicit.after().get(axis);
      }
      return explicit.hasExplicitPadding() ? b.pad(x, amounts, zero) : x;
    }
    for (int axis = 0; axis < window.rank(); axis++) {
      List<Value> amounts =
          new WindowSlices(window, op.extents()).padding(b, b.extent(x, axis + 1), axis);
      x = b.pad(x, axis + 1, amounts.get(0), amounts.get(1), zero);
    }
    return x;
  }

  /** sum((p - z)(q - w)) = sum(p q) - z sum(q) - w sum(p) + K z w, over K products. */
  private Value product(MatMul op) {
    DType wide = accumulator(op.lhs());
    Value p = b.cast(stored.apply(op.lhs()), wide);
    Value q = b.cast(stored.apply(op.rhs()), wide);
    int z = Affine.of(op.lhs().type()).zero();
    int w = Affine.of(op.rhs().type()).zero();
    Value sums = b.emit(new MatMul(p, q, op.transposeLhs(), op.transposeRhs()));
    int alongP = p.rank() - (op.transposeLhs() ? 2 : 1);
    int alongQ = q.rank() - (op.transposeRhs() ? 1 : 2);
    if (z != 0)
      sums =
          b.sub(
              sums,
              b.mul(
                  b.expandDims(b.reduce(Reduce.Kind.SUM, q, List.of(alongQ), false), q.rank() - 2),
                  z));
    if (w != 0)
      sums =
          b.sub(
              sums,
              b.mul(
                  b.expandDims(b.reduce(Reduce.Kind.SUM, p, List.of(alongP), false), p.rank() - 1),
                  w));
    return z == 0 || w == 0
        ? sums
        : b.add(sums, b.mul(b.cast(b.extent(p, alongP), wide), (double) z * w));
  }

  /** Any function of 8 bits is a table, which the reference kernel fills. */
  private Value lookUp(Quantized op, Value x) {
    long least = x.dtype().min();
    // A reciprocal root refuses negative numbers, and none will be looked up.
    long first =
        op.op() instanceof Unary unary && unary.kind() == Unary.Kind.RSQRT
            ? Affine.of(x.type()).zero()
            : least;
    Value all =
        Value.of(
            Tensor.ofLongs(
                x.type().with(Shape.of(1 << Byte.SIZE)), i -> Math.max(first, least + i)));
    Tensor table = Evaluator.fold(OpSchema.map(op, _ -> all, region -> region)).getFirst();
    return b.gather(
        Value.of(table.as(table.type().with(table.dtype()))),
        less(b.cast(stored.apply(x), DType.I32), least),
        0);
  }

  private static DType accumulator(Value input) {
    return input.dtype().bits() > Byte.SIZE ? DType.I64 : DType.I32;
  }

  private static double scale(Value quantized) {
    return Affine.of(quantized.type()).scale();
  }

  private Value centred(Value quantized, DType type) {
    return less(b.cast(stored.apply(quantized), type), Affine.of(quantized.type()).zero());
  }

  private Value less(Value x, long number) {
    return number == 0 ? x : b.add(x, (double) -number);
  }

  private Value rescale(Value x, double factor) {
    return rescale(x, List.of(factor));
  }

  /**
   * Multiplies by one factor, or one for each channel, and rounds halves up. 20 bits leave room for
   * a 42-bit sum.
   */
  private Value rescale(Value x, List<Double> factors) {
    Value wide = b.cast(x, DType.I64);
    if (factors.equals(List.of(1.0))) return wide;
    int[] shifts =
        factors.stream()
            .mapToInt(factor -> Math.clamp(19 - Math.getExponent(factor), 1, 62))
            .toArray();
    TensorType type =
        factors.size() == 1 ? TensorType.of(DType.I64) : TensorType.of(DType.I64, factors.size());
    Function<IntToLongFunction, Value> each =
        number -> Value.of(Tensor.ofLongs(type, i -> number.applyAsLong((int) i)));
    Value product = b.mul(wide, each.apply(i -> Math.round(Math.scalb(factors.get(i), shifts[i]))));
    return b.binary(
        Binary.Kind.SHIFT_RIGHT,
        b.add(product, each.apply(i -> 1L << (shifts[i] - 1))),
        each.apply(i -> shifts[i]));
  }

  private Value saturate(Value steps, Affine grid, double least, double most) {
    return b.cast(b.clamp(less(steps, -grid.zero()), least, most), grid.storage());
  }
}
