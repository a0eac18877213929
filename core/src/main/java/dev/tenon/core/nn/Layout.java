package dev.tenon.core.nn;

import dev.tenon.core.collect.Lists;
import dev.tenon.core.diagnostic.Limit;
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
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.function.IntUnaryOperator;

/** Ops that rearrange, join, repeat or pad whole tensors. */
public final class Layout {
  private Layout() {}

  /** Axis {@code i} of the result is axis {@code permutation[i]} of the input. */
  @Mnemonic("nn.transpose")
  public record Transpose(Value input, List<Integer> permutation)
      implements Op.Single, Op.Moves, Op.Permutable {
    @Override
    public TensorType infer() {
      Check.rank(input, permutation.size());
      Check.axes(permutation, input.rank());
      return input.type().with(input.shape().select(permutation));
    }

    public boolean swapsLastAxes() {
      int rank = input.rank();
      return permutation.equals(Lists.concat(Axes.range(0, rank - 2), List.of(rank - 1, rank - 2)));
    }

    @Override
    public AxisMap axisMap() {
      List<AxisMap.Role> roles = AxisMap.keeping(input).operands();
      return new AxisMap(input.rank(), roles, AxisMap.Data.of(permutation), false);
    }

    @Override
    public Op renumbered(IntUnaryOperator from, IntUnaryOperator to) {
      return new Transpose(
          input,
          Axes.range(0, input.rank()).stream()
              .sorted(Comparator.comparingInt(to::applyAsInt))
              .map(axis -> from.applyAsInt(permutation.get(axis)))
              .toList());
    }
  }

  /** A transpose whose permutation is only known at run time. */
  @Mnemonic("nn.dynamic_transpose")
  public record DynamicTranspose(Value input, Value permutation) implements Op.Single, Op.Moves {
    @Override
    public TensorType infer() {
      Check.integers(permutation, input.rank());
      return permutation.isConstant()
          ? fixed().infer()
          : input.type().with(Shape.unknown(input.rank()));
    }

    /** The same transpose, once the permutation is constant. */
    public Transpose fixed() {
      return new Transpose(
          input,
          Arrays.stream(permutation.tensor().toLongs())
              .mapToObj(axis -> Check.axis(axis, input.rank()))
              .toList());
    }
  }

  @Mnemonic("nn.concat")
  public record Concat(List<Value> data, int axis) implements Op.Single, Op.Moves, Op.Permutable {
    @Override
    public TensorType infer() {
      TensorType common = common(data, axis);
      Check.axes(List.of(axis), common.shape().rank());
      Dim total = data.stream().map(part -> part.dim(axis)).reduce(Dim.of(0), Dim::plus);
      return common.with(common.shape().with(axis, total));
    }

    @Override
    public AxisMap axisMap() {
      return AxisMap.aligned(data, data.getFirst().rank());
    }

    @Override
    public Op renumbered(IntUnaryOperator from, IntUnaryOperator to) {
      return new Concat(data, from.applyAsInt(axis));
    }
  }

  /** Stacks tensors of one shape along a new axis. */
  @Mnemonic("nn.pack")
  public record Pack(List<Value> data, int axis) implements Op.Single, Op.Moves, Op.Permutable {
    @Override
    public TensorType infer() {
      TensorType common = common(data, -1);
      Check.axes(List.of(axis), common.shape().rank() + 1);
      return common.with(common.shape().insert(axis, Dim.of(data.size())));
    }

    @Override
    public AxisMap axisMap() {
      return AxisMap.inserting(data, axis);
    }

    @Override
    public Op renumbered(IntUnaryOperator from, IntUnaryOperator to) {
      return new Pack(data, to.applyAsInt(axis));
    }
  }

  /** Cuts an axis into pieces of the given sizes, one of which may be -1 for the rest. */
  @Mnemonic("nn.split")
  public record Split(Value input, Value sizes, int axis) implements Op.Moves, Op.Permutable {
    @Override
    public List<TensorType> inferAll() {
      Check.axes(List.of(axis), input.rank());
      List<Dim> dims = new ArrayList<>(Check.integers(sizes));
      Dim total = dims.stream().filter(dim -> !dim.is(-1)).reduce(Dim.of(0), Dim::plus);
      int open = dims.indexOf(Dim.of(-1));
      if (open >= 0) {
        dims.set(open, input.dim(axis).plus(total.times(-1)));
      } else {
        Check.same(total, input.dim(axis), "the pieces' total and the extent");
      }
      return dims.stream().map(dim -> input.type().with(input.shape().with(axis, dim))).toList();
    }

    @Override
    public AxisMap axisMap() {
      return AxisMap.keeping(input, Setting.FIXED);
    }

    @Override
    public Op renumbered(IntUnaryOperator from, IntUnaryOperator to) {
      return new Split(input, sizes, from.applyAsInt(axis));
    }
  }

  /** The inverse of {@link Pack}. */
  @Mnemonic("nn.unpack")
  public record Unpack(Value input, int axis, int count) implements Op.Moves, Op.Permutable {
    @Override
    public List<TensorType> inferAll() {
      Check.axes(List.of(axis), input.rank());
      Check.same(input.dim(axis), Dim.of(count), "the extent and the number of results");
      Limit.REPEATED_PARTS.check(count, "a list of results");
      return Collections.nCopies(count, input.type().with(input.shape().without(List.of(axis))));
    }

    @Override
    public AxisMap axisMap() {
      return AxisMap.dropping(input, List.of(axis));
    }

    @Override
    public Op renumbered(IntUnaryOperator from, IntUnaryOperator to) {
      return new Unpack(input, from.applyAsInt(axis), count);
    }
  }

  /** With a scalar input, this is also how a tensor is filled. */
  @Mnemonic("nn.broadcast_to")
  public record BroadcastTo(Value input, Value shape)
      implements Op.Single, Op.Moves, Op.Permutable {
    @Override
    public TensorType infer() {
      Shape target = new Shape(Check.integers(shape));
      Check.that(
          input.shape().broadcast(target).mayEqual(target),
          "%s cannot be broadcast to %s",
          input,
          target);
      Shape from = input.shape().padTo(target.rank());
      return input
          .type()
          .with(
              Shape.generate(
                  target.rank(),
                  i -> from.dim(i).isStatic() && !from.dim(i).is(1) ? from.dim(i) : target.dim(i)));
    }

    @Override
    public AxisMap axisMap() {
      return AxisMap.aligned(List.of(input), infer().shape().rank(), Setting.PER_RESULT_AXIS);
    }
  }

  @Mnemonic("nn.tile")
  public record Tile(Value input, Value multiples) implements Op.Single, Op.Moves, Op.Permutable {
    @Override
    public TensorType infer() {
      Shape times = new Shape(Check.integers(multiples, input.rank()));
      return input.type().with(Shape.generate(input.rank(), i -> input.dim(i).times(times.dim(i))));
    }

    @Override
    public AxisMap axisMap() {
      return AxisMap.keeping(input, Setting.PER_INPUT_AXIS);
    }
  }

  /** Pads with a scalar. The amounts are [rank, 2]: before and after each axis. */
  @Mnemonic("nn.pad")
  public record Pad(Value input, Value amounts, Value fill)
      implements Op.Single, Op.Moves, Op.Permutable {
    @Override
    public TensorType infer() {
      Check.rank(fill, 0);
      Check.alike(input, fill);
      return padded(input, amounts);
    }

    @Override
    public List<Value> data() {
      return List.of(input, fill);
    }

    @Override
    public AxisMap axisMap() {
      return AxisMap.keeping(input, Setting.PER_INPUT_AXIS, Setting.FIXED);
    }
  }

  /** Pads with a mirror image, which repeats the edge element only if {@code symmetric}. */
  @Mnemonic("nn.mirror_pad")
  public record MirrorPad(Value input, Value amounts, boolean symmetric)
      implements Op.Single, Op.Moves, Op.Permutable {
    @Override
    public TensorType infer() {
      TensorType result = padded(input, amounts);
      List<Dim> pads = amounts.contents();
      for (int i = 0; i < pads.size(); i++) {
        Dim spare = input.dim(i / 2).plus(pads.get(i).times(-1));
        Check.that(
            !spare.isStatic() || pads.get(i).is(0) || spare.size() >= (symmetric ? 0 : 1),
            "%s is too small to mirror %s elements",
            input,
            pads.get(i));
      }
      return result;
    }

    @Override
    public AxisMap axisMap() {
      return AxisMap.keeping(input, Setting.PER_INPUT_AXIS);
    }
  }

  /** The type that all the parts have, on every axis but one. */
  private static TensorType common(List<Value> parts, int freeAxis) {
    Check.that(!parts.isEmpty(), "there is nothing to join");
    Check.alike(parts.toArray(Value[]::new));
    Shape shape = parts.getFirst().shape().with(freeAxis, Dim.UNKNOWN);
    for (Value part : parts) {
      Check.shape(part, shape);
      shape = shape.refine(part.shape()).with(freeAxis, Dim.UNKNOWN);
    }
    return parts.getFirst().type().with(shape);
  }

  private static TensorType padded(Value input, Value amounts) {
    Check.shape(amounts, Shape.of(input.rank(), 2));
    Check.type(DType::isInteger, amounts);
    Shape pads =
        amounts.shape().isStatic()
            ? new Shape(amounts.contents())
            : Shape.unknown(2 * input.rank());
    return input
        .type()
        .with(
            Shape.generate(
                input.rank(), i -> input.dim(i).plus(pads.dim(2 * i)).plus(pads.dim(2 * i + 1))));
  }
}
