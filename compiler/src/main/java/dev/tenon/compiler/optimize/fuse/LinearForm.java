package dev.tenon.compiler.optimize.fuse;

import dev.tenon.core.diagnostic.Refusal;
import dev.tenon.core.eval.Evaluator;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.tensor.Tensor;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * An element of a small integer tensor as a constant plus multiples of elements that are not known.
 */
final class LinearForm {
  /** Bounds the search, since values may be shared. */
  private static final int MOST_STEPS = 12;

  private record Element(Value value, long index) {}

  private final Map<Element, Long> multiples = new HashMap<>();
  private long constant;

  private LinearForm() {}

  /** The difference of two tensors at a position, if all that is unknown in it cancels. */
  static OptionalLong difference(Value first, Value second, long index) {
    LinearForm sum = new LinearForm();
    sum.add(first, index, 1, 0);
    sum.add(second, index, -1, 0);
    return sum.multiples.values().stream().allMatch(each -> each == 0)
        ? OptionalLong.of(sum.constant)
        : OptionalLong.empty();
  }

  private void add(Value value, long index, long sign, int steps) {
    Op producer = steps < MOST_STEPS ? value.producer() : null;
    if (value.isConstant()) {
      constant += sign * value.tensor().getLong(index);
    } else if (producer instanceof Binary(var kind, var lhs, var rhs)
        && (kind == Binary.Kind.ADD || kind == Binary.Kind.SUB)
        && isSmall(lhs)
        && isSmall(rhs)) {
      add(lhs, numbered(lhs, 0).broadcastTo(value.shape()).getLong(index), sign, steps + 1);
      add(
          rhs,
          numbered(rhs, 0).broadcastTo(value.shape()).getLong(index),
          kind == Binary.Kind.ADD ? sign : -sign,
          steps + 1);
    } else if (producer instanceof Op.Moves moves
        && source(moves, index) instanceof Element(var from, long at)) {
      add(from, at, sign, steps + 1);
    } else {
      multiples.merge(new Element(value, index), sign, Long::sum);
    }
  }

  /** Runs the op on the elements' serial numbers, to see which one comes to the position. */
  private static @Nullable Element source(Op.Moves op, long index) {
    List<Value> data = op.data();
    boolean fixed =
        op.operands().stream().filter(operand -> !operand.isConstant()).count()
            == data.stream().filter(operand -> !operand.isConstant()).count();
    if (!fixed || !data.stream().allMatch(LinearForm::isSmall) || op.inferAll().size() > 1)
      return null;
    UnaryOperator<Value> number =
        x ->
            data.contains(x)
                ? Value.of(numbered(x, (long) data.indexOf(x) * Value.MOST_TRACKED))
                : x;
    try {
      long serial =
          Evaluator.fold(OpSchema.map(op, number, region -> region)).getFirst().getLong(index);
      return new Element(
          data.get((int) (serial / Value.MOST_TRACKED)), serial % Value.MOST_TRACKED);
    } catch (Refusal outOfRange) {
      return null;
    }
  }

  private static boolean isSmall(Value x) {
    return x.shape().isStatic() && x.shape().count() <= Value.MOST_TRACKED;
  }

  private static Tensor numbered(Value x, long first) {
    return Tensor.ofLongs(x.type(), i -> first + i);
  }
}
