package dev.tenon.formats.onnx.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Regions;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Checks.CheckedIndex;
import dev.tenon.core.nn.Composites.Norm;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.Indexing.Gather;
import dev.tenon.core.nn.Layout.Split;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.tensor.Shape;
import dev.tenon.formats.onnx.graph.LowersOnnx;
import dev.tenon.formats.onnx.graph.OnnxNode;
import java.util.List;

/**
 * ONNX Runtime's attention for decoders. Each sequence of the batch has its own length, and the
 * cache either grows with each call or is a buffer of a fixed size.
 */
final class GroupQueryLowerings {
  private static final int PAST_KEY = 3;
  private static final int PAST_VALUE = 4;
  private static final int LAST_POSITIONS = 5;
  private static final int TOTAL_LENGTH = 6;
  private static final int COSINES = 7;
  private static final int SINES = 8;
  private static final int POSITIONS = 9;
  private static final int BIAS = 10;
  private static final int SINKS = 11;
  private static final int KEY_SCALE = 12;
  private static final int VALUE_SCALE = 13;
  private static final int QUERY_NORM = 14;
  private static final int KEY_NORM = 15;

  private GroupQueryLowerings() {}

  @LowersOnnx("com.microsoft.GroupQueryAttention")
  static List<Value> attention(OnnxNode node, Builder b) {
    checkOptions(node);
    Heads fresh = unpacked(node, b);
    Value length = b.extent(fresh.query(), 2);
    Value total = b.reshape(node.sizes(TOTAL_LENGTH));
    Value lasts = b.reshapeTo(node.sizes(LAST_POSITIONS), b.extent(fresh.query(), 0));
    // A first prompt is padded on the right, and starts at 0 however short it is.
    Value first = b.equal(total, length);
    Value starts = b.select(first, b.index(0), b.sub(b.add(lasts, 1), length));
    Value positions = b.add(b.expandDims(starts, 1), b.iota(length));
    if (node.flag("do_rotary", false)) fresh = rotated(node, fresh, positions, first, b);
    Heads heads = cached(node, fresh, starts, total, b);
    Value last = b.along(0, 4, b.checked(lasts, b.extent(heads.key(), 2)));
    Value y = attendInWindow(node, heads, b.expandDims(b.expandDims(positions, 1), 3), last, b);
    return List.of(Heads.merge(y, b), heads.key(), heads.value());
  }

  /**
   * A query in the padding sees only real keys, and gives zeros if its window holds none.
   *
   * @param own the position of each query
   * @param last the last real position of each sequence
   */
  private static Value attendInWindow(
      OnnxNode node, Heads heads, Value own, Value last, Builder b) {
    Value keys = heads.keyPositions(b);
    Value newest = node.flag("causal", true) ? b.min(last, own) : last;
    Value allowed = b.compare(Compare.Kind.LESS_EQUAL, keys, newest);
    int window = node.integer("local_window_size", -1);
    if (window < 0) return attend(node, heads, allowed, b);
    Value oldest = b.add(own, 1 - window);
    allowed = b.and(allowed, b.compare(Compare.Kind.GREATER_EQUAL, keys, b.min(oldest, last)));
    Value y = attend(node, heads, allowed, b);
    return b.select(b.less(last, oldest), b.like(y, 0), y);
  }

  private static Value attend(OnnxNode node, Heads heads, Value allowed, Builder b) {
    Value bias = bias(node, heads, allowed, b);
    Value sinks = node.has(SINKS) ? node.input(SINKS) : null;
    if (sinks == null && node.integer("smooth_softmax", 0) == 1)
      sinks = b.zeros(heads.scoreType(), Shape.of(1));
    return sinks == null
        ? heads.attend(node, bias, b)
        : heads.mix(heads.weights(node, bias, sinks, b), b);
  }

  private static void checkOptions(OnnxNode node) {
    node.understands(
        KEY_NORM + 1,
        "num_heads",
        "kv_num_heads",
        "scale",
        "softcap",
        "causal",
        "local_window_size",
        "do_rotary",
        "rotary_interleaved",
        "smooth_softmax",
        "qk_output",
        "qk_norm_epsilon",
        "q_norm_epsilon",
        "k_norm_epsilon",
        "k_quant_type",
        "v_quant_type",
        "kv_cache_bit_width",
        "sliding_window_cache");
    if (node.has(KEY_SCALE)
        || node.has(VALUE_SCALE)
        || !node.text("k_quant_type", "NONE").equals("NONE")
        || !node.text("v_quant_type", "NONE").equals("NONE"))
      throw node.unsupported("a quantized cache");
    if (node.flag("sliding_window_cache", false)) throw node.unsupported("a cache that slides");
    int window = node.integer("local_window_size", -1);
    if (window == 0) throw node.unsupported("a window of 0 keys");
    if (window > 0 && !node.flag("causal", true)) throw node.unsupported("a window on both sides");
  }

  /** Without a key, the first input holds the heads of all three operands. */
  private static Heads unpacked(OnnxNode node, Builder b) {
    int count = node.integer("num_heads");
    int shared = node.integer("kv_num_heads");
    List<Value> parts =
        node.has(1)
            ? List.of(
                Heads.split(node.input(0), count, b),
                Heads.split(node.input(1), shared, b),
                Heads.split(node.input(2), shared, b))
            : b.emitAll(
                new Split(
                    Heads.split(node.input(0), count + 2 * shared, b),
                    b.indices(count, shared, shared),
                    1));
    Check.same(parts.get(0).dim(2), parts.get(1).dim(2), "the numbers of queries and new keys");
    return new Heads(
        normalized(node, parts.get(0), QUERY_NORM, "q_norm_epsilon", b),
        normalized(node, parts.get(1), KEY_NORM, "k_norm_epsilon", b),
        parts.get(2));
  }

  private static Value normalized(OnnxNode node, Value x, int scale, String epsilon, Builder b) {
    if (!node.has(scale)) return x;
    return b.emit(
        new Norm(
            Norm.Kind.RMS,
            x,
            node.input(scale),
            b.zeros(x.dtype(), Shape.of(x.dim(3))),
            node.real(epsilon, node.real("qk_norm_epsilon", 1e-6))));
  }

  /** Of the positions that are given with a first prompt, only the first counts. */
  private static Heads rotated(
      OnnxNode node, Heads heads, Value positions, Value first, Builder b) {
    if (node.has(POSITIONS)) {
      Value given = node.sizes(POSITIONS);
      Value offset = b.gather(b.flatten(given), b.index(0), 0);
      positions = b.select(first, b.add(positions, offset), given);
    }
    Rotation rotation =
        new Rotation(node.input(COSINES), node.input(SINES), node.flag("rotary_interleaved", false))
            .at(positions, b);
    return new Heads(
        rotation.apply(heads.query(), 1, b), rotation.apply(heads.key(), 1, b), heads.value());
  }

  /**
   * Puts the new keys and values after each sequence's own past. The usual call has a cache that
   * grows and no padding, and takes a branch that only concatenates. The outer condition is about
   * sizes alone, so it is settled as soon as they are known.
   */
  private static Heads cached(OnnxNode node, Heads fresh, Value starts, Value total, Builder b) {
    boolean hasPast = node.has(PAST_KEY) || node.has(PAST_VALUE);
    Value key = hasPast ? node.input(PAST_KEY) : b.slice(fresh.key(), 2, 0, 0);
    Value value = hasPast ? node.input(PAST_VALUE) : b.slice(fresh.value(), 2, 0, 0);
    Check.rank(key, 4);
    Value past = b.extent(key, 2);
    Regions.Body append =
        (on, _) -> {
          Heads all = fresh.after(key, value, on);
          return List.of(all.key(), all.value());
        };
    Regions.Body write =
        (on, _) -> {
          Value sources = sources(past, on.extent(fresh.key(), 2), starts, total, on);
          return List.of(
              gathered(key, fresh.key(), sources, on), gathered(value, fresh.value(), sources, on));
        };
    Regions.Body grow =
        (on, _) -> {
          Value full = on.reduce(Reduce.Kind.ALL, on.equal(starts, past), List.of(0), false);
          return Regions.ifElse(on, full, append, write);
        };
    Value grows = b.equal(total, b.add(past, b.extent(fresh.key(), 2)));
    List<Value> present = Regions.ifElse(b, grows, hasPast ? grow : append, write);
    return new Heads(fresh.query(), present.get(0), present.get(1));
  }

  /**
   * For each sequence and each place in its new cache, a position in the past entries followed by
   * the new ones and a zero. Spare places take the zero, so a stale NaN cannot reach the result.
   */
  private static Value sources(Value past, Value length, Value starts, Value total, Builder b) {
    Value capacity = b.max(past, total);
    Value latest = b.min(past, b.sub(capacity, length));
    Value start =
        b.expandDims(b.checked(CheckedIndex.Kind.CACHE_START, starts, b.add(latest, 1)), 1);
    Value places = b.iota(capacity);
    return b.select(
        b.less(places, start), places, b.add(past, b.min(b.sub(places, start), length)));
  }

  private static Value gathered(Value past, Value fresh, Value sources, Builder b) {
    Value all = b.concat(List.of(past, b.pad(fresh, 2, b.index(0), b.index(1), 0)), 2);
    return b.emit(new Gather(all, sources, 2, 1));
  }

  private static Value bias(OnnxNode node, Heads heads, Value allowed, Builder b) {
    if (!node.has(BIAS)) return heads.bias(allowed, Double.NEGATIVE_INFINITY, b);
    Value given = b.cast(node.input(BIAS), heads.scoreType());
    Check.rank(given, 4);
    // The bias covers the keys so far, and a fixed buffer has room for more.
    given = b.pad(given, 3, b.index(0), b.sub(b.extent(heads.key(), 2), b.extent(given, 3)), 0);
    return b.select(allowed, given, b.like(given, Double.NEGATIVE_INFINITY));
  }
}
