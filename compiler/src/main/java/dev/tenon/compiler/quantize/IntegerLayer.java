package dev.tenon.compiler.quantize;

import dev.tenon.compiler.quantize.calibrate.Patches;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Weighted;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.Arrays;
import java.util.Optional;
import java.util.function.IntToDoubleFunction;
import org.jspecify.annotations.Nullable;

/**
 * A layer's filter and bias for an integer kernel.
 *
 * @param noise the relative RMS error of the filter
 */
record IntegerLayer(Value filter, Value bias, double noise) {
  /** XNNPACK refuses a smaller factor from a sum to the result. */
  private static final double LEAST_MULTIPLIER = 0x1p-30;

  /** Larger filters have too many weights for a lucky scale to matter. */
  static final long MOST_SEARCHED = 1 << 16;

  /** The fewer weights share a scale, the more a lucky one gains. */
  private static final int SHORT_ROW = 64;

  /** How equalization scaled the channels of the layer's input and output. */
  record Gains(IntToDoubleFunction input, IntToDoubleFunction output) {}

  static IntegerLayer of(
      Weighted layer,
      Affine input,
      Affine output,
      boolean perTensor,
      Gains gains,
      Rounding.@Nullable Inputs inputs) {
    WeightMatrix filter = new WeightMatrix(layer.filter().tensor(), layer.filterOutputAxis());
    double[] bias = layer.bias().tensor().toDoubles();
    Arrays.setAll(bias, row -> bias[row] * gains.output().applyAsDouble(row));
    amplify(filter, Patches.of(layer), gains);

    // The bias must fit its integer type and leave room for the sum, whatever that costs the
    // weights.
    DType biasType = IntegerOps.biasType(input.storage());
    double mostBias = biasType == DType.I32 ? 0x1p30 : 0x1p44;
    // Only a large model has no products among its moments.
    boolean hurried = inputs != null && inputs.moments().span() == 0 && filter.depth > SHORT_ROW;
    WeightScales scales =
        WeightScales.int8(filter, perTensor, !hurried && filter.size() <= MOST_SEARCHED);
    float[] each = scales.scales();
    for (int row = 0; row < filter.rows; row++) {
      each[row] =
          (float)
              Math.max(
                  each[row],
                  Math.max(Math.abs(bias[row]) / mostBias, output.scale() * LEAST_MULTIPLIER)
                      / input.scale());
    }
    if (perTensor) Arrays.fill(each, scales.greatest());

    Rounding rounding = new Rounding(filter, scales, inputs);
    Tensor weights = rounding.weights(DType.I8);
    IntToDoubleFunction unit = row -> each[row] * input.scale();
    TensorType sums =
        new TensorType(biasType, Shape.of(filter.rows), scales.parameters(0, perTensor, unit));
    return new IntegerLayer(
        Value.of(
            weights.as(
                new TensorType(
                    DType.I8,
                    weights.shape(),
                    scales.parameters(filter.axis(), perTensor, row -> each[row])))),
        Value.of(
            Tensor.ofDoubles(
                sums,
                row ->
                    Math.rint(
                        (bias[(int) row] + rounding.shift((int) row))
                            / unit.applyAsDouble((int) row)))),
        rounding.noise());
  }

  private static void amplify(WeightMatrix filter, Optional<Patches> patches, Gains gains) {
    int groups = patches.map(Patches::groups).orElse(1);
    float[] columns = new float[filter.depth];
    float[] values = new float[filter.depth];
    for (int row = 0; row < filter.rows; row++) {
      if (row % (filter.rows / groups) == 0) {
        int group = row / (filter.rows / groups);
        for (int i = 0; i < columns.length; i++)
          columns[i] =
              patches.isEmpty()
                  ? 1
                  : (float) (1 / gains.input().applyAsDouble(patches.get().channel(group, i)));
      }
      float gain = (float) gains.output().applyAsDouble(row);
      filter.read(row * filter.depth, values, values.length);
      for (int i = 0; i < columns.length; i++) values[i] *= gain * columns[i];
      filter.setRow(row, values);
    }
  }
}
