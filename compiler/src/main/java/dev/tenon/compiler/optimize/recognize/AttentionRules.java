package dev.tenon.compiler.optimize.recognize;

import dev.tenon.compiler.optimize.match.SimpleTransposes;
import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Composites.Attention;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Cast;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.ElementwiseOps.Select;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Layout.BroadcastTo;
import dev.tenon.core.nn.Layout.Transpose;
import dev.tenon.core.nn.Reductions.Softmax;
import dev.tenon.core.nn.Shapes.Reshape;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Finds attention among matrix products, and the heads of it that share their keys and values. */
final class AttentionRules {
  static final List<Rule> RULES =
      List.of(
          Rule.of("findAttention", MatMul.class, AttentionRules::findAttention)
              .summary("`softmax(q k' * scale + mask) v` becomes attention"),
          Rule.of("groupHeads", Attention.class, AttentionRules::groupHeads)
              .summary("Keys and values that are repeated for a group of heads broadcast instead"));

  /** Scores may get a bias for positions, and then a mask. */
  private static final int MOST_BIASES = 2;

  private static final int GUARD_USES = 3;

  private AttentionRules() {}

  private static @Nullable Value findAttention(MatMul op, RewriteSite site) {
    // An einsum may compute the result's transpose, v' softmax'.
    boolean flipped = op.transposeRhs() && unguarded(op.rhs()).producer() instanceof Softmax;
    Value weights = flipped ? op.rhs() : op.lhs();
    Value shares = unguarded(weights);
    if (!(shares.producer() instanceof Softmax(var kind, var logits))
        || kind != Softmax.Kind.SOFTMAX
        || weights.dtype() != DType.F32
        || (!flipped && op.transposeLhs())) return null;
    List<Value> absorbed = new ArrayList<>(List.of(weights, logits));
    List<Value> biases = new ArrayList<>();
    Value scaled = logits;
    while (scaled.producer() instanceof Binary(var sum, var lhs, var rhs)
        && sum == Binary.Kind.ADD) {
      boolean left = holdsProduct(lhs, MOST_BIASES - biases.size() - 1);
      scaled = left ? lhs : rhs;
      biases.addFirst(left ? rhs : lhs);
      absorbed.add(scaled);
      if (biases.size() == MOST_BIASES) break;
    }
    Value scores = unscaled(scaled);
    absorbed.add(scores);
    if (!(scores.producer() instanceof MatMul product)) return null;
    if (!logits.shape().mayEqual(scores.shape())) return site.skip("the mask widens the scores");
    if (!absorbed.stream().allMatch(site::absorbs) || !isOnlyGuarded(shares, weights, site))
      return site.skip("the scores are used elsewhere");
    Builder b = site.builder();
    Value result =
        b.emit(
            new Attention(
                shares == weights ? Attention.Kind.ATTENTION : Attention.Kind.SAFE_ATTENTION,
                swap(b, product.lhs(), product.transposeLhs()),
                swap(b, product.rhs(), !product.transposeRhs()),
                flipped
                    ? swap(b, op.lhs(), !op.transposeLhs())
                    : swap(b, op.rhs(), op.transposeRhs()),
                biases.stream().reduce(b::add).orElseGet(() -> b.like(logits, 0)),
                Monomial.of(scaled, 1, scores::equals).scale()));
    return swap(b, result, flipped);
  }

  /** Whether the value is a scaled product, to which at most so many biases are added. */
  private static boolean holdsProduct(Value value, int biases) {
    if (biases > 0
        && value.producer() instanceof Binary(var kind, var lhs, var rhs)
        && kind == Binary.Kind.ADD)
      return holdsProduct(lhs, biases - 1) || holdsProduct(rhs, biases - 1);
    return unscaled(value).producer() instanceof MatMul;
  }

  /** The x of {@code x != x ? 0 : x}, or else the value itself. */
  private static Value unguarded(Value value) {
    return value.producer() instanceof Select(var condition, var zero, var x)
            && zero.isAll(0)
            && zero.shape().fitsInto(x.shape())
            && new Compare(Compare.Kind.NOT_EQUAL, x, x).equals(condition.producer())
        ? x
        : value;
  }

  /** Whether nothing but a guard uses the softmax, which it does twice to test and once to keep. */
  private static boolean isOnlyGuarded(Value shares, Value weights, RewriteSite site) {
    return shares == weights
        || (weights.producer() instanceof Select guard
            && site.absorbs(guard.condition())
            && site.uses(shares) <= GUARD_USES);
  }

  private static Value unscaled(Value value) {
    Monomial parts = Monomial.of(value, 1, _ -> false);
    return parts.factors().size() == 1
            && parts.divisors().isEmpty()
            && Double.isFinite(parts.scale())
        ? parts.factors().getFirst()
        : value;
  }

  /**
   * Keys or values of [batch, heads, length, depth] that were made by repeating each head.
   *
   * @param source of [batch, heads / group, 1, length, depth], or with its last two axes swapped
   * @param scale what the repeats were multiplied by
   */
  private record Repeated(Value source, long group, boolean swapped, double scale) {
    static @Nullable Repeated of(Value value, boolean swapped, double scale) {
      if (value.producer() instanceof Transpose transpose && transpose.swapsLastAxes())
        return of(transpose.input(), !swapped, scale);
      Value factor = unscaled(value);
      if (factor != value && factor.rank() == value.rank())
        return of(factor, swapped, scale * Monomial.of(value, 1, factor::equals).scale());
      if (value.rank() != 4
          || !(value.producer() instanceof Reshape(var repeats, _))
          || repeats.rank() != 5
          || !(repeats.producer() instanceof BroadcastTo(var source, _))
          || source.rank() != 5) return null;
      Dim heads = source.dim(1);
      Dim group = repeats.dim(2);
      Shape others = source.shape().select(List.of(0, 3, 4));
      return source.dim(2).is(1)
              && heads.isStatic()
              && group.isStatic()
              && repeats.dim(1).is(heads.size())
              && value.dim(1).is(heads.size() * group.size())
              && repeats.shape().select(List.of(0, 3, 4)).surelyEquals(others)
              && value.shape().select(List.of(0, 2, 3)).surelyEquals(others)
          ? new Repeated(source, group.size(), swapped, scale)
          : null;
    }
  }

  private static @Nullable Value groupHeads(Attention op, RewriteSite site) {
    Repeated key = Repeated.of(beforeCast(op.key()), false, 1);
    Repeated value = Repeated.of(beforeCast(op.value()), false, 1);
    if (key == null || value == null || key.group != value.group || value.scale != 1) return null;
    DType type = op.query().dtype();
    if (key.scale != 1 && key.source.dtype() != type) return null;
    long heads = op.key().dim(1).size();
    if (heads == 0
        || op.query().rank() != 4
        || !op.query().dim(1).is(heads)
        || !op.value().dim(1).is(heads)
        || (op.bias().rank() >= 3 && !op.bias().dim(-3).isStatic())) return null;
    Builder b = site.builder();
    Value grouped =
        b.emit(
            new Attention(
                op.kind(),
                inGroups(b, op.query(), key.group),
                swap(b, b.cast(key.source, type), key.swapped),
                swap(b, b.cast(value.source, type), value.swapped),
                inGroups(b, op.bias(), key.group),
                op.scale() * key.scale));
    return b.flatten(grouped, 1, 3, 4);
  }

  /** A cache of 16 bits is widened after its heads are repeated. */
  private static Value beforeCast(Value value) {
    return value.producer() instanceof Cast cast ? cast.input() : value;
  }

  /** Gives the heads of a group an axis of their own. */
  private static Value inGroups(Builder b, Value x, long group) {
    int axis = x.rank() - 3;
    if (axis < 0) return x;
    if (x.dim(axis).is(1)) return b.expandDims(x, axis);
    return b.reshapeTo(
        x,
        b.extents(x, 0, axis),
        b.indices(x.dim(axis).size() / group, group),
        b.extents(x, axis + 1, x.rank()));
  }

  private static Value swap(Builder b, Value matrix, boolean wanted) {
    return wanted
        ? SimpleTransposes.apply(b, matrix, SimpleTransposes.swap(matrix.rank()))
        : matrix;
  }
}
