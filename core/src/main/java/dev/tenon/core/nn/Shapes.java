package dev.tenon.core.nn;

import dev.tenon.core.ir.AxisMap;
import dev.tenon.core.ir.AxisMap.Setting;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Mnemonic;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.TensorType;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.Function;
import java.util.function.IntUnaryOperator;
import org.jspecify.annotations.Nullable;

/** Ops that read a shape, or keep the elements in their order and change only the shape. */
public final class Shapes {
  private Shapes() {}

  /** An op whose result is its input's elements in the same order. */
  public interface Reshapes extends Op.Single, Op.Moves {
    Value input();
  }

  @Mnemonic("nn.shape_of")
  public record ShapeOf(Value input, DType indexType) implements Op.Single {
    @Override
    public TensorType infer() {
      Check.that(
          indexType == DType.I32 || indexType == DType.I64, "a shape cannot be %s", indexType);
      return TensorType.of(indexType, input.rank());
    }
  }

  /** One entry of the shape may be -1, and is then worked out from the number of elements. */
  @Mnemonic("nn.reshape")
  public record Reshape(Value input, Value shape) implements Reshapes, Op.Permutable {
    @Override
    public TensorType infer() {
      List<Dim> dims = new ArrayList<>(Check.integers(shape));
      Dim count = input.shape().product();
      int open = dims.indexOf(Dim.of(-1));
      if (open < 0 && Collections.frequency(dims, Dim.UNKNOWN) == 1)
        open = dims.indexOf(Dim.UNKNOWN);
      if (open >= 0) {
        boolean wildcard = dims.set(open, Dim.ONE).is(-1);
        Dim rest = new Shape(dims).product();
        Dim found = wildcard && rest.is(0) && count.is(0) ? emptyQuotient(dims) : count.over(rest);
        Check.that(
            found.isStatic()
                || !count.isStatic()
                || !rest.isStatic()
                || (rest.is(0) && count.is(0)),
            "%s cannot be reshaped to %s",
            input,
            shape.contents());
        // A run-time size in the divisor may be 0, and the quotient then says nothing.
        dims.set(open, wildcard || rest.isStatic() ? found : Dim.UNKNOWN);
      }
      Shape result = new Shape(dims);
      Check.that(result.product().mayEqual(count), "%s cannot be reshaped to %s", input, result);
      return input.type().with(result);
    }

    /**
     * TensorFlow leaves the zeros on both sides out of the division, so an empty batch flattens.
     */
    private Dim emptyQuotient(List<Dim> dims) {
      Function<List<Dim>, Dim> product =
          all -> new Shape(all.stream().filter(dim -> !dim.is(0)).toList()).product();
      return product.apply(input.shape().dims()).over(product.apply(dims));
    }

    @Override
    public @Nullable AxisMap axisMap() {
      return AxisMap.reshaping(input.shape(), infer().shape(), Setting.PER_RESULT_AXIS);
    }
  }

  /** Inserts an axis of extent 1. The optimizer prefers a reshape wherever one can say the same. */
  @Mnemonic("nn.expand_dims")
  public record ExpandDims(Value input, int axis) implements Reshapes, Op.Permutable {
    @Override
    public TensorType infer() {
      Check.axes(List.of(axis), input.rank() + 1);
      return input.type().with(input.shape().insert(axis, Dim.ONE));
    }

    @Override
    public AxisMap axisMap() {
      return AxisMap.inserting(List.of(input), axis);
    }

    @Override
    public Op renumbered(IntUnaryOperator from, IntUnaryOperator to) {
      return new ExpandDims(input, to.applyAsInt(axis));
    }
  }

  /** Removes axes of extent 1. The optimizer prefers a reshape wherever one can say the same. */
  @Mnemonic("nn.squeeze")
  public record Squeeze(Value input, List<Integer> axes) implements Reshapes, Op.Permutable {
    @Override
    public TensorType infer() {
      Check.axes(axes, input.rank());
      axes.forEach(axis -> Check.same(input.dim(axis), Dim.ONE, "a squeezed extent and 1"));
      return input.type().with(input.shape().without(axes));
    }

    @Override
    public AxisMap axisMap() {
      return AxisMap.dropping(input, axes);
    }

    @Override
    public Op renumbered(IntUnaryOperator from, IntUnaryOperator to) {
      return new Squeeze(input, Axes.map(axes, from));
    }
  }

  /** The numbers from {@code start} up to, but without, {@code limit}. */
  @Mnemonic("nn.range")
  public record Range(Value start, Value limit, Value delta) implements Op.Single {
    @Override
    public TensorType infer() {
      operands().forEach(operand -> Check.rank(operand, 0));
      return new TensorType(Check.type(DType::isReal, start, limit, delta), Shape.of(length()));
    }

    private Dim length() {
      if (!operands().stream().allMatch(Value::isConstant)) {
        if (!limit.dtype().isInteger() || !delta.isConstant() || delta.tensor().getLong(0) <= 0)
          return Dim.UNKNOWN;
        return limit
            .contents()
            .getFirst()
            .minus(start.contents().getFirst())
            .ceilDiv(delta.tensor().getLong(0));
      }
      double span = limit.tensor().getDouble(0) - start.tensor().getDouble(0);
      double step = delta.tensor().getDouble(0);
      Check.that(
          step != 0 && span / step >= 0, "a step of %s never covers a span of %s", step, span);
      if (start.dtype().isInteger()) {
        return Dim.of(
            Math.ceilDiv(
                limit.tensor().getLong(0) - start.tensor().getLong(0), delta.tensor().getLong(0)));
      }
      // The length depends on rounding, so it is computed in the precision of the elements.
      return Dim.of(
          (long) Math.ceil(start.dtype() == DType.F64 ? span / step : (float) span / (float) step));
    }
  }
}
