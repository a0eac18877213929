package dev.tenon.formats.tensorflow.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Indexing.Gather;
import dev.tenon.core.nn.Indexing.OneHot;
import dev.tenon.core.nn.Reductions.LocalResponseNorm;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Reductions.Softmax;
import dev.tenon.core.tensor.Axes;
import dev.tenon.formats.tensorflow.graph.Lowers;
import dev.tenon.formats.tensorflow.graph.TfNode;
import java.util.List;
import java.util.function.UnaryOperator;

/** Batch normalization and softmax. */
final class NormalizationOps {
  private NormalizationOps() {}

  /** It becomes a multiply and an add, which the optimizer folds into the layer before. */
  @Lowers(
      value = {"FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"},
      outputs = {
        "y",
        "batch_mean",
        "batch_variance",
        "reserve_space_1",
        "reserve_space_2",
        "reserve_space_3"
      })
  static List<Value> batchNorm(TfNode node, Builder b) {
    Value x =
        b.cast(node.input(0), node.input(1).dtype()); // It may be f16 while the statistics are f32.
    int channel = DataFormat.of(node, Check.leastRank(x, 2).rank()).channelAxis();
    UnaryOperator<Value> spread = vector -> b.along(channel, x.rank(), vector);
    Value mean = node.input(3);
    Value variance = node.input(4);
    Value runningMean = mean;
    Value runningVariance = variance;
    if (node.flag("is_training", true)) {
      List<Integer> others = Axes.others(List.of(channel), x.rank());
      mean = b.reduce(Reduce.Kind.MEAN, x, others, false);
      variance =
          b.reduce(
              Reduce.Kind.MEAN,
              b.binary(Binary.Kind.SQUARED_DIFFERENCE, x, spread.apply(mean)),
              others,
              false);
      Value count = b.cast(b.extent(x, others), x.dtype());
      Value unbiased =
          b.mul(variance, b.div(count, b.clamp(b.add(count, -1), 1, Double.POSITIVE_INFINITY)));
      float rate = node.real("exponential_avg_factor", 1);
      runningMean = rate == 1 ? mean : b.add(b.mul(runningMean, 1 - rate), b.mul(mean, rate));
      runningVariance =
          rate == 1 ? unbiased : b.add(b.mul(runningVariance, 1 - rate), b.mul(unbiased, rate));
    }
    Value gain =
        b.mul(
            node.input(1), b.unary(Unary.Kind.RSQRT, b.add(variance, node.real("epsilon", 1e-4f))));
    Value y =
        b.add(b.mul(x, spread.apply(gain)), spread.apply(b.sub(node.input(2), b.mul(mean, gain))));
    // The last output only serves a GPU's gradient, which takes it as an input.
    return List.of(
        b.cast(y, node.input(0).dtype()),
        runningMean,
        runningVariance,
        mean,
        variance,
        b.like(mean, 0));
  }

  @Lowers({"Softmax", "LogSoftmax"})
  static Value softmax(TfNode node, Builder b) {
    Softmax.Kind kind = node.is("Softmax") ? Softmax.Kind.SOFTMAX : Softmax.Kind.LOG_SOFTMAX;
    return b.emit(new Softmax(kind, node.input(0)));
  }

  @Lowers("BatchNormWithGlobalNormalization")
  static Value globalBatchNorm(TfNode node, Builder b) {
    Value gain =
        b.unary(Unary.Kind.RSQRT, b.add(node.input(2), node.attribute("variance_epsilon").getF()));
    if (node.flag("scale_after_normalization", false)) gain = b.mul(gain, node.input(4));
    return b.add(b.mul(node.input(0), gain), b.sub(node.input(3), b.mul(node.input(1), gain)));
  }

  @Lowers("LRN")
  static Value localResponseNorm(TfNode node, Builder b) {
    return b.emit(
        new LocalResponseNorm(
            node.input(0),
            node.integer("depth_radius", 5),
            node.real("bias", 1),
            node.real("alpha", 1),
            node.real("beta", 0.5f)));
  }

  @Lowers(
      value = "SoftmaxCrossEntropyWithLogits",
      outputs = {"loss", "backprop"})
  static List<Value> crossEntropy(TfNode node, Builder b) {
    Value logs = b.emit(new Softmax(Softmax.Kind.LOG_SOFTMAX, node.input(0)));
    Value terms = b.mul(node.input(1), logs);
    Check.rank(terms, 2);
    return List.of(
        b.neg(b.reduce(Reduce.Kind.SUM, terms, List.of(1), false)),
        b.sub(b.exp(logs), node.input(1)));
  }

  @Lowers(
      value = "SparseSoftmaxCrossEntropyWithLogits",
      outputs = {"loss", "backprop"})
  static List<Value> sparseCrossEntropy(TfNode node, Builder b) {
    Check.rank(node.input(0), 2);
    Value logs = b.emit(new Softmax(Softmax.Kind.LOG_SOFTMAX, node.input(0)));
    Value wanted =
        b.emit(new OneHot(node.input(1), b.extent(logs, 1), b.like(logs, 1), b.like(logs, 0), 1));
    return List.of(
        b.neg(b.emit(new Gather(logs, node.input(1), 1, 1))), b.sub(b.exp(logs), wanted));
  }
}
