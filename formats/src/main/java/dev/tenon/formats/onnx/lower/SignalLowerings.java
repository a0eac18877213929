package dev.tenon.formats.onnx.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.compose.Complexes;
import dev.tenon.core.compose.Positions;
import dev.tenon.core.compose.RunTimeAxes;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Layout.Pack;
import dev.tenon.core.nn.Signals.Fft;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.formats.onnx.graph.LowersOnnx;
import dev.tenon.formats.onnx.graph.OnnxNode;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.IntFunction;
import java.util.function.UnaryOperator;

/**
 * Fourier transforms, windows and mel filters. The last axis of a signal has a real part, and
 * perhaps an imaginary one.
 */
final class SignalLowerings {
  /** A window is the sum of these times cos(2 pi k n / N), for k from 0. */
  private static final Map<String, List<Double>> WINDOWS =
      Map.of(
          "HannWindow", List.of(0.5, -0.5),
          "HammingWindow", List.of(25 / 46.0, -21 / 46.0),
          "BlackmanWindow", List.of(0.42, -0.5, 0.08));

  private SignalLowerings() {}

  @LowersOnnx("DFT")
  static Value dft(OnnxNode node, Builder b) {
    Value x = node.input(0);
    int last = Check.leastRank(x, 2).rank() - 1;
    boolean halved = node.flag("onesided", false);
    Fft.Kind kind =
        node.flag("inverse", false)
            ? (halved ? Fft.Kind.IRFFT : Fft.Kind.IFFT)
            : (halved ? Fft.Kind.RFFT : Fft.Kind.FFT);
    Value given =
        node.has(2) ? node.sizes(2) : b.index(node.integer("axis", node.opset() < 20 ? 1 : -2));
    return RunTimeAxes.along(
        b,
        given,
        x.rank(),
        (on, axis) -> {
          Check.that(axis < last, "the last axis holds the parts of each number");
          Value length = on.extent(x, axis);
          if (kind == Fft.Kind.IRFFT) length = on.mul(on.add(length, -1), 2);
          if (node.has(1)) length = on.reshape(Positions.narrowed(on, node.input(1)));
          Value spectrum = transform(kind, on.moveAxis(x, axis, last - 1), length, on);
          return on.moveAxis(spectrum, last - 1, axis);
        });
  }

  @LowersOnnx("STFT")
  static Value stft(OnnxNode node, Builder b) {
    Value signal = node.input(0).rank() == 2 ? b.expandDims(node.input(0), 2) : node.input(0);
    Check.rank(signal, 3);
    Value step = b.reshape(node.sizes(1));
    Value length = b.extent(signal, 1);
    if (node.has(3)) length = b.reshape(node.sizes(3));
    if (node.has(2)) {
      Check.shape(
          node.input(2), Shape.of(node.has(3) ? length.contents().getFirst() : Dim.UNKNOWN));
      length = b.extent(node.input(2), 0);
    }
    Value count = b.add(b.floorDiv(b.sub(b.extent(signal, 1), length), step), 1);
    Value samples = b.add(b.expandDims(b.mul(b.iota(count), step), 1), b.iota(length));
    Value frames = b.gather(signal, samples, 1);
    if (node.has(2)) frames = b.mul(frames, b.expandDims(node.input(2), 1));
    return transform(node.flag("onesided", true) ? Fft.Kind.RFFT : Fft.Kind.FFT, frames, length, b);
  }

  /** Transforms the axis before the last. */
  private static Value transform(Fft.Kind kind, Value signal, Value length, Builder b) {
    int last = signal.rank() - 1;
    long parts = signal.shape().size(last);
    Check.that(
        parts == 1 || (parts == 2 && kind != Fft.Kind.RFFT),
        "the transform cannot take numbers of %d parts",
        parts);
    Value wide = ReductionLowerings.wide(signal, b);
    Value re = b.gather(wide, b.index(0), last);
    Value im =
        parts == 2 ? b.gather(wide, b.index(1), last) : b.broadcastTo(b.like(re, 0), b.shapeOf(re));
    Complexes x = new Complexes(re, im);
    Complexes y;
    if (length.isConstant()) {
      List<Integer> lengths = Axes.of(length.tensor().getLong(0));
      y = Complexes.of(b, b.emit(new Fft(kind, kind == Fft.Kind.RFFT ? re : x.join(b), lengths)));
    } else {
      y = byDefinition(kind, x, length, b);
    }
    List<Value> results = kind == Fft.Kind.IRFFT ? List.of(y.re()) : List.of(y.re(), y.im());
    return b.cast(b.emit(new Pack(results, last)), signal.dtype());
  }

  /** A product with the matrix of roots of unity, since the IR's FFT needs a fixed length. */
  private static Complexes byDefinition(Fft.Kind kind, Complexes x, Value length, Builder b) {
    int last = x.re().rank() - 1;
    DType type = x.re().dtype();
    Value half = b.add(b.div(length, b.index(2)), 1);
    Value used = b.min(b.extent(x.re(), last), kind == Fft.Kind.IRFFT ? half : length);
    Value from = b.expandDims(b.iota(used), 1);
    Value to = b.iota(kind == Fft.Kind.RFFT ? half : length);
    // Whole turns are dropped in integers, where that is exact.
    Value steps =
        b.floorMod(
            b.mul(b.cast(from, DType.I64), b.cast(to, DType.I64)), b.cast(length, DType.I64));
    boolean inverse = kind == Fft.Kind.IFFT || kind == Fft.Kind.IRFFT;
    Value n = b.cast(length, type);
    Value angles = b.mul(b.div(b.cast(steps, type), n), (inverse ? 2 : -2) * Math.PI);
    Value gain = inverse ? b.div(b.like(n, 1), n) : b.like(n, 1);
    // A bin of a one-sided spectrum also stands for its mirror image, unless it is its own.
    if (kind == Fft.Kind.IRFFT)
      gain = b.select(b.equal(b.floorMod(b.mul(from, 2), length), 0), gain, b.mul(gain, 2));
    return x.map(part -> b.flatten(b.slice(part, last, b.index(0), used), last))
        .times(
            b, Complexes.polar(b, gain, angles), (p, q) -> b.emit(new MatMul(p, q, false, false)))
        .map(part -> b.reshapeTo(part, b.extents(x.re(), 0, last), b.extent(to, 0)));
  }

  @LowersOnnx({"HannWindow", "HammingWindow", "BlackmanWindow"})
  static Value window(OnnxNode node, Builder b) {
    DType type = workingType(node);
    Value size = b.reshape(node.sizes(0));
    Value period = b.cast(node.flag("periodic", true) ? size : b.add(size, -1), type);
    Value angles = b.mul(b.div(b.cast(b.iota(size), type), period), 2 * Math.PI);
    List<Double> weights = Objects.requireNonNull(WINDOWS.get(node.type()));
    Value sum = b.like(angles, weights.getFirst());
    for (int k = 1; k < weights.size(); k++)
      sum = b.add(sum, b.mul(b.unary(Unary.Kind.COS, b.mul(angles, k)), weights.get(k)));
    return b.cast(sum, node.dtype("output_datatype", DType.F32));
  }

  /**
   * Triangles whose corners are evenly spaced in mels, and then rounded down to bins. The corners
   * are found in f64, since a rounding error would move one by a whole bin.
   */
  @LowersOnnx("MelWeightMatrix")
  static Value melWeights(OnnxNode node, Builder b) {
    Value count = b.reshape(node.sizes(0));
    Value length = b.reshape(node.sizes(1));
    UnaryOperator<Value> wide = x -> b.cast(x, DType.F64);
    // The mel scale is a multiple of log(1 + hertz / 700), and the multiple cancels.
    IntFunction<Value> mels =
        input -> b.log(b.add(b.mul(wide.apply(node.scalar(input)), 1 / 700.0), 1));
    Value corners = b.add(count, 2);
    Value step = b.div(b.sub(mels.apply(4), mels.apply(3)), wide.apply(corners));
    Value spaced = b.add(b.mul(wide.apply(b.iota(corners)), step), mels.apply(3));
    Value hertz = b.mul(b.add(b.exp(spaced), -1), 700);
    Value exact = b.div(b.mul(hertz, wide.apply(b.add(length, 1))), wide.apply(node.scalar(2)));
    Value bins = b.cast(b.floor(exact), workingType(node));
    Value centre = b.slice(bins, 0, b.index(1), count);
    Value bin = b.expandDims(b.cast(b.iota(b.add(b.div(length, b.index(2)), 1)), bins.dtype()), 1);
    Value foot =
        b.select(
            b.less(bin, centre),
            b.slice(bins, 0, b.index(0), count),
            b.slice(bins, 0, b.index(2), count));
    Value width = b.max(b.abs(b.sub(foot, centre)), b.like(bins, 1));
    Value weights = b.relu(b.sub(b.like(bins, 1), b.div(b.abs(b.sub(bin, centre)), width)));
    return b.cast(weights, node.dtype("output_datatype", DType.F32));
  }

  private static DType workingType(OnnxNode node) {
    return node.dtype("output_datatype", DType.F32) == DType.F64 ? DType.F64 : DType.F32;
  }
}
