package dev.tenon.core.eval.nn;

import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;
import java.util.stream.LongStream;

/** A running sum of products of two tensors' elements: exact for integers, else in doubles. */
final class ProductSum {
  private final DType dtype;
  private final Factor a;
  private final Factor b;
  private double re;
  private double im;
  private long whole;

  /** Only the arrays that the element type needs are filled. */
  @SuppressWarnings("ArrayRecordComponent") // Never compared.
  private record Factor(double[] re, double[] im, long[] whole) {
    static Factor of(Tensor x) {
      if (x.dtype().isInteger()) return new Factor(new double[0], new double[0], x.toLongs());
      long imaginary = x.dtype().isComplex() ? x.count() : 0;
      return new Factor(
          x.toDoubles(),
          LongStream.range(0, imaginary).mapToDouble(x::getImaginary).toArray(),
          new long[0]);
    }
  }

  ProductSum(Value a, Value b) {
    this.dtype = a.dtype();
    this.a = Factor.of(a.tensor());
    this.b = Factor.of(b.tensor());
  }

  /** Adds the dot product of two evenly spaced runs. */
  void add(long first, long firstStep, long second, long secondStep, long length) {
    int i = (int) first;
    int j = (int) second;
    if (dtype.isInteger()) {
      whole += dot(a.whole, i, (int) firstStep, b.whole, j, (int) secondStep, (int) length);
      return;
    }
    for (long k = 0; k < length; k++, i += (int) firstStep, j += (int) secondStep) {
      if (dtype.isFloat()) {
        re += a.re[i] * b.re[j];
      } else {
        re += a.re[i] * b.re[j] - a.im[i] * b.im[j];
        im += a.re[i] * b.im[j] + a.im[i] * b.re[j];
      }
    }
  }

  void addBias(Value bias, long index) {
    if (dtype.isInteger()) {
      whole += bias.tensor().getLong(index);
    } else {
      re += bias.tensor().getDouble(index);
    }
  }

  /** Stores the sum, and starts again from zero. */
  void moveTo(TensorBuffer out, long index) {
    if (dtype.isInteger()) {
      out.setLong(index, whole);
    } else if (dtype.isFloat()) {
      out.setDouble(index, re);
    } else {
      out.setComplex(index, re, im);
    }
    re = 0;
    im = 0;
    whole = 0;
  }

  /** A loop of its own, since every 16-bit layer runs here. */
  private static long dot(long[] x, int i, int xStep, long[] y, int j, int yStep, int length) {
    long sum = 0;
    for (int k = 0; k < length; k++) sum += x[i + k * xStep] * y[j + k * yStep];
    return sum;
  }
}
