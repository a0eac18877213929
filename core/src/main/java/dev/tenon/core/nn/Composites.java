package dev.tenon.core.nn;

import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Mnemonic;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.TensorType;

/**
 * Formulas that models spell out in arithmetic, and that a runtime computes faster in one piece.
 * The optimizer finds them, and a target that lacks one decomposes it again.
 */
public final class Composites {
  private Composites() {}

  /**
   * {@code d / sqrt(mean(d^2) + epsilon) * scale + offset} along the last axis. The scale and the
   * offset are vectors as long as that axis.
   */
  @Mnemonic("nn.*_norm")
  public record Norm(Kind kind, Value input, Value scale, Value offset, double epsilon)
      implements Op.Rowwise {
    /** What d is. */
    public enum Kind {
      /** The input less its mean. */
      LAYER,
      /** The input itself. */
      RMS
    }

    @Override
    public TensorType infer() {
      Shape shape = Check.leastRank(input, 1);
      Check.shape(scale, Shape.of(shape.dim(-1)));
      Check.shape(offset, Shape.of(shape.dim(-1)));
      return new TensorType(Check.type(DType::isFloat, input, scale, offset), shape);
    }
  }

  /**
   * {@code softmax(query key' * scale + bias) value}, on [..., queries, depth], [..., keys, depth]
   * and [..., keys, width]. The leading axes broadcast.
   *
   * @param bias broadcasts with the scores, but has no more axes; a scalar 0 where there is no mask
   */
  @Mnemonic("nn.*")
  public record Attention(Kind kind, Value query, Value key, Value value, Value bias, double scale)
      implements Op.Single {
    /** What becomes of a row whose softmax is NaN, as it is when -inf masks all of its keys. */
    public enum Kind {
      /** Its result is NaN. */
      ATTENTION,
      /** Its weights are 0, as in PyTorch. */
      SAFE_ATTENTION
    }

    public Attention(Value query, Value key, Value value, Value bias, double scale) {
      this(Kind.ATTENTION, query, key, value, bias, scale);
    }

    @Override
    public TensorType infer() {
      Check.type(DType::isFloat, query, key, value, bias);
      TensorType scores = new Layers.MatMul(query, key, false, true).infer();
      Check.that(
          bias.rank() <= scores.shape().rank(),
          "the bias %s does not fit scores of %s",
          bias,
          scores);
      TensorType biased = scores.with(scores.shape().broadcast(bias.shape()));
      return new Layers.MatMul(Value.parameter(biased), value, false, false).infer();
    }
  }
}
