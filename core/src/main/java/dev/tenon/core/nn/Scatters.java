package dev.tenon.core.nn;

import dev.tenon.core.ir.AxisMap;
import dev.tenon.core.ir.AxisMap.Setting;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Mnemonic;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.TensorType;
import java.util.List;

/** Ops that write elements at given positions. */
public final class Scatters {
  private Scatters() {}

  /** Overwrites a box. Its corner is first moved as little as makes the box fit. */
  @Mnemonic("nn.update_slice")
  public record UpdateSlice(Value input, Value update, Value begin)
      implements Op.Single, Op.Moves, Op.Permutable {
    @Override
    public TensorType infer() {
      Check.alike(input, update);
      Check.rank(update, input.rank());
      Check.integers(begin, input.rank());
      for (int axis = 0; axis < input.rank(); axis++) {
        Dim spare = input.dim(axis).plus(update.dim(axis).times(-1));
        Check.that(
            !spare.isStatic() || spare.size() >= 0, "%s does not fit into %s", update, input);
      }
      return input.type();
    }

    @Override
    public List<Value> data() {
      return List.of(input, update);
    }

    @Override
    public AxisMap axisMap() {
      return AxisMap.aligned(data(), input.rank(), Setting.PER_INPUT_AXIS);
    }
  }

  /**
   * Combines slices of the input with the updates, in order. The last axis of the indices holds the
   * leading coordinates of each slice, which must be in range.
   */
  @Mnemonic("nn.scatter_*")
  public record Scatter(Kind kind, Value input, Value indices, Value updates) implements Op.Single {
    /** How an update meets what is there. */
    public enum Kind {
      REPLACE,
      SUM,
      PROD,
      MAX,
      MIN
    }

    @Override
    public TensorType infer() {
      Check.shape(updates, Indexing.slices(input.shape(), indices));
      return new TensorType(
          Check.type(type -> kind == Kind.REPLACE || type.isReal(), input, updates), input.shape());
    }
  }

  /** Adds the updates to zeros of the given shape, at positions as for {@link Scatter}. */
  @Mnemonic("nn.scatter_nd")
  public record ScatterNd(Value indices, Value updates, Value shape) implements Op.Single {
    @Override
    public TensorType infer() {
      Shape result = new Shape(Check.integers(shape));
      Check.shape(updates, Indexing.slices(result, indices));
      return new TensorType(
          Check.type(type -> type.isReal() || type == DType.BOOL, updates), result);
    }
  }

  /**
   * Combines the slices that have the same id into one of {@code count} rows. Negative ids are left
   * out, and a row without slices holds the identity, which for floats is finite.
   */
  @Mnemonic("nn.segment_*")
  public record Segment(Kind kind, Value input, Value ids, Value count) implements Op.Single {
    /** How the slices combine. */
    public enum Kind {
      SUM,
      PROD,
      MAX,
      MIN
    }

    @Override
    public TensorType infer() {
      Check.type(DType::isInteger, ids);
      Check.type(DType::isInteger, count);
      Check.rank(count, 0);
      Check.shape(ids, Check.leastRank(input, ids.rank()).slice(0, ids.rank()));
      Shape rows = Shape.of(count.contents().getFirst());
      return new TensorType(
          Check.type(DType::isReal, input), rows.concat(input.shape().from(ids.rank())));
    }

    /** What a row without slices holds. As an integer, an infinity is the type's extreme. */
    public double identity() {
      double largest = input.dtype().isFloat() ? input.dtype().largest() : Double.POSITIVE_INFINITY;
      return Math.clamp(Reduce.Kind.valueOf(kind.name()).identity(), -largest, largest);
    }
  }
}
