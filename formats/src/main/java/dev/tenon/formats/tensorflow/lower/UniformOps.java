package dev.tenon.formats.tensorflow.lower;

import com.google.protobuf.InvalidProtocolBufferException;
import dev.tenon.core.build.Builder;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.diagnostic.Limit;
import dev.tenon.core.diagnostic.Setting;
import dev.tenon.core.hlo.HloLinear.Convolution;
import dev.tenon.core.hlo.Sliding;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Window;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Shape;
import dev.tenon.formats.tensorflow.graph.Lowers;
import dev.tenon.formats.tensorflow.graph.TfNode;
import java.util.Collections;
import java.util.List;
import java.util.function.BinaryOperator;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.tensorflow.proto.UniformQuantOpsAttr.UniformQuantizedConvolutionDimensionNumbersAttr;

/**
 * The UniformQuantized ops. Their tensors are plain integers, and their scales are operands, so
 * they are lowered to arithmetic; {@code --quantize int8} finds the integer kernels in that.
 */
final class UniformOps {
  /** The scales and zero points of a tensor, shaped to broadcast against it. */
  private record Grid(TfNode node, String prefix, Value scales, Value zeros) {
    /**
     * The parameters are the inputs from {@code first} on. Their attributes begin with the prefix.
     */
    static Grid of(TfNode node, Builder b, String prefix, int first, int rank) {
      int axis = node.integer(prefix + "quantization_axis", -1);
      Check.that(
          axis >= -1 && axis < rank,
          "%squantization_axis is %d, but the rank is %d",
          prefix,
          axis,
          rank);
      Value scales = node.input(first);
      Check.rank(scales, axis < 0 ? 0 : 1);
      Check.shape(node.input(first + 1), scales.shape());
      Value zeros = b.cast(node.input(first + 1), DType.F32);
      return axis < 0
          ? new Grid(node, prefix, scales, zeros)
          : new Grid(node, prefix, b.along(axis, rank, scales), b.along(axis, rank, zeros));
    }

    Value centred(Builder b, Value stored) {
      return b.sub(b.cast(stored, DType.F32), zeros);
    }

    Value real(Builder b, Value stored) {
      return b.mul(centred(b, stored), scales);
    }

    /** The stored integers, still as floats. Halves round up. */
    Value round(Builder b, Value real) {
      return clamp(
          b, b.add(b.floor(b.add(b.mul(real, b.div(b.like(scales, 1), scales)), 0.5)), zeros));
    }

    Value clamp(Builder b, Value stored) {
      return b.clamp(
          stored,
          node.integer(prefix + "quantization_min_val"),
          node.integer(prefix + "quantization_max_val"));
    }
  }

  private UniformOps() {}

  @Lowers("UniformQuantize")
  static Value quantize(TfNode node, Builder b) {
    return b.cast(
        Grid.of(node, b, "", 1, node.input(0).rank()).round(b, node.input(0)), node.dtype("Tout"));
  }

  @Lowers("UniformDequantize")
  static Value dequantize(TfNode node, Builder b) {
    return real(node, b, "", 0, 1);
  }

  private static Value real(TfNode node, Builder b, String prefix, int input, int parameters) {
    return Grid.of(node, b, prefix, parameters, node.input(input).rank())
        .real(b, node.input(input));
  }

  @Lowers("UniformRequantize")
  static Value requantize(TfNode node, Builder b) {
    Value real = real(node, b, "input_", 0, 1);
    return b.cast(Grid.of(node, b, "output_", 3, real.rank()).round(b, real), node.dtype("Tout"));
  }

  /** Each side is first rounded to the result's grid. */
  @Lowers("UniformQuantizedAdd")
  static Value add(TfNode node, Builder b) {
    Grid output =
        Grid.of(node, b, "output_", 6, Math.max(node.input(0).rank(), node.input(1).rank()));
    Value sum =
        b.add(
            output.round(b, real(node, b, "lhs_", 0, 2)),
            output.round(b, real(node, b, "rhs_", 1, 4)));
    Value stored = b.sub(sum, output.zeros());
    boolean saturates =
        node.integer("output_quantization_min_val") > Integer.MIN_VALUE
            || node.integer("output_quantization_max_val") < Integer.MAX_VALUE;
    return b.cast(saturates ? output.clamp(b, stored) : stored, node.input(0).dtype());
  }

  @Lowers("UniformQuantizedClipByValue")
  static Value clip(TfNode node, Builder b) {
    Value x = node.input(0);
    int axis = node.integer("quantization_axis", -1);
    UnaryOperator<Value> bound =
        each -> axis < 0 ? each : b.along(Check.axis(axis, x.rank()), x.rank(), each);
    return b.min(b.max(x, bound.apply(node.input(1))), bound.apply(node.input(2)));
  }

  /**
   * The hybrid ops multiply in floats, as XLA does. TensorFlow's CPU kernels round the input to 8
   * bits first.
   */
  @Lowers({
    "UniformQuantizedDot",
    "UniformQuantizedDotHybrid",
    "UniformQuantizedConvolution",
    "UniformQuantizedConvolutionHybrid"
  })
  static Value product(TfNode node, Builder b) {
    Value lhs = node.input(0);
    Value rhs = node.input(1);
    Layout layout =
        node.is("UniformQuantizedDot", "UniformQuantizedDotHybrid")
            ? null
            : Layout.of(node, lhs.rank());
    BinaryOperator<Value> multiply =
        (x, w) ->
            layout == null
                ? b.emit(new MatMul(x, w, false, false))
                : layout.convolve(node, b, x, w);
    if (node.is("UniformQuantizedDotHybrid", "UniformQuantizedConvolutionHybrid"))
      return multiply.apply(lhs, real(node, b, "rhs_", 1, 2));
    Grid left = Grid.of(node, b, "lhs_", 2, lhs.rank());
    Grid right = Grid.of(node, b, "rhs_", 4, rhs.rank());
    int axis = node.integer("rhs_quantization_axis", -1);
    Check.that(
        left.scales().rank() == 0
            && (axis < 0 || axis == (layout == null ? 1 : layout.kernel().getFirst())),
        "the input must have one scale, and the weights one, or one for each output channel");
    Value sums = multiply.apply(left.centred(b, lhs), right.centred(b, rhs));
    Value unit = b.mul(left.scales(), node.input(4));
    Value real =
        b.mul(
            sums,
            axis < 0
                ? unit
                : b.along(layout == null ? 1 : layout.output().getLast(), sums.rank(), unit));
    return b.cast(Grid.of(node, b, "output_", 6, sums.rank()).round(b, real), node.dtype("Tout"));
  }

  /** The axes of a convolution's tensors, in the order that {@link Convolution} takes them. */
  private record Layout(List<Integer> input, List<Integer> kernel, List<Integer> output) {
    static Layout of(TfNode node, int rank) {
      Check.that(rank >= 2, "a convolution cannot have rank %d", rank);
      if (node.string("dimension_numbers", "").isEmpty()) {
        List<Integer> channelsSecond = axes(0, LongStream.range(2, rank).boxed().toList(), 1);
        return new Layout(channelsSecond, channelsSecond, channelsSecond);
      }
      try {
        var numbers =
            UniformQuantizedConvolutionDimensionNumbersAttr.parseFrom(
                node.attribute("dimension_numbers").getS());
        return new Layout(
            axes(
                numbers.getInputBatchDimension(),
                numbers.getInputSpatialDimensionsList(),
                numbers.getInputFeatureDimension()),
            axes(
                numbers.getKernelOutputFeatureDimension(),
                numbers.getKernelSpatialDimensionsList(),
                numbers.getKernelInputFeatureDimension()),
            axes(
                numbers.getOutputBatchDimension(),
                numbers.getOutputSpatialDimensionsList(),
                numbers.getOutputFeatureDimension()));
      } catch (InvalidProtocolBufferException e) {
        throw Code.DAMAGED_FILE.refuse("dimension_numbers cannot be read: %s", e.getMessage());
      }
    }

    private static List<Integer> axes(long first, List<Long> spatial, long last) {
      return Stream.of(List.of(first), spatial, List.of(last))
          .flatMap(List::stream)
          .map(axis -> Math.clamp(axis, -1, Integer.MAX_VALUE))
          .toList();
    }

    Value convolve(TfNode node, Builder b, Value x, Value w) {
      int rank = input.size() - 2;
      for (List<Integer> each : List.of(input, kernel))
        Check.axes(each, Math.min(x.rank(), w.rank()));
      Function<String, List<Integer>> steps =
          name ->
              node.integers(name).length == 0
                  ? Collections.nCopies(rank, 1)
                  : LongStream.of(node.integers(name)).mapToObj(Limit::narrow).toList();
      List<Integer> none = Collections.nCopies(rank, 0);
      Sliding sliding =
          new Sliding(
              steps.apply("window_strides"),
              none,
              none,
              steps.apply("lhs_dilation"),
              steps.apply("rhs_dilation"));
      if (node.string("padding").equals("EXPLICIT")) {
        List<Integer> amounts = steps.apply("explicit_padding");
        Check.that(amounts.size() == 2 * rank, "explicit_padding must have %d numbers", 2 * rank);
        sliding =
            sliding.padded(
                IntStream.range(0, rank).mapToObj(i -> amounts.get(2 * i)).toList(),
                IntStream.range(0, rank).mapToObj(i -> amounts.get(2 * i + 1)).toList());
      } else if (node.string("padding").equals("SAME")) {
        Window same = Window.of(sliding.strides(), sliding.windowDilations(), true);
        List<Integer> spread = sliding.baseDilations();
        Shape image =
            Shape.generate(
                rank, i -> x.dim(input.get(i + 1)).map(size -> (size - 1) * spread.get(i) + 1));
        if (!same.isDecidedBy(image))
          throw Code.UNSUPPORTED_OP
              .refuse("%s with strides and SAME padding needs a known size", node.op())
              .hint("fix it with " + Setting.INPUT_SHAPE);
        Window explicit = same.explicit(image, w.shape().select(kernel.subList(1, rank + 1)));
        sliding = sliding.padded(explicit.before(), explicit.after());
      }
      return b.emit(
          new Convolution(
              x,
              w,
              input,
              kernel,
              output,
              sliding,
              node.integer("feature_group_count", 1),
              node.integer("batch_group_count", 1)));
    }
  }
}
