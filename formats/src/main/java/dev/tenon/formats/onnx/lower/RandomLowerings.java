package dev.tenon.formats.onnx.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Randoms.Multinomial;
import dev.tenon.core.nn.Randoms.RandomFill;
import dev.tenon.core.tensor.DType;
import dev.tenon.formats.onnx.graph.LowersOnnx;
import dev.tenon.formats.onnx.graph.OnnxNode;

/** Random numbers. ONNX fixes their distribution, and leaves the generator to each runtime. */
final class RandomLowerings {
  private RandomLowerings() {}

  @LowersOnnx({"RandomUniform", "RandomUniformLike"})
  static Value uniform(OnnxNode node, Builder b) {
    double low = node.real("low", 0);
    return scaled(node, RandomFill.Kind.UNIFORM, node.real("high", 1) - low, low, b);
  }

  @LowersOnnx({"RandomNormal", "RandomNormalLike"})
  static Value normal(OnnxNode node, Builder b) {
    return scaled(node, RandomFill.Kind.NORMAL, node.real("scale", 1), node.real("mean", 0), b);
  }

  private static Value scaled(
      OnnxNode node, RandomFill.Kind kind, double scale, double offset, Builder b) {
    boolean like = node.type().endsWith("Like");
    Value shape = like ? b.shapeOf(node.input(0)) : b.indices(node.integers("shape"));
    DType type = node.dtype("dtype", like ? node.input(0).dtype() : DType.F32);
    return b.add(b.mul(draw(node, kind, shape, type, b), scale), offset);
  }

  @LowersOnnx("Bernoulli")
  static Value bernoulli(OnnxNode node, Builder b) {
    Value chance = ReductionLowerings.wide(node.input(0), b);
    Value drawn = draw(node, RandomFill.Kind.UNIFORM, b.shapeOf(chance), chance.dtype(), b);
    return b.cast(b.less(drawn, chance), node.dtype("dtype", node.input(0).dtype()));
  }

  @LowersOnnx("Multinomial")
  static Value multinomial(OnnxNode node, Builder b) {
    Value count = b.index(node.integer("sample_size", 1));
    DType type = node.dtype("dtype", DType.I32);
    return b.emit(new Multinomial(node.input(0), count, type, seed(node), 0));
  }

  private static Value draw(
      OnnxNode node, RandomFill.Kind kind, Value shape, DType type, Builder b) {
    return b.emit(new RandomFill(kind, shape, type, seed(node), 0));
  }

  /** To the IR 0 means that there is no seed, so a bit above the float's own is set. */
  private static long seed(OnnxNode node) {
    if (!node.has("seed")) return 0;
    return 1L << Float.SIZE
        | Integer.toUnsignedLong(Float.floatToIntBits((float) node.real("seed", 0)));
  }
}
