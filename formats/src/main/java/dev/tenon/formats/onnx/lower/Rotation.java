package dev.tenon.formats.onnx.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.collect.Lists;
import dev.tenon.core.compose.Complexes;
import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Checks.CheckedIndex;
import dev.tenon.core.nn.Indexing.StridedSlice;
import dev.tenon.core.nn.Layout.Pack;
import dev.tenon.core.tensor.Dim;
import dev.tenon.formats.onnx.graph.LowersOnnx;
import dev.tenon.formats.onnx.graph.OnnxNode;
import java.util.List;

/**
 * Rotary position embedding (Su et al., 2021), which turns pairs of channels by angles that depend
 * on the position. The last axis of the cosines and the sines has an entry for each pair.
 *
 * @param interleaved whether a pair is two neighbours, and not one channel from each half
 */
record Rotation(Value cosines, Value sines, boolean interleaved) {
  @LowersOnnx("RotaryEmbedding")
  static Value standard(OnnxNode node, Builder b) {
    Rotation rotation = new Rotation(node.input(1), node.input(2), node.flag("interleaved", false));
    if (node.has(3)) rotation = rotation.at(node.sizes(3), b);
    return rotation.applyToInput(node, node.integer("num_heads", 0), b);
  }

  /** A single position is that of the first token. */
  @LowersOnnx("com.microsoft.RotaryEmbedding")
  static Value microsoft(OnnxNode node, Builder b) {
    node.understands(
        4, "interleaved", "num_heads", "rotary_embedding_dim", "scale", "is_packed_batching");
    if (node.flag("is_packed_batching", false)) throw node.unsupported("a packed batch");
    if (node.real("scale", 1) != 1) throw node.unsupported("a scale");
    Value x = node.input(0);
    Value positions = node.sizes(1);
    if (positions.rank() < 2) {
      Value length = b.extent(x, Check.leastRank(x, 3).rank() - 2);
      positions = b.expandDims(b.add(b.iota(length), b.reshape(positions)), 0);
    }
    Rotation rotation =
        new Rotation(node.input(2), node.input(3), node.flag("interleaved", false))
            .at(positions, b);
    int heads = node.integer("num_heads", 0);
    if (heads == 0 && x.rank() == 3)
      heads = Limit.narrow(x.shape().size(2) / (2 * rotation.pairs()));
    return rotation.applyToInput(node, heads, b);
  }

  private Value applyToInput(OnnxNode node, int heads, Builder b) {
    boolean flat = node.input(0).rank() == 3;
    Value x = flat ? Heads.unflattened(node.input(0), heads, b) : node.input(0);
    int turned = node.integer("rotary_embedding_dim", 0);
    Check.same(
        turned == 0 ? Check.rank(x, 4).dim(3) : Dim.of(turned),
        Dim.of(2 * pairs()),
        "the channels to turn and twice the number of angles");
    return flat ? b.flatten(apply(x, 2, b), 1, 2) : apply(x, 1, b);
  }

  /** Picks from tables with a row for each position. The positions are [batch, length]. */
  Rotation at(Value positions, Builder b) {
    Check.shape(sines, Check.rank(cosines, 2));
    Value rows = b.checked(CheckedIndex.Kind.POSITION, positions, b.extent(cosines, 0));
    return new Rotation(b.gather(cosines, rows, 0), b.gather(sines, rows, 0), interleaved);
  }

  /** Turns the first channels of each head. The heads are on axis 1 or 2 of four. */
  Value apply(Value x, int headAxis, Builder b) {
    Check.shape(sines, Check.rank(cosines, 3));
    Value cos = b.expandDims(cosines, headAxis);
    Value sin = b.expandDims(sines, headAxis);
    long pairs = pairs();
    Value first = interleaved ? everyOther(x, 0, b) : b.slice(x, 3, 0, pairs);
    Value second = interleaved ? everyOther(x, 1, b) : b.slice(x, 3, pairs, pairs);
    Complexes turned = new Complexes(first, second).times(b, new Complexes(cos, sin), b::mul);
    List<Value> parts = List.of(turned.re(), turned.im());
    if (interleaved) parts = List.of(b.flatten(b.emit(new Pack(parts, 4)), 1, 2, 3));
    if (!x.dim(3).is(2 * pairs)) parts = Lists.concat(parts, List.of(b.slice(x, 3, 2 * pairs, -1)));
    return b.concat(parts, 3);
  }

  private Value everyOther(Value x, int first, Builder b) {
    Value begin = b.indices(0, 0, 0, first);
    Value end = b.indices(0, 0, 0, 2 * pairs());
    int whole = 0b0111;
    return b.emit(new StridedSlice(x, begin, end, b.indices(1, 1, 1, 2), whole, whole, 0));
  }

  private long pairs() {
    long pairs = Check.leastRank(cosines, 1).size(-1);
    Check.that(pairs > 0, "there are no angles");
    return pairs;
  }
}
