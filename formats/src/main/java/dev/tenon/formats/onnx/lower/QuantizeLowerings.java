package dev.tenon.formats.onnx.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.formats.onnx.graph.LowersOnnx;
import dev.tenon.formats.onnx.graph.OnnxNode;
import dev.tenon.formats.onnx.graph.Scope;
import dev.tenon.formats.onnx.quantized.Bytes;
import dev.tenon.formats.onnx.quantized.ExactSums;
import dev.tenon.formats.onnx.quantized.QdqParameters;
import java.util.List;

/** The ops between floats and integers, and the products that give unrounded sums. */
final class QuantizeLowerings {
  private static final int LEVELS = 255;

  private QuantizeLowerings() {}

  @LowersOnnx({"QuantizeLinear", "com.microsoft.QuantizeLinear"})
  static Value quantize(OnnxNode node, Builder b) {
    node.understands(3, "axis", "block_size", "output_dtype", "saturate", "precision");
    DType storage = type(node, "output_dtype", node.has(2) ? node.input(2).dtype() : DType.U8);
    QdqParameters scaling = scaling(node, storage);
    Check.that(
        scaling.zero().dtype() == storage, "the zero point %s is not %s", scaling.zero(), storage);
    if (type(node, "precision", DType.F32) != DType.F32)
      throw node.unsupported("a precision other than float32");
    return scaling.quantize(node.input(0), b);
  }

  @LowersOnnx({"DequantizeLinear", "com.microsoft.DequantizeLinear"})
  static Value dequantize(OnnxNode node, Builder b) {
    node.understands(3, "axis", "block_size", "output_dtype");
    Value x = node.input(0);
    QdqParameters scaling = scaling(node, x.dtype());
    return b.cast(scaling.dequantize(x, b), type(node, "output_dtype", scaling.scale().dtype()));
  }

  private static QdqParameters scaling(OnnxNode node, DType storage) {
    return QdqParameters.of(node, 1, storage)
        .along(node.integer("axis", 1), node.integer("block_size", 0));
  }

  /** An attribute that names a type, where 0 also means that there is none. */
  private static DType type(OnnxNode node, String name, DType absent) {
    return node.integer(name, 0) == 0 ? absent : node.dtype(name, absent);
  }

  @LowersOnnx("DynamicQuantizeLinear")
  static List<Value> dynamicQuantize(OnnxNode node, Builder b) {
    return dynamicQuantize(node.input(0), b);
  }

  /** The bytes, the scale and the zero point, for one range that spans the tensor and 0. */
  private static List<Value> dynamicQuantize(Value x, Builder b) {
    Check.type(type -> type == DType.F32, x);
    List<Integer> all = Axes.range(0, x.rank());
    Value low = b.min(b.reduce(Reduce.Kind.MIN, x, all, false), b.like(x, 0));
    Value high = b.max(b.reduce(Reduce.Kind.MAX, x, all, false), b.like(x, 0));
    Value range = b.sub(high, low);
    Value scale = b.select(b.equal(range, 0), b.like(x, 1), b.div(range, b.like(x, LEVELS)));
    Value zero = b.unary(Unary.Kind.ROUND, b.div(b.neg(low), scale));
    Value steps = b.add(b.unary(Unary.Kind.ROUND, b.div(x, scale)), zero);
    return List.of(Bytes.unsigned(steps, b), scale, Bytes.unsigned(zero, b));
  }

  @LowersOnnx("MatMulInteger")
  static Value matMulInteger(OnnxNode node, Builder b) {
    return sums(node.input(0), zero(node, 2, 0), node.input(1), zero(node, 3, 1), b);
  }

  @LowersOnnx("ConvInteger")
  static Value convInteger(OnnxNode node, Builder b) {
    Value filter = steps(node.input(1), zero(node, 3, 1), 0, b);
    return ConvolutionLowerings.convolve(
        node, b, steps(node.input(0), zero(node, 2, 0), 1, b), filter, null);
  }

  private static Value zero(OnnxNode node, int input, int operand) {
    return QdqParameters.zeroPoint(node, input, node.input(operand).dtype());
  }

  /** Bytes less their zero points, as i32. */
  private static Value steps(Value x, Value zero, int axis, Builder b) {
    Check.type(type -> type.bits() == Byte.SIZE, x);
    return b.cast(QdqParameters.unit(zero).along(axis).dequantize(x, b), DType.I32);
  }

  /** The left operand may have a zero point for each row, and the right one for each column. */
  private static Value sums(Value x, Value xZero, Value w, Value wZero, Builder b) {
    return ProductLowerings.multiply(b, steps(x, xZero, -2, b), steps(w, wZero, -1, b));
  }

  @LowersOnnx("com.microsoft.MatMulIntegerToFloat")
  static Value matMulIntegerToFloat(OnnxNode node, Builder b) {
    node.understands(7);
    Value sums = sums(node.input(0), zero(node, 4, 0), node.input(1), zero(node, 5, 1), b);
    return biased(node, 6, scaled(sums, node.input(2), node.input(3), b), b);
  }

  @LowersOnnx("com.microsoft.DynamicQuantizeMatMul")
  static Value dynamicQuantizeMatMul(OnnxNode node, Builder b) {
    node.understands(5);
    Value y = dynamicProduct(node.input(0), node.input(1), node.input(2), zero(node, 3, 1), b);
    return biased(node, 4, y, b);
  }

  /** The product with quantized weights of floats that are first rounded to their own range. */
  static Value dynamicProduct(Value real, Value weights, Value scale, Value zero, Builder b) {
    List<Value> x = dynamicQuantize(real, b).stream().map(each -> Scope.plain(each, b)).toList();
    return scaled(sums(x.get(0), x.get(2), weights, zero, b), x.get(1), scale, b);
  }

  @LowersOnnx("com.microsoft.QAttention")
  static List<Value> attention(OnnxNode node, Builder b) {
    node.understands(
        9,
        "do_rotary",
        "mask_filter_value",
        "num_heads",
        "past_present_share_buffer",
        "scale",
        "unidirectional");
    Value sums = sums(node.input(0), zero(node, 6, 0), node.input(1), zero(node, 7, 1), b);
    Value all = biased(node, 2, scaled(sums, node.input(3), node.input(4), b), b);
    return AttentionLowerings.selfAttention(node, all, 5, 8, null, b);
  }

  private static Value scaled(Value sums, Value xScale, Value wScale, Builder b) {
    Value real = ExactSums.cast(sums, DType.F32, b);
    Value scale = b.mul(b.cast(single(xScale, b), DType.F32), b.cast(single(wScale, b), DType.F32));
    return b.cast(b.mul(real, scale), wScale.dtype());
  }

  /** One number in any shape is a scalar, and must not add axes to what it multiplies. */
  private static Value single(Value scale, Builder b) {
    return scale.rank() > 0 && scale.shape().product().is(1) ? b.reshape(scale) : scale;
  }

  private static Value biased(OnnxNode node, int input, Value x, Builder b) {
    return node.has(input) ? b.add(x, node.input(input)) : x;
  }
}
