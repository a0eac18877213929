package dev.tenon.formats.tflite.write;

import static dev.tenon.core.decompose.Decompositions.named;
import static java.util.Objects.requireNonNull;

import dev.tenon.core.build.Builder;
import dev.tenon.core.collect.Lists;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Select;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Indexing.Gather;
import dev.tenon.core.nn.Indexing.StridedSlice;
import dev.tenon.core.nn.Integers.Quantized;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.nn.Layout.Concat;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rewriter;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.DType;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Keeps a model from the faults of XNNPACK, and of other kernels, that no single operator's options
 * can avoid.
 */
final class XnnpackGuards {
  static final List<Rule> RULES =
      List.of(
          named("denseOnMatrix").when(XnnpackGuards::isWideDense),
          Rule.of("guardMovingPieces", Concat.class, XnnpackGuards::guardMovingPieces),
          Rule.of("guardMasked", Unary.class, XnnpackGuards::guardMasked),
          Rule.of("guardSilu", Binary.class, XnnpackGuards::guardSilu));

  /** Beyond this, a sigmoid rounds to 0 or 1 in f32. */
  private static final double SATURATED = 128;

  /** No trained number is this large. */
  private static final double MASK = 1e15;

  private static final int MOST_DEPTH = 6;

  /** Of a concatenation that XNNPACK takes. */
  private static final int MOST_PIECES = 5;

  private XnnpackGuards() {}

  static Rewriter rewriter() {
    return new Rewriter(RULES);
  }

  /**
   * From 2.12 to 2.18, the 16-bit kernel with a scale for each channel is right only on a matrix.
   */
  private static boolean isWideDense(Op op) {
    return op instanceof Quantized
        && op.unwrapped() instanceof FullyConnected(var x, var filter, var _)
        && x.dtype() == DType.I16
        && requireNonNull(filter.type().quantization()).scales().size() > 1;
  }

  /**
   * When its inputs grow, XNNPACK can skip the copy of a piece whose place in the result has moved.
   * Empty pieces make the concatenation too long for it, and leave that to the builtin kernel.
   */
  private static @Nullable Value guardMovingPieces(Concat op, RewriteSite site) {
    List<Value> pieces = op.data();
    Value first = pieces.getFirst();
    boolean taken =
        pieces.size() <= MOST_PIECES
            && (first.dtype() == DType.F32
                || (first.type().isQuantized() && first.dtype().bytes() == 1));
    if (!taken
        || pieces.subList(0, pieces.size() - 1).stream()
            .allMatch(piece -> piece.shape().from(op.axis()).isStatic())) return null;
    Builder b = site.builder();

    Value zeros = b.indices(new long[first.rank()]);
    Value ones = b.indices(LongStream.generate(() -> 1).limit(first.rank()).toArray());
    int others = (1 << first.rank()) - 1 - (1 << op.axis());
    Value empty = b.emit(new StridedSlice(first, zeros, zeros, ones, others, others, 0));
    return b.concat(
        Lists.concat(pieces, Collections.nCopies(MOST_PIECES + 1 - pieces.size(), empty)),
        op.axis());
  }

  /**
   * On AVX-512, its sigmoid of a finite number from about 1e30 on is NaN. A clamp before every
   * sigmoid would slow each network down, so only those get one that a masked logit is likely to
   * reach.
   */
  private static @Nullable Value guardMasked(Unary op, RewriteSite site) {
    return isFloatSigmoid(op) && sources(op.input(), MOST_DEPTH).anyMatch(XnnpackGuards::isMask)
        ? guarded(site.builder(), op.input())
        : null;
  }

  /** The mask may also have been applied before the model. A layer's results are never masked. */
  private static @Nullable Value guardSilu(Binary op, RewriteSite site) {
    if (op.kind() != Binary.Kind.MUL) return null;
    for (Value gate : op.operands()) {
      Value x = gate == op.lhs() ? op.rhs() : op.lhs();
      if (gate.producer() instanceof Unary sigmoid
          && isFloatSigmoid(sigmoid)
          && sigmoid.input() == x
          && sources(x, MOST_DEPTH)
              .allMatch(source -> source.producer() == null || source.isConstant()))
        return site.builder().mul(x, guarded(site.builder(), x));
    }
    return null;
  }

  private static boolean isFloatSigmoid(Unary op) {
    return op.kind() == Unary.Kind.SIGMOID
        && op.input().dtype() == DType.F32
        && !op.input().type().isQuantized();
  }

  private static Value guarded(Builder b, Value x) {
    return b.unary(Unary.Kind.SIGMOID, b.clamp(x, -SATURATED, SATURATED));
  }

  private static boolean isMask(Value source) {
    return source.isConstant()
        && source.dtype() == DType.F32
        && !source.tensor().allMatch(each -> Math.abs(each) < MASK);
  }

  /** The values that reach this one by sums, products, selections and moves alone. */
  private static Stream<Value> sources(Value value, int depth) {
    List<Value> operands =
        switch (value.producer()) {
          // A table is not searched for a mask: it may be very large.
          case Op.Moves op when !(op instanceof Gather) -> op.data();
          case Select op -> List.of(op.ifTrue(), op.ifFalse());
          case Binary op
              when Set.of(Binary.Kind.ADD, Binary.Kind.SUB, Binary.Kind.MUL).contains(op.kind()) ->
              op.operands();
          case null, default -> List.of();
        };
    return depth == 0 || operands.isEmpty()
        ? Stream.of(value)
        : operands.stream().distinct().flatMap(each -> sources(each, depth - 1));
  }
}
