package dev.tenon.core.nn;

import dev.tenon.core.ir.AxisMap;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Mnemonic;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.TensorType;
import java.util.List;
import java.util.function.IntUnaryOperator;
import java.util.function.Predicate;

/** Ops that combine the elements along axes. */
public final class Reductions {
  private Reductions() {}

  /** Over no elements it gives the identity, or NaN for a mean. An integer mean truncates. */
  @Mnemonic("nn.reduce_*")
  public record Reduce(Kind kind, Value input, List<Integer> axes, boolean keepDims)
      implements Op.Single, Op.Permutable {
    /** How the elements combine. */
    public enum Kind {
      SUM(Binary.Kind.ADD, 0),
      PROD(Binary.Kind.MUL, 1),
      MEAN(Binary.Kind.ADD, 0),
      MAX(Binary.Kind.MAXIMUM, Double.NEGATIVE_INFINITY),
      MIN(Binary.Kind.MINIMUM, Double.POSITIVE_INFINITY),
      ANY(Binary.Kind.OR, 0),
      ALL(Binary.Kind.AND, 1);

      private final Binary.Kind step;
      private final double identity;

      Kind(Binary.Kind step, double identity) {
        this.step = step;
        this.identity = identity;
      }

      /** The function that takes in one more element. */
      public Binary.Kind step() {
        return step;
      }

      public double identity() {
        return identity;
      }
    }

    @Override
    public boolean keepsQuantization() {
      return kind == Kind.MAX || kind == Kind.MIN;
    }

    @Override
    public TensorType infer() {
      Check.axes(axes, input.rank());
      Predicate<DType> accepted =
          switch (kind) {
            case SUM, PROD, MEAN -> DType::isNumber;
            case MAX, MIN -> DType::isReal;
            case ANY, ALL -> DType.BOOL::equals;
          };
      Shape kept = Shape.generate(input.rank(), i -> axes.contains(i) ? Dim.ONE : input.dim(i));
      return new TensorType(Check.type(accepted, input), keepDims ? kept : kept.without(axes));
    }

    @Override
    public AxisMap axisMap() {
      return AxisMap.dropping(input, keepDims ? List.of() : axes);
    }

    @Override
    public Op renumbered(IntUnaryOperator from, IntUnaryOperator to) {
      return new Reduce(kind, input, Axes.map(axes, from), keepDims);
    }
  }

  /** The position of the extreme along an axis. Of equal elements the first wins. */
  @Mnemonic("nn.arg_*")
  public record ArgReduce(Kind kind, Value input, int axis, DType indexType)
      implements Op.Single, Op.Permutable {
    /** Which extreme. */
    public enum Kind {
      MAX,
      MIN
    }

    @Override
    public TensorType infer() {
      Check.axes(List.of(axis), input.rank());
      Check.type(type -> type.isReal() || type == DType.BOOL, input);
      Check.that(indexType.isInteger(), "%s cannot hold a position", indexType);
      Check.that(!input.dim(axis).is(0), "axis %d of %s is empty", axis, input);
      return new TensorType(indexType, input.shape().without(List.of(axis)));
    }

    @Override
    public AxisMap axisMap() {
      return AxisMap.dropping(input, List.of(axis));
    }

    @Override
    public Op renumbered(IntUnaryOperator from, IntUnaryOperator to) {
      return new ArgReduce(kind, input, from.applyAsInt(axis), indexType);
    }
  }

  /** Softmax, or its logarithm, along the last axis. */
  @Mnemonic("nn.*")
  public record Softmax(Kind kind, Value input) implements Op.Rowwise {
    /** Whether the logarithm is taken. */
    public enum Kind {
      SOFTMAX,
      LOG_SOFTMAX
    }

    @Override
    public TensorType infer() {
      return new TensorType(Check.type(DType::isFloat, input), Check.leastRank(input, 1));
    }
  }

  /** The running combination along an axis. An exclusive one leaves out the element itself. */
  @Mnemonic("nn.cumulative_*")
  public record Cumulative(Kind kind, Value input, int axis, boolean exclusive, boolean reverse)
      implements Op.Single, Op.Permutable {
    /** How the elements combine. */
    public enum Kind {
      SUM,
      PROD,
      MAX,
      MIN
    }

    @Override
    public TensorType infer() {
      Check.axes(List.of(axis), input.rank());
      return new TensorType(Check.type(DType::isReal, input), input.shape());
    }

    public Reduce.Kind reduction() {
      return Reduce.Kind.valueOf(kind.name());
    }

    @Override
    public AxisMap axisMap() {
      return AxisMap.keeping(input);
    }

    @Override
    public Op renumbered(IntUnaryOperator from, IntUnaryOperator to) {
      return new Cumulative(kind, input, from.applyAsInt(axis), exclusive, reverse);
    }
  }

  /**
   * Divides by the Euclidean length along the last axis, or by {@link #LEAST_LENGTH} if that is
   * more.
   */
  @Mnemonic("nn.l2_normalize")
  public record L2Normalize(Value input) implements Op.Rowwise {
    public static final double LEAST_LENGTH = 1e-6;

    @Override
    public TensorType infer() {
      return new TensorType(Check.type(DType::isFloat, input), Check.leastRank(input, 1));
    }
  }

  /** x / (bias + alpha * s)^beta, where s sums the squares of the channels within the radius. */
  @Mnemonic("nn.local_response_norm")
  public record LocalResponseNorm(Value input, int radius, double bias, double alpha, double beta)
      implements Op.Single {
    @Override
    public TensorType infer() {
      Check.that(radius >= 0, "the radius %d is negative", radius);
      return new TensorType(Check.type(DType::isFloat, input), Check.rank(input, 4));
    }
  }
}
