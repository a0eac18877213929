package dev.tenon.compiler.quantize;

import dev.tenon.compiler.quantize.calibrate.Distribution;
import dev.tenon.core.build.Builder;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.Integers.Quantized;
import dev.tenon.core.nn.Integers.Requantize;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.Optional;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;

/**
 * A gain for each channel of a tensor that passes between a 16-bit stream and an 8-bit layer, as in
 * SmoothQuant. The 8 bits hold the amplified channels, so that a few outlying ones no longer set
 * the step of all. The layer's weights take the gain on one side, and a 16-bit product on the
 * other.
 */
final class Smoothing {
  /** The power of a channel's spare room that it is given. An input's gain coarsens the weights. */
  private static final double INPUT_SHARE = 0.65;

  /** An output's gain is free, but a quiet channel is the likeliest to outgrow its samples. */
  private static final double OUTPUT_SHARE = 0.9;

  /** Keeps the least factor many steps of its 16 bits above zero. */
  private static final double MOST_GAIN = 256;

  /** If the mean gain is less, the product is not worth its time. */
  private static final double LEAST_MEAN_GAIN = 1.25;

  /** The constant of the 16-bit product: the gains before a layer, and their inverses after it. */
  private final Tensor factors;

  private final double[] gains;
  private final double low;
  private final double high;

  private Smoothing(Distribution seen, double[] wanted, boolean inverse) {
    Tensor exact =
        Tensor.ofDoubles(
            TensorType.of(DType.F32, wanted.length),
            i -> inverse ? 1 / wanted[(int) i] : wanted[(int) i]);
    factors = IntegerOps.quantize(exact, Range.of(exact, DType.I16));
    gains =
        DoubleStream.of(factors.dequantized().toDoubles()).map(x -> inverse ? 1 / x : x).toArray();
    low = IntStream.range(0, gains.length).mapToDouble(c -> gains[c] * seen.min(c)).min().orElse(0);
    high =
        IntStream.range(0, gains.length).mapToDouble(c -> gains[c] * seen.max(c)).max().orElse(0);
  }

  static Optional<Smoothing> ofInput(Value input, Evidence evidence) {
    return of(input, evidence, INPUT_SHARE, false);
  }

  static Optional<Smoothing> ofOutput(Value output, Evidence evidence) {
    return of(output, evidence, OUTPUT_SHARE, true);
  }

  private static Optional<Smoothing> of(
      Value value, Evidence evidence, double share, boolean inverse) {
    Distribution seen = evidence.seenByChannel(value).orElse(null);
    if (seen == null || seen.magnitude() == 0) return Optional.empty();
    double magnitude = seen.magnitude();
    double[] gains =
        IntStream.range(0, seen.channels())
            .mapToDouble(c -> magnitude / Math.max(-seen.min(c), seen.max(c)))
            .map(room -> Math.min(MOST_GAIN, Math.pow(Math.abs(room), share)))
            .toArray();
    return DoubleStream.of(gains).average().orElse(1) < LEAST_MEAN_GAIN
        ? Optional.empty()
        : Optional.of(new Smoothing(seen, gains, inverse));
  }

  /** The RMS of the amplified channels' rounding errors, once they are attenuated again. */
  double roundingError() {
    double attenuation = DoubleStream.of(gains).map(gain -> 1 / (gain * gain)).average().orElse(1);
    return grid(DType.I8).scale() * Math.sqrt(attenuation / 12);
  }

  double gain(int channel) {
    return gains[channel];
  }

  /** The grid that holds all the amplified channels. */
  Affine grid(DType storage) {
    Range range = new Range(storage);
    range.require(low);
    range.require(high);
    return range.whole();
  }

  /** Takes a layer's input from 16 bits to its amplified 8. */
  Value narrow(Value wide, Builder b) {
    Value amplified = multiply(wide, grid(DType.I16), b);
    return b.emit(new Requantize(amplified, DType.I8, IntegerOps.parameters(grid(DType.I8))));
  }

  /** Takes a layer's amplified 8-bit output to its true values, on a 16-bit grid. */
  Value widen(Value narrow, Affine result, Builder b) {
    Value wide = b.emit(new Requantize(narrow, DType.I16, IntegerOps.parameters(grid(DType.I16))));
    return multiply(wide, result, b);
  }

  private Value multiply(Value wide, Affine result, Builder b) {
    return b.emit(
        Quantized.of(
            new Binary(Binary.Kind.MUL, wide, Value.of(factors)),
            DType.I16,
            IntegerOps.parameters(result)));
  }
}
