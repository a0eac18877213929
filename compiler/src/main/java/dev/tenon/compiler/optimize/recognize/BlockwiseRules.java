package dev.tenon.compiler.optimize.recognize;

import dev.tenon.compiler.optimize.match.Match;
import dev.tenon.core.build.Builder;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Clamp;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Indexing.Gather;
import dev.tenon.core.nn.Integers.DequantizeRows;
import dev.tenon.core.nn.Integers.RoundBlocks;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Shapes.Reshape;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Recovers weights in blocks, and the rounding of blocks, from the simpler ops in which a .tflite
 * has to spell them. Both are a product over an axis of blocks, and then a reshape that merges it.
 */
final class BlockwiseRules {
  static final List<Rule> RULES =
      List.of(
          Rule.of("findBlockWeights", Reshape.class, BlockwiseRules::findBlockWeights)
              .summary("Blocks of integers, each times a scale, become one quantized constant"),
          Rule.of("findBlockRows", Reshape.class, BlockwiseRules::findBlockRows)
              .summary("Rows of such blocks, times the same rows of scales, become one look-up"),
          Rule.of("findBlockRounding", Reshape.class, BlockwiseRules::findBlockRounding)
              .summary("Rounding each block to 255 steps of its own range becomes one op"));

  private BlockwiseRules() {}

  /** A product with one scale for each block, which a reshape joins into rows of whole blocks. */
  private record Scaled(Value steps, Value scales, int blockSize, Shape rows) {
    static @Nullable Scaled before(Reshape op) {
      if (!(op.input().producer() instanceof Binary(var kind, var steps, var scales))
          || kind != Binary.Kind.MUL
          || steps.dtype() != DType.F32
          || steps.rank() < 2
          || !steps.dim(-1).isStatic()
          || !scales.shape().equals(steps.shape().with(steps.rank() - 1, Dim.ONE))) return null;
      Shape rows = op.infer().shape();
      long blockSize = steps.shape().size(-1);
      return rows.rank() > 0
              && rows.dim(-1).isStatic()
              && blockSize > 0
              && blockSize <= Integer.MAX_VALUE
              && rows.size(-1) % blockSize == 0
          ? new Scaled(steps, scales, (int) blockSize, rows)
          : null;
    }
  }

  /** From {@code (integers - zeros) * scales}, in which there may be no zeros. */
  private static @Nullable Value findBlockWeights(Reshape op, RewriteSite site) {
    Scaled scaled = Scaled.before(op);
    if (scaled == null || scaled.rows.rank() != 2) return null;
    Binary difference = Match.binary(scaled.steps, Binary.Kind.SUB);
    Tensor integers = integers(difference == null ? scaled.steps : difference.lhs());
    if (integers == null) return null;
    Tensor zeros =
        difference == null ? zerosFor(integers, scaled.scales) : integers(difference.rhs());
    Tensor weights = zeros == null ? null : inBlocks(integers, zeros, scaled.scales, scaled.rows);
    return weights == null ? null : site.builder().emit(new Dequantize(Value.of(weights)));
  }

  private static @Nullable Value findBlockRows(Reshape op, RewriteSite site) {
    Scaled scaled = Scaled.before(op);
    if (scaled == null
        || !(scaled.steps.producer() instanceof DequantizeRows(Value table, Value ids))
        || !isSignedConstant(table)
        || table.rank() != 3
        || !(scaled.scales.producer()
            instanceof Gather(Value scales, Value same, int axis, int batchAxes))
        || same != ids
        || axis != 0
        || batchAxes != 0
        || !scales.shape().equals(table.shape().with(2, Dim.ONE))) return null;
    Shape rows = Shape.of(table.shape().size(0), table.shape().from(1).count());
    Tensor weights = inBlocks(table.tensor(), zerosFor(table.tensor(), scales), scales, rows);
    if (weights == null) return null;
    Builder b = site.builder();
    return b.reshape(b.emit(new DequantizeRows(Value.of(weights), ids)), op.shape());
  }

  private static @Nullable Value findBlockRounding(Reshape op, RewriteSite site) {
    Scaled scaled = Scaled.before(op);
    Value x = scaled == null ? null : unrounded(scaled.steps, scaled.scales);
    if (scaled == null || x == null) return null;
    Builder b = site.builder();
    return b.emit(new RoundBlocks(b.reshape(x, op.shape()), scaled.blockSize));
  }

  private static Tensor zerosFor(Tensor integers, Value scales) {
    return Tensor.zeros(integers.type().with(scales.shape()));
  }

  /** The integers and their zero points have one unit, by which the scales are multiplied. */
  private static @Nullable Tensor inBlocks(
      Tensor integers, Tensor zeros, Value scales, Shape rows) {
    Value stored = scales.producer() instanceof Dequantize(Value halves) ? halves : scales;
    if (!stored.isConstant()
        || !stored.dtype().isFloat()
        || !rows.isStatic()
        || integers.count() != rows.count()
        || !integers.shape().with(integers.shape().rank() - 1, Dim.ONE).equals(scales.shape())
        || !zeros.type().equals(integers.type().with(scales.shape()))) return null;
    double unit = Affine.of(integers.type()).scale();
    Tensor shares = stored.tensor().resolved();
    Tensor products =
        unit == 1
            ? shares
            : Tensor.ofDoubles(scales.type(), i -> unit * shares.getDouble(i)).parked();
    if (!products.allMatch(Double::isFinite)) return null;
    Quantization grid = Quantization.of(products, zeros, 1, (int) integers.shape().size(-1));
    return integers.as(new TensorType(integers.dtype(), rows, grid));
  }

  private static @Nullable Tensor integers(Value value) {
    return value.producer() instanceof Dequantize(Value stored) && isSignedConstant(stored)
        ? stored.tensor()
        : null;
  }

  /** With one scale and no zero point. */
  private static boolean isSignedConstant(Value stored) {
    Quantization q = stored.type().quantization();
    boolean signed = stored.dtype() == DType.I4 || stored.dtype() == DType.I8;
    return stored.isConstant() && signed && q != null && q.axis() < 0 && q.isSymmetric();
  }

  /** The x of {@code round(x * (127 / range)) * (range / 127)}, where the range is that of x. */
  private static @Nullable Value unrounded(Value steps, Value step) {
    if (!(steps.producer() instanceof Unary(var round, var scaled) && round == Unary.Kind.ROUND)
        || !(scaled.producer() instanceof Binary(var times, var x, var inverse))
        || times != Binary.Kind.MUL
        || !(inverse.producer() instanceof Binary(var over, var most, var range))
        || over != Binary.Kind.DIV
        || !most.isAll(RoundBlocks.STEPS)
        || !(step.producer() instanceof Binary(var kind, var same, var factor))
        || same != range
        || !(kind == Binary.Kind.DIV
            ? factor.isAll(RoundBlocks.STEPS)
            : kind == Binary.Kind.MUL && factor.isAll(1 / RoundBlocks.STEPS))) return null;
    return x.shape().equals(steps.shape()) && isRangeOf(x, range) ? x : null;
  }

  private static boolean isRangeOf(Value x, Value range) {
    return range.producer() instanceof Clamp(var largest, double low, double high)
        && low == RoundBlocks.LEAST_RANGE
        && high == Double.POSITIVE_INFINITY
        && largest.producer() instanceof Reduce(var kind, var sizes, var axes, boolean keepsAxis)
        && kind == Reduce.Kind.MAX
        && keepsAxis
        && axes.equals(List.of(x.rank() - 1))
        && new Unary(Unary.Kind.ABS, x).equals(sizes.producer());
  }
}
