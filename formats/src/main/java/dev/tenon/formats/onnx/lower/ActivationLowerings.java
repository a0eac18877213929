package dev.tenon.formats.onnx.lower;

import dev.tenon.core.build.Builder;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Reductions.ArgReduce;
import dev.tenon.core.nn.Reductions.Softmax;
import dev.tenon.core.tensor.DType;
import dev.tenon.formats.onnx.graph.LowersOnnx;
import dev.tenon.formats.onnx.graph.OnnxNode;
import java.util.List;
import java.util.function.UnaryOperator;

/** Activations, softmax and dropout. */
final class ActivationLowerings {
  private ActivationLowerings() {}

  @LowersOnnx({
    "Affine",
    "Celu",
    "Elu",
    "HardSigmoid",
    "HardSwish",
    "LeakyRelu",
    "Mish",
    "ParametricSoftplus",
    "Relu",
    "ScaledTanh",
    "Selu",
    "Softsign",
    "Swish",
    "ThresholdedRelu"
  })
  static Value activation(OnnxNode node, Builder b) {
    return ActivationFunction.named(node, node.type()).configured(node, "").apply(b, node.input(0));
  }

  @LowersOnnx("Gelu")
  static Value gelu(OnnxNode node, Builder b) {
    String form = node.text("approximate", "none");
    if (!form.matches("none|tanh")) throw node.unsupported("the approximation '%s'", form);
    return b.unary(form.equals("tanh") ? Unary.Kind.GELU_TANH : Unary.Kind.GELU, node.input(0));
  }

  /** Before opset 7, a vector of slopes has one for each channel. */
  @LowersOnnx("PRelu")
  static Value prelu(OnnxNode node, Builder b) {
    Value x = node.input(0);
    Value slope = node.input(1);
    if (node.opset() < 7 && slope.rank() == 1 && x.rank() > 2) slope = b.along(1, x.rank(), slope);
    return x.dtype().isFloat()
        ? b.binary(Binary.Kind.PRELU, x, slope)
        : b.select(b.less(x, 0), b.mul(x, slope), x);
  }

  /** The threshold and the bias are floats even where the elements are not. */
  @LowersOnnx("Shrink")
  static Value shrink(OnnxNode node, Builder b) {
    DType type = node.input(0).dtype();
    DType exact = type.isFloat() ? type : type.bits() < Integer.SIZE ? DType.F32 : DType.F64;
    Value x = b.cast(node.input(0), exact);
    double threshold = node.real("lambd", 0.5);
    double bias = node.real("bias", 0);
    Value above = b.select(b.less(b.like(x, threshold), x), b.add(x, -bias), b.like(x, 0));
    return b.cast(b.select(b.less(x, -threshold), b.add(x, bias), above), type);
  }

  @LowersOnnx("ImageScaler")
  static Value imageScaler(OnnxNode node, Builder b) {
    Value x = node.input(0);
    Value y = b.mul(x, node.real("scale", 1));
    if (!node.has("bias")) return y;
    Value bias = b.cast(Value.of(node.tensor("bias")), x.dtype());
    return b.add(y, b.along(1, Check.rank(x, 4).rank(), bias));
  }

  @LowersOnnx({"Softmax", "LogSoftmax"})
  static Value softmax(OnnxNode node, Builder b) {
    Softmax.Kind kind =
        node.type().equals("Softmax") ? Softmax.Kind.SOFTMAX : Softmax.Kind.LOG_SOFTMAX;
    return byRows(node, b, rows -> b.emit(new Softmax(kind, rows)));
  }

  @LowersOnnx("Hardmax")
  static Value hardmax(OnnxNode node, Builder b) {
    return byRows(
        node,
        b,
        rows -> {
          int last = rows.rank() - 1;
          Value first = b.emit(new ArgReduce(ArgReduce.Kind.MAX, rows, last, DType.I32));
          return b.cast(b.equal(b.expandDims(first, last), b.positions(rows, last)), rows.dtype());
        });
  }

  /** A row runs along the node's axis, and before opset 13 through all later axes too. */
  private static Value byRows(OnnxNode node, Builder b, UnaryOperator<Value> alongLast) {
    Value x = node.input(0);
    int last = x.rank() - 1;
    int axis = node.axis(node.opset() < 13 ? 1 : -1, x.rank());
    if (node.opset() >= 13 || axis == last)
      return b.moveAxis(alongLast.apply(b.moveAxis(x, axis, last)), last, axis);
    return b.reshapeTo(alongLast.apply(b.flatten(x, axis)), b.shapeOf(x));
  }

  /** Outside training nothing is dropped. The mask has the input's type before opset 10. */
  @LowersOnnx("Dropout")
  static List<Value> dropout(OnnxNode node, Builder b) {
    boolean trains = node.has(2) && !b.cast(node.input(2), DType.I32).isAll(0);
    if (trains && !(node.has(1) && node.input(1).isAll(0)))
      throw node.unsupported("training mode").hint("export the model in evaluation mode");
    Value x = node.input(0);
    if (!node.hasOutput(1)) return List.of(x);
    Value kept = b.scalar(node.opset() < 10 ? x.dtype() : DType.BOOL, 1);
    return List.of(x, b.broadcastTo(kept, b.shapeOf(x)));
  }
}
