package dev.tenon.formats.onnx.quantized;

import dev.tenon.core.build.Builder;
import dev.tenon.core.diagnostic.Code;
import dev.tenon.core.fixed.Affine;
import dev.tenon.core.ir.Check;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import dev.tenon.formats.onnx.graph.OnnxNode;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The scale and zero point that an ONNX op gives one of its tensors. Where they are constants that
 * the IR's types can hold, the tensor stays quantized. Elsewhere ONNX's formulas are spelled out.
 *
 * @param zero has the type of the stored integers
 * @param axis along which the parameters vary, if they are vectors or describe blocks
 * @param blockSize 0, or how many neighbours along the axis share their parameters
 */
public record QdqParameters(Value scale, Value zero, int axis, int blockSize) {
  public QdqParameters {
    Check.type(DType::isFloat, scale);
    Check.type(DType::isInteger, zero);
    Check.that(blockSize >= 0, "the block size %d is negative", blockSize);
    // Such a model computes with NaN, and runtimes differ in the integer that they round it to.
    if (scale.isConstant() && !scale.tensor().allMatch(Double::isFinite))
      throw Code.INVALID_OP
          .refuse("a scale is infinite or NaN")
          .hint(
              "quantize the model again, and leave out tensors with a huge range, such as attention masks");
  }

  /** From two neighbouring inputs of a node. A zero point that is left out is 0. */
  public static QdqParameters of(OnnxNode node, int scaleInput, DType storage) {
    return new QdqParameters(
        node.input(scaleInput), zeroPoint(node, scaleInput + 1, storage), -1, 0);
  }

  public static Value zeroPoint(OnnxNode node, int input, DType storage) {
    return node.has(input) ? node.input(input) : Value.of(Tensor.scalar(storage, 0));
  }

  /** Counts the steps from a zero point. */
  public static QdqParameters unit(Value zero) {
    return new QdqParameters(Value.of(Tensor.scalar(DType.F32, 1)), zero, -1, 0);
  }

  public QdqParameters along(int newAxis, int newBlockSize) {
    return new QdqParameters(scale, zero, newAxis, newBlockSize);
  }

  public QdqParameters along(int newAxis) {
    return along(newAxis, 0);
  }

  /** The f32 numbers that plain integers stand for. */
  public Value dequantize(Value x, Builder b) {
    Check.that(
        x.dtype() == zero.dtype(), "the zero point %s does not have the type of %s", zero, x);
    checkShapes(x);
    Tensor weights = x.isConstant() ? weights(x.tensor()) : null;
    if (weights != null) return b.emit(new Dequantize(Value.of(weights)));
    Affine grid = grid();
    if (grid != null) return b.emit(new Dequantize(Bytes.onGrid(x, grid, b)));
    Value steps = floats(x, b);
    if (!zero.isAll(0)) steps = b.sub(steps, spread(floats(zero, b), x, b));
    return scale.isAll(1) ? steps : b.mul(steps, spread(b.cast(scale, DType.F32), x, b));
  }

  /** The integers that stand for some numbers. The result may have a quantized type. */
  public Value quantize(Value x, Builder b) {
    checkShapes(x);
    DType storage = zero.dtype();
    Value real = b.cast(x, DType.F32);
    Affine grid = grid();
    Value fused = grid == null || real.isConstant() ? null : IntegerForms.of(real, grid, b);
    if (fused != null) return Bytes.storedAs(fused, storage, b);
    return QdqRounding.spell(
        real,
        spread(b.cast(scale, DType.F32), x, b),
        spread(b.cast(zero, DType.F32), x, b),
        storage,
        b);
  }

  /** The integers themselves as f32. Bytes pass through a dequantize, which layers can skip. */
  private static Value floats(Value x, Builder b) {
    if (x.dtype().bits() == Byte.SIZE && !x.isConstant())
      return unit(b.scalar(x.dtype(), 0)).dequantize(x, b);
    QdqRounding rounding = QdqRounding.of(x);
    return rounding != null ? rounding.result() : b.cast(x, DType.F32);
  }

  private static boolean isSingle(Value parameter) {
    return parameter.shape().product().is(1);
  }

  private boolean isSingle() {
    return isSingle(scale) && isSingle(zero);
  }

  private void checkShapes(Value x) {
    for (Value parameter : List.of(scale, zero)) {
      if (isSingle(parameter)) continue;
      int at = Check.axis(axis, x.rank());
      Shape wanted =
          blockSize > 0
              ? x.shape().with(at, x.dim(at).map(size -> Math.ceilDiv(size, blockSize)))
              : Shape.of(x.dim(at));
      // A vector of open size may turn out to hold one number. A product's parameters broadcast.
      Check.that(
          (blockSize == 0 && parameter.rank() > 1)
              ? parameter.shape().broadcast(x.shape()).mayEqual(x.shape())
              : parameter.shape().mayEqual(wanted),
          "the scales or zero points %s do not fit %s on axis %d",
          parameter,
          x,
          at);
    }
  }

  /** A parameter in a shape that broadcasts against the tensor. */
  private Value spread(Value parameter, Value x, Builder b) {
    if (isSingle(parameter)) return parameter.rank() == 0 ? parameter : b.reshape(parameter);
    int at = Check.axis(axis, x.rank());
    if (blockSize > 0)
      return b.gather(parameter, b.div(b.iota(b.extent(x, at)), b.index(blockSize)), at);
    return parameter.rank() == 1 ? b.along(at, x.rank(), parameter) : parameter;
  }

  /** The grid of signed bytes that stands for the same numbers, if there is just one. */
  private @Nullable Affine grid() {
    if (!scale.isConstant() || !zero.isConstant() || !isSingle()) return null;
    if (zero.dtype().bits() != Byte.SIZE || !scale.tensor().allMatch(Bytes::isScale)) return null;
    return Bytes.grid(scale.tensor().getDouble(0), zero.tensor().getLong(0), zero.dtype());
  }

  /** The constant with a signed, quantized type, or null if no such type has these parameters. */
  private @Nullable Tensor weights(Tensor stored) {
    if (!scale.isConstant() || !zero.isConstant() || stored.dtype().bits() > Byte.SIZE) return null;
    if (stored.count() == 0) return null;
    int at = isSingle() ? -1 : Check.axis(axis, stored.shape().rank());
    int block = isSingle() ? 0 : blockSize;
    Shape shape = isSingle(scale) ? zero.shape() : scale.shape();
    boolean fits =
        block > 0
            ? stored.shape().size(at) % block == 0
            : (at < 0 || shape.rank() == 1) && scale.tensor().allMatch(Bytes::isScale);
    if (!fits) return null;
    Tensor signed = Bytes.signed(stored);
    Quantization q =
        Quantization.of(
            filled(scale.tensor(), shape), filled(Bytes.signed(zero.tensor()), shape), at, block);
    return signed.as(new TensorType(signed.dtype(), signed.shape(), q));
  }

  private static Tensor filled(Tensor parameter, Shape shape) {
    return parameter.count() == 1 ? parameter.splat(shape) : parameter;
  }
}
