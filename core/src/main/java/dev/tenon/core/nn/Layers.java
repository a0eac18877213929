package dev.tenon.core.nn;

import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Mnemonic;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.TensorType;

/** Convolutions, matrix products and pooling. Activations are channels-last. */
public final class Layers {
  private Layers() {}

  /**
   * Convolution over any number of spatial axes, with a filter of [out, spatial..., in]. It is
   * grouped if the input has a multiple of the filter's input channels.
   */
  @Mnemonic("nn.conv")
  public record Conv(Value input, Value filter, Value bias, Window window)
      implements Weighted, Windowed {
    @Override
    public TensorType infer() {
      Shape w = Check.rank(filter, window.rank() + 2);
      Shape result = slide(w.dim(0));
      Check.that(
          w.size(-1) > 0
              && groups() > 0
              && w.size(0) % groups() == 0
              && input.dim(-1).mayEqual(w.dim(-1).times(groups())),
          "the filter %s does not suit the channels of %s",
          filter,
          input);
      return weighted(this, result);
    }

    /** An input whose depth is not known is taken to match the filter's. */
    public long groups() {
      return input.dim(-1).isStatic() ? input.dim(-1).size() / filter.dim(-1).size() : 1;
    }

    @Override
    public Shape extents() {
      return Windowed.spatial(filter);
    }

    @Override
    public int filterOutputAxis() {
      return 0;
    }

    @Override
    public Conv with(Value newFilter, Value newBias) {
      return new Conv(input, newFilter, newBias, window);
    }

    @Override
    public Conv with(Value newInput, Window newWindow) {
      return new Conv(newInput, filter, bias, newWindow);
    }
  }

  /** Convolves each channel alone, with a filter of [1, height, width, channels * multiplier]. */
  @Mnemonic("nn.depthwise_conv")
  public record DepthwiseConv(Value input, Value filter, Value bias, Window window)
      implements Weighted, Windowed {
    @Override
    public TensorType infer() {
      Shape w = Check.rank(filter, 4);
      Dim channels = Check.rank(input, 4).dim(3);
      Check.that(
          w.dim(0).is(1)
              && !channels.is(0)
              && (!channels.isStatic() || w.size(3) % channels.size() == 0),
          "the filter %s does not suit the channels of %s",
          filter,
          input);
      return weighted(this, slide(w.dim(3)));
    }

    @Override
    public Shape extents() {
      return Windowed.spatial(filter);
    }

    @Override
    public int filterOutputAxis() {
      return 3;
    }

    @Override
    public DepthwiseConv with(Value newFilter, Value newBias) {
      return new DepthwiseConv(input, newFilter, newBias, window);
    }

    @Override
    public DepthwiseConv with(Value newInput, Window newWindow) {
      return new DepthwiseConv(newInput, filter, bias, newWindow);
    }
  }

  /**
   * The gradient of a convolution with this window, whose input had {@code outputShape}. The filter
   * is [out, spatial..., in], where out and in are those of this op.
   */
  @Mnemonic("nn.transposed_conv")
  public record TransposedConv(
      Value input, Value filter, Value bias, Value outputShape, Window window) implements Weighted {
    @Override
    public TensorType infer() {
      int rank = window.rank() + 2;
      Shape x = Check.rank(input, rank);
      Shape w = Check.rank(filter, rank);
      Shape result = new Shape(Check.integers(outputShape, rank));
      Check.same(x.dim(-1), w.dim(-1), "the input's and the filter's channels");
      Shape forward = window.output(result.slice(1, rank - 1), Windowed.spatial(filter));
      Check.that(
          forward.mayEqual(Windowed.spatial(input)),
          "convolving %s would not give %s",
          result,
          input);
      return weighted(
          this,
          result
              .with(0, Check.same(x.dim(0), result.dim(0), "the batch sizes"))
              .with(rank - 1, Check.same(w.dim(0), result.dim(-1), "the output channels")));
    }

    @Override
    public int filterOutputAxis() {
      return 0;
    }

    @Override
    public TransposedConv with(Value newFilter, Value newBias) {
      return new TransposedConv(input, newFilter, newBias, outputShape, window);
    }
  }

  /** Maps the last axis through a filter of [out, in]. The other axes are kept. */
  @Mnemonic("nn.fully_connected")
  public record FullyConnected(Value input, Value filter, Value bias)
      implements Weighted, Op.Rowwise {
    @Override
    public TensorType infer() {
      Shape x = Check.leastRank(input, 1);
      Shape w = Check.rank(filter, 2);
      Check.same(x.dim(-1), w.dim(1), "the input's and the filter's depths");
      return weighted(this, x.with(x.rank() - 1, w.dim(0)));
    }

    @Override
    public int filterOutputAxis() {
      return 0;
    }

    @Override
    public FullyConnected with(Value newFilter, Value newBias) {
      return new FullyConnected(input, newFilter, newBias);
    }
  }

  /** Multiplies the matrices on the last two axes, and broadcasts the others. */
  @Mnemonic("nn.matmul")
  public record MatMul(Value lhs, Value rhs, boolean transposeLhs, boolean transposeRhs)
      implements Op.Single {
    @Override
    public TensorType infer() {
      Shape a = Check.leastRank(lhs, 2);
      Shape b = Check.leastRank(rhs, 2);
      Check.same(depth(), b.dim(transposeRhs ? -1 : -2), "the contracted dimensions");
      Shape batch = a.slice(0, a.rank() - 2).broadcast(b.slice(0, b.rank() - 2));
      Shape matrix = Shape.of(a.dim(transposeLhs ? -1 : -2), b.dim(transposeRhs ? -2 : -1));
      return new TensorType(Check.type(DType::isNumber, lhs, rhs), batch.concat(matrix));
    }

    /** The same product, with any swap of an operand's last two axes left to the flags. */
    public MatMul withoutSwaps() {
      Value a = beforeSwap(lhs);
      Value b = beforeSwap(rhs);
      return new MatMul(a, b, transposeLhs ^ (a != lhs), transposeRhs ^ (b != rhs));
    }

    private static Value beforeSwap(Value value) {
      return value.producer() instanceof Layout.Transpose swap && swap.swapsLastAxes()
          ? swap.input()
          : value;
    }

    public Dim depth() {
      return lhs.dim(transposeLhs ? -2 : -1);
    }
  }

  /** Pools each channel. Padding takes no part: an average divides by the cells in the input. */
  @Mnemonic("nn.*_pool")
  public record Pool(Kind kind, Value input, Shape extents, Window window) implements Windowed {
    /** What is taken of each window. */
    public enum Kind {
      MAX,
      AVERAGE
    }

    @Override
    public boolean keepsQuantization() {
      return kind == Kind.MAX;
    }

    @Override
    public TensorType infer() {
      Check.that(extents.rank() == window.rank(), "the window %s has the wrong rank", extents);
      DType type = Check.type(kind == Kind.MAX ? DType::isReal : DType::isFloat, input);
      return new TensorType(type, slide(Check.leastRank(input, 2).dim(-1)));
    }

    @Override
    public Pool with(Value newInput, Window newWindow) {
      return new Pool(kind, newInput, extents, newWindow);
    }
  }

  private static TensorType weighted(Weighted layer, Shape result) {
    Check.shape(layer.bias(), Shape.of(result.dim(-1)));
    return new TensorType(
        Check.type(DType::isReal, layer.input(), layer.filter(), layer.bias()), result);
  }
}
