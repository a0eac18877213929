package dev.tenon.core.eval.integer;

import dev.tenon.core.eval.kernel.Evaluates;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Integers.DequantizeRows;
import dev.tenon.core.nn.Integers.Hybrid;
import dev.tenon.core.nn.Integers.RoundBlocks;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.LongToDoubleFunction;

/** The reference kernel of dynamic-range quantization. */
public final class HybridKernels {
  private HybridKernels() {}

  @Evaluates(quantized = true)
  static Tensor hybrid(Hybrid op, TensorType type) {
    Value input = op.operands().getFirst();
    Tensor x = input.tensor();
    if (op.op() instanceof MatMul product && product.transposeLhs()) {
      List<Integer> order = new ArrayList<>(Axes.range(0, input.rank()));
      Collections.swap(order, input.rank() - 1, input.rank() - 2);
      MatMul plain =
          new MatMul(Value.of(x.transpose(order)), product.rhs(), false, product.transposeRhs());
      return hybrid(new Hybrid(plain, op.asymmetric()), type);
    }
    boolean byRow = op.op() instanceof FullyConnected || op.op() instanceof MatMul;
    float[] values = x.toFloats();
    int length = (int) x.shape().from(byRow ? input.rank() - 1 : 1).count();
    // Stock LiteRT gives asymmetric layers to XNNPACK, which alone rounds ties to even.
    roundRuns(values, length, op.asymmetric(), op.asymmetric());
    Value rounded = Value.of(Tensor.floats(x.shape(), values));
    Op plain = op.with(Value.of(Hybrid.floats(op.weights().tensor())));
    return IntegerKernels.fold(OpSchema.map(plain, each -> each == input ? rounded : each, r -> r));
  }

  @Evaluates(quantized = true)
  static Tensor dequantizeRows(DequantizeRows op, TensorType type) {
    Tensor table = op.table().tensor();
    Tensor ids = op.ids().tensor();
    long width = table.shape().from(1).count();
    LongToDoubleFunction element = Hybrid.elements(table);
    return Tensor.ofDoubles(
        type,
        i ->
            element.applyAsDouble(
                Check.index(ids.getLong(i / width), table.shape().size(0)) * width + i % width));
  }

  @Evaluates
  static Tensor roundBlocks(RoundBlocks op, TensorType type) {
    float[] values = op.input().tensor().toFloats();
    for (int first = 0; first < values.length; first += op.blockSize()) {
      int end = first + op.blockSize();
      float range = RoundBlocks.LEAST_RANGE;
      for (int i = first; i < end; i++) range = Math.max(range, Math.abs(values[i]));
      float step = range / RoundBlocks.STEPS;
      float inverse = RoundBlocks.STEPS / range;
      for (int i = first; i < end; i++) values[i] = (float) Math.rint(values[i] * inverse) * step;
    }
    return Tensor.floats(type.shape(), values);
  }

  /** Replaces each run of numbers by the nearest that 8 bits over the run's range can hold. */
  public static void roundRuns(float[] values, int length, boolean asymmetric, boolean tiesToEven) {
    for (int first = 0; first < values.length; first += length) {
      float min = 0;
      float max = 0;
      for (int i = first; i < first + length; i++) {
        min = Math.min(min, values[i]);
        max = Math.max(max, values[i]);
      }
      if (min == max) continue;
      float range = Math.max(-min, max);
      double step = ((double) max - min) / 255;
      float scale = asymmetric ? (float) step : range / 127;
      float inverse = asymmetric ? (float) (1.0 / scale) : 127 / range;
      int zero = asymmetric ? Math.clamp((long) Affine.round(-128 - min / step), -128, 127) : 0;
      for (int i = first; i < first + length; i++) {
        float exact = values[i] * inverse;
        long stored = zero + (long) (tiesToEven ? Math.rint(exact) : Affine.round(exact));
        values[i] = (float) (Math.clamp(stored, asymmetric ? -128 : -127, 127) - zero) * scale;
      }
    }
  }
}
