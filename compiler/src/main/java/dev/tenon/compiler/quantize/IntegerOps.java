package dev.tenon.compiler.quantize;

import dev.tenon.compiler.quantize.Selection.Form;
import dev.tenon.compiler.quantize.Target.Scales;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.OpSchema;
import dev.tenon.core.ir.Operation;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Clamp;
import dev.tenon.core.nn.Integers.OnStored;
import dev.tenon.core.nn.Integers.Quantized;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Weighted;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;
import dev.tenon.core.tensor.TensorType;
import java.lang.foreign.MemorySegment;
import java.util.Collections;
import java.util.Objects;
import java.util.function.UnaryOperator;
import java.util.stream.DoubleStream;

/** The integer forms of ops and constants. */
final class IntegerOps {
  /** Added before truncating, this rounds halves away from zero, and nothing below a half. */
  private static final float HALF = Math.nextDown(0.5f);

  private IntegerOps() {}

  static Quantization parameters(Affine grid) {
    return Quantization.perTensor(grid.scale(), grid.zero());
  }

  static TensorType type(Affine grid, Shape shape) {
    return new TensorType(grid.storage(), shape, parameters(grid));
  }

  static Tensor quantize(Tensor real, Affine grid) {
    Tensor whole = real.resolved();
    TensorType type = type(grid, real.shape());
    if (grid.storage() != DType.I8)
      return Tensor.ofLongs(type, i -> quantize((float) whole.getDouble(i), grid)).parked();
    // A table of embeddings has millions.
    TensorBuffer out = new TensorBuffer(type);
    for (long at = 0; at < whole.count(); at += Tensor.PIECE) {
      float[] values = whole.piece(at);
      byte[] stored = new byte[values.length];
      for (int i = 0; i < stored.length; i++) stored[i] = (byte) quantize(values[i], grid);
      out.bytes().asSlice(at).copyFrom(MemorySegment.ofArray(stored));
    }
    return out.freeze().parked();
  }

  private static int quantize(float real, Affine grid) {
    float steps = Float.isNaN(real) ? 0 : real / grid.scale();
    return grid.saturate((long) (int) (steps + Math.copySign(HALF, steps)) + grid.zero());
  }

  /** The slope of a leaky ReLU stays a float, which the kernel turns into a multiplier. */
  static boolean takesIntegers(Op op, Value operand) {
    return Dataflow.isReal(operand)
        && !(op instanceof Binary binary
            && binary.kind() == Binary.Kind.PRELU
            && operand == binary.rhs()
            && operand.isConstant()
            && operand.rank() == 0);
  }

  /** Wraps an op whose operands are already quantized. */
  static Op wrap(Op op, Form form, Affine result) {
    if (op instanceof Op.Moves) return op;
    if (form.kernel().scales() == Scales.ORDINAL) return new OnStored(op);
    Operation fused = form.clamp();
    return fused != null && fused.op() instanceof Clamp clamp
        ? new Quantized(
            (Op.Single) op, clamp.low(), clamp.high(), result.storage(), parameters(result))
        : Quantized.of((Op.Single) op, result.storage(), parameters(result));
  }

  /** The op's integer form with arbitrary scales, for asking a target whether it has the kernel. */
  static Op trial(Op op, Form form) {

    UnaryOperator<Value> quantized =
        operand -> {
          if (!takesIntegers(op, operand)) return operand;
          DType storage =
              !(op instanceof Weighted layer) || operand == layer.input()
                  ? form.storage()
                  : operand == layer.filter() ? DType.I8 : biasType(form.storage());
          TensorType type = type(unit(storage), operand.shape());
          return operand.isConstant() ? Value.of(Tensor.zeros(type)) : Value.parameter(type);
        };
    Affine fixed = form.kernel().fixed();
    return wrap(
        OpSchema.map(op, quantized, region -> region),
        form,
        fixed == null ? unit(form.storage()) : fixed);
  }

  private static Affine unit(DType storage) {
    return new Affine(storage, 0.125f, 0);
  }

  static DType biasType(DType activations) {
    return activations == DType.I16 ? DType.I64 : DType.I32;
  }

  /** What one step of the kernel's intermediate result is worth, at most. */
  static double unit(Op op) {
    double[] scales =
        op.operands().stream()
            .map(operand -> operand.type().quantization())
            .filter(Objects::nonNull)
            .mapToDouble(q -> Collections.max(q.scales()))
            .toArray();
    boolean product =
        op instanceof Weighted
            || op instanceof MatMul
            || (op instanceof Binary binary && binary.kind() == Binary.Kind.MUL);
    if (op instanceof Binary binary && binary.kind() == Binary.Kind.PRELU)
      return scales[0] * Math.max(1, scales.length > 1 ? scales[1] : 1);
    return product ? scales[0] * scales[1] : DoubleStream.of(scales).max().orElse(0);
  }
}
