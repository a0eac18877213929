package dev.tenon.formats.tflite.read;

import static dev.tenon.formats.tflite.schema.Builtin.AVERAGE_POOL_2D;
import static dev.tenon.formats.tflite.schema.Builtin.BATCH_MATMUL;
import static dev.tenon.formats.tflite.schema.Builtin.CONV_2D;
import static dev.tenon.formats.tflite.schema.Builtin.CONV_3D;
import static dev.tenon.formats.tflite.schema.Builtin.CONV_3D_TRANSPOSE;
import static dev.tenon.formats.tflite.schema.Builtin.DEPTHWISE_CONV_2D;
import static dev.tenon.formats.tflite.schema.Builtin.FULLY_CONNECTED;
import static dev.tenon.formats.tflite.schema.Builtin.L2_POOL_2D;
import static dev.tenon.formats.tflite.schema.Builtin.LOCAL_RESPONSE_NORMALIZATION;
import static dev.tenon.formats.tflite.schema.Builtin.MAX_POOL_2D;
import static dev.tenon.formats.tflite.schema.Builtin.RESIZE_BILINEAR;
import static dev.tenon.formats.tflite.schema.Builtin.RESIZE_NEAREST_NEIGHBOR;
import static dev.tenon.formats.tflite.schema.Builtin.TRANSPOSE_CONV;

import dev.tenon.core.build.Builder;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Images.Resize;
import dev.tenon.core.nn.Integers.Hybrid;
import dev.tenon.core.nn.Layers.Conv;
import dev.tenon.core.nn.Layers.DepthwiseConv;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Layers.Pool;
import dev.tenon.core.nn.Layers.TransposedConv;
import dev.tenon.core.nn.Reductions.LocalResponseNorm;
import dev.tenon.core.nn.Window;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.formats.tflite.schema.Buffers;
import dev.tenon.formats.tflite.schema.Options;
import java.util.Collections;
import java.util.List;
import java.util.function.Function;

/** Decoders of convolutions, matrix products, pooling and resizing. */
final class LayerDecoders {
  private LayerDecoders() {}

  @Decodes(value = CONV_2D, weights = true)
  static Value conv(LiteNode node, Builder b) {
    return node.emit(
        b, new Conv(node.input(0), node.input(1), bias(node, 0, 2, 0, b), window(node)));
  }

  @Decodes(value = DEPTHWISE_CONV_2D, weights = true)
  static Value depthwise(LiteNode node, Builder b) {
    return node.emit(
        b, new DepthwiseConv(node.input(0), node.input(1), bias(node, 0, 2, -1, b), window(node)));
  }

  @Decodes(value = TRANSPOSE_CONV, weights = true)
  static Value transposedConv(LiteNode node, Builder b) {
    return node.emit(
        b,
        new TransposedConv(
            node.input(2), node.input(1), bias(node, 2, 3, 0, b), node.input(0), window(node)));
  }

  /** The filter is [depth, height, width, in, out]. */
  @Decodes(CONV_3D)
  static Value conv3d(LiteNode node, Builder b) {
    Value filter = b.transpose(node.input(1), List.of(4, 0, 1, 2, 3));
    return node.emit(b, new Conv(node.input(0), filter, bias(node, 0, 2, 4, b), window(node)));
  }

  /** The filter is [depth, height, width, out, in]. */
  @Decodes(CONV_3D_TRANSPOSE)
  static Value transposedConv3d(LiteNode node, Builder b) {
    Value filter = b.transpose(node.input(1), List.of(3, 0, 1, 2, 4));
    return node.emit(
        b,
        new TransposedConv(
            node.input(2), filter, bias(node, 2, 3, 3, b), node.input(0), window(node)));
  }

  @Decodes(value = FULLY_CONNECTED, weights = true)
  static List<Value> fullyConnected(LiteNode node, Builder b) {
    if (!node.options().numbers("quant_spec").isEmpty())
      throw Code.UNSUPPORTED_OP.refuse("FULLY_CONNECTED with a quant_spec is not supported");
    Value x = node.input(0);
    Value filter = node.input(1);
    Dim depth = Check.rank(filter, 2).dim(1);
    if (!node.options().flag("keep_num_dims") && !(x.rank() == 2 && x.dim(1).equals(depth)))
      x = b.reshape(x, -1, depth.size());
    Quantization q = filter.type().quantization();
    if (q != null && q.blockSize() > 0) {
      // The kernel for blocks always rounds asymmetrically. There is none for zero points.
      if (q.isSymmetric() && filter.dtype().isSigned()) {
        Value y = b.emit(new Hybrid(new FullyConnected(x, filter, bias(node, 0, 2, 0, b)), true));
        return List.of(node.activation().apply(b, y));
      }
      filter = b.emit(new Dequantize(filter));
    }
    boolean shuffled = node.options().flag("weights_format");
    Value y =
        node.emit(
            b,
            new FullyConnected(x, shuffled ? unshuffled(filter) : filter, bias(node, 0, 2, 0, b)));
    // The kernel for shuffled weights has its workspace as a second result.
    return shuffled ? List.of(y, b.zeros(DType.U8, Shape.of(0))) : List.of(y);
  }

  /** They are stored in blocks of 4 by 16, with the top bit flipped. */
  private static Value unshuffled(Value filter) {
    Tensor stored = filter.tensor().resolved();
    long depth = filter.shape().size(1);
    Check.that(
        filter.dtype() == DType.U8 && filter.shape().size(0) % 4 == 0 && depth % 16 == 0,
        "%s cannot be shuffled",
        filter);
    return Value.of(
        Tensor.ofLongs(
            filter.type(),
            i ->
                stored.getLong(
                        i / depth / 4 * 4 * depth
                            + i % depth / 16 * 64
                            + i / depth % 4 * 16
                            + i % 16)
                    ^ 0x80));
  }

  @Decodes(value = BATCH_MATMUL, weights = true)
  static Value matMul(LiteNode node, Builder b) {
    return node.emit(
        b,
        new MatMul(
            node.input(0),
            node.input(1),
            node.options().flag("adj_x"),
            node.options().flag("adj_y")));
  }

  @Decodes({MAX_POOL_2D, AVERAGE_POOL_2D})
  static Value pool(LiteNode node, Builder b) {
    return node.emit(
        b,
        pool(
            node,
            node.builtin() == MAX_POOL_2D ? Pool.Kind.MAX : Pool.Kind.AVERAGE,
            node.input(0)));
  }

  @Decodes(L2_POOL_2D)
  static Value rootMeanSquare(LiteNode node, Builder b) {
    Value mean = b.emit(pool(node, Pool.Kind.AVERAGE, b.unary(Unary.Kind.SQUARE, node.input(0))));
    return node.emit(b, new Unary(Unary.Kind.SQRT, mean));
  }

  private static Pool pool(LiteNode node, Pool.Kind kind, Value input) {
    Shape extents =
        Shape.of(node.options().integer("filter_height"), node.options().integer("filter_width"));
    return new Pool(kind, input, extents, window(node));
  }

  @Decodes(LOCAL_RESPONSE_NORMALIZATION)
  static Value localResponseNorm(LiteNode node, Builder b) {
    Options o = node.options();
    return node.emit(
        b,
        new LocalResponseNorm(
            node.input(0), o.integer("radius"), o.real("bias"), o.real("alpha"), o.real("beta")));
  }

  @Decodes({RESIZE_BILINEAR, RESIZE_NEAREST_NEIGHBOR})
  static Value resize(LiteNode node, Builder b) {
    Resize.Kind kind =
        node.builtin() == RESIZE_BILINEAR ? Resize.Kind.BILINEAR : Resize.Kind.NEAREST;
    return node.emit(
        b,
        new Resize(
            kind,
            node.input(0),
            node.input(1),
            node.options().flag("align_corners"),
            node.options().flag("half_pixel_centers")));
  }

  /** Zeros if there is none. Kernels add an integer bias as it is, whatever scale it has. */
  private static Value bias(
      LiteNode node, int inputIndex, int index, int filterOutputAxis, Builder b) {
    Value input = node.scaled(b, node.input(inputIndex));
    Shape shape =
        Shape.of(
            Check.leastRank(node.input(1), Math.max(2, filterOutputAxis + 1))
                .dim(filterOutputAxis));
    Value bias =
        node.optional(index)
            .map(given -> given.rank() == 1 ? given : b.reshape(given, -1))
            .orElseGet(() -> b.zeros(biasType(node, input), shape));
    Quantization filter = node.input(1).type().quantization();
    if (!input.type().isQuantized() || filter == null || bias.type().isQuantized()) return bias;
    Check.that(
        filter.axis() < 0 || bias.dim(0).is(filter.scales().size()),
        "the filter %s needs one scale, or one for each output channel",
        node.input(1));
    float unit = Affine.of(input.type()).scale();
    List<Double> scales =
        filter.scales().stream()
            .map(scale -> (double) Math.max(scale.floatValue() * unit, Float.MIN_VALUE))
            .toList();
    return LiteNode.reinterpret(
        b,
        bias,
        new Quantization(
            scales, Collections.nCopies(scales.size(), 0L), Math.min(filter.axis(), 0), 0));
  }

  private static DType biasType(LiteNode node, Value input) {
    if (!input.type().isQuantized()) return input.dtype();
    boolean narrow =
        node.builtin().hasOption("quantized_bias_type")
            && node.options().integer("quantized_bias_type") == Buffers.code(DType.I32);
    return input.dtype() == DType.I16 && !narrow ? DType.I64 : DType.I32;
  }

  private static Window window(LiteNode node) {
    List<String> axes =
        node.builtin().hasOption("stride_d") ? List.of("_d", "_h", "_w") : List.of("_h", "_w");
    Function<String, List<Integer>> steps =
        name ->
            axes.stream()
                .map(
                    axis ->
                        node.builtin().hasOption(name + axis)
                            ? node.options().integer(name + axis)
                            : 1)
                .toList();
    return Window.of(
        steps.apply("stride"), steps.apply("dilation"), node.options().integer("padding") == 0);
  }
}
