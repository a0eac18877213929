package dev.tenon.engine;

import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.Indexing.Gather;
import dev.tenon.core.nn.Integers.DequantizeRows;
import dev.tenon.core.nn.Integers.Hybrid;
import dev.tenon.core.nn.Integers.RoundBlocks;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;

/** Draws layers and embeddings whose weights have a scale for each block of a row. */
final class BlockDraws {
  private BlockDraws() {}

  static Value layer(Trial t) {
    int blockSize = t.oneOf(8, 16, 24, 32, 64);
    Value x = input(t, blockSize);
    boolean hybrid = t.between(0, 3) == 0;
    Value weights = weights(t, t.channels(), x.shape().size(-1), blockSize, hybrid);
    return t.epilogue(
        hybrid
            ? t.b.emit(new Hybrid(new FullyConnected(x, weights, bias(t, weights)), true))
            : dense(t, x, weights));
  }

  /** Sometimes the rounded input has another user, or other blocks than the weights. */
  static Value roundedLayer(Trial t) {
    int blockSize = t.oneOf(8, 16, 32, 32, 48, 128);
    int rounded = t.between(0, 7) == 0 ? blockSize / 2 : blockSize;
    Value x = t.b.emit(new RoundBlocks(input(t, blockSize), rounded));
    long depth = x.shape().size(-1);
    if (t.between(0, 7) == 0)
      return t.b.add(x, dense(t, x, weights(t, depth, depth, blockSize, false)));
    return t.epilogue(dense(t, x, weights(t, t.channels(), depth, blockSize, false)));
  }

  /** Of an input whose rows have whole blocks of 32. */
  static Value anyLayer(Trial t, Value x) {
    boolean hybrid = t.between(0, 3) == 0;
    Value weights = weights(t, t.channels(), x.shape().size(-1), 32, hybrid);
    if (hybrid) return t.b.emit(new Hybrid(new FullyConnected(x, weights, bias(t, weights)), true));
    Value y = dense(t, t.between(0, 2) == 0 ? x : t.b.emit(new RoundBlocks(x, 32)), weights);
    return t.b.add(y, t.b.slice(x, x.rank() - 1, 0, 1));
  }

  /** The largest sums that the integer lanes can get, beside rows of zeros, NaN and infinity. */
  static Value extremes(Trial t) {
    DType storage = t.oneOf(DType.I4, DType.I8);
    double[] rows = {1, -1, 0, 1e-38, Double.NaN, Double.POSITIVE_INFINITY, 2};
    Tensor x =
        Tensor.ofDoubles(
            TensorType.of(DType.F32, rows.length, 128),
            i -> i / 128 < 4 || i % 128 == 77 ? rows[(int) (i / 128)] : 1);
    Quantization grid =
        Quantization.of(
            Tensor.scalar(DType.F32, 0.25).splat(Shape.of(4)),
            Tensor.scalar(storage, 0).splat(Shape.of(4)),
            1,
            64);
    Tensor weights =
        Tensor.ofLongs(
            new TensorType(storage, Shape.of(2, 128), grid),
            i -> i < 128 ? storage.max() : storage.min());
    return dense(t, t.b.emit(new RoundBlocks(t.input(x), 64)), Value.of(weights));
  }

  /** Enough work for several threads, and enough rows for several bands. */
  static Value large(Trial t) {
    boolean tall = t.flip();
    Value x = t.b.emit(new RoundBlocks(t.floats(tall ? 1100 : 9, tall ? 64 : 256), 32));
    return dense(t, x, weights(t, tall ? 3 : 150, x.shape().size(-1), 32, false));
  }

  /** An embedding, with an output layer that is tied to it. */
  static Value embedding(Trial t) {
    int blockSize = t.oneOf(8, 32);
    int words = t.channels();
    boolean hybrid = t.flip();
    Value table = weights(t, words, (long) blockSize * t.between(1, 3), blockSize, hybrid);
    Value ids =
        t.input(
            Tensor.ofLongs(
                TensorType.of(t.oneOf(DType.I32, DType.I64), 2, 3), _ -> t.between(0, words - 1)));
    Value rows =
        t.b.emit(
            hybrid
                ? new DequantizeRows(table, ids)
                : new Gather(t.b.emit(new Dequantize(table)), ids, 0, 0));
    return t.flip() ? rows : dense(t, rows, table);
  }

  /** With a scale for each row, and not for each block. */
  static Value byteEmbedding(Trial t) {
    Value table = t.quantizedWeights(t.oneOf(DType.I4, DType.I8, DType.U8), 0, 9, 2, t.channels());
    Value ids = t.input(Tensor.ofLongs(TensorType.of(DType.I32, 4), _ -> t.between(0, 8)));
    return t.b.emit(new DequantizeRows(table, ids));
  }

  private static Value input(Trial t, int blockSize) {
    return t.floats(
        t.between(1, 2), t.oneOf(1, 1, 2, 5, 11, 19), (long) blockSize * t.between(1, 3));
  }

  private static Value dense(Trial t, Value x, Value weights) {
    return t.b.emit(new FullyConnected(x, t.b.emit(new Dequantize(weights)), bias(t, weights)));
  }

  private static Value bias(Trial t, Value weights) {
    return t.weights(t.between(0, 1), weights.shape().size(0));
  }

  /** Scales are f16 or f32, and may be negative except in a hybrid op. */
  private static Value weights(Trial t, long channels, long depth, int blockSize, boolean hybrid) {
    DType storage = t.oneOf(DType.I4, DType.I4, DType.I8);
    long blocks = channels * depth / blockSize;
    double size = 0.5 / (double) storage.max() / Math.sqrt((double) depth);
    Tensor scales =
        Tensor.ofDoubles(
            TensorType.of(t.oneOf(DType.F16, DType.F32), blocks),
            _ -> size * t.random.nextDouble(hybrid ? 0 : -1, 1));
    int spread = t.oneOf(0, 0, 7);
    int middle = spread > 0 ? 0 : t.oneOf(0, 0, -3);
    Tensor zeros =
        Tensor.ofLongs(TensorType.of(storage, blocks), _ -> middle + t.between(-spread, spread));
    return Value.of(
        Tensor.ofLongs(
            new TensorType(
                storage, Shape.of(channels, depth), Quantization.of(scales, zeros, 1, blockSize)),
            _ -> t.random.nextLong(storage.min(), storage.max() + 1)));
  }
}
