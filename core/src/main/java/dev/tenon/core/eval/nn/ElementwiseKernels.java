package dev.tenon.core.eval.nn;

import dev.tenon.core.eval.kernel.Evaluates;
import dev.tenon.core.eval.math.Scalars;
import dev.tenon.core.eval.math.Scalars.Complex;
import dev.tenon.core.ir.Value;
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
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Memory;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Strides;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorBuffer;
import dev.tenon.core.tensor.TensorType;
import java.util.List;
import java.util.function.DoubleBinaryOperator;
import java.util.function.DoublePredicate;
import java.util.function.DoubleUnaryOperator;
import java.util.function.LongBinaryOperator;
import java.util.function.LongFunction;
import java.util.function.LongUnaryOperator;
import java.util.stream.LongStream;

/** Reference kernels of the elementwise ops. Floats are computed as doubles, and rounded once. */
public final class ElementwiseKernels {
  private ElementwiseKernels() {}

  @Evaluates
  static Tensor unary(Unary op, TensorType type) {
    Tensor x = op.input().tensor();
    if (type.dtype().isComplex()) {
      return ofComplex(
          type,
          i -> {
            Complex z = Complex.at(x, i);
            return op.kind() == Unary.Kind.NEG
                ? new Complex(-z.re(), -z.im())
                : z.apply(Binary.Kind.MUL, z);
          });
    }
    if (type.dtype().isFloat()) {
      DoubleUnaryOperator f = Scalars.real(op.kind());
      return Tensor.ofDoubles(type, i -> f.applyAsDouble(x.getDouble(i)));
    }
    LongUnaryOperator f = Scalars.integer(op.kind(), type.dtype());
    return Tensor.ofLongs(type, i -> f.applyAsLong(x.getLong(i)));
  }

  @Evaluates
  static Tensor binary(Binary op, TensorType type) {
    if (type.dtype() == DType.F32 && Memory.suitsHeap(type.byteSize())) {
      return bulk(op.kind(), op.lhs().tensor(), op.rhs().tensor(), type.shape());
    }
    Tensor a = spread(op.lhs(), type);
    Tensor b = spread(op.rhs(), type);
    if (type.dtype().isComplex()) {
      return ofComplex(type, i -> Complex.at(a, i).apply(op.kind(), Complex.at(b, i)));
    }
    if (type.dtype().isFloat()) {
      DoubleBinaryOperator f = Scalars.real(op.kind(), type.dtype());
      return Tensor.ofDoubles(type, i -> f.applyAsDouble(a.getDouble(i), b.getDouble(i)));
    }
    LongBinaryOperator f = Scalars.integer(op.kind(), type.dtype());
    return Tensor.ofLongs(type, i -> f.applyAsLong(a.getLong(i), b.getLong(i)));
  }

  /** Weights are scaled through here, so it neither broadcasts nor dispatches per element. */
  private static Tensor bulk(Binary.Kind kind, Tensor lhs, Tensor rhs, Shape shape) {
    DoubleBinaryOperator f = Scalars.real(kind, DType.F32);
    float[] a = lhs.toFloats();
    float[] b = rhs.toFloats();
    // The left operand is a copy, and is read no later than its place is written.
    float[] out = a.length == shape.count() ? a : new float[(int) shape.count()];
    int[] written = {0};
    Strides.forEachRun(
        shape.sizes(),
        Strides.broadcast(lhs.shape(), shape),
        Strides.broadcast(rhs.shape(), shape),
        (first, firstStep, second, secondStep, length) -> {
          int at = written[0];
          int end = at + (int) length;
          written[0] = end;
          int i = (int) first;
          int j = (int) second;
          if (kind == Binary.Kind.MUL) {
            for (; at < end; at++, i += (int) firstStep, j += (int) secondStep)
              out[at] = a[i] * b[j];
          } else {
            for (; at < end; at++, i += (int) firstStep, j += (int) secondStep)
              out[at] = (float) f.applyAsDouble(a[i], b[j]);
          }
        });
    return Tensor.floats(shape, out);
  }

  @Evaluates
  static Tensor compare(Compare op, TensorType type) {
    Tensor a = spread(op.lhs(), type);
    Tensor b = spread(op.rhs(), type);
    DoublePredicate holds =
        switch (op.kind()) {
          case EQUAL -> order -> order == 0;
          case NOT_EQUAL -> order -> order != 0;
          case LESS -> order -> order < 0;
          case LESS_EQUAL -> order -> order <= 0;
          case GREATER -> order -> order > 0;
          case GREATER_EQUAL -> order -> order >= 0;
        };
    return Tensor.ofLongs(type, i -> holds.test(order(a, i, b, i)) ? 1 : 0);
  }

  /** Negative, zero or positive as the first element is less, equal or greater; NaN if neither. */
  public static double order(Tensor a, long i, Tensor b, long j) {
    if (a.dtype() == DType.STRING) return a.getString(i).compareTo(b.getString(j));
    if (!a.dtype().part().isFloat()) return a.dtype().compare(a.getLong(i), b.getLong(j));
    if (a.getImaginary(i) != b.getImaginary(j)) return Double.NaN;
    return a.getDouble(i) == b.getDouble(j) ? 0 : a.getDouble(i) - b.getDouble(j);
  }

  @Evaluates
  public static Tensor select(Select op, TensorType type) {
    Tensor condition = spread(op.condition(), type);
    Tensor ifTrue = spread(op.ifTrue(), type);
    Tensor ifFalse = spread(op.ifFalse(), type);
    TensorBuffer out = new TensorBuffer(type);
    for (long i = 0; i < out.count(); i++)
      out.copy(i, condition.getBoolean(i) ? ifTrue : ifFalse, i);
    return out.freeze();
  }

  @Evaluates
  static Tensor clamp(Clamp op, TensorType type) {
    Tensor x = op.input().tensor();
    DType dtype = type.dtype();
    if (dtype.isFloat())
      return Tensor.ofDoubles(type, i -> Math.clamp(x.getDouble(i), op.low(), op.high()));
    long low = Tensor.scalar(dtype, op.low()).getLong(0);
    long high = Tensor.scalar(dtype, op.high()).getLong(0);
    LongBinaryOperator max = Scalars.integer(Binary.Kind.MAXIMUM, dtype);
    LongBinaryOperator min = Scalars.integer(Binary.Kind.MINIMUM, dtype);
    return Tensor.ofLongs(type, i -> min.applyAsLong(max.applyAsLong(x.getLong(i), low), high));
  }

  @Evaluates
  static Tensor cast(Cast op, TensorType type) {
    Tensor x = op.input().tensor();
    if (x.dtype().isComplex() && op.to().isComplex()) return ofComplex(type, i -> Complex.at(x, i));
    if (!x.dtype().part().isFloat() && (x.dtype() != DType.U64 || op.to().isInteger())) {
      return Tensor.ofLongs(type, x::getLong);
    }
    // C leaves narrow integers undefined out of range. Every runtime goes through 32 bits and
    // wraps.
    boolean narrow = op.to().isInteger() && op.to().bits() < 32;
    return narrow
        ? Tensor.ofLongs(type, i -> (int) x.getDouble(i))
        : Tensor.ofDoubles(type, x::getDouble);
  }

  @Evaluates
  static Tensor bitcast(Bitcast op, TensorType type) {
    return Tensor.wrap(type, op.input().tensor().bytes());
  }

  @Evaluates
  static Tensor fakeQuant(FakeQuant op, TensorType type) {
    Tensor x = op.input().tensor();
    List<FakeQuant.Grid> grids =
        LongStream.range(0, op.min().shape().count()).mapToObj(op::grid).toList();
    return Tensor.ofDoubles(
        type,
        i -> {
          FakeQuant.Grid grid = grids.get((int) (i % grids.size()));
          if (grid.step() == 0) return 0;
          float above =
              Math.max(grid.low(), Math.min(grid.high(), (float) x.getDouble(i))) - grid.low();
          float level = (float) Math.floor(above * (1 / grid.step()) + 0.5f);
          return (level + op.firstLevel() - grid.zeroPoint()) * grid.step();
        });
  }

  @Evaluates(quantized = true)
  static Tensor quantize(Quantize op, TensorType type) {
    Tensor x = op.input().tensor().dequantized();
    Quantization q = op.quantization();
    LongUnaryOperator parameter = q.parameterIndex(type.shape());
    return Tensor.ofDoubles(
        type,
        i -> {
          int at = (int) parameter.applyAsLong(i);
          float steps = (float) x.getDouble(i) / q.scales().get(at).floatValue();
          return Math.copySign(Math.floor(Math.abs(steps) + 0.5), steps) + q.zeroPoints().get(at);
        });
  }

  @Evaluates(quantized = true)
  static Tensor dequantize(Dequantize op, TensorType type) {
    Tensor real = op.input().tensor().dequantized();
    return real.type().equals(type) ? real : Tensor.ofDoubles(type, real::getDouble);
  }

  public static Tensor ofComplex(TensorType type, LongFunction<Complex> element) {
    TensorBuffer out = new TensorBuffer(type);
    for (long i = 0; i < out.count(); i++) {
      Complex z = element.apply(i);
      out.setComplex(i, z.re(), z.im());
    }
    return out.freeze();
  }

  private static Tensor spread(Value operand, TensorType result) {
    return operand.tensor().broadcastTo(result.shape());
  }
}
