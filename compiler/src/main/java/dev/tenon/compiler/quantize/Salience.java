package dev.tenon.compiler.quantize;

import dev.tenon.compiler.quantize.calibrate.Moments;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.Optional;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;

/**
 * How much each column of a fully connected layer matters, by the variance of the input that it
 * meets. As in activation-aware weight quantization (AWQ), the columns that matter are amplified
 * before they are rounded to 4 bits, and the input is attenuated to match.
 */
final class Salience {
  /** The power of a column's variance that it is amplified by. More would starve its neighbours. */
  private static final double SHARE = 0.2;

  /** This share of the mean variance is added to each, for columns that the samples left quiet. */
  private static final double DAMPING = 0.01;

  private final Rounding.Inputs inputs;
  private final float[] gains;
  private final float[] variances;

  private Salience(Rounding.Inputs inputs, double[] observed, double mean) {
    this.inputs = inputs;
    gains = new float[observed.length];
    variances = new float[observed.length];
    for (int i = 0; i < gains.length; i++) {
      double variance = observed[i] / mean + DAMPING;
      gains[i] = (float) Math.pow(variance, SHARE);
      variances[i] = (float) (variance / gains[i] / gains[i]);
    }
  }

  /** Empty if the input's variances are unknown, or the layer too small to repay another op. */
  static Optional<Salience> of(Rounding.Inputs inputs) {
    Moments moments = inputs.moments();
    if (!(inputs.patches().layer() instanceof FullyConnected layer)
        || layer.filter().shape().count() <= IntegerLayer.MOST_SEARCHED
        || moments.span() == 0) return Optional.empty();
    double[] variances =
        IntStream.range(0, inputs.patches().depth())
            .mapToDouble(i -> moments.product(0, i, i) - Math.pow(moments.mean(0, i), 2))
            .map(variance -> Math.max(0, variance))
            .toArray();
    double mean = DoubleStream.of(variances).average().orElse(0);
    return mean > 0 && Double.isFinite(mean)
        ? Optional.of(new Salience(inputs, variances, mean))
        : Optional.empty();
  }

  void amplify(WeightMatrix filter) {
    float[] row = new float[filter.depth];
    for (int r = 0; r < filter.rows; r++) {
      filter.read(r * filter.depth, row, row.length);
      for (int i = 0; i < row.length; i++) row[i] *= gains[i];
      filter.setRow(r, row);
    }
  }

  /** What the input is multiplied by. */
  Tensor attenuation(DType type) {
    return Tensor.ofDoubles(TensorType.of(type, gains.length), i -> 1 / gains[(int) i]);
  }

  /** What the layer is given once its input is attenuated. */
  Rounding.Inputs inputs() {
    return new Rounding.Inputs(inputs.patches(), inputs.moments(), i -> 1 / gains[i]);
  }

  /** Of the attenuated input, by which the search for a block's scale weighs each error. */
  float[] variances() {
    return variances;
  }
}
