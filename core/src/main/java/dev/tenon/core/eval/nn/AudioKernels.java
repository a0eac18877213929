package dev.tenon.core.eval.nn;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.eval.kernel.Evaluates;
import dev.tenon.core.eval.math.Fourier;
import dev.tenon.core.nn.Audio.DecodeWav;
import dev.tenon.core.nn.Audio.Mfcc;
import dev.tenon.core.nn.Audio.Spectrogram;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;
import dev.tenon.core.tensor.TensorType;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.LongStream;

/** Reference kernels of the audio front end. */
final class AudioKernels {
  private static final double LEAST_ENERGY = 1e-12;

  private AudioKernels() {}

  @Evaluates
  static Tensor spectrogram(Spectrogram op, TensorType type) {
    long channels = type.shape().size(0);
    long frames = type.shape().size(1);
    long bins = type.shape().size(2);
    double[] hann =
        IntStream.range(0, op.window())
            .mapToDouble(i -> 0.5 - 0.5 * StrictMath.cos(2 * Math.PI * i / op.window()))
            .toArray();
    Fourier fourier = new Fourier(op.fftLength(), false);
    TensorBuffer out = new TensorBuffer(type);
    for (long row = 0; row < channels * frames; row++) {
      double[] re = new double[op.fftLength()];
      double[] im = new double[op.fftLength()];
      for (int i = 0; i < hann.length; i++) {
        re[i] =
            hann[i]
                * op.input()
                    .tensor()
                    .getDouble((row % frames * op.stride() + i) * channels + row / frames);
      }
      fourier.apply(re, im, 0, 1);
      for (int k = 0; k < bins; k++) {
        double power = re[k] * re[k] + im[k] * im[k];
        out.setDouble(row * bins + k, op.squared() ? power : Math.sqrt(power));
      }
    }
    return out.freeze();
  }

  /**
   * Triangular bands that are evenly spaced in mels sum the magnitudes. Their logarithms go through
   * a DCT-II.
   */
  @Evaluates
  static Tensor mfcc(Mfcc op, TensorType type) {
    long bins = op.input().shape().size(2);
    double hertzPerBin = op.sampleRate().tensor().getDouble(0) / 2 / (double) (bins - 1);
    long first = (long) (1.5 + op.lowest() / hertzPerBin);
    long last = (long) (op.highest() / hertzPerBin);
    if (bins < 2 || !(hertzPerBin > 0) || last >= bins) {
      throw Code.BAD_INPUT.refuse(
          "a spectrogram of %d bins at %s samples a second does not reach %s Hz",
          bins, op.sampleRate().tensor().format(0), op.highest());
    }
    double spacing = (mel(op.highest()) - mel(op.lowest())) / (op.bands() + 1);
    double[] places =
        LongStream.rangeClosed(first, last)
            .mapToDouble(bin -> (mel(bin * hertzPerBin) - mel(op.lowest())) / spacing)
            .toArray();
    TensorBuffer out = new TensorBuffer(type);
    for (long row = 0; row * op.coefficients() < out.count(); row++) {
      double[] energy = new double[op.bands() + 2]; // With a spare band on each side.
      for (int i = 0; i < places.length; i++) {
        double magnitude = Math.sqrt(op.input().tensor().getDouble(row * bins + first + i));
        int below = Math.clamp((long) places[i], 0, op.bands());
        energy[below] += magnitude * (below + 1 - places[i]);
        energy[below + 1] += magnitude * (places[i] - below);
      }
      Arrays.setAll(energy, band -> StrictMath.log(Math.max(energy[band], LEAST_ENERGY)));
      for (int k = 0; k < op.coefficients(); k++) {
        double sum = 0;
        for (int band = 0; band < op.bands(); band++)
          sum += energy[band + 1] * StrictMath.cos(Math.PI / op.bands() * k * (band + 0.5));
        out.setDouble(row * op.coefficients() + k, sum * Math.sqrt(2.0 / op.bands()));
      }
    }
    return out.freeze();
  }

  private static double mel(double hertz) {
    return 1127 * StrictMath.log1p(hertz / 700);
  }

  @Evaluates
  static List<Tensor> decodeWav(DecodeWav op, List<TensorType> unused) {
    String file = op.contents().tensor().getString(0);
    ByteBuffer format = chunk(file, "fmt ");
    if (format.limit() < 16
        || format.getShort(0) != 1
        || format.getShort(2) < 1
        || format.getShort(14) != Short.SIZE) {
      throw Code.BAD_INPUT.refuse("the WAV data is not 16-bit PCM");
    }
    ByteBuffer data = chunk(file, "data");
    int channels = format.getShort(2);
    int samples = data.limit() / Short.BYTES / channels;
    int width = op.channels() < 0 ? channels : op.channels();
    Tensor audio =
        Tensor.ofDoubles(
            TensorType.of(DType.F32, op.samples() < 0 ? samples : op.samples(), width),
            i ->
                i / width >= samples
                    ? 0
                    : data.getShort(
                            (int) (i / width * channels + Math.min(i % width, channels - 1))
                                * Short.BYTES)
                        / 32768.0);
    return List.of(audio, Tensor.scalar(DType.I32, format.getInt(4)));
  }

  private static ByteBuffer chunk(String file, String name) {
    ByteBuffer bytes =
        ByteBuffer.wrap(file.getBytes(StandardCharsets.ISO_8859_1)).order(ByteOrder.LITTLE_ENDIAN);
    for (int at = 12;
        file.startsWith("RIFF") && file.startsWith("WAVE", 8) && at + 8 <= file.length(); ) {
      int size = bytes.getInt(at + 4);
      if (size < 0 || size > file.length() - at - 8) break;
      if (file.startsWith(name, at))
        return bytes.slice(at + 8, size).order(ByteOrder.LITTLE_ENDIAN);
      at += 8 + size + size % 2;
    }
    throw Code.BAD_INPUT.refuse("the data is not a WAV file with a whole '%s' chunk", name.strip());
  }
}
