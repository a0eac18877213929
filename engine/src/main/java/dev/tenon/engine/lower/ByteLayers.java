package dev.tenon.engine.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.Layers.Conv;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.nn.Weighted;
import dev.tenon.core.nn.Windowed;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Lets a float layer multiply in integers where its input and its weights are both dequantized
 * bytes. The layer then reads the bytes themselves, a form that only the planner knows, and its
 * epilogue scales the sums. ONNX's dynamic quantization is such a layer, whose input also loses a
 * zero point that is known only at run time.
 */
public final class ByteLayers {
  /** The sum of more products of two bytes may not fit 32 bits. */
  private static final long MOST_DEPTH = 1 << 15;

  private ByteLayers() {}

  /** The same layer on bytes, or null if it is no such layer or tuned kernels cannot take it. */
  public static @Nullable Value of(Weighted layer, Builder b) {
    if (!(layer instanceof FullyConnected || layer instanceof Conv)
        || !(layer.filter().producer() instanceof Dequantize(Value weights))
        || !weights.isConstant()
        || !weights.type().isQuantized()) return null;
    Value real = layer.input();
    Value shift = null;
    if (real.producer() instanceof Binary(Binary.Kind kind, Value x, Value zero)
        && kind == Binary.Kind.SUB
        && zero.rank() == 0
        && !isPadded(layer)) {
      real = x;
      shift = zero;
    }
    if (!(real.producer() instanceof Dequantize(Value bytes))
        || !ElementwiseFormulas.isQuantizedByte(bytes)
        || !Stream.of(bytes, layer.bias(), Value.parameter(layer.infer()))
            .allMatch(ValueStorage::fits)
        || !weights.type().shape().isStatic()
        || weights.shape().count() == 0
        || weights.shape().from(1).count() > MOST_DEPTH) return null;
    Weights filter = Weights.of(layer);
    if (filter == null || filter.grid() == null) return null;
    Value bias =
        shift == null ? layer.bias() : b.sub(layer.bias(), b.mul(Value.of(gains(filter)), shift));
    return b.emit(
        (Weighted)
            OpSchema.map(
                layer.with(layer.filter(), bias),
                each -> each == layer.input() ? bytes : each,
                region -> region));
  }

  /** Padding is not shifted, so the shift would differ from pixel to pixel. */
  private static boolean isPadded(Weighted layer) {
    return layer instanceof Windowed windowed
        && (windowed.window().same() || windowed.window().hasExplicitPadding());
  }

  /** What each output channel gains when every input grows by 1. Plans share the result. */
  static Tensor gains(Weights filter) {
    TensorType type = TensorType.of(DType.F32, filter.stored().shape().size(0));
    return Tensor.pending(
        type,
        ByteLayers.class,
        List.of(filter.stored()),
        () -> {
          MemorySegment bytes = filter.stored().bytes();
          int[] row = new int[filter.depth()];
          return Tensor.ofDoubles(
              type,
              channel -> {
                filter.read(bytes, channel, row);
                long sum = 0;
                for (int weight : row) sum += weight;
                return (double) sum * filter.scale(channel);
              });
        });
  }
}
