package dev.tenon.core.eval.hlo;

import dev.tenon.core.eval.math.Scalars.Complex;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;

/**
 * A running sum of products of two tensors' elements. StableHLO defines it by multiply and add, so
 * each step is rounded; as in XLA, to no less than f32.
 */
final class RoundedSum {
  private final DType dtype;
  private final boolean single;
  private final Tensor a;
  private final Tensor b;
  private final double[] left;
  private final double[] right;
  private double re;
  private double im;
  private long whole;

  RoundedSum(Tensor a, Tensor b) {
    dtype = a.dtype();
    single = dtype.part() != DType.F64;
    this.a = a;
    this.b = b;
    left = dtype.isFloat() ? a.toDoubles() : new double[0];
    right = dtype.isFloat() ? b.toDoubles() : new double[0];
  }

  /** Adds the dot product of two runs of neighbours. */
  void add(long first, long second, long length) {
    for (long i = first, j = second; i < first + length; i++, j++) {
      if (dtype.isFloat()) {
        re = round(re + round(left[(int) i] * right[(int) j]));
      } else if (dtype.isInteger()) {
        whole += a.getLong(i) * b.getLong(j);
      } else {
        Complex x = Complex.at(a, i);
        Complex y = Complex.at(b, j);
        re = round(re + round(round(x.re() * y.re()) - round(x.im() * y.im())));
        im = round(im + round(round(x.re() * y.im()) + round(x.im() * y.re())));
      }
    }
  }

  private double round(double value) {
    return single ? (float) value : value;
  }

  /** Stores the sum, and starts again from zero. */
  void moveTo(TensorBuffer out, long index) {
    if (dtype.isComplex()) out.setComplex(index, re, im);
    else if (dtype.isFloat()) out.setDouble(index, re);
    else out.setLong(index, whole);
    re = 0;
    im = 0;
    whole = 0;
  }
}
