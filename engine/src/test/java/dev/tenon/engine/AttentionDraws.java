package dev.tenon.engine;

import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Composites.Attention;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.Arrays;
import java.util.List;

/** Draws attention, at lengths on both sides of each of its kernel's tiles, blocks and bands. */
final class AttentionDraws {
  private static final List<Integer> HEADS_FIRST = List.of(0, 2, 1, 3);

  private AttentionDraws() {}

  static Value attention(Trial t) {
    long queries = t.oneOf(1, t.between(2, 4), t.between(5, 20));
    long keys = t.oneOf(1, t.between(2, 40), 70);
    long depth = t.oneOf(1, 5, 16, 35);
    Value context =
        t.b.emit(
            new Attention(
                t.oneOf(Attention.Kind.values()),
                t.b.transpose(t.floats(2, queries, 3, depth), HEADS_FIRST),
                t.floats(2, t.oneOf(1, 3), keys, depth),
                t.floats(2, t.oneOf(1, 3), keys, t.oneOf(1, 4, 17, 48)),
                bias(t, 2, 3, queries, keys),
                1 / Math.sqrt((double) depth)));
    return t.flip() ? t.b.transpose(context, HEADS_FIRST) : t.epilogue(context);
  }

  /** Several blocks of keys, several bands of queries, or heads wider than the unrolled code. */
  static Value large(Trial t) {
    int kind = t.between(0, 2);
    long queries = kind == 1 ? t.between(289, 300) : t.between(1, 7);
    long keys = kind == 0 ? t.between(256, 530) : t.between(2, 9);
    long depth = kind == 2 ? t.between(257, 300) : 3;
    return t.b.emit(
        new Attention(
            t.oneOf(Attention.Kind.values()),
            t.floats(queries, depth),
            t.floats(keys, depth),
            t.floats(keys, kind == 2 ? t.between(257, 300) : 5),
            bias(t, queries, keys),
            1 / Math.sqrt((double) depth)));
  }

  /** Heads in groups that share their keys and values. */
  static Value grouped(Trial t) {
    long queries = t.oneOf(1, 1, 5);
    long group = t.between(2, 7);
    long keys = t.between(1, 30);
    return t.b.emit(
        new Attention(
            t.oneOf(Attention.Kind.values()),
            t.floats(2, 2, group, queries, 8),
            t.floats(2, 2, 1, keys, 8),
            t.floats(2, 2, 1, keys, 8),
            bias(t, 2, 2, group, queries, keys),
            0.4));
  }

  /**
   * None, numbers, or a mask that hides a run at either end of each row, or all of it, or spoils
   * it.
   */
  private static Value bias(Trial t, long... scores) {
    long[] sizes = Arrays.stream(scores).map(size -> t.between(0, 3) == 0 ? 1 : size).toArray();
    int kind = t.between(0, 3);
    if (kind == 0) return t.b.scalar(DType.F32, 0);
    if (kind == 1) return t.floats(Arrays.copyOfRange(sizes, t.between(0, 1), sizes.length));
    long keys = sizes[sizes.length - 1];
    float hidden =
        t.flip()
            ? Float.NEGATIVE_INFINITY
            : t.oneOf(-Float.MAX_VALUE, -Float.MAX_VALUE, Float.NaN, Float.POSITIVE_INFINITY);
    boolean padsLeft = t.flip();
    long[] edges = t.random.longs(Shape.of(sizes).count() / keys, 0, keys + 1).toArray();
    return t.input(
        Tensor.ofDoubles(
            TensorType.of(DType.F32, sizes),
            at -> (at % keys < edges[(int) (at / keys)]) == padsLeft ? hidden : 0));
  }
}
