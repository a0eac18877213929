package dev.tenon.core.hlo;

import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Mnemonic;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Shapes.Reshapes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.TensorType;
import java.util.List;

/** StableHLO's ops that make, repeat, cut or pad whole tensors. */
public final class HloLayout {
  private HloLayout() {}

  /**
   * Axis {@code i} of the operand becomes axis {@code dimensions[i]}, repeated if its extent is 1.
   */
  @Mnemonic("stablehlo.broadcast_in_dim")
  public record BroadcastInDim(Value operand, Value shape, List<Integer> dimensions)
      implements Op.Single, Op.Moves {
    @Override
    public TensorType infer() {
      Shape result = new Shape(Check.integers(shape));
      Check.rank(operand, dimensions.size());
      Check.axes(dimensions, result.rank());
      for (int axis = 0; axis < operand.rank(); axis++) {
        Dim from = operand.dim(axis);
        int to = dimensions.get(axis);
        if (from.isStatic() && !from.is(1))
          result =
              result.with(
                  to, Check.same(from, result.dim(to), "the operand's and the result's extents"));
      }
      return operand.type().with(result);
    }
  }

  /** Unlike in nn.reshape, no size is left to be worked out. */
  @Mnemonic("stablehlo.dynamic_reshape")
  public record DynamicReshape(Value input, Value shape) implements Reshapes {
    @Override
    public TensorType infer() {
      Shape result = new Shape(Check.integers(shape));
      Check.that(
          result.product().mayEqual(input.shape().product()),
          "%s cannot be reshaped to %s",
          input,
          result);
      return input.type().with(result);
    }
  }

  /** Each element is its own position along one axis. */
  @Mnemonic("stablehlo.iota")
  public record Iota(Value shape, DType type, int dimension) implements Op.Single {
    @Override
    public TensorType infer() {
      Shape result = new Shape(Check.integers(shape));
      Check.axes(List.of(dimension), result.rank());
      Check.that(type.isNumber(), "%s cannot count", type);
      return new TensorType(type, result);
    }
  }

  /** Pads before, after and between the elements. A negative amount at an edge removes elements. */
  @Mnemonic("stablehlo.pad")
  public record HloPad(Value operand, Value fill, Value low, Value high, Value interior)
      implements Op.Single, Op.Moves {
    @Override
    public TensorType infer() {
      Check.rank(fill, 0);
      Check.alike(operand, fill);
      List<Dim> before = Check.integers(low, operand.rank());
      List<Dim> after = Check.integers(high, operand.rank());
      Shape between = new Shape(Check.integers(interior, operand.rank()));
      return operand
          .type()
          .with(
              Shape.generate(
                  operand.rank(),
                  axis -> {
                    Dim extent = operand.dim(axis);
                    Dim gaps = extent.map(size -> Math.max(0, size - 1)).times(between.dim(axis));
                    return extent.plus(gaps).plus(before.get(axis).plus(after.get(axis)));
                  }));
    }

    @Override
    public List<Value> data() {
      return List.of(operand, fill);
    }
  }

  /**
   * Takes every {@code strides}-th element from {@code start} up to, but without, {@code limit}.
   */
  @Mnemonic("stablehlo.slice")
  public record HloSlice(Value operand, Value start, Value limit, Value strides)
      implements Op.Single, Op.Moves {
    @Override
    public TensorType infer() {
      Shape from = new Shape(Check.integers(start, operand.rank()));
      Shape to = new Shape(Check.integers(limit, operand.rank()));
      Shape steps = new Shape(Check.integers(strides, operand.rank()));
      return operand
          .type()
          .with(
              Shape.generate(
                  operand.rank(),
                  axis -> {
                    Dim step = steps.dim(axis);
                    Dim span = to.dim(axis).plus(from.dim(axis).times(-1));
                    Dim spare = operand.dim(axis).plus(to.dim(axis).times(-1));
                    Check.that(
                        !step.is(0)
                            && !span.isNegative()
                            && (!spare.isStatic() || spare.size() >= 0),
                        "a slice from %s to %s by %s does not fit %s",
                        from,
                        to,
                        steps,
                        operand);
                    if (step.is(1)) return span;
                    return step.isStatic() ? span.ceilDiv(step.size()) : Dim.UNKNOWN;
                  }));
    }
  }
}
