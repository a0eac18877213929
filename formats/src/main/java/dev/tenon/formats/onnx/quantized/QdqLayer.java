package dev.tenon.formats.onnx.quantized;

import static java.util.Objects.requireNonNull;

import dev.tenon.core.compose.QuantizedConstants;
import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Weighted;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.Collections;
import java.util.List;
import java.util.function.IntToDoubleFunction;
import java.util.function.LongUnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * The filter and bias of a layer as LiteRT's integer kernels take them, with the model's scales.
 */
record QdqLayer(Value filter, Value bias) {
  /** XNNPACK refuses a model in which the factor from a sum to its result is outside these. */
  static final double LEAST_FACTOR = 0x1p-30;

  private static final double MOST_FACTOR = 255;

  /** The bias must leave room in 32 bits for the sum. */
  private static final double MOST_BIAS = 0x1p30;

  /** Null if the layer's weights are not stored integers, or no kernel takes their scales. */
  static @Nullable QdqLayer of(Weighted layer, Affine input, Affine output) {
    Tensor weights = QuantizedConstants.behind(layer.filter());
    Tensor bias = floats(layer.bias());
    if (weights == null || bias == null || !bias.allMatch(Double::isFinite)) return null;
    Quantization given = parameters(weights);
    int axis = layer.filterOutputAxis();
    if (given.blockSize() > 0 || (given.axis() >= 0 && given.axis() != axis)) return null;
    double[] biases = bias.toDoubles();
    IntToDoubleFunction least =
        channel ->
            Math.max(Math.abs(biases[channel]) / MOST_BIAS, output.scale() * LEAST_FACTOR)
                / input.scale();
    Tensor filter = given.isSymmetric() ? weights : centred(weights);
    if (filter == null) return null;
    Tensor own = filter;
    if (IntStream.range(0, biases.length).anyMatch(c -> scale(own, c) < least.applyAsDouble(c))) {
      if (filter.dtype() == DType.U8) return null;
      filter = coarsened(filter, axis, least);
    }
    Quantization q = parameters(filter);
    List<Double> units =
        q.scales().stream().map(scale -> (double) (scale.floatValue() * input.scale())).toList();
    if (!units.stream()
        .allMatch(unit -> Bytes.isScale(unit) && unit / output.scale() < MOST_FACTOR)) return null;
    boolean shared = q.axis() < 0;
    Quantization sums =
        new Quantization(units, Collections.nCopies(units.size(), 0L), shared ? -1 : 0, 0);
    return new QdqLayer(
        Value.of(filter),
        Value.of(
            Tensor.ofDoubles(
                new TensorType(DType.I32, bias.shape(), sums),
                i -> Math.rint(biases[(int) i] / units.get(shared ? 0 : (int) i)))));
  }

  /** The numbers of a constant, whether it is stored as floats or as integers, or else null. */
  static @Nullable Tensor floats(Value x) {
    if (x.isConstant()) return x.tensor();
    Tensor stored = QuantizedConstants.behind(x);
    return stored == null ? null : stored.dequantized();
  }

  private static Quantization parameters(Tensor weights) {
    return requireNonNull(weights.type().quantization());
  }

  private static double scale(Tensor weights, int channel) {
    Quantization q = parameters(weights);
    return q.scales().get(q.axis() < 0 ? 0 : channel);
  }

  /**
   * The signed kernels allow weights no zero point. Weights that fit a byte without theirs lose it,
   * and the others can go to the unsigned kernels, which know only one scale.
   */
  private static @Nullable Tensor centred(Tensor weights) {
    Quantization q = parameters(weights);
    Tensor stored = weights.resolved();
    LongUnaryOperator index = q.parameterIndex(weights.shape());
    LongUnaryOperator steps =
        i -> stored.getLong(i) - q.zeroPoints().get((int) index.applyAsLong(i));
    if (LongStream.range(0, stored.count()).map(steps).allMatch(step -> step == (byte) step)) {
      Quantization symmetric =
          new Quantization(q.scales(), Collections.nCopies(q.scales().size(), 0L), q.axis(), 0);
      return Tensor.ofLongs(new TensorType(DType.I8, weights.shape(), symmetric), steps).parked();
    }
    if (q.axis() >= 0) return null;
    Affine unsigned = Bytes.shifted(Affine.of(weights.type()), DType.U8);
    return Tensor.ofLongs(
            Bytes.type(unsigned, weights.shape()), i -> steps.applyAsLong(i) + unsigned.zero())
        .parked();
  }

  /**
   * A dead channel may have so fine a scale that its bias overflows. Its weights then add far less
   * than a step to the result, and are rounded to the finest scale that the kernels take.
   */
  private static Tensor coarsened(Tensor weights, int axis, IntToDoubleFunction least) {
    int channels = Limit.narrow(weights.shape().size(axis));
    List<Double> scales =
        IntStream.range(0, channels)
            .mapToObj(c -> (double) (float) Math.max(scale(weights, c), least.applyAsDouble(c)))
            .toList();
    Quantization q = new Quantization(scales, Collections.nCopies(channels, 0L), axis, 0);
    LongUnaryOperator index = q.parameterIndex(weights.shape());
    Tensor stored = weights.resolved();
    return Tensor.ofDoubles(
            new TensorType(weights.dtype(), weights.shape(), q),
            i -> {
              int channel = (int) index.applyAsLong(i);
              return Math.rint(stored.getDouble(i) * scale(weights, channel) / scales.get(channel));
            })
        .parked();
  }
}
