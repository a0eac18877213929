package dev.tenon.formats.tflite.write;

import static java.util.Objects.requireNonNull;

import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.Detections.KnownCustom;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.Integers.Hybrid;
import dev.tenon.core.nn.Integers.OnStored;
import dev.tenon.core.nn.Integers.Quantized;
import dev.tenon.core.nn.Integers.Reinterpret;
import dev.tenon.core.nn.Integers.Requantize;
import dev.tenon.core.nn.Integers.ScaledSoftmax;
import dev.tenon.core.nn.Layers.Conv;
import dev.tenon.core.nn.Layers.DepthwiseConv;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Reductions.Softmax;
import dev.tenon.core.nn.Weighted;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.tflite.schema.Activation;
import dev.tenon.formats.tflite.schema.Buffers;
import dev.tenon.formats.tflite.schema.Builtin;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;

/** Encoders of quantized computation. Most are those of the wrapped op, with more options. */
final class DeviceEncoders {
  private DeviceEncoders() {}

  @Encodes
  static EncodedOperator quantized(Quantized op, List<TensorType> results) {
    EncodedOperator plain = Encoders.encode(op.op(), results);
    Activation activation = activation(op);
    if (activation != Activation.NONE) {
      EncodedOperator.require(
          plain.builtin().hasOption("activation"), plain.builtin() + " with a clamp");
      plain =
          plain
              .with("activation", activation.ordinal())
              .versionIf(plain.builtin() == Builtin.TRANSPOSE_CONV, 4);
    }
    return switch (op.op()) {
      case Weighted layer -> weighted(plain, layer);
      case Binary binary -> binary(plain, binary, op);
      case Softmax softmax when op.storage() == DType.I16 -> {
        EncodedOperator.require(softmax.input().rank() <= 4, "16-bit SOFTMAX above rank 4");
        yield plain;
      }
      case Reduce reduce when reduce.kind() == Reduce.Kind.SUM && op.storage() == DType.I16 -> {
        EncodedOperator.require(
            op.quantization().equals(reduce.input().type().quantization()),
            "16-bit SUM that changes the scale");
        yield plain;
      }
      default -> plain;
    };
  }

  /** The very bounds if they have a code, else any that come to the same integers. */
  private static Activation activation(Quantized op) {
    Affine out = op.output();
    return Stream.of(Activation.values())
        .filter(
            each ->
                out.quantize((float) each.low()) == op.min()
                    && out.quantize((float) each.high()) == op.max())
        .min(Comparator.comparing(each -> each.low() != op.low() || each.high() != op.high()))
        .orElseThrow(
            () ->
                Code.NOT_CONVERTIBLE.refuse(
                    ".tflite has no activation from %s to %s", op.low(), op.high()));
  }

  private static EncodedOperator weighted(EncodedOperator plain, Weighted layer) {
    boolean wide = layer.input().dtype() == DType.I16;
    boolean dense = layer instanceof FullyConnected;
    EncodedOperator encoding =
        plain.versionIf(dense && wide && layer.filter().dtype() == DType.I4, 13);
    if (!wide || layer.bias().dtype() == DType.I64) return encoding;
    EncodedOperator.require(
        plain.builtin().hasOption("quantized_bias_type"),
        plain.builtin() + " of i16 with an i32 bias");
    return encoding
        .with("quantized_bias_type", Buffers.code(DType.I32))
        .versionIf(true, dense ? 11 : layer instanceof Conv ? 8 : 5);
  }

  private static EncodedOperator binary(EncodedOperator plain, Binary binary, Quantized op) {
    return switch (binary.kind()) {
      case ADD, SUB -> op.storage() == DType.I16 ? plain.with("pot_scale_int16", false) : plain;
      case MUL ->
          plain.versionIf(
              Affine.of(binary.lhs().type()).scale() * Affine.of(binary.rhs().type()).scale()
                  >= op.output().scale(),
              3);
      default -> plain;
    };
  }

  @Encodes
  static EncodedOperator hybrid(Hybrid op, List<TensorType> results) {
    Quantization q = requireNonNull(op.weights().type().quantization());
    if (op.op() instanceof Conv same
        && q.scales().size() > 1
        && !Hybrid.isAsymmetric(same)
        && same.filter().isConstant()) {
      // Before 2.19, the runtime finds no scale if every channel has the same one.
      TensorType single =
          new TensorType(
              same.filter().dtype(),
              same.filter().shape(),
              Quantization.perTensor(q.scales().getFirst(), 0));
      return hybrid(
          new Hybrid(op.with(Value.of(same.filter().tensor().as(single))), op.asymmetric()),
          results);
    }
    EncodedOperator plain = Encoders.encode(op.op(), results);
    boolean perChannel = isPerChannel(op.weights());
    if (plain.builtin().hasOption("asymmetric_quantize_inputs")) {
      boolean dense = op.op() instanceof FullyConnected;
      EncodedOperator.require(op.asymmetric() || !op.hasBlocks(), "blocks with a symmetric input");
      return plain
          .with("asymmetric_quantize_inputs", op.asymmetric())
          .versionIf(op.asymmetric(), dense ? 9 : 4)
          .versionIf(dense && perChannel, 12);
    }
    boolean asymmetric = !(op.op() instanceof Conv conv) || Hybrid.isAsymmetric(conv);
    EncodedOperator.require(
        op.asymmetric() == asymmetric,
        "hybrid " + plain.builtin() + " that rounds its input this way");
    return plain
        .versionIf(op.op() instanceof Conv && perChannel, 5)
        .versionIf(op.op() instanceof DepthwiseConv, perChannel ? 6 : 4);
  }

  private static boolean isPerChannel(Value filter) {
    Quantization q = filter.type().quantization();
    return q != null && q.scales().size() > 1;
  }

  @Encodes
  static EncodedOperator onStored(OnStored op, List<TensorType> results) {
    return Encoders.encode(op.op(), results);
  }

  @Encodes
  static EncodedOperator requantize(Requantize op, List<TensorType> unused) {
    int from = op.input().dtype().bits();
    int to = op.storage().bits();
    EncodedOperator.require(
        from == Byte.SIZE
            ? to == Byte.SIZE
            : op.storage() != DType.U8 && from + to < 2 * Integer.SIZE,
        "QUANTIZE from " + op.input().dtype() + " to " + op.storage());
    return EncodedOperator.of(Builtin.QUANTIZE, op.input());
  }

  @Encodes
  static EncodedOperator reinterpret(Reinterpret op, List<TensorType> unused) {
    return EncodedOperator.of(Builtin.RESHAPE, op.operands());
  }

  @Encodes
  static EncodedOperator scaledSoftmax(ScaledSoftmax op, List<TensorType> unused) {
    return EncodedOperator.of(Builtin.SOFTMAX, op.input()).with("beta", op.beta());
  }

  @Encodes
  static EncodedOperator knownCustom(KnownCustom op, List<TensorType> unused) {
    return EncodedOperator.custom(op.name(), op.options(), op.inputs());
  }
}
