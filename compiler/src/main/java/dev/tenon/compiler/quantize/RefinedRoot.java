package dev.tenon.compiler.quantize;

import dev.tenon.compiler.quantize.calibrate.Distribution;
import dev.tenon.core.build.Builder;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Integers.Quantized;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import java.util.Optional;

/**
 * A norm's {@code rsqrt(mean(d * d) + epsilon)}, for rows whose variances differ more than even 16
 * bits allow. A few tokens of a transformer are a hundred times louder than the rest, and would
 * leave those inside the first piece of the kernel's table. So a first root is taken with a floor
 * under the variance, the rows are scaled by it, and the root of their new variance corrects it.
 * The error of every root but the last cancels.
 *
 * @param deviations the {@code d} above
 * @param greatest the greatest variance
 * @param quiet the least variance
 */
record RefinedRoot(Value deviations, Reduce mean, double epsilon, double greatest, double quiet) {
  /** The table is within half a percent from this share of the greatest variance upwards. */
  private static final double ACCURATE_SHARE = 1.0 / 32;

  /** The share at which the table's second piece begins. */
  private static final double FLOOR_SHARE = 1.0 / 128;

  /** Scaled rows have a variance of at most 1, but for the error of the root that scaled them. */
  private static final double MARGIN = 1.25;

  private static final int MOST_PASSES = 3;

  /** Empty unless the operation is a norm's root, and one pass is too coarse for it. */
  static Optional<RefinedRoot> of(Operation root, Evidence evidence) {
    if (!(root.op() instanceof Unary(var kind, var variance) && kind == Unary.Kind.RSQRT))
      return Optional.empty();
    Value squares = variance;
    double epsilon = 0;
    if (variance.producer() instanceof Binary(var plus, var lhs, var rhs)
        && plus == Binary.Kind.ADD
        && rhs.isConstant()
        && rhs.rank() == 0) {
      squares = lhs;
      epsilon = rhs.tensor().resolved().getDouble(0);
    }
    Distribution seen = evidence.seen(variance).orElse(null);
    if (seen == null
        || epsilon < 0
        || !(squares.producer() instanceof Reduce mean
            && mean.kind() == Reduce.Kind.MEAN
            && mean.keepDims()
            && mean.input().shape().select(mean.axes()).isStatic()
            && mean.input().producer() instanceof Binary(var times, var d, var again)
            && times == Binary.Kind.MUL
            && d == again)) return Optional.empty();
    // Even one row counts, since it may be the class token.
    double quiet = seen.magnitudeQuantile(0);
    return quiet > 0 && quiet < ACCURATE_SHARE * seen.max()
        ? Optional.of(new RefinedRoot(d, mean, epsilon, seen.max(), quiet))
        : Optional.empty();
  }

  /** Emits the root on the grid {@code result}, from the 16-bit deviations and their variance. */
  Value emit(Value d, Value variance, Affine result, Builder b) {
    double terms = (double) mean.input().shape().select(mean.axes()).count();
    // Squares below half a step round to zero, and the floor must make up for those too.
    double floor = Math.max(FLOOR_SHARE, terms / Short.MAX_VALUE);
    double mostRoot = MARGIN / Math.sqrt(floor * greatest);
    Value root = flooredRoot(variance, greatest, floor, b);
    double share = quiet / greatest;
    for (int pass = 2; ; pass++) {
      share /= share + floor;
      Value scaled = multiply(d, root, upTo(Math.sqrt(MARGIN * terms)), b);
      Value squares = multiply(scaled, scaled, upTo(MARGIN * terms), b);
      Value rest = on(upTo(2), new Reduce(mean.kind(), squares, mean.axes(), true), b);
      if (epsilon * mostRoot * mostRoot > upTo(2).scale()) {
        double most = Math.min(MARGIN, Math.sqrt(epsilon) * mostRoot);
        Value part = multiply(root, constant(Math.sqrt(epsilon)), upTo(most), b);
        Value added = multiply(part, part, upTo(2), b);
        rest = on(upTo(2), new Binary(Binary.Kind.ADD, rest, added), b);
      }
      if (share >= 4 * ACCURATE_SHARE || pass == MOST_PASSES) {
        Value last = on(upTo(1 / Math.sqrt(FLOOR_SHARE / 2)), new Unary(Unary.Kind.RSQRT, rest), b);
        return multiply(root, last, result, b);
      }
      mostRoot /= Math.sqrt(floor);
      root = multiply(root, flooredRoot(rest, 1, floor, b), upTo(mostRoot), b);
    }
  }

  private static Value flooredRoot(Value variance, double greatest, double floor, Builder b) {
    Binary sum = new Binary(Binary.Kind.ADD, variance, constant(floor * greatest));
    Unary root = new Unary(Unary.Kind.RSQRT, on(upTo(2 * greatest), sum, b));
    return on(upTo(MARGIN / Math.sqrt(floor * greatest)), root, b);
  }

  private static Value constant(double number) {
    return Value.of(IntegerOps.quantize(Tensor.scalar(DType.F32, number), upTo(number)));
  }

  private static Affine upTo(double magnitude) {
    return new Affine(
        DType.I16, (float) Math.max(Range.LEAST_SCALE, magnitude / Short.MAX_VALUE), 0);
  }

  private static Value multiply(Value x, Value y, Affine result, Builder b) {
    return on(result, new Binary(Binary.Kind.MUL, x, y), b);
  }

  private static Value on(Affine grid, Op.Single op, Builder b) {
    return b.emit(Quantized.of(op, DType.I16, IntegerOps.parameters(grid)));
  }
}
