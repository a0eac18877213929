package dev.tenon.formats.tensorflow.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Audio.DecodeWav;
import dev.tenon.core.nn.Audio.Mfcc;
import dev.tenon.core.nn.Audio.Spectrogram;
import dev.tenon.core.nn.Signals.Fft;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.Shape;
import dev.tenon.formats.tensorflow.graph.Lowers;
import dev.tenon.formats.tensorflow.graph.TfNode;
import java.util.List;

/** Fourier transforms and audio. */
final class SignalOps {
  private SignalOps() {}

  @Lowers(
      value = {"FFT", "FFT2D", "FFT3D", "IFFT", "IFFT2D", "IFFT3D"},
      limits = "The transformed extents must be fixed; to convert, a power of 2 or at most 4096")
  static Value complexFft(TfNode node, Builder b) {
    int axes =
        switch (node.op()) {
          case "FFT", "IFFT" -> 1;
          case "FFT2D", "IFFT2D" -> 2;
          case "FFT3D", "IFFT3D" -> 3;
          default -> throw node.misrouted();
        };
    Shape x = Check.leastRank(node.input(0), axes);
    return fft(node, b, x.from(x.rank() - axes).sizes());
  }

  @Lowers(
      value = {"RFFT", "RFFT2D", "RFFT3D", "IRFFT", "IRFFT2D", "IRFFT3D"},
      limits = "The lengths must be constant; to convert, a power of 2 or at most 4096")
  static Value realFft(TfNode node, Builder b) {
    return fft(node, b, node.constants(1));
  }

  private static Value fft(TfNode node, Builder b, long[] lengths) {
    Fft.Kind kind =
        switch (node.op()) {
          case "FFT", "FFT2D", "FFT3D" -> Fft.Kind.FFT;
          case "IFFT", "IFFT2D", "IFFT3D" -> Fft.Kind.IFFT;
          case "RFFT", "RFFT2D", "RFFT3D" -> Fft.Kind.RFFT;
          case "IRFFT", "IRFFT2D", "IRFFT3D" -> Fft.Kind.IRFFT;
          default -> throw node.misrouted();
        };
    return b.emit(new Fft(kind, node.input(0), Axes.of(lengths)));
  }

  @Lowers(
      value = "AudioSpectrogram",
      limits = "Written as the custom operator that the stock runtime has")
  static Value spectrogram(TfNode node, Builder b) {
    return b.emit(
        new Spectrogram(
            node.input(0),
            node.integer("window_size"),
            node.integer("stride"),
            node.flag("magnitude_squared", false)));
  }

  @Lowers(
      value = "Mfcc",
      limits =
          "Written as the custom operator that the stock runtime has, which needs whole-number frequency limits")
  static Value mfcc(TfNode node, Builder b) {
    return b.emit(
        new Mfcc(
            node.input(0),
            node.input(1),
            node.real("lower_frequency_limit", 20),
            node.real("upper_frequency_limit", 4000),
            node.integer("filterbank_channel_count", 40),
            node.integer("dct_coefficient_count", 13)));
  }

  @Lowers(
      value = "DecodeWav",
      outputs = {"audio", "sample_rate"},
      support = Lowers.Support.RUNS,
      limits = "16-bit PCM")
  static List<Value> decodeWav(TfNode node, Builder b) {
    return b.emitAll(
        new DecodeWav(
            node.input(0),
            node.integer("desired_samples", -1),
            node.integer("desired_channels", -1)));
  }
}
