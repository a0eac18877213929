package dev.tenon.compiler.optimize.simplify;

import dev.tenon.compiler.optimize.match.FanInCone;
import dev.tenon.compiler.optimize.match.Match;
import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Reductions.Softmax;
import dev.tenon.core.nn.Shapes.Reshapes;
import dev.tenon.core.nn.Shapes.Squeeze;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Brings reductions into one form, and finds softmax. */
final class ReductionRules {
  static final List<Rule> RULES =
      List.of(
          Rule.of("dropEmptyReduction", Reduce.class, ReductionRules::dropEmptyReduction)
              .summary("A reduction over no axes, or over axes of extent 1, is a reshape"),
          Rule.of("mergeReductions", Reduce.class, ReductionRules::mergeReductions)
              .summary("Two reductions of one kind become one"),
          Rule.of("findSoftmax", Binary.class, ReductionRules::findSoftmax)
              .summary(
                  "`exp(x) / sum(exp(x))` and `x - log(sum(exp(x)))` become softmax and its logarithm"),
          Rule.of("dropSoftmaxShift", Softmax.class, ReductionRules::dropSoftmaxShift)
              .summary("Softmax subtracts the maximum itself"),
          Rule.exact("reshapeIntoReduction", Reshapes.class, ReductionRules::reshapeIntoReduction)
              .summary("A reshape that only restores or drops reduced axes joins the reduction"),
          Rule.of("sumToMean", Binary.class, ReductionRules::sumToMean)
              .summary("A sum divided by the number of its terms becomes a mean"),
          Rule.of("switchSoftmax", Unary.class, ReductionRules::switchSoftmax)
              .summary("The logarithm of softmax, and the exponential of that, become one op"));

  private ReductionRules() {}

  private static @Nullable Value dropEmptyReduction(Reduce op, RewriteSite site) {
    if (!op.axes().stream().allMatch(axis -> op.input().dim(axis).is(1))) return null;
    return op.keepDims() || op.axes().isEmpty()
        ? op.input()
        : site.builder().emit(new Squeeze(op.input(), op.axes()));
  }

  private static @Nullable Value reshapeIntoReduction(Reshapes op, RewriteSite site) {
    // A root or a scale may stand in between.
    FanInCone cone =
        new FanInCone(
            List.of(op.input()),
            site,
            each ->
                Match.isElementwise(each)
                    && each.operands().stream()
                        .skip(1)
                        .allMatch(operand -> operand.isConstant() && operand.rank() == 0));
    Value reduced = cone.leaves().stream().findFirst().orElse(op.input());
    if (!(reduced.producer() instanceof Reduce(var kind, var x, var axes, var keepDims)))
      return null;
    Reduce other = new Reduce(kind, x, axes, !keepDims);
    if (!other.infer().shape().surelyEquals(site.shape()) || !cone.consumes(reduced)) return null;
    return cone.rebuild(leaf -> leaf == reduced ? site.builder().emit(other) : leaf, Match::mapData)
        .apply(op.input());
  }

  private static @Nullable Value mergeReductions(Reduce op, RewriteSite site) {
    if (!(op.input().producer() instanceof Reduce(var kind, var x, var axes, var keepDims))
        || kind != op.kind()
        || keepDims != op.keepDims()
        || (kind == Reduce.Kind.MEAN && !x.dtype().isFloat()) // An integer mean truncates twice.
        || !site.absorbs(op.input())) return null;
    List<Integer> left = keepDims ? Axes.range(0, x.rank()) : Axes.others(axes, x.rank());
    List<Integer> all =
        Stream.concat(axes.stream(), op.axes().stream().map(left::get))
            .distinct()
            .sorted()
            .toList();
    return site.builder().reduce(kind, x, all, keepDims);
  }

  private static @Nullable Value sumToMean(Binary op, RewriteSite site) {
    if ((op.kind() != Binary.Kind.MUL && op.kind() != Binary.Kind.DIV)
        || !(op.lhs().producer() instanceof Reduce(var kind, var x, var axes, var keepDims))
        || kind != Reduce.Kind.SUM) return null;
    Dim terms = x.shape().select(axes).product();
    double factor =
        op.kind() == Binary.Kind.MUL ? 1 / Match.scalar(op.rhs()) : Match.scalar(op.rhs());
    if (!terms.isStatic() || !Match.rounds(factor, (double) terms.size(), x.dtype())) return null;
    return site.absorbs(op.lhs())
        ? site.builder().reduce(Reduce.Kind.MEAN, x, axes, keepDims)
        : null;
  }

  private static @Nullable Value findSoftmax(Binary op, RewriteSite site) {
    boolean logarithm = op.kind() == Binary.Kind.SUB;
    // log(sum(exp(x - s))) + s is the same for any s that does not vary along the axis.
    Binary shifted = logarithm ? Match.binary(op.rhs(), Binary.Kind.ADD) : null;
    Value total =
        logarithm
            ? Match.operandOf(shifted == null ? op.rhs() : shifted.lhs(), Unary.Kind.LOG)
            : op.kind() == Binary.Kind.DIV ? op.rhs() : null;
    if (total == null
        || !(total.producer() instanceof Reduce(var kind, var powers, var axes, var keepDims))
        || kind != Reduce.Kind.SUM) return null;
    Value x = Match.operandOf(powers, Unary.Kind.EXP);
    if (x != null && shifted != null) {
      Value shift = shifted.rhs();
      boolean cancels =
          new Binary(Binary.Kind.SUB, op.lhs(), shift).equals(x.producer())
              && shift.shape().fitsInto(total.shape())
              && shift.shape().fitsInto(op.lhs().shape());
      x = cancels ? op.lhs() : null;
    }
    if (x == null || op.lhs() != (logarithm ? x : powers) || x.dtype() != DType.F32) return null;
    // Without keepDims the sum lines up again only if it ran over the first axis.
    if (axes.size() != 1 || !(keepDims || axes.getFirst() == 0))
      return site.skip("the sum is not along one axis");
    Builder b = site.builder();
    int last = x.rank() - 1;
    Value rows = b.moveAxis(unshifted(x, axes), axes.getFirst(), last);
    Softmax.Kind result = logarithm ? Softmax.Kind.LOG_SOFTMAX : Softmax.Kind.SOFTMAX;
    return b.moveAxis(b.emit(new Softmax(result, rows)), last, axes.getFirst());
  }

  private static @Nullable Value switchSoftmax(Unary op, RewriteSite site) {
    if (!(op.input().producer() instanceof Softmax(var kind, var x))) return null;
    boolean plain = kind == Softmax.Kind.SOFTMAX;
    return op.kind() == (plain ? Unary.Kind.LOG : Unary.Kind.EXP) && site.absorbs(op.input())
        ? site.builder()
            .emit(new Softmax(plain ? Softmax.Kind.LOG_SOFTMAX : Softmax.Kind.SOFTMAX, x))
        : null;
  }

  private static @Nullable Value dropSoftmaxShift(Softmax op, RewriteSite site) {
    Value x = unshifted(op.input(), List.of(op.input().rank() - 1));
    return x == op.input() ? null : site.builder().emit(new Softmax(op.kind(), x));
  }

  /** The x of {@code x - max(x)}, or else the value itself. */
  private static Value unshifted(Value value, List<Integer> axes) {
    Binary shift = Match.binary(value, Binary.Kind.SUB);
    return shift != null
            && new Reduce(Reduce.Kind.MAX, shift.lhs(), axes, true).equals(shift.rhs().producer())
        ? shift.lhs()
        : value;
  }
}
