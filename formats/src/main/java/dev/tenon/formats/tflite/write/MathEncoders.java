package dev.tenon.formats.tflite.write;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Bitcast;
import dev.tenon.core.nn.ElementwiseOps.Cast;
import dev.tenon.core.nn.ElementwiseOps.Clamp;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.ElementwiseOps.FakeQuant;
import dev.tenon.core.nn.ElementwiseOps.Quantize;
import dev.tenon.core.nn.ElementwiseOps.Select;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Layout.BroadcastTo;
import dev.tenon.core.nn.Reductions.ArgReduce;
import dev.tenon.core.nn.Reductions.Cumulative;
import dev.tenon.core.nn.Reductions.L2Normalize;
import dev.tenon.core.nn.Reductions.LocalResponseNorm;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Reductions.Softmax;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.tflite.schema.Activation;
import dev.tenon.formats.tflite.schema.Buffers;
import dev.tenon.formats.tflite.schema.Builtin;
import java.util.List;
import java.util.stream.Stream;

/** Encoders of elementwise ops and reductions. */
final class MathEncoders {
  private MathEncoders() {}

  @Encodes
  static EncodedOperator unary(Unary op, List<TensorType> unused) {
    return switch (op.kind()) {
      case SIGMOID -> EncodedOperator.of(Builtin.LOGISTIC, op.input());
      case NOT -> EncodedOperator.of(Builtin.LOGICAL_NOT, op.input());
      case GELU_TANH -> EncodedOperator.of(Builtin.GELU, op.input()).with("approximate", true);
      default -> EncodedOperator.of(namesake(op.kind().name()), op.input());
    };
  }

  @Encodes
  static EncodedOperator binary(Binary op, List<TensorType> unused) {
    if (op.kind() == Binary.Kind.PRELU
        && op.rhs().isConstant()
        && op.rhs().rank() == 0
        && !op.rhs().type().isQuantized()) {
      return EncodedOperator.of(Builtin.LEAKY_RELU, op.lhs())
          .with("alpha", op.rhs().tensor().getDouble(0));
    }
    Builtin builtin =
        switch (op.kind()) {
          case AND -> Builtin.LOGICAL_AND;
          case OR -> Builtin.LOGICAL_OR;
          case SHIFT_RIGHT -> Builtin.RIGHT_SHIFT;
          case XOR -> op.lhs().dtype() == DType.BOOL ? Builtin.NOT_EQUAL : Builtin.BITWISE_XOR;
          default -> namesake(op.kind().name());
        };
    EncodedOperator.require(
        builtin != Builtin.PRELU || op.rhs().shape().fitsInto(op.lhs().shape()),
        "PRELU that enlarges its input");
    EncodedOperator.require(builtin != Builtin.ATAN2 || haveOneShape(op), "ATAN2 that broadcasts");
    // It divides in f64, which can fall just short of a quotient that is whole in f32.
    EncodedOperator.require(
        builtin != Builtin.FLOOR_DIV || !op.lhs().dtype().isFloat(),
        "FLOOR_DIV that rounds as TensorFlow's does");
    return EncodedOperator.of(builtin, op.lhs(), op.rhs());
  }

  static boolean haveOneShape(Binary op) {
    return op.lhs().shape().surelyEquals(op.rhs().shape())
        || (op.lhs().producer() instanceof BroadcastTo left
            && op.rhs().producer() instanceof BroadcastTo right
            && left.shape() == right.shape());
  }

  @Encodes
  static EncodedOperator compare(Compare op, List<TensorType> unused) {
    return EncodedOperator.of(namesake(op.kind().name()), op.lhs(), op.rhs());
  }

  @Encodes
  static EncodedOperator select(Select op, List<TensorType> unused) {
    return EncodedOperator.of(Builtin.SELECT_V2, op.operands());
  }

  @Encodes
  static EncodedOperator clamp(Clamp op, List<TensorType> unused) {
    if (op.is(0, 1)) return EncodedOperator.of(Builtin.RELU_0_TO_1, op.input());
    EncodedOperator.require(Activation.of(op).isPresent(), "clamp with these bounds");
    return EncodedOperator.of(namesake(Activation.of(op).orElseThrow().name()), op.input());
  }

  @Encodes
  static EncodedOperator cast(Cast op, List<TensorType> unused) {
    return EncodedOperator.of(Builtin.CAST, op.input());
  }

  @Encodes
  static EncodedOperator quantize(Quantize op, List<TensorType> unused) {
    return EncodedOperator.of(Builtin.QUANTIZE, op.input())
        .versionIf(op.quantization().axis() >= 0, 3);
  }

  @Encodes
  static EncodedOperator dequantize(Dequantize op, List<TensorType> unused) {
    Quantization from = op.input().type().quantization();
    return EncodedOperator.of(Builtin.DEQUANTIZE, op.input())
        .versionIf(from != null && from.axis() >= 0, 5);
  }

  @Encodes
  static EncodedOperator reduce(Reduce op, List<TensorType> unused) {
    // The runtime returns from a reduction of nothing without writing its result.
    EncodedOperator.require(
        !op.input().shape().product().is(0) || op.infer().shape().product().is(0),
        "reduction of an empty tensor");
    boolean plainName = op.kind() == Reduce.Kind.SUM || op.kind() == Reduce.Kind.MEAN;
    return EncodedOperator.of(
            namesake((plainName ? "" : "REDUCE_") + op.kind()),
            op.input(),
            EncodedOperator.indices(op.axes()))
        .with("keep_dims", op.keepDims());
  }

  @Encodes
  static EncodedOperator argReduce(ArgReduce op, List<TensorType> unused) {
    return EncodedOperator.of(
            namesake("ARG_" + op.kind()), op.input(), EncodedOperator.index(op.axis()))
        .with("output_type", Buffers.code(op.indexType()));
  }

  @Encodes
  static EncodedOperator softmax(Softmax op, List<TensorType> unused) {
    return op.kind() == Softmax.Kind.SOFTMAX
        ? EncodedOperator.of(Builtin.SOFTMAX, op.input()).with("beta", 1)
        : EncodedOperator.of(Builtin.LOG_SOFTMAX, op.input());
  }

  @Encodes
  static EncodedOperator bitcast(Bitcast op, List<TensorType> unused) {
    return EncodedOperator.of(Builtin.BITCAST, op.input());
  }

  @Encodes
  static EncodedOperator fakeQuant(FakeQuant op, List<TensorType> unused) {
    EncodedOperator.require(
        op.min().isConstant()
            && op.max().isConstant()
            && op.min().rank() == 0
            && !op.narrow()
            && op.grid(0).step() > 0,
        "FAKE_QUANT but for one constant, full range");
    return EncodedOperator.of(Builtin.FAKE_QUANT, op.input())
        .with("min", op.min().tensor().getDouble(0))
        .with("max", op.max().tensor().getDouble(0))
        .with("num_bits", op.bits());
  }

  @Encodes
  static EncodedOperator cumulative(Cumulative op, List<TensorType> unused) {
    EncodedOperator.require(op.kind() == Cumulative.Kind.SUM, "cumulative " + op.kind());
    return EncodedOperator.of(Builtin.CUMSUM, op.input(), EncodedOperator.index(op.axis()))
        .with("exclusive", op.exclusive())
        .with("reverse", op.reverse());
  }

  @Encodes
  static EncodedOperator l2Normalize(L2Normalize op, List<TensorType> unused) {
    return EncodedOperator.of(Builtin.L2_NORMALIZATION, op.input());
  }

  @Encodes
  static EncodedOperator localResponseNorm(LocalResponseNorm op, List<TensorType> unused) {
    return EncodedOperator.of(Builtin.LOCAL_RESPONSE_NORMALIZATION, op.input())
        .with("radius", op.radius())
        .with("bias", op.bias())
        .with("alpha", op.alpha())
        .with("beta", op.beta());
  }

  private static Builtin namesake(String name) {
    return Stream.of(Builtin.values())
        .filter(builtin -> builtin.name().equals(name))
        .findFirst()
        .orElseThrow(() -> Code.NOT_CONVERTIBLE.refuse(".tflite has no %s", name));
  }
}
