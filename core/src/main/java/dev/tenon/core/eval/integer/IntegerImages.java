package dev.tenon.core.eval.integer;

import static dev.tenon.core.eval.integer.IntegerKernels.fold;
import static dev.tenon.core.eval.integer.IntegerKernels.integers;
import static dev.tenon.core.eval.integer.IntegerKernels.map;

import dev.tenon.core.fixed.Affine;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Select;
import dev.tenon.core.nn.Images.Resize;
import dev.tenon.core.nn.Integers.Quantized;
import dev.tenon.core.nn.Layout.Concat;
import dev.tenon.core.nn.Layout.Pack;
import dev.tenon.core.nn.Rearrangements.SpaceToBatch;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Strides;
import dev.tenon.core.tensor.Tensor;
import java.util.function.UnaryOperator;

/** Integer kernels that resample or move elements. Few take any notice of scales. */
final class IntegerImages {
  /** The fraction bits of a position in an image. */
  private static final int BITS = 10;

  private IntegerImages() {}

  @EvaluatesQuantized
  static Tensor resize(Resize op, Quantized q) {
    if (op.kind() == Resize.Kind.NEAREST) return onStored(op);
    Tensor x = op.input().tensor();
    long[] from = x.shape().sizes();
    Shape shape = op.infer().shape();
    long[] to = shape.sizes();
    long[] strides = Strides.of(x.shape());
    // Only the kernel for u8 works in floats.
    boolean fixed = q.storage() != DType.U8;
    return integers(
        shape,
        i -> {
          long[] at = Strides.coordinates(i, to);
          Resize.Between row = between(op, fixed, at[1], from[1], to[1]);
          Resize.Between column = between(op, fixed, at[2], from[2], to[2]);
          double sum = 0;
          for (int corner = 0; corner < 4; corner++) {
            boolean below = (corner & 1) != 0;
            boolean right = (corner & 2) != 0;
            at[1] = below ? row.high() : row.low();
            at[2] = right ? column.high() : column.low();
            long value = x.getLong(Strides.offset(at, strides));
            float y = below ? row.fraction() : 1 - row.fraction();
            float z = right ? column.fraction() : 1 - column.fraction();
            sum = fixed ? sum + (double) value * y * z : (float) sum + (float) value * y * z;
          }
          return fixed ? (long) Affine.round(sum) : (long) ((float) sum + 0.5f);
        });
  }

  /** Before the first pixel the fraction is negative, which changes how floats round. */
  private static Resize.Between between(
      Resize op, boolean fixed, long position, long from, long to) {
    if (!fixed) {
      Resize.Between plain = op.between(position, from, to);
      float exact = ((float) position + 0.5f) * ((float) from / (float) to) - 0.5f;
      return op.halfPixelCenters() && exact < 0 ? new Resize.Between(0, 0, exact) : plain;
    }
    long scale =
        op.alignCorners() && to > 1
            ? (((from - 1) << BITS) + (to - 1) / 2) / (to - 1)
            : ((from << BITS) + to / 2) / to;
    long one = 1 << BITS;
    long exact = position * scale + (op.halfPixelCenters() ? scale / 2 - one / 2 : 0);
    long low = Math.clamp(exact / one, 0, from - 1);
    return new Resize.Between(
        low, Math.clamp((exact + one - 1) / one, 0, from - 1), (float) (exact - low * one) / one);
  }

  /** Only joins of u8 tensors rescale their parts. */
  @EvaluatesQuantized
  static Tensor moves(Op.Moves op, Quantized q) {
    if (q.storage() != DType.U8 || !(op instanceof Concat || op instanceof Pack))
      return onStored(op);
    Affine out = q.output();
    UnaryOperator<Value> rescaled =
        part -> {
          Affine in = Affine.of(part.type());
          float scale = in.scale() * (1 / out.scale());
          float bias = (float) -in.zero() * scale;
          return Value.of(
              map(
                  part.tensor(),
                  x ->
                      in.equals(out)
                          ? x
                          : (int) Affine.round((float) x * scale + bias) + out.zero()));
        };
    return fold(OpSchema.map(op, rescaled, region -> region));
  }

  @EvaluatesQuantized
  static Tensor select(Select op, Quantized unused) {
    return onStored(op);
  }

  /** The padding is the result's zero point. */
  @EvaluatesQuantized
  static Tensor spaceToBatch(SpaceToBatch op, Quantized q) {
    int zero = q.output().zero();
    Value shifted = Value.of(map(op.input().tensor(), x -> x - zero));
    return map(fold(new SpaceToBatch(shifted, op.amounts(), op.block())), x -> x + zero);
  }

  private static Tensor onStored(Op op) {
    return fold(OpSchema.map(op, IntegerKernels::stored, region -> region));
  }
}
