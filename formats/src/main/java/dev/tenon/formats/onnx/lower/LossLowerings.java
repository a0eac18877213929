package dev.tenon.formats.onnx.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Indexing.Gather;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Reductions.Softmax;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.formats.onnx.graph.LowersOnnx;
import dev.tenon.formats.onnx.graph.OnnxNode;
import java.util.List;
import java.util.function.UnaryOperator;

/** Classification losses, over scores of [batch, classes, ...]. */
final class LossLowerings {
  private enum Reduction {
    NONE,
    SUM,
    MEAN
  }

  private LossLowerings() {}

  @LowersOnnx("NegativeLogLikelihoodLoss")
  static Value negativeLogLikelihood(OnnxNode node, Builder b) {
    return loss(node, classesLast(node, b), b);
  }

  @LowersOnnx("SoftmaxCrossEntropyLoss")
  static List<Value> crossEntropy(OnnxNode node, Builder b) {
    Value logs = b.emit(new Softmax(Softmax.Kind.LOG_SOFTMAX, classesLast(node, b)));
    return List.of(loss(node, logs, b), b.moveAxis(logs, logs.rank() - 1, 1));
  }

  private static Value classesLast(OnnxNode node, Builder b) {
    return b.moveAxis(node.input(0), 1, Check.leastRank(node.input(0), 2).rank() - 1);
  }

  /** A mean divides by the weights of the labels that are not ignored. */
  private static Value loss(OnnxNode node, Value logs, Builder b) {
    int last = logs.rank() - 1;
    Value labels = node.sizes(1);
    Check.shape(labels, logs.shape().slice(0, last));
    Value ignored =
        node.has("ignore_index")
            ? b.equal(labels, node.integer("ignore_index"))
            : b.scalar(DType.BOOL, 0);
    labels = b.checked(b.select(ignored, b.index(0), labels), b.extent(logs, last));
    Value weights =
        node.has(2)
            ? b.gather(node.input(2), labels, 0)
            : b.broadcastTo(b.like(logs, 1), b.shapeOf(labels));
    Value picked =
        b.squeeze(b.emit(new Gather(logs, b.expandDims(labels, last), last, last)), last);
    Value zero = b.like(logs, 0);
    Value losses = b.select(ignored, zero, b.neg(b.mul(picked, weights)));
    UnaryOperator<Value> total =
        x -> b.reduce(Reduce.Kind.SUM, ReductionLowerings.wide(x, b), Axes.range(0, last), false);
    Value result =
        switch (node.choice("reduction", Reduction.MEAN)) {
          case NONE -> losses;
          case SUM -> total.apply(losses);
          case MEAN -> b.div(total.apply(losses), total.apply(b.select(ignored, zero, weights)));
        };
    return b.cast(result, logs.dtype());
  }
}
