package dev.tenon.engine;

import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps;
import dev.tenon.core.nn.Integers;
import dev.tenon.core.nn.Integers.Quantized;
import dev.tenon.core.nn.Layers;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.nn.Window;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.List;
import java.util.stream.LongStream;

/** Draws programs of layers with weights. */
final class LayerDraws {
  private LayerDraws() {}

  /** How a layer's numbers are stored. */
  enum Form {
    FLOAT,
    RUNTIME_WEIGHTS,
    HALF,
    INT8_WEIGHTS,
    INT4_WEIGHTS,
    HYBRID,
    INT8,
    UINT8,
    INT16;

    static Form any(Trial t) {
      return t.oneOf(values());
    }

    Value filter(Trial t, int axis, long... sizes) {
      double scale = 1 / Math.sqrt((double) Shape.of(sizes).count() / (double) sizes[axis]);
      return switch (this) {
        case FLOAT -> t.weights(scale, sizes);
        case RUNTIME_WEIGHTS -> t.input(t.weights(scale, sizes).tensor());
        case HALF ->
            t.b.emit(
                new ElementwiseOps.Dequantize(
                    Value.of(
                        t.tensor(TensorType.of(t.oneOf(DType.F16, DType.BF16), sizes), scale))));
        case INT8_WEIGHTS, INT4_WEIGHTS ->
            t.b.emit(
                new ElementwiseOps.Dequantize(
                    t.quantizedWeights(this == INT8_WEIGHTS ? DType.I8 : DType.I4, axis, sizes)));
        case HYBRID, INT8, INT16 -> t.quantizedWeights(DType.I8, axis, sizes);
        case UINT8 -> t.quantizedWeights(DType.U8, axis, sizes);
      };
    }

    Value bias(Trial t, long channels) {
      return isInteger()
          ? Value.of(
              Tensor.ofLongs(
                  new TensorType(
                      this == INT16 ? DType.I64 : DType.I32,
                      Shape.of(channels),
                      Quantization.perTensor(1, 0)),
                  _ -> t.between(-9999, 9999)))
          : t.weights(1, channels);
    }

    boolean isInteger() {
      return compareTo(INT8) >= 0;
    }

    DType storage() {
      return this == UINT8 ? DType.U8 : this == INT16 ? DType.I16 : DType.I8;
    }

    Value emit(Trial t, Op.Single op) {
      if (isInteger())
        return t.b.emit(
            new Quantized(
                op, t.oneOf(0.0, Double.NEGATIVE_INFINITY), 6, storage(), t.grid(storage(), 0.04)));
      return t.epilogue(t.b.emit(this == HYBRID ? new Integers.Hybrid(op, t.flip()) : op));
    }
  }

  interface LayerOp {
    Op.Single on(Trial t, Form form, Value input);
  }

  static Value layer(Trial t, Form form, long[] sizes, LayerOp op) {
    if (form == Form.INT8_WEIGHTS && t.flip()) return form.emit(t, op.on(t, form, bytes(t, sizes)));
    return form.emit(
        t, op.on(t, form, form.isInteger() ? t.quantized(form.storage(), sizes) : t.floats(sizes)));
  }

  /** Dequantized bytes, perhaps less a number that is known only at run time. */
  private static Value bytes(Trial t, long[] sizes) {
    Value x =
        t.b.emit(new ElementwiseOps.Dequantize(t.quantized(t.oneOf(DType.I8, DType.U8), sizes)));
    return t.flip() ? x : t.b.sub(x, t.floats());
  }

  static long[] image(Trial t, int rank, long channels) {
    return LongStream.range(0, rank + 2)
        .map(
            axis ->
                axis == 0
                    ? t.between(1, 2)
                    : axis > rank ? channels : t.between(5, rank == 3 ? 5 : 8))
        .toArray();
  }

  static Op.Single fullyConnected(Trial t, Form form, Value x) {
    int channels = t.oneOf(1, 10, 24, 64, 130);
    return new Layers.FullyConnected(
        x, form.filter(t, 0, channels, x.shape().size(-1)), form.bias(t, channels));
  }

  static Op.Single conv(Trial t, Form form, Value x) {
    long groups = x.shape().size(-1) % 2 == 0 ? t.between(1, 2) : 1;
    long[] filter = t.sizes(x.rank(), 3, x.shape().size(-1) / groups);
    filter[0] = groups * t.oneOf(1, 5, 16, 21);
    return new Layers.Conv(
        x, form.filter(t, 0, filter), form.bias(t, filter[0]), t.window(x.rank() - 2, 2));
  }

  static Op.Single transposedConv(Trial t, Form form, Value x) {
    int rank = x.rank() - 2;
    Window window = t.window(rank, 3);
    long[] filter = x.shape().sizes();
    long[] result = x.shape().sizes();
    filter[0] = result[rank + 1] = t.oneOf(1, 6, 17);
    for (int axis = 0; axis < rank; axis++) {
      int stride = window.strides().get(axis);
      long padding = (long) window.before().get(axis) + window.after().get(axis);
      filter[axis + 1] = padding + t.between(1, 6 - rank);
      result[axis + 1] =
          (x.shape().size(axis + 1) - 1) * stride
              + (window.same() ? 1 : window.span(axis, filter[axis + 1]) - padding)
              + t.between(0, stride - 1);
    }
    return new Layers.TransposedConv(
        x, form.filter(t, 0, filter), form.bias(t, filter[0]), t.b.indices(result), window);
  }

  static Op.Single depthwise(Trial t, Form form, Value x) {
    long channels = x.shape().size(3) * t.oneOf(1, 1, 2);
    Window window = t.window(2, 2);
    return new Layers.DepthwiseConv(
        x,
        form.filter(
            t, 3, 1, t.between(2, 3), window.isDilated() ? 3 : t.oneOf(2, 3, 5, 9), channels),
        form.bias(t, channels),
        window);
  }

  /** Its filter has more taps than the sliding kernel spells out. */
  static Value longDepthwise(Trial t) {
    int outputs = 3 * t.between(1, 2);
    return t.b.emit(
        new Layers.DepthwiseConv(
            t.floats(1, 1, 140, 3),
            Form.FLOAT.filter(t, 3, 1, 1, 129, outputs),
            Form.FLOAT.bias(t, outputs),
            Window.of(List.of(1, t.between(1, 2)), List.of(1, 1), t.flip())));
  }

  static Value expanded(Trial t) {
    int channels = t.oneOf(20, 72);
    Value wide =
        t.b.relu(
            t.b.emit(
                new Layers.Conv(
                    t.floats(t.between(1, 2), t.oneOf(7, 26), 9, 3),
                    t.weights(0.5, channels, 1, t.oneOf(1, 3), 3),
                    t.weights(1, channels),
                    Window.of(List.of(1, 1), List.of(1, 1), true))));
    return Form.FLOAT.emit(
        t,
        new Layers.DepthwiseConv(
            wide, t.weights(0.3, 1, 3, 3, channels), t.weights(1, channels), t.window(2, 2)));
  }

  static Value winograd(Trial t) {
    int depth = t.oneOf(61, 64);
    int channels = t.oneOf(64, 67);
    Window window = Window.of(List.of(1, 1), List.of(1, 1), t.flip());
    return layer(
        t,
        t.oneOf(Form.FLOAT, Form.FLOAT, Form.INT8, Form.INT16),
        new long[] {1, t.between(20, 22), t.between(20, 22), depth},
        (_, form, x) ->
            new Layers.Conv(
                x, form.filter(t, 0, channels, 3, 3, depth), form.bias(t, channels), window));
  }

  /**
   * The largest inputs, with weights of 7 bits at their extremes. Sometimes one weight is just
   * beyond those, where a 16-bit sum of two products would saturate. The result is a float, which
   * shows every unit of the sums.
   */
  static Value sevenBits(Trial t) {
    boolean conv = t.flip();
    long depth = t.oneOf(6, 16, 35, 64);
    long channels = t.oneOf(5, 16, 70);
    Shape shape = conv ? Shape.of(channels, 2, 2, depth) : Shape.of(channels, depth);
    long beyond = t.flip() ? depth * t.random.nextLong(shape.count() / depth) : -2;
    int sign = t.oneOf(-1, 1);
    DType storage = t.oneOf(DType.I8, DType.U8);
    long zero = storage.min() + 128;
    Tensor weights =
        Tensor.ofLongs(
            new TensorType(storage, shape, Quantization.perTensor(0x1p-9f, zero)),
            at ->
                zero
                    + (at == beyond
                        ? 65 * sign
                        : at == beyond + 1 ? 64 * sign : t.oneOf(-64, 64, t.between(-64, 64))));
    Shape input = conv ? Shape.of(1, 3, t.between(2, 9), depth) : Shape.of(t.between(1, 14), depth);
    Tensor bytes =
        Tensor.ofLongs(
            new TensorType(
                storage, input, Quantization.perTensor(0x1p-7f, zero + t.between(-9, 9))),
            _ -> storage.max() - (t.between(0, 3) == 0 ? t.between(0, 255) : 0));
    Value x = t.b.emit(new ElementwiseOps.Dequantize(t.input(bytes)));
    Value filter = t.b.emit(new ElementwiseOps.Dequantize(Value.of(weights)));
    Value bias = t.weights(1, channels);
    return t.b.emit(
        conv
            ? new Layers.Conv(x, filter, bias, Window.of(List.of(1, 1), List.of(1, 1), t.flip()))
            : new Layers.FullyConnected(x, filter, bias));
  }

  /** Byte products that are deep and tall enough for a tile unit, with ragged edges. */
  static Value deepBytes(Trial t) {
    int depth = t.oneOf(24, 47, 64, 96, 128);
    int channels = t.oneOf(5, 16, 40, 67);
    if (t.between(0, 2) == 0)
      return layer(
          t,
          Form.INT8,
          new long[] {t.oneOf(6, 16, 19, 49, 70), 2L * depth},
          LayerDraws::fullyConnected);
    int taps = t.oneOf(1, 2, 3);
    int stride = t.between(1, 2);
    Window window = Window.of(List.of(stride, stride), List.of(1, t.between(1, 3 - stride)), true);
    return layer(
        t,
        Form.INT8,
        new long[] {t.between(1, 2), t.between(2, 5), (long) stride * t.oneOf(7, 14, 18), depth},
        (_, form, x) ->
            new Layers.Conv(
                x, form.filter(t, 0, channels, taps, taps, depth), form.bias(t, channels), window));
  }

  /** Weights of this size are transposed only when they are read, so packing reads their source. */
  static Value transposedWeights(Trial t) {
    DType type = t.oneOf(DType.F32, DType.F16, DType.BF16);
    long channels = t.oneOf(128, 141);
    Value filter = t.b.moveAxis(Value.of(t.tensor(TensorType.of(type, 70, channels), 0.1)), 1, 0);
    return t.b.emit(
        new FullyConnected(
            t.floats(t.oneOf(1, 7), 70),
            type == DType.F32 ? filter : t.b.emit(new ElementwiseOps.Dequantize(filter)),
            t.weights(1, channels)));
  }
}
