package dev.tenon.formats.onnx.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Composites.Norm;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.tensor.DType;
import dev.tenon.formats.onnx.graph.LowersOnnx;
import dev.tenon.formats.onnx.graph.OnnxNode;
import java.util.List;

/** The norms and activations that ONNX Runtime's optimizer fuses with the sums before them. */
final class FusedLowerings {
  /** The default of the ops that come from BERT. */
  private static final double BERT_EPSILON = 1e-12;

  private FusedLowerings() {}

  @LowersOnnx({"com.microsoft.Gelu", "com.microsoft.BiasGelu", "com.microsoft.FastGelu"})
  static Value gelu(OnnxNode node, Builder b) {
    node.understands(2);
    Unary.Kind kind = node.type().equals("FastGelu") ? Unary.Kind.GELU_TANH : Unary.Kind.GELU;
    return b.unary(kind, plus(node, node.input(0), 1, b));
  }

  @LowersOnnx("com.microsoft.QuickGelu")
  static Value quickGelu(OnnxNode node, Builder b) {
    node.understands(1, "alpha");
    Value x = node.input(0);
    return b.mul(x, b.unary(Unary.Kind.SIGMOID, b.mul(x, node.real("alpha", 1.702))));
  }

  @LowersOnnx("com.microsoft.BiasSplitGelu")
  static Value splitGelu(OnnxNode node, Builder b) {
    node.understands(2);
    Value x = b.add(node.input(0), node.input(1));
    List<Value> halves = b.split(x, Check.axis(-1, x.rank()), 2);
    return b.mul(halves.get(0), b.unary(Unary.Kind.GELU, halves.get(1)));
  }

  @LowersOnnx("com.microsoft.BiasAdd")
  static Value biasAdd(OnnxNode node, Builder b) {
    node.understands(3);
    return b.add(b.add(node.input(0), node.input(1)), node.input(2));
  }

  /** An RMS norm, which ONNX Runtime registers in ONNX's own domain. */
  @LowersOnnx("SimplifiedLayerNormalization")
  static Value rmsNorm(OnnxNode node, Builder b) {
    node.understands(2, "axis", "epsilon", "stash_type");
    return NormLowerings.rmsNorm(node, b);
  }

  /** Gives the result, the mean, the inverse of the deviation, and the sum that was normalized. */
  @LowersOnnx({
    "com.microsoft.SkipLayerNormalization",
    "com.microsoft.SkipSimplifiedLayerNormalization"
  })
  static List<Value> skipNorm(OnnxNode node, Builder b) {
    boolean centred = node.type().equals("SkipLayerNormalization");
    int bias = centred ? 4 : 3;
    node.understands(bias + 1, "epsilon");
    Value sum = b.add(plus(node, node.input(0), bias, b), node.input(1));
    Value scale = node.input(2);
    Value offset = centred && node.has(3) ? node.input(3) : b.zeros(sum.dtype(), scale.shape());
    double epsilon = node.real("epsilon", BERT_EPSILON);
    Value y =
        b.emit(new Norm(centred ? Norm.Kind.LAYER : Norm.Kind.RMS, sum, scale, offset, epsilon));
    Value wide = b.cast(sum, DType.F32);
    List<Integer> last = List.of(sum.rank() - 1);
    Value mean =
        centred
            ? b.reduce(Reduce.Kind.MEAN, wide, last, true)
            : b.broadcastTo(b.like(wide, 0), b.shapeOf(b.slice(wide, sum.rank() - 1, 0, 1)));
    Value squares = b.unary(Unary.Kind.SQUARE, b.sub(wide, mean));
    Value variance = b.reduce(Reduce.Kind.MEAN, squares, last, true);
    return List.of(y, mean, b.unary(Unary.Kind.RSQRT, b.add(variance, epsilon)), sum);
  }

  /** Gives the result, the number of tokens that each mask keeps, and the sum of the embeddings. */
  @LowersOnnx("com.microsoft.EmbedLayerNormalization")
  static List<Value> embedNorm(OnnxNode node, Builder b) {
    node.understands(9, "epsilon", "mask_index_type");
    Value words = node.input(0);
    Check.rank(words, 2);
    Value positions = node.has(8) ? node.input(8) : b.positions(words, 1);
    Value sum = b.add(b.gather(node.input(2), words, 0), b.gather(node.input(3), positions, 0));
    if (node.has(1)) sum = b.add(sum, b.gather(node.input(4), node.input(1), 0));
    double epsilon = node.real("epsilon", BERT_EPSILON);
    Value y = b.emit(new Norm(Norm.Kind.LAYER, sum, node.input(5), node.input(6), epsilon));
    Value lengths =
        node.has(7)
            ? b.reduce(
                Reduce.Kind.SUM, b.cast(b.equal(node.input(7), 1), DType.I32), List.of(1), false)
            : b.broadcastTo(b.index(0), b.extents(words, 0, 1));
    return List.of(y, lengths, sum);
  }

  /** Gives the result, and the sum that was normalized. An {@code activation} of 1 is SiLU. */
  @LowersOnnx({"com.microsoft.GroupNorm", "com.microsoft.SkipGroupNorm"})
  static List<Value> groupNorm(OnnxNode node, Builder b) {
    node.understands(5, "groups", "epsilon", "activation", "channels_last");
    int activation = node.integer("activation");
    if (activation != 0 && activation != 1) throw node.unsupported("activation %d", activation);
    int channels = node.flag("channels_last", true) ? 3 : 1;
    Check.rank(node.input(0), 4);
    Value sum = b.moveAxis(node.input(0), channels, 3);
    if (node.has(3)) {
      if (channels != 3) throw node.unsupported("a skip with the channels first");
      Value skip = node.input(3);
      sum = b.add(sum, skip.rank() == 2 ? b.expandDims(b.expandDims(skip, 1), 1) : skip);
    }
    sum = plus(node, sum, 4, b);
    Value y =
        NormLowerings.normalizeGroups(
            node, b, NormLowerings.widened(b, sum), node.integer("groups"), false);
    if (activation == 1) y = b.mul(y, b.unary(Unary.Kind.SIGMOID, y));
    return List.of(b.moveAxis(b.cast(y, sum.dtype()), 3, channels), sum);
  }

  private static Value plus(OnnxNode node, Value x, int optional, Builder b) {
    return node.has(optional) ? b.add(x, node.input(optional)) : x;
  }
}
