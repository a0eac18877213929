package dev.tenon.formats.tflite.write;

import dev.tenon.core.build.Builder;
import dev.tenon.core.compose.Complexes;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.nn.Signals.Fft;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.List;
import java.util.function.DoubleUnaryOperator;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Every Fourier transform in terms of the real one along the last axis. That is RFFT2D of one row
 * where the length is a power of 2, and otherwise a product with the transform's matrix.
 */
final class FourierExpansions {
  static final List<Rule> RULES = List.of(Rule.of("fft", Fft.class, FourierExpansions::fft));

  /** The matrix of this length takes 64 MB. */
  private static final int LONGEST_MATRIX = 4096;

  private FourierExpansions() {}

  private static @Nullable Value fft(Fft op, RewriteSite site) {
    if (op.lengths().stream().anyMatch(n -> Integer.bitCount(n) > 1 && n > LONGEST_MATRIX))
      return null;
    Builder b = site.builder();
    int last = op.input().rank() - 1;
    int first = last + 1 - op.lengths().size();
    int n = op.lengths().getLast();
    if (op.kind() == Fft.Kind.RFFT && first == last) return halfSpectrum(b, op.input(), n);
    Value input =
        op.kind() == Fft.Kind.RFFT
            ? b.emit(new Fft(Fft.Kind.RFFT, op.input(), List.of(n)))
            : op.input();
    boolean real = op.kind() == Fft.Kind.RFFT || op.kind() == Fft.Kind.IRFFT;
    boolean inverse = op.kind() == Fft.Kind.IFFT || op.kind() == Fft.Kind.IRFFT;
    Complexes z = Complexes.of(b, input);
    for (int axis : Axes.range(first, real ? last : last + 1)) {
      z =
          transform(
                  b,
                  z.map(part -> b.moveAxis(part, axis, last)),
                  op.lengths().get(axis - first),
                  inverse)
              .map(part -> b.moveAxis(part, last, axis));
    }
    if (op.kind() != Fft.Kind.IRFFT) return z.join(b);
    // The Hartley transform, re - im of the spectrum, is real and its own inverse.
    Value hartley = hartley(b, z.map(part -> fit(b, part, n / 2 + 1)), n);
    return b.mul(hartley(b, Complexes.of(b, halfSpectrum(b, hartley, n)), n), 1.0 / n);
  }

  /** Of a complex signal, by linearity. The inverse is the same with the parts exchanged. */
  private static Complexes transform(Builder b, Complexes z, int n, boolean inverse) {
    Complexes first =
        mirrored(b, Complexes.of(b, halfSpectrum(b, inverse ? z.im() : z.re(), n)), n);
    Complexes second =
        mirrored(b, Complexes.of(b, halfSpectrum(b, inverse ? z.re() : z.im(), n)), n);
    Value re = b.sub(first.re(), second.im());
    Value im = b.add(first.im(), second.re());
    return inverse
        ? new Complexes(im, re).map(part -> b.mul(part, 1.0 / n))
        : new Complexes(re, im);
  }

  private static Value hartley(Builder b, Complexes half, int n) {
    Complexes whole = mirrored(b, half, n);
    return b.sub(whole.re(), whole.im());
  }

  /**
   * All the bins of a real signal's spectrum. Those that are their own mirror image have no
   * imaginary part.
   */
  private static Complexes mirrored(Builder b, Complexes half, int n) {
    Value bins = Value.of(Tensor.ofLongs(TensorType.of(DType.I32, n), k -> Math.min(k, n - k)));
    Value signs =
        Value.of(
            Tensor.ofLongs(TensorType.of(DType.F32, n), k -> k == 0 ? 0 : Long.signum(n - 2 * k)));
    Complexes whole = half.map(part -> b.gather(part, bins, part.rank() - 1));
    return new Complexes(whole.re(), b.mul(whole.im(), signs));
  }

  private static Value halfSpectrum(Builder b, Value x, int n) {
    int last = x.rank() - 1;
    if (Integer.bitCount(n) == 1 && n > 1) {
      return b.squeeze(b.emit(new Fft(Fft.Kind.RFFT, b.expandDims(x, last), List.of(1, n))), last);
    }
    TensorType matrix = TensorType.of(DType.F32, n / 2 + 1, n);
    Function<DoubleUnaryOperator, Value> part =
        wave ->
            b.emit(
                new FullyConnected(
                    fit(b, x, n),
                    Value.of(
                        Tensor.ofDoubles(
                            matrix,
                            i ->
                                wave.applyAsDouble(
                                    -2 * Math.PI * (double) (i / n * (i % n) % n) / n))),
                    b.zeros(DType.F32, Shape.of(n / 2 + 1))));
    return new Complexes(part.apply(StrictMath::cos), part.apply(StrictMath::sin)).join(b);
  }

  /** Crops the last axis, or pads it with zeros. */
  private static Value fit(Builder b, Value x, int length) {
    int last = x.rank() - 1;
    Value padded = b.pad(x, last, b.index(0), b.relu(b.sub(b.index(length), b.extent(x, last))), 0);
    return padded.dim(last).is(length) ? padded : b.slice(padded, last, 0, length);
  }
}
