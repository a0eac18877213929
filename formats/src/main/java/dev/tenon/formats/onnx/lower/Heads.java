package dev.tenon.formats.onnx.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Composites.Attention;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Reductions.Softmax;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.formats.onnx.graph.OnnxNode;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The operands of attention, each of [batch, heads, length, depth]. Consecutive heads of the query
 * may share one head of the key and the value.
 */
record Heads(Value query, Value key, Value value) {
  Heads {
    List.of(query, key, value).forEach(x -> Check.rank(x, 4));
    Check.same(key.dim(1), value.dim(1), "the key's and the value's numbers of heads");
  }

  /** From [batch, length, heads * depth] to [batch, heads, length, depth]. */
  static Value split(Value x, int heads, Builder b) {
    return b.moveAxis(unflattened(x, heads, b), 2, 1);
  }

  /** From [batch, length, heads * depth] to [batch, length, heads, depth]. */
  static Value unflattened(Value x, int heads, Builder b) {
    Dim width = Check.rank(x, 3).dim(2);
    Check.that(
        heads > 0 && (!width.isStatic() || width.size() % heads == 0),
        "%s cannot be split into %d heads",
        x,
        heads);
    return b.reshapeTo(
        x, b.extents(x, 0, 2), b.index(heads), b.div(b.extent(x, 2), b.index(heads)));
  }

  /** The inverse of {@link #split}. */
  static Value merge(Value x, Builder b) {
    return b.flatten(b.moveAxis(x, 1, 2), 1, 2);
  }

  /** The same with earlier keys and values in front. */
  Heads after(Value pastKey, Value pastValue, Builder b) {
    return new Heads(
        query, b.concat(List.of(pastKey, key), 2), b.concat(List.of(pastValue, value), 2));
  }

  /** The type of scores and biases. Sums of 16-bit floats would be too coarse for a softmax. */
  DType scoreType() {
    return query.dtype() == DType.F64 ? DType.F64 : DType.F32;
  }

  /** The node's {@code scale}, where 0 or none stands for the usual one. */
  double scale(OnnxNode node) {
    double given = node.real("scale", 0);
    return given != 0 ? given : 1 / Math.sqrt((double) query.shape().size(3));
  }

  /** A bias that is 0 where a key is allowed, and elsewhere a penalty. */
  Value bias(Value allowed, double penalty, Builder b) {
    return b.select(allowed, b.scalar(scoreType(), 0), b.scalar(scoreType(), penalty));
  }

  /** Whether each query, which comes after so many past keys, may see each key. */
  Value causal(Value past, Builder b) {
    Value own = b.add(b.positions(query, 2), past);
    return b.compare(Compare.Kind.LESS_EQUAL, keyPositions(b), own);
  }

  Value keyPositions(Builder b) {
    return b.iota(b.extent(key, 2));
  }

  /**
   * Attends with the node's {@code scale} and {@code softcap}.
   *
   * @param bias broadcasts into [batch, the query's heads, queries, keys]
   */
  Value attend(OnnxNode node, Value bias, Builder b) {
    if (node.real("softcap", 0) > 0) return mix(weights(node, bias, null, b), b);
    Attention attention =
        new Attention(
            grouped(query, b), shared(key, b), shared(value, b), grouped(bias, b), scale(node));
    return b.cast(ungrouped(b.emit(attention), b), query.dtype());
  }

  /** The scaled products, as [batch, the query's heads, queries, keys]. */
  Value scores(OnnxNode node, Builder b) {
    Value products = b.emit(new MatMul(grouped(query, b), shared(key, b), false, true));
    return b.mul(ungrouped(products, b), scale(node));
  }

  /**
   * The softmax of the scores. The cap comes before the bias, since it would undo a mask.
   *
   * @param sinks a score for each head that takes its share of the softmax, but has no value
   */
  Value weights(OnnxNode node, Value bias, @Nullable Value sinks, Builder b) {
    Value scores = scores(node, b);
    double cap = node.real("softcap", 0);
    if (cap > 0) scores = b.mul(b.unary(Unary.Kind.TANH, b.mul(scores, 1 / cap)), cap);
    scores = b.add(scores, bias);
    if (sinks == null) return b.emit(new Softmax(Softmax.Kind.SOFTMAX, scores));
    Value column =
        b.broadcastTo(
            b.along(1, 4, b.cast(sinks, scoreType())),
            b.vector(b.extents(scores, 0, 3), b.index(1)));
    Value all = b.emit(new Softmax(Softmax.Kind.SOFTMAX, b.concat(List.of(scores, column), 3)));
    return b.slice(all, 3, b.index(0), b.extent(scores, 3));
  }

  /** The values' sums with some weights. */
  Value mix(Value weights, Builder b) {
    Value sums = b.emit(new MatMul(grouped(weights, b), shared(value, b), false, false));
    return b.cast(ungrouped(sums, b), query.dtype());
  }

  /** How many heads of the query share a head of the key. */
  private long group() {
    if (query.dim(1).surelyEquals(key.dim(1))) return 1;
    long heads = query.shape().size(1);
    long shared = key.shape().size(1);
    Check.that(shared > 0 && heads % shared == 0, "%d heads cannot share %d", heads, shared);
    return heads / shared;
  }

  /** Gives a group's heads an axis of their own, along which the key and the value broadcast. */
  private Value grouped(Value x, Builder b) {
    x = b.cast(x, scoreType());
    if (group() == 1 || x.rank() < 3) return x;
    int axis = x.rank() - 3;
    if (x.dim(axis).is(1)) return b.expandDims(x, axis);
    Value before = b.extents(x, 0, axis);
    Value after = b.extents(x, axis + 1, x.rank());
    if (!x.dim(axis).isStatic()) x = b.broadcastTo(x, b.vector(before, b.extent(query, 1), after));
    return b.reshapeTo(x, before, b.extent(key, 1), b.index(group()), after);
  }

  private Value shared(Value x, Builder b) {
    return b.cast(group() == 1 ? x : b.expandDims(x, 2), scoreType());
  }

  private Value ungrouped(Value x, Builder b) {
    return group() == 1 ? x : b.flatten(x, 1, 3, 4);
  }
}
