package dev.tenon.core.decompose;

import static java.util.Objects.requireNonNull;

import dev.tenon.core.build.Builder;
import dev.tenon.core.build.Copier;
import dev.tenon.core.ir.Block;
import dev.tenon.core.ir.Op;
import dev.tenon.core.ir.Value;
import dev.tenon.core.nn.ElementwiseOps.Dequantize;
import dev.tenon.core.nn.ElementwiseOps.Unary;
import dev.tenon.core.nn.Integers.DequantizeRows;
import dev.tenon.core.nn.Integers.Hybrid;
import dev.tenon.core.nn.Layers.FullyConnected;
import dev.tenon.core.nn.Reductions.Reduce;
import dev.tenon.core.tensor.DType;
import dev.tenon.core.tensor.Dim;
import dev.tenon.core.tensor.Quantization;
import dev.tenon.core.tensor.Shape;
import dev.tenon.core.tensor.Tensor;
import dev.tenon.core.tensor.TensorType;
import java.util.List;
import java.util.function.DoubleUnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * Spells weights in blocks in simpler ops, for a format that lacks them. The optimizer recovers the
 * blocks when such a file is read.
 */
public final class SpelledBlocks extends Copier {
  private SpelledBlocks() {}

  /** The same block if it has no such weights. */
  public static Block apply(Block block) {
    boolean[] found = {false};
    block.walk(each -> found[0] |= each.operands().stream().anyMatch(SpelledBlocks::hasBlocks));
    return found[0] ? new SpelledBlocks().copy(block, block.parameterTypes()) : block;
  }

  public static boolean hasBlocks(Value value) {
    Quantization q = value.type().quantization();
    return q != null && q.blockSize() > 0;
  }

  @Override
  protected List<Value> emit(Op op, Builder b) {
    Value spelled =
        switch (op) {
          case Dequantize whole -> scaleBlocks(whole, b);
          case DequantizeRows rows -> scalePickedBlocks(rows, b);
          case Hybrid(FullyConnected(var x, var filter, var bias), boolean asymmetric)
              when asymmetric && hasBlocks(filter) ->
              b.emit(
                  new FullyConnected(
                      rounded(b, x), emit(new Dequantize(filter), b).getFirst(), bias));
          default -> null;
        };
    return spelled == null ? b.emitAll(op) : List.of(spelled);
  }

  /**
   * Each block is shifted and scaled as the model runs, so that the file stays as small as its
   * source. Null for anything but a constant in blocks.
   */
  public static @Nullable Value scaleBlocks(Dequantize op, Builder b) {
    Value stored = op.input();
    if (!stored.isConstant() || !hasBlocks(stored)) return null;
    Quantization q = requireNonNull(stored.type().quantization());
    Shape blocks = q.parameterShape(stored.shape());
    // Fewer axes suit more runtimes, so a single block gets no axis of its own.
    Shape each = blocks.dim(q.axis()).is(1) ? blocks : blocks.insert(q.axis() + 1, Dim.ONE);
    Shape split =
        each.equals(blocks) ? stored.shape() : each.with(q.axis() + 1, Dim.of(q.blockSize()));
    Scales scales = Scales.of(stored);
    Value steps = b.emit(new Dequantize(scales.inUnits(stored.tensor(), split)));
    if (!q.isSymmetric())
      steps =
          b.sub(
              steps,
              b.emit(new Dequantize(scales.inUnits(q.zeroPointTensor(stored.type()), each))));
    Value scaled = b.mul(steps, scales.widened(each, b));
    return each.equals(blocks) ? scaled : b.reshape(scaled, stored.shape().sizes());
  }

  /** The same for an embedding, which scales only the rows that it picks. */
  public static @Nullable Value scalePickedBlocks(DequantizeRows op, Builder b) {
    Value table = op.table();
    if (!table.isConstant() || !hasBlocks(table) || !table.dtype().isSigned() || table.rank() != 2)
      return null;
    Quantization q = requireNonNull(table.type().quantization());
    if (q.axis() != 1) return null;
    Shape blocks = q.parameterShape(table.shape());
    Value ids = b.flatten(op.ids());
    Scales scales = Scales.of(table);
    Value integers = scales.inUnits(table.tensor(), blocks.insert(2, Dim.of(q.blockSize())));
    Value steps = b.emit(new DequantizeRows(integers, ids));
    Value picked = b.gather(scales.widened(blocks.insert(2, Dim.ONE), b), ids, 0);
    return b.reshapeTo(b.mul(steps, picked), b.shapeOf(op.ids()), b.extent(table, 1));
  }

  /** The scales of blocks, as multiples of a unit. They are f16 if that holds them all exactly. */
  private record Scales(float unit, Tensor shares) {
    static Scales of(Value stored) {
      Tensor wide = requireNonNull(stored.type().quantization()).scaleTensor(stored.shape());
      float greatest = 0;
      for (long i = 0; i < wide.count(); i++)
        greatest = Math.max(greatest, Math.abs((float) wide.getDouble(i)));
      for (float unit : new float[] {1, greatest}) {
        DoubleUnaryOperator share =
            scale -> Float.float16ToFloat(Float.floatToFloat16((float) scale / unit));
        if (wide.allMatch(scale -> unit * (float) share.applyAsDouble(scale) == scale))
          return new Scales(
              unit,
              Tensor.ofDoubles(
                      wide.type().with(DType.F16), i -> share.applyAsDouble(wide.getDouble(i)))
                  .parked());
      }
      return new Scales(1, wide.parked());
    }

    Value inUnits(Tensor stored, Shape shape) {
      return Value.of(
          stored.as(new TensorType(stored.dtype(), shape, Quantization.perTensor(unit, 0))));
    }

    Value widened(Shape shape, Builder b) {
      Value all = Value.of(shares.reshape(shape));
      return shares.dtype() == DType.F32 ? all : b.emit(new Dequantize(all));
    }
  }

  /** As a hybrid layer does it: each row gets 255 steps over a range that includes zero. */
  private static Value rounded(Builder b, Value x) {
    List<Integer> row = List.of(x.rank() - 1);
    Value low = b.min(b.reduce(Reduce.Kind.MIN, x, row, true), b.like(x, 0));
    Value high = b.max(b.reduce(Reduce.Kind.MAX, x, row, true), b.like(x, 0));
    Value range = b.sub(high, low);
    Value step = b.select(b.equal(range, 0), b.like(x, 1), b.div(range, b.like(x, 255)));
    Value zero = toByte(b, b.sub(b.like(x, -128), b.div(low, step)));
    Value stored = toByte(b, b.add(zero, b.mul(x, b.div(b.like(x, 1), step))));
    return b.mul(b.sub(stored, zero), step);
  }

  /** Halves round away from zero. */
  private static Value toByte(Builder b, Value x) {
    return b.clamp(b.mul(b.unary(Unary.Kind.SIGN, x), b.floor(b.add(b.abs(x), 0.5))), -128, 127);
  }
}
