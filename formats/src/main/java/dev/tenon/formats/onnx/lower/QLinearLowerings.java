package dev.tenon.formats.onnx.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Reductions.Softmax;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.formats.onnx.graph.LowersOnnx;
import dev.tenon.formats.onnx.graph.OnnxNode;
import dev.tenon.formats.onnx.quantized.QdqParameters;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;

/**
 * The ops that take and give bytes. Each is its float op between a dequantize and a quantize, and
 * the quantize finds the integer kernel. A scale and a zero point follow each operand.
 */
final class QLinearLowerings {
  private QLinearLowerings() {}

  /** The numbers that the bytes at an input stand for. */
  private static Value real(OnnxNode node, int input, int axis, Builder b) {
    Value x = node.input(input);
    return QdqParameters.of(node, input + 1, x.dtype()).along(axis).dequantize(x, b);
  }

  private static Value real(OnnxNode node, int input, Builder b) {
    return real(node, input, -1, b);
  }

  /** With no zero point, a result has the type of the operand that follows any condition. */
  private static Value rounded(OnnxNode node, int scaleInput, Value y, Builder b) {
    DType storage = node.input(node.input(0).dtype() == DType.BOOL ? 1 : 0).dtype();
    return QdqParameters.of(node, scaleInput, storage).quantize(y, b);
  }

  @LowersOnnx({"QLinearConv", "com.microsoft.QLinearConv"})
  static Value conv(OnnxNode node, Builder b) {
    node.understands(
        9, "auto_pad", "channels_last", "dilations", "group", "kernel_shape", "pads", "strides");
    Value filter = real(node, 3, 0, b);
    Value bias = node.has(8) ? bias(node, 8, b) : null;
    return rounded(
        node,
        6,
        inLayout(node, b, x -> ConvolutionLowerings.convolve(node, b, x, filter, bias)),
        b);
  }

  /** A bias counts in the product of the two operands' scales. */
  private static Value bias(OnnxNode node, int input, Builder b) {
    Value unit = b.mul(b.cast(node.scalar(1), DType.F32), b.cast(node.input(4), DType.F32));
    return b.mul(b.cast(node.input(input), DType.F32), unit);
  }

  /** Applies a layer for ONNX's layout to the first operand, which may be channels-last. */
  private static Value inLayout(OnnxNode node, Builder b, UnaryOperator<Value> layer) {
    Value x = real(node, 0, b);
    if (!node.flag("channels_last", false)) return layer.apply(x);
    int last = Check.leastRank(x, 3).rank() - 1;
    return b.moveAxis(layer.apply(b.moveAxis(x, last, 1)), 1, last);
  }

  @LowersOnnx("QLinearMatMul")
  static Value matMul(OnnxNode node, Builder b) {
    Value product = ProductLowerings.multiply(b, real(node, 0, -2, b), real(node, 3, b));
    return QdqParameters.of(node, 6, node.input(0).dtype()).along(-2).quantize(product, b);
  }

  /** The factor multiplies the bias too, so it joins the weights' scale. */
  @LowersOnnx("com.microsoft.QGemm")
  static Value gemm(OnnxNode node, Builder b) {
    node.understands(9, "alpha", "transA", "transB");
    Value x = real(node, 0, b);
    Value weights = node.input(3);
    Check.rank(x, 2);
    Check.rank(weights, 2);
    double alpha = node.real("alpha", 1);
    boolean swapped = node.flag("transB", false);
    Value zero = QdqParameters.zeroPoint(node, 5, weights.dtype());
    Value filter =
        new QdqParameters(b.mul(node.input(4), alpha), zero, swapped ? 0 : 1, 0)
            .dequantize(weights, b);
    Value product = b.emit(new MatMul(x, filter, node.flag("transA", false), swapped));
    Value y = node.has(6) ? b.add(product, b.mul(bias(node, 6, b), alpha)) : product;
    Check.shape(y, product.shape());
    return node.has(7) ? rounded(node, 7, y, b) : y;
  }

  @LowersOnnx({"com.microsoft.QLinearAdd", "com.microsoft.QLinearMul"})
  static Value binary(OnnxNode node, Builder b) {
    node.understands(8);
    Binary.Kind kind = node.type().equals("QLinearAdd") ? Binary.Kind.ADD : Binary.Kind.MUL;
    return rounded(node, 6, b.binary(kind, real(node, 0, b), real(node, 3, b)), b);
  }

  @LowersOnnx("com.microsoft.QLinearWhere")
  static Value where(OnnxNode node, Builder b) {
    node.understands(9);
    return rounded(node, 7, b.select(node.input(0), real(node, 1, b), real(node, 4, b)), b);
  }

  /** The result's scale and zero point come first. */
  @LowersOnnx("com.microsoft.QLinearConcat")
  static Value concat(OnnxNode node, Builder b) {
    node.understands(node.inputCount(), "axis");
    Check.that(
        node.inputCount() > 2 && node.inputCount() % 3 == 2,
        "each part needs a scale and a zero point");
    List<Value> parts =
        IntStream.range(0, node.inputCount() / 3).mapToObj(i -> real(node, 2 + 3 * i, b)).toList();
    Value y = b.concat(parts, Check.axis(node.integer("axis"), parts.getFirst().rank()));
    return QdqParameters.of(node, 0, node.input(2).dtype()).quantize(y, b);
  }

  @LowersOnnx("com.microsoft.QLinearAveragePool")
  static Value averagePool(OnnxNode node, Builder b) {
    node.understands(
        5,
        "auto_pad",
        "ceil_mode",
        "channels_last",
        "count_include_pad",
        "kernel_shape",
        "pads",
        "strides");
    return rounded(node, 3, inLayout(node, b, x -> PoolLowerings.average(node, b, x)), b);
  }

  @LowersOnnx("com.microsoft.QLinearGlobalAveragePool")
  static Value globalAveragePool(OnnxNode node, Builder b) {
    node.understands(5, "channels_last");
    return rounded(
        node, 3, inLayout(node, b, x -> PoolLowerings.global(b, Reduce.Kind.MEAN, x)), b);
  }

  @LowersOnnx("com.microsoft.QLinearReduceMean")
  static Value reduceMean(OnnxNode node, Builder b) {
    node.understands(5, "axes", "keepdims");
    Value x = real(node, 0, b);
    List<Integer> given = Check.sortedAxes(node.attribute("axes").integers(), x.rank());
    List<Integer> axes = given.isEmpty() ? Axes.range(0, x.rank()) : given;
    return rounded(node, 3, b.reduce(Reduce.Kind.MEAN, x, axes, node.flag("keepdims", true)), b);
  }

  @LowersOnnx("com.microsoft.QLinearSigmoid")
  static Value sigmoid(OnnxNode node, Builder b) {
    node.understands(5);
    return rounded(node, 3, b.unary(Unary.Kind.SIGMOID, real(node, 0, b)), b);
  }

  @LowersOnnx("com.microsoft.QLinearLeakyRelu")
  static Value leakyRelu(OnnxNode node, Builder b) {
    node.understands(5, "alpha");
    Value x = real(node, 0, b);
    return rounded(node, 3, b.binary(Binary.Kind.PRELU, x, b.like(x, node.real("alpha", 0.01))), b);
  }

  /** The node says which opset's softmax it replaced. Before 13, a row spans all later axes too. */
  @LowersOnnx("com.microsoft.QLinearSoftmax")
  static Value softmax(OnnxNode node, Builder b) {
    node.understands(5, "axis", "opset");
    Value x = real(node, 0, b);
    int last = x.rank() - 1;
    int axis = node.axis(-1, x.rank());
    boolean flat = node.integer("opset") < 13 && axis < last;
    Value rows = flat ? b.flatten(x, axis) : b.moveAxis(x, axis, last);
    Value y = b.emit(new Softmax(Softmax.Kind.SOFTMAX, rows));
    return rounded(node, 3, flat ? b.reshapeTo(y, b.shapeOf(x)) : b.moveAxis(y, last, axis), b);
  }
}
