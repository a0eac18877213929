package dev.tenon.formats.tflite.write;

import dev.tenon.core.build.Builder;
import dev.tenon.core.collect.Lists;
import dev.tenon.core.decompose.Decompositions;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Cast;
import dev.tenon.core.nn.ElementwiseOps.Select;
import dev.tenon.core.nn.Indexing.Gather;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Scatters.Scatter;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rewriter;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.DType;
import java.util.List;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The rewrites for the ops that the runtime lacks. Only illegal ops are offered to them, and the
 * first that applies wins.
 */
final class Expansions {
  private static final List<Rule> OWN =
      List.of(
          Rule.of("moveByGather", Op.Moves.class, Expansions::moveByGather),
          Rule.of("reduceNothing", Reduce.class, Expansions::reduceNothing));

  static final List<Rule> RULES =
      Lists.concat(
          FlowExpansions.RULES,
          RatioExpansions.RULES,
          RankExpansions.RULES,
          TypeExpansions.RULES,
          WindowExpansions.RULES,
          IntegerExpansions.RULES,
          QuantizedExpansions.RULES,
          ComplexExpansions.RULES,
          FourierExpansions.RULES,
          SearchExpansions.RULES,
          Decompositions.RULES,
          OWN);

  private Expansions() {}

  static Rewriter rewriter() {
    return rewriter(_ -> false);
  }

  static Rewriter rewriter(Predicate<Op> spared) {
    return new Rewriter(
        RULES,
        op ->
            (RatioExpansions.appliesTo(op) || (!Encoders.isLegal(op) && !computesInDoubles(op)))
                && !spared.test(op));
  }

  /** No builtin can, and an expansion would only hide from the message which op it is. */
  private static boolean computesInDoubles(Op op) {
    boolean moves =
        op instanceof Op.Moves
            || op instanceof Select
            || op instanceof Cast
            || (op instanceof Scatter scatter && scatter.kind() == Scatter.Kind.REPLACE);
    return !moves
        && op.operands().stream().anyMatch(operand -> operand.dtype().part() == DType.F64);
  }

  private static @Nullable Value reduceNothing(Reduce op, RewriteSite site) {
    Value x = op.input();
    if (!x.shape().product().is(0) || x.type().isQuantized()) return null;
    Builder b = site.builder();
    double result =
        op.kind() == Reduce.Kind.MEAN && x.dtype().isFloat() ? Double.NaN : op.kind().identity();
    Value sizes =
        b.vector(
            Stream.concat(
                    Stream.of(b.indices()),
                    IntStream.range(0, x.rank())
                        .filter(axis -> op.keepDims() || !op.axes().contains(axis))
                        .mapToObj(
                            axis -> op.axes().contains(axis) ? b.index(1) : b.extent(x, axis)))
                .toArray(Value[]::new));
    return b.broadcastTo(b.like(x, result), sizes);
  }

  /**
   * The last resort for strings: the op moves the elements' positions, and a gather follows them.
   */
  private static @Nullable List<Value> moveByGather(Op.Moves op, RewriteSite site) {
    Value x = op.data().getFirst();
    if (op.data().size() > 1
        || x.dtype() != DType.STRING
        || (op instanceof Gather && x.rank() == 1)) return null;
    Builder b = site.builder();
    Value flat = b.flatten(x);
    Value positions = b.reshapeTo(b.iota(b.extent(flat, 0)), b.shapeOf(x));
    List<Value> moved =
        b.emitAll(
            OpSchema.map(op, operand -> operand == x ? positions : operand, region -> region));
    return moved.stream().map(each -> b.gather(flat, each, 0)).toList();
  }
}
