package dev.tenon.core.eval.nn;

import dev.tenon.core.eval.kernel.Evaluates;
import dev.tenon.core.eval.math.Fourier;
import dev.tenon.core.eval.math.Scalars.Complex;
import dev.tenon.core.nn.Signals.ComplexPart;
import dev.tenon.core.nn.Signals.Fft;
import dev.tenon.core.nn.Signals.MakeComplex;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Strides;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;
import dev.tenon.core.tensor.TensorType;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/** Reference kernels of complex numbers and Fourier transforms. */
final class SignalKernels {
  private SignalKernels() {}

  @Evaluates
  static Tensor complexPart(ComplexPart op, TensorType type) {
    Tensor z = op.input().tensor();
    return Tensor.ofDoubles(
        type,
        switch (op.kind()) {
          case REAL -> z::getDouble;
          case IMAG -> z::getImaginary;
          case ABS -> i -> StrictMath.hypot(z.getDouble(i), z.getImaginary(i));
        });
  }

  @Evaluates
  static Tensor makeComplex(MakeComplex op, TensorType type) {
    Tensor re = op.real().tensor().broadcastTo(type.shape());
    Tensor im = op.imaginary().tensor().broadcastTo(type.shape());
    return ElementwiseKernels.ofComplex(type, i -> new Complex(re.getDouble(i), im.getDouble(i)));
  }

  @Evaluates
  static Tensor fft(Fft op, TensorType type) {
    boolean inverse = op.kind() == Fft.Kind.IFFT || op.kind() == Fft.Kind.IRFFT;
    Shape full = op.kind() == Fft.Kind.IRFFT ? type.shape() : op.fitted();
    Tensor x = resize(resize(op.input().tensor(), op.fitted()), full);
    double[] re = x.toDoubles();
    double[] im = LongStream.range(0, x.count()).mapToDouble(x::getImaginary).toArray();
    long[] strides = Strides.of(full);
    double scale = 1;
    for (int axis = full.rank() - op.lengths().size(); axis < full.rank(); axis++) {
      int n = (int) full.size(axis);
      int step = (int) strides[axis];
      Fourier fourier = new Fourier(n, inverse);
      for (int line = 0; line < re.length / n; line++) {
        int first = line / step * step * n + line % step;
        // The bins that a real signal's spectrum leaves out mirror the others.
        for (int k = n / 2 + 1;
            k < n && op.kind() == Fft.Kind.IRFFT && axis == full.rank() - 1;
            k++) {
          re[first + k] = re[first + n - k];
          im[first + k] = -im[first + n - k];
        }
        fourier.apply(re, im, first, step);
      }
      if (inverse) scale /= n;
    }
    double factor = scale;
    if (op.kind() == Fft.Kind.IRFFT) return Tensor.ofDoubles(type, i -> re[(int) i] * factor);
    return resize(
        ElementwiseKernels.ofComplex(
            type.with(full), i -> new Complex(re[(int) i] * factor, im[(int) i] * factor)),
        type.shape());
  }

  /** Crops, or pads with zeros, at the end of each axis. */
  private static Tensor resize(Tensor x, Shape shape) {
    if (x.shape().equals(shape)) return x;
    long[] shared =
        IntStream.range(0, shape.rank())
            .mapToLong(axis -> Math.min(shape.size(axis), x.shape().size(axis)))
            .toArray();
    TensorBuffer out = new TensorBuffer(x.type().with(shape));
    out.copyStrided(shared, 0, Strides.of(shape), x, 0, Strides.of(x.shape()));
    return out.freeze();
  }
}
