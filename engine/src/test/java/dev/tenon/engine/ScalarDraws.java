package dev.tenon.engine;

import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Binary;
import dev.tenon.core.nn.ElementwiseOps.Cast;
import dev.tenon.core.nn.ElementwiseOps.Compare;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.ElementwiseOps.Quantize;
import dev.tenon.core.nn.ElementwiseOps.Select;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Indexing.GatherNd;
import dev.tenon.core.nn.Integers.OnStored;
import dev.tenon.core.nn.Integers.Quantized;
import dev.tenon.core.nn.Integers.Requantize;
import dev.tenon.core.nn.Layers.MatMul;
import dev.tenon.core.nn.Reductions.Cumulative;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.nn.Reductions.Softmax;
import dev.tenon.core.nn.Scatters.Scatter;
import dev.tenon.core.nn.Shapes.Range;
import dev.tenon.core.tensor.Axes;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.function.Function;
import java.util.stream.IntStream;

/** Draws the ops that run as loops in Java, whose results must be exactly the reference's. */
final class ScalarDraws {
  private static final DType[] TYPES = {
    DType.BOOL,
    DType.I8,
    DType.U8,
    DType.I16,
    DType.U16,
    DType.I32,
    DType.U32,
    DType.I64,
    DType.F32,
    DType.F64
  };

  private ScalarDraws() {}

  /** Sometimes longer than a chunk. */
  private static long[] sizes(Trial t) {
    return t.sizes(t.between(1, 3), 4, t.oneOf(1, 7, 40, 600));
  }

  /** Sometimes transposed. Few of its elements are large, so that many are equal. */
  private static Value operand(Trial t, DType type, long... sizes) {
    int last = sizes.length - 1;
    if (last > 0 && t.between(0, 3) == 0) {
      long[] swapped = sizes.clone();
      swapped[0] = sizes[last];
      swapped[last] = sizes[0];
      List<Integer> order = new ArrayList<>(Axes.range(0, sizes.length));
      Collections.swap(order, 0, last);
      return t.b.transpose(operand(t, type, swapped), order);
    }
    TensorType shape = TensorType.of(type, sizes);
    return t.input(
        type.isFloat()
            ? Tensor.ofDoubles(
                shape,
                _ ->
                    t.oneOf(
                        -0.0, 1.0, 2.5, -300.7, 3e9, -1e19, Double.NaN, t.random.nextGaussian()))
            : Tensor.ofLongs(
                shape, _ -> t.between(0, 3) == 0 ? t.random.nextLong() : t.between(-2, 2)));
  }

  private static long[] broadcasting(Trial t, long[] sizes) {
    return Arrays.stream(sizes).skip(t.between(0, 1)).map(size -> t.flip() ? 1 : size).toArray();
  }

  static Value elementwise(Trial t) {
    long[] sizes = sizes(t);
    DType type = t.oneOf(DType.I64, DType.I64, DType.U8, DType.I16, DType.U32, DType.F64);
    Value x = operand(t, type, sizes);
    Value y = operand(t, type, broadcasting(t, sizes));
    return switch (t.between(0, 4)) {
      case 0 ->
          t.b.unary(type.isFloat() ? Unary.Kind.SIN : t.oneOf(Unary.Kind.NEG, Unary.Kind.ABS), x);
      case 1 ->
          t.b.binary(
              t.oneOf(Binary.Kind.ADD, Binary.Kind.SUB, Binary.Kind.MUL, Binary.Kind.MINIMUM),
              y,
              x);
      case 2 -> t.b.compare(t.oneOf(Compare.Kind.values()), x, y);
      case 3 -> t.b.clamp(x, -1, t.oneOf(1.0, Double.POSITIVE_INFINITY));
      default -> t.b.select(operand(t, DType.BOOL, broadcasting(t, sizes)), y, x);
    };
  }

  static Value cast(Trial t) {
    return t.b.cast(operand(t, t.oneOf(TYPES), sizes(t)), t.oneOf(TYPES));
  }

  static Value alongAxes(Trial t) {
    long[] sizes = sizes(t);
    List<Integer> axes = IntStream.range(0, sizes.length).filter(_ -> t.flip()).boxed().toList();
    return switch (t.between(0, 2)) {
      case 0 ->
          t.b.reduce(
              t.oneOf(Reduce.Kind.ANY, Reduce.Kind.ALL),
              operand(t, DType.BOOL, sizes),
              axes,
              t.flip());
      case 1 ->
          t.b.reduce(
              t.oneOf(Reduce.Kind.SUM, Reduce.Kind.MEAN, Reduce.Kind.PROD, Reduce.Kind.MAX),
              operand(t, t.oneOf(DType.I32, DType.I64, DType.F64), sizes),
              axes,
              t.flip());
      default ->
          t.b.emit(
              new Cumulative(
                  t.oneOf(Cumulative.Kind.values()),
                  operand(t, t.oneOf(DType.I32, DType.I64, DType.F32), sizes),
                  t.between(0, sizes.length - 1),
                  t.flip(),
                  t.flip()));
    };
  }

  /**
   * The parts of a transformer with 16-bit activations, and of a norm that 8-bit ones widen for.
   */
  static Value fixedPoint(Trial t) {
    long[] sizes = t.sizes(3, 4, t.oneOf(1, 7, 40));
    Value x = t.quantized(DType.I16, sizes);
    Quantization grid = t.grid(DType.I16, 0.03);
    Function<Op.Single, Value> wide = op -> t.b.emit(Quantized.of(op, DType.I16, grid));
    return switch (t.between(-1, 8)) {
      case -1 ->
          t.b.emit(
              Quantized.of(
                  new Select(operand(t, DType.BOOL, sizes), x, t.input(x.type())),
                  DType.I16,
                  x.type().quantization()));
      case 0 ->
          wide.apply(
              new Binary(
                  t.oneOf(Binary.Kind.ADD, Binary.Kind.SUB, Binary.Kind.MUL),
                  x,
                  t.quantized(DType.I16, broadcasting(t, sizes))));
      case 1 ->
          wide.apply(new Unary(t.oneOf(Unary.Kind.RSQRT, Unary.Kind.SIGMOID, Unary.Kind.TANH), x));
      case 2 ->
          wide.apply(
              new Reduce(
                  t.oneOf(Reduce.Kind.SUM, Reduce.Kind.MEAN), x, List.of(t.between(0, 2)), true));
      case 3 ->
          t.b.emit(
              Quantized.of(
                  new Softmax(Softmax.Kind.SOFTMAX, x),
                  DType.I16,
                  Quantization.perTensor(0x1p-15f, 0)));
      case 4 -> {
        boolean swap = t.flip();
        Value y =
            t.quantized(DType.I16, t.oneOf(1L, sizes[0]), swap ? 5 : sizes[2], swap ? sizes[2] : 5);
        yield wide.apply(new MatMul(x, y, false, swap));
      }
      case 5 -> t.b.emit(new Requantize(x, DType.I8, t.grid(DType.I8, 0.02)));
      case 6 ->
          t.b.emitAll(new OnStored(new Cast(t.quantized(DType.I8, sizes), DType.I32))).getFirst();
      case 7 -> t.b.emit(new Quantize(t.floats(sizes), DType.I16, grid));
      default -> t.b.emit(new Dequantize(x));
    };
  }

  /** Too long to be folded into a constant. */
  static Value range(Trial t) {
    Value start = t.b.scalar(t.oneOf(DType.I32, DType.I64), t.between(-9, 9));
    int delta = t.oneOf(-2, 1, 3);
    return t.b.emit(
        new Range(start, t.b.like(start, delta * t.between(4200, 4400)), t.b.like(start, delta)));
  }

  /**
   * Positions repeat, and the last write wins. The second scatter overwrites the first's result.
   */
  static Value scatter(Trial t) {
    Value x = t.b.moveAxis(t.floats(4, 3, 5), 0, 1);
    for (int i = 0; i < 2; i++) {
      int depth = t.between(1, 3);
      Value indices =
          t.input(
              Tensor.ofLongs(
                  TensorType.of(t.oneOf(DType.I32, DType.I64), 6, depth), _ -> t.between(0, 2)));
      Value updates = t.floats(Shape.of(6).concat(x.shape().from(depth)).sizes());
      x = t.b.emit(new Scatter(Scatter.Kind.REPLACE, x, indices, updates));
    }
    return x;
  }

  static Value gatherNd(Trial t) {
    long[] sizes = t.sizes(t.between(1, 4), 5, t.between(1, 9));
    int depth = t.between(1, sizes.length);
    Tensor indices =
        Tensor.ofLongs(
            TensorType.of(t.oneOf(DType.I32, DType.I64), 2, t.between(1, 6), depth),
            at -> t.random.nextLong(sizes[(int) (at % depth)]));
    return t.b.emit(new GatherNd(operand(t, t.oneOf(TYPES), sizes), t.input(indices)));
  }
}
