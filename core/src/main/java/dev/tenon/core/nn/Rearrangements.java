package dev.tenon.core.nn;

import dev.tenon.core.ir.AxisMap;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Mnemonic;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.TensorType;
import java.util.List;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;

/** Ops that reverse, spread or interleave elements. */
public final class Rearrangements {
  private Rearrangements() {}

  @Mnemonic("nn.reverse")
  public record Reverse(Value input, List<Integer> axes)
      implements Op.Single, Op.Moves, Op.Permutable {
    @Override
    public TensorType infer() {
      Check.axes(axes, input.rank());
      return input.type();
    }

    @Override
    public AxisMap axisMap() {
      return AxisMap.keeping(input);
    }

    @Override
    public Op renumbered(IntUnaryOperator from, IntUnaryOperator to) {
      return new Reverse(input, Axes.map(axes, from));
    }
  }

  /** Reverses the first {@code lengths[i]} positions of each sequence {@code i}. */
  @Mnemonic("nn.reverse_sequence")
  public record ReverseSequence(Value input, Value lengths, int sequenceAxis, int batchAxis)
      implements Op.Single, Op.Moves {
    @Override
    public TensorType infer() {
      Check.axes(List.of(sequenceAxis, batchAxis), input.rank());
      Check.type(DType::isInteger, lengths);
      Check.shape(lengths, Shape.of(input.dim(batchAxis)));
      return input.type();
    }
  }

  /**
   * Moves position {@code i} of each axis to {@code i * step}, and fills the gaps with a scalar.
   */
  @Mnemonic("nn.dilate")
  public record Dilate(Value input, Value fill, List<Integer> steps)
      implements Op.Single, Op.Moves {
    @Override
    public TensorType infer() {
      Check.leastRank(input, 1);
      Check.rank(input, steps.size());
      Check.rank(fill, 0);
      Check.alike(input, fill);
      Check.that(steps.stream().allMatch(step -> step > 0), "the steps %s must be positive", steps);
      return input
          .type()
          .with(
              Shape.generate(
                  input.rank(),
                  axis ->
                      steps.get(axis) == 1
                          ? input.dim(axis)
                          : input.dim(axis).map(n -> Math.max(0, (n - 1) * steps.get(axis) + 1))));
    }

    @Override
    public List<Value> data() {
      return List.of(input, fill);
    }
  }

  /**
   * Pads the axes after the first with zeros, by amounts of [axes, 2], and moves each position
   * within a block to the batch, whose index becomes [position in the block..., old index].
   */
  @Mnemonic("nn.space_to_batch")
  public record SpaceToBatch(Value input, Value amounts, List<Integer> block) implements Op.Single {
    @Override
    public TensorType infer() {
      List<Dim> totals = margins(input, amounts, block);
      Shape shape = input.shape().with(0, input.dim(0).times(cells(block)));
      for (int i = 0; i < block.size(); i++) {
        shape = shape.with(i + 1, divide(input.dim(i + 1).plus(totals.get(i)), block.get(i)));
      }
      return input.type().with(shape);
    }
  }

  /** The inverse of {@link SpaceToBatch}: the amounts are cropped. */
  @Mnemonic("nn.batch_to_space")
  public record BatchToSpace(Value input, Value amounts, List<Integer> block)
      implements Op.Single, Op.Moves {
    @Override
    public TensorType infer() {
      List<Dim> totals = margins(input, amounts, block);
      Shape shape = input.shape().with(0, divide(input.dim(0), cells(block)));
      for (int i = 0; i < block.size(); i++) {
        shape =
            shape.with(i + 1, input.dim(i + 1).times(block.get(i)).plus(totals.get(i).times(-1)));
      }
      return input.type().with(shape);
    }
  }

  /** For each axis of the block, the sum of the amounts on its two sides. */
  private static List<Dim> margins(Value input, Value amounts, List<Integer> block) {
    Check.leastRank(input, block.size() + 1);
    Check.shape(amounts, Shape.of(block.size(), 2));
    Check.type(DType::isInteger, amounts);
    Check.that(block.stream().allMatch(size -> size > 0), "the block %s must be positive", block);
    Shape sides =
        amounts.shape().isStatic()
            ? new Shape(amounts.contents())
            : Shape.unknown(2 * block.size());
    return IntStream.range(0, block.size())
        .mapToObj(i -> sides.dim(2 * i).plus(sides.dim(2 * i + 1)))
        .toList();
  }

  private static long cells(List<Integer> block) {
    return Shape.generate(block.size(), i -> Dim.of(block.get(i))).count();
  }

  private static Dim divide(Dim extent, long by) {
    Check.that(
        !extent.isStatic() || extent.size() % by == 0, "%s is not a multiple of %d", extent, by);
    return extent.over(Dim.of(by));
  }
}
