package dev.tenon.formats.tflite.write;

import com.google.flatbuffers.FlexBuffersBuilder;
import dev.tenon.core.ir.Op;
import dev.tenon.core.nn.Audio.Mfcc;
import dev.tenon.core.nn.Audio.Spectrogram;
import dev.tenon.core.nn.Randoms.Multinomial;
import dev.tenon.core.nn.Randoms.RandomFill;
import dev.tenon.core.nn.Signals.ComplexPart;
import dev.tenon.core.nn.Signals.Fft;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.tflite.schema.Builtin;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.function.Consumer;

/** Encoders of complex numbers, Fourier transforms and random numbers. */
final class SignalEncoders {
  private SignalEncoders() {}

  @Encodes
  static EncodedOperator complexPart(ComplexPart op, List<TensorType> unused) {
    return EncodedOperator.of(
        switch (op.kind()) {
          case REAL -> Builtin.REAL;
          case IMAG -> Builtin.IMAG;
          case ABS -> Builtin.COMPLEX_ABS;
        },
        op.input());
  }

  @Encodes
  static EncodedOperator fft(Fft op, List<TensorType> unused) {
    EncodedOperator.require(
        op.kind() == Fft.Kind.RFFT
            && op.lengths().size() == 2
            && op.lengths().getLast() > 1
            && op.lengths().stream().allMatch(n -> Integer.bitCount(n) == 1),
        "Fourier transform but that of real numbers over two axes, with lengths that are powers of 2");
    return EncodedOperator.of(Builtin.RFFT2D, op.input(), EncodedOperator.indices(op.lengths()));
  }

  @Encodes
  static EncodedOperator random(RandomFill op, List<TensorType> unused) {
    return EncodedOperator.of(
            op.kind() == RandomFill.Kind.UNIFORM
                ? Builtin.RANDOM_UNIFORM
                : Builtin.RANDOM_STANDARD_NORMAL,
            op.shape())
        .with("seed", op.seed())
        .with("seed2", op.seed2());
  }

  @Encodes
  static EncodedOperator multinomial(Multinomial op, List<TensorType> unused) {
    return EncodedOperator.of(Builtin.MULTINOMIAL, op.operands())
        .with("seed", op.seed())
        .with("seed2", op.seed2());
  }

  @Encodes
  static EncodedOperator spectrogram(Spectrogram op, List<TensorType> unused) {
    return custom(
        "AudioSpectrogram",
        op,
        options -> {
          options.putInt("window_size", op.window());
          options.putInt("stride", op.stride());
          options.putBoolean("magnitude_squared", op.squared());
        });
  }

  /** The runtime reads the limits as integers. */
  @Encodes
  static EncodedOperator mfcc(Mfcc op, List<TensorType> unused) {
    EncodedOperator.require(
        op.lowest() % 1 == 0 && op.highest() % 1 == 0,
        "Mfcc with frequency limits that are not whole numbers");
    return custom(
        "Mfcc",
        op,
        options -> {
          options.putInt("upper_frequency_limit", (long) op.highest());
          options.putInt("lower_frequency_limit", (long) op.lowest());
          options.putInt("filterbank_channel_count", op.bands());
          options.putInt("dct_coefficient_count", op.coefficients());
        });
  }

  /** A custom operator that the stock runtime has. Its options are a FlexBuffers map. */
  private static EncodedOperator custom(String name, Op op, Consumer<FlexBuffersBuilder> options) {
    FlexBuffersBuilder out = new FlexBuffersBuilder();
    int map = out.startMap();
    options.accept(out);
    out.endMap(null, map);
    MemorySegment bytes = MemorySegment.ofBuffer(out.finish());
    return EncodedOperator.custom(
        name, Tensor.wrap(TensorType.of(DType.U8, bytes.byteSize()), bytes), op.operands());
  }
}
