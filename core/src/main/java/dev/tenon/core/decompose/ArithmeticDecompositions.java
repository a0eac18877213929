package dev.tenon.core.decompose;

import dev.tenon.core.build.Builder;
import dev.tenon.core.compose.WindowSlices;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.FakeQuant;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Integers.RoundBlocks;
import dev.tenon.core.nn.Reductions.L2Normalize;
import dev.tenon.core.nn.Reductions.LocalResponseNorm;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Window;
import dev.tenon.core.rewrite.RewriteSite;
import dev.tenon.core.rewrite.Rule;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Elementwise arithmetic, rounding and normalization in terms of simpler arithmetic. */
final class ArithmeticDecompositions {
  static final List<Rule> RULES =
      List.of(
          Rule.of("square", Unary.class, ArithmeticDecompositions::square),
          Rule.of("squaredDifference", Binary.class, ArithmeticDecompositions::squaredDifference),
          Rule.of("ofInteger", Unary.class, ArithmeticDecompositions::ofInteger),
          Rule.of("ofTwo", Binary.class, ArithmeticDecompositions::ofTwo),
          Rule.of("fakeQuant", FakeQuant.class, ArithmeticDecompositions::fakeQuant),
          Rule.of("roundBlocks", RoundBlocks.class, ArithmeticDecompositions::roundBlocks),
          Rule.of("l2Normalize", L2Normalize.class, ArithmeticDecompositions::l2Normalize),
          Rule.of(
              "localResponseNorm",
              LocalResponseNorm.class,
              ArithmeticDecompositions::localResponseNorm));

  private ArithmeticDecompositions() {}

  private static @Nullable Value square(Unary op, RewriteSite site) {
    return op.kind() == Unary.Kind.SQUARE ? site.builder().mul(op.input(), op.input()) : null;
  }

  private static @Nullable Value squaredDifference(Binary op, RewriteSite site) {
    if (op.kind() != Binary.Kind.SQUARED_DIFFERENCE) return null;
    Value difference = site.builder().sub(op.lhs(), op.rhs());
    return site.builder().mul(difference, difference);
  }

  private static @Nullable Value ofInteger(Unary op, RewriteSite site) {
    Builder b = site.builder();
    Value x = op.input();
    if (!x.dtype().isInteger()) return null;
    return switch (op.kind()) {
      case ABS -> x.dtype().isSigned() ? b.max(x, b.neg(x)) : x;
      case SIGN -> b.clamp(x, x.dtype().isSigned() ? -1 : 0, 1);
      case NOT -> b.sub(Value.of(Tensor.ofLongs(TensorType.of(x.dtype()), _ -> -1)), x);
      default -> null;
    };
  }

  private static @Nullable Value ofTwo(Binary op, RewriteSite site) {
    Builder b = site.builder();
    Value x = op.lhs();
    Value y = op.rhs();
    return switch (op.kind()) {
      case FLOOR_DIV -> x.dtype().isFloat() ? b.floor(b.div(x, y)) : null;
      case REMAINDER -> {
        if (x.dtype().isFloat())
          yield b.mul(b.unary(Unary.Kind.SIGN, x), b.floorMod(b.abs(x), b.abs(y)));
        Value floored = b.floorMod(x, y);
        yield b.select(
            b.binary(Binary.Kind.OR, b.equal(floored, 0), b.equal(b.less(x, 0), b.less(y, 0))),
            floored,
            b.sub(floored, y));
      }
      default -> null;
    };
  }

  /** The same steps as {@link FakeQuant#grid}, which fold where the bounds are constant. */
  private static Value fakeQuant(FakeQuant op, RewriteSite site) {
    Builder b = site.builder();
    Value x = op.input();
    Value step = b.div(b.sub(op.max(), op.min()), b.like(x, op.lastLevel() - op.firstLevel()));
    Value divisor = b.select(b.equal(step, 0), b.like(x, 1), step);
    Value first = b.like(x, op.firstLevel());
    Value zero =
        b.clamp(
            b.floor(b.add(b.sub(first, b.div(op.min(), divisor)), 0.5)),
            op.firstLevel(),
            op.lastLevel());
    Value low = b.mul(b.sub(first, zero), step);
    Value high = b.mul(b.sub(b.like(x, op.lastLevel()), zero), step);
    Value level =
        b.floor(
            b.add(
                b.mul(b.sub(b.max(b.min(x, high), low), low), b.div(b.like(x, 1), divisor)), 0.5));
    return b.mul(b.add(level, b.sub(first, zero)), step);
  }

  private static Value roundBlocks(RoundBlocks op, RewriteSite site) {
    Builder b = site.builder();
    Value blocks = b.reshape(op.input(), -1, op.blockSize());
    Value largest = b.reduce(Reduce.Kind.MAX, b.abs(blocks), List.of(1), true);
    Value range = b.max(largest, b.like(largest, RoundBlocks.LEAST_RANGE));
    Value steps = b.like(range, RoundBlocks.STEPS);
    Value whole = b.unary(Unary.Kind.ROUND, b.mul(blocks, b.div(steps, range)));
    return b.reshapeTo(b.mul(whole, b.div(range, steps)), b.shapeOf(op.input()));
  }

  private static Value l2Normalize(L2Normalize op, RewriteSite site) {
    Builder b = site.builder();
    Value x = op.input();
    Value length = b.sqrt(b.reduce(Reduce.Kind.SUM, b.mul(x, x), List.of(x.rank() - 1), true));
    return b.div(x, b.max(length, b.like(x, L2Normalize.LEAST_LENGTH)));
  }

  private static Value localResponseNorm(LocalResponseNorm op, RewriteSite site) {
    Builder b = site.builder();
    Value x = op.input();
    WindowSlices channels =
        new WindowSlices(
            Window.of(List.of(1, 1, 1), List.of(1, 1, 1), true),
            Shape.of(1, 1, 2L * op.radius() + 1));
    Value sum = channels.along(b, b.mul(x, x), 2, 0).stream().reduce(b::add).orElseThrow();
    return b.mul(
        x,
        b.binary(Binary.Kind.POW, b.add(b.mul(sum, op.alpha()), op.bias()), b.like(x, -op.beta())));
  }
}
