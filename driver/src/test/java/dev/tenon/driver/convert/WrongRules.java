package dev.tenon.driver.convert;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Composites.Norm;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Clamp;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Indexing.Gather;
import dev.tenon.core.nn.Indexing.OneHot;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Variables.ReadVariable;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.Tensor;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Faults of the kinds that converters have shipped, for verification to find. */
final class WrongRules {
  static final List<Rule> RULES =
      List.of(
          Rule.of("approximatesGelu", Unary.class, WrongRules::approximatesGelu),
          Rule.of("forgetsEpsilon", Norm.class, WrongRules::forgetsEpsilon),
          Rule.of("forgetsUpperBound", Clamp.class, WrongRules::forgetsUpperBound),
          Rule.of("roundsASixth", Binary.class, WrongRules::roundsASixth),
          Rule.of("looksUpWithoutAGuard", FullyConnected.class, WrongRules::looksUpWithoutAGuard),
          Rule.of("bakesInTheBatch", Reduce.class, WrongRules::bakesInTheBatch),
          Rule.of("freezesAVariable", ReadVariable.class, WrongRules::freezesAVariable),
          Rule.of("neverEndsALoop", Compare.class, WrongRules::neverEndsALoop),
          Rule.of("roundsDifferently", Binary.class, WrongRules::roundsDifferently),
          Rule.of("swapsOperands", Binary.class, WrongRules::swapsOperands),
          Rule.of("flushesATail", Unary.class, WrongRules::flushesATail));

  private WrongRules() {}

  private static @Nullable Value swapsOperands(Binary op, RewriteSite site) {
    return op.kind() == Binary.Kind.SUB && op.lhs().isConstant()
        ? site.builder().sub(op.rhs(), op.lhs())
        : null;
  }

  private static @Nullable Value approximatesGelu(Unary op, RewriteSite site) {
    return op.kind() == Unary.Kind.GELU
        ? site.builder().unary(Unary.Kind.GELU_TANH, op.input())
        : null;
  }

  private static @Nullable Value forgetsEpsilon(Norm op, RewriteSite site) {
    return op.epsilon() > 1e-9
        ? site.builder().emit(new Norm(op.kind(), op.input(), op.scale(), op.offset(), 1e-12))
        : null;
  }

  private static @Nullable Value forgetsUpperBound(Clamp op, RewriteSite site) {
    return op.high() == 6 ? site.builder().relu(op.input()) : null;
  }

  private static @Nullable Value roundsASixth(Binary op, RewriteSite site) {
    return op.rhs().isAll(1 / 6.0) ? site.builder().mul(op.lhs(), 0.1667) : null;
  }

  private static @Nullable Value looksUpWithoutAGuard(FullyConnected op, RewriteSite site) {
    Builder b = site.builder();
    return op.input().producer() instanceof OneHot rows
        ? b.emit(new Gather(b.moveAxis(op.filter(), 0, 1), rows.indices(), 0, 0))
        : null;
  }

  private static @Nullable Value bakesInTheBatch(Reduce op, RewriteSite site) {
    Builder b = site.builder();
    return op.kind() == Reduce.Kind.MEAN
        ? b.mul(b.reduce(Reduce.Kind.SUM, op.input(), op.axes(), op.keepDims()), 0.5)
        : null;
  }

  private static Value freezesAVariable(ReadVariable op, RewriteSite site) {
    return Value.of(Tensor.zeros(op.type()));
  }

  private static @Nullable Value neverEndsALoop(Compare op, RewriteSite site) {
    return op.kind() == Compare.Kind.LESS
        ? site.builder().compare(Compare.Kind.GREATER_EQUAL, op.lhs(), site.builder().index(0))
        : null;
  }

  /** No fault: it rounds differently, as a right rule may. */
  private static @Nullable Value roundsDifferently(Binary op, RewriteSite site) {
    Builder b = site.builder();
    return op.rhs().isAll(3.9) ? b.mul(b.mul(op.lhs(), 1.3), 3) : null;
  }

  /** Not wrong either: fast kernels do the same. */
  private static @Nullable Value flushesATail(Unary op, RewriteSite site) {
    Builder b = site.builder();
    return op.kind() == Unary.Kind.ERFC
        ? b.sub(b.like(op.input(), 1), b.unary(Unary.Kind.ERF, op.input()))
        : null;
  }
}
