package dev.tenon.compiler.optimize.loops;

import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Checks.CheckedIndex;
import dev.tenon.core.nn.ControlFlow.If;
import dev.tenon.core.nn.ControlFlow.While;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.Indexing.Gather;
import dev.tenon.core.nn.Layout.BroadcastTo;
import dev.tenon.core.nn.Layout.Concat;
import dev.tenon.core.nn.Layout.Pack;
import dev.tenon.core.nn.Scatters.UpdateSlice;
import dev.tenon.core.nn.Shapes.Reshapes;
import dev.tenon.core.nn.Shapes.ShapeOf;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Tensor;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Proves that an index in a loop's body is in range. A counter that only rises stays above its
 * initial value, one that only falls stays below it, and the loop's condition gives the other
 * bound. Sums are taken not to wrap around, as no list is nearly long enough for that.
 */
final class LoopBounds {
  /** Bounds the search, and the constants that it follows. */
  private static final int MOST_STEPS = 8;

  private static final long MOST_OFFSET = 1 << 20;

  /** In every iteration, {@code low + gap <= high}. */
  private record Fact(Value low, long gap, Value high) {}

  /** A value as another plus a constant. */
  private record Sum(Value base, long offset) {}

  private final While loop;
  private final List<Fact> facts = new ArrayList<>();

  LoopBounds(While loop) {
    this.loop = loop;
    for (int i = 0; i < loop.initial().size(); i++) {
      Value counter = loop.body().parameters().get(i);
      Sum next = asSum(loop.body().results().get(i));
      if (next == null || next.base != counter) continue;
      Value first = loop.initial().get(i);
      facts.add(next.offset > 0 ? new Fact(first, 0, counter) : new Fact(counter, 0, first));
    }
    assume(loop.condition().results().getFirst());
  }

  /** Notes what follows from a value of the loop's condition being true. */
  private void assume(Value holds) {
    switch (holds.producer()) {
      case Binary(var kind, var lhs, var rhs) when kind == Binary.Kind.AND -> {
        assume(lhs);
        assume(rhs);
      }
      // A loop with a break tests its flag only while the counter is in range.
      case If choice when choice.otherwise().results().stream().allMatch(LoopBounds::isFalse) ->
          assume(choice.condition());
      case Compare(var kind, var lhs, var rhs) when isInteger(lhs) && isInteger(rhs) -> {
        switch (kind) {
          case LESS -> facts.add(new Fact(inBody(lhs), 1, inBody(rhs)));
          case LESS_EQUAL -> facts.add(new Fact(inBody(lhs), 0, inBody(rhs)));
          case GREATER -> facts.add(new Fact(inBody(rhs), 1, inBody(lhs)));
          case GREATER_EQUAL -> facts.add(new Fact(inBody(rhs), 0, inBody(lhs)));
          case EQUAL, NOT_EQUAL -> {}
        }
      }
      case null, default -> {}
    }
  }

  private Value inBody(Value tested) {
    int position = loop.condition().parameters().indexOf(tested);
    return position < 0 ? tested : loop.body().parameters().get(position);
  }

  boolean proves(CheckedIndex check) {
    Value index = check.indices();
    return isInteger(index)
        && isAtMost(Value.of(Tensor.scalar(index.dtype(), 0)), 0, index, MOST_STEPS)
        && (check.extent().isAll(CheckedIndex.UNBOUNDED)
            || isAtMost(index, 1, check.extent(), MOST_STEPS));
  }

  /** Whether {@code low + gap <= high} is sure to hold. */
  private boolean isAtMost(Value low, long gap, Value high, int steps) {
    Dim least = low.contents().getFirst();
    Dim most = high.contents().getFirst();
    if (low == high || least.surelyEquals(most)) return gap <= 0;
    if (least.isStatic() && most.isStatic())
      return (double) least.size() + (double) gap <= (double) most.size();
    if (steps == 0) return false;
    int left = steps - 1;
    for (Fact fact : facts) {
      if (fact.low == low && !low.isConstant() && isAtMost(fact.high, gap - fact.gap, high, left))
        return true;
      if (fact.high == high && !high.isConstant() && isAtMost(low, gap - fact.gap, fact.low, left))
        return true;
    }
    if (asSum(low) instanceof Sum(var base, var offset) && isAtMost(base, gap + offset, high, left))
      return true;
    if (asSum(high) instanceof Sum(var base, var offset) && isAtMost(low, gap - offset, base, left))
      return true;
    if (low.producer() instanceof Binary(var kind, var x, var y)
        && switch (kind) {
          case MINIMUM -> isAtMost(x, gap, high, left) || isAtMost(y, gap, high, left);
          case SUB ->
              isAtMost(x, gap, high, left)
                  && isAtMost(Value.of(Tensor.scalar(y.dtype(), 0)), 0, y, left);
          default -> false;
        }) return true;
    if (high.producer() instanceof Binary(var kind, var x, var y)
        && switch (kind) {
          case MAXIMUM -> isAtMost(low, gap, x, left) || isAtMost(low, gap, y, left);
          case SUB -> low.isAll(0) && isAtMost(y, gap, x, left);
          default -> false;
        }) return true;
    Value reserved = reservedLength(high);
    return reserved != null && isAtMost(low, gap, reserved, left);
  }

  /**
   * If this is the length of a list that the loop only overwrites, the number that the list was
   * made with. The types do not tell that when it comes from data.
   */
  private @Nullable Value reservedLength(Value length) {
    if (!(length.producer() instanceof Gather(var shape, var axis, var _, var _))
        || !axis.isAll(0)
        || !(shape.producer() instanceof ShapeOf(var measured, var _))) return null;
    Value list = beforeWrites(measured);
    int position = loop.body().parameters().indexOf(list);
    if (position < 0 || beforeWrites(loop.body().results().get(position)) != list) return null;
    return beforeWrites(loop.initial().get(position)).producer() instanceof BroadcastTo filled
        ? firstElement(filled.shape())
        : null;
  }

  /** The list that this one is an overwritten copy of, on every path. */
  private static Value beforeWrites(Value list) {
    Operation operation = list.operation();
    if (operation == null) return list;
    if (operation.op() instanceof UpdateSlice write) return beforeWrites(write.input());
    if (!(operation.op() instanceof If choice)) return list;
    int position = operation.results().indexOf(list);
    Value then = choice.then().results().get(position);
    Value otherwise = choice.otherwise().results().get(position);
    Value before = inRegion(then, choice.then());
    return before == inRegion(otherwise, choice.otherwise()) ? beforeWrites(before) : list;
  }

  /** Follows the writes only as far as the region's start, so that no branch is searched twice. */
  private static Value inRegion(Value list, Block region) {
    return !region.captures().contains(list) && list.producer() instanceof UpdateSlice write
        ? inRegion(write.input(), region)
        : list;
  }

  private static @Nullable Value firstElement(Value vector) {
    if (vector.rank() == 0) return vector;
    Op op = vector.producer();
    return (op instanceof Concat || op instanceof Pack || op instanceof Reshapes)
            && op.operands().getFirst().shape().product().is(1)
        ? firstElement(op.operands().getFirst())
        : null;
  }

  private static @Nullable Sum asSum(Value value) {
    if (!isInteger(value) || !(value.producer() instanceof Binary(var kind, var lhs, var rhs)))
      return null;
    if (kind == Binary.Kind.ADD && isOffset(lhs)) return new Sum(rhs, lhs.tensor().getLong(0));
    if (!isOffset(rhs)) return null;
    long offset = rhs.tensor().getLong(0);
    return kind == Binary.Kind.ADD
        ? new Sum(lhs, offset)
        : kind == Binary.Kind.SUB ? new Sum(lhs, -offset) : null;
  }

  private static boolean isOffset(Value value) {
    return value.isConstant() && Math.abs(value.tensor().getDouble(0)) <= MOST_OFFSET;
  }

  private static boolean isInteger(Value value) {
    return value.rank() == 0
        && !value.type().isQuantized()
        && (value.dtype() == DType.I32 || value.dtype() == DType.I64);
  }

  private static boolean isFalse(Value value) {
    return value.isConstant()
        && value.dtype() == DType.BOOL
        && value.tensor().allMatch(x -> x == 0);
  }
}
