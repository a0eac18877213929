package dev.tenon.engine;

import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Integers.Quantized;
import dev.tenon.core.nn.Layout;
import dev.tenon.core.nn.Rearrangements.Dilate;
import dev.tenon.core.nn.Reductions.Softmax;
import dev.tenon.core.tensor.DType;
import dev.tenon.engine.LayerDraws.Form;
import java.util.List;
import java.util.function.Function;

/** Each tuned kernel, with a way to draw a program that needs it. */
enum Subject {
  UNARY(
      "map",
      t ->
          t.b.unary(
              t.oneOf(
                  Unary.Kind.NEG,
                  Unary.Kind.SQUARE,
                  Unary.Kind.TANH,
                  Unary.Kind.HARD_SWISH,
                  Unary.Kind.SOFTPLUS,
                  Unary.Kind.EXP),
              t.floats(t.sizes(t.between(1, 4), 4, t.channels())))),
  BROADCAST("map", OpDraws::broadcast),
  CROWDED_FORMULA("product", OpDraws::crowded),
  INTEGERS("map", OpDraws::integers),
  FULLY_CONNECTED(
      "product",
      t ->
          LayerDraws.layer(
              t,
              Form.any(t),
              new long[] {t.between(1, 3), t.oneOf(1, 5, 14), t.channels()},
              LayerDraws::fullyConnected)),
  CONV(
      "product",
      t ->
          LayerDraws.layer(
              t,
              Form.any(t),
              LayerDraws.image(t, t.oneOf(1, 2, 2, 2, 3), t.oneOf(1, 3, 4, 10, 18)),
              LayerDraws::conv)),
  TRANSPOSED_CONV(
      "product",
      t ->
          LayerDraws.layer(
              t,
              t.oneOf(Form.FLOAT, Form.INT8, Form.HALF),
              t.sizes(t.oneOf(3, 4, 4, 5), 4, t.oneOf(1, 3, 10)),
              LayerDraws::transposedConv)),
  DEPTHWISE(
      "sliding",
      t ->
          LayerDraws.layer(
              t,
              Form.any(t),
              new long[] {
                t.between(1, 2), t.between(9, 11), t.oneOf(9, 14, 45), t.oneOf(1, 7, 16, 19)
              },
              LayerDraws::depthwise)),
  LONG_DEPTHWISE("product", LayerDraws::longDepthwise),
  EXPANDED_DEPTHWISE("product, sliding", LayerDraws::expanded),
  SEVEN_BITS("product", LayerDraws::sevenBits),
  DEEP_BYTES("product", LayerDraws::deepBytes),
  WINOGRAD("winograd", LayerDraws::winograd),
  BLOCK_LAYER("block product", BlockDraws::layer),
  ROUNDED_BLOCK_LAYER("round blocks", BlockDraws::roundedLayer),
  EXTREME_BLOCK_LAYER("block product", BlockDraws::extremes),
  LARGE_BLOCK_LAYER("block product", BlockDraws::large),
  BLOCK_EMBEDDING("embedding", BlockDraws::embedding),
  BYTE_EMBEDDING("embedding", BlockDraws::byteEmbedding),
  MATMUL("product", OpDraws::matMul),
  ATTENTION("attention", AttentionDraws::attention),
  LARGE_ATTENTION("attention", AttentionDraws::large),
  GROUPED_ATTENTION("attention", AttentionDraws::grouped),
  POOL("sliding", OpDraws::pool),
  VOLUME_POOL("sliding", OpDraws::volumePool),
  REDUCE("", OpDraws::reduce),
  SOFTMAX(
      "rows",
      t ->
          t.epilogue(
              t.b.emit(
                  new Softmax(
                      t.oneOf(Softmax.Kind.values()),
                      t.floats(t.sizes(t.between(1, 3), 4, t.oneOf(1, 5, 32, 150))))))),
  NORM("rows", OpDraws::norm),
  QUANTIZED_ELEMENTWISE("", OpDraws::quantizedElementwise),
  QUANTIZED_SWISH("map", OpDraws::quantizedSwish),
  RESIZE("resize", OpDraws::resize),
  TRANSPOSE("", OpDraws::transpose),
  JOIN_AND_PAD("", OpDraws::joinAndPad),
  MIRROR_PAD(
      "pad",
      t ->
          t.b.emit(
              new Layout.MirrorPad(
                  t.floats(3, 4, t.between(3, 20)),
                  t.b.reshape(t.b.indices(t.several(6, 0, 2)), 3, 2),
                  t.flip()))),
  DILATE(
      "pad",
      t -> {
        Value x = t.floats(3, t.between(1, 4), t.between(2, 20));
        return t.b.emit(new Dilate(x, t.b.like(x, 1.5), t.several(3, 1, 3)));
      }),
  RESCALING_JOIN(
      "concat",
      t ->
          t.b.emit(
              Quantized.of(
                  new Layout.Concat(
                      List.of(t.quantized(DType.U8, 3, 11), t.quantized(DType.U8, 3, 11)),
                      t.between(0, 1)),
                  DType.U8,
                  t.grid(DType.U8, 0.02)))),
  ARG_REDUCE("rows", OpDraws::argReduce),
  ONE_HOT("index", OpDraws::oneHot),
  COUNTED_TRUTH("map", OpDraws::countedTruth),
  GATHER_ND("index", ScalarDraws::gatherNd),
  INDEXING("index", OpDraws::indexing),
  TRANSPOSED_WEIGHTS("product", LayerDraws::transposedWeights),
  SCATTER("index", ScalarDraws::scatter),
  INTEGER_LSTM("lstm", OpDraws::lstm),
  LOOP("jump", OpDraws::loop);

  /** Part of the name of a kernel that must run. */
  final String kernel;

  final Function<Trial, Value> draw;

  Subject(String kernel, Function<Trial, Value> draw) {
    this.kernel = kernel;
    this.draw = draw;
  }
}
