package dev.tenon.core.eval.nn;

import dev.tenon.core.collect.Lists;
import dev.tenon.core.eval.kernel.Evaluates;
import dev.tenon.core.eval.math.Scalars;
import dev.tenon.core.eval.math.Scalars.Complex;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.Reductions.ArgReduce;
import dev.tenon.core.nn.Reductions.Cumulative;
import dev.tenon.core.nn.Reductions.L2Normalize;
import dev.tenon.core.nn.Reductions.LocalResponseNorm;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Reductions.Softmax;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;
import dev.tenon.core.tensor.TensorType;
import java.util.List;
import java.util.function.DoubleBinaryOperator;
import java.util.function.LongBinaryOperator;
import java.util.function.LongUnaryOperator;
import java.util.stream.LongStream;

/** Reference kernels of reductions and softmax. */
public final class ReductionKernels {
  private ReductionKernels() {}

  @Evaluates
  static Tensor reduce(Reduce op, TensorType type) {
    Tensor x = axesLast(op.input().tensor(), op.axes());
    long length = op.input().shape().select(op.axes()).count();
    TensorBuffer out = new TensorBuffer(type);
    for (long row = 0; row < out.count(); row++) {
      long first = row * length;
      combine(op.kind(), x, length, i -> first + i, out, row);
    }
    return out.freeze();
  }

  /** Stores the combination of the elements at {@code position(0)} to {@code position(n - 1)}. */
  static void combine(
      Reduce.Kind kind,
      Tensor x,
      long n,
      LongUnaryOperator position,
      TensorBuffer out,
      long index) {
    DType type = x.dtype();
    Binary.Kind step = kind.step();
    boolean mean = kind == Reduce.Kind.MEAN;
    if (type.isComplex()) {
      Complex total = new Complex(kind.identity(), 0);
      for (long i = 0; i < n; i++)
        total = total.apply(step, Complex.at(x, position.applyAsLong(i)));
      double divisor = mean ? (double) n : 1;
      out.setComplex(index, total.re() / divisor, total.im() / divisor);
    } else if (type.isFloat()) {
      DoubleBinaryOperator f = Scalars.real(step, type);
      double total = kind.identity();
      for (long i = 0; i < n; i++)
        total = f.applyAsDouble(total, x.getDouble(position.applyAsLong(i)));
      out.setDouble(index, mean ? total / (double) n : total);
    } else {
      LongBinaryOperator f = Scalars.integer(step, type);
      out.setDouble(index, kind.identity()); // Saturates an infinity to the type's extreme.
      long total = out.getLong(index);
      for (long i = 0; i < n; i++) total = f.applyAsLong(total, x.getLong(position.applyAsLong(i)));
      out.setLong(
          index,
          mean && n > 0 ? Scalars.integer(Binary.Kind.DIV, type).applyAsLong(total, n) : total);
    }
  }

  @Evaluates
  static Tensor argReduce(ArgReduce op, TensorType type) {
    Tensor x = axesLast(op.input().tensor(), List.of(op.axis()));
    long length = x.shape().size(-1);
    int sign = op.kind() == ArgReduce.Kind.MAX ? 1 : -1;
    return Tensor.ofLongs(
        type,
        row -> {
          long first = row * length;
          long best = first;
          for (long i = first + 1; i < first + length; i++) {
            boolean bestIsNaN = Double.isNaN(x.getDouble(best)) && !Double.isNaN(x.getDouble(i));
            if (bestIsNaN || sign * ElementwiseKernels.order(x, i, x, best) > 0) best = i;
          }
          return best - first;
        });
  }

  @Evaluates
  static Tensor softmax(Softmax op, TensorType type) {
    Tensor x = op.input().tensor();
    long length = x.shape().size(-1);
    TensorBuffer out = new TensorBuffer(type);
    for (long first = 0; first < out.count(); first += length) {
      double max = Double.NEGATIVE_INFINITY;
      double sum = 0;
      for (long i = first; i < first + length; i++) max = Math.max(max, x.getDouble(i));
      for (long i = first; i < first + length; i++) sum += StrictMath.exp(x.getDouble(i) - max);
      for (long i = first; i < first + length; i++) {
        double shifted = x.getDouble(i) - max;
        out.setDouble(
            i,
            op.kind() == Softmax.Kind.SOFTMAX
                ? StrictMath.exp(shifted) / sum
                : shifted - StrictMath.log(sum));
      }
    }
    return out.freeze();
  }

  @Evaluates
  static Tensor cumulative(Cumulative op, TensorType type) {
    Tensor x = op.input().tensor();
    DType dtype = type.dtype();
    long length = x.shape().size(op.axis());
    long inner = x.shape().from(op.axis() + 1).count();
    Tensor identity = Tensor.scalar(dtype, op.reduction().identity());
    DoubleBinaryOperator onFloats = Scalars.real(op.reduction().step(), dtype);
    LongBinaryOperator onIntegers = Scalars.integer(op.reduction().step(), dtype);
    TensorBuffer out = new TensorBuffer(type);
    for (long line = 0; line * length < out.count(); line++) {
      double real = identity.getDouble(0);
      long whole = identity.getLong(0);
      for (long i = 0; i < length; i++) {
        long at =
            (line / inner * length + (op.reverse() ? length - 1 - i : i)) * inner + line % inner;
        if (dtype.isFloat()) {
          double next = onFloats.applyAsDouble(real, x.getDouble(at));
          out.setDouble(at, op.exclusive() ? real : next);
          real = next;
        } else {
          long next = onIntegers.applyAsLong(whole, x.getLong(at));
          out.setLong(at, op.exclusive() ? whole : next);
          whole = next;
        }
      }
    }
    return out.freeze();
  }

  @Evaluates
  static Tensor l2Normalize(L2Normalize op, TensorType type) {
    Tensor x = op.input().tensor();
    long length = x.shape().size(-1);
    double[] norms =
        LongStream.range(0, x.count() / Math.max(1, length))
            .mapToDouble(
                row ->
                    Math.max(
                        L2Normalize.LEAST_LENGTH,
                        Math.sqrt(squares(x, row * length, (row + 1) * length))))
            .toArray();
    return Tensor.ofDoubles(type, i -> x.getDouble(i) / norms[(int) (i / length)]);
  }

  @Evaluates
  static Tensor localResponseNorm(LocalResponseNorm op, TensorType type) {
    Tensor x = op.input().tensor();
    long channels = x.shape().size(-1);
    return Tensor.ofDoubles(
        type,
        i -> {
          long pixel = i - i % channels;
          double sum =
              squares(
                  x,
                  Math.max(pixel, i - op.radius()),
                  Math.min(pixel + channels, i + op.radius() + 1));
          return x.getDouble(i) * StrictMath.pow(op.bias() + op.alpha() * sum, -op.beta());
        });
  }

  private static double squares(Tensor x, long from, long to) {
    double sum = 0;
    for (long i = from; i < to; i++) sum += x.getDouble(i) * x.getDouble(i);
    return sum;
  }

  /** Moves the axes to the end, so that what they span is contiguous. */
  public static Tensor axesLast(Tensor x, List<Integer> axes) {
    return x.transpose(Lists.concat(Axes.others(axes, x.shape().rank()), axes));
  }
}
