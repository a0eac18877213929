package dev.tenon.formats.onnx.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.collect.Lists;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.nn.Layout.Pack;
import dev.tenon.core.nn.Layout.Split;
import dev.tenon.core.nn.Layout.Unpack;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.formats.onnx.graph.LowersOnnx;
import dev.tenon.formats.onnx.graph.OnnxNode;
import java.util.List;
import java.util.function.BiFunction;
import java.util.function.IntFunction;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** ONNX's attention, and ONNX Runtime's two ops whose cache only grows. */
final class AttentionLowerings {
  private static final double NEVER = Double.NEGATIVE_INFINITY;

  private AttentionLowerings() {}

  /** A query that may see no key gives zeros, as in PyTorch, and not NaN. */
  @LowersOnnx("Attention")
  static List<Value> attention(OnnxNode node, Builder b) {
    boolean flat = node.input(0).rank() == 3;
    Heads heads =
        flat
            ? new Heads(
                Heads.split(node.input(0), node.integer("q_num_heads"), b),
                Heads.split(node.input(1), node.integer("kv_num_heads"), b),
                Heads.split(node.input(2), node.integer("kv_num_heads"), b))
            : new Heads(node.input(0), node.input(1), node.input(2));
    if (node.has(4) || node.has(5)) heads = heads.after(node.input(4), node.input(5), b);
    Value bias = bias(node, heads, b);
    UnaryOperator<Value> finish = x -> x;
    if (node.has(3) || node.has(6)) {
      Value blind = b.equal(b.reduce(Reduce.Kind.MAX, bias, List.of(bias.rank() - 1), true), NEVER);
      finish = x -> b.select(blind, b.like(x, 0), x);
      bias = finish.apply(bias);
    }
    Value y = finish.apply(heads.attend(node, bias, b));
    List<Value> results = List.of(flat ? Heads.merge(y, b) : y, heads.key(), heads.value());
    if (!node.hasOutput(3)) return results;
    int mode = node.integer("qk_matmul_output_mode", 0);
    // Releases of ONNX disagree on which of modes 1 and 2 has the mask, and which the cap.
    if (mode != 0 && mode != 3 && (!bias.isAll(0) || node.real("softcap", 0) > 0)) return results;
    Value scores =
        mode == 3 ? finish.apply(heads.weights(node, bias, null, b)) : heads.scores(node, b);
    return Lists.concat(results, List.of(b.cast(scores, y.dtype())));
  }

  private static Value bias(OnnxNode node, Heads heads, Builder b) {
    Value bias = b.scalar(heads.scoreType(), 0);
    if (node.has(3)) {
      Value mask = node.input(3);
      int last = Check.leastRank(mask, 1).rank() - 1;
      bias =
          mask.dtype() == DType.BOOL ? heads.bias(mask, NEVER, b) : b.cast(mask, heads.scoreType());
      if (node.opset() >= 24 && !mask.dim(last).surelyEquals(heads.key().dim(2))) {
        Value missing = b.sub(b.extent(heads.key(), 2), b.extent(mask, last));
        bias = b.pad(bias, last, b.index(0), missing, NEVER);
      }
    }
    Value past = node.has(4) ? b.extent(node.input(4), 2) : b.index(0);
    if (node.has(6)) {
      Value lengths = b.along(0, 4, node.sizes(6));
      bias = b.select(b.less(heads.keyPositions(b), lengths), bias, b.like(bias, NEVER));
      // In a cache that the caller keeps, the queries are the last of the real positions.
      if (!node.has(4)) past = b.sub(lengths, b.extent(heads.query(), 2));
    }
    return node.flag("is_causal", false)
        ? b.select(heads.causal(past, b), bias, b.like(bias, NEVER))
        : bias;
  }

  @LowersOnnx("com.microsoft.MultiHeadAttention")
  static List<Value> multiHead(OnnxNode node, Builder b) {
    node.understands(8, "num_heads", "scale", "mask_filter_value", "unidirectional");
    Heads heads = unpacked(node, b);
    Value past = node.has(6) ? b.extent(node.input(6), 2) : b.index(0);
    if (node.has(6) || node.has(7)) heads = heads.after(node.input(6), node.input(7), b);
    return List.of(attend(node, heads, 4, addend(node), past, b), heads.key(), heads.value());
  }

  /** An input of rank 5 packs two or three operands, and one of rank 4 is projected and split. */
  private static Heads unpacked(OnnxNode node, Builder b) {
    Value query = node.input(0);
    boolean packed = query.rank() == 5 || node.input(1).rank() == 5;
    if (packed && node.has(3)) throw node.unsupported("a bias for packed inputs");
    BiFunction<Value, Integer, Value> part =
        (x, index) -> b.moveAxis(b.gather(x, b.index(index), 3), 2, 1);
    if (query.rank() == 5)
      return new Heads(part.apply(query, 0), part.apply(query, 1), part.apply(query, 2));
    int count = node.integer("num_heads");
    Value key = node.input(1);
    if (packed)
      return new Heads(Heads.split(query, count, b), part.apply(key, 0), part.apply(key, 1));
    Value width = b.extent(query, query.rank() - 1);
    IntFunction<Value> operand =
        index -> {
          Value x = node.input(index);
          if (x.rank() == 4) return x;
          if (node.has(3))
            x = b.add(x, b.slice(node.input(3), 0, b.mul(width, index), b.extent(x, x.rank() - 1)));
          return Heads.split(x, count, b);
        };
    return new Heads(operand.apply(0), operand.apply(1), operand.apply(2));
  }

  /** Self-attention that includes the projection of its input. */
  @LowersOnnx("com.microsoft.Attention")
  static List<Value> projected(OnnxNode node, Builder b) {
    Value filter = b.moveAxis(node.input(1), 1, 0);
    Value bias = node.has(2) ? node.input(2) : b.zeros(filter.dtype(), Shape.of(filter.dim(0)));
    node.understands(
        6,
        "num_heads",
        "scale",
        "mask_filter_value",
        "unidirectional",
        "qkv_hidden_sizes",
        "do_rotary",
        "rotary_embedding_dim",
        "past_present_share_buffer");
    Value all = b.emit(new FullyConnected(node.input(0), filter, bias));
    return selfAttention(node, all, 3, 4, addend(node), b);
  }

  /**
   * Attends with a projection that holds the query, the key and the value side by side.
   *
   * @param mask the position of the node's mask
   * @param earlier the position of its earlier keys and values
   */
  static List<Value> selfAttention(
      OnnxNode node, Value all, int mask, int earlier, @Nullable Value addend, Builder b) {
    for (String option : List.of("do_rotary", "past_present_share_buffer")) {
      if (node.flag(option, false)) throw node.unsupported("the option '%s'", option);
    }
    List<Integer> widths = node.integers("qkv_hidden_sizes", List.of());
    Check.that(widths.isEmpty() || widths.size() == 3, "the hidden sizes are %s", widths);
    List<Value> parts =
        (widths.isEmpty() ? b.split(all, 2, 3) : b.emitAll(new Split(all, b.indices(widths), 2)))
            .stream().map(x -> Heads.split(x, node.integer("num_heads"), b)).toList();
    Heads heads = new Heads(parts.get(0), parts.get(1), parts.get(2));
    Value past = b.index(0);
    if (node.has(earlier)) {
      List<Value> cache = b.emitAll(new Unpack(node.input(earlier), 0, 2));
      heads = heads.after(cache.get(0), cache.get(1), b);
      past = b.extent(cache.get(0), 2);
    }
    Value y = attend(node, heads, mask, addend, past, b);
    return node.hasOutput(1)
        ? List.of(y, b.emit(new Pack(List.of(heads.key(), heads.value()), 0)))
        : List.of(y);
  }

  /** What ONNX Runtime's two float ops add to the scores. */
  private static @Nullable Value addend(OnnxNode node) {
    return node.has(5) ? node.input(5) : null;
  }

  /** ONNX Runtime's ops have a mask of keys at some input. */
  private static Value attend(
      OnnxNode node, Heads heads, int mask, @Nullable Value addend, Value past, Builder b) {
    Value bias = b.scalar(heads.scoreType(), 0);
    if (node.has(mask)) {
      double penalty = node.real("mask_filter_value", -10000);
      bias = heads.bias(allowed(node, node.input(mask), heads, b), penalty, b);
    }
    if (addend != null) bias = b.add(bias, b.cast(addend, heads.scoreType()));
    if (node.flag("unidirectional", false)) {
      // The last query sees every key, even where there are more new keys than queries.
      Value last = b.equal(b.positions(heads.query(), 2), b.add(b.extent(heads.query(), 2), -1));
      Value before = b.select(last, b.extent(heads.key(), 2), past);
      bias = b.select(heads.causal(before, b), bias, b.like(bias, NEVER));
    }
    return Heads.merge(heads.attend(node, bias, b), b);
  }

  /**
   * A mask has an entry for each key, or for each query and key. A vector holds where each sequence
   * ends, and if it is twice as long as the batch, then where each starts.
   */
  private static Value allowed(OnnxNode node, Value mask, Heads heads, Builder b) {
    if (mask.rank() == 0 || mask.rank() > 3) throw node.unsupported("a mask of %s", mask);
    if (mask.rank() > 1) {
      Value set = b.expandDims(b.less(b.like(mask, 0), mask), 1);
      return mask.rank() == 2 ? b.expandDims(set, 1) : set;
    }
    Value batch = b.extent(heads.query(), 0);
    Value spare = b.sub(b.extent(mask, 0), batch);
    Value keys = heads.keyPositions(b);
    Value beforeEnd = b.less(keys, b.along(0, 4, b.slice(mask, 0, b.index(0), batch)));
    if (mask.dim(0).surelyEquals(heads.query().dim(0))) return beforeEnd;
    Value starts = b.select(b.equal(spare, batch), b.slice(mask, 0, spare, batch), b.index(0));
    return b.and(beforeEnd, b.compare(Compare.Kind.GREATER_EQUAL, keys, b.along(0, 4, starts)));
  }
}
