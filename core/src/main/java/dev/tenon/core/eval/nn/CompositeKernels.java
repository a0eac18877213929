package dev.tenon.core.eval.nn;

import dev.tenon.core.eval.kernel.Evaluates;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Composites.Attention;
import dev.tenon.core.nn.Composites.Norm;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Reductions.Softmax;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;
import dev.tenon.core.tensor.TensorType;

/** Reference kernels of norms and attention. */
final class CompositeKernels {
  private CompositeKernels() {}

  @Evaluates
  static Tensor norm(Norm op, TensorType type) {
    Tensor x = op.input().tensor();
    long length = x.shape().size(-1);
    TensorBuffer out = new TensorBuffer(type);
    for (long first = 0; first < out.count(); first += length) {
      double mean = 0;
      if (op.kind() == Norm.Kind.LAYER) {
        for (long i = 0; i < length; i++) mean += x.getDouble(first + i);
        mean /= (double) length;
      }
      double root = Math.sqrt(squares(x, first, length, mean) / (double) length + op.epsilon());
      for (long i = 0; i < length; i++) {
        double unit = (x.getDouble(first + i) - mean) / root;
        out.setDouble(
            first + i, unit * op.scale().tensor().getDouble(i) + op.offset().tensor().getDouble(i));
      }
    }
    return out.freeze();
  }

  private static double squares(Tensor x, long first, long length, double center) {
    double sum = 0;
    for (long i = first; i < first + length; i++) {
      double d = x.getDouble(i) - center;
      sum += d * d;
    }
    return sum;
  }

  @Evaluates
  static Tensor attention(Attention op, TensorType unused) {
    Value scale = Value.of(Tensor.scalar(op.query().dtype(), op.scale()));
    Value scores = step(new MatMul(op.query(), op.key(), false, true));
    scores = step(new Binary(Binary.Kind.MUL, scores, scale));
    scores = step(new Binary(Binary.Kind.ADD, scores, op.bias()));
    Value weights = step(new Softmax(Softmax.Kind.SOFTMAX, scores));
    if (op.kind() == Attention.Kind.SAFE_ATTENTION) {
      Tensor shares = weights.tensor().resolved();
      weights =
          Value.of(
              Tensor.ofDoubles(
                  shares.type(), i -> Double.isNaN(shares.getDouble(i)) ? 0 : shares.getDouble(i)));
    }
    return step(new MatMul(weights, op.value(), false, false)).tensor();
  }

  private static Value step(Op op) {
    return Value.of(NnKernels.TABLE.fold(op).getFirst());
  }
}
